//! An output folder holds one run's results, whole files only.

use std::fs;

use crate::support::traffic::{self, payments};
use crate::support::{Process, Sandbox, assert_says, wait_until};

fn with_logs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("long.csv", traffic::csv(&payments(300)));
    sandbox.write("short.csv", traffic::csv(&payments(10)));
    sandbox
}

/// A replay into `out` that has begun, and has far to go.
fn slow_replay(sandbox: &Sandbox) -> Process {
    sandbox.write("slow.csv", traffic::csv(&payments(500_000)));
    let replay = sandbox.spawn("replay slow.csv --tolerance 0 --tick-events 4 --out out");
    wait_until("the first rows", || sandbox.path("out/scores/.part-000000000001.parquet.tmp").exists().then_some(()));
    replay
}

#[test]
fn earlier_results_are_kept_unless_overwrite_is_given() {
    let sandbox = with_logs();
    sandbox.succeed("replay long.csv --out out");
    sandbox.succeed("replay long.csv --out long");
    assert_says(&sandbox.fail("replay short.csv --out out"), &["another run's results", "--overwrite"]);
    sandbox.assert_same_results("out", "long");

    sandbox.write("out/notes.txt", "mine");
    sandbox.succeed("replay short.csv --out out --overwrite");
    sandbox.succeed("replay short.csv --out short");
    sandbox.assert_same_results("out", "short");
    assert_eq!(fs::read_to_string(sandbox.path("out/notes.txt")).unwrap(), "mine");
}

#[test]
fn somebody_elses_files_are_never_deleted_or_mixed_in() {
    let sandbox = with_logs();
    sandbox.succeed("replay long.csv --out ours");
    for theirs in ["ours/scores/theirs.parquet", "one/final.parquet", "two/run.json"] {
        sandbox.write(theirs, "{}");
        let out = theirs.split('/').next().unwrap();
        assert_says(&sandbox.fail(&format!("replay short.csv --out {out} --overwrite")), &[theirs, "not Edgeprint's"]);
        assert_eq!(fs::read(sandbox.path(theirs)).unwrap(), b"{}");
    }
    assert!(sandbox.path("ours/final.parquet").exists());
}

#[test]
fn an_out_that_cannot_be_written_is_named() {
    assert_says(&with_logs().fail("replay short.csv --out long.csv"), &["long.csv: cannot write"]);
}

#[test]
fn a_folder_in_use_is_locked_and_reads_as_a_table() {
    let sandbox = with_logs();
    let _replay = slow_replay(&sandbox).signal("STOP");
    assert_says(&sandbox.fail("replay short.csv --out out --overwrite"), &["another edgeprint command is using"]);
    assert!(sandbox.path("out/scores/part-000000000000.parquet").exists());
    assert!(sandbox.table("out/scores").is_empty());
    assert_eq!(sandbox.marker("out")["state"], "running");
}

#[test]
fn an_interrupted_replay_keeps_its_rows_and_says_that_it_is_unfinished() {
    let sandbox = Sandbox::new();
    assert_says(&slow_replay(&sandbox).signal("INT").fail(), &["stopped by a signal"]);
    let marker = sandbox.marker("out");
    assert_eq!(marker["state"], "unfinished");
    assert_eq!(marker["summary"]["rows"], sandbox.table("out/scores").len());
    assert!(!sandbox.path("out/final.parquet").exists());
}

#[test]
fn a_failure_to_write_ends_the_run_with_its_cause() {
    let sandbox = Sandbox::new();
    let replay = slow_replay(&sandbox);
    wait_until("an open part", || sandbox.path("out/alerts/.part-000000000001.parquet.tmp").exists().then_some(()));
    fs::remove_dir_all(sandbox.path("out/alerts")).unwrap();
    assert_says(&replay.fail(), &["out/alerts/part-000000000001.parquet: cannot write"]);
    assert_eq!(sandbox.marker("out")["state"], "unfinished");
}
