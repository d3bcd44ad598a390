//! Partitions that are new, ahead or behind, and records that come twice.

use serde_json::{Value, json};

use super::Deployment;
use crate::support::traffic::{Payment, START, payments};
use crate::support::{assert_says, column};

fn at(seconds: i64) -> Value {
    json!({ "src": seconds % 7, "dst": "shop", "timestamp": START + seconds })
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_new_partition_is_noticed() {
    for live in Deployment::alone_and_shared(1) {
        let mut service = live.start("--window 1h");
        live.edges.add_partition();
        live.edges.send_to([(1, at(0)), (0, at(1))]);
        service.await_metric("events_total", 2);
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_backlog_is_merged_by_time_however_its_partitions_were_filled() {
    for live in Deployment::alone_and_shared(3) {
        live.edges.send_to((20_000..40_000).map(|step| (0, at(10 * step))));
        live.edges.send_to((0..20_000).map(|step| (2, at(10 * step))));
        assert_says(&live.catch_up("--window 1h"), &["Events    40,000", "Rejected  0"]);
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_label_does_not_count_in_a_backlog_from_before_its_time() {
    for live in Deployment::alone_and_shared(2) {
        live.labels.send([json!({ "node": "shop", "label": 1, "timestamp": START + 5000 })]);
        live.edges.send_to((0..1000).map(|step| (1, at(step))));
        let mut service = live.start("--window 1d --tick-wait 1ms --tick-events 100");
        service.await_metric("events_total", 1000);
        service.signal("TERM").succeed();
        let rows = live.sandbox.table("live/scores");
        assert_eq!(rows.iter().find(|row| row["node"] == "shop").unwrap()["labelled"], false);
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_partition_behind_stalls_nothing_and_one_far_ahead_makes_nothing_late() {
    for live in Deployment::alone_and_shared(2) {
        live.edges.send_to((0..10).flat_map(|step| [(0, at(step)), (1, at(step))]));
        let mut service = live.start("--window 1h");
        live.edges.send_to((0..10).map(|step| (0, at(1800 + step))));
        service.await_metric("events_total", 30);
        live.edges.send_to([(1, at(10))]);
        service.await_metric("events_total", 31);
        live.edges.send_to((0..10).map(|step| (0, at(90_000 + step))));
        for step in 1..=3 {
            live.edges.send_to([(1, at(10 + step))]);
            service.await_metric("events_total", 31 + step as usize);
        }
        // The others' silence shows that the gap is real.
        service.await_metric("events_total", 44);
        assert_says(&service.signal("TERM").succeed(), &["Rejected  0"]);
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_wrong_time_that_ends_its_partition_moves_nothing() {
    for live in Deployment::alone_and_shared(2) {
        live.edges.send_to([(0, at(0)), (0, at(50_000_000))]);
        live.edges.send_to((0..3000).map(|step| (1, at(step))));
        assert_says(&live.catch_up("--window 1h"), &["Events    3,001", "1 time_slip"]);
        assert_eq!(live.sandbox.table("live/final.parquet").len(), 8);
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_repeated_id_counts_once_within_the_window_across_restarts() {
    let live = Deployment::new(1);
    let with_id = |(seconds, id): (i64, &str)| json!({ "src": "a", "dst": id, "timestamp": START + seconds, "id": id });
    live.edges.send([(0, "x"), (1, "y"), (2, "x")].map(with_id));
    assert_says(&live.catch_up("--window 1h"), &["Events    2 ", "1 repeated_id"]);
    live.edges.send([(3, "y"), (4000, "x")].map(with_id));
    assert_says(&live.catch_up("--window 1h"), &["Events    3 ", "2 repeated_id"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn an_oversized_message_affects_no_other() {
    let (live, log) = (Deployment::new(1), payments(10));
    let huge = json!({ "src": 1, "dst": 2, "memo": "x".repeat(3_000_000) });
    live.edges.send(
        log.into_iter().map(Payment::json).enumerate().map(|(at, json)| if at == 4 { huge.clone() } else { json }),
    );
    assert_says(&live.catch_up("--window 1h"), &["Events    9 ", "1 oversized"]);
    let letters: Vec<_> = live.dead_letters.read().into_iter().map(|(_, letter)| letter).collect();
    assert_eq!(column(&letters, "place"), ["partition 0, offset 4"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn one_stale_time_hurries_no_other_event() {
    for live in Deployment::alone_and_shared(2) {
        live.edges.send_to((0..100).map(|step| (0, at(100 * step))));
        live.edges.send_to((0..100).map(|step| (1, if step == 3 { at(-START) } else { at(90_000 + step) })));
        assert_says(&live.catch_up("--window 1h"), &["Events    199 ", "1 late"]);
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn one_odd_attribute_record_affects_no_other() {
    let (live, nodes) = (Deployment::new(1), crate::support::kafka::Topic::new(1));
    let mut records: Vec<_> = (0..9).map(|node| json!({ "node": node, "x": 1 })).collect();
    records[4]["y"] = 2.into();
    nodes.send(records);
    assert_says(&live.catch_up(&format!("--window 1h --nodes-topic {}", nodes.name)), &["9 nodes", "Rejected  0"]);
}
