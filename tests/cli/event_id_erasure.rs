//! `forget` on event ids that are made from a party's id.

use std::fs;

use serde_json::{Value, json};

use crate::erasure::{assert_gone, holders};
use crate::support::traffic::{START, payments};
use crate::support::{Sandbox, column};

pub const OPTIONS: &str = "--threshold 0 --transactions --window 30d --tick-events 8";

/// Returns payments in which `party` is the most active account. `id_format` has `{src}` and `{index}` placeholders.
///
/// The last is from `party` to an account whose latest event it therefore remains.
pub fn create_records(party: &str, id_format: &str) -> Vec<Value> {
    let get_name = |number: i64| if number == 0 { party.into() } else { format!("c{number}") };
    let mut pairs: Vec<_> = payments(300).iter().map(|payment| [payment.src, payment.dst].map(get_name)).collect();
    pairs.push([party.into(), "payee".into()]);
    let create_record = |([src, dst], index): ([String; 2], i64)| {
        let id = id_format.replace("{src}", &src).replace("{index}", &index.to_string());
        json!({ "id": id, "src": src, "dst": dst, "timestamp": START + index, "amount": 10 })
    };
    pairs.into_iter().zip(0..).map(create_record).collect()
}

/// Returns a partial reversal of the payment `id` that names no parties, `offset` seconds after the first payment.
pub fn create_reversal(id: &str, offset: i64) -> Value {
    json!({ "id": format!("{id}-refund"), "reverses": id, "timestamp": START + offset, "amount": 1 })
}

fn replay(sandbox: &Sandbox, records: &[Value], options: &str) {
    sandbox.write("log.jsonl", records.iter().map(|record| format!("{record}\n")).collect::<String>());
    sandbox.succeed(&format!("replay log.jsonl {OPTIONS} --checkpoint --out out {options}"));
}

/// Returns the event ids in each table, except those in rows of `party`.
fn read_event_ids(sandbox: &Sandbox, party: &str) -> [Vec<String>; 5] {
    ["events", "transactions", "scores", "alerts", "final.parquet"].map(|table| {
        let mut rows = sandbox.table(&format!("out/{table}"));
        rows.retain(|row| row["node"] != party);
        column(&rows, if rows[0]["id"].is_null() { "event_id" } else { "id" })
    })
}

#[test]
fn forget_removes_party_id_from_its_event_ids() {
    for party in ["alice77", "zed"] {
        for id_format in ["{src}-{index}", "tx_{src}_{index}", "tx{src}{index}"] {
            let (sandbox, mut records) = (Sandbox::new(), create_records(party, id_format));
            let last_id = records[300]["id"].as_str().unwrap().to_owned();
            records.push(create_reversal(&last_id, 400));
            replay(&sandbox, &records, "");
            for entry in ["events", "transactions", "scores", "alerts", "final.parquet", "state"] {
                assert!(!holders(&sandbox.path("out").join(entry), &last_id).is_empty(), "{entry}");
            }
            let expected = read_event_ids(&sandbox, party)
                .map(|ids| Vec::from_iter(ids.iter().map(|id| id.replace(party, "[erased]"))));
            sandbox.succeed(&format!("forget {party} --out out"));
            assert_eq!(read_event_ids(&sandbox, party), expected);
            // Three bytes alone could occur by chance among the floats.
            assert_gone(&sandbox.path("out"), if party.len() > 3 { party } else { &last_id });
        }
    }
}

#[test]
fn forget_keeps_default_event_ids_that_contain_numeric_party_id() {
    let (sandbox, mut records) = (Sandbox::new(), create_records("7", ""));
    records.iter_mut().for_each(|record| drop(record.as_object_mut().unwrap().remove("id")));
    replay(&sandbox, &records, "");
    let expected = read_event_ids(&sandbox, "7");
    sandbox.succeed("forget 7 --out out");
    assert_eq!(read_event_ids(&sandbox, "7"), expected);
}

#[test]
fn forget_keeps_event_ids_of_party_with_similar_id() {
    let (sandbox, mut records) = (Sandbox::new(), create_records("alice771", "{src}-{index}"));
    records.push(json!({ "id": "own", "src": "alice77", "dst": "c1", "timestamp": START + 400 }));
    replay(&sandbox, &records, "");
    let expected = read_event_ids(&sandbox, "alice77");
    sandbox.succeed("forget alice77 --out out");
    assert_eq!(read_event_ids(&sandbox, "alice77"), expected);
    assert!(holders(&sandbox.path("out/state"), "[erased]").is_empty());
}

#[test]
fn forget_redacts_event_ids_whose_events_have_expired() {
    let sandbox = Sandbox::new();
    replay(&sandbox, &create_records("alice77", "tx{src}{index}"), "");
    fs::remove_file(sandbox.path("out/events/part-000000000001.parquet")).unwrap();
    sandbox.succeed("forget alice77 --out out");
    assert_gone(&sandbox.path("out"), "alice77");
}

#[test]
fn forget_removes_pending_label_on_own_transaction() {
    let sandbox = Sandbox::new();
    sandbox.write("labels.csv", format!("transaction,label,timestamp\nalice77-300,1,{}\n", START + 9999));
    replay(&sandbox, &create_records("alice77", "{src}-{index}"), "--labels labels.csv");
    sandbox.succeed("forget alice77 --out out");
    assert_gone(&sandbox.path("out"), "alice77");
}

#[test]
fn forget_scrubs_rejected_reversal_of_own_transaction() {
    let (sandbox, mut records) = (Sandbox::new(), create_records("alice77", "tx{src}-{index}"));
    records.push(json!({ "id": "refund", "reverses": "txalice77-300", "timestamp": "never" }));
    replay(&sandbox, &records, "");
    assert!(!holders(&sandbox.path("out/rejected"), "alice77").is_empty());
    sandbox.succeed("forget alice77 --out out");
    assert_gone(&sandbox.path("out"), "alice77");
}

#[test]
fn forget_redacts_reversal_that_waits_for_its_payment() {
    let (sandbox, mut records) = (Sandbox::new(), create_records("alice77", "{src}-{index}"));
    records.push(create_reversal("alice77-999", 400));
    replay(&sandbox, &records, "");
    sandbox.succeed("forget alice77 --out out");
    assert_gone(&sandbox.path("out"), "alice77");
}

/// Replays `records`, forgets `alice77`, and replays them again with a reversal of the payment `reversed_id`.
fn replay_reversal_after_erasure(mut records: Vec<Value>, reversed_id: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    replay(&sandbox, &records, "");
    sandbox.succeed("forget alice77 --out out");
    records.push(create_reversal(reversed_id, 400));
    replay(&sandbox, &records, "--overwrite");
    sandbox
}

#[test]
fn replay_rejects_reversal_of_forgotten_payment() {
    let sandbox = replay_reversal_after_erasure(create_records("alice77", "tx{src}{index}"), "txalice77300");
    assert_gone(&sandbox.path("out"), "alice77");
}

#[test]
fn replay_accepts_reversal_for_party_with_similar_id() {
    let sandbox = replay_reversal_after_erasure(create_records("alice771", "{src}-{index}"), "alice771-300");
    assert_eq!(sandbox.table("out/events").last().unwrap()["reverses"], "alice771-300");
}
