//! What a service remembers of the replay that it starts from.

use std::fmt::Write;

use serde_json::json;

use super::Deployment;
use crate::support::traffic::{self, Payment, START, payments};
use crate::support::{assert_says, by_node};

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn events_that_the_history_lacks_count_anywhere_in_the_window() {
    for window in ["30d", "all"] {
        let live = Deployment::new(2);
        let spread = |payment: Payment| Payment { time: START + (payment.time - START) * 80, ..payment };
        let log = Vec::from_iter(payments(2000).into_iter().map(spread));
        let history = Vec::from_iter(log.chunks(10).flat_map(|ten| &ten[1..]).copied());
        live.sandbox.write("history.csv", traffic::csv(&history));
        live.sandbox.write("all.csv", traffic::csv(&log));
        live.sandbox.succeed(&format!("replay history.csv --window {window} --checkpoint --out history"));
        live.sandbox.succeed(&format!("replay all.csv --window {window} --out all"));

        for (half, expected_events) in log.chunks(1000).zip(["Events    100 ", "Events    200 "]) {
            live.edges.send(half.iter().map(|payment| payment.json()));
            assert_says(
                &live.catch_up(&format!("--window {window} --from history")),
                &[expected_events, "Rejected  0"],
            );
        }
        let read_graph = |out| by_node(&live.sandbox.table(&format!("{out}/final.parquet")), &["degree", "clustering"]);
        assert!(read_graph("live") == read_graph("all"));
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn chargeback_finds_its_payment_among_over_a_million() {
    let live = Deployment::new(1);
    let mut log = format!("id,src,dst,timestamp\nstolen,thief,shop,{START}\n");
    (1..1_100_000).for_each(|number| writeln!(log, "{number},a,b,{}", START + number).unwrap());
    live.sandbox.write("log.csv", log);
    live.sandbox.succeed("replay log.csv --window 1d --checkpoint --out history");
    live.labels.send([json!({ "transaction": "stolen", "label": 1 })]);
    assert_says(&live.catch_up("--window 1d --from history"), &["Labels    1, of which 0 matched no node"]);
}
