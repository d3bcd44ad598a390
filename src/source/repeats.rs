//! Telling an event that has been seen before.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::event::{Event, Events, Time};

/// Among a billion different texts, the chance that two share one is below 10⁻²⁰.
pub type Digest = [u64; 2];

pub fn digest(bytes: &[u8]) -> Digest {
    bytemuck::cast(xxh3_128(bytes))
}

/// The ids of the events in the window.
#[derive(Default, Serialize, Deserialize)]
pub struct Ids {
    times: HashMap<Digest, Time>,
    /// If it is known which ids may come twice, by the first half of their digests, only those are kept.
    #[serde(skip)]
    pub suspects: Option<HashSet<u64>>,
}

/// The first halves of digests that several of these events' ids share.
///
/// Sorting finds them in a fraction of the time and the memory that a table of all the ids takes.
pub fn suspects<'a>(blocks: impl ParallelIterator<Item = &'a Events>) -> HashSet<u64> {
    let with_ids = blocks.flat_map_iter(|events| events.iter().filter(|event| !event.id.is_empty()));
    let mut halves: Vec<_> = with_ids.map(|event| digest(event.id.as_bytes())[0]).collect();
    halves.par_sort_unstable();
    halves.array_windows().filter(|[a, b]| a == b).map(|&[half, _]| half).collect()
}

impl Ids {
    /// Returns whether an event with this id has been noted, and not yet dropped.
    pub fn contains(&self, id: &str) -> bool {
        self.times.contains_key(&digest(id.as_bytes()))
    }

    /// Notes an event's id, and returns whether it is new. Events at or before `expired` are outside the window.
    pub fn insert(&mut self, event: Event<'_>, expired: Time) -> bool {
        let id = digest(event.id.as_bytes());
        if self.suspects.as_ref().is_some_and(|suspects| !suspects.contains(&id[0])) {
            return true;
        }
        if self.times.len() == self.times.capacity() {
            self.times.retain(|_, &mut time| time > expired);
            self.times.reserve(self.times.len() / 2);
        }
        let time = self.times.entry(id).or_insert(Time::MIN);
        let is_new = *time <= expired;
        if is_new {
            *time = event.time;
        }
        is_new
    }
}
