//! What nodes looked like when they were active, for labels that come after they have faded from the window.

use std::collections::VecDeque;

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::cluster::{Owned, Peers, Share};
use crate::event::Time;
use crate::graph::Node;
use crate::table::prefetch;

/// The memory that nodes outside the window may take. Past it, those that left first are forgotten first.
const DEPARTED_BYTES: usize = 256 << 20;

/// A node's row, from a time when it was at least half as busy as at its busiest.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Portrait {
    /// The row.
    pub row: Vec<f32>,
    /// The node's events in the window when the row was read.
    pub events: u32,
    peak_events: u32,
    time: Time,
}

impl Portrait {
    /// Takes a newer row, read when the node had `events`, unless that shows the node fading.
    #[inline]
    pub fn follow(&mut self, row: &[f32], events: u32) {
        if events >= self.peak_events.div_ceil(2) {
            self.row.clear();
            self.row.reserve_exact(row.len());
            self.row.extend_from_slice(row);
            (self.events, self.peak_events) = (events, self.peak_events.max(events));
        }
    }

    /// Whether a later stay of the same node was too quiet to replace this one.
    fn outweighs(&self, later: &Self) -> bool {
        later.peak_events < self.peak_events.div_ceil(2)
    }

    pub(super) fn bytes(&self) -> usize {
        // Its name is held twice, and a hash table is half empty at worst.
        size_of_val(&*self.row) + 2 * size_of::<Self>() + 3 * size_of::<CompactString>()
    }
}

/// A portrait of every live node of a share, and of each departed node of any until `horizon` after it left.
#[derive(Serialize, Deserialize)]
pub struct Memory {
    horizon: Time,
    /// Saved with their nodes.
    #[serde(skip)]
    pub(crate) live: Owned<Portrait>,
    pub(super) departed: HashMap<CompactString, Portrait>,
    /// Each departed node once, with when to see whether it can be forgotten.
    pub(super) reviews: VecDeque<(Time, CompactString)>,
    pub(super) departed_bytes: usize,
}

impl Memory {
    /// An empty memory.
    pub fn new(horizon: Time, share: Share) -> Self {
        Self {
            horizon,
            live: Owned::new(share),
            departed: HashMap::default(),
            reviews: VecDeque::new(),
            departed_bytes: 0,
        }
    }

    /// Makes room for node numbers below `slots`.
    pub fn grow(&mut self, slots: usize) {
        self.live.grow(slots);
    }

    /// Starts loading what [`Self::observe`] changes: the portrait of `later`, and the row of `sooner`.
    #[inline]
    pub fn prefetch(&self, sooner: Option<&Node>, later: Option<&Node>) {
        sooner.inspect(|&&node| prefetch(&self.live[node].row[..]));
        later.inspect(|&&node| prefetch(&self.live[node]));
    }

    /// Notes the row of a node that has just had an event.
    #[inline]
    pub fn observe(&mut self, node: Node, row: &[f32], events: u32, now: Time) {
        let portrait = &mut self.live[node];
        if now.saturating_sub(portrait.time) > self.horizon {
            portrait.peak_events = 0;
        }
        portrait.follow(row, events);
        if portrait.events == events {
            portrait.time = now;
        }
    }

    /// Keeps the portraits of nodes that have left the window.
    pub fn depart_all<'a>(&mut self, nodes: &[Node], name: impl Fn(Node) -> &'a str, now: Time, peers: &Peers) {
        if !peers.is_alone() && !nodes.is_empty() {
            // One that comes back may have another owner.
            let own = peers.share.among(nodes).into_iter().map(|node| (node, std::mem::take(&mut self.live[node])));
            let all = peers.gather(own.collect::<Vec<_>>()).into_iter().flatten();
            return all.for_each(|(node, portrait)| drop(self.keep(name(node), portrait, now)));
        }
        for nodes in nodes.chunks(64) {
            // Look-ups that change nothing overlap, and leave what the insertions need in the cache.
            for &node in nodes {
                prefetch(&self.live[node]);
                self.departed.get(name(node)).inspect(|&earlier| prefetch(earlier));
            }
            nodes.iter().for_each(|&node| self.depart(node, name(node), now));
        }
    }

    fn depart(&mut self, node: Node, name: &str, now: Time) {
        let portrait = std::mem::take(&mut self.live[node]);
        let Portrait { mut row, time, .. } = self.keep(name, portrait, now);
        // The next node to get this number takes over the room.
        row.clear();
        self.live[node] = Portrait { row, time, ..Portrait::default() };
    }

    /// Keeps the better of a departing node's portrait and any earlier one, and gives the other.
    fn keep(&mut self, name: &str, mut portrait: Portrait, now: Time) -> Portrait {
        if portrait.row.is_empty() {
            return portrait;
        }
        portrait.time = now;
        let earlier = self.departed.entry(name.into()).or_insert_with(|| {
            self.reviews.push_back((now, name.into()));
            self.departed_bytes += Portrait::default().bytes();
            Portrait::default()
        });
        if !earlier.outweighs(&portrait) {
            self.departed_bytes = self.departed_bytes + portrait.bytes() - earlier.bytes();
            std::mem::swap(earlier, &mut portrait);
        }
        portrait
    }

    /// Forgets departed nodes that are past the horizon, or past the limit on memory.
    pub fn forget(&mut self, now: Time) {
        let oldest = now.saturating_sub(self.horizon);
        let is_full = |memory: &Self| memory.departed_bytes > DEPARTED_BYTES;
        while self.reviews.front().is_some_and(|&(time, _)| time < oldest || is_full(self)) {
            let Some((time, name)) = self.reviews.pop_front() else { break };
            let portrait = &self.departed[&name];
            if portrait.time > time {
                self.reviews.push_back((portrait.time, name));
            } else {
                self.departed_bytes -= portrait.bytes();
                self.departed.remove(&name);
            }
        }
    }

    /// The best portrait of the node called `name`, which is `node` if it is live.
    pub fn recall(&self, name: &str, node: Option<Node>, now: Time) -> Option<&Portrait> {
        let live = node.map(|node| &self.live[node]).filter(|portrait| !portrait.row.is_empty());
        let departed = self.departed.get(name).filter(|portrait| now.saturating_sub(portrait.time) <= self.horizon);
        departed.filter(|departed| live.is_none_or(|live| departed.outweighs(live))).or(live)
    }
}

#[test]
fn a_node_is_remembered_as_it_was_when_busy_until_the_horizon() {
    let mut memory = Memory::new(100, Share::default());
    let recalled = |memory: &Memory, node, now| memory.recall("a", node, now).map(|portrait| portrait.row[0]);
    memory.grow(2);
    memory.observe(0, &[1.0], 40, 0);
    memory.observe(0, &[2.0], 30, 1);
    memory.observe(0, &[3.0], 5, 2);
    assert_eq!(recalled(&memory, Some(0), 2), Some(2.0));
    memory.depart(0, "a", 10);
    memory.observe(1, &[4.0], 1, 50);
    assert_eq!(recalled(&memory, Some(1), 50), Some(2.0));
    memory.depart(1, "a", 60);
    memory.forget(110);
    assert_eq!(recalled(&memory, None, 110), Some(2.0));
    memory.forget(111);
    assert_eq!((recalled(&memory, None, 111), memory.departed.len(), memory.departed_bytes), (None, 0, 0));
}
