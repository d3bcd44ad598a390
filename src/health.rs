//! Whether the service is alive and ready, as its parts report it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::parallel::lock;

/// A service that has had no trouble to wait for, and has made no progress for this long, is stuck.
const STUCK: Duration = Duration::from_secs(300);

/// What can keep the service from being ready.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    /// It is loading its state.
    Starting,
    /// It fetches nothing from this topic, although Kafka answers and has messages for it.
    Stalled(String),
    /// Another process of its cluster is stalled.
    StalledElsewhere,
    /// It cannot read this topic, since Kafka or the schema registry is unavailable.
    Reading(String),
    /// Another process of its cluster cannot.
    ReadingElsewhere,
    /// It cannot write to Kafka.
    Writing,
    /// It is rejecting much of what it reads.
    Rejecting,
}

#[derive(Debug, Default)]
struct State {
    troubles: BTreeMap<Concern, String>,
    progressed: Option<Instant>,
}

/// Troubles and a heartbeat, which all clones share.
#[derive(Clone, Debug, Default)]
pub struct Health(Arc<Mutex<State>>);

impl Health {
    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }

    /// Says what the trouble with a concern is, or that there is none. Logs when one begins or ends.
    pub fn report(&self, concern: Concern, trouble: Option<String>) {
        let mut state = self.state();
        match (state.troubles.remove(&concern), &trouble) {
            _ if concern == Concern::Starting => {}
            (None, Some(trouble)) => tracing::warn!(?concern, "{trouble}"),
            (Some(_), None) => tracing::info!(?concern, "back to normal"),
            _ => {}
        }
        state.troubles.extend(trouble.map(|trouble| (concern, trouble)));
    }

    /// Says that the pipeline has moved, if only with nothing to do.
    pub fn beat(&self) {
        self.state().progressed = Some(Instant::now());
    }

    /// Why the service is not ready, if it is not.
    pub fn unready(&self) -> Option<String> {
        let trouble = self.state().troubles.values().next().cloned();
        trouble.or_else(|| self.stuck())
    }

    /// Why the service should be restarted, if it should. Waiting for Kafka is no reason.
    pub fn stuck(&self) -> Option<String> {
        let state = self.state();
        let is_stall = |concern: &Concern| matches!(concern, Concern::Stalled(_) | Concern::StalledElsewhere);
        if let Some((_, reason)) = state.troubles.iter().find(|(concern, _)| is_stall(concern)) {
            return Some(reason.clone());
        }
        let is_waiting = state.troubles.keys().any(|concern| *concern != Concern::Rejecting);
        let idle = state.progressed.map(|then| then.elapsed()).filter(|&idle| idle > STUCK && !is_waiting);
        idle.map(|idle| format!("no progress for {} s", idle.as_secs()))
    }
}
