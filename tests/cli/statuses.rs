//! Which values of `status` move money.

use crate::support::{Sandbox, assert_says, column};

fn create_sandbox(statuses: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    let records: String = statuses.iter().map(|status| format!("a,b,10,{status}\n")).collect();
    sandbox.write("log.csv", format!("src,dst,amount,Status\n{records}"));
    sandbox
}

fn replay_declined(sandbox: &Sandbox, options: &str) -> Vec<String> {
    sandbox.succeed(&format!("replay log.csv --out out {options}"));
    column(&sandbox.table("out/events"), "declined")
}

#[test]
fn usual_statuses_of_failed_payments_move_no_money() {
    let statuses = ["cancelled", "Canceled", "VOIDED", "Error(0)", "expired", "Blocked", "insufficient_funds"];
    assert_eq!(replay_declined(&create_sandbox(&statuses), ""), ["true"; 7]);
}

#[test]
fn usual_statuses_of_successful_payments_move_money() {
    assert_eq!(replay_declined(&create_sandbox(&["Paid", "SETTLED", "succeeded", ""]), ""), ["false"; 4]);
}

#[test]
fn unknown_statuses_refuse_the_file_until_they_are_assigned() {
    let sandbox = create_sandbox(&["paid", "0", "on hold", "failed"]);
    let expected = ["log.csv", "\"Status\"", "\"0\", \"on hold\"", "--approved", "--declined"];
    assert_says(&sandbox.fail("replay log.csv --out out"), &expected);
    assert!(!sandbox.path("out").exists());
    assert_says(&sandbox.fail("replay log.csv --out out --declined 0"), &["unknown values: \"on hold\";"]);

    let sandbox = create_sandbox(&["paid", "0", "held", "failed"]);
    assert_eq!(replay_declined(&sandbox, "--approved 0 --declined HELD"), ["false", "false", "true", "true"]);
}

#[test]
fn status_in_both_options_is_refused() {
    let output = create_sandbox(&["paid"]).fail("check log.csv --approved held --declined Held");
    assert_says(&output, &["\"held\" is in both"]);
}

#[test]
fn unrelated_status_column_can_be_ignored() {
    assert_eq!(replay_declined(&create_sandbox(&["gold", "expired"]), "--columns status="), ["false"; 2]);
}
