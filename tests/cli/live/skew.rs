//! No event is lost because of how partitions were written or fetched, or because another producer lags.

use std::collections::BTreeSet;
use std::time::Duration;
use std::{env, thread};

use jiff::Timestamp;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};

use super::Deployment;
use crate::support::kafka::OwnBroker;
use crate::support::traffic::START;
use crate::support::{Process, column, wait_until};

const DAY: i64 = 86_400;

/// Returns the number in the environment variable `name`, which makes a test longer.
fn get_repeat_count(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |count| count.parse().unwrap())
}

fn create_event(number: i64, time: i64) -> Value {
    json!({ "id": number, "src": number % 997, "dst": number % 101, "timestamp": time, "amount": 1 })
}

/// Returns `event_count` events in order over 60 days, each with a partition. Low partitions get the most.
fn generate_events(rng: &mut Xoshiro256PlusPlus, event_count: i64, partition_count: i32) -> Vec<(i32, Value)> {
    let create_message = |number| {
        let partition = (rng.random::<f64>().powi(2) * f64::from(partition_count)) as i32;
        (partition, create_event(number, START + number * 60 * DAY / event_count))
    };
    (0..event_count).map(create_message).collect()
}

/// Waits for the service to deal with `event_count` messages, stops it, and checks that each counted once.
///
/// Returns what it printed.
#[track_caller]
fn assert_all_counted(live: &Deployment, mut service: Process, event_count: usize) -> String {
    wait_until("every message to be accepted or rejected", || {
        let metrics = service.get("/metrics");
        assert!(!metrics.contains("edgeprint_rejected_total{"), "{}", service.output());
        metrics.contains(&format!("\nedgeprint_events_total {event_count}\n")).then_some(())
    });
    let output = service.signal("TERM").succeed();
    let ids = column(&live.sandbox.table("live/events"), "id");
    assert_eq!((ids.len(), BTreeSet::from_iter(ids).len()), (event_count, event_count));
    output
}

/// `EDGEPRINT_TEST_BURSTS` makes it longer.
#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn burst_with_skewed_partitions_loses_nothing() {
    for seed in 0..get_repeat_count("EDGEPRINT_TEST_BURSTS", 3) {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let (partition_count, processes) = (rng.random_range(2..=12), if seed % 3 == 2 { 2 } else { 1 });
        let (window, event_count) = [("7d", 50_000), ("1h", 2000), ("1d", 5000), ("30d", 20_000)][seed as usize % 4];
        let skew = Duration::from_millis([200, 2000, 1000, 0, 2000][seed as usize % 5]);
        let live = Deployment { processes, ..Deployment::new(partition_count) };
        let service = live.start(&format!("--window {window}"));

        let early_count = rng.random_range(1..partition_count);
        let events = generate_events(rng, event_count, partition_count);
        let (early, late): (Vec<_>, Vec<_>) = events.into_iter().partition(|&(partition, _)| partition < early_count);
        live.edges.send_to(early);
        thread::sleep(skew);
        live.edges.send_to(late);
        assert_all_counted(&live, service, event_count as usize);
        println!("seed {seed}: window {window}, {partition_count} partitions, skew {skew:?}");
    }
}

/// `EDGEPRINT_TEST_PAUSES` makes it longer. Every other pause ends in a restart of the broker.
#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn broker_pause_during_a_backlog_needs_no_restart() {
    let broker = OwnBroker::start();
    for seed in 0..get_repeat_count("EDGEPRINT_TEST_PAUSES", 2) {
        let (rng, live) = (&mut Xoshiro256PlusPlus::seed_from_u64(seed), Deployment::at(&broker.address, 6));
        live.edges.send_to(generate_events(rng, 150_000, 6));
        // With small fetches the pause finds some partitions prefetched and others not.
        live.sandbox.write("small.properties", "queued.min.messages=2000\nmax.partition.fetch.bytes=20000");
        let service = live.start("--window 7d --kafka-config small.properties");
        thread::sleep(Duration::from_millis(rng.random_range(0..500)));
        broker.signal("STOP");
        thread::sleep(Duration::from_secs(12));
        broker.signal(if seed % 2 == 0 { "KILL" } else { "CONT" });
        let output = assert_all_counted(&live, service, 150_000);
        println!("seed {seed}: {} consumers replaced", output.matches("reconnecting").count());
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn punctual_events_count_beside_a_lagging_producer() {
    for lag_hours in [3, 20] {
        let live = Deployment::new(1);
        let (service, now) = (live.start("--window 1d"), Timestamp::now().as_second());
        let get_time = |number| if number % 10 == 9 { now } else { now - lag_hours * 3600 };
        live.edges.send((0..1000).map(|number| create_event(number, get_time(number))));
        assert_all_counted(&live, service, 1000);
    }
}
