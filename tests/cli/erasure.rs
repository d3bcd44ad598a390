//! `forget` on the folders of replays.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::page::Site;
use crate::support::traffic::{self, payments};
use crate::support::{Row, Sandbox, assert_says, column, read_table};

/// A confirmed customer who deals with many.
pub const PARTY: &str = "mallory-1";
/// The options under which [`records`] are read.
pub const OPTIONS: &str = "--src-kind customer --shared device --threshold 0 --transactions --window 30d";
const REPLAY: &str = "replay log.jsonl --labels labels.csv --out out";

/// Payments from customers to customers and to shops, of which each has a customer's number. Pairs share a device.
pub fn records(count: usize) -> Vec<Value> {
    let name = |number: i64| if number == 0 { PARTY.into() } else { format!("c{number}") };
    let record = |(payment, number): (traffic::Payment, usize)| {
        let is_to_shop = number % 4 == 0 && payment.dst != 0;
        json!({
            "id": format!("t{number}"),
            "src": name(payment.src),
            "dst": name(payment.dst),
            "dst_kind": if is_to_shop { "shop" } else { "customer" },
            "timestamp": payment.time,
            "amount": payment.amount(),
            "device": format!("Phone {}", payment.src / 2),
            "declined": number % 9 == 0,
        })
    };
    payments(count).into_iter().zip(0..).map(record).collect()
}

/// A sandbox with a log of [`records`], two of which are broken, and labels.
pub fn with_log() -> Sandbox {
    let sandbox = Sandbox::new();
    let log: String = records(1500).iter().map(|record| format!("{record}\n")).collect();
    let broken =
        ["mallory\\u002d1", "c7"].map(|src| format!("{{\"src\": \"{src}\", \"dst\": \"c5\", \"timestamp\": \"?\"}}\n"));
    sandbox.write("log.jsonl", log + &broken.concat());
    sandbox.write("labels.csv", format!("node,label\nc1,1\n{PARTY},1\nc10,0\n"));
    sandbox
}

/// The files under `folder` that hold `text`, as they stand or once they are decoded.
pub fn holders(folder: &Path, text: &str) -> Vec<PathBuf> {
    let holds = |path: &PathBuf| {
        let bytes = fs::read(path).unwrap_or_default();
        let decoded = if bytes.len() > 4 && bytes.ends_with(b"PAR1") {
            json!(read_table(path)).to_string()
        } else {
            String::new()
        };
        decoded.contains(text) || memchr::memmem::find(&bytes, text.as_bytes()).is_some()
    };
    WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .map(|entry| entry.into_path())
        .filter(holds)
        .collect()
}

#[track_caller]
pub fn assert_gone(folder: &Path, text: &str) {
    assert_eq!(holders(folder, text), [] as [PathBuf; 0]);
}

/// Checks that [`PARTY`] is in each of these entries of `folder`, so that its going will mean something.
#[track_caller]
pub fn assert_held_in(folder: &Path, entries: &[&str]) {
    for entry in entries {
        assert!(!holders(&folder.join(entry), PARTY).is_empty(), "{entry}");
    }
}

fn others(mut rows: Vec<Row>) -> Vec<Row> {
    rows.retain(|row| row["node"] != PARTY);
    rows
}

#[test]
fn a_finished_replay_loses_the_party_and_keeps_all_else() {
    let sandbox = with_log();
    let (out, replay) = (sandbox.path("out"), format!("{REPLAY} {OPTIONS} --checkpoint --allow allowed.csv"));
    sandbox.write("allowed.csv", format!("node\n{PARTY}\nc2\n"));
    sandbox.succeed(&replay);
    let mut server = sandbox.spawn("serve out --listen 127.0.0.1:0");
    let verdict = json!({ "action": "confirm", "nodes": [PARTY, "c3"], "kinds": ["customer", "customer"], "note": format!("rang {PARTY}.") });
    Site::of(&mut server).post("/api/verdicts", verdict);
    assert_says(&sandbox.fail(&format!("forget {PARTY} --out out")), &["is using this folder (serve)"]);
    server.signal("TERM").succeed();
    let tables = ["scores", "alerts", "events", "transactions", "support", "models", "final.parquet"];
    assert_held_in(&out, &[&tables[..], &["state", "run.json", "verdicts.jsonl", "verdict_labels.csv"]].concat());
    let [scores, alerts, events] = ["scores", "alerts", "events"].map(|table| sandbox.table(&format!("out/{table}")));
    let stamps = |table: &str| -> Vec<_> {
        let stamp = |path: &PathBuf| path.metadata().map(|file| (file.modified().unwrap(), file.ino())).unwrap();
        sandbox.list(&format!("out/{table}")).iter().map(stamp).collect()
    };
    let before = stamps("scores");

    let output = sandbox.succeed(&format!("forget {PARTY} --out out"));
    assert_says(&output, &[&format!("Forgotten    customer {PARTY}\n"), "out/scores: 1 file", "labels.csv, log.jsonl"]);
    assert_gone(&out, "mallory");
    assert_eq!(sandbox.table("out/scores"), others(scores));
    assert_eq!(column(&sandbox.table("out/alerts"), "alert_id"), column(&others(alerts), "alert_id"));
    let expected = events.into_iter().map(|mut event| {
        if event["src"] == PARTY {
            event["shared"] = Value::Null;
        }
        event.to_string().replace(PARTY, "[erased]")
    });
    assert!(sandbox.table("out/events").iter().map(Value::to_string).eq(expected));
    assert_eq!(
        column(&sandbox.table("out/rejected"), "bytes").iter().map(String::is_empty).collect::<Vec<_>>(),
        [true, false]
    );
    assert_eq!(sandbox.read("out/verdict_labels.csv"), "node,label,kind\nc3,1,customer\n");
    assert_eq!(sandbox.marker("out")["starts"][0]["settings"]["alerts"]["allowed"], json!(["customer c2"]));
    // The empty first part stays the file that it was, and the other keeps its age.
    let after = stamps("scores");
    assert!(after[0] == before[0] && after[1].0 == before[1].0 && after[1].1 != before[1].1);

    let alerts = sandbox.table("out/alerts");
    let alert =
        alerts.iter().find(|alert| alert["reasons"].to_string().contains("confirmed customer [erased]")).unwrap();
    let explained = sandbox.succeed(&format!("explain {} --out out", alert["alert_id"].as_str().unwrap()));
    assert_says(&explained, &["Recomputed", "Erased       a forgotten party was in its reasons", "support set"]);
    assert_says(&sandbox.fail(&format!("explain 3-customer:{PARTY} --out out")), &["has been forgotten"]);
    assert_says(&sandbox.succeed(&format!("forget {PARTY} --out out")), &["as it was before"]);
    assert_eq!(stamps("scores"), after);

    // Its records are over 5% of the log.
    assert_says(&sandbox.succeed(&format!("{replay} --overwrite")), &[" erased, first at"]);
    assert!(sandbox.table("out/rejected").len() > 75);
    assert_gone(&out, "mallory");
    sandbox.succeed(&format!("forget {PARTY} --readmit --out out"));
    sandbox.succeed(&format!("{replay} --overwrite"));
    assert_held_in(&out, &["scores"]);
    assert_says(&sandbox.fail(&format!("forget {PARTY} --readmit --out out")), &["has not been forgotten"]);
}

#[test]
fn an_id_of_two_kinds_needs_a_choice_and_one_of_none_is_said_to_be_so() {
    let sandbox = with_log();
    sandbox.succeed(&format!("{REPLAY} {OPTIONS}"));
    let kinds = || {
        column(
            &Vec::from_iter(sandbox.table("out/final.parquet").into_iter().filter(|row| row["node"] == "c2")),
            "kind",
        )
    };
    assert_says(&sandbox.fail("forget c2 --out out"), &["--kind: customer, shop"]);
    assert!(!sandbox.path("out/forgotten.json").exists());
    let both = ["c2 --kind shop", "nobody"].map(|party| sandbox.spawn(&format!("forget {party} --out out")));
    let [shop, nobody] = both.map(|command| command.succeed());
    assert_says(&(shop + &nobody), &["Forgotten    shop c2", "Not found    nobody, of any kind"]);
    assert_eq!(kinds(), ["customer"]);
    assert_says(&sandbox.fail("forget c2 --out out"), &["--kind: customer, shop"]);

    sandbox.write("log.jsonl", sandbox.read("log.jsonl").replace("\"c9\"", "\"nobody\""));
    sandbox.succeed(&format!("{REPLAY} {OPTIONS} --overwrite"));
    assert_eq!(kinds(), ["customer"]);
    assert_gone(&sandbox.path("out"), "nobody");
    assert_says(&sandbox.fail("forget c2 --out elsewhere"), &["holds no results"]);
}

#[test]
fn a_thing_is_forgotten_by_its_value_and_its_users_payments_still_count() {
    let sandbox = with_log();
    sandbox.write("key", "0123456789abcdef");
    sandbox.write("other", "fedcba9876543210");
    let replay = format!("{REPLAY} {OPTIONS} --checkpoint --shared-key key --overwrite");
    sandbox.succeed(&replay);
    let events = sandbox.table("out/events");
    let device = |src: &str| {
        events.iter().find(|event| event["src"] == src).unwrap()["shared"][0].as_str().unwrap()[7..].to_owned()
    };
    let forget = |options: &str| sandbox.spawn_after("set -- \"$@\" 'PHONE 2'", &format!("forget --out out {options}"));
    assert_says(&forget("--kind device").fail(), &["--shared-key"]);
    assert_says(&forget("--shared-key other").fail(), &["another key"]);
    assert_says(&forget("--shared-key key").succeed(), &["Forgotten    device PHONE 2"]);
    sandbox.succeed(&format!("forget {} --out out", device("c6")));
    for _ in 0..2 {
        ["c4", "c6"].into_iter().for_each(|user| assert_gone(&sandbox.path("out"), &device(user)));
        assert!(!holders(&sandbox.path("out"), &device("c8")).is_empty());
        assert_eq!(sandbox.table("out/events").len(), events.len());
        sandbox.succeed(&replay);
    }
}

#[test]
fn an_unfinished_replay_starts_again_without_the_party() {
    let sandbox = with_log();
    let replay = format!("{REPLAY} {OPTIONS} --checkpoint");
    sandbox.spawn_after("export EDGEPRINT_TEST_CRASH=checkpoint-named:1", &replay).wait();
    assert_held_in(&sandbox.path("out"), &["state", "scores"]);
    assert_says(&sandbox.succeed(&format!("forget {PARTY} --out out")), &["starts again"]);
    assert_gone(&sandbox.path("out"), "mallory");
    sandbox.succeed(&replay);
    assert_gone(&sandbox.path("out"), "mallory");
    let others = records(1500).into_iter().filter(|record| record["src"] != PARTY && record["dst"] != PARTY);
    assert_eq!(column(&sandbox.table("out/events"), "id"), column(&Vec::from_iter(others), "id"));
}

#[test]
fn a_planted_customer_leaves_the_demos_list() {
    let sandbox = Sandbox::new();
    sandbox.succeed("demo --out out");
    let planted = sandbox.read("out/planted.csv");
    let line = planted.split_inclusive('\n').nth(1).unwrap();
    let (id, _) = line.split_once(',').unwrap();
    assert_says(&sandbox.succeed(&format!("forget {id} --out out")), &["Forgotten    customer"]);
    assert_eq!(sandbox.read("out/planted.csv"), planted.replace(line, ""));
}

#[test]
fn demo_overwrite_keeps_forgotten_party_out() {
    let sandbox = Sandbox::new();
    sandbox.succeed("demo --out out");
    let planted = sandbox.read("out/planted.csv");
    let (id, _) = planted.lines().nth(1).unwrap().split_once(',').unwrap();
    sandbox.succeed(&format!("forget {id} --out out"));
    sandbox.succeed("demo --out out --overwrite");
    assert_gone(&sandbox.path("out"), id);
}

const BACKTEST: &str =
    "backtest log.jsonl --labels labels.csv --src-kind customer --shared device --out out --overwrite";

#[test]
fn backtest_keeps_forgotten_party_out() {
    let sandbox = with_log();
    sandbox.succeed(BACKTEST);
    assert_held_in(&sandbox.path("out"), &["backtest.json"]);
    sandbox.succeed(&format!("{REPLAY} {OPTIONS} --overwrite"));
    sandbox.succeed(&format!("forget {PARTY} --out out"));
    sandbox.succeed(BACKTEST);
    assert_gone(&sandbox.path("out"), "mallory");
}

#[test]
fn backtest_keeps_forgotten_shared_identifier_out() {
    let sandbox = with_log();
    let count_backtest_nodes = || {
        sandbox.succeed(BACKTEST);
        serde_json::from_str::<Value>(&sandbox.read("out/backtest.json")).unwrap()["nodes"].as_u64().unwrap()
    };
    let node_count = count_backtest_nodes();
    sandbox.succeed(&format!("{REPLAY} {OPTIONS} --overwrite"));
    sandbox.spawn_after("set -- \"$@\" 'Phone 2'", "forget --kind device --out out").succeed();
    assert_eq!(count_backtest_nodes(), node_count - 1);
}
