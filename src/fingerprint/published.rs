//! What nodes tell their neighbours, and the news of it that passes between shards.

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, pod_read_unaligned};
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::vector::{products, widen};
use super::visits::TASK_NODES;
use crate::cluster::{Peers, unaligned};
use crate::graph::{Graph, Node};
use crate::parallel;
use crate::shards::{SHARDS, Sharded, ShardedTable, index_in_shard, shard_of};
use crate::table::{Block, fetching, prefetch};

/// A node's weight in the normalised adjacency matrix; 0 if it is not live.
#[inline(always)]
pub(super) fn weight(graph: &Graph, node: Node) -> f64 {
    if graph.is_live(node) { ((graph.vertex(node).degree() + 1) as f64).sqrt().recip() } else { 0.0 }
}

/// Each node's features and weight, as it last published them.
pub(super) struct Published {
    pub features: ShardedTable<Block>,
    pub weights: Sharded<f64>,
}

impl Published {
    /// Nothing yet, for features of `width` blocks.
    pub fn new(width: usize) -> Self {
        Self { features: ShardedTable::new(width), weights: Sharded::default() }
    }

    pub fn grow(&mut self, slots: usize) {
        self.features.grow(slots);
        self.weights.grow(slots);
    }

    /// Starts loading a node's features and weight.
    #[inline(always)]
    pub fn prefetch(&self, node: Node) {
        prefetch(&self.features.row(node)[0]);
        prefetch(&self.weights[node]);
    }

    /// Whether a node's features, or its weight, differ from those it published by more than a share of their size.
    #[inline(always)]
    pub fn has_drifted<S: Simd>(
        &self,
        simd: S,
        node: Node,
        features: &[Block],
        weight: f64,
        [of_features, of_weight]: [f64; 2],
    ) -> bool {
        (weight - self.weights[node]).abs() > of_weight * self.weights[node] || {
            let (mut drift, mut size) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
            for (now, then) in features.iter().zip(self.features.row(node)) {
                let (now, then) = (widen(simd, now), widen(simd, then));
                let gap = [now[0] - then[0], now[1] - then[1]];
                (drift, size) = (drift + products(gap, gap), size + products(then, then));
            }
            drift.reduce_sum() > of_features * of_features * size.reduce_sum()
        }
    }

    /// Takes the new values in an outbox for each shard, and leaves there the features that they replace.
    ///
    /// Given the `graph`, it also addresses them.
    pub fn exchange(&mut self, outboxes: &mut [Outbox], graph: Option<&Graph>) {
        let (width, count) = (self.features.width(), outboxes.iter().map(|outbox| outbox.changes.len()).sum());
        let shards = self.features.split().zip(self.weights.split()).zip(outboxes);
        parallel::each(shards.filter(|(_, outbox)| !outbox.changes.is_empty()), count, |((rows, weights), outbox)| {
            for (change, features) in outbox.changes.iter().zip(outbox.features.chunks_exact_mut(width)) {
                weights[index_in_shard(change.node)] = change.weights[0];
                features.swap_with_slice(rows.row_mut(index_in_shard(change.node)));
            }
            graph.inspect(|graph| outbox.address(graph));
        });
    }
}

/// One node's publishing: what it adds to its neighbours' sums, then what it takes back.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub node: Node,
    pub weights: [f64; 2],
    pub masses: [f64; 2],
}

/// The same on its way to another process.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    node: u64,
    weights: [f64; 2],
    masses: [f64; 2],
}

/// A [`Change`], by its place in its outbox, for one neighbour to take in.
#[derive(Clone, Copy, Default)]
pub(super) struct Push {
    pub to: Node,
    pub change: u32,
}

/// What one shard's nodes publish in a tick, in whichever process.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Outbox {
    pub changes: Vec<Change>,
    /// The features of each change, end to end: the new until [`Published::exchange`], and then the old.
    pub features: Vec<Block>,
    /// The pushes for each shard.
    pub pushes: [Vec<Push>; SHARDS],
}

impl Outbox {
    /// Addresses each change to its node's neighbours in this process.
    fn address(&mut self, graph: &Graph) {
        self.changes.iter().take(TASK_NODES).for_each(|change| prefetch(graph.vertex(change.node)));
        let changes = fetching(&self.changes, |change| prefetch(graph.vertex(change.node).links()));
        for (&Change { node, .. }, change) in changes.zip(0..) {
            for link in graph.vertex(node).links().iter().filter(|link| graph.share().owns(link.peer)) {
                self.pushes[shard_of(link.peer)].push(Push { to: link.peer, change });
            }
        }
    }

    pub fn clear(&mut self) {
        if !self.changes.is_empty() {
            self.changes.clear();
            self.features.clear();
            self.pushes.iter_mut().for_each(Vec::clear);
        }
    }
}

/// Tells the other processes what the `outboxes` hold, and adds what theirs do.
pub(super) fn swap_news(outboxes: &mut [Outbox], peers: &Peers, width: usize) {
    let changes = outboxes.iter().flat_map(|outbox| outbox.changes.iter().zip(outbox.features.chunks_exact(width)));
    let mut news = Vec::new();
    for (&Change { node, weights, masses }, features) in changes {
        news.extend_from_slice(bytes_of(&(Head { node: node.into(), weights, masses })));
        news.extend_from_slice(cast_slice(features));
    }
    let heard = peers.exchange(|process| if process == peers.share.process() { Vec::new() } else { news.clone() });
    for change in heard.iter().flat_map(|news| news.chunks_exact(size_of::<Head>() + width * size_of::<Block>())) {
        let (head, features) = change.split_at(size_of::<Head>());
        let Head { node, weights, masses } = pod_read_unaligned(head);
        let outbox = &mut outboxes[shard_of(node as Node)];
        outbox.changes.push(Change { node: node as Node, weights, masses });
        outbox.features.extend(unaligned::<Block>(features));
    }
}
