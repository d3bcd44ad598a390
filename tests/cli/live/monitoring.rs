//! The metrics that show an outage or slow commits.

use rdkafka::mocking::MockCluster;

use super::Deployment;
use crate::support::traffic::{Payment, payments};
use crate::support::{Sandbox, assert_says, wait_until};

#[test]
fn ready_gauge_is_zero_during_a_kafka_outage() {
    let (cluster, sandbox) = (MockCluster::new(1).unwrap(), Sandbox::new());
    for topic in ["edges", "alerts-edgeprint-state"] {
        cluster.create_topic(topic, 1, 1).unwrap();
    }
    let mut service = sandbox.spawn(&format!(
        "run --out out --window all --edges-topic edges --alerts-topic alerts --listen 127.0.0.1:0 --brokers {}",
        cluster.bootstrap_servers()
    ));
    service.await_readiness("200");
    assert_says(&service.get("/metrics"), &["# TYPE edgeprint_ready gauge", "# TYPE edgeprint_healthy gauge"]);
    service.await_metric("ready", 1);

    cluster.broker_down(1).unwrap();
    service.await_readiness("503");
    assert_says(&service.get("/metrics"), &["\nedgeprint_ready 0\n", "\nedgeprint_healthy 1\n"]);

    cluster.broker_up(1).unwrap();
    service.await_metric("ready", 1);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn latency_histogram_counts_commits_from_zero() {
    let deployment = Deployment::new(1);
    let mut service = deployment.start("--window all");
    let expected_lines = [
        "# TYPE edgeprint_commit_latency_seconds histogram",
        "\nedgeprint_commit_latency_seconds_bucket{le=\"5\"} 0\n",
    ];
    assert_says(&service.get("/metrics"), &expected_lines);

    deployment.edges.send(payments(1).into_iter().map(Payment::json));
    service.await_metric("commit_latency_seconds_bucket{le=\"+Inf\"}", 1);
    wait_until("the gauge", || {
        service.get("/metrics").contains("# TYPE edgeprint_latency_seconds gauge").then_some(())
    });
}
