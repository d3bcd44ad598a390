//! Which process owns which node.

use std::ops::{Index, IndexMut};

use crate::shards::{SHARDS, Sharded};
use crate::table::PerNode;

/// Node numbers are dealt out in runs of this many for each process, which keeps them in their shards.
pub const RUN: u32 = SHARDS as u32;

/// One process's nodes. Every run of numbers is split evenly, by hash, so its own can be numbered without gaps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share {
    process: u32,
    processes: u32,
    /// Divides by `processes` in one multiplication.
    reciprocal: u64,
}

impl Default for Share {
    fn default() -> Self {
        Self::new(0, 1)
    }
}

impl Share {
    pub(super) fn new(process: usize, processes: usize) -> Self {
        Self { process: process as u32, processes: processes as u32, reciprocal: u64::MAX / processes as u64 }
    }

    /// This process's number.
    pub fn process(self) -> usize {
        self.process as usize
    }

    /// How many processes there are.
    pub fn processes(self) -> usize {
        self.processes as usize
    }

    /// Whether every node is in it.
    #[inline(always)]
    pub fn is_all(self) -> bool {
        self.processes == 1
    }

    /// A node's number among those of its owner.
    #[inline(always)]
    pub fn local(self, node: u32) -> u32 {
        if self.is_all() {
            return node;
        }
        ((u128::from(node / RUN + 1) * u128::from(self.reciprocal)) >> 64) as u32 * RUN + node % RUN
    }

    /// A node's number within its shard of its owner's share.
    #[inline(always)]
    pub fn place(self, node: u32) -> u32 {
        self.local(node) / RUN
    }

    /// A bound on the local numbers, where `slots` bounds the nodes' own.
    pub fn slots(self, slots: usize) -> usize {
        slots.div_ceil(RUN as usize * self.processes()) * RUN as usize
    }

    /// The process that owns a node.
    #[inline(always)]
    pub fn owner(self, node: u32) -> usize {
        let local = self.local(node);
        let turn = node / RUN - local / RUN * self.processes;
        let owner = turn + ((u64::from(local.wrapping_mul(0x9E37_79B9)) * u64::from(self.processes)) >> 32) as u32;
        (if owner < self.processes { owner } else { owner - self.processes }) as usize
    }

    /// Whether a node is in it.
    #[inline(always)]
    pub fn owns(self, node: u32) -> bool {
        self.is_all() || self.owner(node) == self.process()
    }

    /// Those of `nodes` that are.
    pub fn among(self, nodes: &[u32]) -> Vec<u32> {
        nodes.iter().copied().filter(|&node| self.owns(node)).collect()
    }
}

/// One value for each node of a share. Another process's node gives some other node's.
#[derive(Default)]
pub struct Owned<T> {
    share: Share,
    values: Sharded<T>,
}

impl<T: Default + Send> Owned<T> {
    /// No values yet.
    pub fn new(share: Share) -> Self {
        Self { share, values: Sharded::default() }
    }

    /// Makes room for node numbers below `slots`.
    #[inline]
    pub fn grow(&mut self, slots: usize) {
        self.values.grow(self.share.slots(slots));
    }

    /// A node's value, if it is in the share.
    #[inline(always)]
    pub fn get_mut(&mut self, node: u32) -> Option<&mut T> {
        self.share.owns(node).then(|| &mut self[node])
    }

    /// Each shard's values, by [`Share::place`].
    pub fn split(&mut self) -> impl Iterator<Item = &mut PerNode<T>> {
        self.values.split()
    }
}

impl<T> Index<u32> for Owned<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, node: u32) -> &T {
        &self.values[self.share.local(node)]
    }
}

impl<T> IndexMut<u32> for Owned<T> {
    #[inline(always)]
    fn index_mut(&mut self, node: u32) -> &mut T {
        &mut self.values[self.share.local(node)]
    }
}

#[test]
fn each_process_numbers_its_nodes_without_gaps_or_clashes() {
    for processes in [1, 2, 3, 7, 64] {
        for first in [0, (u32::MAX - 100_000) / (RUN * processes) * RUN * processes] {
            let (nodes, share) = (first..first + 40 * RUN * processes, Share::new(0, processes as usize));
            let mut seats: Vec<_> =
                nodes.map(|node| (share.local(node) - first / processes, share.owner(node))).collect();
            seats.sort_unstable();
            let all = (0..40 * RUN).flat_map(|local| (0..processes as usize).map(move |owner| (local, owner)));
            assert!(seats.into_iter().eq(all), "{processes} processes, from {first}");
        }
    }
}
