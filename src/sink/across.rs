//! Parquet in a cluster: the other processes encode row groups in turn, and the first puts them in its file in order.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufWriter, IntoInnerError};
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::BufferStreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use parquet::bloom_filter::Sbbf;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ParquetMetaDataOptions, ParquetMetaDataReader};
use parquet::file::writer::SerializedFileWriter;

use super::parquet::{ROW_GROUP_BYTES, ROW_GROUP_ROWS, writer};
use crate::cluster::{Answer, Duty, Peers};

/// The row groups of a file that may be away at once.
const MOST_AWAY: usize = 2;
/// Parquet copies a finished column in pieces too small to write one by one.
const WRITTEN_BYTES: usize = 256 << 10;

/// A file whose row groups are encoded elsewhere.
pub struct Spliced {
    peers: Peers,
    schema: SchemaRef,
    file: SerializedFileWriter<BufWriter<File>>,
    /// The rows of the open group, as an Arrow stream, and their number.
    open: StreamWriter<Vec<u8>>,
    rows: usize,
    away: VecDeque<Answer>,
}

impl Spliced {
    pub fn new(peers: Peers, file: File, schema: SchemaRef) -> Result<Self> {
        let (file, _) = writer(BufWriter::with_capacity(WRITTEN_BYTES, file), &schema)?.into_serialized_writer()?;
        Ok(Self { peers, file, open: StreamWriter::try_new(Vec::new(), &schema)?, schema, rows: 0, away: [].into() })
    }

    pub fn write(&mut self, table: &RecordBatch) -> Result<()> {
        let mut start = 0;
        while start < table.num_rows() {
            let count = (table.num_rows() - start).min(ROW_GROUP_ROWS - self.rows);
            self.open.write(&table.slice(start, count))?;
            (start, self.rows) = (start + count, self.rows + count);
            if self.rows == ROW_GROUP_ROWS || self.open.get_ref().len() >= ROW_GROUP_BYTES {
                self.send_away()?;
                self.splice_all_but(MOST_AWAY - 1)?;
            }
        }
        Ok(())
    }

    pub fn bytes_written(&self) -> usize {
        self.file.bytes_written()
    }

    /// Completes the file.
    pub fn into_inner(mut self) -> Result<File> {
        if self.rows > 0 {
            self.send_away()?;
        }
        self.splice_all_but(0)?;
        Ok(self.file.into_inner()?.into_inner().map_err(IntoInnerError::into_error)?)
    }

    fn send_away(&mut self) -> Result<()> {
        // One count serves all files, since a service's may each have a single group.
        static SENT: AtomicUsize = AtomicUsize::new(0);
        let process = 1 + SENT.fetch_add(1, Ordering::Relaxed) % (self.peers.share.processes() - 1);
        let next = StreamWriter::try_new(Vec::with_capacity(self.open.get_ref().len()), &self.schema)?;
        let rows = mem::replace(&mut self.open, next).into_inner()?;
        self.away.push_back(self.peers.ask(process, Duty::Writing, rows));
        self.rows = 0;
        Ok(())
    }

    fn splice_all_but(&mut self, left: usize) -> Result<()> {
        for answer in self.away.drain(..self.away.len().saturating_sub(left)) {
            let encoded = Bytes::from(answer.wait());
            // By default the reader would leave out the counts of pages.
            let whole = ParquetMetaDataOptions::new().with_encoding_stats_as_mask(false);
            let footer = ParquetMetaDataReader::new().with_metadata_options(Some(whole)).parse_and_finish(&encoded)?;
            for group in footer.row_groups() {
                let mut spliced = self.file.next_row_group()?;
                for column in group.columns() {
                    let closed = ColumnCloseResult {
                        bytes_written: column.compressed_size().unsigned_abs(),
                        rows_written: group.num_rows().unsigned_abs(),
                        metadata: column.clone(),
                        bloom_filter: Sbbf::read_from_column_chunk(column, &encoded)?,
                        column_index: None,
                        offset_index: None,
                    };
                    spliced.append_column(&encoded, closed)?;
                }
                spliced.close()?;
            }
        }
        Ok(())
    }
}

/// Encodes the rows that the first process sends, until the processes part.
pub fn encode_share(peers: &Peers) {
    let mut rows = 0;
    while peers.answer(Duty::Writing, |stream| encode(stream, &mut rows).expect("the first process has made it")) {}
    tracing::info!(rows, "encoded its share");
}

/// An Arrow stream as a whole Parquet file. Its `rows` are counted.
fn encode(stream: Vec<u8>, rows: &mut usize) -> Result<Vec<u8>> {
    let encoded = Vec::with_capacity(stream.len());
    let tables = BufferStreamReader::try_new(Buffer::from_vec(stream))?;
    let mut file = writer(encoded, tables.schema())?;
    for table in tables {
        let table = table?;
        *rows += table.num_rows();
        file.write(&table)?;
    }
    file.into_inner()
}

#[test]
fn a_spliced_file_has_the_pages_filters_and_metadata_of_one_that_is_written_whole() {
    use crate::event::{Event, Events};

    let names = Vec::from_iter((0..50_000).map(|node: u32| node.to_string()));
    let event = |at: usize| Event { src: &names[at], dst: &names[at / 3], time: at as i64, ..Event::default() };
    let table = |count| super::records::events(&(0..count).map(event).collect::<Events>(), true, &[]);
    let (tables, folder) = ([1, 50_000, 0, 15_535, 50_000, 50_000, 50_000, 9].map(table), tempfile::tempdir().unwrap());
    let write = |peers: &Peers, name| {
        let path = folder.path().join(name);
        let mut file = super::parquet::ParquetFile::among(peers, path, tables[0].schema()).unwrap();
        tables.iter().for_each(|table| file.write(table).unwrap());
        let bytes = Bytes::from(std::fs::read(file.close(false).unwrap()).unwrap());
        // The footer's own bytes differ: it has each minimum and maximum once, without Parquet's deprecated copy.
        let footer = 8 + u32::from_le_bytes(*bytes[bytes.len() - 8..].first_chunk().unwrap()) as usize;
        (bytes.slice(..bytes.len() - footer), ParquetMetaDataReader::new().parse_and_finish(&bytes).unwrap())
    };
    let spliced = crate::cluster::on_threads(3, |peers| {
        let own = peers.clone();
        std::thread::spawn(move || encode_share(&own));
        let file = peers.is_first().then(|| write(&peers, "spliced"));
        // No process may leave before the file is whole.
        peers.gather(());
        file
    });
    assert!(spliced == Some(write(&Peers::default(), "whole")));
}
