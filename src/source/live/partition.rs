//! Fetching the messages of one partition of a topic.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use rdkafka::consumer::Consumer as _;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::cursor::Cursor;
use super::message::Message;
use super::monitor::fetch_extents;
use super::topic::Topic;
use super::watchdog::StallState;
use crate::kafka::{self, Quiet};
use crate::source::Error;
use crate::source::intake::Position;
use crate::source::json::KEY_SAMPLE;

/// The most bytes of messages that are fetched from one partition to sample their keys.
const MAX_SAMPLE_BYTES: usize = 4 << 20;

pub struct Partition {
    pub cursor: Cursor,
    /// `None` if another process reads it.
    fetcher: Option<Fetcher>,
    /// Where it ended at the last probe. Only the first process follows that.
    pub end: i64,
    pub stall: StallState,
}

/// A partition's assignment to one consumer. Nothing that it holds counts as read.
struct Fetcher {
    queue: PartitionQueue<Quiet>,
    /// An end offset that the partition had before it was assigned.
    assigned_end: i64,
    /// What has been fetched ahead while the topic's keys are sampled, and the bytes of its messages.
    lookahead: VecDeque<Fetched>,
    sampled_bytes: usize,
    /// Whether the lookahead is being read although the sampling goes on.
    is_released: bool,
    /// The message after those, while it waits for its schema.
    waiting: Option<Message>,
}

enum Fetched {
    Message(Message),
    /// The broker had nothing from this offset on.
    End(i64),
}

impl Partition {
    /// Whether this process reads it.
    pub fn is_own(&self) -> bool {
        self.fetcher.is_some()
    }
}

impl Topic {
    /// Begins a partition that now ends at `end`.
    pub fn add(&mut self, cursor: Cursor, end: i64) -> Result<(), Error> {
        let fetcher = self.reader(cursor.id).is_none().then(|| self.assign(&cursor, end)).transpose()?;
        self.partitions.push(Partition { cursor, fetcher, end, stall: StallState::default() });
        Ok(())
    }

    /// Moves the partition at `index` to a new consumer, if this process reads it. It now has this `extent`.
    pub fn reassign_partition(&mut self, index: usize, extent: &Range<i64>) -> Result<(), Error> {
        if self.partitions[index].is_own() {
            self.partitions[index].cursor.rewind(extent.start);
            self.partitions[index].fetcher = Some(self.assign(&self.partitions[index].cursor, extent.end)?);
        }
        Ok(())
    }

    fn assign(&self, &Cursor { id, from, .. }: &Cursor, assigned_end: i64) -> Result<Fetcher, Error> {
        let mut assignment = TopicPartitionList::new();
        assignment.add_partition_offset(&self.name, id, Offset::Offset(from)).map_err(|cause| self.failed(cause))?;
        // Splitting before assigning leaves no moment in which a message could reach the shared queue.
        let queue = self.consumer.split_partition_queue(&self.name, id);
        let queue =
            queue.ok_or_else(|| self.failed(KafkaError::MessageConsumption(RDKafkaErrorCode::UnknownPartition)))?;
        self.consumer.incremental_assign(&assignment).map_err(|cause| self.failed(cause))?;
        Ok(Fetcher {
            queue,
            assigned_end,
            lookahead: VecDeque::new(),
            sampled_bytes: 0,
            is_released: false,
            waiting: None,
        })
    }

    /// Takes up a partition where another process says that it stands, and gives its index.
    pub fn take_up(&mut self, cursor: Cursor) -> Result<usize, Error> {
        let known = self.index_of(cursor.id);
        match known {
            Some(index) => self.partitions[index].cursor = cursor,
            None => self.add(cursor, 0)?,
        }
        Ok(known.unwrap_or(self.partitions.len() - 1))
    }

    /// The next message of the partition at `index`, if this process reads it and one is ready.
    pub fn poll(&mut self, index: usize) -> Result<Option<Message>, Error> {
        self.poll_or_sample(index, None)
    }

    /// As [`Self::poll`], but given `sample` it stops at the first message for which that returns true.
    ///
    /// That message and those after it are each passed to `sample` once, up to a limit, and stay unread.
    pub fn poll_or_sample(
        &mut self,
        index: usize,
        mut sample: Option<&mut dyn FnMut(&Message) -> bool>,
    ) -> Result<Option<Message>, Error> {
        while !self.partitions[index].cursor.is_spent() {
            let Some(fetcher) = &mut self.partitions[index].fetcher else { break };
            if fetcher.is_released && fetcher.lookahead.is_empty() {
                (fetcher.is_released, fetcher.sampled_bytes) = (false, 0);
            }
            let mut sample = sample.as_deref_mut().filter(|_| !fetcher.is_released);
            if let Some(sample) = sample.as_deref_mut().filter(|_| !fetcher.lookahead.is_empty()) {
                return self.extend_lookahead(index, sample).map(|()| None);
            }
            let fetched = match fetcher.lookahead.pop_front() {
                Some(fetched) => Some(fetched),
                None => self.fetch_next(index)?,
            };
            let Partition { cursor, fetcher: Some(fetcher), stall, .. } = &mut self.partitions[index] else { break };
            match fetched {
                None => {
                    stall.is_starved |= !cursor.is_waiting;
                    break;
                }
                // Transaction markers take offsets too, so the last offset of a backlog may never come.
                Some(Fetched::End(offset)) => {
                    (cursor.backlog_end, cursor.at_end, cursor.read.next) = (None, true, cursor.read.next.max(offset));
                }
                Some(Fetched::Message(message)) => {
                    let Position { next, ref rejected, anchor } = cursor.read;
                    if anchor.is_some_and(|(offset, hash)| offset == message.offset && hash != message.hash) {
                        return Err(self.remade(message.partition));
                    }
                    let is_new = message.offset >= next && rejected.binary_search(&message.offset).is_err();
                    if is_new && sample.is_some_and(|sample| sample(&message)) {
                        cursor.at_end = false;
                        fetcher.push_lookahead(Fetched::Message(message));
                        continue;
                    }
                    cursor.pass(&message);
                    if is_new {
                        return Ok(Some(message));
                    }
                }
            }
        }
        Ok(None)
    }

    /// Lets the lookahead of the partition at `index` be read, if it is full and no message in it satisfies `must_hold`.
    pub fn release_full_lookahead(&mut self, index: usize, mut must_hold: impl FnMut(&Message) -> bool) {
        if let Some(fetcher) = &mut self.partitions[index].fetcher
            && !fetcher.is_released
            && !fetcher.can_look_ahead()
        {
            let is_held = |fetched: &Fetched| matches!(fetched, Fetched::Message(message) if must_hold(message));
            fetcher.is_released = !fetcher.lookahead.iter().any(is_held);
        }
    }

    fn extend_lookahead(&mut self, index: usize, sample: &mut dyn FnMut(&Message) -> bool) -> Result<(), Error> {
        while self.partitions[index].fetcher.as_ref().is_some_and(Fetcher::can_look_ahead)
            && let Some(fetched) = self.fetch_next(index)?
            && let Some(fetcher) = &mut self.partitions[index].fetcher
        {
            if let Fetched::Message(message) = &fetched {
                sample(message);
            }
            fetcher.push_lookahead(fetched);
        }
        Ok(())
    }

    /// Returns what the consumer has next for the partition at `index`, unless that has to wait for its schema.
    fn fetch_next(&mut self, index: usize) -> Result<Option<Fetched>, Error> {
        let Partition { cursor, fetcher: Some(Fetcher { queue, assigned_end, waiting, .. }), .. } =
            &mut self.partitions[index]
        else {
            return Ok(None);
        };
        let (topic, partition) = (|| self.name.clone(), cursor.id);
        loop {
            let next = || queue.poll(Duration::ZERO).map(|polled| polled.map(|message| Message::copy(&message)));
            match waiting.take().map(Ok).or_else(next) {
                None => return Ok(None),
                Some(Ok(mut message)) => {
                    cursor.is_waiting = !message.apply_schema(&mut self.schemas)?;
                    if !cursor.is_waiting {
                        return Ok(Some(Fetched::Message(message)));
                    }
                    (*waiting, cursor.at_end) = (Some(message), false);
                    return Ok(None);
                }
                Some(Err(KafkaError::PartitionEOF(_))) => {
                    let positions = self.consumer.position().ok();
                    let position =
                        positions.and_then(|all| all.find_partition(&self.name, partition)?.offset().to_raw());
                    return Ok(Some(Fetched::End(position.unwrap_or(0).max(*assigned_end))));
                }
                Some(Err(KafkaError::MessageConsumption(RDKafkaErrorCode::AutoOffsetReset))) => {
                    let extents = fetch_extents(&self.live.brokers, &self.consumer, &self.name)?;
                    return Err(match extents.get(&partition) {
                        Some(extent) if extent.start > cursor.read.next => {
                            Error::Expired { topic: topic(), partition, offset: cursor.read.next }
                        }
                        _ => Error::Remade { topic: topic(), partition },
                    });
                }
                Some(Err(cause)) => match (kafka::Error::Topic { topic: topic(), cause }) {
                    error if error.is_lasting() => return Err(error.into()),
                    error => tracing::warn!("{error}"),
                },
            }
        }
    }
}

impl Fetcher {
    fn can_look_ahead(&self) -> bool {
        self.lookahead.len() < KEY_SAMPLE && self.sampled_bytes < MAX_SAMPLE_BYTES
    }

    fn push_lookahead(&mut self, fetched: Fetched) {
        if let Fetched::Message(message) = &fetched {
            self.sampled_bytes += message.bytes();
        }
        self.lookahead.push_back(fetched);
    }
}
