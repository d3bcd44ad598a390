//! A text file as blocks of whole records, which threads can then parse apart.

use std::io::{self, BufRead, BufReader, Read};

use super::limits::LONGEST_LINE;
use super::origin::Bytes;

/// The size at which a block ends, once its last record has.
const BLOCK_BYTES: usize = 1 << 19;

/// The longest record that may run over several lines.
pub const MAX_SPAN: usize = 1 << 16;

/// Whole records of a file.
pub struct Block {
    pub text: Vec<u8>,
    /// The number of the first line, from 1.
    pub first_line: u64,
}

/// The unread part of a text file.
pub struct Lines {
    reader: BufReader<Bytes>,
    /// Whole lines: a block and `MAX_SPAN` more, unless the file ends first.
    ahead: Vec<u8>,
    next_line: u64,
    /// What ends a line: a line feed, or in a file that has none, a carriage return.
    line_break: u8,
}

impl Lines {
    pub fn new(bytes: Bytes) -> io::Result<Self> {
        let (mut reader, mut ahead) = (BufReader::new(bytes), Vec::new());
        reader.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut ahead)?;
        let line_break = if !ahead.contains(&b'\n') && ahead.contains(&b'\r') { b'\r' } else { b'\n' };
        let mut lines = Self { reader, ahead, next_line: 1, line_break };
        lines.fill()?;
        Ok(lines)
    }

    /// The start of what is unread.
    pub fn peek(&self) -> &[u8] {
        &self.ahead
    }

    /// Takes `length` bytes of what [`Self::peek`] shows.
    pub fn take(&mut self, length: usize) -> io::Result<Block> {
        let rest = self.ahead.split_off(length);
        let block = Block { text: std::mem::replace(&mut self.ahead, rest), first_line: self.next_line };
        self.next_line += count_lines(&block.text);
        self.fill()?;
        Ok(block)
    }

    /// The rest in blocks. `record_end(text, at)` is the end of the record that holds byte `at`.
    pub fn blocks(mut self, record_end: impl Fn(&[u8], usize) -> usize) -> impl Iterator<Item = io::Result<Block>> {
        std::iter::from_fn(move || {
            let last = self.ahead.len().min(BLOCK_BYTES).checked_sub(1)?;
            Some(self.take(record_end(&self.ahead, last)))
        })
    }

    fn fill(&mut self) -> io::Result<()> {
        let wanted = (BLOCK_BYTES + MAX_SPAN).saturating_sub(self.ahead.len());
        if wanted == 0 {
            return Ok(());
        }
        self.ahead.reserve(wanted + MAX_SPAN);
        self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.ahead)?;
        let last_line = memchr::memrchr2(b'\n', self.line_break, &self.ahead).map_or(0, |end| end + 1);
        let room = LONGEST_LINE + 1 - (self.ahead.len() - last_line);
        self.reader.by_ref().take(room as u64).read_until(self.line_break, &mut self.ahead)?;
        if self.line_break == b'\r' {
            self.ahead.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        if self.ahead.len() - last_line > LONGEST_LINE && !self.ahead.ends_with(b"\n") {
            let (line, limit) = (self.next_line + count_lines(&self.ahead), LONGEST_LINE >> 20);
            return Err(io::Error::other(format!(
                "line {line} is longer than the limit of {limit} MiB; write one record on each line"
            )));
        }
        Ok(())
    }
}

/// The end of the line that holds byte `at`, after its line break.
#[inline]
pub fn line_end(text: &[u8], at: usize) -> usize {
    memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |length| at + length + 1)
}

/// The number of line breaks.
pub fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
