//! A replay resumes, and stored state keeps opening.

use std::collections::BTreeSet;

use crate::support::traffic::{self, LABELS, payments};
use crate::support::{Sandbox, assert_says, by_node, wait_until};

#[test]
fn a_replay_that_is_killed_or_stopped_resumes() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(200_000)));
    sandbox.write("labels.csv", LABELS);
    let replay = "replay log.csv --labels labels.csv --window 1d --tick-events 64 --out";
    let checkpoints =
        || sandbox.list("out/state").into_iter().filter(|path| path.extension().unwrap() == "checkpoint").max();
    for (signal, threads) in [("KILL", 2), ("INT", 2), ("INT", 16)] {
        let command = format!("{replay} out --checkpoint-every 1ms --threads {threads}");
        let (before, process) = (checkpoints(), sandbox.spawn(&command));
        wait_until("a checkpoint", || (checkpoints() > before).then_some(()));
        assert!(!process.signal(signal).wait().success());
    }
    assert_says(&sandbox.fail(&format!("{replay} out --support-size 9")), &["--support-size"]);
    assert_says(&sandbox.succeed(&format!("{replay} out")), &["resuming", "Events    200,000"]);
    assert!(!sandbox.path("out/state").exists());

    sandbox.succeed(&format!("{replay} straight"));
    let graph = |out| {
        by_node(&sandbox.table(&format!("{out}/final.parquet")), &["degree", "clustering", "event_id", "np_rank"])
    };
    assert!(graph("out") == graph("straight"));
    let rows = sandbox.table("out/scores");
    let keys: BTreeSet<_> = rows.iter().map(|row| (row["tick"].as_u64(), row["node"].as_str())).collect();
    assert!(keys.len() == rows.len() && sandbox.marker("out")["summary"]["rows"] == rows.len());
    assert_eq!(keys.iter().map(|key| key.0).collect::<BTreeSet<_>>().len(), sandbox.marker("out")["summary"]["ticks"]);
}

#[test]
fn a_repeated_id_counts_once_and_many_fail_the_replay() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "src,dst,timestamp,id\na,b,1,x\na,c,2,x\na,d,3,y\n");
    assert_says(
        &sandbox.fail("replay log.csv --out out"),
        &["Events    2 ", "1 of 3 records repeat an id, as at the log, row 2"],
    );
}
