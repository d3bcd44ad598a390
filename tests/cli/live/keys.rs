//! Which hash key a service uses.

use std::fs;

use serde_json::json;

use super::Deployment;
use crate::erasure::assert_gone;
use crate::support::cluster::on_loopback;
use crate::support::traffic::START;
use crate::support::{Sandbox, assert_says};

const KEY: &str = "0123456789abcdef0123456789abcdef";
const OPTIONS: &str = "--shared device --window 1d";

fn create_payment(src: &str) -> String {
    json!({ "src": src, "dst": "shop", "timestamp": START, "device": "phone" }).to_string()
}

fn replay_history(sandbox: &Sandbox, options: &str) {
    sandbox.write("log.jsonl", create_payment("a"));
    sandbox.succeed(&format!("replay log.jsonl {OPTIONS} --checkpoint --out history {options}"));
}

/// Returns a deployment that has run once, after `prelude`, from a history that holds its own `shared.key`.
fn start_from_legacy_history(prelude: &str) -> Deployment {
    let live = Deployment::new(1);
    live.sandbox.write("history/shared.key", KEY);
    replay_history(&live.sandbox, "--shared-key history/shared.key");
    live.edges.send([create_payment("b")]);
    live.sandbox.spawn_after(prelude, &format!("run --out live --until-end {OPTIONS} --from history")).succeed();
    live.edges.send([create_payment("c")]);
    live
}

/// Asserts that all `user_count` senders share one device, and so were hashed under one key.
#[track_caller]
fn assert_device_degree(live: &Deployment, user_count: u32) {
    let rows = live.sandbox.table("live/final.parquet");
    let degrees = rows.iter().filter(|row| row["kind"] == "device").map(|row| row["degree"].as_f64().unwrap());
    assert_eq!(Vec::from_iter(degrees), [f64::from(user_count)]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn run_without_shared_key_is_refused_before_writing() {
    let live = Deployment::new(1);
    let sandbox = &live.sandbox;
    assert_says(&sandbox.fail(&format!("run --out live --until-end {OPTIONS}")), &["needs --shared-key"]);
    assert!(!sandbox.path("live").exists() && !sandbox.get_state_directory().exists());
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn refusal_names_generated_key_of_history() {
    let live = Deployment::new(1);
    let sandbox = &live.sandbox;
    replay_history(sandbox, "");
    let expected = format!("--shared-key {}", sandbox.list_generated_keys()[0].display());
    assert_says(&sandbox.fail(&format!("run --out live --until-end {OPTIONS} --from history")), &[&expected]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn legacy_key_of_history_is_not_copied_to_output_directory() {
    let live = start_from_legacy_history("true");
    assert_device_degree(&live, 2);
    assert_gone(&live.sandbox.path("live"), KEY);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn service_restarts_after_legacy_history_is_deleted() {
    let live = start_from_legacy_history("true");
    fs::remove_dir_all(live.sandbox.path("history")).unwrap();
    live.catch_up(OPTIONS);
    assert_device_degree(&live, 3);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn service_without_state_directory_restarts_with_key_of_legacy_history() {
    let prelude = "unset HOME XDG_STATE_HOME";
    let live = start_from_legacy_history(prelude);
    live.sandbox.spawn_after(prelude, &format!("run --out live --until-end {OPTIONS}")).succeed();
    assert_device_degree(&live, 3);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn cluster_runs_with_legacy_key_on_first_process_only() {
    let live = Deployment::new(2);
    live.sandbox.write("first/live/shared.key", KEY);
    live.edges.send(["a", "b"].map(create_payment));
    let cluster = on_loopback(2);
    let run = format!("run --out live --until-end {OPTIONS} --cluster {cluster} --process");
    let processes =
        [live.sandbox.spawn_after("cd first", &format!("{run} 0")), live.sandbox.spawn(&format!("{run} 1"))];
    assert_says(&processes.map(|process| process.succeed())[0], &["Events    2"]);
}
