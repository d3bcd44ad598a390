//! The numbered files of one kind in a folder.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Error, Kind, at};

/// Checkpoints, each numbered by the deliveries that it includes, or journal files, by the deliveries before them.
#[derive(Clone, Debug)]
pub struct Series {
    /// Where the files are. It need not exist.
    pub folder: PathBuf,
    kind: Kind,
}

impl Series {
    /// The files of `kind` in `folder`.
    pub fn new(folder: &Path, kind: Kind) -> Self {
        Self { folder: folder.into(), kind }
    }

    /// Where the file with this number is.
    pub fn path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number:012}.{}", self.kind.extension()))
    }

    /// The numbers of the files that exist, lowest first.
    pub fn numbers(&self) -> Result<Vec<u64>, Error> {
        let mut numbers = Vec::new();
        if self.folder.exists() {
            for entry in fs::read_dir(&self.folder).map_err(at(&self.folder))? {
                let path = entry.map_err(at(&self.folder))?.path();
                let number = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
                numbers.extend(number.filter(|&number| self.path(number) == path));
            }
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// Deletes the files with numbers below `first`.
    pub fn delete_before(&self, first: u64) -> Result<(), Error> {
        let older = self.numbers()?.into_iter().filter(|&number| number < first);
        older.map(|number| self.path(number)).try_for_each(|path| fs::remove_file(&path).map_err(at(&path)))
    }
}
