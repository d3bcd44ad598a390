//! Keeping degrees and triangles exact across processes.
//!
//! Every process sees every event, but keeps only the edges of its own nodes. Told that an edge has come or gone, it
//! finds which of those are neighbours of both ends. No list of neighbours ever leaves it.

use super::adjacency::Edge;
use super::{Graph, Node};
use crate::cluster::decoded;
use crate::store;

impl Graph {
    /// The degree of each node, whoever owns it. All processes must list the same ones.
    pub fn degrees(&self, nodes: &[Node]) -> Vec<u32> {
        self.peers.collect(nodes, 1, |own| own.iter().map(|&node| self.vertex(node).degree() as u32).collect())
    }

    /// Of the `edges` of some events, keeps those that any process has found to be new. This one lists its `own`.
    pub(super) fn keep_new(&self, edges: &mut Vec<Edge>, own: &[u32]) {
        let mut are_new = vec![false; edges.len()];
        self.peers.gather_numbers(own).into_iter().flatten().for_each(|index| are_new[index as usize] = true);
        let mut are_new = are_new.into_iter();
        edges.retain(|_| are_new.next() == Some(true));
    }

    /// Removes the edges that any process has found to be spent, in one order for all.
    pub(super) fn cut_spent_edges(&mut self) {
        for [src, dst] in self.peers.gather_numbers(&std::mem::take(&mut self.spent)).into_iter().flatten() {
            self.adjacency.cut(src, dst, &mut self.changes);
        }
    }

    /// Gives each node's owner the triangles that were counted for it here. There were so many in all `before` the tick.
    pub(super) fn settle_triangles(&mut self, before: u64) {
        let (owed, share) = (std::mem::take(&mut self.adjacency.owed), self.share());
        let closed = std::mem::replace(&mut self.adjacency.triangles, before).wrapping_sub(before);
        let message = |process| {
            store::encode(&(closed, Vec::from_iter(owed.iter().filter(|&&(node, _)| share.owner(node) == process))))
        };
        for message in self.peers.exchange(message) {
            let (closed, owed): (u64, Vec<(Node, i64)>) = decoded(&message);
            self.adjacency.triangles = self.adjacency.triangles.wrapping_add(closed);
            owed.into_iter().for_each(|(node, more)| self.adjacency.count_triangles(node, more));
        }
    }
}
