//! Verdicts on a running service.

use serde_json::json;

use super::Deployment;
use crate::page::Site;
use crate::page::browser::{Browser, ENTER};
use crate::support::traffic::{Payment, payments};
use crate::support::{assert_says, column, wait_until};

const OPTIONS: &str = "--window all --threshold 0";

#[test]
#[cfg_attr(not(all(has_kafka, has_browser)), ignore = "needs Kafka and Chromium: run scripts/test")]
fn a_verdict_in_a_browser_changes_the_support_set_also_after_a_kill() {
    let (live, browser) = (Deployment::new(2), Browser::start());
    live.edges
        .send((0..20).map(|pair| json!({ "src": format!("a{pair}"), "dst": format!("b{pair}"), "timestamp": 9 })));
    let mut service = live.start(OPTIONS);
    service.await_metric("alerts_total", 40);
    let await_support = |site: &Site, text: &str| {
        wait_until(text, || {
            browser.open("about:blank");
            browser.open(&format!("{}/#support", site.0));
            browser.await_text("Latest changes").contains(text).then_some(())
        });
    };

    let site = Site::of(&mut service);
    browser.open(&site.0);
    browser.await_text("20 cases");
    browser.press(&format!("j{ENTER}"));
    browser.await_text("Transactions behind the alerts");
    browser.click("Confirm");
    browser.await_text("Verdicts");
    await_support(&site, "Anomalous: 2");

    browser.open(&format!("{}/#cases", site.0));
    browser.await_text("19 cases");
    browser.press(&format!("j{ENTER}"));
    browser.await_text("Transactions behind the alerts");
    browser.press("c");
    browser.await_text("Confirmed 2 nodes");
    // Killed as soon as the verdict is acknowledged, whether or not the engine has taken it.
    drop(service);

    let mut service = live.start(OPTIONS);
    let site = Site::of(&mut service);
    await_support(&site, "Anomalous: 4");
    browser.open(&format!("{}/#cases?status=confirmed", site.0));
    browser.await_text("2 cases");
    browser.press(&format!("j{ENTER}"));
    browser.await_text("Verdicts");
    browser.press("u");
    browser.await_text("Undid verdict");
    await_support(&site, "Anomalous: 2");

    service.signal("TERM").succeed();
    assert_eq!(column(&live.sandbox.table("live/support"), "change"), [&["added"; 4][..], &["removed"; 2]].concat());
    live.assert_topics_match_tables();
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_snooze_quiets_a_node_and_an_undoing_brings_back_the_topics_label() {
    let (live, log) = (Deployment::new(1), payments(400));
    live.labels.send([json!({ "node": 0, "label": 1 })]);
    live.edges.send(log[..200].iter().map(|payment| payment.json()));
    let mut service = live.start(OPTIONS);
    service.await_metric("events_total", 200);
    let site = Site::of(&mut service);
    site.post("/api/verdicts", json!({ "action": "snooze", "days": 1, "nodes": ["900"] }));
    site.post("/api/verdicts", json!({ "action": "dismiss", "nodes": ["0"] }));
    service.await_metric("support_normal", 1);
    site.post("/api/verdicts", json!({ "action": "undo", "verdict": 2 }));
    service.await_metric("support_anomalous", 1);
    service.signal("TERM").succeed();

    let payment = |days: i64| Payment { src: 900, dst: 5, time: log[200].time + days * 86_400, cents: 5 }.json();
    let alerts_after = |days| {
        live.edges.send([payment(days)]);
        assert_says(&live.catch_up(OPTIONS), &["1 snoozed"]);
        live.sandbox.table("live/alerts").into_iter().filter(|alert| alert["node"] == "900").collect::<Vec<_>>()
    };
    assert!(alerts_after(0).is_empty());
    // The first payment is known from before the restart.
    assert_eq!(alerts_after(2)[0]["transactions"].as_array().unwrap().len(), 2);
    assert_eq!(live.sandbox.marker("live")["starts"].as_array().unwrap().len(), 3);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_fresh_start_from_history_keeps_verdicts_over_older_labels_and_cites_the_history() {
    let (live, log) = (Deployment::new(1), payments(400));
    live.sandbox.write("log.csv", crate::support::traffic::csv(&log[..399]));
    live.sandbox.write("labels.csv", "node,label\n1,1\n");
    live.sandbox.succeed("replay log.csv --labels labels.csv --threshold 1 --checkpoint --out history");
    live.labels.send([json!({ "node": 0, "label": 1 })]);
    live.edges.send([Payment { src: 20, dst: 21, ..log[399] }.json()]);
    let mut service = live.start(&format!("{OPTIONS} --from history"));
    service.await_metric("support_anomalous", 2);
    Site::of(&mut service).post("/api/verdicts", json!({ "action": "dismiss", "nodes": ["0"] }));
    service.signal("TERM").succeed();

    live.catch_up(&format!("{OPTIONS} --from history --overwrite"));
    let labels = crate::support::by_node(&live.sandbox.table("live/support"), &["label"]);
    assert_eq!((&labels["0"][0], &labels["1"][0]), (&json!(0), &json!(1)));
    let alert = live.sandbox.table("live/alerts").into_iter().find(|alert| alert["node"] == "20").unwrap();
    assert!(alert["transactions"].as_array().unwrap().len() > 1);
}
