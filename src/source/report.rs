//! What reading files turned up, beside their records.

use std::fmt;

use super::chunk::Tally;
use super::origin::Origin;
use super::table::Table;
use super::{Error, Kind, Settings};
use crate::rejection::Rejection;

/// What reading files turned up, beside their records.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// How many records there were, usable or not.
    pub records: usize,
    /// Those that were not usable.
    pub rejections: Vec<Rejection>,
    /// The files that had records, but none usable.
    pub unusable_files: Vec<String>,
    /// How the files were read.
    pub readings: Vec<Reading>,
    /// What else the user should know of them.
    pub notices: Vec<String>,
    /// Each file's name, and text that changes when the file does.
    pub stamps: Vec<(String, String)>,
}

/// How a file or topic was read, and how many more were read alike.
#[derive(Clone, Debug)]
pub struct Reading {
    pub(super) source: String,
    pub(super) others: usize,
    pub(super) how: String,
    pub(super) example: Option<String>,
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.others {
            0 => write!(f, "{}: {}", self.source, self.how)?,
            others => write!(f, "{} and {others} more: {}", self.source, self.how)?,
        }
        self.example.iter().try_for_each(|example| write!(f, "; {example}"))
    }
}

impl Report {
    /// Opens a file and notes how it is read. Spark leaves empty parts, which are passed over.
    pub(super) fn open<'a>(
        &mut self,
        origin: &'a Origin,
        kind: Kind,
        settings: &Settings,
    ) -> Result<Option<Table<'a>>, Error> {
        let table = match Table::open(origin, kind, settings) {
            Err(Error::Empty { .. }) if origin.is_part => return Ok(None),
            opened => opened?,
        };
        if let Some(alike) = self.readings.iter_mut().find(|reading| reading.how == table.reading) {
            alike.others += 1;
        } else {
            let (source, how, example) = (origin.name.clone(), table.reading.clone(), table.example.clone());
            self.notices.extend(table.notices.iter().map(|notice| format!("{source}: {notice}")));
            self.readings.push(Reading { source, others: 0, how, example });
        }
        Ok(Some(table))
    }

    /// Adds a file that has been read to its end.
    pub(super) fn count(&mut self, origin: &Origin, Tally { accepted, rejections, .. }: Tally) -> Result<(), Error> {
        let file = origin.name.clone();
        self.stamps.push((file.clone(), origin.stamp().map_err(|cause| origin.failed(cause))?));
        self.records += accepted + rejections.len();
        match (accepted, rejections.len()) {
            (0, 0) if !origin.is_part => self.notices.push(Error::Empty { file }.to_string()),
            (0, 1..) if rejections.iter().all(Rejection::is_flawed) => self.unusable_files.push(file),
            _ => {}
        }
        self.rejections.extend(rejections);
        Ok(())
    }
}
