//! A folder of Parquet files that read as one table, and hold each row once however often it is written.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_schema::SchemaRef;

use super::error::At;
use super::parquet::{ParquetFile, count_rows};
use super::{Error, Tail};
use crate::cluster::Peers;
use crate::event::{DAY, Time};
use crate::{store, time};

/// The size at which a part is closed.
const PART_BYTES: usize = 256 << 20;

/// A service keeps its open part's rows in memory for the page, and closes it once they take this much.
const TAIL_BYTES: usize = 48 << 20;
/// A service's part stays open through a checkpoint while its rows take less than this.
const SMALL_BYTES: usize = 4 << 20;

/// How a service keeps its parts.
#[derive(Clone, Copy, Debug)]
pub struct Upkeep {
    /// A row is in a closed part within about this long.
    pub part_age: Duration,
    /// How long a part is kept after it closes.
    pub retention: Option<Duration>,
}

/// The part that is being written.
struct Open {
    file: ParquetFile,
    opened: Instant,
    day: i64,
    /// The size of its rows in memory.
    bytes: usize,
}

/// Where a checkpoint leaves a hidden copy of a small part, which takes its place if it never closes.
fn spare(part: &Path) -> PathBuf {
    part.with_file_name(format!(".{}.spare", name(part)))
}

/// Appends rows to the newest part, and closes it by size or age. A part is named by its first row, from 1.
pub struct Parts {
    folder: PathBuf,
    /// With this, parts are filed by date and synced as they close.
    upkeep: Option<Upkeep>,
    /// Those who encode its rows.
    peers: Peers,
    max_bytes: usize,
    open: Option<Open>,
    /// A service's open rows.
    tail: Tail,
    /// The closed parts whose contents or directory entries may not be durable yet.
    unsynced: Vec<PathBuf>,
    /// The rows given so far, and those that were in closed parts at the start.
    written: u64,
    kept: u64,
}

impl Parts {
    /// Carries on after the table's first `written` rows.
    ///
    /// A service will write the rows after those again from its journal, so any that are here stay. A replay will
    /// score them again, so they go.
    pub fn open(
        folder: PathBuf,
        schema: SchemaRef,
        upkeep: Option<Upkeep>,
        written: u64,
        tail: Tail,
    ) -> Result<Self, Error> {
        fs::create_dir_all(&folder).at(&folder)?;
        let mut unsynced = Vec::new();
        for path in files(&folder)? {
            let spared = name(&path).strip_prefix('.').and_then(|name| name.strip_suffix(".spare"));
            if let Some(part) = spared.map(|name| path.with_file_name(name)).filter(|part| !part.exists()) {
                fs::rename(&path, &part).at(&path)?;
                unsynced.push(part);
            }
        }
        let mut newest = None;
        for path in files(&folder)? {
            match first_row(&path) {
                Some(first) if first <= written || upkeep.is_some() => {
                    // No checkpoint has synced the empty first part, or those that a killed service closed after it.
                    if first == 0 || first > written {
                        unsynced.push(path.clone());
                    }
                    newest = newest.max(Some((first, path)));
                }
                _ if is_part(&path) => fs::remove_file(&path).at(&path)?,
                _ => {}
            }
        }
        let last_row = |(first, path): &(u64, PathBuf)| count_rows(path).map(|rows| (first + rows).saturating_sub(1));
        let kept = newest.as_ref().map_or(Ok(0), last_row)?;
        let peers = Peers::default();
        let mut parts =
            Self { folder, upkeep, peers, max_bytes: PART_BYTES, open: None, tail, unsynced, written, kept };
        if newest.is_none() {
            // So that the folder always reads as a table.
            let empty_part = parts.create(0, time::now().div_euclid(DAY), schema)?.close(upkeep.is_some())?;
            parts.unsynced.push(empty_part);
        }
        Ok(parts)
    }

    /// The same, with any other processes to encode its rows.
    pub fn among(self, peers: &Peers) -> Self {
        Self { peers: peers.clone(), ..self }
    }

    fn create(&self, first_row: u64, day: i64, schema: SchemaRef) -> Result<ParquetFile, Error> {
        let date = self.upkeep.map(|_| format!("date={}", time::date(day * DAY)));
        let folder = self.folder.join(date.unwrap_or_default());
        fs::create_dir_all(&folder).at(&folder)?;
        ParquetFile::among(&self.peers, folder.join(format!("part-{first_row:012}.parquet")), schema)
    }

    /// Whether closed parts hold rows beyond those written.
    pub fn is_ahead(&self) -> bool {
        self.kept > self.written
    }

    /// Appends rows, which are filed by the dates of their timestamps, or else by today's.
    pub fn write(&mut self, table: &RecordBatch) -> Result<(), Error> {
        let times = table.column_by_name("timestamp").map(|times| times.as_primitive::<TimestampMicrosecondType>());
        let mut start = self.kept.saturating_sub(self.written).min(table.num_rows() as u64) as usize;
        while start < table.num_rows() {
            let (day, count) = match times.map(|times| &times.values()[start..]).filter(|_| self.upkeep.is_some()) {
                Some(times) => {
                    // A late event stays in the open part, or midnight would leave many tiny ones.
                    let day = times[0].div_euclid(DAY).max(self.open.as_ref().map_or(Time::MIN, |open| open.day));
                    (day, times.iter().take_while(|&&time: &&Time| time.div_euclid(DAY) <= day).count())
                }
                None => (self.upkeep.map_or(0, |_| time::now().div_euclid(DAY)), table.num_rows() - start),
            };
            if self.open.as_ref().is_some_and(|open| open.day != day) {
                self.close()?;
            }
            let open = match &mut self.open {
                Some(open) => open,
                None => {
                    let file = self.create(self.written + start as u64 + 1, day, table.schema())?;
                    self.open.insert(Open { file, opened: Instant::now(), day, bytes: 0 })
                }
            };
            let rows = table.slice(start, count);
            open.bytes += rows.get_array_memory_size();
            // A part that failed half-way must never be closed.
            open.file.write(&rows).inspect_err(|_| self.open = None)?;
            if self.upkeep.is_some() {
                self.tail.push(self.written + start as u64, rows);
            }
            start += count;
        }
        self.written += table.num_rows() as u64;
        Ok(())
    }

    /// Closes the open part if it is large or old enough.
    pub fn roll(&mut self) -> Result<(), Error> {
        let is_due = |open: &Open| {
            self.upkeep.is_some_and(|upkeep| open.opened.elapsed() >= upkeep.part_age || open.bytes >= TAIL_BYTES)
        };
        match &self.open {
            Some(open) if open.file.bytes() >= self.max_bytes || is_due(open) => self.close(),
            _ => Ok(()),
        }
    }

    /// Closes the open part, and returns once every part is durable.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.close()?;
        self.sync_closed_parts()
    }

    fn close(&mut self) -> Result<(), Error> {
        if let Some(Open { file, .. }) = self.open.take() {
            let part = file.close(self.upkeep.is_some())?;
            self.tail.clear();
            // There is seldom one.
            drop(fs::remove_file(spare(&part)));
            self.unsynced.push(part);
            store::crash_point("part-closed");
        }
        Ok(())
    }

    /// Puts every row written on disk. Frequent checkpoints would otherwise leave many tiny files, so those wait.
    pub fn settle(&mut self) -> Result<(), Error> {
        let (_, rows) = self.tail.rows();
        match &self.open {
            Some(Open { file, bytes, .. }) if *bytes < SMALL_BYTES && !rows.is_empty() => {
                let mut copy = ParquetFile::create(spare(file.path()), rows[0].schema())?;
                rows.iter().try_for_each(|rows| copy.write(rows))?;
                self.unsynced.push(copy.close(true)?);
            }
            _ => self.close()?,
        }
        self.sync_closed_parts()
    }

    /// Syncs each unsynced part and its directories, up to the output directory.
    fn sync_closed_parts(&mut self) -> Result<(), Error> {
        let parts = std::mem::take(&mut self.unsynced);
        let existing_parts = parts.iter().filter(|part| part.exists());
        let paths: BTreeSet<_> = existing_parts.flat_map(|part| part.ancestors().take(3)).collect();
        paths.into_iter().try_for_each(|path| store::sync(path).at(path))
    }

    /// Deletes the parts that are past the retention, but for the newest, by which a restart knows what is written.
    pub fn expire(&mut self) -> Result<(), Error> {
        let Some(retention) = self.upkeep.and_then(|upkeep| upkeep.retention) else { return Ok(()) };
        for (_, path) in closed_parts(&self.folder)?.iter().rev().skip(1) {
            if fs::metadata(path).and_then(|file| file.modified()).at(path)?.elapsed().is_ok_and(|age| age > retention)
            {
                fs::remove_file(path).at(path)?;
                // This fails, as it should, while the date has other parts.
                let _ = path.parent().map(fs::remove_dir);
            }
        }
        Ok(())
    }
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Everything in a table's folder and in its folders of dates.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).at(folder)? {
        match entry.at(folder)?.path() {
            path if name(&path).starts_with("date=") && path.is_dir() => found.extend(files(&path)?),
            path => found.push(path),
        }
    }
    Ok(found)
}

/// A table's closed parts in order, each with the number of its first row, from 0.
pub fn closed_parts(folder: &Path) -> Result<Vec<(u64, PathBuf)>, Error> {
    let mut parts: Vec<_> = files(folder)?.into_iter().filter_map(|path| Some((first_row(&path)?, path))).collect();
    parts.sort();
    Ok(parts.into_iter().map(|(first, path)| (first.saturating_sub(1), path)).collect())
}

fn number(name: &str) -> Option<u64> {
    name.strip_prefix("part-")?.strip_suffix(".parquet").filter(|digits| digits.len() >= 12)?.parse().ok()
}

/// The first row of a closed part.
fn first_row(path: &Path) -> Option<u64> {
    number(name(path))
}

/// Whether `path` is that of a part, whole or still hidden.
pub fn is_part(path: &Path) -> bool {
    number(name(path).trim_start_matches('.').trim_end_matches(".tmp").trim_end_matches(".spare")).is_some()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, TimestampMicrosecondArray};

    use super::*;

    fn rows(times: impl IntoIterator<Item = Time>) -> RecordBatch {
        let times: ArrayRef = Arc::new(TimestampMicrosecondArray::from_iter_values(times));
        RecordBatch::try_from_iter([("timestamp", times)]).unwrap()
    }

    fn listing(folder: &Path) -> Vec<String> {
        let paths = files(folder).unwrap().into_iter().filter(|path| first_row(path) != Some(0));
        let mut names: Vec<_> = paths.map(|path| path.strip_prefix(folder).unwrap().display().to_string()).collect();
        names.sort();
        names
    }

    #[test]
    fn a_part_is_hidden_until_it_is_large_enough_to_close() {
        let folder = tempfile::tempdir().unwrap();
        let parts = Parts::open(folder.path().into(), rows([]).schema(), None, 0, Tail::default()).unwrap();
        let mut parts = Parts { max_bytes: 100_000, ..parts };
        for count in [10, 200_000, 10] {
            parts.write(&rows(0..count)).and_then(|()| parts.roll()).unwrap();
        }
        assert_eq!(listing(folder.path()), [".part-000000200011.parquet.tmp", "part-000000000001.parquet"]);
    }

    #[test]
    fn rows_written_again_after_a_crash_are_kept_once_and_filed_by_date() {
        let (folder, table) = (tempfile::tempdir().unwrap(), rows([0, 1, DAY, DAY + 1, DAY + 2]));
        let upkeep = Some(Upkeep { part_age: Duration::MAX, retention: Some(Duration::ZERO) });
        let open = || Parts::open(folder.path().into(), table.schema(), upkeep, 0, Tail::default()).unwrap();
        open().write(&table).unwrap();
        let mut parts = open();
        assert!(parts.is_ahead());
        parts.write(&table).and_then(|()| parts.settle()).unwrap();
        assert!(!folder.path().join("date=1970-01-02/part-000000000003.parquet").exists());
        drop(parts);
        let mut parts = Parts::open(folder.path().into(), table.schema(), upkeep, 5, Tail::default()).unwrap();
        let names = ["date=1970-01-01/part-000000000001.parquet", "date=1970-01-02/part-000000000003.parquet"];
        assert_eq!(listing(folder.path()), names);
        assert_eq!(names.map(|name| count_rows(&folder.path().join(name)).unwrap()), [2, 3]);
        parts.expire().unwrap();
        assert_eq!(listing(folder.path()), names[1..]);
    }
}
