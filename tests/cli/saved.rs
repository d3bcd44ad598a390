//! Files as people save them give the same results as clean ones, or a message that names what is in doubt.

use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, TimestampMicrosecondArray};
use flate2::write::GzEncoder;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::formats::{assert_as_plain, with_plain_results, write_parquet};
use crate::support::traffic::{self, LABELS, Payment, START, payments};
use crate::support::{Sandbox, assert_says, column};

const HEADER: &str = "src,dst,timestamp,amount\n";

fn lines(log: &[Payment], line: impl Fn(&Payment) -> String) -> String {
    log.iter().map(|payment| line(payment) + "\n").collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn separators_titles_and_comments_make_no_difference() {
    let log = payments(300);
    let sandbox = with_plain_results(&log, "");
    let csv = traffic::csv(&log);
    let body = csv.replace(HEADER, "");
    for text in [
        csv.replace(',', ";"),
        csv.replace(',', "\t"),
        csv.replace(',', "|"),
        csv.replace(',', "   ").replace('\n', " \r\n"),
        csv.replace('\n', "\r"),
        csv.replace('\n', ",\n"),
        body.clone(),
        body.replace(',', " "),
        body.replace(',', " ").replace('.', ","),
        body.replace(',', ";").replace('.', ","),
        format!("Transfers from Monday to Friday\n\nExported,2024-01-31,,\n{csv}"),
        format!("sep=;\n{}", csv.replace(',', ";")),
        format!("```csv\n{csv}```\n"),
        format!("Payments of January\n{}", body.replace(',', " ")),
        format!("# Directed graph\n# FromNodeId\tToNodeId\ttime\tvalue\n{}", body.replace(',', "\t")),
        format!("% sym weighted\n% 300 57 57\n{}", body.replace(',', " ").replace("0\n", "0\n# a b c\n")),
        traffic::csv(&log[..100]) + &traffic::csv(&log[100..]),
        format!("Source,TARGET,Time,Weight\n{body}"),
        format!("nameOrig,nameDest,Date,AMOUNT\n{body}"),
        format!(
            ",u,i,ts,value\n{}",
            lines(&log, |it| format!("9,{}.0,{}.0,{}.0,{}", it.src, it.dst, it.time, it.amount()))
        ),
    ] {
        println!("{}", &text[..120]);
        sandbox.write("log.txt", text);
        assert_as_plain(&sandbox, "log.txt");
    }
    sandbox.write("log.txt", format!("\u{feff}{csv}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_as_plain(&sandbox, "log.txt");
}

#[test]
fn thousands_may_be_set_apart() {
    let log: Vec<_> = payments(300).into_iter().map(|it| Payment { cents: it.cents + 100_000, ..it }).collect();
    let sandbox = with_plain_results(&log, "");
    for (separator, apart, mark) in [(",", ",", "."), (";", ".", ","), ("\t", "\u{a0}", ","), (";", "'", ".")] {
        let line = |&Payment { src, dst, time, cents }: &Payment| {
            let amount = format!("{}{apart}{:03}{mark}{:02}", cents / 100_000, cents / 100 % 1000, cents % 100);
            format!("{src}{separator}{dst}{separator}{time}{separator}\"{amount}\"")
        };
        sandbox.write("log.csv", HEADER.replace(',', separator) + &lines(&log, line));
        assert_as_plain(&sandbox, "log.csv");
    }
}

#[test]
fn compression_pipes_and_folders_make_no_difference() {
    let log = payments(25_000);
    let sandbox = with_plain_results(&log, "");
    let (csv, [early, late]) = (traffic::csv(&log), [&log[..9000], &log[9000..]]);
    sandbox.write("log.csv.gz", [gzip(&csv.as_bytes()[..999]), gzip(&csv.as_bytes()[999..])].concat());
    sandbox.write("log.jsonl.zst", zstd::encode_all(traffic::json_lines(&log).as_bytes(), 1).unwrap());
    sandbox.write("parts/date=2023-11-14/part-0.csv", traffic::csv(early));
    sandbox.write("parts/date=2023-11-15/part-0.csv", "");
    sandbox.write("parts/date=2023-11-15/part-1.csv.gz", gzip(traffic::csv(late).as_bytes()));
    sandbox.write("parts/date=2023-11-15/.part-1.csv.gz.crc", "\0\0");
    sandbox.write("parts/_temporary/part-2.csv", &csv);
    for arguments in ["log.csv.gz", "log.jsonl.zst", "parts"] {
        assert_as_plain(&sandbox, arguments);
    }
    let piped = sandbox.spawn_after("exec <log.jsonl.zst", "replay - --labels labels.csv --out piped").succeed();
    assert_says(&piped, &["read standard input: JSON Lines"]);
    sandbox.assert_same_results("plain", "piped");

    sandbox.write("cut.csv.gz", &gzip(csv.as_bytes())[..50_000]);
    assert_says(&sandbox.fail("replay cut.csv.gz --out cut"), &["cut.csv.gz", "cut short"]);
}

#[test]
fn a_folder_may_stand_for_a_column_and_two_columns_for_an_id() {
    let sandbox = Sandbox::new();
    sandbox.write("log/day=2024-01-31/bank=A%20B/part.csv", "at,account,to bank,to\n09:30,7,C,7\n");
    let output = sandbox.succeed("check log --columns src=bank+account,dst=3+4,timestamp=day+at");
    assert_says(&output, &[r#""A B:7"  "C:7"  2024-01-31T09:30:00Z"#, "2 nodes"]);
}

#[test]
fn dates_are_read_by_evidence_or_by_the_options() {
    let log = payments(300);
    let sandbox = with_plain_results(&log, "");
    for (format, zone, options) in [
        ("%d.%m.%Y %T", "UTC", ""),
        ("%m/%d/%Y %I:%M:%S %p", "UTC", ""),
        ("%b %d %Y %T %z", "Asia/Kolkata", ""),
        ("%Y/%m/%d %T", "Europe/Berlin", "--time-zone Europe/Berlin"),
        ("%F %T", "America/New_York", "--time-zone -05:00"),
        ("%y%m%d-%H%M%S", "UTC", "--time-format %y%m%d-%H%M%S"),
    ] {
        let line = |it: &Payment| {
            let time = Timestamp::from_second(it.time).unwrap().to_zoned_datetime(TimeZone::get(zone).unwrap());
            format!("{},{},{},{}", it.src, it.dst, time.strftime(format), it.amount())
        };
        sandbox.write("log.csv", HEADER.to_owned() + &lines(&log, line));
        assert_as_plain(&sandbox, &format!("log.csv {options}"));
    }
    let steps = lines(&log, |it| format!("{},{},{},{}", it.src, it.dst, it.time / 10, it.amount()));
    sandbox.write("log.csv", HEADER.replace("timestamp", "step") + &steps);
    assert_as_plain(&sandbox, "log.csv --time-unit 10s");
}

#[test]
fn a_zone_applies_to_parquet_times_that_have_none() {
    let sandbox = Sandbox::new();
    let ids = || Arc::new(Int64Array::from(vec![1])) as ArrayRef;
    let local = TimestampMicrosecondArray::from(vec![START * 1_000_000]);
    for (times, expected) in [(local.clone(), "T21:13:20Z"), (local.with_timezone("+00:00"), "T22:13:20Z")] {
        write_parquet(&sandbox, "log.parquet", vec![("src", ids()), ("dst", ids()), ("time", Arc::new(times))]);
        assert_says(&sandbox.succeed("check log.parquet --time-zone +01:00"), &[&format!("from 2023-11-14{expected}")]);
    }
}

#[test]
fn what_is_in_doubt_is_named_with_the_option_that_settles_it() {
    for (text, doubt, option, outcome) in [
        ("src,dst,date\na,b,01/02/2024\n", "day or the month", "--time-format %d/%m/%Y", "2024-02-01T"),
        ("src,dst,date\na,b,20240131\n", "if they are dates", "--time-format %Y%m%d", "2024-01-31T"),
        ("step,nameOrig,nameDest\n3,a,b\n", "count steps", "--time-unit 1h", "1970-01-01T03"),
        ("src;dst;amount\na;b;1.234\n", "mark is in doubt", "--decimal-mark point", " 1.234 "),
        ("src,dst,amount\na,b,\"1,234\"\n", "mark is in doubt", "--decimal-mark point", " 1234 "),
        ("1,2,-3,1700000000\n", "column 4 looks like", "--columns src=1,dst=2,amount=3,timestamp=4", " -3 "),
        ("1700000000 a b\n", "column 1 looks like", "--columns timestamp=1,src=2,dst=3", "2023-11-14T"),
        ("1 2 0.53\n", "column 3 does not", "--columns src=1,dst=2,amount=3", " 0.53 "),
        ("1 2 3 4 5\n", "5 columns and no header", "--columns src=1,dst=2,timestamp=3,amount=4", ":03Z"),
        ("ann bob\ncat dan\n", "if that line is a record", "--header no", "4 nodes"),
        ("Report 2024\n1 2\n2 3\n", "if that line is a record", "--header no", "5 nodes"),
        ("src,dst,time\na,b,45322.5\n", "spreadsheets days", "--time-unit s", "T12:35:22.5Z"),
        ("source,from,to\nweb,a,b\n", "could be the sender", "--columns src=source", "\"web\""),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("log.csv", text);
        assert_says(&sandbox.fail("replay log.csv --out out").replace('\'', ""), &["log.csv", doubt, option]);
        assert_says(&sandbox.succeed(&format!("check log.csv {option}")), &[outcome]);
    }
}

#[test]
fn labels_read_alike_in_every_form() {
    let sandbox = with_plain_results(&payments(300), "");
    let body = LABELS.replace("node,label\n", "");
    for text in [
        body.clone(),
        body.replace(',', ".0 "),
        body.replace(',', ".00,"),
        body.replace(',', "\0\t").replacen('\0', "", 1),
        format!("Cases\n\nAccount;isFraud\n{}", body.replace(",1", ";TRUE").replace(",0", ";false")),
        format!("node,label,score,why\n{}7,,0.9,hub\n", body.replace('\n', ",0.5,ring\n")),
    ] {
        sandbox.write("labels.csv", text);
        assert_as_plain(&sandbox, "plain.csv");
    }
    assert_says(&sandbox.succeed("check plain.csv --labels labels.csv"), &["skipped 1 rows whose label is blank"]);

    sandbox.write("labels.csv", "node,label\n0,1\n1,1\nJohn Smith,1\n");
    let output = sandbox.succeed("replay plain.csv --labels labels.csv --out plain --overwrite");
    assert_says(&output, &["Labels    3, of which 1 matched no node"]);
    for text in ["0\n1\nJohn Smith\n", "# confirmed\naccount\n0\n1\nJohn Smith\n"] {
        sandbox.write("labels.csv", text);
        assert_as_plain(&sandbox, "plain.csv");
    }
}

#[test]
fn a_column_of_the_log_labels_nodes_from_their_first_bad_event() {
    let (sandbox, log) = (Sandbox::new(), payments(3000));
    let is_bad = |it: &Payment| it.cents % 200 == 0;
    let line = |it: &Payment| format!("{},{},{},{},{}", it.src, it.dst, it.time, it.amount(), is_bad(it));
    sandbox.write("log.csv", HEADER.replace('\n', ",isFraud\n") + &lines(&log, line));
    let mut firsts: Vec<_> = log.iter().copied().filter(is_bad).collect();
    firsts.sort_by_key(|it| it.dst.to_string());
    firsts.dedup_by_key(|it| it.dst);
    sandbox.write("labels.csv", lines(&firsts, |it| format!("{},1,{}", it.dst, it.time)));

    assert_says(&sandbox.succeed("replay log.csv --labels labels.csv --out file"), &["--label-column isFraud"]);
    sandbox.succeed("replay log.csv --label-column isFraud --label-ends dst --out column");
    sandbox.assert_same_results("file", "column");
    assert!(column(&sandbox.table("column/final.parquet"), "labelled").contains(&"true".into()));
}

#[test]
fn attributes_read_alike_in_every_form() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(300)));
    let body: String = (0..60).map(|node| format!("{node},{},{}\n", node as f32 / 8.0, node % 5)).collect();
    sandbox.write("nodes.csv", format!("node,a,b\n{body}"));
    sandbox.succeed("replay log.csv --nodes nodes.csv --out plain");
    for text in [
        body.replace(',', " "),
        format!("node,a,b,name\n{}Total,1,2,\n", body.replace('\n', ",Ann\n")),
        format!("Accounts\nID;0;1\n{}", body.replace(',', ";").replace('.', ",")),
    ] {
        sandbox.write("nodes.csv", text);
        sandbox.succeed("replay log.csv --nodes nodes.csv --out other --overwrite");
        sandbox.assert_same_results("plain", "other");
    }
}

#[test]
fn nested_json_is_mapped_by_path() {
    let log = payments(300);
    let sandbox = with_plain_results(&log, "");
    let line = |&Payment { src, dst, time, cents }: &Payment| {
        let (key, amount) = (if cents % 2 == 0 { "sum" } else { "total" }, cents as f64 / 100.0);
        format!(r#"{{"tx": {{"legs": [{{"iban": {src}}}, {{"iban": {dst}}}], "{key}": {amount}}}, "meta.at": {time}}}"#)
    };
    sandbox.write("log.jsonl", lines(&log, line));
    let columns = "src=tx.legs.1.iban,dst=tx.legs.2.iban,timestamp=meta.at,amount=tx.sum|tx.total";
    assert_as_plain(&sandbox, &format!("log.jsonl --columns {columns}"));
}

#[test]
fn sorting_through_disk_makes_no_difference() {
    let mut log = payments(60_000);
    log.iter_mut().for_each(|payment| payment.time -= payment.time % 600);
    log.sort_by_key(|payment| payment.cents);
    let sandbox = with_plain_results(&log, "");
    assert_says(&sandbox.succeed("check plain.csv --sort-memory 100KB"), &["sorted through disk"]);
    assert_as_plain(&sandbox, "plain.csv --sort-memory 100KB");
}

#[test]
fn check_shows_what_a_replay_finds_and_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(300)).replace(HEADER, "from,to,ts,value\n") + "a,b,soon,1\n");
    sandbox.write("labels.csv", "1\nnobody\n");
    let options = "log.csv --labels labels.csv --out out --memory-limit 8GB --seed 3";
    let checked = sandbox.succeed(&format!("check {options}"));
    assert!(!sandbox.path("out").exists());
    let replayed = sandbox.succeed(&format!("replay {options}"));
    let graph = replayed.lines().find_map(|line| line.strip_prefix("Graph     ")?.split(" after").next()).unwrap();
    assert_says(&checked, &[graph, "from 2023-11-14T22:13:20Z to 2023-11-14T23:03:10Z", "Memory    about"]);
    for output in [checked, replayed] {
        let mapping = "commas with a header on line 1, as src=from,dst=to,timestamp=ts,amount=value";
        assert_says(&output, &[mapping, "1 matched no node", "1 bad_time, first at log.csv, line 302"]);
    }
    assert_says(&sandbox.fail("check"), &["LOG", "--edges-topic"]);
}

#[test]
fn completions_offer_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish"] {
        assert_says(&Sandbox::new().succeed(&format!("completions {shell}")), &["replay", "time-zone"]);
    }
}
