//! Erasing parties from the text files of a folder, and deleting the drafts that may hold them.

use std::ffi::OsStr;
use std::fs;

use serde_json::Value;
use walkdir::WalkDir;

use super::error::At;
use super::folder::PLANTED;
use super::parquet::hidden;
use super::{Error, FINAL, Folder, Rewrite, TableName, write_whole};
use crate::forgotten::Forgotten;

impl Folder {
    /// Takes the parties off the allow-list of each start. That is written with the next change to `run.json`.
    pub fn erase_from_starts(&mut self, forgotten: &Forgotten) {
        for start in &mut self.marker.starts {
            if let Some(Value::Array(allowed)) = start.pointer_mut("/settings/alerts/allowed") {
                allowed.retain(|shown| !forgotten.is_shown_as(shown.as_str().unwrap_or_default()));
            }
        }
    }

    /// Erases the parties from `run.json` and `planted.csv`.
    pub fn erase_from_documents(&mut self, forgotten: &Forgotten) -> Result<(), Error> {
        self.erase_from_starts(forgotten);
        self.write_marker()?;
        let path = self.path().join(PLANTED);
        if !path.exists() {
            return Ok(());
        }
        self.write_planted(&fs::read_to_string(&path).at(&path)?, forgotten)
    }

    /// Writes the demo's `csv` of planted accounts, without the `forgotten` ones.
    pub fn write_planted(&self, csv: &str, forgotten: &Forgotten) -> Result<(), Error> {
        // Each line starts with a generated id, which needs no quotes and which no other kind of node has.
        let is_other = |line: &&str| line.split(',').next().is_none_or(|id| forgotten.kinds_of(id).next().is_none());
        write_whole(&self.path().join(PLANTED), &csv.split_inclusive('\n').filter(is_other).collect::<String>())
    }

    /// Deletes the unfinished, spare and damaged files among the tables and the state. No run may still need them.
    pub fn delete_drafts(&self) -> Result<(), Error> {
        let folders = TableName::ALL.map(|table| self.path().join(table.folder())).into_iter();
        let within = folders.chain([Self::state(self.path())]).flat_map(WalkDir::new).flatten();
        let last = self.path().join(FINAL);
        let paths = within.map(|entry| entry.into_path()).chain([hidden(&last), Rewrite::draft(&last)]);
        let is_draft = |end: &OsStr| ["tmp", "spare", "damaged", "rewrite"].iter().any(|draft| end == *draft);
        let mut drafts = paths.filter(|path| path.extension().is_some_and(is_draft) && path.is_file());
        drafts.try_for_each(|path| fs::remove_file(&path).at(&path))
    }
}
