//! The partitions of the edges topic as one stream, in order of event time.

use std::collections::VecDeque;
use std::time::Instant;

use super::arrival::{Arrival, Edges};
use super::ordering::{MergeOrder, PartitionStatus};
use crate::event::Time;
use crate::rejection::Rejection;
use crate::source::gate::WITNESSES;
use crate::source::record::Decoder;
use crate::source::{Error, Settings};

/// The most messages read from one partition in one go, so that a flood of bad ones starves nothing.
const MAX_READS: usize = 1024;

/// Buffers the next few events of each partition, and releases them as its [`MergeOrder`] decides.
pub struct Merge {
    pub edges: Edges,
    buffers: Vec<VecDeque<Box<Arrival>>>,
    order: MergeOrder,
}

impl Merge {
    pub fn new(edges: Edges, settings: &Settings) -> Self {
        Self { edges, buffers: Vec::new(), order: MergeOrder::new(settings.window, Instant::now()) }
    }

    /// Asks every partition for more. Time stands at `newest`.
    pub fn poll(&mut self, newest: Time, decoder: &mut Decoder, rejections: &mut Vec<Rejection>) -> Result<(), Error> {
        let probe_started = self.edges.topic.check()?;
        self.edges.restock(rejections)?;
        let topic = &self.edges.topic;
        self.buffers.resize_with(topic.partitions.len(), VecDeque::new);
        self.order.begin_round(Instant::now(), topic.partitions.len(), newest, topic.reachable_since);
        if let Some(started) = probe_started {
            self.order.observe_probe(started, topic.partitions.iter().map(|partition| partition.end).collect());
        }
        (0..self.buffers.len()).try_for_each(|index| self.fill_buffer(index, decoder, rejections))
    }

    /// The earliest event, unless a partition that has none buffered should be waited for.
    pub fn pop(
        &mut self,
        decoder: &mut Decoder,
        rejections: &mut Vec<Rejection>,
    ) -> Result<Option<Box<Arrival>>, Error> {
        let Some(index) = self.order.release_next() else { return Ok(None) };
        let arrival = self.buffers[index].pop_front();
        self.fill_buffer(index, decoder, rejections)?;
        Ok(arrival)
    }

    /// Returns the events that have been read and not released.
    pub fn iter_held(&self) -> impl Iterator<Item = &Arrival> {
        self.buffers.iter().flatten().map(Box::as_ref)
    }

    /// Whether every event that has been read has been released.
    pub fn is_empty(&self) -> bool {
        self.buffers.iter().all(VecDeque::is_empty)
    }

    fn fill_buffer(
        &mut self,
        index: usize,
        decoder: &mut Decoder,
        rejections: &mut Vec<Rejection>,
    ) -> Result<(), Error> {
        let buffer = &mut self.buffers[index];
        for _ in 0..MAX_READS {
            if buffer.len() > WITNESSES || self.edges.read(index, decoder, buffer, rejections)?.is_none() {
                break;
            }
        }
        let cursor = &self.edges.topic.partitions[index].cursor;
        let status = match buffer.front() {
            Some(front) => PartitionStatus::Buffered { time: get_sort_time(buffer), offset: front.message.offset },
            None if cursor.is_spent() => PartitionStatus::Finished,
            None if cursor.at_end && !self.edges.stocks[index].is_cut_off => PartitionStatus::Drained,
            None => PartitionStatus::Fetching,
        };
        self.order.update_partition(index, status, cursor.read.next);
        Ok(())
    }
}

/// Returns the first event's time, unless most behind it are earlier. One wrong time then neither holds a partition
/// back nor hurries it.
fn get_sort_time(buffer: &VecDeque<Box<Arrival>>) -> Time {
    let mut times = [Time::MAX; WITNESSES + 1];
    times.iter_mut().zip(buffer).for_each(|(time, arrival)| *time = arrival.time);
    let [front, behind @ ..] = &mut times;
    let behind = &mut behind[..buffer.len() - 1];
    behind.sort_unstable();
    behind.get(behind.len() / 2).map_or(*front, |&middle| middle.min(*front))
}
