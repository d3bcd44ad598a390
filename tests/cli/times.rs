//! The order of events, and when a label starts to count.

use jiff::Timestamp;

use crate::support::traffic::{self, LABELS, START, payments};
use crate::support::{Row, Sandbox, assert_says, column};

fn seconds(row: &Row) -> i64 {
    row["timestamp"].as_str().unwrap().parse::<Timestamp>().unwrap().as_second()
}

#[test]
fn a_log_need_not_be_in_order() {
    let sandbox = Sandbox::new();
    let mut log = payments(3000);
    sandbox.write("sorted.csv", traffic::csv(&log));
    log.sort_by_key(|payment| payment.cents);
    sandbox.write("shuffled.csv", traffic::csv(&log));
    log.sort_by_key(|payment| -payment.time);
    sandbox.write("reversed.csv", traffic::csv(&log));

    // Each event's amount serves as its id, so that ids do not depend on the order.
    let options = "--window 2h --columns id=3,timestamp=3";
    for name in ["sorted", "shuffled", "reversed"] {
        assert_says(&sandbox.succeed(&format!("replay {name}.csv --out {name} {options}")), &["Rejected  0"]);
        sandbox.assert_same_results("sorted", name);
    }
}

#[test]
fn a_slip_far_ahead_is_rejected_but_a_gap_is_not() {
    let sandbox = Sandbox::new();
    let mut log = payments(300);
    log[200..].iter_mut().for_each(|payment| payment.time += 5 * 86_400);
    log[50].time += 365 * 86_400;
    sandbox.write("log.csv", traffic::csv(&log));
    sandbox.succeed("replay log.csv --window 1d --out out --keep-rejected-records");

    let rejected = sandbox.table("out/rejected");
    assert_eq!(
        (column(&rejected, "place"), column(&rejected, "cause")),
        (vec!["line 52".into()], vec!["time_slip".into()])
    );
    assert_eq!(rejected[0]["bytes"], traffic::csv(&log).lines().nth(51).unwrap());
    assert_eq!(seconds(&sandbox.table("out/final.parquet")[0]), log[299].time);
}

#[test]
fn event_of_a_punctual_source_in_a_lagging_log_is_not_a_slip() {
    let (sandbox, mut log) = (Sandbox::new(), payments(1000));
    log.iter_mut().skip(50).step_by(100).for_each(|payment| payment.time += 3 * 3600);
    sandbox.write("log.csv", traffic::csv(&log));
    assert_says(&sandbox.succeed("replay log.csv --window 1d --out out"), &["Events    1,000 ", "Rejected  0"]);
}

#[test]
fn max_future_sets_how_far_past_the_clock_a_time_may_be() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", format!("src,dst,timestamp\na,b,{}\n", Timestamp::now().as_second() + 86_400));
    assert_says(&sandbox.fail("replay log.csv --out strict"), &["future_time", "--max-future"]);
    sandbox.succeed("replay log.csv --max-future 2d --out lenient");
}

#[test]
fn ticks_follow_their_options_and_a_log_with_no_times_is_one() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(3000)));
    sandbox.write("untimed.csv", traffic::csv(&payments(3000)).replace("timestamp", "other"));
    for (arguments, ticks) in [("log.csv", 9), ("log.csv --tick-span 52w --tick-events 1000", 3), ("untimed.csv", 1)] {
        sandbox.succeed(&format!("replay {arguments} --out out --overwrite"));
        assert_eq!(sandbox.marker("out")["summary"]["ticks"], ticks, "{arguments}");
    }
}

#[test]
fn a_label_changes_no_score_before_its_time() {
    let sandbox = Sandbox::new();
    let known = START + 15_000;
    let early: String = LABELS.lines().skip(1).map(|line| format!("{line},\n")).collect();
    sandbox.write("log.csv", traffic::csv(&payments(3000)));
    sandbox.write("few.csv", format!("node,label,timestamp\n{early}"));
    sandbox.write("more.csv", format!("node,label,timestamp\n30,1,{known}\n0,0,{known}\n{early}"));
    let [few, more] = ["few", "more"].map(|name| {
        sandbox.succeed(&format!("replay log.csv --labels {name}.csv --out {name}"));
        sandbox.table(&format!("{name}/scores")).into_iter().partition::<Vec<Row>, _>(|row| seconds(row) < known)
    });
    assert!(!few.0.is_empty() && few.0 == more.0);
    assert_ne!(column(&few.1, "score"), column(&more.1, "score"));
}

#[test]
fn the_summary_tells_of_labels_that_did_not_count() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(300)));
    sandbox.write("labels.csv", format!("node,label,timestamp\nnobody,1,\n5,0,\n0,1,{}\n", START + 86_400));
    let output = sandbox.succeed("replay log.csv --labels labels.csv --out out");
    assert_says(&output, &["Events    300", "1 matched no node", "Unused    1 ", "outlier scores"]);
    assert!(column(&sandbox.table("out/scores"), "score_kind").iter().all(|kind| kind == "outlier"));
}

#[test]
fn the_summary_lists_the_highest_unlabelled_nodes() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(3000)));
    sandbox.write("labels.csv", LABELS);
    let output = sandbox.succeed("replay log.csv --labels labels.csv --out out");
    let mut rows = sandbox.table("out/final.parquet");
    rows.retain(|row| row["labelled"] == false);
    rows.sort_by(|a, b| b["score"].as_f64().unwrap().total_cmp(&a["score"].as_f64().unwrap()));
    let listed = output.split("unlabelled nodes\n").nth(1).unwrap().lines().take(10);
    assert_eq!(listed.map(|line| line.rsplit(' ').next().unwrap()).collect::<Vec<_>>(), column(&rows[..10], "node"));
}
