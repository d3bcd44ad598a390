//! A service continues from a replay that the last release stored.

use serde_json::json;

use super::Deployment;
use crate::released::copy_released_run;
use crate::support::assert_says;

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn service_continues_from_a_released_checkpoint() {
    let (live, options) = (Deployment::new(1), "--shared device,card --rates rates.csv");
    copy_released_run(&live.sandbox);
    let topic = &live.edges.name;
    live.sandbox.succeed(&format!("publish last_edges.csv --topic {topic} {options} --shared-key results/shared.key"));
    let (_, mut new_event) = live.edges.read().pop().unwrap();
    (new_event["id"], new_event["amount"]) = (json!("new"), json!(12_345));
    let mut forgotten_event = new_event.clone();
    (forgotten_event["src"], forgotten_event["src_kind"]) = (json!("A42A8D8D7"), json!("customer"));
    live.edges.send([new_event, forgotten_event]);

    let output = live.catch_up(&format!("{options} --window 30d --from results"));
    assert_says(&output, &["Events    1 ", "Rejected  1\n", "1 erased"]);
    let count_nodes = |out| live.sandbox.table(&format!("{out}/final.parquet")).len();
    assert!(count_nodes("live").abs_diff(count_nodes("results")) <= 2, "{output}");
}
