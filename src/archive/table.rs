//! One table, whose rows are found by number or by key without an index in memory.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use foldhash::HashMap;

use super::piece::{Part, Piece, Source, select};
use super::{Error, Wanted, at};
use crate::parallel::lock;
use crate::sink::{Tail, closed_parts};

/// A search reads at most this many row groups, and looks at the filters of at most so many of the newest pieces.
const MOST_READ: usize = 40;
const MOST_ASKED: usize = 20_000;

/// Which rows a search gives when there are too many.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The newest.
    Newest,
    /// Some from every age, and the newest one.
    Spread,
}

/// A folder of parts, or a single file.
pub struct Table {
    pub(super) path: PathBuf,
    tail: Tail,
    parts: Mutex<HashMap<PathBuf, Arc<Part>>>,
    revision: AtomicU64,
}

impl Table {
    pub(super) fn new(path: PathBuf, tail: Tail) -> Self {
        Self { path, tail, parts: Mutex::default(), revision: AtomicU64::new(0) }
    }

    /// A number that rises whenever rows that were read before may have gone, and others taken their numbers.
    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::Relaxed)
    }

    /// The closed files in order, each with the number of its first row.
    pub(super) fn files(&self) -> Result<Vec<(u64, PathBuf)>, Error> {
        match self.path.metadata() {
            Ok(found) if found.is_dir() => {
                closed_parts(&self.path).map_err(|it| at(&self.path)(std::io::Error::other(it)))
            }
            found => Ok(found.map(|_| vec![(0, self.path.clone())]).unwrap_or_default()),
        }
    }

    fn open(&self, path: PathBuf) -> Result<Arc<Part>, Error> {
        let part = Part::open(path)?;
        self.revision.fetch_add(part.is_rewritten().into(), Ordering::Relaxed);
        Ok(part.into())
    }

    /// All of the table as it stands, in order.
    pub fn pieces(&self) -> Result<Vec<Piece>, Error> {
        // The tail comes first: a part that closes after this is then left out, and not read twice.
        let (tail_start, tail) = self.tail.rows();
        let mut files = self.files()?;
        files.retain(|&(first, _)| tail.is_empty() || first < tail_start);

        let (mut known, mut pieces) = (lock(&self.parts), Vec::new());
        let mut before = std::mem::take(&mut *known);
        let mut push = |next: &mut u64, count: usize, source| {
            let first = std::mem::replace(next, *next + count as u64);
            pieces.push(Piece { rows: first..*next, source });
        };
        for (mut next, path) in files {
            let part =
                before.remove(&path).filter(|part| part.is_current()).map_or_else(|| self.open(path.clone()), Ok)?;
            for (index, group) in part.metadata.metadata().row_groups().iter().enumerate() {
                push(&mut next, group.num_rows() as usize, Source::Group(part.clone(), index));
            }
            known.insert(path, part);
        }
        let mut next = tail_start;
        tail.into_iter().for_each(|batch| push(&mut next, batch.num_rows(), Source::Memory(batch)));
        Ok(pieces)
    }

    /// How many rows have been written.
    pub fn count(&self) -> Result<u64, Error> {
        Ok(self.pieces()?.last().map_or(0, |last| last.rows.end))
    }

    /// Gives `take` the `columns` of those `rows` that are there, each batch with the number of its first.
    pub fn scan(
        &self,
        rows: Range<u64>,
        columns: &[&str],
        mut take: impl FnMut(u64, &RecordBatch),
    ) -> Result<(), Error> {
        for piece in self.pieces()? {
            let (start, end) = (piece.rows.start.max(rows.start), piece.rows.end.min(rows.end));
            if start < end {
                let batch = match piece.read(columns) {
                    Err(Error::Rewritten(_)) => return self.scan(start..rows.end, columns, take),
                    batch => batch?,
                };
                take(start, &batch.slice((start - piece.rows.start) as usize, (end - start) as usize));
            }
        }
        Ok(())
    }

    /// The rows with these numbers, in the table's order.
    pub fn at(&self, numbers: &[u64]) -> Result<Vec<RecordBatch>, Error> {
        let read = |piece: &Piece| {
            let own = numbers.iter().filter(|number| piece.rows.contains(number));
            let rows: Vec<_> = own.map(|number| (number - piece.rows.start) as u32).collect();
            (!rows.is_empty()).then(|| Ok(select(&piece.read(&[])?, rows)))
        };
        self.pieces()?.iter().filter_map(read).collect()
    }

    /// The newest of the `wanted` rows, however far back it is.
    pub fn newest(&self, wanted: Wanted<'_>) -> Result<Option<RecordBatch>, Error> {
        for piece in self.pieces()?.iter().rev() {
            if piece.may_hold(wanted)?
                && let batch = piece.read(&[])?
                && let Some(row) = wanted.among(&batch).pop()
            {
                return Ok(Some(select(&batch, [row])));
            }
        }
        Ok(None)
    }

    /// About `most` of the `wanted` rows, the newest first, and whether that is all.
    ///
    /// They have the `columns` named, or all if none is.
    pub fn find(
        &self,
        wanted: Wanted<'_>,
        columns: &[&str],
        (reach, most): (Reach, usize),
    ) -> Result<(Vec<RecordBatch>, bool), Error> {
        let (pieces, mut likely) = (self.pieces()?, Vec::new());
        for piece in pieces.iter().rev().take(MOST_ASKED) {
            likely.extend(piece.may_hold(wanted)?.then_some(piece));
        }
        let is_stored = |piece: &Piece| matches!(piece.source, Source::Group(..));
        let mut is_whole = pieces.len() <= MOST_ASKED;
        if reach == Reach::Spread {
            let (in_memory, stored) = likely.split_at(likely.partition_point(|piece| !is_stored(piece)));
            let thinned = [(in_memory, most / 2), (stored, MOST_READ)].map(|(pieces, most)| {
                is_whole &= pieces.len() <= most;
                pieces.iter().copied().step_by(pieces.len().div_ceil(most).max(1))
            });
            likely = thinned.into_iter().flatten().collect();
        }

        let keys = if columns.is_empty() { Vec::new() } else { wanted.columns() };
        let columns: Vec<_> = keys.iter().map(String::as_str).chain(columns.iter().copied()).collect();
        let (mut found, mut left, mut reads) = (Vec::new(), most, 0);
        for (index, piece) in likely.iter().enumerate() {
            reads += usize::from(is_stored(piece));
            if left == 0 || reads > MOST_READ {
                return Ok((found, false));
            }
            let batch = piece.read(&columns)?;
            let rows = wanted.among(&batch);
            let (room, step) = match (left / (likely.len() - index)).max(1) {
                share if reach == Reach::Spread => (share, rows.len().div_ceil(share).max(1)),
                _ => (left, 1),
            };
            is_whole &= rows.len() <= room;
            let batch = select(&batch, rows.into_iter().rev().step_by(step).take(room));
            left -= batch.num_rows();
            found.push(batch);
        }
        Ok((found, is_whole))
    }
}
