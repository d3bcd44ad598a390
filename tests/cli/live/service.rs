//! Running the service: its endpoints, its signals and its restarts.

use super::Deployment;
use crate::support::traffic::{Payment, payments};
use crate::support::{assert_says, wait_until};

fn with_traffic() -> Deployment {
    let live = Deployment::new(2);
    live.edges.send(payments(300).into_iter().map(Payment::json));
    live
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn health_and_metrics_are_served_and_parts_close_while_idle() {
    let live = with_traffic();
    live.edges.send(["{oops"]);
    let mut service = live.start("--window all --part-age 200ms");
    assert_says(&service.get("/health"), &["200 OK", "\r\n\r\nok\n"]);
    service.await_metric("events_total", 300);
    service.await_metric("rejected_total{cause=\"broken_json\"}", 1);

    let metrics = service.get("/metrics");
    assert_says(&metrics, &["text/plain; version=0.0.4", "# HELP edgeprint_nodes ", "# TYPE edgeprint_nodes gauge"]);
    for name in metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert_says(include_str!("../../../docs/operations.md"), &[&format!("`{name}`")]);
    }
    wait_until("every row to be in a closed part", || {
        let rows = format!("\nedgeprint_scores_total {}\n", live.sandbox.table("live/scores").len());
        service.get("/metrics").contains(&rows).then_some(())
    });
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn either_signal_stops_it_cleanly_and_a_restart_repeats_nothing() {
    let live = with_traffic();
    for (signal, threads) in [("INT", 1), ("TERM", 2), ("TERM", 16)] {
        let mut service = live.start(&format!("--window all --threads {threads}"));
        service.await_metric("events_total", 300);
        let output = service.signal(signal).succeed();
        assert_eq!(output.contains("resuming"), signal == "TERM", "{output}");
        let marker = live.sandbox.marker("live");
        assert_eq!(marker["state"], "finished");
        assert_eq!(marker["summary"]["rows"], live.sandbox.table("live/scores").len());
        assert_eq!(marker["summary"]["nodes"], live.sandbox.table("live/final.parquet").len());
    }
    live.assert_topics_match_tables();
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn the_example_for_run_loads() {
    let live = with_traffic();
    live.sandbox.write("run.toml", include_str!("../../../config/run.toml"));
    assert_says(&live.catch_up("--config run.toml"), &["Events    300"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn empty_topics_give_empty_tables() {
    let live = Deployment::new(2);
    assert_says(&live.catch_up("--window 1d"), &["Events    0"]);
    assert!(live.sandbox.table("live/final.parquet").is_empty());
}
