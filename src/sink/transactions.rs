//! Results to Kafka, exactly once.
//!
//! Each transaction ends with a marker in a compacted topic, which says how many deliveries it completes. Any failure
//! is mended in one way: start a new producer, which settles the old one's transaction, read the marker, and send what
//! lies beyond it.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::Error;
use super::avro::AvroAlerts;
use super::folder::write_atomically;
use super::markers::Markers;
use super::producer::Producer;
use crate::health::Concern;
use crate::kafka::{Brokers, Registry};
use crate::stop::Stop;
use crate::store::crash_point;
use crate::store::permissions::PRIVATE_MODE;

const RETRY_WAIT: Duration = Duration::from_millis(200);

/// The topics that results are sent to.
#[derive(Clone, Debug)]
pub struct Topics {
    /// Gets the rows of `alerts/`.
    pub alerts: String,
    /// Gets the schema of alerts, if they are sent as Avro and not as JSON.
    pub avro_alerts: Option<Registry>,
    /// Gets the rows of `scores/`.
    pub scores: Option<String>,
    /// Gets the rows of `rejected/`.
    pub dead_letters: Option<String>,
    /// Gets the rows of `transactions/`.
    pub transactions: Option<String>,
}

impl Topics {
    /// The topic of each table that can have one, in the order of the tables, and the column that keys its messages.
    fn by_table(&self) -> [(Option<&String>, &'static str); 4] {
        let Self { alerts, scores, dead_letters, transactions, .. } = self;
        [
            (scores.as_ref(), "node"),
            (Some(alerts), "node"),
            (dead_letters.as_ref(), "source"),
            (transactions.as_ref(), "id"),
        ]
    }

    /// Every topic.
    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.by_table().into_iter().filter_map(|(topic, _)| Some(topic?.as_str()))
    }
}

/// Rows of one delivery, any of which may be empty.
pub struct Tables {
    /// The delivery's number, from 1.
    pub delivery: u64,
    /// For each table.
    pub rows: super::tables::All,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Marker {
    /// The same through every restart.
    run: String,
    /// Different for every process.
    instance: String,
    deliveries: u64,
}

/// Commits results, and waits for as long as the cluster is away.
pub struct Transactions {
    brokers: Brokers,
    topics: Topics,
    markers: Markers,
    producer: Option<Producer>,
    avro: Option<AvroAlerts>,
    /// What this process last knew to be committed.
    marker: Marker,
    /// The marker that was there when this process took over.
    predecessor: Option<Marker>,
    stop: Stop,
}

impl Transactions {
    /// Takes over from any earlier instance of `run`, which has journalled so many `deliveries`.
    ///
    /// Topics that another run has written to are refused, unless this one `overwrites`. So are those of a copy of
    /// this run that has gone its own way, which is known by its instance not being listed in the folder `state`.
    pub fn begin(
        brokers: &Brokers,
        topics: Topics,
        state: &Path,
        run: &str,
        deliveries: u64,
        overwrites: bool,
        stop: Stop,
    ) -> Result<Self, Error> {
        let markers = Markers::open(brokers, &topics.alerts)?;
        let list = state.join("known.instances");
        let known = fs::read_to_string(&list).unwrap_or_default();
        let is_ours = |found: &Marker| found.deliveries <= deliveries && known.lines().any(|it| it == found.instance);
        let committed = |found: &Option<Marker>| match found {
            Some(found) if found.run == run && is_ours(found) => Ok(found.deliveries),
            Some(found) if found.run == run => Err(Error::StateBehind(format!("topic {}", topics.alerts))),
            Some(_) if !overwrites => Err(Error::OtherRun(topics.alerts.clone())),
            _ if deliveries > 0 => Err(Error::NoMarker(markers.topic.clone())),
            _ => Ok(0),
        };
        // Looking first leaves a running service alone if this one was started by mistake.
        committed(&markers.last()?)?;
        let producer = Self::fence(brokers, &topics, &markers)?;
        let predecessor = markers.last()?;
        let marker = Marker { run: run.into(), instance: unique_name(), deliveries: committed(&predecessor)? };
        let before = predecessor.as_ref().map_or("", |marker| &marker.instance);
        write_atomically(&list, &format!("{before}\n{}\n", marker.instance), PRIVATE_MODE)?;
        let (brokers, producer) = (brokers.clone(), Some(producer));
        let mut transactions = Self { brokers, topics, markers, producer, avro: None, marker, predecessor, stop };
        transactions.persist(&[])?;
        Ok(transactions)
    }

    fn fence(brokers: &Brokers, topics: &Topics, markers: &Markers) -> Result<Producer, Error> {
        Ok(Producer::transactional(brokers, topics.all(), &markers.topic)?)
    }

    /// Returns once all of `tables` is committed. Deliveries that were before are left out.
    pub fn commit(&mut self, tables: &[Tables]) -> Result<(), Error> {
        if self.unsent(tables).next().is_some() { self.persist(tables) } else { Ok(()) }
    }

    /// Each table that is still to be sent, with its topic and its key column.
    fn unsent<'a>(&'a self, tables: &'a [Tables]) -> impl Iterator<Item = (&'a str, &'a RecordBatch, &'a str)> {
        let topics = self.topics.by_table();
        let fresh = tables.iter().filter(|tables| tables.delivery > self.marker.deliveries);
        let addressed = fresh.flat_map(move |tables| topics.into_iter().zip(&tables.rows));
        addressed.filter_map(|((topic, key), rows)| (rows.num_rows() > 0).then_some((topic?.as_str(), rows, key)))
    }

    fn persist(&mut self, tables: &[Tables]) -> Result<(), Error> {
        loop {
            match self.attempt(tables) {
                Err(Error::Kafka(error)) if !error.is_lasting() && !self.stop.is_requested() => {
                    self.brokers
                        .health
                        .report(Concern::Writing, Some(format!("waiting to send results to Kafka: {error}")));
                    thread::sleep(RETRY_WAIT);
                    // A slow cluster may never take so much in time.
                    if tables.first().zip(tables.last()).is_some_and(|(first, last)| first.delivery < last.delivery) {
                        return tables.chunk_by(|a, b| a.delivery == b.delivery).try_for_each(|one| self.persist(one));
                    }
                }
                outcome => return outcome.inspect(|()| self.brokers.health.report(Concern::Writing, None)),
            }
        }
    }

    fn attempt(&mut self, tables: &[Tables]) -> Result<(), Error> {
        if let Some(registry) = self.topics.avro_alerts.as_ref().filter(|_| self.avro.is_none()) {
            self.avro = Some(AvroAlerts::register(registry, &self.topics.alerts)?);
        }
        let producer = match self.producer.take() {
            Some(producer) => producer,
            None => {
                self.read_own_marker()?;
                let producer = Self::fence(&self.brokers, &self.topics, &self.markers)?;
                self.read_own_marker().map(|()| producer)?
            }
        };
        let deliveries = tables.last().map_or(0, |last| last.delivery).max(self.marker.deliveries);
        let marker = Marker { deliveries, ..self.marker.clone() };
        producer.begin()?;
        self.unsent(tables).try_for_each(|(topic, rows, key)| match &self.avro {
            Some(avro) if topic == self.topics.alerts => {
                producer.send_as(topic, rows, key, |row, out| avro.write(rows, row, out))
            }
            _ => producer.send(topic, rows, key),
        })?;
        self.markers.send(&producer, &marker)?;
        producer.commit()?;
        crash_point("committed");
        (self.marker, self.producer) = (marker, Some(producer));
        Ok(())
    }

    /// Learns whether a commit that seemed to fail went through, and whether another instance has taken over.
    fn read_own_marker(&mut self) -> Result<(), Error> {
        match self.markers.last()? {
            Some(found) if found.instance == self.marker.instance => self.marker = found,
            found if found == self.predecessor => {}
            Some(_) => return Err(Error::Fenced(self.topics.alerts.clone())),
            None => return Err(Error::NoMarker(self.markers.topic.clone())),
        }
        Ok(())
    }
}

/// A name that no other run or process has.
pub fn unique_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(crate::time::now()))
}
