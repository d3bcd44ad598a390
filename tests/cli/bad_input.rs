//! A bad record is rejected and the rest carry on. A file that is wrong as a whole gets a message.

use std::sync::Arc;

use arrow_array::{Float64Array, StringArray};
use serde_json::json;

use crate::formats::write_parquet;
use crate::support::traffic::{self, START, payments};
use crate::support::{Sandbox, assert_says, by_node, column};

/// Replays `good` with each bad line put in after its first line, and checks that those alone are rejected.
#[track_caller]
fn assert_rejected(name: &str, good: &str, arguments: &str, bad: &[(&[u8], &str)]) {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(300)));
    sandbox.write(name, good);
    sandbox.succeed(&format!("replay {arguments} --out good"));

    let (first, rest) = good.split_once('\n').unwrap();
    let lines = [first.as_bytes()].into_iter().chain(bad.iter().map(|&(line, _)| line)).chain([rest.as_bytes()]);
    sandbox.write(name, lines.collect::<Vec<_>>().join(&b'\n'));
    let output = sandbox.succeed(&format!("replay {arguments} --out bad --keep-rejected-records"));
    assert_says(&output, &[&format!("Rejected  {}", bad.len())]);

    let rejected = sandbox.table("bad/rejected");
    let found: Vec<_> =
        rejected.iter().map(|row| json!([row["source"], row["place"], row["bytes"], row["cause"]])).collect();
    let expect = |(line, (bytes, cause)): (u32, &(&[u8], &str))| {
        json!([name, format!("line {line}"), String::from_utf8_lossy(bytes), cause])
    };
    assert_eq!(found, (2..).zip(bad).map(expect).collect::<Vec<_>>());
    let [good, bad] = ["good", "bad"].map(|out| sandbox.table(&format!("{out}/final.parquet")));
    assert_eq!(by_node(&good, &["score", "np", "degree"]), by_node(&bad, &["score", "np", "degree"]));
}

#[test]
fn bad_csv_records_are_rejected() {
    let bad: &[(&[u8], &str)] = &[
        (b",b,1700000000,1", "no_endpoint"),
        (b"a, ,1700000000,1", "no_endpoint"),
        (b"a,b,yesterday,1", "bad_time"),
        (b"a,b,01/02/2024,1", "bad_time"),
        (b"a,b,,1", "bad_time"),
        (b"a,b,2999-01-01T00:00:00Z,1", "future_time"),
        (b"a,b,1700000000,NaN", "bad_amount"),
        (b"a,b,1700000000,1e999", "bad_amount"),
        (b"a,b,1700000000,\"1,5\"", "bad_amount"),
        (b"1.23457E+11,b,1700000000,1", "bad_id"),
        (b"\\N,b,1700000000,1", "no_endpoint"),
        (b"#a,b,1700000000,1", "broken_csv"),
        (b"Zo\xeb,b,1700000000,1", "bad_id"),
        (b"a,b,1700000000", "broken_csv"),
        (b"a,b,1700000000,1,5", "broken_csv"),
        (b"a,\"b,1700000000,1", "broken_csv"),
    ];
    assert_rejected("log.csv", &traffic::csv(&payments(400)), "log.csv", bad);
}

#[test]
fn bad_json_records_are_rejected() {
    let bad: &[(&[u8], &str)] = &[
        (br#"{"src": "a", "dst": "b", "timestamp": 17"#, "broken_json"),
        (br#"{"src": "a", "dst": "b", "timestamp": 1700000000, "amount": NaN}"#, "broken_json"),
        (br#"["a", "b"]"#, "broken_json"),
        (b"\xff\xfe", "broken_json"),
        (br#"{"src": "a", "dst": null, "timestamp": 1700000000}"#, "no_endpoint"),
        (br#"{"src": {"iban": "a"}, "dst": "b", "timestamp": 1700000000}"#, "bad_id"),
        (br#"{"src": "a", "dst": "b"}"#, "bad_time"),
        (br#"{"src": "a", "dst": "b", "timestamp": 1e300}"#, "bad_time"),
        (br#"{"src": "a", "dst": "b", "timestamp": 1700000000, "amount": "lots"}"#, "bad_amount"),
    ];
    assert_rejected("log.jsonl", &traffic::json_lines(&payments(300)), "log.jsonl", bad);
}

#[test]
fn bad_labels_are_rejected() {
    let bad: &[(&[u8], &str)] = &[(b"5,2", "bad_label"), (b",1", "no_node")];
    assert_rejected("labels.csv", traffic::LABELS, "log.csv --labels labels.csv", bad);
}

#[test]
fn bad_attributes_are_rejected_even_when_they_come_first() {
    let good: String = (0..60).map(|node| format!("{node},\"[{node}, 1]\"\n")).collect();
    let bad: &[(&[u8], &str)] = &[
        (b"1,\"[1, 2, 3]\"", "attribute_count"),
        (b"1,[]", "attribute_count"),
        (b"1,\"[1, NaN]\"", "bad_attribute"),
        (b"1,\"[1, 1e39]\"", "bad_attribute"),
    ];
    assert_rejected("nodes.csv", &format!("node,features\n{good}"), "log.csv --nodes nodes.csv", bad);
}

#[test]
fn a_rejected_parquet_row_is_shown_as_json() {
    let sandbox = Sandbox::new();
    let src = Arc::new(StringArray::from(vec![Some("a"), None, Some("a")]));
    let dst = Arc::new(StringArray::from(vec!["b"; 3]));
    let amount = Arc::new(Float64Array::from(vec![1.0, 2.0, f64::NAN]));
    write_parquet(&sandbox, "log.parquet", vec![("src", src), ("dst", dst), ("amount", amount)]);
    sandbox.fail("replay log.parquet --out out");
    let rejected = sandbox.table("out/rejected");
    assert_eq!(column(&rejected, "place"), ["row 2", "row 3"]);
    assert_eq!(column(&rejected, "cause"), ["no_endpoint", "bad_amount"]);
    assert_eq!(rejected[1]["bytes"], r#"{"amount":"NaN","dst":"b","src":"a"}"#);
}

#[test]
fn usual_name_replaces_an_absent_key_but_not_a_null() {
    let sandbox = Sandbox::new();
    let later_records = [json!({ "from": "x", "dst": "y" }), json!({ "src": null, "source": "app", "dst": "y" })];
    let log = format!("{}\n", json!({ "src": "a", "dst": "b" })).repeat(1000);
    sandbox.write("log.jsonl", format!("{log}{}\n{}\n", later_records[0], later_records[1]));
    assert_says(&sandbox.succeed("replay log.jsonl --out out"), &["Events    1,001 ", "1 no_endpoint", "line 1002"]);
}

#[test]
fn rejection_keeps_only_mapped_fields() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "src,dst,amount,pan,holder\na,b,1,4111,Ann\na,b,lots,4111,Ann\na,b,1,4111,Ann,Lee\n");
    let object_as_id = json!({ "src": { "pan": "4111" }, "dst": "b", "holder": "Ann" });
    sandbox.write("log.jsonl", format!("{object_as_id}\n{{\"holder\": \"Ann\n"));
    let output = sandbox.fail("replay log.csv log.jsonl --out out");
    let expected = [
        r#"{"amount":"lots","dst":"b","src":"a"}"#,
        "*,*,*,****,***,***",
        r#"{"dst":"b","src":"a nested object"}"#,
        r#"{"******": "***"#,
    ];
    let rejected = sandbox.table("out/rejected");
    assert_eq!(column(&rejected, "bytes"), expected);
    let all_text = output + &json!(rejected).to_string();
    assert!(!all_text.contains("4111") && !all_text.contains("Ann"), "{all_text}");
}

#[test]
fn a_rejection_deep_in_a_file_has_the_right_line() {
    let sandbox = Sandbox::new();
    let with_two_line_records = traffic::csv(&payments(20_000)).replace('\n', ",\"a long\nmemo\"\n");
    sandbox.write("log.csv", with_two_line_records + "a,b,never,1,\n");
    sandbox.succeed("replay log.csv --out out");
    assert_eq!(column(&sandbox.table("out/rejected"), "place"), ["line 40003"]);
}

#[test]
fn a_replay_that_rejects_over_five_percent_finishes_and_fails() {
    let sandbox = Sandbox::new();
    let five_bad = traffic::csv(&payments(95)) + &format!(",b,{START},1\n") + &"a,b,soon,1\n".repeat(4);
    sandbox.write("five.csv", &five_bad);
    sandbox.succeed("replay five.csv --out five");

    sandbox.write("six.csv", five_bad + "a,b,soon,1\n");
    let output = sandbox.fail("replay six.csv --out six");
    assert_says(&output, &["6 of 101 records", "commonest cause is bad_time", "six.csv, line 98", "\"soon\""]);
    sandbox.assert_same_results("five", "six");
}

#[test]
fn a_label_file_with_nothing_usable_fails_however_small() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(300)));
    sandbox.write("labels.csv", "node,label\n1,fraud\n");
    let output = sandbox.fail("replay log.csv --labels labels.csv --out out");
    assert_says(&output, &["every record of labels.csv", "\"fraud\""]);
}

#[test]
fn a_label_file_with_only_a_header_is_noted() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(10)));
    sandbox.write("labels.csv", "node,label\n");
    assert_says(&sandbox.succeed("replay log.csv --labels labels.csv --out out"), &["labels.csv: the file holds no"]);
}

#[test]
fn a_file_that_is_wrong_as_a_whole_is_named_with_its_cause() {
    let cases: &[(&str, &[u8], &str, &str)] = &[
        ("a.csv", b"buyer,shop\na,b\n", "", "line 1: no column for the sender among \"buyer\", \"shop\""),
        ("a.csv", b"buyer,shop\na,b\n", "--columns src=buyer", "name it with --columns dst=shop"),
        ("a.csv", b"src,dst\na,b\n", "--columns amount=value", "amount=value, but the columns are"),
        ("a.csv", b"src,dst\na,b\n", "--columns amount=3", "amount=3, but the columns are"),
        ("a.csv", b"src,dst,SRC\na,b,c\n", "", "two columns are called \"src\""),
        ("a.csv", b"src:dst\na:b\n", "", "the single column"),
        ("a.csv", b"s\0r\0c\0,\0", "", "not UTF-8"),
        ("a.csv", b"\"src,dst\na,b\n", "", "does not close"),
        ("a.xlsx", b"PK\x03\x04\x14\0\0\0", "", "save it as CSV"),
        ("a.csv", b"", "", "no records"),
        ("a.csv", b"src,dst\n", "", "no records"),
        ("a.csv", b"src,dst\na,b\n", "--window 1d", "a window needs times"),
        ("a.csv", b"src,dst\na,b\n", "timed.csv", "has no times but timed.csv has"),
        ("a.csv", b"src,dst\na,b\n", "--labels a.csv", "no column for the node"),
        ("a.jsonl", b"{\"buyer\": 1, \"shop\": 2}\n", "", "no column for the sender"),
        ("a.json", b"[\n  {\n    \"src\": 1\n  }\n]\n", "", "one whole object on each line"),
        ("a.parquet", b"src,dst\na,b\n", "", "as Parquet"),
        ("a.csv.gz", b"\x1f\x8b", "", "cut short"),
    ];
    for &(name, contents, options, cause) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("timed.csv", traffic::csv(&payments(1)));
        sandbox.write(name, contents);
        assert_says(&sandbox.fail(&format!("replay {name} {options} --out out")), &[name, cause]);
        assert!(!sandbox.path("out").exists());
    }
    assert_says(&Sandbox::new().fail("replay absent.csv --out out"), &["absent.csv", "No such file"]);
}

#[test]
fn a_reader_that_has_gone_hides_no_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "src,dst,amount\na,b,1\nb,c,much\n");
    let closed_pipe = "mkfifo pipe; exec 3<>pipe >pipe 3<&-";
    assert_says(&sandbox.spawn_after(closed_pipe, "replay log.csv --out out").fail(), &["over 5%"]);
}
