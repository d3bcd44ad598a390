//! Which scores deserve a person's attention, why, and which belong together.

mod budget;
mod cases;
mod erase;
mod reasons;
mod recent;
mod rule;
mod sentences;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

pub use self::cases::{Cases, Sharing};
pub use self::erase::erase_from_dealings;
pub use self::reasons::{Typical, declared_reasons, weigh_columns};
pub use self::recent::{RECENT_EVENTS, Recent};
pub use self::rule::{Rule, Scored, Standing, Suppressed};
pub use self::sentences::{describe, real_value};
use crate::event::{DAY, Event, Time};
use crate::graph::Kinds;
use crate::party::Party;
use crate::score::ScoreKind;

/// What decides which scores are high enough.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// A threshold that moves so as to give this many alerts in a day of event time.
    AlertsPerDay(usize),
    /// A fixed threshold.
    Threshold(f32),
}

/// When a node alerts.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Settings {
    /// Which scores are high enough.
    pub limit: Limit,
    /// How long after an alert a node cannot alert again, unless it gets markedly worse.
    pub cooldown: Time,
    /// The kinds that alert, each with any daily budget of its own. If none is listed, all do but shared things.
    pub kinds: Arc<BTreeMap<CompactString, Option<usize>>>,
    /// Nodes that never alert, and join no case.
    #[serde(serialize_with = "as_users_know_them")]
    pub allowed: Arc<BTreeSet<CompactString>>,
}

fn as_users_know_them<S: serde::Serializer>(keys: &BTreeSet<CompactString>, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(keys.iter().map(|key| Party::of(key).to_string()))
}

impl Settings {
    /// The default budget.
    pub const ALERTS_PER_DAY: usize = 20;

    /// Whether a kind alerts at all.
    pub fn covers(&self, kind: &str, is_shared: bool) -> bool {
        if self.kinds.is_empty() { !is_shared } else { self.kinds.contains_key(kind) }
    }

    /// Which scores of a kind are high enough, if it alerts at all.
    ///
    /// Kinds with no budget of their own share the common one by their numbers of live nodes. Equal shares would spend
    /// as much on a hundred merchants as on a million customers.
    pub fn limit_of(&self, kinds: &Kinds, kind: usize) -> Option<Limit> {
        let choice = |kind: usize| {
            let name = kinds.name(kind);
            self.covers(name, kinds.is_shared(kind)).then(|| self.kinds.get(name).copied().flatten())
        };
        Some(match (choice(kind)?, self.limit) {
            (Some(own), _) => Limit::AlertsPerDay(own),
            (None, Limit::AlertsPerDay(common)) => {
                let sharers = kinds.all().filter(|&other| choice(other) == Some(None));
                let nodes: usize = sharers.map(|other| kinds.count(other)).sum();
                Limit::AlertsPerDay(((common * kinds.count(kind) + nodes / 2) / nodes.max(1)).max(1))
            }
            (None, fixed) => fixed,
        })
    }
}

impl Default for Settings {
    fn default() -> Self {
        let limit = Limit::AlertsPerDay(Self::ALERTS_PER_DAY);
        Self { limit, cooldown: 30 * DAY, kinds: Arc::default(), allowed: Arc::default() }
    }
}

/// An event that an alert cites.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are those of `Event`")]
pub struct Transaction {
    pub id: CompactString,
    pub time: Time,
    pub src: CompactString,
    pub dst: CompactString,
    pub amount: f64,
    pub is_declined: bool,
    pub reverses: CompactString,
    pub shared: CompactString,
}

impl From<Event<'_>> for Transaction {
    fn from(Event { src, dst, id, time, amount, is_declined, reverses, shared, .. }: Event<'_>) -> Self {
        let [id, src, dst, reverses, shared] = [id, src, dst, reverses, shared].map(Into::into);
        Self { id, time, src, dst, amount, is_declined, reverses, shared }
    }
}

impl Transaction {
    /// The event that it is a copy of.
    pub fn event(&self) -> Event<'_> {
        let Self { ref id, time, ref src, ref dst, amount, is_declined, ref reverses, ref shared } = *self;
        Event { src, dst, id, time, amount, currency: "", is_declined, reverses, shared }
    }
}

/// A node whose score stands out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    /// Unique within a run, and the same whenever the same ticks are run.
    pub alert_id: String,
    /// The tick in which it was raised.
    pub tick: u64,
    /// The newest accepted time at that tick's end.
    pub timestamp: Time,
    /// The node's key.
    pub node: CompactString,
    /// Its score.
    pub score: f32,
    /// The id of its latest event, empty if it has had none.
    pub event_id: CompactString,
    /// Why, in sentences: what raised the score most, and then any dealings with confirmed nodes.
    pub reasons: Vec<String>,
    /// The columns behind the first of those.
    pub reason_columns: Vec<String>,
    /// The number that it shares with connected alerts.
    pub case_id: u64,
    /// Earlier cases that it showed to be part of that one.
    pub merged_cases: Vec<u64>,
    /// The counterparties with a large share of its recent money, through which alerts are connected.
    pub ties: Vec<CompactString>,
    /// The confirmed nodes that it most resembles.
    pub similar: Vec<CompactString>,
    /// Its latest events, the newest first.
    pub transactions: Vec<Transaction>,
    /// The score that it had to reach.
    pub threshold: f32,
    /// What made the score.
    pub score_kind: ScoreKind,
    /// The version of the support set behind the score.
    pub support_version: u64,
    /// The row of `models/` that made the score.
    pub model_id: String,
    /// The node's row.
    pub fingerprint: Vec<f32>,
    /// What else the model took: the five ranks, or for DECLARE each round's parts.
    pub model_inputs: Vec<f32>,
}
