//! Real logs give the same on 1, 2 and 4 processes.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use edgeprint::eval::Accuracy;

use super::sets;
use crate::cluster::assert_same_values;
use crate::support::{Row, Sandbox, by_node, read_table};

/// Most ticks of an hour would have a few events, and take as long as full ones.
const CUTS: &str = "--tick-span 30d";

/// Writes up to 50 labels a class, and gives the truth about every node.
fn label(sandbox: &Sandbox, log: &Path) -> BTreeMap<String, bool> {
    let truth = by_node(&read_table(&log.join("labels.parquet")), &["label"]);
    let truth: BTreeMap<_, _> = truth.into_iter().map(|(node, label)| (node, label[0] == 1)).collect();
    let mut labels = "node,label\n".to_owned();
    for class in [true, false] {
        let nodes: Vec<_> = truth.iter().filter(|&(_, &is_anomalous)| is_anomalous == class).collect();
        for (node, _) in nodes.iter().step_by((nodes.len() / 50).max(2)).take(50) {
            writeln!(labels, "{node},{}", u8::from(class)).unwrap();
        }
    }
    sandbox.write("labels.csv", labels);
    truth
}

fn auroc(rows: &[Row], truth: &BTreeMap<String, bool>) -> f64 {
    let outcome = |row: &Row| Some((row["score"].as_f64()? as f32, *truth.get(row["node"].as_str()?)?));
    Accuracy::of(rows.iter().filter(|row| row["labelled"] == false).filter_map(outcome).collect()).auroc
}

#[test]
#[cfg_attr(not(has_data), ignore = "needs EDGEPRINT_DATA")]
fn values_and_accuracy_do_not_depend_on_the_number_of_processes() {
    let (logs, mut means) = (sets("logs"), [[0.0; 2]; 3]);
    for log in &logs {
        let sandbox = Sandbox::new();
        let truth = label(&sandbox, log);
        let replay = |processes: usize, options: &str| {
            let edges = log.join("edges.parquet");
            let replay =
                format!("replay {} --labels labels.csv {CUTS} --out out --overwrite --threads 1", edges.display());
            sandbox.succeed_on(processes, &format!("{replay} {options}"));
            ["out/scores", "out/final.parquet"].map(|table| sandbox.table(table))
        };
        let exact = [1, 2, 4].map(|processes| {
            let [mut in_ticks, last] = replay(processes, "--tolerance 0");
            in_ticks.retain(|row| row["cause"] == "event");
            [in_ticks, last]
        });
        for tables in &exact[1..] {
            tables.iter().zip(&exact[0]).for_each(|(found, expected)| assert_same_values(found, expected));
        }
        for (means, processes) in means.iter_mut().zip([1, 2, 4]) {
            let tables = replay(processes, "");
            means.iter_mut().zip(tables).for_each(|(mean, rows)| *mean += auroc(&rows, &truth) / logs.len() as f64);
        }
    }
    println!("mean AUROC of all rows and of the final ones, on 1, 2 and 4 processes: {means:.2?}");
    assert!(means.iter().all(|own| own.iter().zip(means[0]).all(|(mean, alone)| (mean - alone).abs() <= 0.3)));
}
