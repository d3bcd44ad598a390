//! A run of a table's rows that is read at once: a row group of a closed file, or a batch that is still in memory.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{RecordBatch, UInt32Array};
use arrow_schema::SchemaRef;
use arrow_select::take::take_record_batch;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};

use super::{Error, Wanted, at, bloom};
use crate::sink::REWRITTEN;

/// A closed file.
pub(super) struct Part {
    pub path: PathBuf,
    pub metadata: ArrowReaderMetadata,
    identity: Identity,
}

/// Tells a file from one that has taken its place, and perhaps its inode.
type Identity = (u64, i64, i64);

fn identity(file: Metadata) -> Identity {
    (file.ino(), file.ctime(), file.ctime_nsec())
}

impl Part {
    pub fn open(path: PathBuf) -> Result<Self, Error> {
        let file = File::open(&path).map_err(at(&path))?;
        let metadata = ArrowReaderMetadata::load(&file, Default::default()).map_err(at(&path))?;
        Ok(Self { identity: identity(file.metadata().map_err(at(&path))?), path, metadata })
    }

    /// Whether the file is still the one whose footer was read.
    pub fn is_current(&self) -> bool {
        self.path.metadata().is_ok_and(|file| identity(file) == self.identity)
    }

    /// Whether the file has taken the place of one that may have had more rows.
    pub fn is_rewritten(&self) -> bool {
        self.metadata
            .metadata()
            .file_metadata()
            .key_value_metadata()
            .into_iter()
            .flatten()
            .any(|it| it.key == REWRITTEN)
    }

    fn file(&self) -> Result<File, Error> {
        let file = File::open(&self.path).map_err(at(&self.path))?;
        let is_current = identity(file.metadata().map_err(at(&self.path))?) == self.identity;
        if is_current { Ok(file) } else { Err(Error::Rewritten(self.path.clone())) }
    }
}

pub(super) enum Source {
    Group(Arc<Part>, usize),
    Memory(Arc<RecordBatch>),
}

/// Some rows in a row.
pub struct Piece {
    /// Their numbers in the table, from 0.
    pub rows: std::ops::Range<u64>,
    pub(super) source: Source,
}

impl Piece {
    /// False only if it has none of the `wanted` rows.
    pub(super) fn may_hold(&self, wanted: Wanted<'_>) -> Result<bool, Error> {
        match (&self.source, wanted) {
            (Source::Memory(batch), _) => Ok(!wanted.among(batch).is_empty()),
            (_, Wanted::Value(column, value)) => self.may_have(&[column], value),
            (_, Wanted::Party(columns, party)) => self.may_have(columns, party.id),
            (_, Wanted::Use(_)) => Ok(self.schema().index_of("shared").is_ok()),
        }
    }

    /// False only if a filter says that none of the text columns `keys` has `value`.
    fn may_have(&self, keys: &[&str], value: &str) -> Result<bool, Error> {
        let Source::Group(part, group) = &self.source else { return Ok(true) };
        let group = part.metadata.metadata().row_group(*group);
        let file = part.file()?;
        let mut columns =
            group.columns().iter().filter(|column| keys.contains(&column.column_path().parts()[0].as_str()));
        columns.try_fold(false, |may, column| Ok(may || bloom::may_hold(&file, column, value).map_err(at(&part.path))?))
    }

    pub(super) fn schema(&self) -> SchemaRef {
        match &self.source {
            Source::Memory(batch) => batch.schema(),
            Source::Group(part, _) => part.metadata.schema().clone(),
        }
    }

    /// Those of the `columns` named that it has, or all if none is. One in memory may give more.
    pub fn read(&self, columns: &[&str]) -> Result<RecordBatch, Error> {
        let (part, group) = match &self.source {
            Source::Memory(batch) => return Ok(RecordBatch::clone(batch)),
            Source::Group(part, group) => (part, *group),
        };
        let file = part.file()?;
        let read = || -> io::Result<RecordBatch> {
            let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, part.metadata.clone());
            let places = columns.iter().filter_map(|name| reader.schema().index_of(name).ok());
            let mask = match columns {
                [] => ProjectionMask::all(),
                _ => ProjectionMask::roots(reader.parquet_schema(), places),
            };
            let reader = reader.with_row_groups(vec![group]).with_projection(mask);
            let batch = reader.with_batch_size((self.rows.end - self.rows.start) as usize).build()?.next();
            batch.ok_or(io::ErrorKind::UnexpectedEof)?.map_err(io::Error::other)
        };
        read().map_err(at(&part.path))
    }
}

/// Some of a batch's rows.
pub(super) fn select(batch: &RecordBatch, rows: impl IntoIterator<Item = u32>) -> RecordBatch {
    take_record_batch(batch, &UInt32Array::from_iter_values(rows)).expect("the rows are the batch's own")
}
