//! What one tick did to the graph.

use super::Node;
use crate::shards::{SHARDS, index_in_shard, room_for, shard_of};
use crate::table::prefetch;

/// How a tick reached a node. Where several apply, the greatest stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Touch {
    /// It is the third corner of a triangle that opened or closed.
    Corner,
    /// One of its events left the window.
    Expiry,
    /// An event or an attribute record named it.
    Record,
}

/// An edge of the simple graph that appeared or went.
#[derive(Clone, Copy, Debug)]
pub struct EdgeChange {
    /// The nodes that it joins.
    pub ends: [Node; 2],
    /// Whether it appeared.
    pub added: bool,
}

/// The changes to one shard's nodes.
#[derive(Default)]
#[repr(align(128))]
pub struct ShardChanges {
    /// Every node reached, once each, dead ones too.
    pub touched: Vec<(Node, Touch)>,
    /// Where each node was last put in that list, which need not be in this tick.
    places: Vec<u32>,
    /// The edges that appeared or went, in order, each from the end that is here.
    pub edges: Vec<EdgeChange>,
}

impl ShardChanges {
    #[inline(always)]
    pub(super) fn touch(&mut self, node: Node, touch: Touch) {
        let place = &mut self.places[index_in_shard(node) as usize];
        match self.touched.get_mut(*place as usize) {
            Some((listed, before)) if *listed == node => *before = touch.max(*before),
            _ => {
                *place = self.touched.len() as u32;
                self.touched.push((node, touch));
            }
        }
    }

    /// Starts loading what [`Self::touch`] reads.
    #[inline(always)]
    pub(super) fn prefetch(&self, node: Node) {
        prefetch(&self.places[index_in_shard(node) as usize]);
    }
}

/// The last tick's changes. Clearing them costs no more than making them did.
#[derive(Default)]
pub struct Changes {
    /// Those of this process's nodes.
    pub shards: [ShardChanges; SHARDS],
    /// Edges that appeared or went, in order, each from its sender.
    pub edges: Vec<EdgeChange>,
    /// Nodes that became live.
    pub born: Vec<Node>,
    /// Nodes that stopped being live. They keep their names until the next tick.
    pub dead: Vec<Node>,
    /// Events and attribute records applied.
    pub records: usize,
    /// Events that left the window.
    pub expired: usize,
}

impl Changes {
    /// Every node reached, once each, dead ones too.
    pub fn touched(&self) -> impl Iterator<Item = (Node, Touch)> {
        self.shards.iter().flat_map(|shard| &shard.touched).copied()
    }

    #[inline]
    pub(super) fn touch(&mut self, node: Node, touch: Touch) {
        self.shards[shard_of(node)].touch(node, touch);
    }

    pub(super) fn grow(&mut self, slots: usize) {
        if slots > self.shards[0].places.len() * SHARDS {
            self.shards.iter_mut().for_each(|shard| shard.places.resize(room_for(slots) / SHARDS, 0));
        }
    }

    pub(super) fn clear(&mut self) {
        for shard in &mut self.shards {
            shard.touched.clear();
            shard.edges.clear();
        }
        self.edges.clear();
        self.born.clear();
        self.dead.clear();
        (self.records, self.expired) = (0, 0);
    }
}
