//! How large the graph of a log will grow, found in little memory.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::event::{Event, Tick, Time};

/// About how many nodes or edges are followed. Beyond that, a sample stands for the rest.
const FOLLOWED: usize = 1 << 20;

/// The bytes that each thing takes. `docs/performance.md` explains them.
const BASE_BYTES: u64 = 64 << 20;
const NODE_BYTES: u64 = 1100;
const WINDOWED_NODE_BYTES: u64 = 1500;
const EDGE_BYTES: u64 = 35;
const WINDOWED_EVENT_BYTES: u64 = 60;
const ATTRIBUTE_BYTES: u64 = 24;
const DEPARTED_NODE_BYTES: u64 = 300;
const RECENT_EVENT_BYTES: u64 = 60;
const MOST_DEPARTED_BYTES: u64 = 256 << 20;

/// The most nodes, edges and events that a window holds at once.
pub struct Forecast {
    window: Option<Time>,
    counts: [Distinct; 4],
    attributes: usize,
    events: u64,
}

impl Forecast {
    /// For a run with this window.
    pub fn new(window: Option<Time>) -> Self {
        Self { window, counts: Default::default(), attributes: 0, events: 0 }
    }

    /// Takes the next tick.
    pub fn see(&mut self, tick: &Tick) {
        let [nodes, edges, events, ever] = &mut self.counts;
        for record in &tick.attributes {
            self.attributes = record.features.len();
            nodes.see(xxh3_64(record.node.as_bytes()), Time::MAX, Time::MIN);
        }
        for event in tick.events.iter().flat_map(Event::legs) {
            let expired = self.window.map_or(Time::MIN, |window| event.time - window);
            let [src, dst] = [event.src, event.dst].map(|node| xxh3_64(node.as_bytes()));
            nodes.see(src, event.time, expired);
            nodes.see(dst, event.time, expired);
            if src != dst {
                edges.see(xxh3_64(bytemuck::bytes_of(&[src.min(dst), src.max(dst)])), event.time, expired);
            }
            self.events += 1;
            if self.window.is_some() {
                [src, dst].into_iter().for_each(|node| ever.see(node, event.time, Time::MIN));
                events.see(xxh3_64(&self.events.to_le_bytes()), event.time, expired);
            }
        }
    }

    /// The most nodes, the most edges, and the bytes that the engine will then take.
    pub fn finish(self) -> [u64; 3] {
        let [nodes, edges, events, ever] = self.counts.map(|mut count| count.take_stock());
        let node_bytes =
            self.window.map_or(NODE_BYTES, |_| WINDOWED_NODE_BYTES) + ATTRIBUTE_BYTES * self.attributes as u64;
        let departed = (ever.saturating_sub(nodes) * DEPARTED_NODE_BYTES).min(MOST_DEPARTED_BYTES);
        let recent = self.events.min(crate::alert::RECENT_EVENTS as u64) * RECENT_EVENT_BYTES;
        [
            nodes,
            edges,
            BASE_BYTES + recent + departed + nodes * node_bytes + edges * EDGE_BYTES + events * WINDOWED_EVENT_BYTES,
        ]
    }
}

/// Counts the different hashes in a window, by those that start with `rarity` zero bits.
#[derive(Default)]
struct Distinct {
    last_seen: HashMap<u64, Time>,
    rarity: u32,
    expired: Time,
    /// How many hashes may still come before stock is taken.
    credit: usize,
    most: u64,
}

impl Distinct {
    fn see(&mut self, hash: u64, time: Time, expired: Time) {
        if hash.leading_zeros() < self.rarity {
            return;
        }
        self.expired = expired;
        self.last_seen.entry(hash).and_modify(|last| *last = time.max(*last)).or_insert(time);
        match self.credit.checked_sub(1) {
            Some(credit) => self.credit = credit,
            None => _ = self.take_stock(),
        }
    }

    /// Forgets what has expired, and gives the highest count so far.
    fn take_stock(&mut self) -> u64 {
        self.rarity += u32::from(self.last_seen.len() > FOLLOWED);
        self.last_seen.retain(|hash, &mut time| time > self.expired && hash.leading_zeros() >= self.rarity);
        self.last_seen.shrink_to(2 * self.last_seen.len());
        self.credit = self.last_seen.len() / 4;
        self.most = self.most.max((self.last_seen.len() as u64) << self.rarity);
        self.most
    }
}

#[test]
fn a_sample_stands_for_more_than_can_be_followed() {
    let (mut all, mut windowed) = (Distinct::default(), Distinct::default());
    for index in 0..3_000_000_i64 {
        all.see(xxh3_64(&index.to_le_bytes()), index, Time::MIN);
    }
    (0..50_000_i64).for_each(|index| windowed.see(xxh3_64(&index.to_le_bytes()), index, index - 1000));
    assert!(all.take_stock().abs_diff(3_000_000) < 30_000 && all.last_seen.len() <= FOLLOWED);
    assert_eq!(windowed.take_stock(), 1000);
}
