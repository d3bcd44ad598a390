//! A service on several processes delivers each result once, whichever dies and however many start again.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::json;

use super::Deployment;
use super::crashes::{OPTIONS, assert_exactly_once, send, with_labels};
use crate::support::cluster::{Hosts, share_of};
use crate::support::traffic::{Payment, START, payments};
use crate::support::{Process, assert_says};

const KILLS: usize = 20;
const PART: usize = 800;

fn assert_all_stop(others: Vec<Process>) {
    others
        .into_iter()
        .for_each(|other| assert_says(&other.fail(), &["lost process", "starting them all again resumes"]));
}

#[test]
#[cfg_attr(
    not(all(has_kafka, has_namespaces)),
    ignore = "needs Kafka and network namespaces: run scripts/test as root"
)]
fn through_twenty_kills_and_a_cut_link_between_hosts() {
    let (hosts, mut rng) = (Hosts::new(3), Xoshiro256PlusPlus::seed_from_u64(8));
    let (live, log) = (with_labels(Deployment::new(3)), payments(PART * (KILLS + 1)));
    for (turn, part) in log.chunks(PART).enumerate() {
        let patience = if turn == KILLS / 2 { "--cluster-timeout 8s" } else { "" };
        let mut cluster = hosts.spawn(&live.sandbox, 3, &format!("run --out live {OPTIONS} --threads 1 {patience}"));
        // Once it has said where it listens, all have joined. It may still be recovering.
        cluster[0].get("/ready");
        if rng.random_bool(0.8) || turn == KILLS / 2 {
            cluster[0].await_readiness("200");
        }
        if turn == KILLS / 2 {
            hosts.set_link(2, false);
            send(&live, part);
            assert_all_stop(cluster);
            hosts.set_link(2, true);
            continue;
        }
        send(&live, part);
        thread::sleep(Duration::from_millis(rng.random_range(0..400)));
        drop(cluster.remove(rng.random_range(0..3)));
        assert_all_stop(cluster);
    }
    assert_exactly_once(&live, &log, KILLS + 1);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn from_two_processes_to_three_to_one_and_the_page_answers_for_any_node() {
    let (live, log) = (with_labels(Deployment::new(3)), payments(12_000));
    for (turn, (part, processes)) in log.chunks(4000).zip([2, 3, 1]).enumerate() {
        let mut cluster = live.sandbox.spawn_cluster(processes, &format!("run --out live {OPTIONS}"));
        send(&live, part);
        cluster[0].await_metric("events_total", 4000 * (turn + 1));
        for payment in &part[3970..3980] {
            assert_says(&cluster[0].get(&format!("/api/node?id={}", payment.src)), &["200 OK", "\"np_rank\""]);
        }
        // The first stop is a crash, and the others are clean.
        if turn == 0 {
            drop(cluster.pop());
            assert_all_stop(cluster);
        } else {
            cluster.remove(0).signal("TERM").succeed();
            for output in cluster.into_iter().map(Process::succeed) {
                assert!(share_of(&output, "events") > 0 && share_of(&output, "rows") > 0, "{output}");
            }
        }
    }
    assert_exactly_once(&live, &log, 3);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_message_that_another_process_read_is_rejected_with_its_bytes() {
    let at =
        |step: i64, id: i64| json!({ "src": 1, "dst": step % 9, "timestamp": START + step, "id": id, "pan": "4111" });
    let rejected = Deployment::alone_and_shared(2).map(|live| {
        // Every hundredth repeats an id, which shows only once the partitions are merged.
        let messages =
            (0..9000).map(|step| (step as i32 % 2, at(step, step - i64::from(step % 100 == 99)).to_string()));
        live.edges.send_to(messages.chain([(1, at(-90_000, -1).to_string()), (1, "{oops".into())]));
        live.sandbox.write("key", "a key that every process is given");
        let output = live.catch_up("--window 1d --shared card=pan --shared-key key");
        assert_says(&output, &["Events    8,910", "90 repeated_id", "1 late", "1 broken_json"]);
        assert!(!output.contains("also reads"), "{output}");
        let rows = live.sandbox.table("live/rejected");
        rows.iter().map(|row| ["place", "cause", "bytes"].map(|column| row[column].to_string())).collect()
    });
    let [alone, shared]: [BTreeSet<_>; 2] = Vec::from_iter(rejected).try_into().unwrap();
    assert_eq!(shared, alone);
}

#[test]
#[cfg_attr(
    not(all(has_kafka, has_namespaces)),
    ignore = "needs Kafka and network namespaces: run scripts/test as root"
)]
fn a_process_that_loses_kafka_is_waited_for_and_one_that_never_had_it_is_left_out() {
    let (hosts, live, log) = (Hosts::new(2), with_labels(Deployment::new(3)), payments(30_000));
    let run = format!("run --out live {OPTIONS} --broker-timeout 3s");
    let send = |part: &[Payment]| live.edges.send(part.iter().map(|payment| payment.json()));
    let mut cluster = hosts.spawn(&live.sandbox, 2, &run);
    send(&log[..1000]);
    cluster[0].await_metric("events_total", 1000);
    hosts.set_kafka(1, false);
    assert_says(&cluster[0].await_readiness("503"), &["process 1: waiting to read from Kafka"]);
    // They span more than the window, so process 0's two partitions alone would make some of the rest late.
    send(&log[1000..20_000]);
    // For longer than a silent partition is waited for.
    thread::sleep(Duration::from_secs(6));
    hosts.set_kafka(1, true);
    cluster[0].await_metric("events_total", 20_000);
    cluster[0].await_readiness("200");
    drop(cluster);

    hosts.set_kafka(1, false);
    send(&log[20_000..]);
    let mut cluster = hosts.spawn(&live.sandbox, 2, &run);
    cluster[0].await_metric("events_total", 30_000);
    assert_says(&cluster.remove(0).signal("TERM").succeed(), &["also reads the share of process 1", "Rejected  0"]);
}
