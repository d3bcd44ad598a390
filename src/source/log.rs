//! A whole edge log, handed out in order of time. What does not fit in memory is sorted through disk.

use std::io;

use foldhash::HashSet;
use rayon::prelude::*;

use super::held::{Block, Sorted};
use super::spill::{Merged, Spill};
use super::{Contents, repeats};
use crate::event::{Event, Events, Time};

/// The events of a log. In memory they take about 28 bytes each, and their ids' text.
#[derive(Clone, Debug, Default)]
pub struct Log {
    blocks: Vec<Block>,
    /// The memory that sorting the blocks takes.
    held: u64,
    spill: Option<Spill>,
    /// The numbers of events that turned out to be slips.
    withdrawn: HashSet<usize>,
    records: usize,
    events: usize,
    pub(super) newest: Option<Time>,
    pub(super) timed: bool,
    /// What it holds beyond plain payments.
    pub contents: Contents,
}

impl Log {
    /// A log of events that are already in memory, in any order. An empty id stands for the event's number.
    pub fn new(blocks: impl IntoIterator<Item = Events>) -> Self {
        let mut log = Self { timed: true, ..Self::default() };
        for events in blocks {
            log.newest = log.newest.max(events.times().iter().copied().max());
            log.push(events, Vec::new());
        }
        log
    }

    /// Adds events, among which records were rejected at `gaps`.
    pub(super) fn push(&mut self, events: Events, gaps: Vec<usize>) -> &Block {
        self.contents.see(&events);
        let block = Block { events, gaps, records_before: self.records };
        self.records += block.events.len() + block.gaps.len();
        self.events += block.events.len();
        self.held += block.bytes();
        self.blocks.push_mut(block)
    }

    /// Takes back the event with this number.
    pub(super) fn withdraw(&mut self, number: usize) {
        self.withdrawn.insert(number);
    }

    /// Moves the events to disk if they take more than `memory`.
    pub(super) fn keep_within(&mut self, memory: u64) -> io::Result<()> {
        if self.held > memory {
            let spill = match &mut self.spill {
                Some(spill) => spill,
                none => none.insert(Spill::new()?),
            };
            self.held = 0;
            spill.add_run(Sorted::new(std::mem::take(&mut self.blocks)))?;
        }
        Ok(())
    }

    /// Ends the reading: a log is wholly in memory or wholly on disk.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        if self.is_on_disk() { self.keep_within(0) } else { Ok(()) }
    }

    /// The number of events.
    pub fn len(&self) -> usize {
        self.events - self.withdrawn.len()
    }

    /// The time of the newest event.
    pub fn newest(&self) -> Option<Time> {
        self.newest
    }

    /// Whether there are no events.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the events have times. If not, all are at 0.
    pub fn is_timed(&self) -> bool {
        self.timed
    }

    /// Whether it was too large to sort in memory.
    pub fn is_on_disk(&self) -> bool {
        self.spill.is_some()
    }

    /// The memory that holding and sorting it takes, unless it is on disk.
    pub fn bytes(&self) -> u64 {
        self.held
    }

    /// The events in order of time, `size` to a block, with only the ids that were given.
    pub fn into_sorted_blocks(self, size: usize) -> impl Iterator<Item = Events> {
        let mut drain = self.drain();
        std::iter::from_fn(move || {
            let mut events = Events::default();
            while events.len() < size
                && let Some((event, _)) = drain.next()
            {
                events.push(event);
            }
            Some(events).filter(|events| !events.is_empty())
        })
    }

    /// The ids that may come twice, unless the log is on disk.
    pub(super) fn suspect_ids(&self) -> Option<HashSet<u64>> {
        (!self.is_on_disk()).then(|| repeats::suspects(self.blocks.par_iter().map(|block| &block.events)))
    }

    /// Sorts by time, keeping equal times in the order read.
    pub(super) fn drain(self) -> Drain {
        let order = match self.spill {
            Some(spill) => Order::OnDisk(spill.merge()),
            None => Order::InMemory(Sorted::new(self.blocks)),
        };
        Drain { order, withdrawn: self.withdrawn }
    }
}

/// Hands out a log's events in order of time.
pub(super) struct Drain {
    order: Order,
    withdrawn: HashSet<usize>,
}

enum Order {
    InMemory(Sorted),
    OnDisk(Merged),
}

impl Drain {
    /// The next event, with its number among the log's records, from 1. Rejected records count too.
    #[inline]
    pub fn next(&mut self) -> Option<(Event<'_>, usize)> {
        let advance = || match &mut self.order {
            Order::InMemory(sorted) => sorted.advance(),
            Order::OnDisk(merged) => merged.advance(),
        };
        let number = std::iter::from_fn(advance).find(|number| !self.withdrawn.contains(number))?;
        Some(match &self.order {
            Order::InMemory(sorted) => (sorted.event(), number),
            Order::OnDisk(merged) => (merged.event(), number),
        })
    }
}
