//! `forget` on a service that is running, killed or stopped.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Deployment;
use crate::erasure::{OPTIONS, PARTY, assert_gone, assert_held_in, records};
use crate::page::Site;
use crate::support::{assert_says, by_node, column, wait_until};

fn is_others(record: &&Value) -> bool {
    record["src"] != PARTY && record["dst"] != PARTY
}

/// A deployment that has been sent the first 600 of the records that come with it.
fn deployment() -> (Deployment, Vec<Value>) {
    let (mut live, log) = (Deployment::new(1), records(1200));
    live.sandbox.write("key", "sixteen bytes or more");
    live.sandbox.set("EDGEPRINT_SHARED_KEY", "key");
    live.labels.send([json!({ "node": "c1", "label": 1 }), json!({ "node": PARTY, "label": 1 })]);
    live.labels.send([json!({ "node": PARTY, "label": "perhaps" })]);
    live.edges.send(&log[..600]);
    (live, log)
}

/// Checks that each of the others' results is once in its table and once in its topic.
#[track_caller]
fn assert_delivered_once(live: &Deployment) {
    for (table, topic) in [("scores", &live.scores), ("alerts", &live.alerts)] {
        let keys = |rows: Vec<Value>| {
            let others = rows.iter().filter(|row| row["node"] != PARTY);
            let mut keys = Vec::from_iter(others.map(|row| json!([row["tick"], row["kind"], row["node"]]).to_string()));
            keys.sort();
            keys
        };
        let stored = keys(live.sandbox.table(&format!("live/{table}")));
        assert!(stored == keys(topic.read().into_iter().map(|(_, row)| row).collect()), "{table}");
        assert_eq!(BTreeSet::from_iter(&stored).len(), stored.len(), "{table}");
    }
}

/// Checks that a stopped service has the edges of a replay of `log` without the party.
#[track_caller]
fn assert_same_graph(live: &Deployment, log: &[Value]) {
    let others = log.iter().filter(is_others);
    live.sandbox.write("others.jsonl", others.map(|record| format!("{record}\n")).collect::<String>());
    live.sandbox.succeed(&format!("replay others.jsonl {OPTIONS} --out straight --overwrite"));
    let graph = |out: &str| {
        let mut rows = live.sandbox.table(&format!("{out}/final.parquet"));
        rows.retain(|row| row["degree"] != 0.0);
        rows.sort_by_key(|row| row["kind"].to_string());
        Vec::from_iter(
            rows.chunk_by(|a, b| a["kind"] == b["kind"]).map(|rows| by_node(rows, &["degree", "clustering"])),
        )
    };
    assert!(graph("live") == graph("straight"));
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_running_service_forgets_and_carries_on_and_so_does_its_page() {
    let (live, log) = deployment();
    let mut service = live.start(OPTIONS);
    service.await_metric("events_total", 600);
    let (site, folder) = (Site::of(&mut service), live.sandbox.path("live"));
    let verdict =
        |action, node| site.post("/api/verdicts", json!({ "action": action, "nodes": [node], "kinds": ["customer"] }));
    verdict("dismiss", PARTY);
    service.await_metric("support_normal", 1);
    assert_ne!(site.get("/api/node?kind=customer&id=c5")["case_id"], Value::Null);
    assert_says(&site.get("/api/support").to_string(), &[PARTY]);
    assert_held_in(&folder, &["state", "verdicts.jsonl"]);

    let output = live.sandbox.succeed(&format!("forget {PARTY} c5 --kind customer --out live"));
    assert_says(&output, &[&format!("Forgotten    customer {PARTY}\n"), &live.edges.name, &live.scores.name]);
    assert_gone(&folder, "mallory");
    assert_eq!(site.ask("/api/node?kind=customer&id=c5", &[], None).0, 404);
    assert!(!site.get("/api/support").to_string().contains(PARTY));
    // The alerts after those of c5 have other numbers now.
    for node in ["c6", "c40", "c99"] {
        let view = site.get(&format!("/api/node?kind=customer&id={node}"));
        assert_eq!(BTreeSet::from_iter(column(view["alerts"].as_array().unwrap(), "node")), [node.into()].into());
    }
    assert_says(&live.sandbox.fail(&format!("run --out live {OPTIONS}")), &["is using this folder (run)"]);

    assert_says(&live.sandbox.succeed("forget c5 --kind customer --readmit --out live"), &["Readmitted"]);
    verdict("confirm", PARTY);
    verdict("dismiss", "c20");
    service.await_metric("support_normal", 1);
    live.labels.send([json!({ "node": PARTY, "label": 1 })]);
    live.edges.send(&log[600..]);
    let later = log[600..].iter().filter(is_others).count();
    service.await_metric("events_total", 600 + later);
    service.await_metric("rejected_total{cause=\"erased\"}", 601 - later);
    assert!(service.is_ready());
    service.signal("TERM").succeed();
    let is_counted = |&(place, record): &(usize, &Value)| {
        place >= 600 || record["src"] != "c5" && (record["dst"] != "c5" || record["dst_kind"] == "shop")
    };
    let counted: Vec<_> = log.iter().enumerate().filter(is_counted).map(|(_, record)| record.clone()).collect();
    assert_gone(&folder, "mallory");
    assert_same_graph(&live, &counted);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_killed_services_unsent_results_go_out_once_and_without_the_party() {
    for step in ["journalled:1", "committed:2"] {
        let (live, log) = deployment();
        let crash = |step, command: &str| {
            assert_eq!(
                live.sandbox.spawn_after(&format!("export EDGEPRINT_TEST_CRASH={step}"), command).wait().code(),
                None
            );
        };
        crash(step, &format!("run --out live --until-end {OPTIONS}"));
        let is_sent = !live.scores.read().is_empty();
        assert_held_in(&live.sandbox.path("live"), &["state"]);
        crash("state-erased:1", &format!("forget {PARTY} --kind customer --out live"));
        live.sandbox.succeed(&format!("forget {PARTY} --out live"));
        assert_gone(&live.sandbox.path("live"), "mallory");

        live.edges.send(&log[600..]);
        live.catch_up(OPTIONS);
        assert_delivered_once(&live);
        assert_same_graph(&live, &log);
        assert_gone(&live.sandbox.path("live"), "mallory");
        assert!(
            is_sent
                || !json!([live.scores.read(), live.alerts.read(), live.dead_letters.read()])
                    .to_string()
                    .contains(PARTY)
        );
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn forget_takes_over_from_a_service_that_dies_and_a_fresh_start_reads_the_topic_without_the_party() {
    let (live, log) = deployment();
    let mut service = live.start(&format!("{OPTIONS} --checkpoint-every 50ms"));
    service.await_metric("events_total", 600);
    let service = service.signal("STOP");
    let forget = live.sandbox.spawn(&format!("forget {PARTY} --out live"));
    wait_until("the request", || live.sandbox.path("live/forget.request").exists().then_some(()));
    drop(service);
    assert_says(&forget.succeed(), &[&format!("Forgotten    customer {PARTY}\n")]);
    assert_gone(&live.sandbox.path("live"), "mallory");

    live.edges.send(&log[600..]);
    live.catch_up(OPTIONS);
    assert_delivered_once(&live);
    live.catch_up(&format!("{OPTIONS} --overwrite"));
    assert_gone(&live.sandbox.path("live"), "mallory");
    assert_same_graph(&live, &log);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_stopped_service_forgets_and_its_history_does_not_bring_the_party_back() {
    let (live, log) = deployment();
    live.sandbox.write("log.jsonl", log[..300].iter().map(|record| format!("{record}\n")).collect::<String>());
    live.sandbox.succeed(&format!("replay log.jsonl {OPTIONS} --checkpoint --out history"));
    let options = format!("{OPTIONS} --from history");
    live.catch_up(&options);
    assert_says(&live.sandbox.succeed(&format!("forget {PARTY} --out live")), &["its own forget: history"]);
    assert_gone(&live.sandbox.path("live"), "mallory");
    live.edges.send(&log[600..]);
    for afresh in ["", "--overwrite"] {
        live.catch_up(&format!("{options} {afresh}"));
        assert_gone(&live.sandbox.path("live"), "mallory");
        assert_same_graph(&live, &log);
    }

    live.sandbox.succeed(&format!("forget {PARTY} --out history"));
    live.sandbox.succeed(&format!("run --out heir --until-end {options} --overwrite"));
    assert_gone(&live.sandbox.path("heir"), "mallory");
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_cluster_forgets_and_carries_on() {
    let (live, log) = deployment();
    let mut cluster = live.sandbox.spawn_cluster(3, &format!("run --out live {OPTIONS}"));
    cluster[0].await_metric("events_total", 600);
    live.sandbox.succeed(&format!("forget {PARTY} --kind customer --out live"));
    live.edges.send(&log[600..]);
    cluster[0].await_metric("events_total", 600 + log[600..].iter().filter(is_others).count());
    cluster.remove(0).signal("TERM").succeed();
    cluster.into_iter().for_each(|follower| drop(follower.succeed()));
    assert_gone(&live.sandbox.path("live"), "mallory");
    assert_delivered_once(&live);
    assert_same_graph(&live, &log);
}
