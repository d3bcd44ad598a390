//! The rows of a table as messages in Kafka.

use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext, Message};

use super::text;
use crate::kafka::{Brokers, Error, Quiet};

const SETTINGS: [(&str, &str); 6] = [
    // Retries then neither repeat nor reorder messages.
    ("enable.idempotence", "true"),
    // Java's, so that a key lands in the same partition whoever sends it.
    ("partitioner", "murmur2_random"),
    ("compression.type", "lz4"),
    ("linger.ms", "2"),
    // A transaction that begins just after the last is often told to try again.
    ("retry.backoff.ms", "5"),
    ("queue.buffering.max.kbytes", "65536"),
];

const POLL: Duration = Duration::from_millis(1);

/// A full queue makes the caller wait, and a message that cannot be delivered is an error.
pub struct Producer {
    client: ThreadedProducer<FirstFailure>,
    /// The topic that is named when a failure is of none in particular.
    topic: String,
    brokers: Brokers,
}

impl Producer {
    /// Finds the topic, or has the cluster make it if it is set to.
    pub fn connect(brokers: &Brokers, topic: &str) -> Result<Self, Error> {
        Self::new(brokers, brokers.config(&SETTINGS), topic)
    }

    fn new(brokers: &Brokers, mut config: ClientConfig, topic: &str) -> Result<Self, Error> {
        config.set("message.timeout.ms", brokers.timeout.as_millis().to_string());
        let client: ThreadedProducer<_> = config.create_with_context(FirstFailure::default()).map_err(Error::Client)?;
        brokers.partitions(client.client(), topic)?;
        Ok(Self { client, topic: topic.into(), brokers: brokers.clone() })
    }

    /// Finds `topics`, then fences any other producer of the topic `id` and settles its open transaction.
    pub(super) fn transactional<'a>(
        brokers: &Brokers,
        topics: impl Iterator<Item = &'a str>,
        id: &str,
    ) -> Result<Self, Error> {
        let mut config = brokers.config(&SETTINGS);
        let patience = brokers.timeout.max(Duration::from_secs(60)).as_millis();
        config.set("transactional.id", id).set("transaction.timeout.ms", patience.to_string());
        let producer = Self::new(brokers, config, id)?;
        for topic in topics {
            brokers.partitions(producer.client.client(), topic)?;
        }
        producer.client.init_transactions(brokers.timeout).map_err(|cause| producer.failed(id, cause))?;
        Ok(producer)
    }

    /// Queues each row as JSON, with its text column `key` as the message's key.
    pub fn send(&self, topic: &str, table: &RecordBatch, key: &str) -> Result<(), Error> {
        self.send_as(topic, table, key, |row, out| text::write_json(table, row, out).expect("memory can be written"))
    }

    /// The same, with each row as `write` appends it.
    pub(super) fn send_as(
        &self,
        topic: &str,
        table: &RecordBatch,
        key: &str,
        write: impl Fn(usize, &mut Vec<u8>),
    ) -> Result<(), Error> {
        let (keys, mut payload) = (table[key].as_string::<i32>(), Vec::new());
        for row in 0..table.num_rows() {
            payload.clear();
            write(row, &mut payload);
            self.enqueue(BaseRecord::to(topic).key(keys.value(row)).payload(&payload))?;
        }
        self.check()
    }

    pub(super) fn send_to_first_partition(&self, topic: &str, key: &str, payload: &[u8]) -> Result<(), Error> {
        self.enqueue(BaseRecord::to(topic).partition(0).key(key).payload(payload))
    }

    fn enqueue(&self, mut record: BaseRecord<'_, str, [u8]>) -> Result<(), Error> {
        while let Err((cause, refused)) = self.client.send(record) {
            self.check()?;
            if cause.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                return Err(self.failed(refused.topic, cause));
            }
            record = refused;
            thread::sleep(POLL);
        }
        Ok(())
    }

    /// Fails if any message has been given up on.
    fn check(&self) -> Result<(), Error> {
        self.client.context().0.get().map_or(Ok(()), |(topic, cause)| Err(self.failed(topic, cause.clone())))
    }

    /// Waits until every message is delivered, or one has timed out.
    pub fn flush(&self) -> Result<(), Error> {
        // The client's own flush looks only ten times a second.
        while self.client.in_flight_count() > 0 {
            self.check()?;
            thread::sleep(POLL);
        }
        self.check()
    }

    pub(super) fn begin(&self) -> Result<(), Error> {
        self.client.begin_transaction().map_err(|cause| self.failed(&self.topic, cause))
    }

    /// After a failure here, the transaction may or may not have been committed.
    pub(super) fn commit(&self) -> Result<(), Error> {
        self.flush()?;
        crate::store::crash_point("sent");
        self.client.commit_transaction(self.brokers.timeout).map_err(|cause| self.failed(&self.topic, cause))
    }

    fn failed(&self, topic: &str, cause: KafkaError) -> Error {
        match cause.rdkafka_error_code() {
            Some(RDKafkaErrorCode::MessageTimedOut) => self.brokers.unreachable(cause),
            _ => Error::Topic { topic: topic.into(), cause },
        }
    }
}

#[derive(Default)]
struct FirstFailure(OnceLock<(String, KafkaError)>);

impl ClientContext for FirstFailure {
    fn error(&self, error: KafkaError, reason: &str) {
        Quiet.error(error, reason);
    }
}

impl ProducerContext for FirstFailure {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult<'_>, (): ()) {
        if let Err((cause, message)) = outcome {
            self.0.get_or_init(|| (message.topic().into(), cause.clone()));
        }
    }
}
