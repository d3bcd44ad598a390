//! Input at a limit is read, and input past it is refused, under a cap on memory and on processor time.

use std::fs::File;
use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Int8Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::formats::write_parquet;
use crate::saved::gzip;
use crate::support::{Process, Sandbox, assert_says};

/// Far more than a refusal needs, and far less than reading these inputs whole would.
pub const CAPS: &str = "ulimit -d 1500000; ulimit -t 30";

const LINE: usize = 4 << 20;

fn check(name: &str, contents: impl AsRef<[u8]>, arguments: &str) -> (Sandbox, Process) {
    let sandbox = Sandbox::new();
    sandbox.write("edge.csv", "src,dst\na,b\n");
    sandbox.write(name, contents);
    let process = sandbox.spawn_after(CAPS, &format!("check --threads 2 {arguments}"));
    (sandbox, process)
}

/// `contents(size)` is read at `limit`, and refused for `cause` just past it.
#[track_caller]
fn assert_limit(name: &str, arguments: &str, limit: usize, contents: impl Fn(usize) -> String, cause: &str) {
    assert_says(&check(name, contents(limit), arguments).1.succeed(), &["Rejected  0"]);
    assert_says(&check(name, contents(limit + 1), arguments).1.fail(), &[name, cause]);
}

#[test]
fn a_line_may_have_four_mebibytes() {
    let log = |length| format!("src,dst,memo\na,b,{}\nb,c,\n", "x".repeat(length - 4));
    assert_limit("log.csv", "log.csv", LINE, log, "line 2 is longer than the limit of 4 MiB");
    assert_says(&check("unused", "", "/dev/zero").1.fail(), &["line 1 is longer"]);
}

#[test]
fn an_id_may_have_4096_bytes() {
    assert_limit("log.csv", "log.csv", 4096, |length| format!("src,dst\na,{}\n", "x".repeat(length)), "limit is 4096");
}

#[test]
fn a_record_may_nest_64_levels() {
    let log =
        |depth| format!(r#"{{"src": "[[[\"", "dst": 2, "x": {}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert_limit("log.jsonl", "log.jsonl", 64, log, "over 64 levels");
    assert_says(&check("log.jsonl", log(1_000_000), "log.jsonl").1.fail(), &["over 64 levels"]);
}

#[test]
fn a_node_may_have_65536_attributes() {
    let keys = |count| (0..count).map(|key| format!(r#", "k{key}": 1"#)).collect::<String>();
    let nodes = |count| format!(r#"{{"node": "a"{}}}"#, keys(count));
    assert_limit("nodes.jsonl", "edge.csv --nodes nodes.jsonl", 65_536, nodes, "limit is 65536");
}

#[test]
fn a_file_may_have_100000_columns() {
    let log = |width| format!("src,dst{0}\na,b{0}\n", ",x".repeat(width - 2));
    assert_limit("log.csv", "log.csv", 100_000, log, "over 100000 columns");
}

#[test]
fn a_file_may_unpack_to_a_thousand_times_its_size() {
    let rows = "a,b\n".repeat(4 << 20);
    let ten_gigabytes = zstd::encode_all(rows.as_bytes(), 1).unwrap().repeat(640);
    assert_says(&check("log.zst", ten_gigabytes, "log.zst --header no").1.fail(), &["over 1000 times its size"]);
    let one_line = gzip(&[b'x'; 1 << 20]).repeat(10_000);
    assert_says(&check("log.gz", one_line, "log.gz").1.fail(), &["line 1 is longer"]);
}

#[test]
fn so_may_a_parquet_file() {
    let sandbox = Sandbox::new();
    let ids = Arc::new(StringArray::from(vec!["x".repeat(32 << 20)])) as ArrayRef;
    let table = RecordBatch::try_from_iter([("src", ids.clone()), ("dst", ids)]).unwrap();
    let packed = WriterProperties::builder().set_compression(Compression::ZSTD(Default::default())).build();
    let file = File::create(sandbox.path("log.parquet")).unwrap();
    let mut writer = ArrowWriter::try_new(file, table.schema(), Some(packed)).unwrap();
    writer.write(&table).unwrap();
    writer.close().unwrap();
    assert_says(&sandbox.spawn_after(CAPS, "check log.parquet --threads 2").fail(), &["over 1000 times its size"]);
}

#[test]
fn a_file_of_nothing_but_faults_is_given_up() {
    let faults = [gzip(b"src,dst\n"), gzip("a,\n".repeat(1 << 20).as_bytes()).repeat(1000)].concat();
    assert_says(&check("log.gz", faults, "log.gz").1.fail(), &["given up after 100000", "the receiver is missing"]);
}

#[test]
fn a_parquet_dictionary_is_not_copied_for_every_row() {
    let sandbox = Sandbox::new();
    let text = Arc::new(StringArray::from(vec!["x".repeat(500_000)]));
    let ids = Arc::new(DictionaryArray::new(Int8Array::from(vec![0; 5000]), text)) as ArrayRef;
    write_parquet(&sandbox, "log.parquet", vec![("src", ids.clone()), ("dst", ids)]);
    assert_says(&sandbox.spawn_after(CAPS, "check log.parquet --threads 2").fail(), &["limit is 4096"]);
}
