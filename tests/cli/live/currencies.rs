//! The one currency of a service that has no rates.

use std::ops::Range;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::Deployment;
use crate::support::assert_says;
use crate::support::traffic::START;

fn create_payments(currency: &str, numbers: Range<i64>) -> impl Iterator<Item = Value> {
    numbers.map(move |number| json!({ "src": number, "dst": "shop", "timestamp": START + number, "amount": 8, "currency": currency }))
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn stray_first_currency_is_rejected() {
    let live = Deployment::new(1);
    live.edges.send(create_payments("JPY", 0..1).chain(create_payments("EUR", 1..101)));
    assert_says(&live.sandbox.succeed("check"), &["Rejected  1\n", "the currency is \"JPY\""]);
    assert_says(&live.catch_up("--window 1d"), &["Events    100 ", "Rejected  1\n", "the currency is \"JPY\""]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn stray_currency_after_a_restart_is_rejected() {
    let live = Deployment::new(1);
    live.edges.send(create_payments("EUR", 0..50));
    live.catch_up("--window 1d");
    let mut service = live.start("--window 1d");
    live.edges.send(create_payments("JPY", 50..51));
    service.await_metric("rejected_total{cause=\"unknown_currency\"}", 1);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn majority_in_another_currency_stops_the_service_unconsumed() {
    for (first_count, later_count) in [(1, 3), (200, 50)] {
        let live = Deployment::new(2);
        let mut service = live.start("--window 1d");
        live.edges.send(create_payments("JPY", 0..first_count));
        service.await_metric("events_total", first_count as usize);
        live.edges.send(create_payments("EUR", first_count..first_count + later_count));
        assert_says(&service.fail(), &["another currency than JPY, such as EUR", "--rates"]);
        assert_says(&live.sandbox.fail("run --out live --window 1d"), &["--rates"]);

        live.sandbox.write("rates.csv", "currency,rate\nJPY,1\nEUR,160\n");
        let events = format!("Events    {} ", first_count + later_count);
        assert_says(&live.catch_up("--window 1d --rates rates.csv"), &[&events, "Rejected  0"]);
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn slow_traffic_after_one_first_message_in_another_currency_loses_nothing() {
    let live = Deployment::new(1);
    let mut service = live.start("--window 1d");
    live.edges.send(create_payments("JPY", 0..1));
    service.await_metric("events_total", 1);
    live.edges.send(create_payments("EUR", 1..2));
    // For longer than a decision waits for more events.
    thread::sleep(Duration::from_secs(4));
    live.edges.send(create_payments("EUR", 2..3));
    assert_says(&service.fail(), &["--rates"]);
    live.sandbox.write("rates.csv", "currency,rate\nJPY,1\nEUR,160\n");
    assert_says(&live.catch_up("--window 1d --rates rates.csv"), &["Events    3 ", "Rejected  0"]);
}
