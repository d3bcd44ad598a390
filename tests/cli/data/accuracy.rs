//! The figures in `docs/accuracy.md` stay above their floors.

use std::path::PathBuf;

use serde_json::Value;

use super::{path, sets};
use crate::support::Sandbox;

/// The mean AUROC and AUPRC over the data sets of one kind.
fn eval(kind: &str, options: &str) -> [f64; 2] {
    measure(&sets(kind), &format!("{options} {}", if options.contains("--trials") { "" } else { "--trials 20" }))
}

/// Those that do not have thousands of attributes for each of thousands of nodes.
fn quick_sets(kind: &str) -> Vec<PathBuf> {
    sets(kind).into_iter().filter(|set| !set.ends_with("flickr") && !set.ends_with("blogcatalog")).collect()
}

fn measure(sets: &[PathBuf], options: &str) -> [f64; 2] {
    let folders: Vec<_> = sets.iter().map(|set| set.display().to_string()).collect();
    let output = Sandbox::new().succeed(&format!("eval {} --json {options}", folders.join(" ")));
    let report: Value = serde_json::from_str(&output[output.find('{').unwrap()..]).unwrap();
    println!("{} sets, {options}: {}", sets.len(), report["mean"]);
    ["auroc", "auprc"].map(|figure| report["mean"][figure].as_f64().unwrap())
}

#[test]
#[cfg_attr(not(has_data), ignore = "needs EDGEPRINT_DATA")]
fn both_detectors_reach_their_floors() {
    for (kind, wide, refi) in [("graphs", [92.0, 63.0], 82.5), ("logs", [96.0, 89.0], 84.0)] {
        let [auroc, auprc] = eval(kind, "");
        assert!(auroc >= wide[0] && auprc >= wide[1]);
        assert!(eval(kind, "--detector refi")[0] >= refi);
    }
}

#[test]
#[cfg_attr(not(has_data), ignore = "needs EDGEPRINT_DATA")]
fn poor_labels_cost_little_on_logs() {
    let [full, positives, flipped] = ["", "--positives-only", "--flipped 0.1"].map(|options| eval("logs", options)[0]);
    assert!(full - positives <= 3.0 && full - flipped <= 2.0);
}

#[test]
#[cfg_attr(not(has_data), ignore = "needs EDGEPRINT_DATA")]
fn backtests_beat_the_plain_rules() {
    for (log, options, factor) in [
        ("amlsim_cycle", "--positives-only --alerts-per-day 10", 2.0),
        ("amlsim_fanin", "--positives-only --alerts-per-day 10", 2.0),
        ("eth_phishing", "--alerts-per-day 1", 1.0),
    ] {
        let (sandbox, folder) = (Sandbox::new(), path("logs").join(log).display().to_string());
        sandbox
            .succeed(&format!("backtest {folder}/edges.parquet --labels {folder}/labels.parquet --out out {options}"));
        let report: Value = serde_json::from_str(&sandbox.read("out/backtest.json")).unwrap();
        let precisions: Vec<_> = (0..4).map(|rule| report["rules"][rule]["precision"].as_f64().unwrap()).collect();
        assert!(precisions[1..].iter().all(|plain| precisions[0] > factor * plain), "{log}: {precisions:?}");
    }
}

#[test]
#[cfg_attr(not(has_data), ignore = "needs EDGEPRINT_DATA")]
fn with_no_labels_wide_reaches_its_floor_and_each_label_helps() {
    for (kind, floor) in [("graphs", 77.0), ("logs", 70.0)] {
        assert!(eval(kind, "--shots 0 --trials 1")[0] >= floor);
        let aurocs =
            [0, 1, 2, 5, 10].map(|shots| measure(&quick_sets(kind), &format!("--shots {shots} --trials 8"))[0]);
        assert!(aurocs.is_sorted(), "{kind}: {aurocs:?}");
    }
}

#[test]
#[cfg_attr(not(has_data), ignore = "needs EDGEPRINT_DATA")]
fn suggested_labels_teach_more_than_the_top_or_random_ones() {
    for kind in ["graphs", "logs"] {
        let auprc = |pick| measure(&quick_sets(kind), &format!("--shots 0 --more 30 --pick {pick}"))[1];
        let [suggested, top, random] = ["suggested --trials 1", "top --trials 1", "random --trials 8"].map(auprc);
        assert!(suggested > top.max(random), "{kind}: {suggested}, {top}, {random}");
    }
}

#[test]
#[cfg_attr(not(has_data), ignore = "needs EDGEPRINT_DATA")]
fn declare_reaches_its_floors() {
    let auroc = |names: [&str; 2]| {
        measure(&names.map(|name| path("graphs").join(name)), "--detector declare --shots 0 --trials 1")[0]
    };
    let [citations, social] = [["cora", "citeseer"], ["blogcatalog", "flickr"]].map(auroc);
    assert!(citations >= 93.0 && citations.midpoint(social) >= 86.5, "{citations}, {social}");
}

#[test]
#[cfg_attr(not(has_data), ignore = "needs EDGEPRINT_DATA")]
fn live_alerts_keep_to_the_budget_and_are_as_precise_as_their_floors() {
    for (log, floors) in [("amlsim_cycle", [13.3, 7.6]), ("amlsim_fanin", [15.1, 7.7])] {
        let (sandbox, folder) = (Sandbox::new(), path("logs").join(log).display().to_string());
        for (options, floor) in ["", "--positives-only"].into_iter().zip(floors) {
            let files = format!("{folder}/edges.parquet --labels {folder}/labels.parquet");
            sandbox.succeed(&format!("backtest {files} --alerts-per-day 10 --out out --overwrite {options}"));
            let report: Value = serde_json::from_str(&sandbox.read("out/backtest.json")).unwrap();
            let (live, days) = (&report["rules"][4], report["rules"][4]["days"].as_array().unwrap().len());
            let (precision, raised) =
                (100.0 * live["precision"].as_f64().unwrap(), report["live_alerts"].as_f64().unwrap());
            println!("{log} {options}: {:.2} a day, {precision:.1}%", raised / days as f64);
            assert!(precision >= floor && (7.5..=12.5).contains(&(raised / days as f64)));
        }
    }
}
