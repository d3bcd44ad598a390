//! One message of a topic.

use compact_str::CompactString;
use rdkafka::Message as _;
use rdkafka::message::BorrowedMessage;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::wire::{Schemas, Unwrapped};
use crate::event::{Event, Time};
use crate::rejection::{Fault, Flaw, Place, Rejection};
use crate::source::cell::Cell;
use crate::source::json::Paths;
use crate::source::layout::{Layout, Row};
use crate::source::limits::LARGEST_MESSAGE;
use crate::source::redaction::redact_record;
use crate::source::{Error, Kind, Settings};
use crate::time;

/// The bytes that are kept of a message past the limit.
const KEPT: usize = 64 << 10;

/// Where the fields of one kind of record lie in a topic's messages.
pub struct Shape {
    pub layout: Layout,
    paths: Paths,
}

impl Shape {
    /// `keys` are those that the topic has been mapped by. Until it has, there are none.
    pub fn new(topic: &str, keys: Vec<String>, kind: Kind, settings: &Settings) -> Result<Self, Error> {
        let layout = Layout::of_messages(topic, keys, kind, settings)?;
        Ok(Self { paths: Paths::new(&layout), layout })
    }
}

/// A message, copied out of the client. Another process is told nothing of its contents but their hash.
#[derive(Serialize, Deserialize)]
pub struct Message {
    pub partition: i32,
    pub offset: i64,
    /// When it was sent.
    pub time: Option<Time>,
    pub hash: u64,
    /// Only its first bytes, if it is past the limit.
    #[serde(skip)]
    pub payload: Vec<u8>,
    #[serde(skip)]
    size: usize,
    #[serde(skip)]
    content: Unwrapped,
}

impl Message {
    pub fn copy(message: &BorrowedMessage<'_>) -> Self {
        let (payload, time) = (message.payload().unwrap_or_default(), message.timestamp().to_millis());
        let kept = if payload.len() > LARGEST_MESSAGE { &payload[..KEPT] } else { payload };
        Self {
            partition: message.partition(),
            offset: message.offset(),
            time: time.map(|millis| millis.saturating_mul(1000)).filter(|&time| time::in_range(time)),
            hash: xxh3_64(kept),
            payload: kept.to_vec(),
            size: payload.len(),
            content: Unwrapped::Plain,
        }
    }

    /// Decodes it by the schema that it names, if any. Says whether that could be done yet.
    pub fn apply_schema(&mut self, schemas: &mut Schemas) -> Result<bool, Error> {
        if self.size <= LARGEST_MESSAGE {
            let Some(content) = schemas.unwrap(&self.payload)? else { return Ok(false) };
            self.content = content;
        }
        Ok(true)
    }

    /// The memory that its contents take.
    pub fn bytes(&self) -> usize {
        self.payload.len() + if let Unwrapped::Json(json) = &self.content { json.len() } else { 0 }
    }

    pub fn is_plain(&self) -> bool {
        matches!(self.content, Unwrapped::Plain)
    }

    pub fn json(&self) -> Result<&[u8], Fault> {
        match (self.size, &self.content) {
            (0, _) => Err(Flaw::BrokenJson.because("the message is empty, or a tombstone")),
            (1..=LARGEST_MESSAGE, Unwrapped::Plain) => Ok(&self.payload),
            (_, Unwrapped::Json(json)) => Ok(json),
            (_, Unwrapped::Unusable(fault)) => Err(fault.clone()),
            (size, Unwrapped::Plain) => Err(Flaw::Oversized
                .because(format_args!("the message has {size} bytes, and the limit is {LARGEST_MESSAGE}"))),
        }
    }

    pub fn get_location(&self) -> Place {
        Place::Message { partition: self.partition, offset: self.offset }
    }

    /// Splits the message into a row, and gives what `decode` makes of that.
    pub fn decode<T>(&self, shape: &Shape, decode: impl FnOnce(Row<'_>) -> Result<T, Fault>) -> Result<T, Fault> {
        let mut cells: Vec<Cell<'_>> = Vec::with_capacity(shape.layout.names.len());
        shape.paths.split(self.json()?, &mut cells)?;
        decode(Row { layout: &shape.layout, cells: &cells })
    }

    /// The event's own id, or else `partition:offset`.
    pub fn id_of(&self, event: Event<'_>) -> CompactString {
        let mut digits = itoa::Buffer::new();
        match event.id {
            "" => CompactString::new(digits.format(self.partition)) + ":" + digits.format(self.offset),
            own => own.into(),
        }
    }

    pub fn reject(&self, topic: &str, shape: &Shape, fault: Fault) -> Rejection {
        let redact = |row: Option<Row<'_>>| redact_record(&shape.layout, &self.payload, row);
        let bytes = self.decode(shape, |row| Ok(redact(Some(row)))).unwrap_or_else(|_| redact(None));
        Rejection { source: topic.into(), place: self.get_location(), bytes, fault }
    }
}
