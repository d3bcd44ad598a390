//! The one path from a row of cells to a record, for every format.

use compact_str::CompactString;

use super::cell::Cell;
use super::clock::DayOrMonth;
use super::details::{self, Details};
use super::id::Room;
use super::layout::Row;
use super::limits::MOST_ATTRIBUTES;
use super::{Field, Settings, number};
use crate::event::{Attributes, Event, Label, Time, Timed};
use crate::forgotten::Forgotten;
use crate::party::{Party, TRANSACTION};
use crate::rejection::{Fault, Flaw};
use crate::spreadsheet::unguard;
use crate::time;

/// How many records settle the number of attributes.
pub const WIDTH_SAMPLE: usize = 1000;

/// Turns rows into records.
pub struct Decoder<'s> {
    /// The latest time allowed.
    horizon: Time,
    pub settings: &'s Settings,
    /// Room for the ids of an event.
    rooms: [Room; 3],
    details: Details,
}

impl<'s> Decoder<'s> {
    /// A decoder that rejects times too far past the wall clock, as that stands now.
    pub fn new(settings: &'s Settings) -> Self {
        Self {
            horizon: time::now() + settings.max_future,
            settings,
            rooms: Default::default(),
            details: Details::default(),
        }
    }

    /// An event, whose id is empty if the row gives none. `default_time` serves where the row has no time.
    #[inline]
    pub fn event<'a>(&'a mut self, row: Row<'a>, default_time: Option<Time>) -> Result<Event<'a>, Fault> {
        let time = self.time(row, default_time)?.ok_or_else(|| Flaw::BadTime.because("the time is missing"));
        let [src_room, dst_room, id_room] = &mut self.rooms;
        let src = src_room.id(row, Field::Src)?.unwrap_or_default();
        let dst = dst_room.id(row, Field::Dst)?.unwrap_or_default();
        // A reversal has the parties of what it reverses.
        if (src.is_empty() || dst.is_empty()) && !matches!(Room::default().id(row, Field::Reverses), Ok(Some(_))) {
            return Err(missing(Flaw::NoEndpoint, row, if src.is_empty() { Field::Src } else { Field::Dst }));
        }
        let id = id_room.id(row, Field::Id)?.unwrap_or_default();
        let amount = match row.get(Field::Amount) {
            Cell::Missing => 0.0,
            cell => cell.number(row.layout.numbers).ok_or_else(|| {
                Flaw::BadAmount.because(format_args!("the amount is {cell}; {}", number_remedy(cell)))
            })?,
        };
        let event = Event { src, dst, id, time: time?, amount, ..Event::default() };
        let event = if row.is_plain() { event } else { self.details.add_to(event, row, self.settings)? };
        if self.settings.forgotten.has_end_of(event) { Err(Forgotten::fault()) } else { Ok(event) }
    }

    /// A currency, and the value of one unit of it.
    pub fn rate(&mut self, row: Row<'_>) -> Result<Timed<(CompactString, f64)>, Fault> {
        let (currency, cell) = (details::currency(row)?, row.get(Field::Rate));
        match cell.number(row.layout.numbers) {
            _ if currency.is_empty() => Err(missing(Flaw::UnknownCurrency, row, Field::Currency)),
            Some(rate) if rate > 0.0 => Ok(Timed { time: self.time(row, None)?, record: (currency, rate) }),
            Some(_) => Err(Flaw::BadAmount.because(format_args!("the rate is {cell}; write a number above 0"))),
            None => Err(Flaw::BadAmount.because(format_args!("the rate is {cell}; {}", number_remedy(cell)))),
        }
    }

    /// A label.
    pub fn label(&mut self, row: Row<'_>) -> Result<Timed<Label>, Fault> {
        let node = self.node(row)?;
        let verdict = if row.layout.is_bare_list { Some(true) } else { Self::verdict(row)? };
        let anomalous = verdict.ok_or_else(|| missing(Flaw::BadLabel, row, Field::Label))?;
        Ok(Timed { time: self.time(row, None)?, record: Label { node, anomalous } })
    }

    /// Whether the row's label says anomalous, if it has one.
    pub fn verdict(row: Row<'_>) -> Result<Option<bool>, Fault> {
        match row.get(Field::Label) {
            Cell::Missing => Ok(None),
            cell => cell.flag().map(Some).ok_or_else(|| {
                Flaw::BadLabel.because(format_args!("the label is {cell}; write 1 for anomalous or 0 for normal"))
            }),
        }
    }

    /// A node's attributes, of which there must be `width` if that is known.
    pub fn attributes(&mut self, row: Row<'_>, width: Option<usize>) -> Result<Timed<Attributes>, Fault> {
        let node = self.node(row)?;
        if ["total", "totals", "grand total"].iter().any(|word| Party::of(&node).id.eq_ignore_ascii_case(word)) {
            return Err(Flaw::NoNode.because(format_args!("{node:?} looks like a row of totals; remove it")));
        }
        let features = features(row)?;
        match (features.len(), width) {
            (0, _) => Err(Flaw::AttributeCount.because("the record has no attributes")),
            (count, _) if count > MOST_ATTRIBUTES => {
                Err(Flaw::AttributeCount
                    .because(format_args!("{count} attributes, and the limit is {MOST_ATTRIBUTES}")))
            }
            (count, Some(width)) if count != width => {
                Err(Flaw::AttributeCount.because(format_args!("{count} attributes, where most records have {width}")))
            }
            _ => Ok(Timed { time: self.time(row, None)?, record: Attributes { node, features } }),
        }
    }

    fn node(&mut self, row: Row<'_>) -> Result<CompactString, Fault> {
        let ([node, transaction, _], Settings { kinds, sharing, forgotten, .. }) = (&mut self.rooms, self.settings);
        let Some(id) = node.id(row, Field::Node)? else {
            let field = if row.layout.name(Field::Node).is_some() { Field::Node } else { Field::Transaction };
            let id = transaction.id(row, Field::Transaction)?.ok_or_else(|| missing(Flaw::NoNode, row, field))?;
            return Ok(Party { kind: TRANSACTION, id }.key());
        };
        let kind = details::kind(row, Field::Kind, &kinds.node)?;
        let key = if sharing.columns.has(&kind) { sharing.thing(&kind, id) } else { Party { kind: &kind, id }.key() };
        if forgotten.has(&key) || forgotten.has(unguard(&key)) { Err(Forgotten::fault()) } else { Ok(key) }
    }

    #[inline]
    fn time(&self, row: Row<'_>, default: Option<Time>) -> Result<Option<Time>, Fault> {
        let cell = row.time_cell();
        match row.time(&cell, &self.settings.clock).or(default.filter(|_| cell.is_missing())) {
            Some(time) if time > self.horizon => Err(Flaw::FutureTime.because(format_args!(
                "the time {} is further past the wall clock than --max-future allows",
                time::rfc3339(time)
            ))),
            None if !cell.is_missing() => {
                Err(Flaw::BadTime.because(format_args!("the time is {cell}; {}", self.time_remedy(&cell))))
            }
            time => Ok(time),
        }
    }

    #[cold]
    fn time_remedy(&self, cell: &Cell<'_>) -> String {
        match (&self.settings.clock.format, cell) {
            (Some(format), _) => format!("it does not fit --time-format '{format}'"),
            (None, Cell::Text(text)) if let Some(remedy) = DayOrMonth::of(text) => remedy.to_string(),
            _ => "write a Unix time or one such as 2024-01-31T09:30:00Z, or give --time-format".into(),
        }
    }
}

/// The number of attributes that most of the first records have; of equals, the first seen.
pub fn commonest_width<'a>(records: impl IntoIterator<Item = &'a Timed<Attributes>>) -> Option<usize> {
    let widths: Vec<usize> = records.into_iter().take(WIDTH_SAMPLE).map(|timed| timed.record.features.len()).collect();
    widths.iter().rev().copied().max_by_key(|width| widths.iter().filter(|&other| other == width).count())
}

#[cold]
fn number_remedy(cell: &Cell<'_>) -> &'static str {
    match cell {
        Cell::Text(text) if number::readings(text) != [None, None] => {
            "its decimal mark is in doubt, so write it as 1234.5, or for CSV give --decimal-mark point or comma"
        }
        _ => "write a finite number such as 1234.5",
    }
}

fn features(row: Row<'_>) -> Result<Vec<f32>, Fault> {
    let bad = |name: &str, cell: &Cell<'_>, remedy: &str| {
        Flaw::BadAttribute.because(format_args!("{name:?} is {cell}; {remedy}"))
    };
    match row.get(Field::Features) {
        Cell::Missing => row
            .attributes()
            .map(|(name, cell)| {
                let number =
                    cell.number(row.layout.numbers).map(|number| number as f32).filter(|number| number.is_finite());
                number.or(cell.flag().map(f32::from)).ok_or_else(|| bad(name, cell, number_remedy(cell)))
            })
            .collect(),
        cell => cell
            .list()
            .filter(|numbers| numbers.iter().all(|number| number.is_finite()))
            .ok_or_else(|| bad(Field::Features.name(), cell, "write a list of finite numbers such as [1, 2.5]")),
    }
}

#[cold]
fn missing(flaw: Flaw, row: Row<'_>, field: Field) -> Fault {
    let column = row.layout.name(field).unwrap_or_default();
    flaw.because(format_args!("{} is missing from {column:?}", field.meaning()))
}

#[test]
fn a_time_lent_by_a_message_is_held_to_the_wall_clock_too() {
    let settings = Settings { max_future: 0, ..Settings::default() };
    let layout = super::layout::Layout::of_messages("t", Vec::new(), super::Kind::Edge, &settings).unwrap();
    let mut cells = Vec::new();
    super::json::Paths::new(&layout).split(br#"{"src": 1, "dst": 2}"#, &mut cells).unwrap();
    let (row, mut decoder) = (Row { layout: &layout, cells: &cells }, Decoder::new(&settings));
    assert_eq!(decoder.event(row, Some(5)).map(|event| event.time), Ok(5));
    assert_eq!(decoder.event(row, Some(2 * time::now())).unwrap_err().flaw, Flaw::FutureTime);
}
