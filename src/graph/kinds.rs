//! The live nodes of each kind.

use compact_str::CompactString;

use super::{Graph, Node};
use crate::parallel;
use crate::party::Party;

/// The node numbers that one task looks through.
const TASK_SLOTS: usize = 1 << 15;

/// Kinds are numbered in order of arrival, after the kinds of shared things. Joining and leaving take constant time.
///
/// While there is one kind, its nodes are only counted.
#[derive(Default)]
pub struct Kinds {
    names: Vec<CompactString>,
    shared: usize,
    counts: Vec<usize>,
    members: Vec<Vec<Node>>,
    /// Each node's kind, and its place among the members. A node that has left keeps the first until its number is reused.
    seats: Vec<[u32; 2]>,
}

impl Kinds {
    pub(super) fn new(shared: &[CompactString]) -> Self {
        let (counts, members) = (vec![0; shared.len()], vec![Vec::new(); shared.len()]);
        Self { names: shared.to_vec(), shared: shared.len(), counts, members, seats: Vec::new() }
    }

    /// The numbers of the kinds.
    pub fn all(&self) -> std::ops::Range<usize> {
        0..self.names.len()
    }

    /// A kind's name.
    pub fn name(&self, kind: usize) -> &str {
        &self.names[kind]
    }

    /// How many live nodes a kind has.
    pub fn count(&self, kind: usize) -> usize {
        self.counts[kind]
    }

    #[inline(always)]
    fn are_listed(&self) -> bool {
        self.names.len() > 1 || self.has_shared()
    }

    /// A node's kind.
    #[inline(always)]
    pub fn of(&self, node: Node) -> usize {
        if self.are_listed() { self.seats[node as usize][0] as usize } else { 0 }
    }

    /// Whether any kind is of shared things.
    #[inline(always)]
    pub fn has_shared(&self) -> bool {
        self.shared > 0
    }

    /// Whether this kind is.
    #[inline(always)]
    pub fn is_shared(&self, kind: usize) -> bool {
        kind < self.shared
    }

    /// Whether a node is a shared thing.
    #[inline(always)]
    pub fn is_thing(&self, node: Node) -> bool {
        self.has_shared() && self.is_shared(self.of(node))
    }

    /// The nodes whose behaviour an event is part of, each with its index into [`super::Graph::flows`].
    ///
    /// Using a thing is no payment of the sender's.
    #[inline(always)]
    pub(super) fn sides(&self, src: Node, dst: Node) -> impl Iterator<Item = (Node, usize)> + use<> {
        super::sides(src, dst).into_iter().take(if self.is_thing(dst) { 1 } else { 2 })
    }

    fn number(&mut self, key: &str) -> usize {
        let name = Party::of(key).kind;
        self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.names.push(name.into());
            self.counts.push(0);
            self.members.push(Vec::new());
            self.names.len() - 1
        })
    }

    fn seat(&mut self, node: Node, kind: usize) {
        self.seats[node as usize] = [kind as u32, self.members[kind].len() as u32];
        self.members[kind].push(node);
    }

    #[inline]
    pub(super) fn leave(&mut self, node: Node) {
        let kind = self.of(node);
        self.counts[kind] -= 1;
        if self.are_listed() {
            let (members, place) = (&mut self.members[kind], self.seats[node as usize][1]);
            members.swap_remove(place as usize);
            members.get(place as usize).inspect(|&&moved| self.seats[moved as usize][1] = place);
        }
    }
}

impl Graph {
    /// Gives their kinds to `newcomers`, which are all the nodes that have none yet.
    pub(super) fn assign_kinds(&mut self, newcomers: impl Iterator<Item = Node> + Clone) {
        let were_listed = self.kinds.are_listed();
        for node in newcomers.clone() {
            let kind = self.kinds.number(self.names.name(node));
            self.kinds.counts[kind] += 1;
        }
        if self.kinds.are_listed() {
            self.kinds.seats.resize(self.names.slots(), [0; 2]);
            for node in if were_listed { newcomers.collect() } else { self.names.all() } {
                let kind = self.kinds.number(self.names.name(node));
                self.kinds.seat(node, kind);
            }
        }
    }

    /// The live nodes of a kind that `is_wanted` of, by number. It is asked first, so it may be asked of other numbers too.
    pub fn members(&self, kind: usize, is_wanted: impl Fn(Node) -> bool + Sync) -> Vec<Node> {
        if !self.kinds.are_listed() {
            let are_all_live = self.node_count() == self.slots();
            let mut parts = vec![Vec::new(); self.slots().div_ceil(TASK_SLOTS)];
            // Hundreds of numbers take as long as one visit to a node.
            parallel::each(parts.iter_mut().zip((0..).step_by(TASK_SLOTS)), self.slots() / 256, |(part, first)| {
                let numbers = first as Node..self.slots().min(first + TASK_SLOTS) as Node;
                part.extend(numbers.filter(|&node| is_wanted(node) && (are_all_live || self.is_live(node))));
            });
            return parts.concat();
        }
        let mut nodes: Vec<_> = self.kinds.members[kind].iter().copied().filter(|&node| is_wanted(node)).collect();
        nodes.sort_unstable();
        nodes
    }
}
