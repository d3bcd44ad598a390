//! Kinds, shared things, currencies, reversals, declines and transactions, in files.

mod currencies;
mod keys;
mod kinds;
pub mod privacy;
mod reversals;
mod rings;
pub mod transactions;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Row, Sandbox, column};

/// How [`generated`] traffic is read.
pub const DETAILS: &str = "--rates rates.csv --shared device,card";

/// A sandbox with the files of `generate`, as CSV.
pub fn generated(sandbox: Sandbox, events: usize, seed: u64) -> Sandbox {
    sandbox.succeed(&format!("generate --events {events} --seed {seed} --format csv --out ."));
    sandbox
}

/// One column of each node's last row, by `kind id`.
pub fn by_party(rows: &[Row], name: &str) -> BTreeMap<String, Value> {
    parties(rows).into_iter().zip(rows.iter().map(|row| row[name].clone())).collect()
}

/// Each row's node, as `kind id`.
pub fn parties(rows: &[Row]) -> Vec<String> {
    column(rows, "kind").iter().zip(column(rows, "node")).map(|(kind, node)| format!("{kind} {node}")).collect()
}

/// The nodes that have a label at the end of a run.
pub fn labelled(sandbox: &Sandbox, out: &str) -> Vec<String> {
    let flags = by_party(&sandbox.table(&format!("{out}/final.parquet")), "labelled");
    flags.into_iter().filter(|(_, flag)| *flag == true).map(|(party, _)| party).collect()
}

/// The fields of each line of a CSV file that has no quotes, after its header.
fn records(csv: &str) -> impl Iterator<Item = Vec<&str>> {
    csv.lines().skip(1).map(|line| line.split(',').collect())
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}
