//! `schemas/` describes what is really read and written.

use std::fs;

use edgeprint::event::{Event, Events, Label, SECOND, Timed};
use edgeprint::sink;
use serde_json::Value;

use crate::support::traffic::{self, LABELS, START, payments};
use crate::support::{Row, Sandbox};

fn read_schema(name: &str) -> Value {
    serde_json::from_slice(&fs::read(format!("{}/schemas/{name}.json", env!("CARGO_MANIFEST_DIR"))).unwrap()).unwrap()
}

#[track_caller]
pub fn assert_conform(rows: &[Row], schema: &str) {
    validate(rows, &read_schema(schema), schema);
}

/// The same for one of a schema's definitions.
#[track_caller]
pub fn assert_conform_to_part(row: &Row, schema: &str, part: &str) {
    let mut document = read_schema(schema);
    document["$ref"] = format!("#/$defs/{part}").into();
    validate(std::slice::from_ref(row), &document, part);
}

#[track_caller]
fn validate(rows: &[Row], document: &Value, schema: &str) {
    let validator = jsonschema::options().should_validate_formats(true).build(document).unwrap();
    assert!(!rows.is_empty(), "no {schema} to check");
    for row in rows {
        assert_eq!(validator.validate(row).map_err(|error| error.to_string()), Ok(()), "{schema}: {row}");
    }
}

#[test]
fn every_output_conforms() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(10_000)) + "broken\n");
    sandbox.write("labels.csv", LABELS);
    sandbox.succeed("replay log.csv --labels labels.csv --window 12h --out out");
    assert_conform(&sandbox.table("out/scores"), "score");
    assert_conform(&sandbox.table("out/final.parquet"), "score");
    assert_conform(&sandbox.table("out/alerts"), "alert");
    assert_conform(&sandbox.table("out/rejected"), "rejection");
    assert_conform(&sandbox.table("out/events"), "edge");
    assert_conform(&sandbox.table("out/support"), "support");
    assert_conform(&[sandbox.marker("out")], "run");
}

#[test]
fn written_inputs_conform_and_read_back_alike_in_every_format() {
    let sandbox = Sandbox::new();
    let mut events = Events::default();
    for payment in payments(300) {
        let (src, dst) = (payment.src.to_string(), format!("shop \"{}\", Zoë", payment.dst));
        events.push(Event {
            src: &src,
            dst: &dst,
            id: "",
            time: payment.time * SECOND + 7,
            amount: payment.amount(),
            ..Event::default()
        });
    }
    let label = |node: &str, time| Timed { time, record: Label { node: node.into(), anomalous: true } };
    let labels = [label("1", None), label("2", Some((START + 2000) * SECOND))];
    for format in ["parquet", "csv", "jsonl"] {
        sink::write_events(&sandbox.path(&format!("edges.{format}")), [events.clone()]).unwrap();
        sink::write_labels(&sandbox.path(&format!("labels.{format}")), &labels).unwrap();
        sandbox.succeed(&format!("replay edges.{format} --labels labels.{format} --out {format}"));
        sandbox.assert_same_results("parquet", format);
    }
    assert_conform(&sandbox.table("edges.parquet"), "edge");
    assert_conform(&sandbox.table("labels.parquet"), "label");
}
