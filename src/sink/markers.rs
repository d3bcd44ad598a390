//! The compacted topic that says how far a run's results have been committed.

use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::producer::Producer;
use super::transactions::Marker;
use crate::kafka::{Brokers, Consumer, Error, Quiet, until_settled};

const CONSUMER_SETTINGS: [(&str, &str); 5] = [
    ("group.id", "edgeprint"),
    ("enable.auto.commit", "false"),
    ("enable.partition.eof", "true"),
    ("auto.offset.reset", "earliest"),
    ("fetch.wait.max.ms", "10"),
];

pub(super) struct Markers {
    /// Its name is also the transactional id, so that two services with one alerts topic fence each other.
    pub topic: String,
    brokers: Brokers,
}

impl Markers {
    /// Makes the topic if need be.
    pub fn open(brokers: &Brokers, alerts_topic: &str) -> Result<Self, Error> {
        let markers = Self { topic: format!("{alerts_topic}-edgeprint-state"), brokers: brokers.clone() };
        let admin: AdminClient<_> = brokers.config(&[]).create().map_err(Error::Client)?;
        let topic = NewTopic::new(&markers.topic, 1, TopicReplication::Fixed(-1));
        let topic = topic.set("cleanup.policy", "compact").set("segment.bytes", "16777216");
        let options = AdminOptions::new().request_timeout(Some(brokers.timeout));
        // It may exist, or be another's to make. If it is missing, reading it says so.
        drop(pollster::block_on(admin.create_topics([&topic], &options)));
        Ok(markers)
    }

    pub fn send(&self, producer: &Producer, marker: &Marker) -> Result<(), Error> {
        let json = serde_json::to_vec(marker).expect("a marker is plain data");
        producer.send_to_first_partition(&self.topic, "marker", &json)
    }

    /// The last marker that was committed.
    pub fn last(&self) -> Result<Option<Marker>, Error> {
        let failed = |cause| Error::Topic { topic: self.topic.clone(), cause };
        // This is called after failures, which can leave an existing consumer unable to fetch.
        let consumer: Consumer =
            self.brokers.config(&CONSUMER_SETTINGS).create_with_context(Quiet).map_err(Error::Client)?;
        self.brokers.partitions(consumer.client(), &self.topic)?;
        let (start, end) =
            until_settled(|| consumer.fetch_watermarks(&self.topic, 0, self.brokers.timeout).map_err(failed))?;
        // It is nearly always among the last few offsets.
        for from in [(end - 64).max(start), start].into_iter().filter(|_| start < end) {
            let mut assignment = TopicPartitionList::new();
            assignment.add_partition_offset(&self.topic, 0, Offset::Offset(from)).map_err(failed)?;
            consumer.assign(&assignment).map_err(failed)?;
            let (mut last, started) = (None, Instant::now());
            loop {
                match consumer.poll(Duration::from_millis(10)) {
                    Some(Ok(message)) => last = serde_json::from_slice(message.payload().unwrap_or_default()).ok(),
                    Some(Err(KafkaError::PartitionEOF(_))) if last.is_some() => return Ok(last),
                    Some(Err(KafkaError::PartitionEOF(_))) => break,
                    // Complaints about a lost connection may be old ones.
                    _ if started.elapsed() < self.brokers.timeout => {}
                    _ => {
                        return Err(self
                            .brokers
                            .unreachable(KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut)));
                    }
                }
            }
        }
        Ok(None)
    }
}
