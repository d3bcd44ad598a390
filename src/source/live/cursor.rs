//! How the reading of one partition stands.

use serde::{Deserialize, Serialize};

use super::message::Message;
use crate::source::intake::Position;

/// How the reading of a partition stands. In a cluster it goes to the partition's reader, and comes back.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cursor {
    pub id: i32,
    /// The offset that a reader first fetches.
    pub from: i64,
    /// How far it has been read. Its rejections are those that may lie past the last offset dealt with.
    pub read: Position,
    /// The messages before this offset have all been dealt with.
    pub held_from: i64,
    /// Where it ended when it was opened, until that has been read.
    pub backlog_end: Option<i64>,
    /// Whether nothing past that is wanted.
    until_end: bool,
    /// Whether the broker had nothing more when last asked, or no more is wanted.
    pub at_end: bool,
    /// Whether its next message waits for its schema.
    pub is_waiting: bool,
}

impl Cursor {
    /// For a partition that has been `read` so far, and now has the offsets from `start` to `end`.
    pub fn new(id: i32, read: Position, (start, end): (i64, i64), until_end: bool) -> Self {
        let from = get_fetch_offset(&read, start);
        let (backlog_end, at_end) = ((from < end).then_some(end), from >= end);
        Self { id, from, read, held_from: from, backlog_end, until_end, at_end, is_waiting: false }
    }

    /// Prepares it for a new consumer, given that the partition now starts at `start`.
    pub fn rewind(&mut self, start: i64) {
        (self.from, self.at_end, self.is_waiting) = (get_fetch_offset(&self.read, start), self.is_spent(), false);
    }

    /// Whether no more is wanted.
    pub fn is_spent(&self) -> bool {
        self.until_end && self.backlog_end.is_none()
    }

    /// Counts a message as read.
    #[inline]
    pub fn pass(&mut self, &Message { offset, hash, .. }: &Message) {
        self.backlog_end.take_if(|end| offset + 1 >= *end);
        (self.at_end, self.is_waiting) = (self.is_spent(), false);
        self.read.anchor = self.read.anchor.max(Some((offset, hash)));
        self.read.next = self.read.next.max(offset + 1);
    }

    /// Moves to where a copy that was `lent` has got, and keeps what has been dealt with meanwhile.
    pub fn take_back(&mut self, lent: Self) {
        let read = Position { rejected: std::mem::take(&mut self.read.rejected), ..lent.read };
        *self = Self { read, held_from: self.held_from, ..lent };
    }
}

/// Returns the first offset to fetch. The anchor is read again, to see that it is still the same message.
fn get_fetch_offset(read: &Position, start: i64) -> i64 {
    read.anchor.map_or(read.next, |(offset, _)| offset.max(start).min(read.next))
}

#[test]
fn a_cursor_that_comes_back_brings_nothing_that_has_been_dealt_with() {
    let read = |next, rejected: &[i64]| Position { next, rejected: rejected.into(), anchor: None };
    let lent = Cursor::new(0, read(90, &[5, 80]), (0, 100), false);
    let mut own = Cursor { held_from: 70, ..Cursor::new(0, read(75, &[80]), (0, 100), false) };
    own.take_back(Cursor { held_from: 0, ..lent });
    assert_eq!((own.held_from, own.read), (70, read(90, &[80])));
}
