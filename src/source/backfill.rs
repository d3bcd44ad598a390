//! Recognising the events of a topic that the replay named by `--from` has already counted.

use serde::{Deserialize, Deserializer, Serialize};

use super::repeats::{Digest, digest};
use crate::event::{DAY, Event, SECOND, Time};
use crate::store::{self, Version};

/// The bit of a content hash that is set once an event of the topic has matched it.
const MATCHED: u64 = 1;

/// The events of a replayed log that were inside the window at its end, at 8 bytes each.
#[derive(Serialize)]
pub struct BackfillFilter {
    /// Events before this time are taken to be in the log.
    start: Time,
    /// The time of the log's newest event.
    end: Time,
    /// A second, a millisecond or 1: the largest that divides every time in the log. An export may have cut the rest off.
    time_unit: Time,
    /// Whether an event has matched by its content and its id, which shows that the log and the topic share their ids.
    shares_ids: bool,
    /// One content hash for each event from `start` on. They are sorted by [`Self::finish`].
    hashes: Vec<u64>,
}

impl BackfillFilter {
    /// Returns an empty filter for a log whose newest event is at `end`.
    pub fn new(end: Time, window: Option<Time>) -> Self {
        let start = window.map_or(Time::MIN, |window| end - window + 1);
        Self { start, end, time_unit: SECOND, shares_ids: false, hashes: Vec::new() }
    }

    /// Adds an event of the log.
    pub fn insert(&mut self, event: Event<'_>) {
        if event.time >= self.start {
            self.hashes.push(hash_content(event));
            while event.time % self.time_unit != 0 {
                self.time_unit /= 1000;
            }
        }
    }

    /// Prepares the filter for look-ups, once the whole log has been inserted.
    pub fn finish(mut self) -> Self {
        self.hashes.sort_unstable();
        self.hashes.shrink_to_fit();
        self
    }

    /// Returns whether the log has `event`. Each event of the log matches once.
    ///
    /// `is_known_id` says whether an event in the window has its id, and is `None` if it has no id of its own.
    pub fn match_event(&mut self, event: Event<'_>, is_known_id: impl FnOnce() -> Option<bool>) -> bool {
        let event = Event { time: event.time - event.time.rem_euclid(self.time_unit), ..event };
        if !(self.start..=self.end).contains(&event.time) {
            return event.time < self.start;
        }
        let is_known_id = is_known_id();
        if self.shares_ids && is_known_id == Some(false) {
            return false;
        }
        // Marking the last unmatched copy keeps the hashes sorted.
        let hash = hash_content(event);
        let candidate_count = self.hashes.partition_point(|&other| other <= hash);
        let Some(last) = self.hashes[..candidate_count].last_mut().filter(|last| **last == hash) else { return false };
        *last |= MATCHED;
        self.shares_ids |= is_known_id == Some(true);
        true
    }

    /// Frees the hashes once the whole log has left the window, which starts after `expired`.
    #[inline]
    pub fn evict_expired(&mut self, expired: Time) {
        if self.end <= expired {
            (self.start, self.hashes) = (self.end + 1, Vec::new());
        }
    }
}

fn hash_content(event: Event<'_>) -> u64 {
    truncate_digest(digest(&store::encode(&(event.src, event.dst, event.time, event.amount))))
}

fn truncate_digest([first_half, _]: Digest) -> u64 {
    first_half & !MATCHED
}

impl<'de> Deserialize<'de> for BackfillFilter {
    fn deserialize<D: Deserializer<'de>>(bytes: D) -> Result<Self, D::Error> {
        if Version::being_read().is_at_least(4) {
            let (start, end, time_unit, shares_ids, hashes) = Deserialize::deserialize(bytes)?;
            return Ok(Self { start, end, time_unit, shares_ids, hashes });
        }
        // Format 3 holds the log's last day only, as the number of unmatched events with each digest.
        let (start, counts): (Time, Vec<(Digest, u32)>) = Deserialize::deserialize(bytes)?;
        let repeat = |(digest, count)| std::iter::repeat_n(truncate_digest(digest), count as usize);
        let hashes = counts.into_iter().flat_map(repeat).collect();
        Ok(Self { start, end: start + DAY, time_unit: 1, shares_ids: false, hashes }.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_event(time: Time) -> Event<'static> {
        Event { src: "a", dst: "b", time, amount: 1.0, ..Event::default() }
    }

    #[test]
    fn each_event_of_the_log_matches_once() {
        let mut filter = BackfillFilter::new(100, Some(50));
        [10, 51, 70, 70, 100].into_iter().for_each(|time| filter.insert(create_event(time)));
        let mut filter = filter.finish();
        let matches =
            [50, 51, 51, 52, 70, 70, 70, 100, 101].map(|time| filter.match_event(create_event(time), || None));
        assert_eq!(matches, [true, true, false, false, true, true, false, true, false]);
    }

    #[test]
    fn log_in_whole_seconds_matches_finer_times() {
        let mut filter = BackfillFilter::new(2 * SECOND, None);
        [SECOND, 2 * SECOND].into_iter().for_each(|time| filter.insert(create_event(time)));
        let mut filter = filter.finish();
        let matches =
            [SECOND + 5, 2 * SECOND + 5, 2 * SECOND + 6].map(|time| filter.match_event(create_event(time), || None));
        assert_eq!(matches, [true, true, false]);
    }

    #[test]
    fn new_id_does_not_match_once_ids_are_known_to_be_shared() {
        let mut filter = BackfillFilter::new(1, None);
        (0..4).for_each(|_| filter.insert(create_event(1)));
        let matches = [false, true, false, true].map(|is_known| filter.match_event(create_event(1), || Some(is_known)));
        assert_eq!(matches, [true, true, false, true]);
    }

    #[test]
    fn format_3_counts_are_migrated() {
        let content = digest(&store::encode(&("a", "b", DAY, 1.0)));
        let bytes = store::encode(&(5 as Time, std::collections::HashMap::from([(content, 2_u32)])));
        let format_3: Version = store::decode(&store::encode(&3_u32)).unwrap();
        let mut filter: BackfillFilter = format_3.reading(|| store::decode(&bytes)).unwrap();
        let matches = [4, 5, DAY, DAY, DAY].map(|time| filter.match_event(create_event(time), || None));
        assert_eq!(matches, [true, false, true, true, false]);
    }
}
