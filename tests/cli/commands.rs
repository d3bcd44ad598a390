//! `demo`, `generate`, `eval` and `train`.

use serde_json::Value;

use crate::schemas::assert_conform;
use crate::support::{Sandbox, assert_says, column};

#[test]
fn the_demo_puts_planted_accounts_on_top_where_plain_rules_do_not() {
    for seed in [0, 71] {
        let sandbox = Sandbox::new();
        let output = sandbox.succeed(&format!("demo --plain --out out --seed {seed}"));
        let planted = sandbox.read("out/planted.csv");
        let mut rows = sandbox.table("out/final.parquet");
        rows.retain(|row| row["labelled"] == false);
        let mut hits = |by: &str| {
            rows.sort_by(|a, b| b[by].as_f64().partial_cmp(&a[by].as_f64()).unwrap());
            column(&rows[..50], "node").iter().filter(|node| planted.contains(&format!("\n{node},"))).count()
        };
        let (by_score, by_degree) = (hits("score"), hits("degree"));
        assert!(by_score >= 40 && by_degree <= 10, "{by_score} by score, {by_degree} by degree");
        assert_says(&output, &[&format!("{by_score} by score, {by_degree} by degree")]);
    }
}

#[test]
fn the_demo_shows_kinds_and_writes_a_row_for_each_payment_and_no_raw_value() {
    let sandbox = Sandbox::new();
    let output = sandbox.succeed("demo --out out --seed 72");
    assert_says(&output, &["\ncustomer A", "by the wide detector", "transactions/", "edgeprint forget A"]);
    let hits: usize = output.split_once("unlabelled: ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
    assert!(hits >= 40, "{output}");
    let rows = sandbox.table("out/transactions");
    assert!(rows.len() == 200_000 && rows.iter().all(|row| !row["shared"].to_string().contains("dev-")));
}

#[test]
fn each_command_takes_generated_files_or_says_what_to_type() {
    let sandbox = Sandbox::new();
    let output = sandbox.succeed("generate --events 5000");
    assert_says(&sandbox.succeed(output.split_once("edgeprint ").unwrap().1), &["of which 0 matched", "Rejected  0"]);
    for command in ["replay", "backtest --labels generated/labels.parquet"] {
        let refusal = sandbox.fail(&format!("{command} generated/edges.parquet --out out"));
        assert_says(&refusal, &["add --rates generated/rates.csv"]);
    }
    assert_says(&sandbox.succeed("eval generated --trials 1"), &["AUROC", "add --shared device,card"]);
    sandbox.succeed("generate --events 5000 --plain --overwrite");
    sandbox.succeed("eval generated --trials 1");
}

#[test]
fn generated_files_conform_and_are_never_overwritten_unasked() {
    let sandbox = Sandbox::new();
    assert_says(&sandbox.succeed("generate --events 5000"), &["5,000 payments"]);
    let edges = sandbox.table("generated/edges.parquet");
    assert_eq!(edges.len(), 5000);
    assert_conform(&edges, "edge");
    assert_conform(&sandbox.table("generated/known_labels.parquet"), "label");
    assert_says(&sandbox.fail("generate --events 2000"), &["edges.parquet", "--overwrite"]);
    assert_says(&sandbox.fail("generate --events 5 --out tiny"), &["ask for 1000"]);
}

#[test]
fn eval_gives_the_same_figures_for_every_format() {
    let sandbox = Sandbox::new();
    for format in ["parquet", "csv"] {
        sandbox.succeed(&format!("generate --plain --events 30000 --out {format} --format {format}"));
    }
    let report: Value =
        serde_json::from_str(&sandbox.succeed("eval parquet csv --trials 2 --json --device cpu")).unwrap();
    assert_eq!(report["datasets"][0]["trials"], report["datasets"][1]["trials"]);
    assert!(report["mean"]["auroc"].as_f64().unwrap() > 90.0, "{report}");
    assert_says(&sandbox.succeed("eval csv --trials 1 --shots 3 --detector refi"), &["AUROC", "csv", " 3 "]);
}

#[test]
fn eval_names_what_a_data_set_lacks() {
    let sandbox = Sandbox::new();
    sandbox.write("set/edges.csv", "src,dst\na,b\n");
    assert_says(&sandbox.fail("eval set"), &["set", "labels.parquet"]);
    sandbox.write("set/labels.csv", "node,label\nx,1\n");
    assert_says(&sandbox.fail("eval set"), &["0 anomalous and 0 normal labels match"]);
}

#[test]
fn training_is_seeded() {
    let sandbox = Sandbox::new();
    let [first, again, other] = [("a", 1), ("b", 1), ("c", 2)].map(|(file, seed)| {
        sandbox.succeed(&format!("train --steps 3 --seed {seed} --weights {file}"));
        std::fs::read(sandbox.path(file)).unwrap()
    });
    assert!(first == again && first != other);
    assert_says(&sandbox.fail("train --weights a"), &["--overwrite"]);
}

#[test]
#[cfg(not(feature = "cuda"))]
fn auto_says_which_device_it_means_and_cuda_names_what_is_missing() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "src,dst\na,b\n");
    assert_says(&sandbox.succeed("replay log.csv --out auto"), &["computing on the CPU"]);
    for command in ["replay log.csv --out out", "eval set", "train"] {
        assert_says(&sandbox.fail(&format!("{command} --device cuda")), &["--features cuda"]);
    }
    assert_says(&sandbox.fail("check-device"), &["--features cuda"]);
    assert!(!sandbox.path("out").exists());
}
