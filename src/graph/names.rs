//! Node ids as text, and the dense numbers that stand for them.

use std::hash::BuildHasher;

use compact_str::CompactString;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::Node;
use crate::event::Events;
use crate::parallel;
use crate::table::{PerNode, prefetch};

/// A number that no node has.
const UNKNOWN: Node = Node::MAX;
/// The names that one task looks up.
const TASK_NAMES: usize = 128;

/// Numbers nodes by order of arrival, reusing the numbers of those that left.
///
/// A number never depends on the name, so nothing downstream can either.
#[derive(Default)]
pub(super) struct Names {
    nodes: HashTable<Node>,
    names: PerNode<CompactString>,
    free: Vec<Node>,
    slots: usize,
    hasher: RandomState,
}

impl Names {
    /// The node called `name`. If this call makes it, it is added to `born`.
    pub fn intern(&mut self, name: &str, born: &mut Vec<Node>) -> Node {
        let Self { nodes, names, hasher, .. } = self;
        let rehash = |&node: &Node| hasher.hash_one(names[node].as_str());
        match nodes.entry(hasher.hash_one(name), |&node| names[node] == name, rehash) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let node = self.free.pop().unwrap_or_else(|| {
                    self.slots += 1;
                    Node::try_from(self.slots - 1)
                        .ok()
                        .filter(|&node| node != UNKNOWN)
                        .expect("under 2^32 nodes are live")
                });
                names.grow(self.slots);
                names[node] = name.into();
                entry.insert(node);
                born.push(node);
                node
            }
        }
    }

    /// Fills `nodes` with [`Self::intern`] of each event's sender and receiver.
    pub fn intern_all(&mut self, events: &Events, nodes: &mut Vec<Node>, born: &mut Vec<Node>) {
        let name = |end: usize| events.party(end);
        nodes.resize(2 * events.len(), UNKNOWN);
        let tasks = nodes.chunks_mut(TASK_NAMES).zip((0..).step_by(TASK_NAMES));
        parallel::each(tasks, 2 * events.len(), |(nodes, first)| {
            // A first pass guesses from the hash alone, so that no look-up waits for the one before it.
            for (node, end) in nodes.iter_mut().zip(first..) {
                *node = self.nodes.find(self.hasher.hash_one(name(end)), |_| true).copied().unwrap_or(UNKNOWN);
            }
            nodes.iter().filter(|&&node| node != UNKNOWN).for_each(|&node| prefetch(&self.names[node]));
            for (node, end) in nodes.iter_mut().zip(first..) {
                if *node != UNKNOWN && self.names[*node] != name(end) {
                    *node = self.find(name(end)).unwrap_or(UNKNOWN);
                }
            }
        });
        for (end, node) in nodes.iter_mut().enumerate().filter(|(_, node)| **node == UNKNOWN) {
            *node = self.intern(name(end), born);
        }
    }

    /// Gives a node its name from a checkpoint. It can be found after [`Self::index`].
    pub fn restore(&mut self, node: Node, name: &str) {
        self.slots = self.slots.max(node as usize + 1);
        self.names.grow(self.slots);
        self.names[node] = name.into();
    }

    /// Makes the `live` nodes findable, and the numbers in `free` the next to be given.
    pub fn index(&mut self, live: &[Node], free: Vec<Node>) {
        let hash = |&node: &Node| self.hasher.hash_one(self.names[node].as_str());
        self.nodes.reserve(live.len(), hash);
        for node in live {
            self.nodes.insert_unique(hash(node), *node, hash);
        }
        self.free = free;
    }

    /// The nodes that have a name, in no order.
    pub fn all(&self) -> Vec<Node> {
        self.nodes.iter().copied().collect()
    }

    /// The numbers that wait to be given again.
    pub fn free(&self) -> &[Node] {
        &self.free
    }

    pub fn find(&self, name: &str) -> Option<Node> {
        self.nodes.find(self.hasher.hash_one(name), |&node| self.names[node] == name).copied()
    }

    #[inline]
    pub fn name(&self, node: Node) -> &str {
        &self.names[node]
    }

    #[inline(always)]
    pub fn prefetch(&self, node: Node) {
        prefetch(&self.names[node]);
    }

    pub fn release(&mut self, node: Node) {
        let name = std::mem::take(&mut self.names[node]);
        if let Ok(entry) = self.nodes.find_entry(self.hasher.hash_one(name.as_str()), |&other| other == node) {
            entry.remove();
            self.free.push(node);
        }
    }

    /// One more than the highest number ever given.
    pub fn slots(&self) -> usize {
        self.slots
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }
}
