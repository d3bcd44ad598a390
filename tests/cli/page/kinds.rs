//! Kinds of node in the API, on the page, in `suggest` and in `explain`, and folders from before there were any.

use std::fs::{self, File};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, ListArray, RecordBatch, StructArray};
use arrow_schema::Field;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::json;
use walkdir::WalkDir;

use super::browser::{Browser, ENTER};
use super::{SERVE, Site, finished_run};
use crate::erasure::{OPTIONS, PARTY, assert_gone, with_log};
use crate::schemas::assert_conform_to_part;
use crate::support::{Sandbox, assert_says, column};

/// A finished run in `out`, in which a customer and a shop are both called `c2`.
fn run_with_kinds() -> Sandbox {
    let sandbox = with_log();
    let payment =
        json!({ "id": "p", "src": "c2", "dst": "c90", "dst_kind": "shop", "timestamp": 1_700_020_000, "amount": 70 });
    let refund = json!({ "id": "r", "reverses": "p", "timestamp": 1_700_020_001, "amount": 30 });
    sandbox.write("log.jsonl", format!("{refund}\n{payment}\n{}", sandbox.read("log.jsonl")));
    sandbox.succeed(&format!("replay log.jsonl --labels labels.csv --out out {OPTIONS}"));
    sandbox
}

#[test]
fn two_nodes_with_one_id_have_their_own_views_verdicts_and_labels() {
    let sandbox = run_with_kinds();
    let mut server = sandbox.spawn(SERVE);
    let (site, events) = (Site::of(&mut server), sandbox.table("out/events"));
    let ids = |is_own: &dyn Fn(&serde_json::Value) -> bool| {
        column(&Vec::from_iter(events.iter().rev().filter(|it| is_own(it)).cloned()), "id")
    };
    assert_conform_to_part(&site.get("/api/kinds?id=c2"), "api", "kinds");
    let verdict = json!({ "action": "confirm", "nodes": ["c2"] });
    let refusals = [site.ask("/api/node?id=c2", &[], None), site.ask("/api/verdicts", &[], Some(&verdict))];
    assert!(refusals.iter().all(|(status, text)| *status == 409 && text.contains("customer, shop")), "{refusals:?}");
    for kinds in [json!([]), json!(["a:b"])] {
        let verdict = json!({ "action": "confirm", "nodes": ["c2"], "kinds": kinds });
        assert_eq!(site.ask("/api/verdicts", &[], Some(&verdict)).0, 422);
    }
    site.post("/api/verdicts", json!({ "action": "confirm", "nodes": ["c2"], "kinds": ["Shop"] }));
    assert_eq!(
        site.post("/api/verdicts", json!({ "action": "dismiss", "nodes": [PARTY] }))["kinds"],
        json!(["customer"])
    );

    for (kind, status) in [("customer", "open"), ("shop", "confirmed")] {
        let view = site.get(&format!("/api/node?id=c2&kind={kind}"));
        assert_conform_to_part(&view, "api", "node");
        assert_eq!([&view["status"], &view["latest"]["kind"], &view["alerts"][0]["kind"]], [status, kind, kind]);
        let own =
            ids(&|event| ["src", "dst"].iter().any(|&end| event[end] == "c2" && event[format!("{end}_kind")] == kind));
        assert_eq!(column(view["transactions"].as_array().unwrap(), "id"), own);
        let explained =
            sandbox.succeed(&format!("explain {} --out out", view["alerts"][0]["alert_id"].as_str().unwrap()));
        assert_says(&explained, &[&format!("of {kind} c2 at")]);
        assert!(!explained.contains('\0'));
    }
    let device = &events[0]["shared"][0];
    let view = site.get(&format!("/api/node?id={}", &device.as_str().unwrap()[7..]));
    assert_eq!((&view["kind"], &view["is_shared"]), (&json!("device"), &json!(true)));
    assert_eq!(column(view["transactions"].as_array().unwrap(), "id"), ids(&|event| event["shared"][0] == *device));
    assert_says(&site.ask("/api/cases.csv", &[], None).1, &["reason,kind\n", ",shop\n", ",customer\n"]);
    server.signal("TERM").succeed();

    let suggested = sandbox.succeed("suggest out --count 1000");
    let kinds: Vec<_> =
        suggested.lines().filter(|line| line.starts_with("c2,")).map(|line| line.rsplit(',').next()).collect();
    assert_eq!(kinds, [Some("customer")]);
    sandbox.write("filled.csv", suggested.replace(",,", ",0,"));
    for (labels, count) in [("filled.csv", suggested.lines().count() - 1), ("out/verdict_labels.csv", 2)] {
        let replay = format!("replay log.jsonl --labels {labels} --out out --overwrite {OPTIONS}");
        assert_says(&sandbox.succeed(&replay), &[&format!("{count}, of which 0 matched no node")]);
    }
}

#[test]
#[cfg_attr(not(has_browser), ignore = "needs Chromium: name it in EDGEPRINT_TEST_BROWSER")]
fn the_page_tells_kinds_apart_and_shows_reversals_declines_and_a_things_users() {
    let (sandbox, browser) = (run_with_kinds(), Browser::start());
    sandbox.succeed(&format!("forget {PARTY} --out out"));
    let mut server = sandbox.spawn(SERVE);
    browser.open(&Site::of(&mut server).0);
    browser.await_text("Highest node");
    browser.press(&format!("/c2{ENTER}"));
    assert_says(&browser.await_text("Several nodes have this id"), &["customer c2", "shop c2"]);
    browser.click("c2");
    assert_says(
        &browser.await_text("Paid out to"),
        &["reverses p", "declined", "shop c90", "40 · c90", "customer [erased]"],
    );
    assert_eq!(browser.evaluate("document.querySelectorAll('a[href*=erased]').length"), 0);
    browser.press("c");
    browser.await_text("Confirmed customer c2");
    browser.await_text("Verdicts");
    browser.click("h_");
    assert_says(&browser.await_text("Used by"), &["Uses", "device h_"]);
}

/// `rows` with only the columns that there were before kinds.
fn without_kinds(rows: &RecordBatch) -> RecordBatch {
    let is_old =
        |name: &str| !["kind", "src_kind", "dst_kind", "tie_kinds", "declined", "reverses", "shared"].contains(&name);
    let column = |(field, column): (&Arc<Field>, &ArrayRef)| match field.name().as_str() {
        "transactions" => {
            let (_, offsets, items, _) = column.as_list::<i32>().clone().into_parts();
            let items: ArrayRef = Arc::new(StructArray::from(without_kinds(&items.as_struct().into())));
            let item = Field::new_list_field(items.data_type().clone(), false).into();
            Some((field.name().clone(), Arc::new(ListArray::new(item, offsets, items, None)) as ArrayRef))
        }
        name => is_old(name).then(|| (name.into(), column.clone())),
    };
    RecordBatch::try_from_iter(rows.schema().fields().iter().zip(rows.columns()).filter_map(column)).unwrap()
}

#[test]
fn a_folder_from_before_kinds_reads_as_one_of_accounts_and_can_forget() {
    let sandbox = finished_run();
    let old_verdict = r#"{"id":1,"time":"2025-01-01T00:00:00Z","by":"ada","action":"confirm","nodes":["20"],"alerts":[null],"note":""}"#;
    sandbox.write("out/verdicts.jsonl", format!("{old_verdict}\n"));
    let alert = sandbox.table("out/alerts").pop().unwrap();
    let explain = format!("explain {} --out out", alert["alert_id"].as_str().unwrap());
    let read_back = || {
        let mut server = sandbox.spawn(SERVE);
        let site = Site::of(&mut server);
        let views = ["node?id=20", "cases", "cases/1", "support"].map(|path| site.get(&format!("/api/{path}")));
        (views, [&explain, "suggest out"].map(|command| sandbox.succeed(command)))
    };
    let now = read_back();
    assert_eq!(now.0[0]["status"], "confirmed");

    let paths = WalkDir::new(sandbox.path("out")).into_iter().map(|entry| entry.unwrap().into_path());
    for path in paths.filter(|path| path.extension().is_some_and(|end| end == "parquet")).collect::<Vec<_>>() {
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&path).unwrap()).unwrap();
        let schema = without_kinds(&RecordBatch::new_empty(reader.schema().clone())).schema();
        let mut writer = ArrowWriter::try_new(Vec::new(), schema, None).unwrap();
        reader.build().unwrap().for_each(|rows| writer.write(&without_kinds(&rows.unwrap())).unwrap());
        fs::write(&path, writer.into_inner().unwrap()).unwrap();
    }
    assert!(sandbox.table("out/events")[0].get("src_kind").is_none() && read_back() == now);

    assert_says(&sandbox.succeed("forget =b --out out"), &["Forgotten    account =b"]);
    assert_gone(&sandbox.path("out"), "\"=b\"");
    sandbox.succeed(&explain);
}
