//! A topic's fields are mapped from its first messages, as a file's are from its header.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::Deployment;
use crate::support::traffic::START;
use crate::support::{assert_says, column};

fn create_transfer(number: i64) -> Value {
    json!({ "from_address": "a", "to_address": number, "value": 500 + number, "ts": START + number })
}

fn get_event_column(live: &Deployment, name: &str) -> Vec<String> {
    column(&live.sandbox.table("live/events"), name)
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn usual_names_are_read_as_in_a_file() {
    for live in Deployment::alone_and_shared(2) {
        // In a cluster only the second process has any messages to sample.
        live.edges.send_to([
            (1, "{oops".into()),
            (1, create_transfer(0).to_string()),
            (1, create_transfer(1).to_string()),
        ]);
        live.labels.send([json!({ "account": "a", "isFraud": 1 })]);
        let output = live.catch_up("--window 1d");
        assert_says(&output, &["timestamp=ts,amount=value", "Labels    1, of which 0", "Rejected  1"]);
        assert_eq!(get_event_column(&live, "amount"), ["500.0", "501.0"]);
        assert_eq!(get_event_column(&live, "timestamp"), ["2023-11-14T22:13:20Z", "2023-11-14T22:13:21Z"]);
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn misspelt_column_is_refused_and_can_be_corrected() {
    let live = Deployment::new(2);
    let service = live.start("--window 1d --columns amount=valeu");
    live.edges.send([0, 1].map(create_transfer));
    assert_says(&service.fail(), &["--columns gives amount=valeu", "\"value\""]);
    assert_says(&live.sandbox.fail("check --columns timestamp=booked"), &["timestamp=booked", "\"ts\""]);
    assert_says(&live.catch_up("--window 1d --columns amount=value"), &["Events    2 ", "Rejected  0"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn topic_with_no_sender_is_refused_without_being_consumed() {
    let live = Deployment::new(1);
    live.edges.send([json!({ "buyer": "a", "dst": "b" })]);
    assert_says(&live.sandbox.fail("run --out live --window 1d"), &["no column for the sender", "--columns src=buyer"]);
    assert_says(&live.catch_up("--window 1d --columns src=buyer"), &["Events    1 ", "Rejected  0"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn mapping_survives_a_crash_and_a_checkpoint() {
    let live = Deployment::new(1);
    live.edges.send([create_transfer(0)]);
    let mut service = live.start("--window 1d");
    service.await_metric("events_total", 1);
    service.signal("KILL").wait();
    assert_says(&live.sandbox.fail("run --out live --window 1d --columns amount=ts"), &["mapped with --columns \"\""]);
    for number in [1, 2] {
        // A new mapping would prefer the field's own name.
        let mut transfer = create_transfer(number);
        transfer["amount"] = 7.into();
        live.edges.send([transfer]);
        live.catch_up("--window 1d");
    }
    assert_eq!(get_event_column(&live, "amount"), ["500.0", "501.0", "502.0"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn optional_fields_may_first_appear_later() {
    let (live, options) = (Deployment::new(1), "--window 1d --columns status=state --shared device --shared-in-clear");
    live.edges.send([json!({ "id": "p", "src": "a", "dst": "b" })]);
    live.catch_up(options);
    live.edges.send([
        json!({ "id": "q", "src": "a", "dst": "b", "Value": 9, "state": "failed", "device": "phone" }),
        json!({ "id": "r", "refund_of": "p" }),
    ]);
    live.catch_up(options);
    let events = live.sandbox.table("live/events");
    assert_eq!(
        json!([events[1]["amount"], events[1]["declined"], events[1]["shared"]]),
        json!([9.0, true, ["device:phone"]])
    );
    assert_eq!(events[2]["reverses"], "p");
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn id_beside_a_transaction_is_not_the_labelled_node() {
    let live = Deployment::new(1);
    live.edges.send([json!({ "id": "p", "src": "a", "dst": "b" })]);
    live.labels.send([json!({ "id": "b", "transaction": "p", "label": 1 })]);
    live.catch_up("--window 1d");
    assert_eq!(crate::payments::labelled(&live.sandbox, "live"), ["account a"]);
    live.labels.send([json!({ "account": "b", "label": 0 })]);
    assert_says(&live.catch_up("--window 1d"), &["Labels    2,", "Rejected  0"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn minority_names_are_read_and_do_not_decide_the_mapping() {
    let live = Deployment::new(1);
    let own_names = json!({ "src": "a", "dst": "b", "amount": 7, "timestamp": START + 3 });
    let heartbeat = json!({ "event": "ping", "time": 1 });
    live.edges.send([heartbeat].into_iter().chain([0, 1, 2].map(create_transfer)).chain([own_names]));
    assert_says(&live.catch_up("--window 1d"), &["timestamp=ts,amount=value", "1 no_endpoint", "Rejected  1"]);
    assert_eq!(get_event_column(&live, "amount"), ["500.0", "501.0", "502.0", "7.0"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn spare_column_with_a_usual_name_is_not_a_fallback() {
    let live = Deployment::new(1);
    live.edges.send([json!({ "src": "a", "dst": "b", "amount": 7, "weight": 3 })]);
    live.catch_up("--window 1d");
    live.edges.send([json!({ "src": "a", "dst": "b", "weight": 3 })]);
    live.catch_up("--window 1d");
    assert_eq!(get_event_column(&live, "amount"), ["7.0", "0.0"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn test_messages_on_new_topics_stop_nothing() {
    let (live, test_message) = (Deployment::new(1), json!({ "type": "test", "ok": true }));
    live.labels.send([&test_message]);
    live.edges.send([&test_message]);
    let mut service = live.start("--window 1d");
    service.await_metric("rejected_total{cause=\"no_node\"}", 1);
    // For longer than a conclusive sample waits.
    thread::sleep(Duration::from_secs(2));
    live.edges.send([create_transfer(0)]);
    service.await_metric("events_total", 1);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn reversal_with_no_parties_may_be_the_first_message() {
    let live = Deployment::new(1);
    live.edges.send([json!({ "id": "r", "reverses": "p", "amount": 5 })]);
    assert_says(&live.catch_up("--window 1d --columns src=payer,dst=payee"), &["Events    1 ", "Rejected  0"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn test_message_among_heartbeats_does_not_block_the_topic() {
    let live = Deployment::new(1);
    live.edges.send([json!({ "type": "test", "ok": true })]);
    live.edges.send(vec![json!({ "ping": 1 }); 1500]);
    live.edges.send([create_transfer(0)]);
    let mut service = live.start("--window 1d");
    service.await_metric("events_total", 1);
    service.signal("TERM").succeed();
    assert_eq!(get_event_column(&live, "amount"), ["500.0"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn slow_labels_with_no_known_key_stop_the_service() {
    let (live, label) = (Deployment::new(1), json!({ "customer": "a", "outcome": 1 }));
    let mut service = live.start("--window 1d");
    for rejected_count in 1..=4 {
        live.labels.send([&label]);
        service.await_metric("rejected_total{cause=\"no_node\"}", rejected_count);
    }
    live.labels.send([&label]);
    assert_says(&service.fail(), &["no column for the node", "\"customer\""]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn own_name_wins_over_a_commoner_usual_name_beside_it() {
    let live = Deployment::new(1);
    let create_message = |number| match number {
        0 => json!({ "src": "a", "dst": "b", "weight": 3, "amount": 7 }),
        _ => json!({ "src": "a", "dst": "b", "weight": 3 }),
    };
    live.edges.send((0..3).map(create_message));
    live.catch_up("--window 1d");
    assert_eq!(get_event_column(&live, "amount"), ["7.0", "3.0", "3.0"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn edge_with_unknown_keys_after_heartbeats_stays_unconsumed() {
    let live = Deployment::new(1);
    live.edges.send(vec![json!({ "ping": 1 }); 3]);
    live.edges.send([json!({ "left": "a", "right": "b" })]);
    let mut service = live.start("--window 1d");
    service.await_metric("rejected_total{cause=\"no_endpoint\"}", 3);
    // Longer than the sampling of a conclusive message takes.
    thread::sleep(Duration::from_secs(2));
    service.signal("TERM").succeed();
    live.catch_up("--window 1d --columns src=left,dst=right");
    assert_eq!(get_event_column(&live, "src"), ["a"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn check_rejects_a_few_test_labels_as_the_service_does() {
    let live = Deployment::new(1);
    live.edges.send([create_transfer(0)]);
    live.labels.send(vec![json!({ "type": "test", "ok": true }); 3]);
    assert_says(&live.sandbox.fail("check"), &["3 of 4 records were rejected"]);
}
