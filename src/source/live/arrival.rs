//! The events of a partition, each with the message that it came in.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::across::Stock;
use super::mapping::KeySample;
use super::message::{Message, Shape};
use super::topic::Topic;
use crate::event::{Event, Time};
use crate::rejection::Rejection;
use crate::source::record::Decoder;
use crate::source::{Error, Kind, Settings};

/// An event with its message, which a later rejection would need. It passes through several queues, so it is boxed.
#[derive(Serialize, Deserialize)]
pub struct Arrival {
    /// The event's texts end to end, and where each but the last ends.
    texts: String,
    ends: [usize; 5],
    /// Whether the id is the record's own.
    pub has_id: bool,
    pub time: Time,
    amount: f64,
    is_declined: bool,
    pub message: Message,
}

impl Arrival {
    pub fn event(&self) -> Event<'_> {
        let Self { ref texts, ends: [src, dst, id, currency, reverses], time, amount, is_declined, .. } = *self;
        let [src, dst, id, currency, reverses, shared] =
            [0..src, src..dst, dst..id, id..currency, currency..reverses, reverses..texts.len()]
                .map(|span| &texts[span]);
        Event { src, dst, id, time, amount, currency, is_declined, reverses, shared }
    }

    pub fn get_currency(&self) -> &str {
        &self.texts[self.ends[2]..self.ends[3]]
    }
}

/// The topic of edges, with where its messages hold their fields.
pub struct Edges {
    pub topic: Topic,
    pub shape: Shape,
    /// The keys of the first messages, until the topic is mapped. Meanwhile those messages stay unread.
    pub sample: Option<KeySample>,
    /// One for each partition, used if another process reads it.
    pub stocks: Vec<Stock>,
}

impl Edges {
    pub fn new(topic: Topic, settings: &Settings) -> Result<Self, Error> {
        let shape = Shape::new(&topic.name, Vec::new(), Kind::Edge, settings)?;
        Ok(Self { topic, shape, sample: Some(KeySample::default()), stocks: Vec::new() })
    }

    /// Ends the sampling, and has every process decode messages by these `keys`.
    pub fn apply_mapping(&mut self, keys: Vec<String>, settings: &Settings) -> Result<(), Error> {
        self.broadcast_mapping(&keys)?;
        (self.shape, self.sample) = (Shape::new(&self.topic.name, keys, Kind::Edge, settings)?, None);
        Ok(())
    }

    /// Decodes the next message of the partition at `index`, if one is ready, and gives the memory that it takes.
    #[inline]
    pub fn read(
        &mut self,
        index: usize,
        decoder: &mut Decoder<'_>,
        arrivals: &mut VecDeque<Box<Arrival>>,
        rejections: &mut Vec<Rejection>,
    ) -> Result<Option<usize>, Error> {
        if !self.topic.partitions[index].is_own() {
            return Ok(self.unstock(index, rejections)?.map(|arrival| arrivals.push_back_mut(arrival).message.bytes()));
        }
        let message = match &mut self.sample {
            None => self.topic.poll(index)?,
            Some(sample) => {
                // A test message must not block its partition once nothing more can be sampled behind it.
                let mut held_sample = KeySample::default();
                self.topic.release_full_lookahead(index, |message| {
                    held_sample.add_message(message, &self.shape, Kind::Edge, decoder.settings)
                        && held_sample.is_conclusive(0, Kind::Edge, decoder.settings)
                });
                let mut add_message =
                    |message: &Message| sample.add_message(message, &self.shape, Kind::Edge, decoder.settings);
                self.topic.poll_or_sample(index, Some(&mut add_message))?
            }
        };
        let Some(message) = message else { return Ok(None) };
        let size = message.bytes();
        let decoded = message.decode(&self.shape, |row| {
            let event @ Event { src, dst, time, amount, currency, is_declined, reverses, shared, .. } =
                decoder.event(row, message.time)?;
            let id = message.id_of(event);
            let (texts, mut end) = ([src, dst, &id, currency, reverses, shared], 0);
            let ends = std::array::from_fn(|place| {
                end += texts[place].len();
                end
            });
            Ok((texts.concat(), ends, !event.id.is_empty(), time, amount, is_declined))
        });
        match decoded {
            Ok((texts, ends, has_id, time, amount, is_declined)) => {
                arrivals.push_back(Box::new(Arrival { texts, ends, has_id, time, amount, is_declined, message }));
            }
            Err(fault) => {
                let rejected = &mut self.topic.partitions[index].cursor.read.rejected;
                rejected.insert(rejected.partition_point(|&offset| offset < message.offset), message.offset);
                rejections.push(message.reject(&self.topic.name, &self.shape, fault));
            }
        }
        Ok(Some(size))
    }
}
