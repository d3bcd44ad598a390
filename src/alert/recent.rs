//! The latest events, by node, for alerts to cite.

use std::collections::{BTreeSet, VecDeque};

use compact_str::CompactString;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::event::{Event, Events};
use crate::fingerprint::CROWD;
use crate::party::Party;
use crate::table::{AHEAD, prefetch};

/// How many events are kept.
pub const RECENT_EVENTS: usize = 1 << 20;
const BLOCK_EVENTS: usize = 1 << 12;
/// Ids are hashed to this many chains, so that the memory is fixed however many there are.
const CHAINS: usize = 1 << 18;
/// The most events of a node that are looked at, and the most steps taken along its chain to find them.
const NODE_EVENTS: usize = 128;
const STEPS: usize = 2048;
/// A node with more counterparties than this among those events is a hub.
const HUB: usize = 32;
/// One with more than this is an exchange or a merchant rather than a collector, and is nobody's tie.
const LARGE_HUB: usize = 64;
/// A tie carries at least this share of the money of both its ends, or the second share of one's.
const MATERIAL: f64 = 0.05;
const DOMINANT: f64 = 1.0 / 3.0;

#[derive(Default)]
struct Block {
    events: Events,
    /// How far back the previous event is in the chain of the sender, and in that of the receiver.
    gaps: Vec<[u32; 2]>,
}

/// The last [`RECENT_EVENTS`] events. Adding one takes constant time.
pub struct Recent {
    blocks: VecDeque<Block>,
    /// The number of each chain's latest event, from 1.
    heads: Vec<u64>,
    count: u64,
}

impl Default for Recent {
    fn default() -> Self {
        Self { blocks: VecDeque::new(), heads: vec![0; CHAINS], count: 0 }
    }
}

#[inline]
fn chain(node: &str) -> usize {
    xxh3_64(node.as_bytes()) as usize % CHAINS
}

fn is_link(event: &Event<'_>) -> bool {
    !event.shared.is_empty() && event.shared == event.dst
}

impl Recent {
    /// Adds events. Each use of a shared thing is one more, which only the thing has.
    pub fn extend<'a>(&mut self, events: impl Iterator<Item = Event<'a>> + Clone) {
        let chains: Vec<_> = events.clone().map(|event| [event.src, event.dst].map(chain)).collect();
        for (index, event) in events.enumerate() {
            chains.get(index + AHEAD).into_iter().flatten().for_each(|&later| prefetch(&self.heads[later]));
            self.push(event, chains[index]);
            if !event.shared.is_empty() {
                event
                    .legs()
                    .skip(1)
                    .for_each(|link| self.push(Event { shared: link.dst, ..link }, [chain(link.dst); 2]));
            }
        }
    }

    #[inline]
    fn push(&mut self, event: Event<'_>, chains: [usize; 2]) {
        if self.count.is_multiple_of(BLOCK_EVENTS as u64) {
            let events = self.blocks.back().map(|last| Events::with_room_for(&last.events)).unwrap_or_default();
            self.blocks.push_back(Block { events, gaps: Vec::with_capacity(BLOCK_EVENTS) });
            if self.blocks.len() > RECENT_EVENTS / BLOCK_EVENTS + 1 {
                self.blocks.pop_front();
            }
        }
        self.count += 1;
        let block = self.blocks.back_mut().expect("a block is open");
        block.gaps.push(chains.map(|chain| u32::try_from(self.count - self.heads[chain]).unwrap_or(u32::MAX)));
        block.events.push(event);
        chains.into_iter().for_each(|chain| self.heads[chain] = self.count);
    }

    /// A node's latest events, the newest first.
    pub fn events<'a>(&'a self, node: &'a str) -> impl Iterator<Item = Event<'a>> {
        let (own, mut number) = (chain(node), self.heads[chain(node)]);
        let step = move || {
            let index = number.checked_sub(1).filter(|_| self.count - number < RECENT_EVENTS as u64)? as usize;
            let age = (self.count as usize - 1) / BLOCK_EVENTS - index / BLOCK_EVENTS;
            let block = &self.blocks[self.blocks.len() - 1 - age];
            let (event, gaps) = (block.events.get(index % BLOCK_EVENTS), block.gaps[index % BLOCK_EVENTS]);
            number = number.saturating_sub(gaps[usize::from(chain(event.src) != own)].into());
            Some(event)
        };
        std::iter::from_fn(step)
            .take(STEPS)
            .filter(move |event| event.dst == node || event.src == node && !is_link(event))
            .take(NODE_EVENTS)
    }

    /// A node's latest counterparties, the largest first, each with its share of the money, or of the events if there is none.
    pub fn counterparties<'a>(&'a self, node: &'a str) -> Vec<(&'a str, f64)> {
        self.up_to(NODE_EVENTS, node).unwrap_or_default()
    }

    /// The same, or `None` as soon as there prove to be over `most`.
    fn up_to<'a>(&'a self, most: usize, node: &'a str) -> Option<Vec<(&'a str, f64)>> {
        let mut sums = HashMap::<&str, f64>::with_capacity_and_hasher(HUB, Default::default());
        for event in self.events(node).filter(|event| event.src != event.dst && !event.src.is_empty()) {
            let size = match event.amount.abs().clamp(1e-100, 1e100) {
                _ if event.is_declined => 1e-100,
                size if event.is_reversal() => -size,
                size => size,
            };
            *sums.entry(if event.src == node { event.dst } else { event.src }).or_default() += size;
            if sums.len() > most {
                return None;
            }
        }
        let mut sums: Vec<_> = sums.into_iter().filter(|&(_, sum)| sum > 0.0).collect();
        sums.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
        let total: f64 = sums.iter().map(|(_, sum)| sum).sum();
        Some(sums.into_iter().map(|(peer, sum)| (peer, sum / total)).collect())
    }

    /// The counterparties of an ordinary node, and `None` for a hub.
    pub fn ordinary<'a>(&'a self, node: &'a str) -> Option<Vec<(&'a str, f64)>> {
        self.up_to(HUB, node)
    }

    /// Whether a node is a shared thing.
    pub fn is_thing(&self, node: &str) -> bool {
        self.events(node).next().is_some_and(|event| is_link(&event))
    }

    /// The things that a node has lately shared with a few others, each with all its users.
    pub fn things<'a>(&'a self, node: &'a str) -> impl Iterator<Item = (&'a str, Vec<(&'a str, f64)>)> {
        let used = self.events(node).filter(|event| event.src == node).flat_map(|event| Party::split(event.shared));
        let with_users = |thing| Some((thing, self.up_to(CROWD, thing).filter(|users| users.len() > 1)?));
        BTreeSet::from_iter(used).into_iter().filter_map(with_users)
    }

    /// The counterparties that an ordinary node's money binds it to, and the things that it shares.
    pub fn ties(&self, node: &str) -> Vec<CompactString> {
        let is_mutual =
            |peer| self.ordinary(peer).into_iter().flatten().any(|(other, share)| other == node && share >= MATERIAL);
        let is_tie = |&(peer, share): &(_, f64)| {
            share >= DOMINANT && self.up_to(LARGE_HUB, peer).is_some() || share >= MATERIAL && is_mutual(peer)
        };
        let bound = self.ordinary(node).into_iter().flatten().filter(is_tie).map(|(peer, _)| peer);
        bound.chain(self.things(node).map(|(thing, _)| thing)).map(Into::into).collect()
    }
}

#[test]
fn a_nodes_events_are_those_that_a_scan_of_the_last_ones_finds() {
    let names: Vec<_> = (0..70_000).map(|number| number.to_string()).collect();
    let event = |time: usize| {
        let (src, dst) = (&names[time * 7 % names.len()], &names[time * time / 1000 % names.len()]);
        Event { src, dst, id: "", time: time as i64, amount: 1.0, ..Event::default() }
    };
    let (mut recent, count) = (Recent::default(), RECENT_EVENTS + 10_000);
    recent.extend((0..count).map(event));
    for node in names.iter().step_by(7001) {
        let scanned = (count - RECENT_EVENTS..count).rev().map(event).filter(|it| it.src == node || it.dst == node);
        assert_eq!(recent.events(node).collect::<Vec<_>>(), scanned.take(NODE_EVENTS).collect::<Vec<_>>());
    }
}
