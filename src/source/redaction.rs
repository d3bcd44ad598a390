//! What a rejection keeps of its record. Columns that are not read may hold anything, such as card numbers and names.

use serde_json::{Value, json};

use super::cell::Cell;
use super::layout::{Layout, Row};
use super::limits::LONGEST_ID;
use crate::time;

/// Returns the bytes to store for a rejected `record`, whose `row` is `None` if it could not be split.
pub fn redact_record(layout: &Layout, record: &[u8], row: Option<Row<'_>>) -> Vec<u8> {
    match row {
        _ if layout.keeps_rejected_records => record.to_vec(),
        Some(row) => format_mapped_fields(row),
        None => mask_text(record),
    }
}

/// Returns `text` with `*` for every byte but punctuation and white space, which show why it could not be split.
pub fn mask_text(text: &[u8]) -> Vec<u8> {
    let mask = |&byte: &u8| if byte.is_ascii_punctuation() || byte.is_ascii_whitespace() { byte } else { b'*' };
    text.iter().map(mask).collect()
}

/// Returns the columns of `row` that are read as a JSON object, with `***` for values that are stored only as hashes.
pub fn format_mapped_fields(Row { layout, cells }: Row<'_>) -> Vec<u8> {
    let format_entry = |index: usize| {
        let is_masked = layout.is_personal(index) && !cells[index].is_missing();
        (layout.names[index].clone(), if is_masked { json!("***") } else { format_cell(&cells[index]) })
    };
    let is_shown = |&index: &usize| !cells[index].is_missing() || !layout.is_expected(index);
    Value::Object(layout.used().into_iter().filter(is_shown).map(format_entry).collect()).to_string().into_bytes()
}

fn format_cell(cell: &Cell<'_>) -> Value {
    match *cell {
        Cell::Missing => Value::Null,
        Cell::Text(ref text) if text.len() <= LONGEST_ID => json!(String::from_utf8_lossy(text)),
        Cell::Integer(number) => json!(number),
        Cell::Float(number) if number.is_finite() => json!(number),
        Cell::Time(moment) | Cell::LocalTime(moment) if !time::in_range(moment) => json!(moment),
        Cell::List(numbers) => json!(numbers),
        _ => json!(cell.to_string()),
    }
}
