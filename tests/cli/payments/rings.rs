//! What kinds and shared things are for. No seed here was used to choose a sign or its weight.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use super::{DETAILS, generated, number, records};
use crate::support::{Process, Row, Sandbox, column};

type Ring = BTreeSet<String>;

fn device_rings(sandbox: &Sandbox) -> Vec<Ring> {
    let mut rings = BTreeMap::<u32, Ring>::new();
    for record in records(&sandbox.read("planted.csv")).filter(|record| record[1] == "device-ring") {
        rings.entry(record[2].parse().unwrap()).or_default().insert(record[0].into());
    }
    rings.into_values().collect()
}

/// The most members of a ring that are in one case, once cases have been merged.
fn in_one_case(alerts: &[Row], ring: &Ring) -> usize {
    let mut cases = BTreeMap::<u64, Ring>::new();
    for (alert, node) in alerts.iter().zip(column(alerts, "node")) {
        let merged = alert["merged_cases"].as_array().unwrap().iter();
        let earlier: Vec<_> = merged.filter_map(|case| cases.remove(&case.as_u64().unwrap())).flatten().collect();
        cases.entry(alert["case_id"].as_u64().unwrap()).or_default().extend(earlier.into_iter().chain([node]));
    }
    cases.values().map(|case| case.intersection(ring).count()).max().unwrap_or(0)
}

/// How many rings have at least half of their members in one case.
fn found(alerts: &[Row], rings: &[Ring]) -> usize {
    rings.iter().filter(|ring| 2 * in_one_case(alerts, ring) >= ring.len()).count()
}

fn share_of_kind(alerts: &[Row], kind: &str) -> f64 {
    alerts.iter().filter(|alert| alert["kind"] == kind).count() as f64 / alerts.len() as f64
}

/// How far the ranks of any kind are from uniform. Equal ones stand at the middle of the stretch that they share.
fn worst_rank_error(rows: &[Row]) -> f64 {
    let mut samples = BTreeMap::<_, Vec<f64>>::new();
    for (row, kind) in rows.iter().zip(column(rows, "kind")) {
        for name in ["np_rank", "nd_rank", "gd_rank", "degree_rank", "clustering_rank"] {
            samples.entry((kind.clone(), name)).or_default().push(number(&row[name]));
        }
    }
    let error = |mut ranks: Vec<f64>| {
        ranks.sort_by(f64::total_cmp);
        let middle = |rank: f64| ranks.partition_point(|&it| it < rank) + ranks.partition_point(|&it| it <= rank);
        ranks.iter().map(|&rank| (rank - middle(rank) as f64 / (2 * ranks.len()) as f64).abs()).fold(0.0, f64::max)
    };
    samples.into_values().map(error).fold(0.0, f64::max)
}

#[test]
fn ranks_are_uniform_merchants_stay_quiet_and_device_rings_are_found_with_no_labels_or_those_of_other_rings() {
    let (mut unaided, mut taught, mut blind, mut all) = (0, 0, 0, 0);
    for seed in [31, 32, 33] {
        let sandbox = generated(Sandbox::new(), 80_000, seed);
        let alerts = |options: &str| {
            sandbox.succeed(&format!("replay edges.csv {options} --alerts-per-day 12 --out out --overwrite"));
            sandbox.table("out/alerts")
        };
        let rings = device_rings(&sandbox);
        let (known, others) = rings.split_first().unwrap();
        let unlabelled = alerts(DETAILS);
        let (error, merchants) =
            (worst_rank_error(&sandbox.table("out/final.parquet")), share_of_kind(&unlabelled, "merchant"));
        println!("seed {seed}: ranks within {error:.5} of uniform, {:.1}% of alerts on merchants", 100.0 * merchants);
        assert!(error < 0.005 && merchants < 0.1);

        sandbox.write("ring.txt", Vec::from_iter(known.clone()).join("\n"));
        unaided += found(&unlabelled, others);
        taught += found(&alerts(&format!("{DETAILS} --labels ring.txt --node-kind customer")), others);
        blind += found(&alerts("--rates rates.csv"), others);
        all += others.len();
    }
    println!("of {all} rings: {unaided} found with no labels, {taught} with another ring's, {blind} without devices");
    assert!(3 * unaided >= 2 * all && 3 * taught >= 2 * all && blind == 0);
}

#[test]
fn a_ring_on_one_phone_is_found_in_a_small_log_of_another_shape() {
    let ring: Ring = (7000..7007).map(|id| id.to_string()).collect();
    for seed in ["31", "32", "33", "34", "35"] {
        let (sandbox, mut python) = (Sandbox::new(), Command::new("python3"));
        python.args(["-c", include_str!("shop.py"), seed]);
        sandbox.write("log.csv", Process::start(python).succeed());
        sandbox.succeed("replay log.csv --src-kind buyer --dst-kind shop --shared phone --alerts-per-day 4 --out out");
        let alerts = sandbox.table("out/alerts");
        let (together, shops) = (in_one_case(&alerts, &ring), share_of_kind(&alerts, "shop"));
        println!("seed {seed}: {together} of 7 in one case, {:.1}% of {} alerts on shops", 100.0 * shops, alerts.len());
        assert!(together >= 5 && shops < 0.15 && worst_rank_error(&sandbox.table("out/final.parquet")) < 0.005);
    }
}
