//! What a service rejects, and what it keeps of that.

use serde_json::json;

use super::Deployment;
use crate::support::{assert_says, column};

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn dead_letters_hold_only_mapped_fields() {
    let live = Deployment::new(1);
    let message = json!({ "src": "a", "dst": "b", "amount": "lots", "pan": "4111", "holder": "Ann" }).to_string();
    live.edges.send([&message[..], r#"{"pan": "4111", "#]);
    live.catch_up("--window 1d");
    let letters = Vec::from_iter(live.dead_letters.read().into_iter().map(|(_, letter)| letter));
    assert_eq!(column(&letters, "bytes"), [r#"{"amount":"lots","dst":"b","src":"a"}"#, r#"{"***": "****", "#]);
    assert_eq!(live.sandbox.table("live/rejected"), letters);

    live.edges.send([&message]);
    live.catch_up("--window 1d --keep-rejected-records");
    assert_eq!(live.dead_letters.read()[2].1["bytes"], message);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn message_with_an_unknown_status_is_rejected() {
    let live = Deployment::new(1);
    live.edges.send(["Voided", "pending"].map(|status| json!({ "src": "a", "dst": "b", "status": status })));
    assert_says(&live.catch_up("--window 1d"), &["1 bad_status", "\"pending\"", "--approved or --declined"]);
    assert_eq!(column(&live.sandbox.table("live/events"), "declined"), ["true"]);
}
