//! Records that could not be used.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A detail may quote a value, which may be as long as its record.
const LONGEST_DETAIL: usize = 1000;

/// Why a record was rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Flaw {
    /// An unclosed quote, or more or fewer fields than the header has.
    BrokenCsv,
    /// Anything but one JSON object.
    BrokenJson,
    /// An edge with no sender or no receiver.
    NoEndpoint,
    /// A label or attribute record that names no node.
    NoNode,
    /// An id that is neither text nor a whole number.
    BadId,
    /// A time that is missing or cannot be read.
    BadTime,
    /// An amount that is not a finite number.
    BadAmount,
    /// A label that is neither 1 nor 0.
    BadLabel,
    /// An attribute that is not a finite number.
    BadAttribute,
    /// More or fewer attributes than other records have.
    AttributeCount,
    /// A time too far past the wall clock.
    FutureTime,
    /// A time far ahead of the records on both sides of it.
    TimeSlip,
    /// An event that arrived after its time had left the window.
    Late,
    /// An event whose id another in the window has.
    RepeatedId,
    /// A record past the limit on size or nesting.
    Oversized,
    /// An Avro or Protobuf message that cannot be decoded.
    BrokenMessage,
    /// A message whose schema cannot be had or used.
    NoSchema,
    /// A kind that cannot be one, or is one too many.
    BadKind,
    /// A currency that has no rate, or differs from the others where there are no rates.
    UnknownCurrency,
    /// A `declined` that is neither true nor false, or a `status` that is neither approved nor declined.
    BadStatus,
    /// A record that names a party that has been forgotten.
    Erased,
}

impl Flaw {
    /// The word that outputs use.
    pub fn name(self) -> &'static str {
        match self {
            Self::BrokenCsv => "broken_csv",
            Self::BrokenJson => "broken_json",
            Self::NoEndpoint => "no_endpoint",
            Self::NoNode => "no_node",
            Self::BadId => "bad_id",
            Self::BadTime => "bad_time",
            Self::BadAmount => "bad_amount",
            Self::BadLabel => "bad_label",
            Self::BadAttribute => "bad_attribute",
            Self::AttributeCount => "attribute_count",
            Self::FutureTime => "future_time",
            Self::TimeSlip => "time_slip",
            Self::Late => "late",
            Self::RepeatedId => "repeated_id",
            Self::Oversized => "oversized",
            Self::BrokenMessage => "broken_message",
            Self::NoSchema => "no_schema",
            Self::BadKind => "bad_kind",
            Self::UnknownCurrency => "unknown_currency",
            Self::BadStatus => "bad_status",
            Self::Erased => "erased",
        }
    }

    /// This flaw, with what was found.
    #[cold]
    pub fn because(self, detail: impl fmt::Display) -> Fault {
        let mut detail = detail.to_string();
        detail.truncate(detail.floor_char_boundary(LONGEST_DETAIL));
        Fault { flaw: self, detail }
    }
}

/// What is wrong with one record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    /// The kind of thing that is wrong.
    pub flaw: Flaw,
    /// What was found, and what was expected.
    pub detail: String,
}

/// Where a record lies in its file or topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    /// A line of a text file, from 1.
    Line(u64),
    /// A row of a Parquet file, from 1.
    Row(u64),
    /// A message of a topic.
    Message {
        /// Its partition.
        partition: i32,
        /// Its offset there.
        offset: i64,
    },
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Row(row) => write!(f, "row {row}"),
            Self::Message { partition, offset } => write!(f, "partition {partition}, offset {offset}"),
        }
    }
}

/// A record that could not be used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    /// The file or topic.
    pub source: String,
    /// Where in it.
    pub place: Place,
    /// The mapped fields of the record as JSON, its masked text if it cannot be split, or by option the whole record.
    pub bytes: Vec<u8>,
    /// What is wrong with it.
    pub fault: Fault,
}

impl Rejection {
    /// Whether anything is wrong with the record. That of a forgotten party is rejected by design.
    pub fn is_flawed(&self) -> bool {
        self.fault.flaw != Flaw::Erased
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}: {}", self.source, self.place, self.fault.detail)
    }
}
