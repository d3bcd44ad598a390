//! Every partition of one topic, read from where an earlier run stopped.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::error::KafkaError;
use rdkafka::{Offset, TopicPartitionList};

use super::LiveSettings;
use super::cursor::Cursor;
use super::monitor::{Probe, TopicMonitor, fetch_extents};
use super::offsets::CommittedOffsets;
use super::partition::Partition;
use super::wire::Schemas;
use crate::health::Concern;
use crate::kafka::{self, Consumer, Quiet};
use crate::source::Error;
use crate::source::across::Readers;
use crate::source::intake::Position;

const CONSUMER_SETTINGS: [(&str, &str); 9] = [
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    // The default would skip records that expire before they are read.
    ("auto.offset.reset", "error"),
    ("enable.partition.eof", "true"),
    // A partition is known to be at its end only once a fetch has come back empty.
    ("fetch.wait.max.ms", "10"),
    ("fetch.queue.backoff.ms", "5"),
    ("queued.min.messages", "20000"),
    ("queued.max.messages.kbytes", "16384"),
    // Bounds how long a stop waits to commit offsets to a broker that has gone.
    ("session.timeout.ms", "6000"),
];

/// How often the committed offsets are copied to the consumer group.
const GROUP_COMMIT_INTERVAL: Duration = Duration::from_secs(2);

/// A topic. Each partition has a queue of its own, so that leaving one unread holds up no other.
pub struct Topic {
    pub name: String,
    pub partitions: Vec<Partition>,
    pub schemas: Schemas,
    /// The other processes that partitions are dealt to.
    pub readers: Readers,
    pub consumer: Arc<Consumer>,
    /// How often it has been replaced during the current stall.
    pub reconnect_count: u32,
    pub committed: CommittedOffsets,
    last_group_commit: Instant,
    monitor: Option<TopicMonitor>,
    /// Since when the cluster has answered every probe, or `None` if it has failed the last.
    pub reachable_since: Option<Instant>,
    pub live: LiveSettings,
}

/// Returns a consumer that never joins its group. It commits there only so that Kafka's tools can show the lag.
pub fn create_consumer(live: &LiveSettings) -> Result<Arc<Consumer>, kafka::Error> {
    let mut config = live.brokers.config(&CONSUMER_SETTINGS);
    config.set("group.id", &live.group).create_with_context(Quiet).map(Arc::new).map_err(kafka::Error::Client)
}

impl Topic {
    /// Checks that the topic exists, and reads nothing yet.
    pub fn find(live: &LiveSettings, name: &str) -> Result<Self, Error> {
        let consumer = create_consumer(live)?;
        // Polling logs why a connection failed, such as a wrong password.
        live.brokers
            .partitions(consumer.client(), name)
            .inspect_err(|_| drop(consumer.poll(Duration::from_millis(100))))?;
        Ok(Self {
            name: name.into(),
            partitions: Vec::new(),
            schemas: Schemas::new(live.brokers.registry.clone()),
            readers: Readers::default(),
            consumer,
            reconnect_count: 0,
            committed: CommittedOffsets::default(),
            last_group_commit: Instant::now(),
            monitor: None,
            reachable_since: Some(Instant::now()),
            live: live.clone(),
        })
    }

    /// Starts reading: from `positions`, and any other partition from its start.
    pub fn start(&mut self, mut positions: BTreeMap<i32, Position>) -> Result<(), Error> {
        self.committed.set_positions(positions.clone());
        // All of a partition that an earlier start did not know is news.
        let unknown = (!positions.is_empty()).then(Position::default);
        for (id, extent) in fetch_extents(&self.live.brokers, &self.consumer, &self.name)? {
            self.open(id, extent, positions.remove(&id).or(unknown.clone()))?;
        }
        if let Some(&partition) = positions.keys().next() {
            return Err(self.remade(partition));
        }
        self.start_monitor()
    }

    pub fn start_monitor(&mut self) -> Result<(), Error> {
        let monitor = TopicMonitor::start(&self.live.brokers, &self.name, self.committed.clone());
        self.monitor = Some(monitor.map_err(Error::Thread)?);
        Ok(())
    }

    pub fn cluster_id(&self) -> Option<String> {
        self.consumer.client().fetch_cluster_id(self.live.brokers.timeout)
    }

    /// The other process that reads a partition, if any.
    pub fn reader(&self, partition: i32) -> Option<usize> {
        self.readers.other(partition as usize)
    }

    fn open(&mut self, id: i32, extent: Range<i64>, position: Option<Position>) -> Result<(), Error> {
        let mut read = position.unwrap_or(Position { next: extent.start, ..Position::default() });
        if read.next > extent.end || read.anchor.is_some_and(|(offset, _)| offset >= extent.end) {
            return Err(self.remade(id));
        }
        if read.next < extent.start {
            if !self.live.skip_expired {
                return Err(Error::Expired { topic: self.name.clone(), partition: id, offset: read.next });
            }
            tracing::warn!(topic = self.name, partition = id, "skipping {} expired offsets", extent.start - read.next);
            read.next = extent.start;
        }
        self.add(Cursor::new(id, read, (extent.start, extent.end), self.live.until_end), extent.end)
    }

    pub fn index_of(&self, partition: i32) -> Option<usize> {
        self.cursors().position(|cursor| cursor.id == partition)
    }

    pub fn cursors(&self) -> impl Iterator<Item = &Cursor> {
        self.partitions.iter().map(|partition| &partition.cursor)
    }

    /// Whether all that the topic held when it was opened has been read.
    pub fn is_past_backlog(&self) -> bool {
        self.cursors().all(|cursor| cursor.backlog_end.is_none())
    }

    /// Whether a message is waiting for its schema.
    pub fn is_waiting(&self) -> bool {
        self.cursors().any(|cursor| cursor.is_waiting)
    }

    /// Applies any new probe to the partitions, and returns when it started.
    pub fn check(&mut self) -> Result<Option<Instant>, Error> {
        let Some(Probe { started, extents }) = self.listen()? else { return Ok(None) };
        extents.into_iter().try_for_each(|(id, extent)| self.follow(id, extent))?;
        if self.last_group_commit.elapsed() >= GROUP_COMMIT_INTERVAL {
            self.last_group_commit = Instant::now();
            self.commit_to_group(&self.committed.get_positions());
        }
        Ok(Some(started))
    }

    /// Checks the consumer for fatal errors and stalls, and returns any new probe.
    pub fn listen(&mut self) -> Result<Option<Probe>, Error> {
        while let Some(event) = self.consumer.poll(Duration::ZERO) {
            if let Err(cause @ KafkaError::MessageConsumptionFatal(_)) = event {
                return Err(self.failed(cause));
            }
        }
        let probe = match self.monitor.as_ref().and_then(TopicMonitor::take_probe) {
            None => return Ok(None),
            Some(Err(error)) if error.is_lasting() => return Err(error.into()),
            Some(outcome) => outcome.ok(),
        };
        self.reachable_since = probe.is_some().then(|| self.reachable_since.unwrap_or_else(Instant::now));
        self.check_for_stall(probe.as_ref().map(|probe| &probe.extents))?;
        Ok(probe)
    }

    /// Takes the reasons why other processes are not ready, and not live. Their partitions' silence then says nothing.
    pub fn report_remote_health(&mut self, readiness_error: Option<String>, liveness_error: Option<String>) {
        self.reachable_since.take_if(|_| readiness_error.is_some());
        self.live.brokers.health.report(Concern::ReadingElsewhere, readiness_error);
        self.live.brokers.health.report(Concern::StalledElsewhere, liveness_error);
    }

    fn follow(&mut self, id: i32, extent: Range<i64>) -> Result<(), Error> {
        match self.partitions.iter_mut().find(|partition| partition.cursor.id == id) {
            Some(partition) if extent.end < partition.end => return Err(self.remade(id)),
            Some(partition) => partition.end = extent.end,
            None if self.live.until_end => {}
            None => {
                tracing::info!(topic = self.name, partition = id, "reading a new partition");
                self.open(id, extent, Some(Position::default()))?;
            }
        }
        Ok(())
    }

    /// Commits `positions` to the consumer group. Nothing depends on it, so a failure is ignored.
    pub fn commit_to_group(&self, positions: &BTreeMap<i32, Position>) {
        let mut offsets = TopicPartitionList::new();
        for (&id, position) in positions {
            let _ = offsets.add_partition_offset(&self.name, id, Offset::Offset(position.next));
        }
        let _ = self.consumer.commit(&offsets, CommitMode::Async);
    }

    /// How far each partition has been dealt with, given the partition and offset of each message that is still `held`.
    pub fn positions(&mut self, held: &[(i32, i64)]) -> BTreeMap<i32, Position> {
        let mut firsts: BTreeMap<_, _> = self.cursors().map(|cursor| (cursor.id, cursor.read.next)).collect();
        for &(partition, offset) in held {
            firsts.entry(partition).and_modify(|first| *first = offset.min(*first));
        }
        let position = |Partition { cursor: Cursor { id, read, held_from, .. }, .. }: &mut Partition| {
            *held_from = firsts[id];
            read.rejected.retain(|&offset| offset >= firsts[id]);
            (*id, Position { next: firsts[id], ..read.clone() })
        };
        self.partitions.iter_mut().map(position).collect()
    }

    pub fn remade(&self, partition: i32) -> Error {
        Error::Remade { topic: self.name.clone(), partition }
    }

    pub fn failed(&self, cause: KafkaError) -> Error {
        kafka::Error::Topic { topic: self.name.clone(), cause }.into()
    }
}
