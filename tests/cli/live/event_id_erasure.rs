//! `forget` on a service whose event ids are made from a party's id.

use serde_json::json;

use super::Deployment;
use crate::erasure::{assert_gone, holders};
use crate::event_id_erasure::{OPTIONS, create_records, create_reversal};
use crate::support::by_node;
use crate::support::traffic::START;

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn rows_written_after_erasure_have_redacted_event_ids() {
    for live in Deployment::alone_and_shared(1) {
        // This id is too short for the heuristic, so every process needs the index.
        let mut records = create_records("zed", "tx{src}{index}");
        let payees = Vec::from_iter((0..200).map(|index| format!("payee{index}")));
        records.extend(payees.iter().map(
            |payee| json!({ "id": format!("txzed{payee}"), "src": "zed", "dst": payee, "timestamp": START + 400 }),
        ));
        live.edges.send(&records);
        let mut service = live.start(OPTIONS);
        service.await_metric("events_total", records.len());
        live.sandbox.succeed("forget zed --kind account --out live");
        service.await_readiness("200");
        service.signal("TERM").succeed();
        let event_ids = by_node(&live.sandbox.table("live/final.parquet"), &["event_id"]);
        payees.iter().for_each(|payee| assert_eq!(event_ids[payee], [format!("tx[erased]{payee}")]));
        assert_gone(&live.sandbox.path("live"), "txzed");
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn outbox_has_redacted_event_ids() {
    let live = Deployment::new(1);
    live.edges.send(create_records("alice77", "{src}-{index}"));
    let mut service = live.start(OPTIONS);
    service.await_metric("events_total", 301);
    service.signal("KILL").wait();
    live.sandbox.succeed("forget alice77 --out live");
    assert_gone(&live.sandbox.path("live"), "alice77");
    let redacted_files = holders(&live.sandbox.path("live/state"), "[erased]-");
    assert!(redacted_files.iter().any(|path| path.extension().unwrap() == "outbox"));
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn service_rejects_reversal_of_forgotten_payment() {
    let live = Deployment::new(1);
    live.edges.send(create_records("alice77", "{src}-{index}"));
    live.catch_up(OPTIONS);
    live.sandbox.succeed("forget alice77 --out live");
    live.edges.send([create_reversal("alice77-300", 400)]);
    live.catch_up(OPTIONS);
    assert_gone(&live.sandbox.path("live"), "alice77");
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn history_does_not_restore_event_ids_of_forgotten_party() {
    let live = Deployment::new(1);
    let log: String = create_records("zed", "tx{src}{index}").iter().map(|record| format!("{record}\n")).collect();
    live.sandbox.write("log.jsonl", log);
    live.sandbox.succeed(&format!("replay log.jsonl {OPTIONS} --checkpoint --out history"));
    let options = format!("{OPTIONS} --from history --overwrite");
    live.catch_up(&options);
    live.sandbox.succeed("forget zed --kind account --out live");
    live.catch_up(&options);
    assert_gone(&live.sandbox.path("live"), "txzed");
}
