//! What a record may say beyond who paid whom: kinds, a currency, a status, a reversal and shared things.

use compact_str::CompactString;

use super::cell::Cell;
use super::id::Room;
use super::layout::Row;
use super::limits::LONGEST_NAME;
use super::{Field, Settings, parse_kind};
use crate::event::Event;
use crate::party::{Party, TRANSACTION};
use crate::rejection::{Fault, Flaw};

/// Room for those parts of an event.
#[derive(Default)]
pub struct Details {
    keys: [CompactString; 2],
    currency: CompactString,
    shared: String,
    reverses: Room,
}

impl Details {
    /// Completes an event whose `src` and `dst` are still ids.
    pub fn add_to<'a>(&'a mut self, event: Event<'a>, row: Row<'a>, settings: &Settings) -> Result<Event<'a>, Fault> {
        let Self { keys: [src, dst], currency, shared, reverses } = self;
        let party = |id: &str, field: Field, default: &str| match kind(row, field, default)? {
            kind if kind == TRANSACTION || settings.sharing.columns.has(&kind) => {
                Err(Flaw::BadKind.because(format_args!("{} is {kind:?}, which is no kind of party", field.meaning())))
            }
            _ if id.is_empty() => Ok(CompactString::default()),
            kind => Ok(Party { kind: &kind, id }.key()),
        };
        *src = party(event.src, Field::SrcKind, &settings.kinds.src)?;
        *dst = party(event.dst, Field::DstKind, &settings.kinds.dst)?;
        *currency = self::currency(row)?;
        let reverses = reverses.id(row, Field::Reverses)?.unwrap_or_default();
        shared.clear();
        for ((kind, _), cells) in settings.sharing.columns.0.iter().zip(row.things()).filter(|_| reverses.is_empty()) {
            // A value that cannot be read links nobody, and the payment still counts.
            let (mut room, sharing) = (Room::default(), &settings.sharing);
            let value = room.mended(cells, Field::Shared).ok().flatten().filter(|value| !sharing.is_placeholder(value));
            let thing = value.map(|value| sharing.thing(kind, value)).filter(|thing| !settings.forgotten.has(thing));
            let is_new = |thing: &CompactString| !Party::split(shared).any(|other| other == thing);
            shared.push_str(&thing.filter(is_new).unwrap_or_default());
        }
        Ok(Event { src, dst, currency, is_declined: is_declined(row, settings)?, reverses, shared, ..event })
    }
}

/// The kind in `field`, or else the `default`.
pub fn kind(row: Row<'_>, field: Field, default: &str) -> Result<CompactString, Fault> {
    match row.get(field) {
        Cell::Missing => Ok(default.into()),
        cell => parse_kind(cell.id(&mut itoa::Buffer::new()).unwrap_or_default())
            .map_err(|bad| Flaw::BadKind.because(format_args!("{} is {cell}; {bad}", field.meaning()))),
    }
}

/// The currency in capitals, or nothing.
pub fn currency(row: Row<'_>) -> Result<CompactString, Fault> {
    let cell = row.get(Field::Currency);
    match Room::default().id(row, Field::Currency) {
        Ok(None) => Ok(CompactString::default()),
        Ok(Some(name)) if name.len() <= LONGEST_NAME => Ok(CompactString::from_str_to_uppercase(name)),
        _ => Err(Flaw::UnknownCurrency.because(format_args!("the currency is {cell}; write a code such as EUR"))),
    }
}

fn is_declined(row: Row<'_>, settings: &Settings) -> Result<bool, Fault> {
    let (flag, status) = (row.get(Field::Declined), row.get(Field::Status));
    match flag.flag() {
        Some(true) => Ok(true),
        None if !flag.is_missing() => {
            Err(Flaw::BadStatus.because(format_args!("\"declined\" is {flag}; write true or false, or 1 or 0")))
        }
        _ => settings.statuses.is_declined(status).ok_or_else(|| {
            Flaw::BadStatus.because(format_args!("the status {status} is unknown; list it in --approved or --declined"))
        }),
    }
}
