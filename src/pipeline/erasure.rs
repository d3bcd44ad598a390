//! Erasing the forgotten parties from all of a folder but its closed tables, by whoever holds its lock.

use std::fs;
use std::path::{Path, PathBuf};

use super::recovery::State;
use super::{Error, folding};
use crate::archive::{Archive, erase_file};
use crate::cluster::Peers;
use crate::forgotten::Forgotten;
use crate::sink::{Folder, Outbox, write_whole};
use crate::store::{self, Kind, Series, at, crash_point};
use crate::verdicts::Verdicts;

/// A file that says that a folder's state has yet to follow its list of forgotten parties. No run goes on meanwhile.
#[derive(Clone)]
pub struct Request(PathBuf);

impl Request {
    /// That of an output folder, whether or not it has been made.
    pub fn of(folder: &Path) -> Self {
        Self(folder.join("forget.request"))
    }

    /// Makes it.
    pub fn make(&self) -> Result<(), Error> {
        Ok(write_whole(&self.0, "")?)
    }

    /// Whether it has been made and not yet met.
    pub fn is_pending(&self) -> bool {
        self.0.exists()
    }

    /// Meets it, if it is pending. This can be done again after any crash.
    ///
    /// It leaves one checkpoint and no journal, and every row in a closed file.
    pub fn meet(&self, folder: &Folder, verdicts: Option<&Verdicts>, peers: &Peers) -> Result<(), Error> {
        if !self.is_pending() {
            return Ok(());
        }
        let (forgotten, state) = (Forgotten::read(folder.path())?, Folder::state(folder.path()));
        let [checkpoints, journal] = [Kind::Checkpoint, Kind::Journal].map(|kind| Series::new(&state, kind));
        // An unfinished replay starts again, since without the parties its log is cut into other ticks.
        let kept = folding::state(folder.reread()?, &checkpoints, &journal, peers)?;
        // Folding has closed every part, and only a checkpoint and its outbox hold event ids.
        let forgotten = if kept.is_some() { Archive::of(folder).index_events(&forgotten)? } else { forgotten };
        let first_kept = kept.map_or(Ok(u64::MAX), |state| state.save_without(&forgotten, &checkpoints))?;
        crash_point("state-erased");
        checkpoints.delete_before(first_kept).and_then(|()| journal.delete_before(u64::MAX))?;
        folder.delete_drafts()?;
        for (_, table, path) in Outbox(state.clone()).files()? {
            erase_file(&path, table, &forgotten)?;
        }
        if state.exists() {
            store::sync(&state).map_err(at(&state))?;
        }
        folder.reread()?.erase_from_documents(&forgotten)?;
        verdicts.map_or(Ok(()), |verdicts| verdicts.erase(&forgotten))?;
        Ok(fs::remove_file(&self.0).map_err(at(&self.0))?)
    }
}

impl State {
    /// Makes a checkpoint without the parties, and gives its number. Only loading that brings fingerprints up to date.
    pub(super) fn save_without(mut self, forgotten: &Forgotten, series: &Series) -> Result<u64, Error> {
        self.tidy(series)?;
        self.intake.erase(forgotten);
        self.tracker.erase(forgotten);
        self.scorer.erase(forgotten);
        self.summary.rejections.values_mut().for_each(|rejected| forgotten.scrub(&mut rejected.first));
        self.summary.stats = self.tracker.stats();
        self.save(series).map(|()| self.summary.deliveries)
    }
}
