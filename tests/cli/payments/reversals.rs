//! Reversals and declines. `src/source/reversals.rs` has the property test.

use serde_json::json;

use super::by_party;
use crate::support::{Sandbox, assert_says, by_node, column};

#[test]
fn a_refund_is_no_cycle_and_takes_back_all_or_part_whichever_comes_first() {
    let sandbox = Sandbox::new();
    let log = "id,src,dst,timestamp,amount,reverses
r0,,,1700000000,,p3
p1,a,b,1700000001,100,
p2,a,c,1700000002,100,
r1,b,a,1700000003,30,p1
r2,c,a,1700090000,-100,p2
p3,d,b,1700090001,5,
r3,b,a,1700090002,1,never
";
    sandbox.write("log.csv", log);
    assert_says(&sandbox.succeed("replay log.csv --transactions --out out"), &["Events    7", "Unused    1 "]);
    assert_eq!(
        json!(by_party(&sandbox.table("out/final.parquet"), "degree")),
        json!({ "account a": 1.0, "account b": 1.0 })
    );
    let rows = sandbox.table("out/transactions");
    assert_eq!(column(&rows, "id"), ["r0", "p1", "p2", "r1", "r2", "p3", "r3"]);
    let refunds =
        [&rows[3], &rows[4]].map(|row| json!([row["src"], row["dst"], row["amount"], row["dst_score"].is_null()]));
    assert_eq!(refunds, [json!(["a", "b", 30.0, false]), json!(["a", "c", 100.0, true])]);
}

#[test]
fn a_declined_attempt_counts_as_a_payment_of_nothing() {
    let sandbox = Sandbox::new();
    let replay = |name: &str, column: &str, [fine, declined]: [&str; 2], amount: u32, options: &str| {
        let log = format!("src,dst,amount,{column}\na,b,5,{fine}\nb,c,7,{fine}\na,c,{amount},{declined}\nd,c,9,\n");
        sandbox.write("log.csv", log);
        sandbox.succeed(&format!("replay log.csv --out {name} {options}"));
        sandbox.table(&format!("{name}/final.parquet"))
    };
    let nothing = replay("nothing", "note", ["", ""], 0, "");
    assert_eq!(replay("status", "status", ["approved", "DECLINED"], 900, ""), nothing);
    assert_eq!(replay("flag", "declined", ["0", "true"], 900, ""), nothing);
    assert_eq!(replay("code", "status", ["00", "51"], 900, "--declined 05,51"), nothing);
    assert_ne!(replay("paid", "status", ["00", "51"], 900, "--approved 51"), nothing);
    assert_eq!(column(&sandbox.table("flag/events"), "declined"), ["false", "false", "true", "false"]);
    sandbox.write("odd.csv", "src,dst,declined\na,b,perhaps\n");
    assert_says(&sandbox.fail("check odd.csv"), &["bad_status", "perhaps"]);
}

#[test]
fn a_label_on_a_repeated_id_marks_the_record_that_counted() {
    let sandbox = Sandbox::new();
    let others: String = (0..40).map(|number| format!("c,d,3,{number}\n")).collect();
    sandbox.write("log.csv", format!("src,dst,timestamp,id\nann,shop,1,x\nbob,shop,2,x\nbob,shop,2,y\n{others}"));
    sandbox.write("labels.csv", "transaction,label\nx,1\n");
    sandbox.succeed("replay log.csv --labels labels.csv --out out");
    let labelled = by_node(&sandbox.table("out/final.parquet"), &["labelled"]);
    assert_eq!([&labelled["ann"][0], &labelled["bob"][0]], [true, false]);
}

#[test]
fn a_log_may_start_with_nothing_but_reversals_of_earlier_payments() {
    let sandbox = Sandbox::new();
    let reversals: String = (0..200).map(|number| format!(",,1,gone{number}\n")).collect();
    sandbox.write("log.csv", format!("src,dst,timestamp,reverses\n{reversals}a,b,9000,\n"));
    assert_says(&sandbox.succeed("replay log.csv --out out"), &["2 nodes", "Unused    200 records"]);
}
