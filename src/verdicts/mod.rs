//! People's verdicts on nodes: a log that only erasure rewrites, and the labels that follow from it.

mod erase;
mod ledger;

use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

pub use self::ledger::{Action, Ledger, Status, Verdict};
use crate::engine::Ruling;
use crate::forgotten::Forgotten;
use crate::parallel::lock;
use crate::party::Party;
use crate::{sink, spreadsheet, store};

const LOG: &str = "verdicts.jsonl";
/// The label file that holds the verdicts in force.
pub const LABELS: &str = "verdict_labels.csv";

/// Why a verdict was not recorded, or the log not read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}, line {line}: this is not a verdict that can come here; restore the file", path.display())]
    Damaged { path: PathBuf, line: usize },
    #[error("{}: verdicts that the run has acted on are missing; restore the file", .0.display())]
    Short(PathBuf),
    #[error("verdict {0} does not exist, is itself an undoing, or has been undone")]
    CannotUndo(usize),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Sink(#[from] sink::Error),
}

struct Log {
    file: File,
    /// That of its whole lines.
    length: u64,
    /// The parties that no line may name.
    forgotten: Forgotten,
}

/// The verdicts of an output folder, which the caller must have locked.
pub struct Verdicts {
    path: PathBuf,
    log: Mutex<Log>,
    ledger: Mutex<Ledger>,
    /// Apart from the ledger, so that the engine waits for no reader and no disk.
    rulings: Mutex<Vec<Ruling>>,
}

impl Verdicts {
    /// Reads the log, or begins one.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let (path, mut bytes) = (folder.join(LOG), Vec::new());
        let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).open(&path);
        let file =
            file.and_then(|mut file| file.read_to_end(&mut bytes).and_then(|_| store::sync(folder)).map(|()| file));
        let file = file.map_err(|cause| Error::Io { path: path.clone(), cause })?;
        // A line that a crash cut short was never acknowledged.
        bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |last| last + 1));

        let (mut ledger, mut rulings) = (Ledger::default(), Vec::new());
        for (line, number) in bytes.split_inclusive(|&byte| byte == b'\n').zip(1..) {
            let verdict = Verdict::read(line).filter(|it| it.id == number && ledger.admits(it));
            rulings.extend(ledger.add(verdict.ok_or_else(|| Error::Damaged { path: path.clone(), line: number })?));
        }
        let log = Log { file, length: bytes.len() as u64, forgotten: Forgotten::read(folder)? };
        let verdicts = Self { path, log: log.into(), ledger: ledger.into(), rulings: rulings.into() };
        if !bytes.is_empty() {
            verdicts.show_labels();
        }
        Ok(verdicts)
    }

    /// Reads the log, if there is one.
    pub fn if_any(folder: &Path) -> Result<Option<Self>, Error> {
        folder.join(LOG).exists().then(|| Self::open(folder)).transpose()
    }

    /// Numbers a verdict, and returns it once it is on disk.
    pub fn record(&self, mut verdict: Verdict) -> Result<Verdict, Error> {
        let Log { file, length, forgotten } = &mut *lock(&self.log);
        verdict.erase(forgotten);
        verdict.id = self.ledger().len() + 1;
        if let (Action::Undo { verdict: undone }, false) = (verdict.action, self.ledger().admits(&verdict)) {
            return Err(Error::CannotUndo(undone));
        }
        let line = verdict.line();
        let written = file.set_len(*length).and_then(|()| file.write_all_at(line.as_bytes(), *length));
        if let Err(cause) = written.and_then(|()| file.sync_data()) {
            // A verdict that was refused must not turn up after a restart.
            drop(file.set_len(*length));
            return Err(Error::Io { path: self.path.clone(), cause });
        }
        *length += line.len() as u64;
        let rulings = self.ledger().add(verdict.clone());
        lock(&self.rulings).extend(rulings);
        self.show_labels();
        Ok(verdict)
    }

    /// All the verdicts.
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    /// What the engine has to do, after the first so many things that it has `done`.
    pub fn rulings_after(&self, done: usize) -> Result<Vec<Ruling>, Error> {
        lock(&self.rulings).get(done..).map(<[_]>::to_vec).ok_or_else(|| Error::Short(self.path.clone()))
    }

    /// The log is what counts, and the next start writes this again, so a failure loses nothing.
    fn show_labels(&self) {
        self.write_labels().unwrap_or_else(|error| tracing::error!("{error}"));
    }

    fn write_labels(&self) -> Result<(), sink::Error> {
        let mut file = csv::Writer::from_writer(b"node,label,kind\n".to_vec());
        for (node, anomalous) in self.ledger().labels() {
            let Party { kind, id } = Party::of(node);
            file.serialize((spreadsheet::guard(id), u8::from(anomalous), kind)).expect("memory can be written");
        }
        let bytes = file.into_inner().expect("memory can be written");
        sink::write_whole(&self.path.with_file_name(LABELS), &String::from_utf8_lossy(&bytes))
    }
}
