//! The output folder, which holds one run's results and no other's.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::At;
use super::parquet::hidden;
use super::parts::{Parts, files, is_part};
use super::{Error, Tail, Tails, tables};
use crate::rejection::Rejection;
use crate::store;
use crate::store::permissions::{DEFAULT_MODE, create_file, restrict_files_to_owner};

/// The tables that a run appends to. Those that can be sent to Kafka come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`docs/output.md` describes each")]
pub enum TableName {
    Scores,
    Alerts,
    Rejected,
    Transactions,
    Events,
    Support,
    Models,
}

impl TableName {
    /// All, in the order of every array that holds something of each.
    pub const ALL: [Self; 7] =
        [Self::Scores, Self::Alerts, Self::Rejected, Self::Transactions, Self::Events, Self::Support, Self::Models];

    /// The name of its folder.
    pub fn folder(self) -> &'static str {
        ["scores", "alerts", "rejected", "transactions", "events", "support", "models"][self as usize]
    }
}

/// The file of final rows.
pub const FINAL: &str = "final.parquet";
/// The text files that some commands write beside their tables.
const DOCUMENTS: [&str; 3] = ["backtest.json", "report.html", PLANTED];
pub(super) const PLANTED: &str = "planted.csv";
/// Checkpoints and the journal.
const STATE: &str = "state";
/// The file that says whose results a folder holds.
pub const MARKER: &str = "run.json";
/// The file that is locked, and that names the command that last held it.
const LOCK: &str = ".lock";
/// The command that is a service.
pub const SERVICE: &str = "run";

/// Who wants a folder, and what may become of the results in it.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// The command that is running.
    pub command: &'static str,
    /// Its files or topics.
    pub inputs: Vec<String>,
    /// Whether any earlier results may be deleted.
    pub overwrite: bool,
    /// Which earlier run of the same command is carried on.
    pub resumes: Resumes,
}

/// Which earlier run in a folder a command carries on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Resumes {
    /// None.
    #[default]
    Never,
    /// One of the same inputs that did not finish.
    Unfinished,
    /// Any, however it ended.
    Always,
}

/// The contents of `run.json`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Marker {
    edgeprint: String,
    command: String,
    inputs: Vec<String>,
    /// What each start ran with.
    #[serde(default)]
    pub starts: Vec<Value>,
    state: State,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    summary: Value,
}

impl Marker {
    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(MARKER)).ok()?).ok()
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Running,
    Finished,
    Unfinished,
}

/// An output folder, locked for as long as this or a clone of it lives.
#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    pub(super) marker: Marker,
    /// The rows of a service's open parts.
    pub tails: Tails,
    lock: Arc<File>,
}

impl Folder {
    /// Makes the folder if need be, locks it, and clears it of earlier results as far as `claim` allows.
    pub fn claim(path: &Path, claim: Claim) -> Result<Self, Error> {
        create_directory_durably(path, 0o777).at(path)?;
        let lock = Self::lock(path, claim.command)?;
        let results = results_in(path);
        let earlier = Marker::read(path);
        let is_resumed = |earlier: &Marker| match claim.resumes {
            _ if earlier.command != claim.command || claim.overwrite => false,
            Resumes::Unfinished => earlier.inputs == claim.inputs && !matches!(earlier.state, State::Finished),
            resumes => resumes == Resumes::Always,
        };
        let is_resumed = earlier.as_ref().is_some_and(is_resumed);
        let starts = earlier.as_ref().filter(|_| is_resumed).map(|earlier| earlier.starts.clone()).unwrap_or_default();
        match (earlier, results.first()) {
            _ if is_resumed => {}
            (_, None) => {}
            (None, Some(entry)) => return Err(Error::Foreign(entry.clone())),
            (Some(_), _) if claim.overwrite => delete(&results)?,
            (Some(_), _) => return Err(Error::Occupied(path.into())),
        }

        restrict_files_to_owner(&Self::state(path));
        let marker = Marker {
            edgeprint: env!("CARGO_PKG_VERSION").into(),
            command: claim.command.into(),
            inputs: claim.inputs,
            starts,
            state: State::Running,
            summary: Value::Null,
        };
        let folder = Self { path: path.into(), marker, tails: Tails::default(), lock: lock.into() };
        // An earlier run stays as it is until its state has been found to fit.
        if !is_resumed {
            folder.write_marker()?;
        }
        Ok(folder)
    }

    /// Locks an output directory for a `command` that starts no run, and leaves its contents as they are.
    pub fn open(path: &Path, command: &str) -> Result<Self, Error> {
        let folder = Self::read(path, Self::lock(path, command)?.into(), Tails::default())?;
        restrict_files_to_owner(&Self::state(path));
        Ok(folder)
    }

    /// The same folder under the same lock, as `run.json` now has it.
    pub fn reread(&self) -> Result<Self, Error> {
        Self::read(&self.path, self.lock.clone(), self.tails.clone())
    }

    fn read(path: &Path, lock: Arc<File>, tails: Tails) -> Result<Self, Error> {
        let marker = Marker::read(path).ok_or_else(|| Error::Unmarked(path.join(MARKER)))?;
        Ok(Self { path: path.into(), marker, tails, lock })
    }

    /// Keeps every command but this one out of a folder, for as long as the file lives.
    pub fn lock(path: &Path, command: &str) -> Result<File, Error> {
        let name = path.join(LOCK);
        let mut lock = File::options().write(true).create(true).truncate(false).open(&name).at(path)?;
        match lock.try_lock() {
            // Padded, so that it covers the last holder's name and the file is never empty.
            Ok(()) => lock.write_all(format!("{command:16}").as_bytes()).at(path).map(|()| lock),
            Err(TryLockError::WouldBlock) => {
                let holder = fs::read_to_string(name).unwrap_or_default().split_whitespace().next().map(Into::into);
                Err(Error::Locked { path: path.into(), holder })
            }
            Err(TryLockError::Error(cause)) => Err(cause).at(path),
        }
    }

    /// Whether its results are a service's.
    pub fn is_a_service(&self) -> bool {
        self.marker.command == SERVICE
    }

    /// Whether its run reached the end of its input, or was a service that stopped cleanly.
    pub fn is_finished(&self) -> bool {
        matches!(self.marker.state, State::Finished)
    }

    /// What the last start ran with.
    pub fn last_start(&self) -> &Value {
        self.marker.starts.last().unwrap_or(&Value::Null)
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where the output folder at `path` keeps its checkpoints and its journal.
    pub fn state(path: &Path) -> PathBuf {
        path.join(STATE)
    }

    /// Adds to the record of what each start ran with. It is written once the run is under way.
    pub fn note_start(&mut self, mut start: Value) {
        start["inputs"] = self.marker.inputs.clone().into();
        self.marker.starts.push(start);
    }

    /// Says that the run is under way, and takes away the final rows of its last stop.
    pub(super) fn reopen(&mut self) -> Result<(), Error> {
        let last = self.path.join(FINAL);
        (self.marker.state, self.marker.summary) = (State::Running, Value::Null);
        self.write_marker()?;
        if last.exists() { fs::remove_file(&last).at(&last) } else { Ok(()) }
    }

    /// Writes a backtest's documents and rejections, and unlocks the folder.
    pub fn finish_backtest(self, json: &str, page: &str, rejections: &[Rejection]) -> Result<(), Error> {
        let table = tables::rejections(rejections);
        let mut parts =
            Parts::open(self.path.join(TableName::Rejected.folder()), table.schema(), None, 0, Tail::default())?;
        parts.write(&table).and_then(|()| parts.finish())?;
        self.write(DOCUMENTS[0], json)?;
        self.write(DOCUMENTS[1], page)?;
        self.release(true, Value::Null)
    }

    /// Records how the run ended, and unlocks the folder.
    pub(super) fn release(mut self, finished: bool, summary: Value) -> Result<(), Error> {
        self.marker.state = if finished { State::Finished } else { State::Unfinished };
        self.marker.summary = summary;
        // The other entries must be durable before the marker is renamed, not merely together with it.
        store::sync(&self.path).at(&self.path)?;
        self.write_marker()
    }

    pub(super) fn write_marker(&self) -> Result<(), Error> {
        self.write(MARKER, &(serde_json::to_string_pretty(&self.marker).at(&self.path)? + "\n"))
    }

    fn write(&self, name: &str, text: &str) -> Result<(), Error> {
        write_whole(&self.path.join(name), text)
    }
}

/// Replaces a small file, so that even after a loss of power it is either the old one or the new.
pub fn write_whole(path: &Path, text: &str) -> Result<(), Error> {
    write_atomically(path, text, DEFAULT_MODE)
}

/// Does the work of [`write_whole`], and creates the file with `mode`.
pub(super) fn write_atomically(path: &Path, text: &str, mode: u32) -> Result<(), Error> {
    let draft = hidden(path);
    let mut file = create_file(&draft, mode).at(path)?;
    file.write_all(text.as_bytes()).and_then(|()| file.sync_all()).and_then(|()| fs::rename(&draft, path)).at(path)?;
    path.parent().map_or(Ok(()), store::sync).at(path)
}

/// Creates the directory `path` and any missing ancestors with `mode`, and makes the entry of each in its parent durable.
pub fn create_directory_durably(path: &Path, mode: u32) -> io::Result<()> {
    let missing_count = path::absolute(path)?.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    DirBuilder::new().recursive(true).mode(mode).create(path)?;
    for parent in path.canonicalize()?.ancestors().skip(1).take(missing_count.max(1)) {
        match store::sync(parent) {
            // A parent may be unreadable, or be on a read-only file system if `path` is a mount point.
            Err(cause) if matches!(cause.kind(), PermissionDenied | InvalidInput | ReadOnlyFilesystem) => {}
            result => result?,
        }
    }
    Ok(())
}

/// What a run writes, as far as it exists. The marker comes last, so that a clean-up cut short can be done again.
fn results_in(folder: &Path) -> Vec<PathBuf> {
    let names =
        [STATE, FINAL].into_iter().chain(TableName::ALL.map(TableName::folder)).chain(DOCUMENTS).chain([MARKER]);
    let paths = std::iter::once(hidden(&folder.join(FINAL))).chain(names.map(|name| folder.join(name)));
    paths.filter(|path| path.exists()).collect()
}

/// Deletes `results`, unless somebody else's file is among the parts and would be read as one.
fn delete(results: &[PathBuf]) -> Result<(), Error> {
    let mut ours = Vec::new();
    for result in results {
        if !result.is_dir() {
            ours.push(result.clone());
            continue;
        }
        for path in files(result)? {
            let is_state = path.extension().is_some_and(|end| {
                ["checkpoint", "journal", "instances", "outbox", "damaged", "tmp"].iter().any(|ours| end == *ours)
            });
            match path.file_name().unwrap_or_default().to_string_lossy() {
                _ if is_part(&path) || result.ends_with(STATE) && is_state => ours.push(path.clone()),
                name if name.starts_with('.') || result.ends_with(STATE) => {}
                _ => return Err(Error::Foreign(path.clone())),
            }
        }
    }
    ours.iter().try_for_each(|file| fs::remove_file(file).at(file))?;
    // Otherwise a power failure could restore an old part or checkpoint among the next run's results.
    let directories: BTreeSet<_> = ours.iter().filter_map(|file| file.parent()).collect();
    directories.into_iter().try_for_each(|directory| store::sync(directory).at(directory))
}
