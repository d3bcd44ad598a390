//! The options that say how records are read.

use std::path::Path;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use clap::builder::BoolishValueParser;
use edgeprint::event::Time;
use edgeprint::source::{self, Choice, Clock, Columns, DecimalMark, Separator};
use edgeprint::time::{BadSpan, parse_span};
use jiff::SignedDuration;
use jiff::tz::TimeZone;

use super::payments::PaymentOptions;

/// How records are read.
#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct ReadOptions {
    /// Columns by name, by position from 1 or by path, such as src=bank+account,dst=payee.iban,timestamp=3
    #[arg(long, value_name = "FIELD=COLUMN,...")]
    columns: Option<Columns>,
    /// How times are written, as for strptime, such as "%d/%m/%Y %H:%M"
    #[arg(long, value_name = "FORMAT", value_parser = Clock::parse_format)]
    time_format: Option<String>,
    /// The zone of times that name none, such as Europe/Berlin or +02:00 [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = Clock::parse_zone, allow_hyphen_values = true)]
    time_zone: Option<TimeZone>,
    /// What a time that is a number counts: s, ms, us, ns, or a step such as 1h [default: told by its size]
    #[arg(long, value_name = "UNIT", value_parser = Clock::parse_unit)]
    time_unit: Option<SignedDuration>,
    /// Reject a time that is further than this past the wall clock [default: 1h]
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    max_future: Option<Time>,
    /// What stands between the fields of a log [default: told by its first lines]
    #[arg(long, value_enum, ignore_case = true)]
    separator: Option<Separator>,
    /// Whether a log has a header [default: told by its first lines]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,
    /// What stands before a number's fraction in delimited text [default: told by the first records]
    #[arg(long, value_enum, value_name = "MARK", ignore_case = true)]
    decimal_mark: Option<DecimalMark>,
    /// Sort a log through disk, in TMPDIR, if it takes more memory than this [default: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_sort_memory)]
    sort_memory: Option<u64>,
    /// Keep the whole of a rejected record, with columns that are not read and may be personal data
    #[arg(long)]
    keep_rejected_records: bool,
    #[command(flatten)]
    pub payments: PaymentOptions,
}

impl ReadOptions {
    /// Unless the user gives a key, it is the first that these output `folders` have, or a new one.
    pub fn source(&self, folders: &[&Path]) -> Result<source::Settings> {
        let defaults = source::Settings::default();
        let settings = source::Settings {
            columns: self.columns.clone().unwrap_or_default(),
            clock: Clock { format: self.time_format.clone(), zone: self.time_zone.clone(), unit: self.time_unit },
            separator: self.separator,
            header: self.header,
            decimal_mark: self.decimal_mark,
            sort_memory: self.sort_memory.unwrap_or(defaults.sort_memory),
            max_future: self.max_future.unwrap_or(defaults.max_future),
            keeps_rejected_records: self.keep_rejected_records,
            ..defaults
        };
        self.payments.added_to(settings, folders)
    }
}

/// A bare `512` is surely not meant as bytes.
fn parse_sort_memory(text: &str) -> Result<u64, &'static str> {
    let size = text.parse().ok().filter(|&size| size >= ByteSize::kb(100));
    size.map(|size: ByteSize| size.0).ok_or("expected a size of 100KB or more with its unit, such as 4GB")
}

/// Parses the value of `--label-delay`, which may be 0.
pub fn parse_delay(text: &str) -> Result<Time, BadSpan> {
    let is_zero = text.trim().trim_end_matches(char::is_alphabetic) == "0";
    if is_zero { Ok(0) } else { parse_span(text) }
}

/// Labels that the log itself holds.
#[derive(Args)]
pub struct LabelColumnOptions {
    /// A column of the log that is 1 or true where an event shows a node to be anomalous
    #[arg(long, value_name = "COLUMN", value_parser = Choice::single)]
    label_column: Option<Choice>,
}

impl LabelColumnOptions {
    /// `settings` with these labels, each known `label_delay` after its event.
    pub fn source(&self, settings: source::Settings, label_delay: Time) -> source::Settings {
        source::Settings { label_column: self.label_column.clone(), label_delay, ..settings }
    }
}
