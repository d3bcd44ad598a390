//! Kinds, shared things, currencies and transactions in the service.

use serde_json::{Value, json};

use super::crashes::crash_at_each_step;
use super::{Deployment, assert_holds};
use crate::payments::privacy::contents;
use crate::payments::transactions::{assert_one_row_each, ids};
use crate::payments::{DETAILS, generated, labelled};
use crate::schemas::assert_conform;
use crate::support::kafka::Topic;
use crate::support::traffic::START;
use crate::support::{assert_says, column, wait_until};

pub fn with_traffic(events: usize) -> Deployment {
    let live = Deployment::new(1);
    Deployment { sandbox: generated(live.sandbox, events, 4), ..live }
}

fn payment(id: &str, day: i64, more: Value) -> Value {
    let mut payment =
        json!({ "id": id, "src": format!("payer-{id}"), "dst": "shop", "timestamp": START + day * 86_400 });
    payment.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    payment
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_published_log_gives_the_results_of_its_replay_and_no_topic_a_raw_value() {
    let live = with_traffic(8000);
    let (sandbox, edges, labels) = (&live.sandbox, &live.edges.name, &live.labels.name);
    assert_says(&sandbox.fail(&format!("publish edges.csv --topic {edges} {DETAILS}")), &["--shared-key"]);
    sandbox.write("key", "sixteen bytes or more\n");
    let options = format!("{DETAILS} --shared-key key");
    sandbox.succeed(&format!("publish edges.csv --topic {edges} {options}"));
    sandbox.succeed(&format!("publish known_labels.csv --topic {labels} {options}"));
    assert!(live.edges.read().iter().all(|(_, message)| !message.to_string().contains("dev-")));

    assert_says(&live.catch_up(&format!("{options} --window 20d")), &["Events    8,000", "Rejected  0"]);
    sandbox.succeed(&format!("replay edges.csv --labels known_labels.csv {options} --window 20d --out replayed"));
    sandbox.assert_same_results("live", "replayed");
    live.assert_topics_match_tables();
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn each_accepted_event_has_one_row_and_one_message_through_crashes() {
    let (live, topic) = (with_traffic(30_000), Topic::new(2));
    live.sandbox.succeed("generate --events 30000 --seed 4 --format jsonl --out json");
    let (log, lines) = (live.sandbox.read("edges.csv"), live.sandbox.read("json/edges.jsonl"));
    live.sandbox.write("key", "sixteen bytes or more\n");
    let timing = "--window 3d --checkpoint-every 300ms --part-age 200ms";
    let options = format!("{DETAILS} --shared-key key {timing} --transactions-topic {}", topic.name);
    let (lines, mut sent) = (Vec::from_iter(lines.lines()), 0);
    crash_at_each_step(&live, &options, 1500, |count| {
        // The last event comes twice.
        live.edges.send(lines[sent..sent + count].iter().chain([&lines[sent + count - 1]]));
        sent += count;
    });
    live.catch_up(&options);
    assert_one_row_each(&live.sandbox, "live", ids(&log)[..sent].into());
    let mut rows = live.sandbox.table("live/transactions");
    rows.iter_mut().for_each(|row| row.as_object_mut().unwrap().retain(|_, value| !value.is_null()));
    assert_conform(&rows, "transaction");
    assert_holds(&topic, "id", rows);
    live.assert_topics_match_tables();
    assert!(!contents(&live.sandbox.path("live")).contains("dev-"));
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn raw_values_reach_no_file_or_topic_and_the_key_lasts_through_a_replay_and_restarts() {
    let (live, transactions) = (Deployment::new(1), Topic::new(1));
    let (sandbox, used) = (&live.sandbox, |id: &str| payment(id, 0, json!({ "device": "raw-phone" })).to_string());
    sandbox.write("log.jsonl", used("a"));
    sandbox.succeed("replay log.jsonl --shared device --window 1d --checkpoint --out history");
    let options = format!("--shared device --window 1d --threshold 0 --transactions-topic {}", transactions.name);
    let future = payment("future", 99_999, json!({ "device": "raw-future" })).to_string();
    let (oversized, untimely) = (used(&"x".repeat(1 << 20)), used("y").replace(&START.to_string(), "\"never\""));
    live.edges.send([
        used("b"),
        used("b"),
        future,
        used("z").replace('}', ""),
        "\"raw-text\"".into(),
        oversized,
        untimely,
    ]);
    live.labels.send(
        [("raw-phone", json!(1)), ("raw-label", json!("maybe"))]
            .map(|(node, label)| json!({ "node": node, "kind": "device", "label": label })),
    );
    let key = format!("--shared-key {}", sandbox.list_generated_keys()[0].display());
    let mut printed = sandbox.succeed(&format!("run --out live --until-end {options} {key} --from history"));
    live.edges.send([used("c")]);
    printed += &live.catch_up(&format!("{options} {key}"));

    let mut devices = sandbox.table("live/final.parquet");
    devices.retain(|row| row["kind"] == "device");
    assert_eq!((column(&devices, "degree"), column(&devices, "labelled")), (vec!["3.0".into()], vec!["true".into()]));
    assert_eq!(live.dead_letters.read().len(), 7);
    let topics =
        [&live.scores, &live.alerts, &live.dead_letters, &transactions].map(|topic| json!(topic.read()).to_string());
    for text in topics.into_iter().chain([printed, contents(&sandbox.path("live"))]) {
        assert!(text.len() > 100 && !text.contains("raw-"), "{text}");
    }
    sandbox.write("other.key", "sixteen bytes or more");
    assert_says(&sandbox.fail(&format!("run --out live {options} --shared-key other.key")), &["--shared-key"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn new_rates_are_taken_up_while_it_runs_and_broken_ones_are_not() {
    let live = Deployment::new(1);
    let send = |id, currency| live.edges.send([payment(id, 0, json!({ "amount": 8, "currency": currency }))]);
    live.sandbox.write("rates.csv", "currency,rate\nEUR,2\n");
    let mut service = live.start("--window all --rates rates.csv");
    send("a", "EUR");
    send("b", "GBP");
    service.await_metric("rejected_total{cause=\"unknown_currency\"}", 1);
    for (count, rates, news, id) in [(2, "EUR,2\nGBP,3", "read new rates", "c"), (3, "GBP,-1", "old rates stand", "d")]
    {
        live.sandbox.write("rates.csv", format!("currency,rate\n{rates}\n"));
        wait_until(news, || service.output().contains(news).then_some(()));
        send(id, "GBP");
        service.await_metric("events_total", count);
    }
    // The journal is run again at the rates that it had, whatever the file now says.
    service.signal("KILL").wait();
    live.sandbox.write("rates.csv", "currency,rate\nGBP,5\n");
    send("e", "GBP");
    live.catch_up("--window all --rates rates.csv");
    assert_eq!(column(&live.sandbox.table("live/events"), "amount"), ["16.0", "24.0", "24.0", "40.0"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn with_no_rates_a_second_currency_is_rejected() {
    let live = Deployment::new(1);
    live.edges.send(["EUR", "JPY"].map(|currency| payment(currency, 0, json!({ "amount": 8, "currency": currency }))));
    assert_says(&live.catch_up("--window all"), &["Events    1 ", "unknown_currency", "give --rates"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_label_may_come_before_its_transaction_after_it_or_after_it_has_left_the_window() {
    let live = Deployment::new(1);
    let chargeback = |id| live.labels.send([json!({ "transaction": id, "label": 1 })]);
    chargeback("early");
    live.edges.send([payment("gone", 0, json!({})), payment("stays", 9, json!({}))]);
    assert_says(&live.catch_up("--window 2d"), &["Unused    1 "]);
    ["gone", "stays"].into_iter().for_each(chargeback);
    live.edges.send([payment("early", 9, json!({})), payment("honest", 9, json!({}))]);
    assert_says(&live.catch_up("--window 2d"), &["Labels    3, of which 0 matched no node"]);
    assert_eq!(labelled(&live.sandbox, "live"), ["account payer-early", "account payer-stays"]);
    assert!(column(&live.sandbox.table("live/support"), "node").contains(&"payer-gone".into()));
}
