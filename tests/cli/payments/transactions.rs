//! The row for each transaction, and labels that name one.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{DETAILS, generated, labelled, records};
use crate::support::{Sandbox, assert_says, column};

/// Checks that `transactions/` has each of the `ids` once, with the scores that its parties got in its tick.
#[track_caller]
pub fn assert_one_row_each(sandbox: &Sandbox, out: &str, mut ids: Vec<&str>) {
    let [rows, scores] = ["transactions", "scores"].map(|table| sandbox.table(&format!("{out}/{table}")));
    let mut found = column(&rows, "id");
    found.sort();
    ids.sort();
    assert!(!ids.is_empty() && found == ids, "{} rows for {} events", found.len(), ids.len());
    let key = |row: &Value, [kind, node]: [&str; 2]| format!("{} {} {}", row["tick"], row[kind], row[node]);
    let scores: BTreeMap<_, _> = scores.iter().map(|row| (key(row, ["kind", "node"]), &row["score"])).collect();
    // A party whose only payment is reversed within the tick is gone by its end.
    let mut unscored = 0;
    for row in &rows {
        for (end, score) in [(["src_kind", "src"], &row["src_score"]), (["dst_kind", "dst"], &row["dst_score"])] {
            assert_eq!(scores.get(&key(row, end)).copied().unwrap_or_default(), score, "{row}");
            unscored += usize::from(score.is_null() && row["reverses"].is_null());
        }
    }
    assert!(unscored * 100 < rows.len(), "{unscored} parties have no score");
}

/// The ids in generated traffic.
pub fn ids(log: &str) -> Vec<&str> {
    records(log).map(|record| record[4]).collect()
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "needs crash points: run scripts/test")]
fn each_accepted_event_has_one_row_after_a_replay_has_crashed_twice() {
    let sandbox = generated(Sandbox::new(), 70_000, 3);
    let log = sandbox.read("edges.csv");
    sandbox.write("log.csv", format!("{log}{}\nbroken\n", log.lines().last().unwrap()));
    let replay = format!("replay log.csv {DETAILS} --window 5d --transactions --out out");
    for _ in 0..2 {
        let crash = "export EDGEPRINT_TEST_CRASH=checkpoint-named:1";
        assert_eq!(sandbox.spawn_after(crash, &format!("{replay} --checkpoint-every 1ms")).wait().code(), None);
    }
    assert_says(&sandbox.fail(&replay.replace(" --transactions", "")), &["--transactions"]);
    assert_says(&sandbox.succeed(&replay), &["resuming", "Rejected  2"]);
    assert_one_row_each(&sandbox, "out", ids(&log));
}

const LOG: &str = "id,src,dst,timestamp,amount
t1,a,b,2024-01-01,1
t2,c,d,2024-01-02,1
t3,a,b,2024-01-10,1
t4,c,d,2024-01-10,1
t5,e,f,2024-01-20,1
";

#[test]
fn a_label_on_a_transaction_marks_the_chosen_party_after_the_transaction() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", LOG);
    sandbox.write("labels.csv", "transaction,label,timestamp\nt3,1,2024-01-01\nt2,0,\nt9,1,\n");
    for (ends, marked) in [("src", &["account a"][..]), ("dst", &["account b"]), ("both", &["account a", "account b"])]
    {
        let printed = sandbox.succeed(&format!("replay log.csv --labels labels.csv --label-ends {ends} --out {ends}"));
        assert_says(&printed, &["Unused    1 "]);
        assert_eq!(labelled(&sandbox, ends), marked);
    }
    let first = sandbox.table("src/scores").into_iter().find(|row| row["labelled"] == true).unwrap();
    assert_eq!(first["timestamp"], "2024-01-20T00:00:00Z");

    sandbox.write("late.csv", "node,kind,label,timestamp\nt1,transaction,1,2024-01-10\n");
    sandbox.succeed("replay log.csv --labels late.csv --window 2d --out late");
    assert_eq!(column(&sandbox.table("late/support"), "node"), ["a"]);
}

#[test]
fn in_a_backtest_such_a_label_with_no_time_comes_after_the_delay() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", LOG);
    sandbox.write("labels.csv", "transaction,label\nt1,1\n");
    sandbox.succeed("backtest log.csv --labels labels.csv --label-delay 5d --out out");
    let report: Value = serde_json::from_str(&sandbox.read("out/backtest.json")).unwrap();
    let catch = &report["rules"][0]["catches"][0];
    assert_eq!((catch["node"].as_str(), catch["days_ahead"].as_f64().map(f64::round)), (Some("a"), Some(4.0)));
}
