//! Nodes dealt to shards, so that threads can change their own with no locks.

use std::ops::{Index, IndexMut};

use bytemuck::Pod;

use crate::parallel;
use crate::table::{PAGE_NODES, PerNode, Table};

/// There are this many whatever the number of threads, so every sum is made in the same order.
pub const SHARDS: usize = 32;

/// The shard of a node.
#[inline(always)]
pub fn shard_of(node: u32) -> usize {
    node as usize % SHARDS
}

/// A node's number among those of its shard.
#[inline(always)]
pub fn index_in_shard(node: u32) -> u32 {
    node / SHARDS as u32
}

/// The room that is made for so many nodes: whole pages, in every shard.
pub fn room_for(nodes: usize) -> usize {
    nodes.next_multiple_of(SHARDS * PAGE_NODES)
}

/// One value per node, kept by shard.
#[derive(Default)]
pub struct Sharded<T> {
    shards: [PerNode<T>; SHARDS],
    room: usize,
}

impl<T: Default + Send> Sharded<T> {
    /// Makes room for at least `nodes` nodes.
    #[inline]
    pub fn grow(&mut self, nodes: usize) {
        if nodes > self.room {
            self.room = room_for(nodes);
            parallel::each(self.shards.iter_mut(), nodes, |shard| shard.grow(self.room / SHARDS));
        }
    }

    /// Each shard's values, by [`index_in_shard`].
    pub fn split(&mut self) -> impl Iterator<Item = &mut PerNode<T>> {
        self.shards.iter_mut()
    }
}

impl<T> Index<u32> for Sharded<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, node: u32) -> &T {
        &self.shards[shard_of(node)][index_in_shard(node)]
    }
}

impl<T> IndexMut<u32> for Sharded<T> {
    #[inline(always)]
    fn index_mut(&mut self, node: u32) -> &mut T {
        &mut self.shards[shard_of(node)][index_in_shard(node)]
    }
}

/// One row per node, kept by shard.
pub struct ShardedTable<T>([Table<T>; SHARDS]);

impl<T: Pod + Send> ShardedTable<T> {
    /// No rows yet, of `width` entries.
    pub fn new(width: usize) -> Self {
        Self(std::array::from_fn(|_| Table::new(width)))
    }

    /// The entries in a row.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.0[0].width()
    }

    /// Makes room for at least `nodes` nodes.
    pub fn grow(&mut self, nodes: usize) {
        parallel::each(self.split(), nodes, |shard| shard.grow(nodes.div_ceil(SHARDS)));
    }

    /// A node's row.
    #[inline(always)]
    pub fn row(&self, node: u32) -> &[T] {
        self.row_of(node, self.width())
    }

    /// As [`Table::row_of`].
    #[inline(always)]
    pub fn row_of(&self, node: u32, width: usize) -> &[T] {
        self.0[shard_of(node)].row_of(index_in_shard(node), width)
    }

    /// Each shard's rows, by [`index_in_shard`].
    pub fn split(&mut self) -> impl Iterator<Item = &mut Table<T>> {
        self.0.iter_mut()
    }
}
