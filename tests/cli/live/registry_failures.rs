//! Registry errors: those about one schema reject its messages, and those about the registry reject nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::Deployment;
use super::mock_registry::{
    MockRegistry, PLAIN_EDGE, Response, assert_rejected_alone, build_error, build_json_schema, frame_message,
};
use super::wire::registry;
use crate::support::{assert_says, wait_until};

const SCHEMA_PATH: &str = "/schemas/ids/1";

/// More than the retries, the probe and the final attempt that precede a rejection.
const REQUESTS_PAST_RETRIES: usize = 14;

/// Checks that a message of schema 1 is rejected with `expected_detail`.
#[track_caller]
fn assert_schema_is_refused(registry: &MockRegistry, expected_detail: &str) {
    let rejection = assert_rejected_alone(&registry.format_options(), frame_message(1, PLAIN_EDGE));
    assert_says(&rejection.to_string(), &["no_schema", expected_detail]);
}

fn start_registry_with_schema(response: Response) -> MockRegistry {
    MockRegistry::start(move |path| (path == SCHEMA_PATH).then(|| response.clone()))
}

/// Checks that a message of schema 1 is waited for while the registry responds as `respond` does, and is then read.
#[track_caller]
fn assert_outage_is_waited_for(respond: fn(&str) -> Option<Response>) {
    let (deployment, has_recovered) = (Deployment::new(1), Arc::new(AtomicBool::new(false)));
    let registry = MockRegistry::start({
        let has_recovered = has_recovered.clone();
        move |path| if has_recovered.load(Ordering::Relaxed) { Some(build_json_schema()) } else { respond(path) }
    });
    deployment.edges.send_bytes([frame_message(1, PLAIN_EDGE)]);
    let mut service = deployment.sandbox.spawn(&format!("run --out live {}", registry.format_options()));
    wait_until("the retries", || {
        assert!(!service.get("/metrics").contains("edgeprint_rejected_total{"));
        (registry.get_request_count() >= REQUESTS_PAST_RETRIES).then_some(())
    });
    assert_says(&service.await_readiness("503"), &["waiting for the schema registry"]);
    has_recovered.store(true, Ordering::Relaxed);
    service.await_metric("events_total", 1);
    assert_says(&service.signal("TERM").succeed(), &["Rejected  0"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn schema_id_above_i32_max_is_rejected() {
    let options = format!("--window all --schema-registry {}", registry());
    let rejection = assert_rejected_alone(&options, b"\x00\x80\x00\x00\x01".into());
    assert_says(&rejection.to_string(), &["no_schema", "schema 2147483649, which the registry does not have"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn error_status_for_one_schema_rejects_its_message() {
    for (status, error_code) in [(403, 40301), (422, 42201), (500, 50001)] {
        let registry = start_registry_with_schema(build_error(status, error_code));
        assert_schema_is_refused(&registry, &format!("status {status}"));
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn malformed_response_for_one_schema_rejects_its_message() {
    assert_schema_is_refused(&start_registry_with_schema((200, json!({ "schema": null }))), "invalid response");
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn oversized_response_for_one_schema_rejects_its_message() {
    let registry = start_registry_with_schema((200, json!({ "schema": " ".repeat(11 << 20) })));
    assert_schema_is_refused(&registry, "limit");
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn error_status_for_a_reference_rejects_the_message() {
    let references = json!([{ "name": "party", "subject": "", "version": 1 }]);
    let registry = MockRegistry::start(move |path| match path {
        SCHEMA_PATH => Some((200, json!({ "schema": "\"null\"", "references": references }))),
        _ => Some(build_error(404, 0)),
    });
    assert_schema_is_refused(&registry, "status 404");
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn wrong_url_is_waited_for() {
    assert_outage_is_waited_for(|_| Some(build_error(404, 0)));
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn internal_error_for_every_schema_is_waited_for() {
    assert_outage_is_waited_for(|_| Some(build_error(500, 50001)));
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn rate_limit_is_waited_for_even_if_other_requests_succeed() {
    assert_outage_is_waited_for(|path| (path == SCHEMA_PATH).then(|| build_error(429, 0)));
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn transient_error_for_one_schema_rejects_nothing() {
    let (deployment, attempt_count) = (Deployment::new(1), AtomicUsize::new(0));
    let respond = move || match attempt_count.fetch_add(1, Ordering::Relaxed) {
        0..3 => build_error(500, 50001),
        _ => build_json_schema(),
    };
    let registry = MockRegistry::start(move |path| (path == SCHEMA_PATH).then(&respond));
    deployment.edges.send_bytes([frame_message(1, PLAIN_EDGE)]);
    assert_says(&deployment.catch_up(&registry.format_options()), &["Events    1 ", "Rejected  0"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn forbidden_status_for_every_schema_stops_the_service() {
    let (deployment, registry) = (Deployment::new(1), MockRegistry::start(|_| Some(build_error(403, 40301))));
    deployment.edges.send_bytes([frame_message(1, PLAIN_EDGE)]);
    let output = deployment.sandbox.fail(&format!("run --out live --until-end {}", registry.format_options()));
    assert_says(&output, &["status 403", "basic.auth.user.info"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn messages_of_one_absent_schema_share_requests() {
    let (deployment, registry, message_count) = (Deployment::new(1), MockRegistry::start(|_| None), 5000);
    deployment.edges.send_bytes(vec![frame_message(1, PLAIN_EDGE); message_count]);
    deployment.edges.send_bytes([PLAIN_EDGE.into()]);
    assert_says(&deployment.catch_up(&registry.format_options()), &["Events    1 ", "Rejected  5,000"]);
    assert!(registry.get_request_count() < message_count / 10, "{} requests", registry.get_request_count());
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn results_are_committed_during_a_flood_of_distinct_absent_schemas() {
    let (deployment, message_count) = (Deployment::new(1), 1000);
    let registry = MockRegistry::start(|_| {
        thread::sleep(Duration::from_millis(250));
        None
    });
    deployment.edges.send_bytes((1..=message_count).map(|id| frame_message(id, PLAIN_EDGE)));
    let mut service = deployment.sandbox.spawn(&format!("run --out live {}", registry.format_options()));
    wait_until("a rejection", || service.get("/metrics").contains("edgeprint_rejected_total{").then_some(()));
    assert!(registry.get_request_count() < message_count as usize);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn schema_registered_after_a_rejection_is_used() {
    let (deployment, is_registered) = (Deployment::new(1), AtomicBool::new(false));
    let registry = MockRegistry::start(move |_| is_registered.swap(true, Ordering::Relaxed).then(build_json_schema));
    deployment.edges.send_bytes(vec![frame_message(1, PLAIN_EDGE); 2]);
    assert_says(&deployment.catch_up(&registry.format_options()), &["Events    1 ", "Rejected  1"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn error_for_the_schema_of_most_traffic_is_waited_for() {
    let (deployment, has_recovered) = (Deployment::new(1), Arc::new(AtomicBool::new(false)));
    let registry = MockRegistry::start({
        let has_recovered = has_recovered.clone();
        let respond =
            move || if has_recovered.load(Ordering::Relaxed) { build_json_schema() } else { build_error(500, 50001) };
        move |path| (path == SCHEMA_PATH).then(&respond)
    });
    deployment.edges.send_bytes(vec![frame_message(1, PLAIN_EDGE); 1000]);
    let mut service = deployment.sandbox.spawn(&format!("run --out live {}", registry.format_options()));
    service.await_metric("rejected_total{cause=\"no_schema\"}", 3);
    assert_says(&service.await_readiness("503"), &["waiting for the schema registry"]);
    has_recovered.store(true, Ordering::Relaxed);
    service.await_metric("events_total", 997);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn every_message_of_an_unprocessable_schema_is_rejected() {
    let (deployment, registry) = (Deployment::new(1), start_registry_with_schema(build_error(422, 42201)));
    deployment.edges.send_bytes(vec![frame_message(1, PLAIN_EDGE); 100]);
    deployment.edges.send_bytes([PLAIN_EDGE.into()]);
    assert_says(&deployment.catch_up(&registry.format_options()), &["Events    1 ", "Rejected  100\n"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn unprocessable_schema_is_rejected_after_the_limit_of_transient_refusals() {
    let registry = MockRegistry::start(|path| match path {
        SCHEMA_PATH => Some(build_error(500, 50001)),
        "/schemas/ids/2" => Some(build_error(422, 42201)),
        _ => None,
    });
    let deployment = Deployment::new(1);
    deployment.edges.send_bytes([1, 1, 1, 2].map(|id| frame_message(id, PLAIN_EDGE)));
    deployment.edges.send_bytes([PLAIN_EDGE.into()]);
    assert_says(&deployment.catch_up(&registry.format_options()), &["Events    1 ", "Rejected  4\n"]);
}
