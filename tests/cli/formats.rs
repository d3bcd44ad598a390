//! One log gives one result, however it is written and on however many threads.

use std::fs::File;
use std::sync::Arc;

use arrow_array::types::Float32Type;
use arrow_array::{ArrayRef, FixedSizeListArray, Float64Array, Int64Array, RecordBatch};
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
use jiff::Timestamp;
use parquet::arrow::ArrowWriter;
use serde_json::json;

use crate::support::traffic::{self, LABELS, Payment, payments};
use crate::support::{Sandbox, assert_says, by_node, column};

pub fn write_parquet(sandbox: &Sandbox, name: &str, columns: Vec<(&str, ArrayRef)>) {
    let table = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(File::create(sandbox.path(name)).unwrap(), table.schema(), None).unwrap();
    writer.write(&table).unwrap();
    writer.close().unwrap();
}

/// Writes the log with its ids and times cast to the given types.
fn write_log(sandbox: &Sandbox, name: &str, log: &[Payment], ids: &DataType, times: &DataType) {
    let integers = |of: fn(&Payment) -> i64| Int64Array::from_iter_values(log.iter().map(of));
    let seconds =
        cast(&integers(|payment| payment.time), &DataType::Timestamp(TimeUnit::Second, Some("+00:00".into()))).unwrap();
    let columns = vec![
        ("amount", Arc::new(Float64Array::from_iter_values(log.iter().map(|payment| payment.amount()))) as ArrayRef),
        ("unused", Arc::new(integers(|payment| payment.cents))),
        ("src", cast(&integers(|payment| payment.src), ids).unwrap()),
        ("dst", cast(&integers(|payment| payment.dst), ids).unwrap()),
        ("timestamp", cast(&seconds, times).unwrap()),
    ];
    write_parquet(sandbox, name, columns);
}

/// A sandbox with `log` replayed from plain CSV into `plain`.
pub fn with_plain_results(log: &[Payment], options: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("plain.csv", traffic::csv(log));
    sandbox.write("labels.csv", LABELS);
    sandbox.succeed(&format!("replay plain.csv --labels labels.csv --out plain {options}"));
    sandbox
}

#[track_caller]
pub fn assert_as_plain(sandbox: &Sandbox, arguments: &str) {
    println!("{arguments}");
    sandbox.succeed(&format!("replay {arguments} --labels labels.csv --out other --overwrite"));
    sandbox.assert_same_results("plain", "other");
}

#[test]
fn csv_json_lines_and_parquet_agree_on_any_number_of_threads() {
    // Long enough for several blocks in each format.
    let log = payments(25_000);
    let sandbox = with_plain_results(&log, "--window 1d --threads 2");
    assert!(!sandbox.table("plain/alerts").is_empty());
    sandbox.write("log.jsonl", traffic::json_lines(&log));
    write_log(&sandbox, "log.parquet", &log, &DataType::Int64, &DataType::Timestamp(TimeUnit::Millisecond, None));
    for arguments in ["plain.csv --threads 1", "log.jsonl --threads 2", "log.parquet --threads 16"] {
        assert_as_plain(&sandbox, &format!("{arguments} --window 1d"));
    }
}

#[test]
fn the_refi_detector_agrees_on_one_thread_and_two() {
    let sandbox = with_plain_results(&payments(3000), "--detector refi --threads 2");
    assert_eq!(sandbox.marker("plain")["summary"]["score_kind"], "refi");
    assert_as_plain(&sandbox, "plain.csv --detector refi --threads 1");
}

#[test]
fn parquet_types_make_no_difference() {
    let log = payments(300);
    let sandbox = with_plain_results(&log, "");
    let dictionary = DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8));
    for (ids, times) in [
        (DataType::Int32, DataType::Int64),
        (DataType::UInt64, DataType::Timestamp(TimeUnit::Nanosecond, None)),
        (DataType::LargeUtf8, DataType::Timestamp(TimeUnit::Microsecond, Some("+02:00".into()))),
        (DataType::Float64, DataType::Utf8),
        (DataType::Decimal128(20, 0), DataType::Float64),
        (dictionary, DataType::Int64),
    ] {
        write_log(&sandbox, "log.parquet", &log, &ids, &times);
        assert_as_plain(&sandbox, "log.parquet");
    }
}

#[test]
fn the_way_text_is_saved_makes_no_difference() {
    let log = payments(300);
    let sandbox = with_plain_results(&log, "");
    let (csv, json) = (traffic::csv(&log), traffic::json_lines(&log));
    let quoted: String = csv.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect();
    let with_memo = csv.replace('\n', ",\"two\nlines, \"\"quoted\"\"\"\n");
    for (name, text) in [
        ("windows.CSV", format!("\u{feff}{}", csv.replace('\n', "\r\n"))),
        ("blanks.csv", format!("\n{}", csv.replace('\n', "\n\n,,,\n"))),
        ("spaces.csv", csv.replace(',', " , ").to_uppercase()),
        ("quoted.csv", quoted),
        ("memo.csv", with_memo),
        ("unended.csv", csv.trim_end().into()),
        ("windows.jsonl", format!("\u{feff}{}", json.replace('\n', "\r\n\r\n").to_uppercase())),
    ] {
        sandbox.write(name, text);
        assert_as_plain(&sandbox, name);
    }
}

#[test]
fn the_spelling_of_times_makes_no_difference() {
    let log = payments(300);
    let sandbox = with_plain_results(&log, "");
    let spellings: [fn(Timestamp) -> String; 5] = [
        |time| time.as_millisecond().to_string(),
        |time| time.as_nanosecond().to_string(),
        |time| format!("{}.000", time.as_second()),
        |time| time.strftime("%F %T").to_string(),
        |time| time.display_with_offset(jiff::tz::offset(-5)).to_string(),
    ];
    for spell in spellings {
        let line = |payment: &Payment| {
            let time = spell(Timestamp::from_second(payment.time).unwrap());
            format!("{},{},{time},{}\n", payment.src, payment.dst, payment.amount())
        };
        sandbox.write("log.csv", traffic::csv(&[]) + &log.iter().map(line).collect::<String>());
        assert_as_plain(&sandbox, "log.csv");
    }
}

#[test]
fn columns_go_by_name_or_position_and_files_join() {
    let log = payments(300);
    let sandbox = with_plain_results(&log, "");
    let body = traffic::csv(&log).replace(&traffic::csv(&[]), "");
    sandbox.write("named.csv", format!("Debtor,id,when,paid\n{body}"));
    sandbox.write("bare.csv", body);
    sandbox.write("first.csv", traffic::csv(&log[..100]));
    sandbox.write("rest.jsonl", traffic::json_lines(&log[100..]));
    assert_as_plain(&sandbox, "named.csv --columns src=debtor,dst=id,timestamp=when,amount=paid");
    assert_as_plain(&sandbox, "named.csv --columns src=1,dst=2,timestamp=3,amount=4");
    assert_as_plain(&sandbox, "bare.csv --columns src=1,dst=2,timestamp=3,amount=4");
    assert_as_plain(&sandbox, "first.csv rest.jsonl");

    let output = sandbox.succeed("replay named.csv --columns src=debtor,dst=id --out unread");
    assert_says(&output, &["no timestamp or amount column", r#""when", "paid""#]);
}

#[test]
fn attributes_read_alike_as_columns_and_as_lists() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(300)));
    let features = |node: i64| [node as f32 / 4.0, (node % 5) as f32];
    let lines =
        |line: &dyn Fn(i64, [f32; 2]) -> String| (0..60).map(|n| line(n, features(n)) + "\n").collect::<String>();
    sandbox.write("columns.csv", format!("a,node,b\n{}", lines(&|node, [a, b]| format!("{a},{node},{b}"))));
    sandbox.write("list.csv", format!("node,features\n{}", lines(&|node, list| format!("{node},\"{list:?}\""))));
    sandbox.write("keys.jsonl", lines(&|node, [a, b]| json!({ "node": node, "a": a, "b": b }).to_string()));
    sandbox.write("list.jsonl", lines(&|node, list| json!({ "node": node, "features": list }).to_string()));
    let lists = (0..60).map(|node| Some(features(node).map(Some)));
    let lists = FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(lists, 2);
    let nodes = Int64Array::from_iter_values(0..60);
    write_parquet(&sandbox, "list.parquet", vec![("node", Arc::new(nodes)), ("features", Arc::new(lists))]);

    let output = sandbox.succeed("replay log.csv --nodes columns.csv --out columns");
    assert_says(&output, &[r#"the attributes are "a", "b""#]);
    for file in ["list.csv", "keys.jsonl", "list.jsonl", "list.parquet"] {
        sandbox.succeed(&format!("replay log.csv --nodes {file} --out other --overwrite"));
        sandbox.assert_same_results("columns", "other");
    }
    sandbox.succeed("replay log.csv --out behaviour");
    assert_ne!(sandbox.table("columns/final.parquet"), sandbox.table("behaviour/final.parquet"));
}

#[test]
fn ids_are_text_and_an_event_has_its_own_id_or_its_number() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "src,dst,id\n007,7,first\n,bad,\n\nZoë,\"a,b\",\n");
    sandbox.fail("replay log.csv --out out");
    let rows = sandbox.table("out/final.parquet");
    let expected = json!({ "007": ["first"], "7": ["first"], "Zoë": ["3"], "a,b": ["3"] });
    assert_eq!(json!(by_node(&rows, &["event_id"])), expected);
    assert_eq!(column(&rows, "degree"), ["1.0"; 4]);
}
