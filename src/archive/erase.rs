//! Erasing parties from Parquet files. Only a file that holds one is written again.

use std::io;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use rayon::prelude::*;

use super::{Archive, Error, Piece, Table, at, events};
use crate::forgotten::Forgotten;
use crate::sink::{self, Rewrite, TableName};

/// What erasure did to some files.
#[derive(Clone, Copy, Debug, Default)]
pub struct Erased {
    /// The files that were written again.
    pub files: usize,
    /// The rows that they lost.
    pub rows: usize,
}

impl Archive {
    /// Erases the parties from every closed file. Gives each table's path, with what was done there.
    ///
    /// A part keeps its name, so the rows that it loses leave a gap in the table's numbers. No checkpoint or journal
    /// may be older than the parts, or a restart would fill that gap again.
    pub fn erase(&self, forgotten: &Forgotten) -> Result<Vec<(PathBuf, Erased)>, Error> {
        // `events/` comes last, so that an interrupted erasure can index the parties' events again.
        let other_names = TableName::ALL.into_iter().filter(|&name| name != TableName::Events);
        let last_tables = [(TableName::Scores, &self.last), (TableName::Events, &self[TableName::Events])];
        let tables = other_names.map(|name| (name, &self[name])).chain(last_tables);
        // Listed before indexing: a file that a service closes later may hold event ids that the index lacks.
        let tables =
            tables.map(|(name, table)| Ok((name, table, table.files()?))).collect::<Result<Vec<_>, Error>>()?;
        let forgotten = self.index_events(forgotten)?;
        let erase = |(name, table, files): (TableName, &Table, Vec<(u64, PathBuf)>)| {
            let erased = files.into_par_iter().map(|(_, path)| erase_file(&path, name, &forgotten));
            let sum = |a: Erased, b: Erased| Ok(Erased { files: a.files + b.files, rows: a.rows + b.rows });
            Ok((table.path.clone(), erased.try_reduce(Erased::default, sum)?))
        };
        tables.into_iter().map(erase).collect()
    }

    /// Returns `forgotten` with the closed files of `events/` indexed, so that it can tell whose an event id is.
    pub fn index_events(&self, forgotten: &Forgotten) -> Result<Forgotten, Error> {
        let mut indexed = forgotten.clone();
        if forgotten.is_empty() {
            return Ok(indexed);
        }
        for (_, path) in self[TableName::Events].files()? {
            let scanned = Table::new(path.clone(), Default::default()).scan(0..u64::MAX, &[], |_, rows| {
                events::read(rows).iter().for_each(|event| indexed.index_event(event));
            });
            ignore_deleted_file(scanned, &path)?;
        }
        Ok(indexed)
    }
}

/// Turns an error into the default value if `path` is gone, since a running service's retention may delete any part.
fn ignore_deleted_file<T: Default>(result: Result<T, Error>, path: &Path) -> Result<T, Error> {
    result.or_else(|error| if path.exists() { Err(error) } else { Ok(T::default()) })
}

/// Erases the parties from one file of a table.
pub fn erase_file(path: &Path, table: TableName, forgotten: &Forgotten) -> Result<Erased, Error> {
    let erase = |rows: &RecordBatch| sink::erase(table, rows, forgotten).map_err(|it| at(path)(io::Error::other(it)));
    let holds_a_party = |piece: &Piece| -> Result<bool, Error> {
        let rows = piece.read(table.naming_columns())?;
        Ok(erase(&rows)? != rows)
    };
    let rewrite = || {
        let pieces = Table::new(path.into(), Default::default()).pieces()?;
        if pieces.iter().map(holds_a_party).find(|holds| !matches!(holds, Ok(false))).transpose()?.is_none() {
            return Ok(Erased::default());
        }
        let (mut file, mut lost) = (Rewrite::begin(path, pieces[0].schema())?, 0);
        for piece in &pieces {
            let rows = piece.read(&[])?;
            let kept = erase(&rows)?;
            lost += rows.num_rows() - kept.num_rows();
            file.write(&kept)?;
        }
        file.finish()?;
        Ok(Erased { files: 1, rows: lost })
    };
    ignore_deleted_file(rewrite(), path)
}
