//! A replay on several processes.

use std::collections::BTreeSet;
use std::io::Write;
use std::net::{TcpListener, TcpStream};

use edgeprint::engine::VALUE_NAMES;

use crate::support::cluster::{on_loopback, share_of};
use crate::support::traffic::{self, LABELS, payments};
use crate::support::{Process, Row, Sandbox, assert_says, by_node, wait_until};

const REPLAY: &str = "replay log.csv --labels labels.csv";

fn with_log(events: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(events)));
    sandbox.write("labels.csv", LABELS);
    sandbox
}

/// Checks that two sets of rows have the same nodes, degrees and triangles, and other values within 1e-4.
#[track_caller]
pub fn assert_same_values(found: &[Row], expected: &[Row]) {
    let [found, expected] = [found, expected].map(|rows| by_node(rows, &VALUE_NAMES));
    assert!(!found.is_empty() && found.keys().eq(expected.keys()));
    for ((node, found), expected) in found.iter().zip(expected.values()) {
        let mut pairs = found.iter().zip(expected).map(|(a, b)| (a.as_f64().unwrap(), b.as_f64().unwrap()));
        let is_close = pairs.all(|(found, expected)| (found - expected).abs() <= 1e-4 * expected.abs().max(1.0));
        assert!(is_close && found[3..] == expected[3..], "{node} has {found:?}, not {expected:?}");
    }
}

#[test]
fn the_results_are_those_of_one_process_and_explain_themselves() {
    let sandbox = with_log(12_000);
    for (run, options) in ["--window 12h", "--detector refi --transactions"].iter().enumerate() {
        for processes in [1, 3] {
            sandbox.succeed_on(processes, &format!("{REPLAY} {options} --out {run}-{processes}"));
        }
        let [one, three] = [1, 3].map(|processes| sandbox.table(&format!("{run}-{processes}/final.parquet")));
        assert_same_values(&three, &one);
        let [one, three] = [one, three].map(|rows| by_node(&rows, &["score"]));
        let gaps =
            one.values().zip(three.values()).map(|(a, b)| (a[0].as_f64().unwrap() - b[0].as_f64().unwrap()).abs());
        assert!(gaps.sum::<f64>() < 0.005 * one.len() as f64);
        let alerts = sandbox.table(&format!("{run}-3/alerts"));
        sandbox.succeed(&format!("explain {} --out {run}-3", alerts.last().unwrap()["alert_id"].as_str().unwrap()));
    }
    let transactions = sandbox.table("1-3/transactions");
    assert!(
        transactions.len() == 12_000
            && transactions.iter().all(|row| row["src_score"].is_number() && row["dst_score"].is_number())
    );
}

/// A log of several chunks, with a broken record in each, and a wrong time.
fn with_flawed_log() -> Sandbox {
    let (sandbox, mut log) = (Sandbox::new(), payments(36_000));
    log[20_001].time += 30_000_000;
    let lines = traffic::json_lines(&log).replace("000}", "000,}").replace("{", r#"{"pan":"4111","#);
    sandbox.write("logs/1.jsonl", lines);
    sandbox.write("logs/2.jsonl", traffic::json_lines(&log[35_999..]).replace("{", r#"{"pan":"5500","#));
    sandbox.write("key", "a key that every process is given");
    sandbox
}

/// Replays that log alone and on three processes, and compares. Gives what each of the three printed.
fn replay_flawed(sandbox: &Sandbox, arguments: &str, prelude: impl Fn(usize) -> &'static str) -> Vec<String> {
    let replay = format!("replay {arguments} --window 2d --tick-span 1d --overwrite");
    sandbox.spawn_after(prelude(0), &format!("{replay} --out one")).succeed();
    let cluster = format!("{replay} --out three --cluster {}", on_loopback(3));
    let spawn = |process| sandbox.spawn_after(prelude(process), &format!("{cluster} --process {process}"));
    let outputs = [0, 1, 2].map(spawn).map(Process::succeed).into();
    for table in ["events", "rejected"] {
        let [one, three] = ["one", "three"].map(|out| sandbox.table(&format!("{out}/{table}")));
        assert!(one.len() > 300 && one == three, "{table}");
    }
    outputs
}

#[test]
fn every_process_reads_and_encodes_a_share() {
    let outputs = replay_flawed(&with_flawed_log(), "logs --shared card=pan --shared-key key", |_| "true");
    assert_says(&outputs[0], &["1 time_slip"]);
    for output in &outputs[1..] {
        assert!((5000..15_000).contains(&share_of(output, "events")) && share_of(output, "rows") > 0, "{output}");
    }
}

#[test]
fn the_first_reads_the_share_of_a_process_that_would_read_otherwise() {
    let sandbox = with_flawed_log();
    sandbox.write("stale/logs/1.jsonl", sandbox.read("logs/1.jsonl").replace("src", "xyz"));
    let outputs = replay_flawed(&sandbox, "logs", |process| ["true", "cd stale", "cd logs"][process]);
    assert_says(&outputs[0], &["share of process 1: its file has another size", "process 2: it has no such file"]);

    sandbox.write("stale/key", "another key than the first process has");
    let shared = format!("{} --shared card=pan --shared-key key", sandbox.path("logs").display());
    let outputs = replay_flawed(&sandbox, &shared, |process| ["true", "cd stale", "true"][process]);
    assert_says(&outputs[0], &["share of process 1: it lacks the key"]);
    assert!(share_of(&outputs[1], "events") == 0 && share_of(&outputs[2], "events") > 0);

    let outputs = replay_flawed(&sandbox, "-", |_| "exec <logs/1.jsonl");
    assert!(outputs[1..].iter().all(|output| share_of(output, "events") == 0));
}

#[test]
fn a_graph_with_fewer_nodes_than_there_are_processes_is_scored() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", format!("src,dst\n{}", "a,b\n".repeat(500)));
    assert_says(&sandbox.succeed_on(4, "replay log.csv --out out"), &["2 nodes and 1 edges"]);
    assert_eq!(sandbox.table("out/final.parquet").len(), 2);
}

#[test]
fn when_one_dies_the_rest_stop_and_any_number_resumes() {
    let sandbox = with_log(80_000);
    let replay = format!("{REPLAY} --window 1d --tick-events 128 --out");
    let checkpoints =
        || sandbox.list("out/state").into_iter().filter(|path| path.extension().unwrap() == "checkpoint").max();
    for (processes, victim) in [(2, 1), (3, 0)] {
        let (before, mut cluster) =
            (checkpoints(), sandbox.spawn_cluster(processes, &format!("{replay} out --checkpoint-every 1ms")));
        wait_until("a checkpoint", || (checkpoints() > before).then_some(()));
        drop(cluster.remove(victim));
        cluster.into_iter().for_each(|other| assert_says(&other.fail(), &["lost process", "again resumes"]));
    }
    assert_says(&sandbox.succeed(&format!("{replay} out")), &["resuming", "Events    80,000"]);
    sandbox.succeed(&format!("{replay} straight"));
    assert_same_values(&sandbox.table("out/final.parquet"), &sandbox.table("straight/final.parquet"));
    let rows = sandbox.table("out/scores");
    let keys: BTreeSet<_> = rows.iter().map(|row| (row["tick"].as_u64(), row["node"].as_str())).collect();
    assert!(keys.len() == rows.len() && sandbox.marker("out")["summary"]["rows"] == rows.len());
}

#[test]
fn processes_that_differ_refuse_each_other_by_name() {
    let sandbox = with_log(100);
    for (odd, phrases) in [
        ("--window 2d", ["--window", "2d", "all"]),
        ("--seed 5", ["--seed", "5", "has"]),
        ("--declined no", ["--declined", "no", "unset"]),
        ("--label-column bad", ["--label-column", "bad", "unset"]),
    ] {
        let cluster = on_loopback(3);
        let spawn = |process| {
            let odd = if process == 1 { odd } else { "" };
            sandbox.spawn(&format!("{REPLAY} --out out --cluster {cluster} --process {process} {odd}"))
        };
        [0, 1, 2].map(spawn).into_iter().for_each(|process| assert_says(&process.fail(), &phrases));
    }
    assert!(!sandbox.path("out").exists());

    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let cluster = format!("{},{}", other.local_addr().unwrap(), on_loopback(1));
    let process = sandbox.spawn(&format!("{REPLAY} --out out --cluster {cluster} --process 1"));
    let (greeting, (mut stream, _)) = (br#"{"process": 0, "terms": {"version": "0.0.9"}}"#, other.accept().unwrap());
    stream.write_all(&[&b"EDGEPRNG"[..], &(greeting.len() as u32).to_le_bytes(), greeting].concat()).unwrap();
    assert_says(&process.fail(), &["process 0 at 127.0.0.1", "has version 0.0.9"]);
}

#[test]
fn a_stranger_at_the_port_is_ignored_and_an_absent_process_is_named() {
    let (sandbox, cluster) = (with_log(100), on_loopback(2));
    let replay = format!("{REPLAY} --out out --cluster {cluster}");
    for (process, absent) in [(0, "process 1 at"), (1, "process 0 at")] {
        assert_says(
            &sandbox.fail(&format!("{replay} --process {process} --cluster-timeout 1s")),
            &[absent, "did not join"],
        );
    }
    let (first, address) = (sandbox.spawn(&format!("{replay} --process 0")), cluster.split(',').next().unwrap());
    wait_until("the port", || TcpStream::connect(address).ok()).write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    sandbox.succeed(&format!("{replay} --process 1"));
    assert_says(&first.succeed(), &["Events    100 "]);
}

#[test]
fn a_wrong_cluster_is_refused_by_name() {
    let (sandbox, taken) = (with_log(10), TcpListener::bind("127.0.0.1:0").unwrap());
    for (options, cause) in [
        ("--process 1", "needs --cluster"),
        ("--cluster 127.0.0.1:1,127.0.0.1:2", "from 0 to 1"),
        ("--cluster 127.0.0.1:1,127.0.0.1:2 --process 2", "from 0 to 1"),
        ("--cluster 127.0.0.1:1,127.0.0.1:1 --process 0", "twice"),
        ("--cluster 127.0.0.1 --process 0", "HOST:PORT"),
        ("--cluster 127.0.0.1:1,127.0.0.1:2 --process 0 --detector declare", "declare"),
        (&format!("--cluster {},127.0.0.1:2 --process 0", taken.local_addr().unwrap()), "cannot listen"),
    ] {
        assert_says(&sandbox.fail(&format!("{REPLAY} --out out {options}")), &[cause]);
    }
}
