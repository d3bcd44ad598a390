//! Files and Kafka topics in, ticks out.
//!
//! Each format splits its input into rows of cells, and `record` alone turns a row into an event, a label or
//! attributes. Events are put in order of time, and `cutter` cuts them into ticks.

mod across;
mod backfill;
mod cell;
mod chunk;
mod clock;
mod columns;
mod contents;
mod csv;
mod cutter;
mod details;
mod edges;
mod erase;
mod error;
mod forecast;
mod gate;
mod header;
mod held;
mod id;
mod input;
mod intake;
mod json;
mod kinds;
mod layout;
mod ledger;
mod limits;
mod lines;
mod live;
mod log;
mod money;
mod names;
mod number;
mod origin;
mod parquet;
mod payments;
mod preamble;
mod record;
mod redaction;
mod repeats;
mod report;
#[cfg(test)]
mod reversals;
mod settings;
mod sharing;
mod spelling;
mod spill;
mod status;
mod table;
mod ticks;
mod turns;

pub use clock::{BadClock, Clock};
pub use columns::{BadColumns, Choice, Columns, Field, Kind};
pub use contents::Contents;
pub use csv::Separator;
pub use error::Error;
pub use forecast::Forecast;
pub use header::as_argument;
pub use input::Input;
pub use intake::{Intake, Progress};
pub use kinds::{BadKind, DefaultKinds, KindsMet, parse_kind};
pub use limits::LONGEST_ID;
pub use live::{Live, LiveSettings, OffsetReceipt, consume_share};
pub use log::Log;
pub use money::Rates;
pub use number::DecimalMark;
pub use report::{Reading, Report};
pub use settings::{Ends, Settings};
pub use sharing::{SharedColumns, Sharing};
pub use status::StatusOverrides;
pub use ticks::{Replay, Ticks};
pub use turns::read_share;

use crate::event::Tick;
use crate::rejection::Rejection;

/// What a source hands over at once: many ticks where they are small, and nothing where it is only showing life.
#[derive(Debug, Default)]
pub struct Delivery {
    /// The ticks cut since the last delivery.
    pub ticks: Vec<Tick>,
    /// The records rejected since then.
    pub rejections: Vec<Rejection>,
    /// The labels, attribute records and reversals that wait for their time or their transaction.
    pub waiting: usize,
    /// Whether the source has nothing more ready, so that results should not wait for company.
    pub drained: bool,
    /// What a journal needs of it; `None` if nothing has happened. A replay's is empty, since it has its files.
    pub progress: Option<Progress>,
}

/// Where deliveries come from.
pub trait Source: Iterator<Item = Result<Delivery, Error>> + Send {
    /// Its state after the last delivery.
    fn intake(&self) -> &Intake;
}
