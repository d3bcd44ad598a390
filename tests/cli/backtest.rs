//! `backtest`, and that no result looks ahead.

use std::process::Command;

use serde_json::Value;

use crate::schemas::assert_conform;
use crate::support::traffic::{self, Payment, START, payments};
use crate::support::{Process, Sandbox, assert_says};

fn report(sandbox: &Sandbox, out: &str) -> Value {
    serde_json::from_str(&sandbox.read(&format!("{out}/backtest.json"))).unwrap()
}

#[test]
fn changing_events_and_labels_after_a_time_changes_no_score_before_it() {
    let (sandbox, log) = (Sandbox::new(), payments(12_000));
    // On the hour, where a tick ends in any case.
    let turn = (START + 60_000) / 3600 * 3600;
    let alter = |&payment: &Payment| match payment.time < turn {
        true => payment,
        false => Payment { dst: payment.dst / 2, cents: 1000 * payment.cents, ..payment },
    };
    let labels =
        |later: &str| format!("node,label,timestamp\n0,1,{}\n1,1,\n9,0,{START}\n{later},{turn}\n", turn - 7200);
    sandbox.write("a.csv", traffic::csv(&log));
    sandbox.write("b.csv", traffic::csv(&log.iter().map(alter).collect::<Vec<_>>()));
    sandbox.write("a-labels.csv", labels("2,1"));
    sandbox.write("b-labels.csv", labels("0,0"));
    let [a, b] = ["a", "b"].map(|run| {
        sandbox.succeed(&format!("replay {run}.csv --labels {run}-labels.csv --window 12h --out {run}"));
        sandbox.table(&format!("{run}/scores"))
    });
    let turn = jiff::Timestamp::from_second(turn).unwrap().to_string();
    let before = a.iter().take_while(|row| row["timestamp"].as_str().unwrap() < turn.as_str()).count();
    assert!(before > 5000 && a[..before] == b[..before] && a[before..] != b[before..]);
}

#[test]
fn catches_come_before_their_labels_and_unlabelled_nodes_are_unknown() {
    let sandbox = Sandbox::new();
    let day = |day: i64| START / 86_400 * 86_400 + day * 86_400;
    let log =
        [("hub", "a", 0, 5), ("hub", "b", 0, 5), ("known", "c", 0, 900), ("hub", "d", 1, 70), ("hub", "d", 4, 30)];
    let line = |(src, dst, at, amount): (&str, &str, i64, i32)| format!("{src},{dst},{},{amount}\n", day(at));
    sandbox.write("log.csv", String::from("src,dst,timestamp,amount\n") + &log.map(line).concat());
    sandbox.write("labels.csv", format!("node,label,timestamp\nhub,1,\nknown,1,{}\nc,0,\n", day(0)));
    let output = sandbox.succeed("backtest log.csv --labels labels.csv --label-delay 3d --alerts-per-day 1 --out out");
    assert_says(&output, &["Highest degree", "2 labels had no time", "3 days after"]);

    let found = report(&sandbox, "out");
    assert_conform(std::slice::from_ref(&found), "backtest");
    let (degree, amount) = (&found["rules"][1], &found["rules"][2]);
    let figures = |rule: &Value| ["caught", "false_alarms", "unknown"].map(|name| rule[name].as_u64().unwrap());
    assert_eq!((figures(degree), figures(amount)), ([1, 0, 1], [1, 1, 1]));
    assert_eq!((&degree["money_after_alert"], &degree["money_before_label"]), (&100.0.into(), &70.0.into()));
    assert!((degree["median_days_ahead"].as_f64().unwrap() - 2.0).abs() < 1e-6);

    sandbox.succeed(
        "backtest log.csv --labels labels.csv --label-delay 3d --alerts-per-day 1 --unlabelled normal --out all",
    );
    assert_eq!(figures(&report(&sandbox, "all")["rules"][1]), [1, 1, 0]);
    sandbox.write("untimed.csv", "src,dst\nhub,a\n");
    assert_says(&sandbox.fail("backtest untimed.csv --labels labels.csv --out untimed"), &["needs times"]);
}

#[test]
#[cfg_attr(not(has_browser), ignore = "needs Chromium: name it in EDGEPRINT_TEST_BROWSER")]
fn the_report_shows_in_a_browser_with_ids_as_text() {
    let sandbox = Sandbox::new();
    let id = "<img src=x onerror=document.write(6*7+'pwned')>";
    sandbox.write("log.csv", format!("src,dst,timestamp,amount\n{id},a,{START},5\n{id},a,{},5\n", START + 86_400));
    sandbox.write("labels.csv", format!("node,label\n{id},1\n"));
    sandbox.succeed("backtest log.csv --labels labels.csv --out out");
    let mut browser = Command::new(std::env::var("EDGEPRINT_TEST_BROWSER").unwrap());
    browser.args(["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]);
    browser.arg(format!("--user-data-dir={}", sandbox.path("profile").display())).arg(sandbox.path("out/report.html"));
    let page = Process::start(browser).succeed();
    assert_says(&page, &["<td>&lt;img src=x", "Highest amount", "<polyline"]);
    assert!(!page.contains("42pwned") && !page.contains("<img") && page.matches("<svg").count() == 3, "{page}");
}
