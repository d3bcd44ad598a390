//! Polling a topic's offsets on a thread and a client of its own.
//!
//! Lag and reachability therefore stay current while the pipeline is blocked, and a probe that times out does not
//! disconnect the consumer that reads the topic.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use metrics::gauge;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::{Offset, TopicPartitionList};

use super::offsets::CommittedOffsets;
use crate::health::Concern;
use crate::kafka::{Brokers, Consumer, Error, Quiet, until_settled};
use crate::parallel::lock;

pub const PROBE_INTERVAL: Duration = Duration::from_millis(500);
/// The most that a request may take on a connected client, and on a new one, which has to connect first.
const MAX_REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The offsets of the committed messages that each partition holds.
pub type Extents = BTreeMap<i32, Range<i64>>;

/// One answer of the cluster.
pub struct Probe {
    /// The extents include every message that the broker had at this moment.
    pub started: Instant,
    pub extents: Extents,
}

type ProbeSlot = Mutex<Option<Result<Probe, Error>>>;

/// Probes a topic until it is dropped.
pub struct TopicMonitor(Arc<ProbeSlot>);

impl TopicMonitor {
    /// Starts the thread, which measures the lag from the `committed` offsets.
    pub fn start(brokers: &Brokers, topic: &str, committed: CommittedOffsets) -> io::Result<Self> {
        let (prober, slot) = (Prober { brokers: brokers.clone(), topic: topic.into(), committed }, Arc::default());
        let weak_slot = Arc::downgrade(&slot);
        thread::Builder::new().name("monitor".into()).spawn(move || prober.run(&weak_slot))?;
        Ok(Self(slot))
    }

    /// Returns the outcome of the latest probe, unless it has been taken already.
    pub fn take_probe(&self) -> Option<Result<Probe, Error>> {
        lock(&self.0).take()
    }
}

struct Prober {
    brokers: Brokers,
    topic: String,
    committed: CommittedOffsets,
}

impl Prober {
    fn run(&self, slot: &Weak<ProbeSlot>) {
        let mut client = None;
        loop {
            let outcome = self.fetch_probe(&mut client);
            let Some(slot) = slot.upgrade() else { return };
            self.report_outcome(&outcome);
            *lock(&slot) = Some(outcome);
            thread::sleep(PROBE_INTERVAL);
        }
    }

    /// Leaves no `client` after a failure, so that a fault of the client's own is never taken for an outage.
    fn fetch_probe(&self, client: &mut Option<Consumer>) -> Result<Probe, Error> {
        let (consumer, max_timeout) = match client.take() {
            Some(consumer) => (consumer, MAX_REQUEST_TIMEOUT),
            None => (self.brokers.config(&[]).create_with_context(Quiet).map_err(Error::Client)?, MAX_CONNECT_TIMEOUT),
        };
        // The client queues its connection errors until they are polled.
        while consumer.poll(Duration::ZERO).is_some() {}
        let brokers = Brokers { timeout: self.brokers.timeout.min(max_timeout), ..self.brokers.clone() };
        let (started, extents) = (Instant::now(), fetch_extents(&brokers, &consumer, &self.topic)?);
        *client = Some(consumer);
        Ok(Probe { started, extents })
    }

    fn report_outcome(&self, outcome: &Result<Probe, Error>) {
        let failure = match outcome {
            Ok(Probe { extents, .. }) => {
                let lag = self.committed.compute_lag(extents);
                gauge!("edgeprint_lag_records", "topic" => self.topic.clone()).set(lag as f64);
                self.brokers.registry_trouble()
            }
            Err(error) => Some(format!("waiting to read from Kafka: {error}")),
        };
        self.brokers.health.report(Concern::Reading(self.topic.clone()), failure);
    }
}

/// Returns the extents of every partition of `topic`, in three requests however many there are.
pub fn fetch_extents(brokers: &Brokers, consumer: &Consumer, topic: &str) -> Result<Extents, Error> {
    let partitions = brokers.partitions(consumer.client(), topic)?;
    let fetch_offsets = |bound| {
        let fetch = || list_offsets(consumer, topic, &partitions, bound, brokers.timeout);
        until_settled(|| fetch().map_err(|cause| Error::Topic { topic: topic.into(), cause }))
    };
    let (starts, ends) = (fetch_offsets(Offset::Beginning)?, fetch_offsets(Offset::End)?);
    Ok(starts.into_iter().zip(ends.into_values()).map(|((partition, start), end)| (partition, start..end)).collect())
}

fn list_offsets(
    consumer: &Consumer,
    topic: &str,
    partitions: &[i32],
    bound: Offset,
    timeout: Duration,
) -> Result<BTreeMap<i32, i64>, KafkaError> {
    let mut request = TopicPartitionList::new();
    partitions.iter().try_for_each(|&partition| request.add_partition_offset(topic, partition, bound))?;
    let get_offset = |entry: &TopicPartitionListElem<'_>| match entry.error().map(|()| entry.offset())? {
        Offset::Offset(offset) => Ok((entry.partition(), offset)),
        _ => Err(KafkaError::MetadataFetch(RDKafkaErrorCode::OffsetNotAvailable)),
    };
    consumer.offsets_for_times(request, timeout)?.elements().iter().map(get_offset).collect()
}
