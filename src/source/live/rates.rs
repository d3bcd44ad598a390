//! Taking up new rates while the service runs.

use std::fs;
use std::time::{Duration, Instant, SystemTime};

use crate::source::{Rates, Settings};

/// How often the file is looked at. It is read once it has stood still that long, so that it is not read half written.
const LOOK_EVERY: Duration = Duration::from_secs(1);

impl Settings {
    /// The same with the rates that their file now holds, if it can be used, for a service that connects again.
    pub(crate) fn with_latest_rates(&self) -> Self {
        let latest = self.rates.as_ref().and_then(|rates| Rates::read(&rates.path, self).ok());
        Self { rates: latest.or(self.rates.clone()), ..self.clone() }
    }
}

/// Watches the file of rates.
pub struct RatesWatch {
    looked: Instant,
    /// When the file had been changed: as of the last look, and as of the last reading.
    seen: Option<SystemTime>,
    read: Option<SystemTime>,
}

impl RatesWatch {
    pub fn new() -> Self {
        Self { looked: Instant::now(), seen: None, read: None }
    }

    /// The rates in the file, if they are no longer those of `settings`. A file that cannot be used changes nothing.
    pub fn news(&mut self, settings: &Settings) -> Option<Rates> {
        let rates = settings.rates.as_ref().filter(|_| self.looked.elapsed() >= LOOK_EVERY)?;
        let changed =
            fs::metadata(&rates.path).ok().filter(fs::Metadata::is_file).and_then(|file| file.modified().ok());
        self.looked = Instant::now();
        if std::mem::replace(&mut self.seen, changed) != changed
            || std::mem::replace(&mut self.read, changed) == changed
        {
            return None;
        }
        let read =
            Rates::read(&rates.path, settings).inspect_err(|error| tracing::error!("{error}; the old rates stand"));
        read.ok().filter(|read| read != rates).inspect(|_| tracing::info!("read new rates"))
    }
}
