//! Each record counts once and each result appears once, whenever the service or the broker dies.

use std::collections::BTreeSet;
use std::time::Duration;
use std::{env, thread};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::json;

use super::Deployment;
use crate::support::kafka::OwnBroker;
use crate::support::traffic::{self, LABELS, Payment, payments};
use crate::support::{assert_says, by_node};

pub const OPTIONS: &str = "--window 1d --checkpoint-every 300ms --part-age 200ms";

pub(super) fn with_labels(live: Deployment) -> Deployment {
    live.labels.send([0, 1, 2].map(|node| json!({ "node": node, "label": 1 })));
    live
}

/// Sends payments, and one broken message.
pub(super) fn send(live: &Deployment, log: &[Payment]) {
    live.edges.send(log.iter().map(|payment| payment.json().to_string()).chain(["{oops".into()]));
}

/// Lets the service finish, and compares it with a replay of `log`, which came in so many `sends`.
pub(super) fn assert_exactly_once(live: &Deployment, log: &[Payment], sends: usize) {
    live.catch_up(OPTIONS);
    let summary = &live.sandbox.marker("live")["summary"];
    assert_eq!((&summary["events"], &summary["rejected"]), (&log.len().into(), &sends.into()));
    live.assert_topics_match_tables();
    for (table, total, key) in [
        ("scores", "rows", ["tick", "node"]),
        ("alerts", "alerts", ["tick", "node"]),
        ("rejected", "rejected", ["source", "place"]),
    ] {
        let rows = live.sandbox.table(&format!("live/{table}"));
        let distinct: BTreeSet<_> = rows.iter().map(|row| key.map(|column| row[column].to_string())).collect();
        assert!(!rows.is_empty() && summary[total] == rows.len() && distinct.len() == rows.len(), "{table}");
    }
    live.sandbox.write("log.csv", traffic::csv(log));
    live.sandbox.write("labels.csv", LABELS);
    live.sandbox.succeed("replay log.csv --labels labels.csv --window 1d --out straight");
    let graph = |out| by_node(&live.sandbox.table(&format!("{out}/final.parquet")), &["degree", "clustering"]);
    assert!(graph("live") == graph("straight"));
}

/// Has the service die at each step of a commit in turn, each time after a `backlog`. `send` sends so many events.
pub fn crash_at_each_step(live: &Deployment, options: &str, backlog: usize, mut send: impl FnMut(usize)) {
    let steps = [
        "appended:2",
        "journalled:1",
        "sent:2",
        "committed:2",
        "part-closed:2",
        "checkpoint-written:1",
        "checkpoint-named:1",
    ];
    for step in steps {
        send(backlog);
        let prelude = format!("export EDGEPRINT_TEST_CRASH={step}");
        let mut service = live.sandbox.spawn_after(&prelude, &format!("run --out live {options}"));
        // The backlog may all go in one commit, so traffic goes on until the step is reached.
        while !service.has_ended() {
            send(20);
            thread::sleep(Duration::from_millis(100));
        }
        assert_eq!(service.wait().code(), None, "{step}: {}", service.output());
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn at_each_step_of_a_commit() {
    let (live, log) = (with_labels(Deployment::new(3)), payments(60_000));
    let (mut sent, mut sends) = (0, 0);
    crash_at_each_step(&live, OPTIONS, 5000, |count| {
        send(&live, &log[sent..sent + count]);
        (sent, sends) = (sent + count, sends + 1);
    });
    assert_exactly_once(&live, &log[..sent], sends);
}

/// `EDGEPRINT_TEST_KILLS` makes it longer. The broker is killed once in every 25.
#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn at_random_moments_and_while_the_broker_is_away() {
    let kills: usize = env::var("EDGEPRINT_TEST_KILLS").map_or(10, |kills| kills.parse().unwrap());
    let (broker, mut rng) = (OwnBroker::start(), Xoshiro256PlusPlus::seed_from_u64(5));
    let (live, log) = (with_labels(Deployment::at(&broker.address, 3)), payments(1500 * kills));
    for (kill, part) in log.chunks(1500).enumerate() {
        let mut service = live.sandbox.spawn(&format!("run --out live {OPTIONS} --broker-timeout 3s"));
        if rng.random_bool(0.8) || kill % 25 == 5 {
            // A start may time out while the broker is still finding its feet.
            while !service.is_ready() {
                if service.has_ended() {
                    service = live.sandbox.spawn(&format!("run --out live {OPTIONS} --broker-timeout 3s"));
                }
            }
        }
        send(&live, part);
        thread::sleep(Duration::from_millis(rng.random_range(0..400)));
        if kill % 25 == 5 {
            broker.signal("KILL");
            assert_says(&service.await_readiness("503"), &["Kafka"]);
            assert_says(&service.get("/health"), &["200 OK"]);
            service.await_readiness("200");
            service.await_metric("events_total", 1500 * (kill + 1));
        }
    }
    assert_exactly_once(&live, &log, kills);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_broker_that_freezes_and_a_full_queue_are_waited_for() {
    let broker = OwnBroker::start();
    let (live, log) = (with_labels(Deployment::at(&broker.address, 2)), payments(40_000));
    live.sandbox.write("small.properties", "queue.buffering.max.messages=500");
    let mut service = live.start(&format!("{OPTIONS} --broker-timeout 8s --kafka-config small.properties"));
    send(&live, &log);
    broker.signal("STOP");
    assert_says(&service.await_readiness("503"), &["Kafka"]);
    thread::sleep(Duration::from_secs(9));
    broker.signal("CONT");
    service.await_metric("events_total", log.len());
    service.signal("TERM").succeed();
    assert_exactly_once(&live, &log, 1);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_full_disk_and_a_memory_limit_stop_it_ready_to_resume() {
    let (live, log) = (with_labels(Deployment::new(2)), payments(30_000));
    send(&live, &log);
    let full = live.sandbox.spawn_after("trap '' XFSZ; ulimit -f 4000", "run --out live --window 1d").fail();
    assert_says(&full, &["File too large"]);
    assert_says(&live.sandbox.fail("run --out live --window 1d --memory-limit 1MB"), &["memory limit", "resumes"]);
    assert_exactly_once(&live, &log, 1);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_damaged_checkpoint_falls_back_to_the_one_before() {
    let (live, log) = (with_labels(Deployment::new(2)), payments(15_000));
    for part in log[..10_000].chunks(5000) {
        send(&live, part);
        live.catch_up("--window 1d");
    }
    let newest =
        live.sandbox.list("live/state").into_iter().rfind(|path| path.extension().unwrap() == "checkpoint").unwrap();
    let mut bytes = std::fs::read(&newest).unwrap();
    bytes[5000] ^= 1;
    std::fs::write(&newest, bytes).unwrap();
    send(&live, &log[10_000..]);
    assert_says(&live.catch_up("--window 1d"), &["a checksum is wrong; trying the checkpoint before it"]);
    assert_exactly_once(&live, &log, 3);
}
