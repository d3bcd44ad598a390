//! Results that may not have reached Kafka, kept in the journal's place once that has had to go.
//!
//! Each commit has a Parquet file for each table that can have a topic, whose last column is each row's delivery.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::error::At;
use super::parquet::ParquetFile;
use super::parts::files;
use super::{Error, TableName, Tables, Transactions, tables};
use crate::engine::Results;

const SENT: [TableName; 4] = [TableName::Scores, TableName::Alerts, TableName::Rejected, TableName::Transactions];

/// The outbox in a folder of state.
pub struct Outbox(pub PathBuf);

impl Outbox {
    /// Keeps the rows of one commit.
    pub fn put(&self, commit: &[Tables]) -> Result<(), Error> {
        let Some(first) = commit.first() else { return Ok(()) };
        for table in SENT {
            let mut fields = first.rows[table as usize].schema().fields().to_vec();
            fields.push(Field::new("delivery", DataType::Int64, false).into());
            let (schema, path) = (Arc::new(Schema::new(fields)), self.path(first.delivery, table));
            let mut file = ParquetFile::create_private(path, schema.clone())?;
            for Tables { delivery, rows } in commit {
                let rows = &rows[table as usize];
                let mut columns = rows.columns().to_vec();
                columns.push(Arc::new(Int64Array::from_value(*delivery as i64, rows.num_rows())));
                file.write(&RecordBatch::try_new(schema.clone(), columns).expect("a table has one schema"))?;
            }
            file.close(true)?;
        }
        Ok(())
    }

    fn path(&self, commit: u64, table: TableName) -> PathBuf {
        self.0.join(format!("{commit:012}.{}.outbox", table.folder()))
    }

    /// Its files in order, each with its table and the first delivery of its commit.
    pub fn files(&self) -> Result<Vec<(u64, TableName, PathBuf)>, Error> {
        let own = |path: PathBuf| {
            let commit = path.file_name()?.to_str()?.split('.').next()?.parse().ok()?;
            SENT.into_iter().find(|&table| self.path(commit, table) == path).map(|table| (commit, table, path))
        };
        let mut found: Vec<_> = if self.0.exists() { files(&self.0)? } else { Vec::new() };
        found.sort();
        Ok(found.into_iter().filter_map(own).collect())
    }

    /// Commits whatever lies past the marker in Kafka, and empties the outbox.
    pub fn send(&self, transactions: &mut Transactions) -> Result<(), Error> {
        for files in self.files()?.chunk_by(|a, b| a.0 == b.0) {
            let mut commit = BTreeMap::<_, Vec<_>>::new();
            for (_, table, path) in files {
                read(path, *table, &mut commit).at(path)?;
            }
            transactions.commit(&Vec::from_iter(commit.into_values().flatten()))?;
            files.iter().try_for_each(|(.., path)| fs::remove_file(path).at(path))?;
        }
        Ok(())
    }
}

/// Adds the rows of a file to those of their deliveries.
fn read(path: &Path, table: TableName, commit: &mut BTreeMap<u64, Vec<Tables>>) -> io::Result<()> {
    for batch in ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?.build()? {
        let mut batch = batch.map_err(io::Error::other)?;
        let (deliveries, mut start) = (batch.remove_column(batch.num_columns() - 1), 0);
        for run in deliveries.as_primitive::<Int64Type>().values().chunk_by(|a, b| a == b) {
            let mut rows = tables::all(Results::default(), &[]);
            rows[table as usize] = batch.slice(start, run.len());
            let delivery = run[0] as u64;
            commit.entry(delivery).or_default().push(Tables { delivery, rows });
            start += run.len();
        }
    }
    Ok(())
}
