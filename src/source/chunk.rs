//! A part of a file that one thread decodes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cell::Cell;
use super::layout::{Layout, Row};
use super::lines::{Block, count_lines, line_end};
use super::redaction::{format_mapped_fields, redact_record};
use super::{csv, json, parquet};
use crate::rejection::{Fault, Place, Rejection};

/// Whole records, not yet split.
pub enum Records {
    Csv(Block, Arc<csv::Dialect>),
    Json(Block, Arc<json::Paths>),
    Parquet(parquet::Batch),
}

impl Records {
    /// In bytes or in rows.
    pub fn size(&self) -> usize {
        match self {
            Self::Csv(block, _) | Self::Json(block, _) => block.text.len(),
            Self::Parquet(batch) => batch.rows,
        }
    }
}

/// Records with what is needed to read them. A file is always cut into the same chunks.
pub struct Chunk<'a> {
    /// Its number within the file, from 0.
    pub number: usize,
    pub file: &'a str,
    pub layout: &'a Layout,
    pub records: &'a Records,
}

/// What became of a chunk's records. A blank line is not a record.
#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub accepted: usize,
    pub rejections: Vec<Rejection>,
    /// For each rejection, how many records were accepted before it.
    pub gaps: Vec<usize>,
}

impl Chunk<'_> {
    /// Offers each record in turn to `accept`, and rejects those that it refuses or that cannot be split.
    #[inline]
    pub fn decode(&self, mut accept: impl FnMut(Row<'_>) -> Result<(), Fault>) -> Tally {
        match self.records {
            Records::Csv(block, dialect) => {
                self.decode_text(block, accept, |text, cells| dialect.next_record(text, cells))
            }
            Records::Json(block, paths) => self.decode_text(block, accept, |text, cells| {
                let length = line_end(text, 0);
                match text[..length].trim_ascii() {
                    record if record.is_empty() || csv::has_comment_mark(record) => (length, Ok(false)),
                    record => (length, paths.split(record, cells).map(|()| true)),
                }
            }),
            Records::Parquet(batch) => {
                let (mut tally, mut cells) = (Tally::default(), vec![Cell::Missing; self.layout.names.len()]);
                for index in 0..batch.rows {
                    batch.fill(index, &mut cells);
                    let row = Row { layout: self.layout, cells: &cells };
                    match accept(row) {
                        Ok(()) => tally.accepted += 1,
                        Err(fault) => {
                            let place = Place::Row(batch.first_row + index as u64);
                            self.reject(&mut tally, place, format_mapped_fields(row), fault);
                        }
                    }
                }
                tally
            }
        }
    }

    /// `next_record` splits the first record of some text, and gives its length and whether it is other than blank.
    #[inline]
    fn decode_text<'a>(
        &self,
        block: &'a Block,
        mut accept: impl FnMut(Row<'_>) -> Result<(), Fault>,
        next_record: impl Fn(&'a [u8], &mut Vec<Cell<'a>>) -> (usize, Result<bool, Fault>),
    ) -> Tally {
        let (mut tally, mut cells) = (Tally::default(), Vec::new());
        // Lines are counted only on the way to a rejection.
        let (mut start, mut counted, mut line) = (0, 0, block.first_line);
        while start < block.text.len() {
            let (length, split) = next_record(&block.text[start..], &mut cells);
            if !matches!(split, Ok(false)) {
                let row = split.is_ok().then_some(Row { layout: self.layout, cells: &cells });
                match split.and_then(|_| accept(Row { layout: self.layout, cells: &cells })) {
                    Ok(()) => tally.accepted += 1,
                    Err(fault) => {
                        line += count_lines(&block.text[counted..start]);
                        counted = start;
                        let bytes = block.text[start..start + length].trim_ascii_end();
                        let bytes = redact_record(self.layout, bytes, row);
                        self.reject(&mut tally, Place::Line(line), bytes, fault);
                    }
                }
            }
            start += length;
        }
        tally
    }

    #[cold]
    fn reject(&self, tally: &mut Tally, place: Place, bytes: Vec<u8>, fault: Fault) {
        tally.gaps.push(tally.accepted);
        tally.rejections.push(Rejection { source: self.file.into(), place, bytes, fault });
    }
}
