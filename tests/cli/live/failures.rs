//! When Kafka is absent, or lacks what is asked of it.

use std::net::TcpListener;

use rdkafka::mocking::MockCluster;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use super::Deployment;
use crate::support::traffic::{self, payments};
use crate::support::{Sandbox, assert_says};

const RUN: &str = "run --out out --edges-topic edges --alerts-topic alerts --listen 127.0.0.1:0";

fn with_brokers(brokers: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(10)));
    sandbox.set("EDGEPRINT_BROKERS", brokers);
    sandbox
}

#[test]
fn a_broker_that_never_answers_is_named() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let sandbox = with_brokers(&address);
    for command in [&format!("{RUN} --window all"), "publish log.csv --topic edges"] {
        let output = sandbox.fail(&format!("{command} --broker-timeout 300ms"));
        assert_says(&output, &["no Kafka broker answered", &address, "--brokers"]);
    }
    assert!(!sandbox.path("out").exists());
}

#[test]
fn run_refuses_settings_that_cannot_work() {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("edges", 1, 1).unwrap();
    let sandbox = with_brokers(&cluster.bootstrap_servers());
    assert_says(&sandbox.fail(RUN), &["--window"]);
    assert_says(&sandbox.fail(&format!("{RUN} --window all --scores-topic edges")), &["both read and written"]);
    assert_says(&sandbox.fail(&format!("{RUN} --window all --columns src=1")), &["no positions"]);

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let on_taken = RUN.replace("127.0.0.1:0", &taken.local_addr().unwrap().to_string());
    assert_says(&sandbox.fail(&format!("{on_taken} --window all")), &["in use", "--listen"]);
}

#[test]
fn a_partition_that_has_no_leader_yet_is_waited_for() {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("edges", 1, 1).unwrap();
    let sandbox = with_brokers(&cluster.bootstrap_servers());
    sandbox.succeed("publish log.csv --topic edges");
    cluster.create_topic("alerts-edgeprint-state", 1, 1).unwrap();
    let not_leader = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION;
    cluster.request_errors(RDKafkaApiKey::ListOffsets, &[not_leader; 4]);
    assert_says(&sandbox.succeed(&format!("{RUN} --window all --until-end --broker-timeout 5s")), &["Events    10 "]);
}

#[test]
fn a_message_that_is_refused_is_an_error() {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("edges", 1, 1).unwrap();
    cluster.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED]);
    let output = with_brokers(&cluster.bootstrap_servers()).fail("publish log.csv --topic edges");
    assert_says(&output, &["topic edges", "authorization failed"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_missing_topic_is_named() {
    let output = Deployment::new(1).sandbox.fail("run --out live --window all --edges-topic never-made");
    assert_says(&output, &["topic never-made does not exist"]);
}
