//! One Parquet file, which readers see only once it is whole.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::Error;
use super::across::Spliced;
use super::error::At;
use crate::cluster::Peers;
use crate::store::permissions::{DEFAULT_MODE, PRIVATE_MODE, create_file};

/// A look-up reads whole row groups, so they are small: the more so, the heavier a table's rows are.
pub const ROW_GROUP_ROWS: usize = 1 << 15;
const ALERT_GROUP_ROWS: usize = 256;
const MODEL_GROUP_ROWS: usize = 16;
pub const ROW_GROUP_BYTES: usize = 32 << 20;

/// A file being written under a hidden name.
pub struct ParquetFile {
    writer: Writer,
    path: PathBuf,
}

enum Writer {
    Own(Box<ArrowWriter<File>>),
    Spliced(Box<Spliced>),
}

impl ParquetFile {
    pub fn create(path: PathBuf, schema: SchemaRef) -> Result<Self, Error> {
        Self::among(&Peers::default(), path, schema)
    }

    /// Creates a file that only its owner can read.
    pub fn create_private(path: PathBuf, schema: SchemaRef) -> Result<Self, Error> {
        Self::create_with_mode(&Peers::default(), path, schema, PRIVATE_MODE)
    }

    /// A file whose rows are encoded by any other processes.
    pub fn among(peers: &Peers, path: PathBuf, schema: SchemaRef) -> Result<Self, Error> {
        Self::create_with_mode(peers, path, schema, DEFAULT_MODE)
    }

    fn create_with_mode(peers: &Peers, path: PathBuf, schema: SchemaRef, mode: u32) -> Result<Self, Error> {
        let file = create_file(&hidden(&path), mode).at(&path)?;
        let writer = match peers.is_alone() {
            true => Writer::Own(writer(file, &schema).at(&path)?.into()),
            false => Writer::Spliced(Spliced::new(peers.clone(), file, schema).at(&path)?.into()),
        };
        Ok(Self { writer, path })
    }

    pub fn write(&mut self, table: &RecordBatch) -> Result<(), Error> {
        match &mut self.writer {
            Writer::Own(writer) => writer.write(table).at(&self.path),
            Writer::Spliced(writer) => writer.write(table).at(&self.path),
        }
    }

    /// The name that it will have.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The size so far, without the rows that are still in memory.
    pub fn bytes(&self) -> usize {
        match &self.writer {
            Writer::Own(writer) => writer.bytes_written(),
            Writer::Spliced(writer) => writer.bytes_written(),
        }
    }

    /// Completes the file and gives it its name. With `syncs`, the name never stands for less than the whole file.
    pub fn close(self, syncs: bool) -> Result<PathBuf, Error> {
        let file = match self.writer {
            Writer::Own(writer) => writer.into_inner().at(&self.path)?,
            Writer::Spliced(writer) => writer.into_inner().at(&self.path)?,
        };
        if syncs {
            file.sync_data().at(&self.path)?;
        }
        fs::rename(hidden(&self.path), &self.path).at(&self.path).map(|()| self.path)
    }
}

/// The rows in a closed file.
pub fn count_rows(path: &Path) -> Result<u64, Error> {
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&File::open(path).at(path)?).at(path)?;
    Ok(metadata.file_metadata().num_rows() as u64)
}

/// The name of a file while it is written. pandas and Spark skip it for its dot, and DuckDB's globs for its end.
pub fn hidden(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.tmp", path.file_name().unwrap_or_default().display()))
}

pub fn writer<W: Write + Send>(to: W, schema: &SchemaRef) -> parquet::errors::Result<ArrowWriter<W>> {
    ArrowWriter::try_new(to, schema.clone(), Some(properties(schema)))
}

/// Floats barely compress, and ids repeat too seldom for a dictionary, so only the repetitive columns get any effort.
fn properties(schema: &SchemaRef) -> WriterProperties {
    let (rows, keys): (_, &[_]) = match schema.field(0).name().as_str() {
        "alert_id" => (ALERT_GROUP_ROWS, &["alert_id"]),
        "model_id" => (MODEL_GROUP_ROWS, &["model_id"]),
        _ => (ROW_GROUP_ROWS, &["node", "src", "dst"]),
    };
    let mut properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(rows))
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
        .set_write_batch_size(8192)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true);
    for column in [
        "tick",
        "timestamp",
        "support_version",
        "score_kind",
        "cause",
        "source",
        "detail",
        "kind",
        "src_kind",
        "dst_kind",
    ] {
        properties = properties.set_column_compression(column.into(), Compression::SNAPPY);
    }
    // With these, a query for a range of time skips the other row groups.
    for column in ["tick", "timestamp"] {
        properties = properties.set_column_statistics_enabled(column.into(), EnabledStatistics::Chunk);
    }
    // And with these, so does one for a node or an alert.
    for &key in keys {
        properties = properties
            .set_column_bloom_filter_max_ndv(key.into(), rows as u64)
            .set_column_bloom_filter_fpp(key.into(), 0.01);
    }
    properties.build()
}
