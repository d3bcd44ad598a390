//! A run's results, read back from its folder: during the run, or long after it.

mod bloom;
mod erase;
mod events;
mod piece;
mod table;
mod wanted;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use compact_str::CompactString;
use foldhash::HashMap;
use serde_json::Value;

pub use self::erase::{Erased, erase_file};
pub use self::piece::Piece;
pub use self::table::{Reach, Table};
pub use self::wanted::Wanted;
use crate::engine::VALUE_NAMES;
use crate::event::Events;
use crate::party::{ACCOUNT, Party};
use crate::score::suggest::Candidate;
use crate::sink::tables::{kind_column, parties_in};
use crate::sink::{self, FINAL, Folder, TableName, Tails};

/// Where a run has no final rows, the nodes of about this many of its latest stand in for them.
const LATEST_ROWS: u64 = 4_000_000;

/// A failure to read results.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{}: the folder holds no results; give the --out of a replay, a run or a demo", .0.display())]
    NoResults(PathBuf),
    #[error("{}: cannot read: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{}: the file was written again while it was read; try again", .0.display())]
    Rewritten(PathBuf),
    #[error(transparent)]
    Sink(#[from] sink::Error),
}

fn at<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| Error::Read { path: path.into(), cause: cause.into() }
}

/// The tables of an output folder.
pub struct Archive {
    folder: PathBuf,
    tables: [Table; TableName::ALL.len()],
    /// `final.parquet`, which has no rows while a run is under way.
    pub last: Table,
}

impl Archive {
    /// The results in a folder, as far as they are in closed files.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        if !folder.join(TableName::Scores.folder()).is_dir() {
            return Err(Error::NoResults(folder.into()));
        }
        Ok(Self::with_tails(folder, &Tails::default()))
    }

    /// The results that this process is writing to `folder`, up to the last that was committed.
    pub fn of(folder: &Folder) -> Self {
        Self::with_tails(folder.path(), &folder.tails)
    }

    fn with_tails(folder: &Path, tails: &Tails) -> Self {
        let table = |name: TableName| Table::new(folder.join(name.folder()), tails[name as usize].clone());
        Self {
            folder: folder.into(),
            tables: TableName::ALL.map(table),
            last: Table::new(folder.join(FINAL), Default::default()),
        }
    }

    /// What `read` gives when no file is written again meanwhile, as those that hold a forgotten party are.
    pub fn steadily<T>(&self, mut read: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
        let revision = || self.tables.iter().map(Table::revision).sum::<u64>();
        loop {
            match (revision(), read()) {
                (_, Err(Error::Rewritten(_))) => {}
                (before, outcome) if before == revision() => return outcome,
                _ => {}
            }
        }
    }

    /// The kinds of the parties with this id that have a score, an event or a place in the support set.
    ///
    /// Of the pieces that may have the id in a column, only the newest so many are read.
    pub fn kinds_of(&self, id: &str, most_read: usize) -> Result<BTreeSet<CompactString>, Error> {
        let [scores, support, events] = [TableName::Scores, TableName::Support, TableName::Events].map(|it| &self[it]);
        let mut kinds = BTreeSet::new();
        for (table, ids) in
            [(&self.last, "node"), (scores, "node"), (support, "node"), (events, "src"), (events, "dst")]
        {
            let pieces = table.pieces()?;
            let likely = pieces.iter().rev().map(|piece| Ok(piece.may_hold(Wanted::Value(ids, id))?.then_some(piece)));
            for piece in likely.filter_map(Result::<_, Error>::transpose).take(most_read) {
                let rows = piece?.read(&[ids, &kind_column(ids)])?;
                kinds.extend(parties_in(&rows, ids).filter(|party| party.id == id).map(|party| party.kind.into()));
            }
        }
        Ok(kinds)
    }

    /// The contents of `run.json`.
    pub fn marker(&self) -> Result<Value, Error> {
        let path = self.folder.join(sink::MARKER);
        serde_json::from_slice(&std::fs::read(&path).map_err(at(&path))?).map_err(at(&path))
    }

    /// Gives `take` the events whose numbers, from 0, are in `rows`, but for any that retention has deleted.
    pub fn events(&self, rows: std::ops::Range<u64>, mut take: impl FnMut(&Events)) -> Result<(), Error> {
        self[TableName::Events].scan(rows, &[], |_, batch| take(&events::read(batch)))
    }

    /// Each node's key, with its last score and ranks.
    pub fn candidates(&self) -> Result<Vec<(CompactString, Candidate)>, Error> {
        let (scores, ranks) = (&self[TableName::Scores], VALUE_NAMES.map(|name| format!("{name}_rank")));
        let (table, first) = if self.last.count()? > 0 {
            (&self.last, 0)
        } else {
            (scores, scores.count()?.saturating_sub(LATEST_ROWS))
        };
        let columns: Vec<_> =
            ["node", "kind", "score", "labelled"].into_iter().chain(ranks.iter().map(String::as_str)).collect();
        let (mut nodes, mut places) = (Vec::new(), HashMap::default());
        table.scan(first..u64::MAX, &columns, |_, batch| {
            let floats = |name: &str| batch[name].as_primitive::<Float32Type>().values();
            let (scores, ranks) = (floats("score"), ranks.each_ref().map(|name| floats(name)));
            let names = parties_in(batch, "node").map(Party::key);
            for (row, (name, is_labelled)) in names.zip(batch["labelled"].as_boolean().values()).enumerate() {
                let node = Candidate { score: scores[row], ranks: ranks.map(|ranks| ranks[row]), is_labelled };
                match *places.entry(name.clone()).or_insert(nodes.len()) {
                    place if place < nodes.len() => nodes[place] = (name, node),
                    _ => nodes.push((name, node)),
                }
            }
        })?;
        Ok(nodes)
    }
}

impl std::ops::Index<TableName> for Archive {
    type Output = Table;

    fn index(&self, name: TableName) -> &Table {
        &self.tables[name as usize]
    }
}

/// Gives a row from before there were kinds the columns that it would have now.
fn complete(row: &mut Value) {
    for ids in ["node", "src", "dst"] {
        if row.get(ids).is_some() && row.get(kind_column(ids)).is_none() {
            row[kind_column(ids)] = ACCOUNT.into();
        }
    }
    if row.get("src").is_some() && row.get("declined").is_none() {
        row["declined"] = false.into();
    }
    if let Some(ties) = row["ties"].as_array().filter(|_| row.get("tie_kinds").is_none()) {
        row["tie_kinds"] = vec![ACCOUNT; ties.len()].into();
    }
    for cited in row.get_mut("transactions").and_then(Value::as_array_mut).into_iter().flatten() {
        complete(cited);
        // Unlike a row, an event within one keeps its nulls.
        ["reverses", "shared"].into_iter().for_each(|column| cited[column] = cited[column].take());
    }
}

/// The rows of some batches, as they would be in a topic.
pub fn to_json<'a>(batches: impl IntoIterator<Item = &'a RecordBatch>) -> Vec<Value> {
    let row = |batch: &RecordBatch, row| {
        let mut json = Vec::new();
        sink::write_json(batch, row, &mut json).expect("memory can be written");
        let mut row = serde_json::from_slice(&json).expect("a row is written as JSON");
        complete(&mut row);
        row
    };
    batches.into_iter().flat_map(|batch| (0..batch.num_rows()).map(move |index| row(batch, index))).collect()
}
