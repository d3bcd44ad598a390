//! What a service will and will not carry on from.

use std::fs;
use std::process::Command;

use super::Deployment;
use crate::support::traffic::{self, Payment, payments};
use crate::support::{assert_says, by_node};

fn caught_up(events: usize) -> Deployment {
    let live = Deployment::new(1);
    live.edges.send(payments(events).into_iter().map(Payment::json));
    live.catch_up("--window 1d");
    live
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn settings_that_change_what_the_state_means_are_refused_by_name() {
    let live = caught_up(100);
    let other_topic = format!("--window 1d --edges-topic {}", live.labels.name);
    for (options, named) in [
        ("--window 2d", r#"--window "1d", not "2d""#),
        ("--window 1d --detector refi", "--detector"),
        ("--window 1d --columns src=dst,dst=src", "--columns"),
        (&other_topic, "--edges-topic"),
    ] {
        assert_says(&live.sandbox.fail(&format!("run --out live {options}")), &[named]);
    }
    assert_eq!(live.sandbox.marker("live")["state"], "finished");
    assert_says(&live.catch_up("--window 1d --tolerance 0.1 --tick-events 7 --cooldown 1h"), &["Events    100 "]);
    assert_says(&live.catch_up("--window 2d --overwrite"), &["Events    100 "]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_second_instance_is_refused_or_fences_the_first() {
    let (live, log) = (caught_up(100), payments(100));
    let first = live.start("--window 1d");
    assert!(
        Command::new("cp")
            .arg("-r")
            .args(["live", "copy"].map(|out| live.sandbox.path(out)))
            .status()
            .unwrap()
            .success()
    );
    assert_says(&live.sandbox.fail("run --out live --window 1d"), &["another edgeprint command is using"]);
    assert_says(&live.sandbox.fail("run --out other --window 1d"), &["holds another run's results"]);

    let mut second = live.sandbox.spawn("run --out copy --window 1d");
    second.await_readiness("200");
    live.edges.send([Payment { src: 999, ..log[99] }.json()]);
    assert_says(&first.fail(), &["another instance has taken over"]);
    second.await_metric("events_total", 101);
    second.signal("TERM").succeed();
    assert_says(&live.sandbox.fail("run --out live --window 1d"), &["holds results that the saved state does not"]);
    super::assert_holds(&live.scores, "node", live.sandbox.table("copy/scores"));
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn state_that_is_older_than_the_results_is_refused() {
    let live = caught_up(100);
    let newer = live.sandbox.list("live/state").into_iter().filter(|path| !path.ends_with("000000000000.checkpoint"));
    newer.for_each(|path| fs::remove_file(path).unwrap());
    assert_says(&live.sandbox.fail("run --out live --window 1d"), &["holds results that the saved state does not"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn expired_offsets_stop_it_until_they_are_skipped_by_choice() {
    let live = caught_up(100);
    live.edges.send(payments(150)[100..].iter().map(|payment| payment.json()));
    live.edges.expire(120);
    assert_says(&live.sandbox.fail("run --out live --window 1d"), &["from offset 100 expired", "--skip-expired"]);
    assert_says(&live.catch_up("--window 1d --skip-expired"), &["skipping 20 expired", "Events    130 "]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_topic_that_was_made_anew_stops_it() {
    let mut live = caught_up(100);
    let service = live.start("--window 1d");
    live.edges.remake();
    assert_says(&service.fail(), &[&live.edges.name]);
    for more in [10, 500] {
        live.edges.send(payments(more).into_iter().map(Payment::json));
        assert_says(&live.sandbox.fail("run --out live --window 1d"), &["made anew"]);
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_service_carries_on_from_a_replay_with_no_gap_and_no_double_count() {
    let (live, log) = (Deployment::new(2), payments(20_000));
    // The history lacks one event of its last day, and the topic overlaps it by days.
    live.sandbox.write("history.csv", traffic::csv(&[&log[..14_000], &log[14_001..15_000]].concat()));
    live.sandbox.write("all.csv", traffic::csv(&log));
    live.edges.send(log[2000..].iter().map(|payment| payment.json()));
    live.sandbox.succeed("replay all.csv --window 2d --out all");
    assert_says(&live.sandbox.fail("run --out live --window 2d --from all"), &["--checkpoint"]);
    live.sandbox.succeed("replay history.csv --window 2d --checkpoint --out history");
    assert_says(&live.catch_up("--window 2d --from history"), &["Events    5,001 ", "Rejected  0"]);
    let graph = |out| by_node(&live.sandbox.table(&format!("{out}/final.parquet")), &["degree", "clustering"]);
    assert!(graph("live") == graph("all"));
}
