//! What stops a source. A fault in one record never does: that is a rejection.

use std::io;

use parquet::errors::ParquetError;

use super::limits::{MOST_COLUMNS, MOST_REJECTIONS};
use super::{Field, Kind};
use crate::kafka;
use crate::rejection::{Place, Rejection};

/// An input that is wrong as a whole. `file` and `place` say where.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{file}: cannot read the file: {cause}")]
    Io { file: String, cause: io::Error },
    #[error("standard input is named twice; give a file in place of one `-`")]
    StandardInputTwice,
    #[error("{folder}: the folder holds no files but hidden ones")]
    EmptyFolder { folder: String },
    #[error("cannot sort the log in {folder}: {0}; set TMPDIR to a folder with more room", folder = std::env::temp_dir().display())]
    Spill(io::Error),
    #[error("{file}: cannot read the file as Parquet: {cause}")]
    Parquet { file: String, cause: ParquetError },
    #[error("{file}: the file holds no records")]
    Empty { file: String },
    #[error("{file}: this is not UTF-8 text; save it as CSV in UTF-8, plain or compressed with gzip or zstd")]
    NotText { file: String },
    #[error("{place}: a quote in the header does not close; close it or remove it")]
    BrokenHeader { place: String },
    #[error("{place}: found the single column {line:?}; put commas, semicolons, tabs or spaces between the fields")]
    OneColumn { place: String, line: String },
    #[error("{place}: there are over {MOST_COLUMNS} columns, which is the limit")]
    TooManyColumns { place: String },
    #[error(
        "{place}: {width} columns and no header; add one, or give their positions, such as --columns {}",
        match kind { Kind::Edge => "src=1,dst=2,timestamp=3,amount=4", Kind::Rate => "rate=2", _ => "node=1,label=2" }
    )]
    NoHeader { place: String, width: usize, kind: Kind },
    #[error(
        "{file}: with no header the columns are taken for src, dst, time and amount, but {found}; \
         give their positions, such as --columns {columns}"
    )]
    NotUsualOrder { file: String, found: &'static str, columns: String },
    #[error("{file}: times such as {value} can be read in more than one way; {remedy}")]
    UnclearTimes { file: String, value: String, remedy: String },
    #[error("{place}: both {one} and {other} could be {}; {}", field.meaning(), choose(*kind, *field, one, other))]
    RivalColumns { place: String, kind: Kind, field: Field, one: String, other: String },
    #[error(
        "most records of the file cannot be used, so it was given up after {MOST_REJECTIONS}; the last is at {last}"
    )]
    MostlyRejected { last: Box<Rejection> },
    #[error("{file}: the first lines hold no JSON object ({cause}); write one whole object on each line, in UTF-8")]
    NotJsonLines { file: String, cause: String },
    #[error("{place}: no column for {} among {among}; {}{otherwise}", field.meaning(), point_at(*field, example))]
    NoColumn { place: String, field: Field, among: String, example: String, otherwise: &'static str },
    #[error("{place}: {}{wanted}, but the columns are {among}", giver(*field))]
    NoSuchColumn { place: String, field: Field, wanted: String, among: String },
    #[error("{place}: two columns are called {name:?}; rename one, or choose by position with --columns")]
    RepeatedColumn { place: String, name: String },
    #[error("{untimed} has no times but {timed} has; replay them apart, or name the column with --columns timestamp=")]
    MixedTimes { timed: String, untimed: String },
    #[error("{file}: a window needs times; name their column with --columns timestamp=NAME, or use --window all")]
    WindowWithoutTimes { file: String },
    #[error(
        "{file}: the amounts are in several currencies ({some}), which cannot be added; \
         add --rates {}",
        beside.as_deref().unwrap_or("FILE, with the columns currency and rate")
    )]
    Currencies { file: String, some: String, beside: Option<String> },
    #[error(
        "topic {topic}: most messages from {location} on are in another currency than {currency}, such as {other}; \
         they have not been consumed, so restart with --rates FILE, with the columns currency and rate"
    )]
    CurrencyMajority { topic: String, location: Place, currency: String, other: String },
    #[error(
        "{file}: the status column {column:?} has unknown values: {values}; \
         list each in --approved if it moved money, or in --declined if it did not, or ignore the column with --columns status="
    )]
    UnknownStatuses { file: String, column: String, values: String },
    #[error("{file}: the log has no times, so dated rates cannot apply; give one rate a currency, with no timestamp")]
    RatesWithoutTimes { file: String },
    #[error("{file}: --rates needs each record's currency; name its column with --columns currency=NAME")]
    NoCurrency { file: String },
    #[error("{0}")]
    BadRate(Box<Rejection>),
    #[error("{file}: {currency} has two different rates {when}; keep one")]
    RivalRates { file: String, currency: String, when: String },
    #[error("{file}: {detail}; check the columns src_kind, dst_kind and kind")]
    TooManyKinds { file: String, detail: String },
    #[error(
        "{file}: its nodes are of kind {kind}, and the log has only {kinds}; \
         give theirs in a column called kind, or with --node-kind"
    )]
    OtherKind { file: String, kind: String, kinds: String },
    #[error("topic {topic}: the keys of a message have no positions; give --columns {}=KEY", field.name())]
    PositionInTopic { topic: String, field: Field },
    #[error(
        "topic {topic}: its fields were mapped with --columns {stored:?}, not {given:?}; \
         restore that value, or start again with --overwrite"
    )]
    MappingChanged { topic: String, stored: String, given: String },
    #[error(transparent)]
    Kafka(#[from] kafka::Error),
    #[error(
        "topic {topic}, partition {partition}: records from offset {offset} expired before they were read; \
         add --skip-expired to carry on without them"
    )]
    Expired { topic: String, partition: i32, offset: i64 },
    #[error(
        "topic {topic}, partition {partition}: the records that were read are no longer there, so the topic was made \
         anew or cut short; start again with --overwrite"
    )]
    Remade { topic: String, partition: i32 },
    #[error("topic {topic}: nothing came within --broker-timeout, {cause}")]
    Stalled { topic: String, cause: String },
    #[error("process {process}: {cause}")]
    Elsewhere { process: usize, cause: String },
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
}

/// Only rates need a currency, and `--columns currency=` is the log's.
fn point_at(field: Field, example: &str) -> String {
    match field {
        Field::Currency => "call its column currency".into(),
        _ => format!("name it with --columns {}={example}", field.name()),
    }
}

fn giver(field: Field) -> String {
    if field == Field::Shared { "--shared names ".into() } else { format!("--columns gives {}=", field.name()) }
}

fn choose(kind: Kind, field: Field, one: &str, other: &str) -> String {
    match (field, kind) {
        (Field::Timestamp, Kind::Edge) => {
            format!("choose with --columns timestamp={one}, or join a date and a time with timestamp={one}+{other}")
        }
        (Field::Timestamp, _) => "rename the one that is to timestamp".into(),
        _ => format!("choose with --columns {}={one}", field.name()),
    }
}
