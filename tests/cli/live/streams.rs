//! What the service makes of its topics.

use std::path::Path;
use std::{env, fs};

use jiff::Timestamp;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::{Value, json};

use super::Deployment;
use crate::schemas::assert_conform;
use crate::support::kafka::{self, TIMEOUT, Topic};
use crate::support::traffic::{self, LABELS, Payment, START, payments};
use crate::support::{assert_says, by_node, column};

/// Sends half of a log, then labels, then the rest, and compares the outcome with a replay of `file`.
fn assert_live_matches_replay(live: &Deployment, file: &str, edges: &[Value], labels: &[Value], window: &str) {
    let (first, rest) = edges.split_at(edges.len() / 2);
    live.edges.send(first);
    let mut service = live.start(&format!("--window {window}"));
    service.await_metric("events_total", first.len());
    live.labels.send(labels);
    service.await_metric("labels", labels.len());
    live.edges.send(rest);
    service.await_metric("events_total", edges.len());
    service.signal("TERM").succeed();

    live.sandbox.succeed(&format!("replay {file} --window {window} --out replay"));
    let graph = |out| by_node(&live.sandbox.table(&format!("{out}/final.parquet")), &["degree", "clustering"]);
    assert!(graph("live") == graph("replay"));

    let scores = live.sandbox.table("live/scores");
    let mut kinds = column(&scores, "score_kind");
    kinds.dedup();
    assert_eq!(kinds, ["outlier", "wide"]);
    assert!(!live.sandbox.table("live/alerts").is_empty());
    live.assert_topics_match_tables();
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn four_partitions_give_the_graph_of_a_replay() {
    let (live, log) = (Deployment::new(4), payments(20_000));
    live.sandbox.write("log.csv", traffic::csv(&log));
    let edges: Vec<Value> = log.into_iter().map(Payment::json).collect();
    let labels: Vec<Value> = (0..6).map(|node| json!({ "node": node, "label": node % 2 })).collect();
    assert_live_matches_replay(&live, "log.csv", &edges, &labels, "1d");
}

#[test]
#[cfg_attr(not(all(has_kafka, has_data)), ignore = "needs Kafka and data: run scripts/test with EDGEPRINT_DATA")]
fn a_real_log_over_four_partitions_gives_the_graph_of_its_replay() {
    let live = Deployment::new(4);
    let data = Path::new(&env::var("EDGEPRINT_DATA").unwrap()).join("logs/bitcoin_otc");
    for name in ["edges.parquet", "labels.parquet"] {
        fs::copy(data.join(name), live.sandbox.path(name)).unwrap();
    }
    let (edges, labels) = (live.sandbox.table("edges.parquet"), live.sandbox.table("labels.parquet"));
    assert_live_matches_replay(&live, "edges.parquet", &edges, &labels, "all");
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn published_files_give_the_very_scores_of_their_replay() {
    let (live, nodes) = (Deployment::new(4), Topic::new(1));
    let attributes: String = (0..400).map(|node| format!("{node},{},{}\n", node % 7, node % 3)).collect();
    let timed_labels = LABELS.replace('\n', &format!(",{}\n", START + 9000)).replacen("1700009000", "timestamp", 1);
    live.sandbox.write("log.csv", traffic::csv(&payments(3000)));
    live.sandbox.write("labels.csv", timed_labels);
    live.sandbox.write("nodes.csv", format!("node,a,b\n{attributes}"));
    for (file, topic, schema) in [
        ("log.csv --columns id=4,amount=4", &live.edges, "edge"),
        ("labels.csv", &live.labels, "label"),
        ("nodes.csv", &nodes, "attributes"),
    ] {
        live.sandbox.succeed(&format!("publish {file} --topic {} --rate 20000", topic.name));
        assert_conform(&topic.read().into_iter().map(|(_, message)| message).collect::<Vec<_>>(), schema);
    }
    live.catch_up(&format!("--window 4h --nodes-topic {}", nodes.name));
    live.sandbox.succeed(
        "replay log.csv --columns id=4,amount=4 --labels labels.csv --nodes nodes.csv --window 4h --out replay",
    );
    live.sandbox.assert_same_results("live", "replay");
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_bad_message_or_a_wrong_time_affects_no_other() {
    let (live, log) = (Deployment::new(2), payments(1000));
    let stray = |time| Payment { time, ..log[0] }.json().to_string();
    live.edges.send(log[..800].iter().map(|payment| payment.json()));
    let bad = ["{oops".into(), String::new(), r#"{"src": 1}"#.into(), stray(START + 10_000_000), stray(START)];
    for (message, payment) in bad.into_iter().zip(log[800..].chunks(40)) {
        live.edges.send_to([(1, message)]);
        live.edges.send(payment.iter().map(|payment| payment.json()));
    }
    live.edges.send_tombstone();
    live.edges.send([json!({ "src": "a".repeat(5000), "dst": 1 })]);
    live.labels.send([r#"{"node": 1, "label": "maybe"}"#]);
    assert_says(&live.catch_up("--window 1h"), &["Events    1,000", "Rejected  8"]);
    live.assert_topics_match_tables();

    let rejected = live.sandbox.table("live/rejected");
    assert_conform(&rejected, "rejection");
    let mut causes = column(&rejected, "cause");
    causes.sort();
    assert_eq!(
        causes,
        ["bad_id", "bad_label", "broken_json", "broken_json", "broken_json", "late", "no_endpoint", "time_slip"]
    );
    let broken = rejected.iter().find(|row| row["bytes"] == "{****").unwrap();
    assert_eq!([&broken["source"], &broken["place"]], [&live.edges.name, "partition 1, offset 400"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn an_idle_partition_stalls_nothing_and_a_message_lends_its_time_and_place() {
    let live = Deployment::new(3);
    let mut service = live.start("--window 1h");
    let before = Timestamp::now().as_millisecond();
    for sent in 1..=2 {
        live.edges.send_to([(1, json!({ "src": "a", "dst": sent }))]);
        service.await_metric("events_total", sent);
    }
    service.signal("TERM").succeed();
    let rows = live.sandbox.table("live/final.parquet");
    assert_eq!(json!(by_node(&rows, &["event_id"])), json!({ "1": ["1:0"], "2": ["1:1"], "a": ["1:1"] }));
    assert!(column(&rows, "timestamp")[0].parse::<Timestamp>().unwrap().as_millisecond() >= before);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_label_stamped_by_the_wall_clock_counts_though_event_time_lags() {
    let live = Deployment::new(1);
    live.edges.send(payments(300).into_iter().map(Payment::json));
    let mut service = live.start("--window all");
    service.await_metric("events_total", 300);
    let now = Timestamp::now().as_second();
    live.labels
        .send([(1, now), (2, now + 3000)].map(|(node, time)| json!({ "node": node, "label": 1, "timestamp": time })));
    service.await_metric("support_anomalous", 1);
    service.await_metric("records_waiting", 1);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn label_that_waited_for_its_transaction_does_not_affect_it() {
    let live = Deployment::new(1);
    live.labels.send([json!({ "transaction": "p", "label": 1 })]);
    let mut service = live.start("--window all");
    service.await_metric("records_waiting", 1);
    live.edges.send([json!({ "id": "p", "src": "a", "dst": "b" })]);
    service.await_metric("labels", 1);
    service.signal("TERM").succeed();
    let mut rows = live.sandbox.table("live/scores");
    rows.retain(|row| row["node"] == "a");
    assert_eq!(column(&rows, "labelled"), ["false", "true"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn until_end_passes_transaction_markers_and_skips_aborted_messages() {
    let live = Deployment::new(1);
    let producer: BaseProducer = kafka::client().set("transactional.id", &live.edges.name).create().unwrap();
    producer.init_transactions(TIMEOUT).unwrap();
    for (node, commit) in [("kept", true), ("aborted", false)] {
        producer.begin_transaction().unwrap();
        let payload = json!({ "src": node, "dst": "b" }).to_string();
        producer.send(BaseRecord::<(), _>::to(&live.edges.name).payload(&payload)).unwrap();
        producer.flush(TIMEOUT).unwrap();
        if commit { producer.commit_transaction(TIMEOUT) } else { producer.abort_transaction(TIMEOUT) }.unwrap();
    }
    live.catch_up("--window all");
    assert_eq!(by_node(&live.sandbox.table("live/final.parquet"), &[]).into_keys().collect::<Vec<_>>(), ["b", "kept"]);
}
