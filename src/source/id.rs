//! Ids, freed of what pandas, spreadsheets and databases do to them.

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::Field;
use super::cell::Cell;
use super::layout::Row;
use super::limits::LONGEST_ID;
use crate::rejection::{Fault, Flaw};

/// What stands between the two parts of an id that is made of two columns.
const JOINT: char = ':';

/// Room for an id that is not a stretch of its record.
#[derive(Default)]
pub struct Room {
    digits: [itoa::Buffer; 2],
    text: String,
}

impl Room {
    /// The id in `field`, unless that is empty.
    #[inline(always)]
    pub fn id<'a>(&'a mut self, row: Row<'a>, field: Field) -> Result<Option<&'a str>, Fault> {
        match row.get(field) {
            Cell::Missing => Ok(None),
            Cell::Text(text) if is_ordinary(text) && row.prefix(field).is_none() => Ok(str::from_utf8(text).ok()),
            cell => self.mended((row.prefix(field), cell), field),
        }
    }

    /// The id in a cell of `field`, after that in the cell of its `prefix`.
    pub fn mended<'a>(
        &'a mut self,
        (prefix, cell): (Option<&'a Cell<'a>>, &'a Cell<'a>),
        field: Field,
    ) -> Result<Option<&'a str>, Fault> {
        let Self { digits: [digits, prefix_digits], text } = self;
        let Some(id) = part(cell, field, digits)? else { return Ok(None) };
        let prefix = match prefix {
            None if id.is_ascii() || is_nfc(id) => return Ok(Some(id)),
            None => None,
            Some(cell) => match part(cell, field, prefix_digits)? {
                None => return Ok(None),
                Some(prefix) if prefix.contains(JOINT) => {
                    return Err(bad(field, cell, "whose colon would run into the one that joins its two parts"));
                }
                prefix => prefix,
            },
        };
        text.clear();
        text.extend(prefix.into_iter().flat_map(|prefix| prefix.nfc().chain([JOINT])).chain(id.nfc()));
        check_length(text, field).map(Some)
    }
}

/// Whether a glance at its ends shows that [`part`] would leave an id as it is.
#[inline(always)]
fn is_ordinary(id: &[u8]) -> bool {
    let is_suspect = matches!(id, [b'N' | b'\\' | b'#', ..] | [_, b'.' | b',', ..] | [.., b'.' | b'0', b'0'] | [.., 0]);
    !is_suspect && id.len() <= LONGEST_ID && id.is_ascii()
}

#[inline]
fn part<'a>(cell: &'a Cell<'_>, field: Field, digits: &'a mut itoa::Buffer) -> Result<Option<&'a str>, Fault> {
    let id = match cell.id(digits) {
        // Taken at their word, all the nulls of an export would be one great hub.
        Some("\\N" | "NULL" | "NaN" | "#N/A") => return Ok(None),
        // Exports of fixed width pad with these.
        Some(id) => check_length(id.trim_end_matches('\0'), field)?,
        None if cell.is_missing() => return Ok(None),
        None => return Err(bad(field, cell, "which is neither UTF-8 text nor a whole number")),
    };
    let (whole, rest) = id.split_at(id.bytes().take_while(u8::is_ascii_digit).count());
    // Three zeros may be thousands.
    let is_zeros = |fraction: &[u8]| !matches!(fraction.len(), 0 | 3) && fraction.iter().all(|&digit| digit == b'0');
    match (whole.as_bytes(), rest.as_bytes()) {
        ([], []) => Ok(None),
        ([b'0'] | [b'1'..=b'9', ..], [b'.', fraction @ ..]) if is_zeros(fraction) => Ok(Some(whole)),
        ([_], [b'.' | b',', .., b'E' | b'e', b'+', b'0'..=b'9', b'0'..=b'9']) => {
            Err(bad(field, cell, "a long number that has lost its last digits; export the column as text"))
        }
        _ => Ok(Some(id)),
    }
}

#[inline]
fn check_length(id: &str, field: Field) -> Result<&str, Fault> {
    match id.len() {
        ..=LONGEST_ID => Ok(id),
        length => Err(Flaw::BadId
            .because(format_args!("{} is {length} bytes long, and the limit is {LONGEST_ID}", field.meaning()))),
    }
}

#[cold]
fn bad(field: Field, cell: &Cell<'_>, why: &str) -> Fault {
    Flaw::BadId.because(format_args!("{} is {cell}, {why}", field.meaning()))
}
