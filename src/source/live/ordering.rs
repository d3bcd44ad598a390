//! Which partition's event is next in event time, and whether an empty partition must be waited for first.
//!
//! A producer's batches reach partitions at different moments, so a partition that is empty now may be about to
//! receive older events. An event may therefore move time far past an empty partition only once that partition has
//! been read to the end that it had a grace period after the event reached the broker. This does no I/O and reads no
//! clock, so it can be simulated.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::event::Time;

/// The most that one partition's messages may reach the broker after another's, with no event becoming late.
pub const GRACE_PERIOD: Duration = Duration::from_secs(3);
/// How long any event waits for an empty partition, so that steady traffic is merged nearly in order.
const IDLE_TIMEOUT: Duration = Duration::from_millis(20);
/// A partition that has been silent for this long is no longer kept from being left outside the window.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(5);

/// What a partition's reader has buffered.
#[derive(Clone, Copy)]
pub enum PartitionStatus {
    /// Its next event, which is ordered by `time`.
    Buffered { time: Time, offset: i64 },
    /// Nothing, but the broker may have more.
    Fetching,
    /// Nothing, and the broker had no more when it last answered a fetch.
    Drained,
    /// Nothing, and no more will be read.
    Finished,
}

struct PartitionState {
    status: PartitionStatus,
    /// The offset after the last that has been read.
    next_offset: i64,
    /// Since when it has had events buffered without a break.
    buffered_since: Instant,
    /// When it last released an event, and that event's time.
    last_release: Option<(Instant, Time)>,
    /// No event that has yet to be read from it is older than this, unless it is delayed past the grace period.
    min_future_time: Time,
}

/// What had reached the broker by `observed_at`.
struct Snapshot {
    observed_at: Instant,
    end_offsets: Vec<i64>,
    max_event_time: Time,
}

/// The state of a merge, by partition index. Choosing an event takes time linear in the number of partitions.
pub struct MergeOrder {
    window: Option<Time>,
    partitions: Vec<PartitionState>,
    /// Snapshots whose grace period no probe has covered yet, oldest first.
    pending: VecDeque<Snapshot>,
    /// The latest one whose grace period is over, with the end offsets that a probe found after it.
    confirmed: Option<(Snapshot, Vec<i64>)>,
    /// When every partition was last asked for more.
    polled_at: Instant,
    /// The newest time that had been accepted then.
    max_event_time: Time,
    /// Since when the cluster has answered every probe. While it is unreachable, a partition's silence says nothing.
    reachable_since: Option<Instant>,
}

impl MergeOrder {
    pub fn new(window: Option<Time>, now: Instant) -> Self {
        Self {
            window,
            partitions: Vec::new(),
            pending: VecDeque::new(),
            confirmed: None,
            polled_at: now,
            max_event_time: Time::MIN,
            reachable_since: None,
        }
    }

    /// Begins a round, in which every one of `partition_count` partitions gets an [`Self::update_partition`].
    pub fn begin_round(
        &mut self,
        now: Instant,
        partition_count: usize,
        max_event_time: Time,
        reachable_since: Option<Instant>,
    ) {
        (self.polled_at, self.max_event_time, self.reachable_since) = (now, max_event_time, reachable_since);
        self.partitions.resize_with(partition_count, || PartitionState {
            status: PartitionStatus::Fetching,
            next_offset: 0,
            buffered_since: now,
            last_release: (max_event_time > Time::MIN).then_some((now, max_event_time)),
            min_future_time: Time::MIN,
        });
        for partition in &mut self.partitions {
            if !matches!(partition.status, PartitionStatus::Buffered { .. }) {
                partition.buffered_since = now;
            }
        }
    }

    /// Takes the `end_offsets` of all partitions, from a probe that `started` before this round.
    pub fn observe_probe(&mut self, started: Instant, end_offsets: Vec<i64>) {
        while let Some(snapshot) = self.pending.pop_front_if(|oldest| oldest.observed_at + GRACE_PERIOD <= started) {
            self.confirmed = Some((snapshot, end_offsets.clone()));
        }
        self.pending.push_back(Snapshot {
            observed_at: self.polled_at,
            end_offsets,
            max_event_time: self.max_event_time,
        });
    }

    pub fn update_partition(&mut self, index: usize, status: PartitionStatus, next_offset: i64) {
        (self.partitions[index].status, self.partitions[index].next_offset) = (status, next_offset);
        if let Some(snapshot) = self.get_covered_snapshot(index) {
            self.partitions[index].min_future_time = snapshot.max_event_time;
        }
    }

    /// Returns the index of the partition whose event goes next, unless another must be waited for.
    ///
    /// The caller takes that event, and updates the partition.
    pub fn release_next(&mut self) -> Option<usize> {
        let get_head = |(index, partition): (usize, &PartitionState)| match partition.status {
            PartitionStatus::Buffered { time, offset } => Some((time, index, offset)),
            _ => None,
        };
        let (time, index, offset) = self.partitions.iter().enumerate().filter_map(get_head).min()?;
        let is_idle_timeout_over = self.polled_at >= self.partitions[index].buffered_since + IDLE_TIMEOUT;
        let (mut buffered_count, mut lagging_count) = (0, 0);
        for (other_index, other) in self.partitions.iter().enumerate() {
            match other.status {
                PartitionStatus::Buffered { .. } => buffered_count += 1,
                PartitionStatus::Finished => {}
                PartitionStatus::Drained if is_idle_timeout_over => {
                    let is_confirmed = |snapshot: &Snapshot| offset < get_offset(&snapshot.end_offsets, index);
                    if self.is_far_ahead(time, other)
                        && !self.get_covered_snapshot(other_index).is_some_and(is_confirmed)
                    {
                        return None;
                    }
                    lagging_count += usize::from(self.would_expire(time, other));
                }
                PartitionStatus::Drained | PartitionStatus::Fetching => return None,
            }
        }
        // Even after the grace period, a minority must not push partitions that are still active out of the window.
        if lagging_count >= buffered_count {
            return None;
        }
        self.partitions[index].last_release = Some((self.polled_at, time));
        Some(index)
    }

    /// Returns the confirmed snapshot, if the partition at `index` has been read as far as its grace period requires.
    fn get_covered_snapshot(&self, index: usize) -> Option<&Snapshot> {
        let (snapshot, end_offsets) = self.confirmed.as_ref()?;
        (self.partitions[index].next_offset >= get_offset(end_offsets, index)).then_some(snapshot)
    }

    /// Returns whether `time` is over a quarter of the window past the events that `partition` may still receive.
    fn is_far_ahead(&self, time: Time, partition: &PartitionState) -> bool {
        // The last event may have had a wrong time, and have been rejected.
        let last_time = partition.last_release.map_or(Time::MIN, |(_, time)| time.min(self.max_event_time));
        self.window.is_some_and(|window| time > last_time.max(partition.min_future_time) + window / 4)
    }

    /// Returns whether `partition` is still active, and `time` would leave it at the edge of the window or beyond.
    fn would_expire(&self, time: Time, partition: &PartitionState) -> bool {
        let Some(((released_at, last_time), window)) = partition.last_release.zip(self.window) else { return false };
        let is_silent =
            self.reachable_since.is_some_and(|since| self.polled_at >= released_at.max(since) + SILENCE_TIMEOUT);
        !is_silent && last_time + window > self.max_event_time && time > last_time + window - window / 10
    }
}

/// A partition that a probe did not find was empty then.
fn get_offset(end_offsets: &[i64], index: usize) -> i64 {
    end_offsets.get(index).copied().unwrap_or(0)
}
