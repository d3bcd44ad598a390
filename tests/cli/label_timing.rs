//! A label never affects a row for an event at or before its time.

use std::fmt::Write;

use crate::payments::labelled;
use crate::support::traffic::{self, START, payments};
use crate::support::{Row, Sandbox, assert_says, column};

/// Replays `log.csv` with `options`, and returns the rows of `transactions/`.
fn replay_transactions(sandbox: &Sandbox, options: &str) -> Vec<Row> {
    sandbox.succeed(&format!("replay log.csv --transactions --out out --overwrite {options}"));
    sandbox.table("out/transactions")
}

/// Checks that `options` leave the first `unaffected_count` transactions as they are, and change the last.
#[track_caller]
fn assert_affects_only_later_rows(sandbox: &Sandbox, options: &str, unaffected_count: usize) {
    let (plain, with_labels) = (replay_transactions(sandbox, ""), replay_transactions(sandbox, options));
    assert!(plain[..unaffected_count] == with_labels[..unaffected_count], "{options}");
    assert_ne!(plain.last(), with_labels.last(), "{options}");
}

/// Returns a sandbox with 3,000 payments ten seconds apart, of which that at index 1,000 is flagged.
fn create_sandbox() -> Sandbox {
    let (sandbox, mut log) = (Sandbox::new(), String::from("src,dst,timestamp,amount,id,flag\n"));
    for (index, line) in traffic::csv(&payments(3000)).lines().skip(1).enumerate() {
        writeln!(log, "{line},t{index},{}", u8::from(index == 1000)).unwrap();
    }
    sandbox.write("log.csv", log);
    sandbox
}

#[test]
fn label_column_does_not_affect_its_own_event() {
    assert_affects_only_later_rows(&create_sandbox(), "--label-column flag", 1001);
}

#[test]
fn dated_label_does_not_affect_earlier_events_of_its_tick() {
    let sandbox = create_sandbox();
    sandbox.write("labels.csv", format!("node,label,timestamp\n0,1,{}\n", START + 10_005));
    assert_affects_only_later_rows(&sandbox, "--labels labels.csv", 1001);
}

#[test]
fn label_on_a_transaction_does_not_affect_that_transaction() {
    let sandbox = create_sandbox();
    sandbox.write("labels.csv", "transaction,label\nt1000,1\n");
    assert_affects_only_later_rows(&sandbox, "--labels labels.csv --label-delay 0", 1001);
}

#[test]
fn label_delay_postpones_labels_from_the_log() {
    assert_affects_only_later_rows(&create_sandbox(), "--label-column flag --label-delay 3h", 2081);
}

#[test]
fn label_on_the_last_event_counts_in_the_final_scores() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", format!("src,dst,timestamp,flag\na,b,{START},0\nc,b,{},1\n", START + 1));
    sandbox.succeed("replay log.csv --label-column flag --out out");
    assert_eq!(column(&sandbox.table("out/scores"), "labelled")[..3], ["false"; 3]);
    assert_eq!(labelled(&sandbox, "out"), ["account c"]);
}

#[test]
fn overturned_chargebacks_take_linear_time() {
    let (sandbox, payment_count) = (Sandbox::new(), 300_000);
    let (mut log, mut labels) = (String::from("id,src,dst,timestamp\n"), String::from("transaction,label,timestamp\n"));
    for number in 0..payment_count {
        writeln!(log, "t{number},c{number},m{},{}", number % 5000, START + number).unwrap();
        writeln!(labels, "t{number},1,{}", START + payment_count).unwrap();
    }
    (0..payment_count).step_by(2).for_each(|number| writeln!(labels, "t{number},0,{}", START + payment_count).unwrap());
    sandbox.write("log.csv", log);
    sandbox.write("labels.csv", labels);
    // A guard against a hang, and no measure of speed: a scan for each verdict takes over ten times this limit.
    let output = sandbox.spawn_after("ulimit -t 60", "check log.csv --labels labels.csv").succeed();
    assert_says(&output, &["Labels    450,000"]);
}
