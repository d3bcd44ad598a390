//! What each delivery read and what came of it, made durable before any of that leaves the process.

use serde::{Deserialize, Serialize};

use crate::engine::{Results, Ruling};
use crate::rejection::Rejection;
use crate::source::Progress;
use crate::store::{self, Damage, Error, Kind, Reader, Series, Writer, at};

/// All that a delivery's results came from, in the order in which it counted. With none of it, a delivery is no news.
#[derive(Serialize, Deserialize)]
pub struct Causes {
    /// The model that came into force.
    pub model: Option<Vec<u8>>,
    /// What people's verdicts ordered, in a tick of its own.
    pub rulings: Vec<Ruling>,
    pub progress: Option<Progress>,
}

impl Causes {
    pub fn is_news(&self) -> bool {
        self.model.is_some() || !self.rulings.is_empty() || self.progress.is_some()
    }
}

/// One delivery.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub causes: Causes,
    pub results: Vec<Results>,
    pub rejections: Vec<Rejection>,
}

/// Appends entries. Each checkpoint and each start begins a new file, so none is ever written to after a crash.
pub struct Journal {
    series: Series,
    file: Option<Writer>,
    bytes: Vec<u8>,
}

impl Journal {
    pub fn new(series: Series) -> Self {
        Self { series, file: None, bytes: Vec::new() }
    }

    /// Adds the entry that follows so many `deliveries`.
    pub fn append(&mut self, deliveries: u64, entry: &Entry) -> Result<(), Error> {
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let file = Writer::create(&self.series.path(deliveries), Kind::Journal)?;
                store::sync(&self.series.folder).map_err(at(&self.series.folder))?;
                self.file.insert(file)
            }
        };
        self.bytes.clear();
        store::encode_into(&mut self.bytes, entry);
        file.append(&self.bytes)
    }

    pub fn sync(&self) -> Result<(), Error> {
        self.file.iter().try_for_each(Writer::sync)
    }

    /// Makes the next entry begin a new file. The last must have been synced.
    pub fn turn(&mut self) {
        self.file = None;
    }
}

/// Gives `take` each frame after so many `deliveries`, and returns how many deliveries there then are.
///
/// A file ends at its first frame that is not whole. That is a write cut short by a crash, unless the next file shows
/// that there was more.
pub fn read<E: From<Error>>(
    series: &Series,
    mut deliveries: u64,
    mut take: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<u64, E> {
    let first = deliveries;
    for number in series.numbers()?.into_iter().filter(|&number| number >= first) {
        let path = series.path(number);
        if number != deliveries {
            return Err(Damage("the journal before it is incomplete").at(&path).into());
        }
        // What a killed process wrote may not have reached the disk yet.
        store::sync(&path).map_err(at(&path))?;
        let mut reader = Reader::open(&path, Kind::Journal).map(Some).or_else(ignore_damage)?;
        while let Some(reader) = &mut reader
            && let Some(frame) = reader.frame().map(Some).or_else(ignore_damage)?
        {
            reader.version.reading(|| take(&frame))?;
            deliveries += 1;
        }
    }
    Ok(deliveries)
}

fn ignore_damage<T>(error: Error) -> Result<Option<T>, Error> {
    if matches!(error, Error::Damaged { .. }) { Ok(None) } else { Err(error) }
}
