//! A stall is visible, and the service recovers from it by itself.

use std::thread;
use std::time::Duration;

use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use crate::support::traffic::{self, payments};
use crate::support::{Process, Sandbox, assert_says, wait_until};

/// Starts a service that has scored the ten events of `log.csv`, on a cluster that can be made to return errors.
fn start_on_mock_cluster() -> (MockCluster<'static, DefaultProducerContext>, Sandbox, Process) {
    let cluster = MockCluster::new(1).unwrap();
    for topic in ["edges", "scores", "alerts-edgeprint-state"] {
        cluster.create_topic(topic, 1, 1).unwrap();
    }
    let mut sandbox = Sandbox::new();
    sandbox.set("EDGEPRINT_BROKERS", &cluster.bootstrap_servers());
    sandbox.write("log.csv", traffic::csv(&payments(10)));
    let topics = "--edges-topic edges --alerts-topic alerts --scores-topic scores";
    let mut service = sandbox.spawn(&format!("run --out out {topics} --listen 127.0.0.1:0 --window all"));
    service.await_readiness("200");
    sandbox.succeed("publish log.csv --topic edges");
    service.await_metric("events_total", 10);
    (cluster, sandbox, service)
}

#[test]
fn consumer_that_fetches_nothing_is_replaced_and_fails_the_liveness_check() {
    let (cluster, sandbox, mut service) = start_on_mock_cluster();
    cluster.request_errors(RDKafkaApiKey::Fetch, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR; 100_000]);
    sandbox.succeed("publish log.csv --topic edges");
    let answer = wait_until("/health to fail", || Some(service.get("/health")).filter(|it| it.contains(" 503 ")));
    assert_says(&answer, &["topic edges, partition 0: no message fetched"]);
    assert_says(&service.output(), &["reconnecting"]);

    cluster.clear_request_errors(RDKafkaApiKey::Fetch);
    service.await_readiness("200");
    assert_says(&service.get("/health"), &["200 OK"]);
    service.await_metric("events_total", 20);
}

#[test]
fn lag_counts_events_whose_results_are_not_committed() {
    let (cluster, sandbox, mut service) = start_on_mock_cluster();
    cluster
        .request_errors(RDKafkaApiKey::EndTxn, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_CONCURRENT_TRANSACTIONS; 100_000]);
    sandbox.succeed("publish log.csv --topic edges");
    service.await_metric("lag_records{topic=\"edges\"}", 10);
    // The events have long been read by the next probes.
    thread::sleep(Duration::from_secs(3));
    assert_says(&service.get("/metrics"), &["\nedgeprint_lag_records{topic=\"edges\"} 10\n"]);

    cluster.clear_request_errors(RDKafkaApiKey::EndTxn);
    service.await_metric("lag_records{topic=\"edges\"}", 0);
}
