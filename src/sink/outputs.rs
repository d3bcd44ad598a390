//! The tables of an output folder.

use arrow_array::RecordBatch;
use rayon::prelude::*;
use serde_json::Value;

use super::folder::{FINAL, TableName};
use super::parquet::ParquetFile;
use super::parts::{Parts, Upkeep};
use super::{Error, Folder, tables};
use crate::cluster::Peers;
use crate::engine::{Results, Scores};

/// Each table that is appended to, and `final.parquet`.
pub struct Outputs {
    folder: Folder,
    /// `None` for a table that is not wanted.
    parts: Vec<Option<Parts>>,
    last: Option<ParquetFile>,
    peers: Peers,
}

impl Outputs {
    /// Carries each table on after the rows that are `written`. A service has an `upkeep`, and a replay none.
    ///
    /// `transactions/` is begun only `with_transactions`.
    pub fn open(
        mut folder: Folder,
        upkeep: Option<Upkeep>,
        written: [usize; TableName::ALL.len()],
        with_transactions: bool,
    ) -> Result<Self, Error> {
        folder.reopen()?;
        let empty = tables::all(Results::default(), &[]);
        let open = |name: TableName| {
            // An alert needs these for as long as it is kept, however long before it they were written.
            let is_kept = matches!(name, TableName::Support | TableName::Models);
            let upkeep = upkeep.map(|upkeep| Upkeep { retention: upkeep.retention.filter(|_| !is_kept), ..upkeep });
            let (path, at) = (folder.path().join(name.folder()), name as usize);
            let is_wanted = name != TableName::Transactions || with_transactions || path.exists();
            let open = || Parts::open(path, empty[at].schema(), upkeep, written[at] as u64, folder.tails[at].clone());
            is_wanted.then(open).transpose()
        };
        let parts = TableName::ALL.into_iter().map(open).collect::<Result<_, _>>()?;
        Ok(Self { parts, last: None, peers: Peers::default(), folder })
    }

    /// The same, with any other processes to encode the tables that grow with every event, and `final.parquet`.
    pub fn among(mut self, peers: &Peers) -> Self {
        for name in [TableName::Scores, TableName::Transactions, TableName::Events] {
            self.parts[name as usize] = self.parts[name as usize].take().map(|parts| parts.among(peers));
        }
        Self { peers: peers.clone(), ..self }
    }

    /// Fails if the tables hold rows beyond those written, as they do if the state is older than they are.
    pub fn check_level(&self) -> Result<(), Error> {
        let is_ahead = self.parts.iter().flatten().any(Parts::is_ahead);
        if is_ahead { Err(Error::StateBehind(self.folder.path().display().to_string())) } else { Ok(()) }
    }

    /// Appends rows to each table.
    pub fn write(&mut self, rows: &tables::All) -> Result<(), Error> {
        let write =
            |(parts, rows): (&mut Option<Parts>, &RecordBatch)| parts.as_mut().map_or(Ok(()), |it| it.write(rows));
        // A service's thread is in no pool, and must not wait for one.
        if rayon::current_thread_index().is_none() {
            return self.parts.iter_mut().zip(rows).try_for_each(write);
        }
        let outcomes: Vec<_> = self.parts.par_iter_mut().zip(rows).map(write).collect();
        outcomes.into_iter().collect()
    }

    /// Closes the parts that are large or old enough.
    pub fn roll(&mut self) -> Result<(), Error> {
        self.parts.iter_mut().flatten().try_for_each(Parts::roll)
    }

    /// Puts every row on disk, as a checkpoint needs.
    pub fn settle(&mut self) -> Result<(), Error> {
        self.parts.iter_mut().flatten().try_for_each(Parts::settle)
    }

    /// Deletes the parts that are past their retention.
    pub fn expire(&mut self) -> Result<(), Error> {
        self.parts.iter_mut().flatten().try_for_each(Parts::expire)
    }

    /// Adds rows to `final.parquet`.
    pub fn write_final(&mut self, scores: Scores) -> Result<(), Error> {
        let table = tables::scores(scores);
        let file = match &mut self.last {
            Some(file) => file,
            None => self.last.insert(ParquetFile::among(&self.peers, self.folder.path().join(FINAL), table.schema())?),
        };
        file.write(&table)
    }

    /// Closes everything that can be closed, and records `summary`. Only a `finished` run gets a `final.parquet`.
    ///
    /// Every file is durable before `run.json` says that the run has finished.
    pub fn close(mut self, finished: bool, summary: Value) -> Result<(), Error> {
        let mut closed = self.parts.iter_mut().flatten().map(Parts::finish).fold(Ok(()), Result::and);
        if finished && closed.is_ok() {
            // An empty graph has an empty file.
            closed = self.write_final(Scores::default());
            closed = closed.and_then(|()| self.last.take().map_or(Ok(()), |file| file.close(true).map(drop)));
        }
        let released = self.folder.release(finished && closed.is_ok(), summary);
        closed.and(released)
    }
}
