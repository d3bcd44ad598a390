//! `run` and `publish`.

mod cluster;
mod connections;
mod crashes;
mod currencies;
mod erasure;
mod event_id_erasure;
mod exit;
mod failures;
mod history;
mod keys;
mod mapping;
mod mock_registry;
mod monitoring;
mod operations;
mod partitions;
mod payments;
mod permissions;
mod registry_failures;
mod rejections;
mod released;
mod resuming;
mod service;
mod skew;
mod stalls;
mod streams;
mod training;
mod unusable_schemas;
mod verdicts;
mod wire;

use serde_json::Value;

use crate::support::kafka::{self, Topic};
use crate::support::{Process, Row, Sandbox, column};

/// A sandbox with the topics of one service.
struct Deployment {
    sandbox: Sandbox,
    edges: Topic,
    labels: Topic,
    scores: Topic,
    alerts: Topic,
    dead_letters: Topic,
    /// How many [`Self::start`] and [`Self::catch_up`] run it on.
    processes: usize,
}

impl Deployment {
    fn new(edge_partitions: i32) -> Self {
        Self::at(&kafka::brokers(), edge_partitions)
    }

    fn at(brokers: &str, edge_partitions: i32) -> Self {
        let mut sandbox = Sandbox::new();
        let [edges, labels, scores, alerts, dead_letters] =
            [edge_partitions, 1, 2, 1, 1].map(|count| Topic::at(brokers, count));
        sandbox.set("EDGEPRINT_BROKERS", brokers);
        sandbox.set("EDGEPRINT_DEAD_LETTER_TOPIC", &dead_letters.name);
        sandbox.set("EDGEPRINT_LISTEN", "127.0.0.1:0");
        for (role, topic) in [("EDGES", &edges), ("LABELS", &labels), ("SCORES", &scores), ("ALERTS", &alerts)] {
            sandbox.set(&format!("EDGEPRINT_{role}_TOPIC"), &topic.name);
        }
        Self { sandbox, edges, labels, scores, alerts, dead_letters, processes: 1 }
    }

    /// One on a single process, then one with a process for each partition of two or more.
    fn alone_and_shared(edge_partitions: i32) -> impl Iterator<Item = Self> {
        let processes = [1, edge_partitions.max(2) as usize];
        processes.into_iter().map(move |processes| Self { processes, ..Self::new(edge_partitions) })
    }

    /// Starts the service, with its results in `live`, and waits until it is reading.
    fn start(&self, options: &str) -> Process {
        let mut service = self.sandbox.spawn_on(self.processes, &format!("run --out live {options}"));
        service.await_readiness("200");
        service
    }

    /// Checks that each topic holds the very rows of its table.
    #[track_caller]
    fn assert_topics_match_tables(&self) {
        assert!(!self.sandbox.table("live/scores").is_empty());
        assert_holds(&self.scores, "node", self.sandbox.table("live/scores"));
        assert_holds(&self.alerts, "node", self.sandbox.table("live/alerts"));
        assert_holds(&self.dead_letters, "source", self.sandbox.table("live/rejected"));
    }

    /// Runs the service over what the topics hold.
    fn catch_up(&self, options: &str) -> String {
        self.sandbox.succeed_on(self.processes, &format!("run --out live --until-end {options}"))
    }
}

#[track_caller]
fn assert_holds(topic: &Topic, key: &str, mut rows: Vec<Row>) {
    let (keys, mut messages): (Vec<String>, Vec<Value>) = topic.read().into_iter().unzip();
    assert!(keys == column(&messages, key), "messages are keyed by {key}");
    rows.sort_by_cached_key(Value::to_string);
    messages.sort_by_cached_key(Value::to_string);
    assert!(messages.len() == rows.len(), "{} messages for {} rows", messages.len(), rows.len());
    assert_eq!(messages.iter().zip(&rows).find(|(message, row)| message != row), None);
}
