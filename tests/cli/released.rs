//! A run that the last release stored keeps opening.
//!
//! The fixture is a replay of generated payments with `--shared device,card --window 30d --transactions --checkpoint`,
//! followed by one verdict and one `forget`.

use std::path::Path;
use std::process::Command;

use crate::erasure::assert_gone;
use crate::support::{Sandbox, assert_says};

const ALERT_ID: &str = "689-customer:A848AD08F";

/// Copies the fixture's `results`, `rates.csv` and `last_edges.csv` into `sandbox`.
pub fn copy_released_run(sandbox: &Sandbox) {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/replay-format-3/.");
    assert!(Command::new("cp").arg("-r").arg(fixture).arg(sandbox.path("")).status().unwrap().success());
}

#[test]
fn released_alert_can_be_explained() {
    let sandbox = Sandbox::new();
    copy_released_run(&sandbox);
    assert_says(&sandbox.succeed(&format!("explain {ALERT_ID} --out results")), &["A848AD08F"]);
}

#[test]
fn released_run_can_forget_a_party() {
    let sandbox = Sandbox::new();
    copy_released_run(&sandbox);
    let row_count = sandbox.table("results/final.parquet").len();
    sandbox.succeed("forget A848AD08F --out results");
    assert_eq!(sandbox.table("results/final.parquet").len(), row_count - 1);
    assert_gone(&sandbox.path("results"), "A848AD08F");
}
