//! Events in memory, and their sorting.

use rayon::slice::ParallelSliceMut;

use crate::event::{Event, Events, Time};

/// Events in the order read.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub events: Events,
    /// For each record rejected among these events, how many of them came before it.
    pub gaps: Vec<usize>,
    /// The log's records before these.
    pub records_before: usize,
}

impl Block {
    /// An event's number among the log's records, from 1. Rejected records count too.
    #[inline]
    pub fn number(&self, index: usize) -> usize {
        self.records_before + self.gaps.partition_point(|&gap| gap <= index) + index + 1
    }

    /// The memory that it takes while it is sorted.
    pub fn bytes(&self) -> u64 {
        (self.events.bytes() + self.events.len() * size_of::<(Time, Spot)>()) as u64
    }
}

/// An event's block, and its index there.
pub type Spot = (u32, u32);

/// Hands out events in order of time, and frees each block once it is spent.
pub struct Sorted {
    /// Each with how many of its events are still to come.
    blocks: Vec<(Block, usize)>,
    order: Box<dyn Iterator<Item = Spot> + Send>,
    current: Option<(usize, usize)>,
}

impl Sorted {
    /// Keeps equal times in the order read.
    pub fn new(blocks: Vec<Block>) -> Self {
        let times = || blocks.iter().flat_map(|block| block.events.times());
        let lengths: Vec<u32> = blocks.iter().map(|block| block.events.len() as u32).collect();
        let count = lengths.iter().map(|&length| length as usize).sum();
        let spots = (0..).zip(lengths).flat_map(|(block, length)| (0..length).map(move |index| (block, index)));
        let order: Box<dyn Iterator<Item = Spot> + Send> = if times().is_sorted() {
            Box::new(spots)
        } else {
            let mut order = Vec::with_capacity(count);
            order.extend(times().copied().zip(spots));
            order.par_sort_unstable();
            Box::new(order.into_iter().map(|(_, spot)| spot))
        };
        let unspent = |block: Block| {
            let left = block.events.len();
            (block, left)
        };
        Self { blocks: blocks.into_iter().map(unspent).collect(), order, current: None }
    }

    /// Moves on to the next event, and gives its number.
    #[inline]
    pub fn advance(&mut self) -> Option<usize> {
        if let Some((block, 0)) = self.current.map(|(block, _)| &mut self.blocks[block]) {
            *block = Block::default();
        }
        self.current = self.order.next().map(|(block, index)| (block as usize, index as usize));
        let (block, index) = self.current?;
        let (block, left) = &mut self.blocks[block];
        *left -= 1;
        Some(block.number(index))
    }

    /// The event that has been moved on to.
    #[inline]
    pub fn event(&self) -> Event<'_> {
        let (block, index) = self.current.expect("there is an event");
        self.blocks[block].0.events.get(index)
    }
}
