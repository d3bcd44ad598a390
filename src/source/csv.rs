//! Delimited text.
//!
//! The `csv` crate lets an unclosed quote swallow the rest of a file. Here a record runs past its line only if it is
//! then well formed, so such a quote costs one line.

use memchr::{memchr, memchr_iter, memchr2, memrchr};

use super::cell::Cell;
use super::limits::MOST_COLUMNS;
use super::lines::{MAX_SPAN, line_end};
use crate::rejection::{Fault, Flaw};

/// What stands between fields. Of two that suit a file equally, the earlier is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Separator {
    #[value(alias = "\t", alias = "\\t")]
    Tab,
    #[value(alias = ";")]
    Semicolon,
    #[value(alias = "|")]
    Pipe,
    #[value(alias = ",")]
    Comma,
    #[value(alias = " ")]
    Space,
}

impl Separator {
    pub(super) fn description(self) -> &'static str {
        ["tabs", "semicolons", "pipes", "commas", "spaces"][self as usize]
    }

    /// The bytes that end a field. A run of spaces and tabs is one separator.
    #[inline]
    fn marks(self) -> [u8; 2] {
        [*b"\t\t", *b";;", *b"||", *b",,", *b" \t"][self as usize]
    }

    /// Splits the first record of `text`, which runs past its line only if it then `fits`. Gives its length, and
    /// whether its quotes are in place.
    #[inline]
    pub(super) fn split_record<'a>(
        self,
        text: &'a [u8],
        cells: &mut Vec<Cell<'a>>,
        fits: impl Fn(&[Cell<'_>]) -> bool,
    ) -> (usize, bool) {
        let stop = memchr2(b'\n', b'"', text).unwrap_or(text.len());
        // Most lines are short, and have no quotes.
        if self != Self::Space && stop < MOST_COLUMNS && text.get(stop) != Some(&b'"') {
            cells.clear();
            let mut start = 0;
            for end in memchr_iter(self.marks()[0], &text[..stop]) {
                cells.push(Cell::text(&text[start..end]));
                start = end + 1;
            }
            cells.push(Cell::text(&text[start..stop]));
            return (text.len().min(stop + 1), true);
        }
        let line = line_end(text, stop);
        if self.split(&text[..line], cells).is_some() {
            return (line, true);
        }
        match self.split(&text[..text.len().min(MAX_SPAN)], cells) {
            Some(length) if length < MAX_SPAN && fits(cells) => (length, true),
            _ => (line, false),
        }
    }

    /// Splits the first record of `text` and gives its length, or `None` if a quote is out of place.
    #[inline]
    fn split<'a>(self, text: &'a [u8], cells: &mut Vec<Cell<'a>>) -> Option<usize> {
        let marks = self.marks();
        cells.clear();
        let mut start = 0;
        loop {
            if self == Self::Space {
                start += text[start..].iter().take_while(|byte| marks.contains(byte)).count();
            }
            let mut end = field_end(text, start, marks);
            let mut cell = Cell::text(&text[start..end]);
            if matches!(&cell, Cell::Text(field) if field[0] == b'"') {
                (cell, end) = quoted(text, start, marks)?;
            }
            if cells.len() <= MOST_COLUMNS
                && !(self == Self::Space && cell.is_missing() && text.get(start) != Some(&b'"'))
            {
                cells.push(cell);
            }
            if text.get(end).is_none_or(|&byte| byte == b'\n') {
                return Some(text.len().min(end + 1));
            }
            start = end + 1;
        }
    }
}

/// How one file is written.
pub struct Dialect {
    pub separator: Separator,
    /// The fields in a record.
    pub width: usize,
    /// Files that are joined with `cat` repeat it.
    pub header_line: Vec<u8>,
}

impl Dialect {
    /// The end of the record that holds byte `at`. Only lines with quotes need a closer look.
    pub fn record_end(&self, text: &[u8], at: usize) -> usize {
        let (mut start, mut cells) = (0, Vec::new());
        let end = line_end(text, at);
        while let Some(quote) = memchr(b'"', &text[start..end]) {
            start += memrchr(b'\n', &text[start..start + quote]).map_or(0, |newline| newline + 1);
            start += self.next_record(&text[start..], &mut cells).0;
            if start >= end {
                return start;
            }
        }
        end
    }

    /// Splits the first record of `text` into `width` cells or more. Gives its length, and whether it is a record.
    #[inline]
    pub fn next_record<'a>(&self, text: &'a [u8], cells: &mut Vec<Cell<'a>>) -> (usize, Result<bool, Fault>) {
        let (width, is_marked) = (self.width, has_comment_mark(text));
        let (length, is_whole) = self.separator.split_record(text, cells, |cells| !is_marked && fits(cells, width));
        let is_header = || {
            let line = text[..length].trim_ascii_end();
            line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line) == self.header_line
        };
        let outcome = match (is_whole, fits(cells, width)) {
            _ if is_header() => Ok(false),
            (true, true)
                if is_marked && !text.get(1).is_none_or(|byte| byte.is_ascii_whitespace() || *byte == text[0]) =>
            {
                Err(Flaw::BrokenCsv.because(
                    "it could be a comment or a record; put a space after its first mark, or quote its first field",
                ))
            }
            _ if is_marked => Ok(false),
            (false, _) => Err(Flaw::BrokenCsv.because("a quote does not close at the end of its field")),
            _ if cells.iter().all(Cell::is_missing) => Ok(false),
            (true, true) => Ok(true),
            (true, false) => {
                Err(Flaw::BrokenCsv.because(format_args!("{} fields, where the file has {width}", cells.len())))
            }
        };
        (length, outcome)
    }
}

/// Whether `text` starts as a comment does, or the fence around code that was pasted.
#[inline]
pub fn has_comment_mark(text: &[u8]) -> bool {
    matches!(text, [b'#' | b'%', ..] | [b'`', b'`', b'`', ..])
}

/// Whether there are `width` cells, and any more are empty.
#[inline]
pub fn fits(cells: &[Cell<'_>], width: usize) -> bool {
    cells.len() <= MOST_COLUMNS && cells.get(width..).is_some_and(|extra| extra.iter().all(Cell::is_missing))
}

#[inline]
fn field_end(text: &[u8], start: usize, [one, other]: [u8; 2]) -> usize {
    let length = text[start..].iter().position(|&byte| byte == one || byte == other || byte == b'\n');
    length.map_or(text.len(), |length| start + length)
}

/// The quoted field at `start`, in which two quotes stand for one, and its end.
fn quoted(text: &[u8], start: usize, marks: [u8; 2]) -> Option<(Cell<'_>, usize)> {
    let open = start + memchr(b'"', &text[start..])? + 1;
    let mut close = open + memchr(b'"', &text[open..])?;
    let mut unescaped = Vec::new();
    let mut piece = open;
    while text.get(close + 1) == Some(&b'"') {
        unescaped.extend_from_slice(&text[piece..=close]);
        piece = close + 2;
        close = piece + memchr(b'"', &text[piece..])?;
    }
    let cell = if piece == open {
        Cell::text(&text[open..close])
    } else {
        unescaped.extend_from_slice(&text[piece..close]);
        Cell::unescaped(&unescaped)
    };
    let end = field_end(text, close + 1, marks);
    text[close + 1..end].trim_ascii().is_empty().then_some((cell, end))
}

#[cfg(test)]
mod tests {
    use super::*;

    static PAIRS: Dialect = Dialect { separator: Separator::Comma, width: 2, header_line: Vec::new() };

    /// Each record's end, with its cells joined by `|`, or `!` if it is broken.
    fn records(text: &str) -> Vec<(usize, String)> {
        let (mut start, mut cells, mut found) = (0, Vec::new(), Vec::new());
        while start < text.len() {
            let (length, outcome) = PAIRS.next_record(&text.as_bytes()[start..], &mut cells);
            start += length;
            let texts: Vec<_> = cells.iter().map(|cell| cell.id(&mut itoa::Buffer::new()).map(String::from)).collect();
            let joined = texts.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().join("|");
            found.push((start, outcome.map_or("!".into(), |_| joined)));
        }
        found
    }

    const AWKWARD: &str = "a, \"b,\"\"c\"\"\" \r\n\"two\nlines\",d\n\"open,e\n\"f\",\"g\"\n5\" pipe,h\ni,j,k\nl,";

    #[test]
    fn an_unclosed_quote_costs_one_line() {
        let cells: Vec<String> = records(AWKWARD).into_iter().map(|(_, cells)| cells).collect();
        assert_eq!(cells, ["a|b,\"c\"", "two\nlines|d", "!", "f|g", "5\" pipe|h", "!", "l|"]);
    }

    #[test]
    fn a_block_ends_with_a_record_wherever_it_is_cut() {
        let records = records(AWKWARD);
        for at in 0..AWKWARD.len() {
            let expected = records.iter().map(|&(end, _)| end).find(|&end| end > at);
            assert_eq!(Some(PAIRS.record_end(AWKWARD.as_bytes(), at)), expected, "byte {at}");
        }
    }
}
