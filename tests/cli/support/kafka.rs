//! An ordinary client of the broker that `scripts/test` starts.

use std::cell::Cell;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{env, fs, process};

use pollster::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;

use super::wait_until;

pub const TIMEOUT: Duration = Duration::from_secs(60);

pub fn brokers() -> String {
    env::var("EDGEPRINT_TEST_BROKERS").expect("scripts/test names its broker in EDGEPRINT_TEST_BROKERS")
}

pub fn client() -> ClientConfig {
    client_of(&brokers())
}

fn client_of(brokers: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", brokers).set("reconnect.backoff.max.ms", "500");
    config
}

/// A broker that one test has to itself, and may kill.
pub struct OwnBroker {
    pub address: String,
    home: PathBuf,
    script: Child,
}

impl OwnBroker {
    pub fn start() -> Self {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/with-kafka"));
        command.args(["sh", "-c", "echo $EDGEPRINT_TEST_BROKERS $EDGEPRINT_TEST_BROKER_HOME; cat"]);
        let (mut script, mut line) =
            (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(script.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let (address, home) = line.trim().split_once(' ').unwrap();
        Self { address: address.into(), home: home.into(), script }
    }

    /// Sends a signal. After `KILL` the broker starts again.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", fs::read_to_string(self.home.join("pid")).unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
}

impl Drop for OwnBroker {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.script.wait();
    }
}

/// A topic that no other test uses.
pub struct Topic {
    pub name: String,
    partitions: Cell<i32>,
    config: ClientConfig,
    producer: BaseProducer,
}

impl Topic {
    pub fn new(partitions: i32) -> Self {
        Self::at(&brokers(), partitions)
    }

    pub fn at(brokers: &str, partitions: i32) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test-{}-{}", process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        Self::create(name, partitions, client_of(brokers))
    }

    fn create(name: String, partitions: i32, config: ClientConfig) -> Self {
        let mut producer = config.clone();
        producer.set("enable.idempotence", "true").set("compression.type", "zstd").set("message.max.bytes", "9000000");
        producer.set("queue.buffering.max.messages", "1000000");
        let topic = Self { name, partitions: partitions.into(), config, producer: producer.create().unwrap() };
        let new = NewTopic::new(&topic.name, partitions, TopicReplication::Fixed(1));
        block_on(topic.admin().create_topics([&new], &patient())).unwrap().remove(0).unwrap();
        topic
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config.create().unwrap()
    }

    /// Deletes the topic, and makes an empty one of the same name.
    pub fn remake(&mut self) {
        block_on(self.admin().delete_topics(&[&self.name], &patient())).unwrap().remove(0).unwrap();
        *self = Self::create(self.name.clone(), self.partitions.get(), self.config.clone());
    }

    pub fn add_partition(&self) {
        self.partitions.update(|count| count + 1);
        let more = NewPartitions::new(&self.name, self.partitions.get() as usize);
        block_on(self.admin().create_partitions([&more], &patient())).unwrap().remove(0).unwrap();
        wait_until("the new partition", || {
            let metadata = self.producer.client().fetch_metadata(Some(&self.name), TIMEOUT).unwrap();
            (metadata.topics()[0].partitions().len() as i32 == self.partitions.get()).then_some(())
        });
    }

    /// Deletes the first partition's records before `offset`, as retention would.
    pub fn expire(&self, offset: i64) {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&self.name, 0, Offset::Offset(offset)).unwrap();
        block_on(self.admin().delete_records(&offsets, &patient())).unwrap();
    }

    /// The offset that `group` has committed in the first partition.
    pub fn committed(&self, group: &str) -> Option<i64> {
        let consumer: BaseConsumer = self.config.clone().set("group.id", group).create().unwrap();
        let mut asked = TopicPartitionList::new();
        asked.add_partition(&self.name, 0);
        consumer.committed_offsets(asked, TIMEOUT).ok()?.elements()[0].offset().to_raw()
    }

    pub fn send_tombstone(&self) {
        self.producer.send(BaseRecord::<_, ()>::to(&self.name).key("gone").partition(0)).unwrap();
        self.producer.flush(TIMEOUT).unwrap();
    }

    /// Sends messages to the partitions in turn, and waits until the broker has them.
    pub fn send(&self, messages: impl IntoIterator<Item = impl ToString>) {
        self.send_to((0..self.partitions.get()).cycle().zip(messages));
    }

    pub fn send_to(&self, messages: impl IntoIterator<Item = (i32, impl ToString)>) {
        self.deliver(messages.into_iter().map(|(partition, message)| (partition, message.to_string().into())));
    }

    /// Sends messages of any bytes to the first partition.
    pub fn send_bytes(&self, messages: impl IntoIterator<Item = Vec<u8>>) {
        self.deliver(messages.into_iter().map(|payload| (0, payload)));
    }

    fn deliver(&self, messages: impl Iterator<Item = (i32, Vec<u8>)>) {
        for (partition, payload) in messages {
            self.producer.send(BaseRecord::<(), _>::to(&self.name).partition(partition).payload(&payload)).unwrap();
        }
        self.producer.flush(TIMEOUT).unwrap();
    }

    /// The key and the JSON of every committed message.
    pub fn read(&self) -> Vec<(String, Value)> {
        let consumer: BaseConsumer =
            self.config.clone().set("group.id", "tests").set("enable.partition.eof", "true").create().unwrap();
        let mut assignment = TopicPartitionList::new();
        assignment.add_partition_range(&self.name, 0, self.partitions.get() - 1);
        assignment.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&assignment).unwrap();
        let (mut messages, mut ended) = (Vec::new(), 0);
        while ended < self.partitions.get() {
            match wait_until("a message", || consumer.poll(Duration::from_millis(100))) {
                Err(KafkaError::PartitionEOF(_)) => ended += 1,
                message => {
                    let message = message.unwrap();
                    let key = String::from_utf8(message.key().unwrap().to_vec()).unwrap();
                    messages.push((key, serde_json::from_slice(message.payload().unwrap()).unwrap()));
                }
            }
        }
        messages
    }
}

fn patient() -> AdminOptions {
    AdminOptions::new().operation_timeout(Some(TIMEOUT))
}
