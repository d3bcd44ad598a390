//! The edges topic in a cluster, as the first process sees it: others fetch and decode their partitions when it asks.
//!
//! Only the first decides how far a partition has been read. It lends that cursor with each errand, and gets it back.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::arrival::{Arrival, Edges};
use super::cursor::Cursor;
use super::mapping::KeySample;
use crate::rejection::{Fault, Rejection};
use crate::source::across::{Invitation, Readers};
use crate::source::{Error, Settings};

#[derive(Serialize, Deserialize)]
pub enum Errand {
    /// Begins anew, if the process's brokers are those of the Kafka cluster with this id.
    Start(Option<String>, Invitation),
    /// Gives the keys that the topic has been mapped by.
    Map(Vec<String>),
    Read(Vec<Cursor>),
    /// Asks for the rejections of messages that were handed over, by partition and offset.
    Reject(Vec<(i32, i64, Fault)>),
}

/// What one process has read at one asking.
#[derive(Default, Serialize, Deserialize)]
pub struct Haul {
    pub partitions: Vec<(Cursor, VecDeque<Box<Arrival>>)>,
    pub rejections: Vec<Rejection>,
    /// The keys that it has sampled since it last answered, if the topic is not mapped yet.
    pub sample: KeySample,
    pub health: RemoteHealth,
}

/// Why a process is not ready, and why it is not live, if it is not.
#[derive(Default, Serialize, Deserialize)]
pub struct RemoteHealth {
    pub readiness_error: Option<String>,
    pub liveness_error: Option<String>,
}

/// Events that another process has handed over. Like those in a consumer's queue, they do not count as read yet.
#[derive(Default)]
pub struct Stock {
    arrivals: VecDeque<Box<Arrival>>,
    /// How the partition stands once they do.
    after: Option<Cursor>,
    /// Whether its reader has said that it has no more, since all were last asked.
    is_dry: bool,
    /// Whether its reader is in trouble, so that its silence says nothing of what it holds.
    pub is_cut_off: bool,
}

impl Edges {
    /// Has the other processes connect, so that partitions can be dealt to them.
    pub fn share(&mut self, settings: &Settings) {
        let mut readers = Readers::among(&settings.peers);
        if !readers.others.is_empty() {
            let errand = Errand::Start(self.topic.cluster_id(), Invitation::of(settings));
            readers.invite(&format!("topic {}", self.topic.name), &errand);
        }
        self.topic.readers = readers;
    }

    /// Sends the `keys` of the topic's mapping to every other reader.
    pub fn broadcast_mapping(&self, keys: &[String]) -> Result<(), Error> {
        let readers = &self.topic.readers;
        readers.others.iter().try_for_each(|&process| readers.ask(process, &Errand::Map(keys.to_vec())))
    }

    /// Asks every other reader how it fares, and for more of each partition that is out of stock.
    pub fn restock(&mut self, rejections: &mut Vec<Rejection>) -> Result<(), Error> {
        self.stocks.resize_with(self.topic.partitions.len(), Stock::default);
        self.stocks.iter_mut().for_each(|stock| stock.is_dry = false);
        let RemoteHealth { readiness_error, liveness_error } = self.haul(0..self.stocks.len(), rejections)?;
        self.topic.report_remote_health(readiness_error, liveness_error);
        Ok(())
    }

    /// The next event of the partition at `index`, which another process reads.
    pub fn unstock(&mut self, index: usize, rejections: &mut Vec<Rejection>) -> Result<Option<Box<Arrival>>, Error> {
        if self.stocks[index].arrivals.is_empty() && !self.stocks[index].is_dry {
            self.haul(index..index + 1, rejections)?;
        }
        let arrival = self.stocks[index].arrivals.pop_front();
        arrival.iter().for_each(|arrival| self.topic.partitions[index].cursor.pass(&arrival.message));
        self.settle(index);
        Ok(arrival)
    }

    /// Takes a cursor back, if the events that came with it have all been read.
    fn settle(&mut self, index: usize) {
        let Stock { arrivals, after, .. } = &mut self.stocks[index];
        if let Some(after) = after.take_if(|_| arrivals.is_empty()) {
            self.topic.partitions[index].cursor.take_back(after);
        }
    }

    /// Fills the empty stocks at these indices. Returns the first errors that their readers report.
    fn haul(&mut self, indices: Range<usize>, rejections: &mut Vec<Rejection>) -> Result<RemoteHealth, Error> {
        let mut lent = BTreeMap::<_, Vec<_>>::new();
        for (cursor, stock) in self.topic.cursors().zip(&self.stocks).take(indices.end).skip(indices.start) {
            if let Some(process) = self.topic.reader(cursor.id) {
                lent.entry(process).or_default().extend(stock.arrivals.is_empty().then(|| cursor.clone()));
            }
        }
        let mut health = RemoteHealth::default();
        for haul in self.topic.readers.ask_each::<_, _, Haul>(lent, Errand::Read)? {
            for (after, arrivals) in haul.partitions {
                let index = self.topic.index_of(after.id).expect("its cursor was lent");
                let cursor = &mut self.topic.partitions[index].cursor;
                // The rejections go out now, though they may lie past events that are still in stock.
                cursor.read.rejected.clone_from(&after.read.rejected);
                let (is_dry, is_cut_off) = (after.at_end || arrivals.is_empty(), haul.health.readiness_error.is_some());
                self.stocks[index] = Stock { arrivals, after: Some(after), is_dry, is_cut_off };
                self.settle(index);
            }
            rejections.extend(haul.rejections);
            if let Some(sample) = &mut self.sample {
                sample.merge(haul.sample);
            }
            health.readiness_error = health.readiness_error.or(haul.health.readiness_error);
            health.liveness_error = health.liveness_error.or(haul.health.liveness_error);
        }
        Ok(health)
    }

    /// Rejects events that were read here or elsewhere. A message's bytes stay with its reader until then.
    pub fn reject(&self, refused: Vec<(Box<Arrival>, Fault)>, rejections: &mut Vec<Rejection>) -> Result<(), Error> {
        let mut elsewhere = BTreeMap::<_, Vec<_>>::new();
        for (message, fault) in refused.into_iter().map(|(arrival, fault)| (arrival.message, fault)) {
            match self.topic.reader(message.partition) {
                Some(process) => elsewhere.entry(process).or_default().push((message.partition, message.offset, fault)),
                None => rejections.push(message.reject(&self.topic.name, &self.shape, fault)),
            }
        }
        let made: Vec<Vec<_>> = self.topic.readers.ask_each(elsewhere, Errand::Reject)?;
        rejections.extend(made.into_iter().flatten());
        Ok(())
    }
}
