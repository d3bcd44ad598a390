//! Replacing a consumer that fetches nothing although the broker has messages for it.
//!
//! librdkafka can stay in that state after it has lost its connections, while other partitions have prefetched messages
//! that the merge does not read.

use std::mem;
use std::thread;
use std::time::{Duration, Instant};

use super::monitor::Extents;
use super::topic::{Topic, create_consumer};
use crate::health::Concern;
use crate::source::Error;

/// How long a partition may be stalled before the first new consumer. It doubles with each, to allow for slow links.
const FIRST_RECONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long it may be stalled before the liveness check fails.
const LIVENESS_TIMEOUT: Duration = Duration::from_secs(20);

/// Whether one partition is stalled, as of the last probe.
#[derive(Default)]
pub struct StallState {
    /// Whether a fetch has found its queue empty since that probe.
    pub is_starved: bool,
    next_offset: i64,
    since: Option<Instant>,
}

impl StallState {
    /// Returns how long the partition has been stalled at `next_offset`, given that it ends at `end_offset`.
    fn update(&mut self, next_offset: i64, end_offset: i64) -> Option<Duration> {
        let has_advanced = mem::replace(&mut self.next_offset, next_offset) != next_offset;
        let is_stalled = mem::take(&mut self.is_starved) && !has_advanced && next_offset < end_offset;
        self.since = is_stalled.then(|| self.since.unwrap_or_else(Instant::now));
        self.since.map(|since| since.elapsed())
    }
}

impl Topic {
    /// Checks each partition against the `extents` of a probe, which are `None` if the cluster did not answer.
    pub fn check_for_stall(&mut self, extents: Option<&Extents>) -> Result<(), Error> {
        let stalls = self.partitions.iter_mut().filter_map(|partition| {
            let (id, next_offset) = (partition.cursor.id, partition.cursor.read.next);
            let end_offset = extents.and_then(|extents| extents.get(&id)).map_or(0, |extent| extent.end);
            Some((partition.stall.update(next_offset, end_offset)?, id))
        });
        let longest = stalls.max();
        let describe = |(duration, id): (Duration, i32)| {
            let seconds = duration.as_secs();
            format!("topic {}, partition {id}: no message fetched for {seconds} s, although Kafka has more", self.name)
        };
        let failure = longest.filter(|&(duration, _)| duration >= LIVENESS_TIMEOUT).map(describe);
        self.live.brokers.health.report(Concern::Stalled(self.name.clone()), failure);
        match longest.zip(extents) {
            Some((stall, extents)) if stall.0 >= FIRST_RECONNECT_TIMEOUT * (1 << self.reconnect_count) => {
                tracing::warn!("{}; reconnecting", describe(stall));
                self.reconnect_count += 1;
                self.replace_consumer(extents)?;
            }
            Some(_) => {}
            None => self.reconnect_count = 0,
        }
        Ok(())
    }

    fn replace_consumer(&mut self, extents: &Extents) -> Result<(), Error> {
        let old_consumer = mem::replace(&mut self.consumer, create_consumer(&self.live)?);
        for index in 0..self.partitions.len() {
            let id = self.partitions[index].cursor.id;
            let extent = extents.get(&id).ok_or_else(|| self.remade(id))?;
            self.reassign_partition(index, extent)?;
        }
        // Closing a consumer in that state may block.
        let close = move || drop(old_consumer);
        thread::Builder::new().name("close-consumer".into()).spawn(close).map(drop).map_err(Error::Thread)
    }
}
