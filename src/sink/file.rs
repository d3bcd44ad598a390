//! Input files, written in the format that their names tell.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use compact_str::CompactString;

use super::error::At;
use super::parquet::ParquetFile;
use super::{Error, records, text};
use crate::event::{Events, Label, Timed};
use crate::format::Format;

/// Writes a log of plain events between accounts. It has an `id` column if its first event has an id.
pub fn write_events(path: &Path, blocks: impl IntoIterator<Item = Events>) -> Result<(), Error> {
    let mut blocks = blocks.into_iter().peekable();
    let has_ids = blocks.peek().and_then(|events| events.iter().next()).is_some_and(|event| !event.id.is_empty());
    let columns = Vec::from_iter(0..records::PLAIN_COLUMNS + usize::from(has_ids));
    let table = |events: Events| records::events(&events, true, &[]).project(&columns).expect("it has those columns");
    write(path, table(Events::default()).schema(), blocks.map(table))
}

/// Writes a log with every column that an event can fill, and one for each of the `shared` kinds.
pub fn write_payments(
    path: &Path,
    blocks: impl IntoIterator<Item = Events>,
    shared: &[CompactString],
) -> Result<(), Error> {
    let table = |events: Events| records::events(&events, true, shared);
    write(path, table(Events::default()).schema(), blocks.into_iter().map(table))
}

/// Writes a label file.
pub fn write_labels(path: &Path, labels: &[Timed<Label>]) -> Result<(), Error> {
    let table = records::labels(labels);
    write(path, table.schema(), [table].into_iter())
}

fn write(path: &Path, schema: SchemaRef, mut tables: impl Iterator<Item = RecordBatch>) -> Result<(), Error> {
    match Format::of(path)? {
        Format::Csv => write_csv(path, &schema, tables).at(path),
        Format::JsonLines => write_json_lines(path, tables).at(path),
        Format::Parquet => {
            let mut file = ParquetFile::create(path.into(), schema)?;
            tables.try_for_each(|table| file.write(&table))?;
            file.close(false).map(drop)
        }
    }
}

fn write_csv(path: &Path, schema: &SchemaRef, tables: impl Iterator<Item = RecordBatch>) -> io::Result<()> {
    let mut out = csv::Writer::from_writer(File::create(path)?);
    out.write_record(schema.fields().iter().map(|field| field.name()))?;
    for table in tables {
        (0..table.num_rows()).try_for_each(|row| text::write_csv(&table, row, &mut out))?;
    }
    out.flush()
}

fn write_json_lines(path: &Path, tables: impl Iterator<Item = RecordBatch>) -> io::Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    for table in tables {
        (0..table.num_rows())
            .try_for_each(|row| text::write_json(&table, row, &mut out).and_then(|()| writeln!(out)))?;
    }
    out.flush()
}
