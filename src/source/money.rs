//! Amounts in one unit, whatever currencies they came in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::input::read_records;
use super::origin::Origin;
use super::{Error, Kind, Report, Settings};
use crate::event::{Event, Time, Timed};
use crate::rejection::{Fault, Flaw};
use crate::time::rfc3339;

/// The value of one unit of each currency, each from a time on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    table: Arc<BTreeMap<CompactString, BTreeMap<Time, f64>>>,
    /// The file that they are from.
    #[serde(skip)]
    pub(super) path: PathBuf,
}

impl Rates {
    /// Reads a file, all of whose records must be usable.
    pub fn read(path: &Path, settings: &Settings) -> Result<Self, Error> {
        let (file, mut report) = (path.display().to_string(), Report::default());
        let records = read_records(&Origin::all(&[path])?, Kind::Rate, settings, &mut report, |it, row| it.rate(row))?;
        if let Some(rejection) = report.rejections.into_iter().next() {
            return Err(Error::BadRate(rejection.into()));
        }
        let mut table = BTreeMap::<CompactString, BTreeMap<_, _>>::new();
        for Timed { time, record: (currency, rate) } in records {
            let other = table.entry(currency.clone()).or_default().insert(time.unwrap_or(Time::MIN), rate);
            if other.is_some_and(|other| other != rate) {
                let when = time.map_or("with no timestamp".into(), |time| format!("at {}", rfc3339(time)));
                return Err(Error::RivalRates { file, currency: currency.into(), when });
            }
        }
        if table.is_empty() { Err(Error::Empty { file }) } else { Ok(Self { table: table.into(), path: path.into() }) }
    }

    /// Text that changes when the rates do.
    pub fn digest(&self) -> String {
        format!("digest {:016x}", xxhash_rust::xxh3::xxh3_64(&crate::store::encode(self)))
    }

    /// Whether any is in force only from a time on.
    pub(super) fn are_dated(&self) -> bool {
        self.table.values().flat_map(BTreeMap::keys).any(|&time| time > Time::MIN)
    }

    /// The value of an amount at the rate in force at `time`.
    pub(super) fn value(&self, amount: f64, currency: &str, time: Time) -> Result<f64, Fault> {
        let rate = self.table.get(currency).map(|rates| rates.range(..=time).next_back());
        Err(Flaw::UnknownCurrency.because(match rate {
            Some(Some((_, rate))) => return Ok((amount * rate).clamp(f64::MIN, f64::MAX)),
            None if currency.is_empty() && amount == 0.0 => return Ok(0.0),
            None if currency.is_empty() => "the currency is missing, so --rates cannot convert the amount".into(),
            None => format!("the currency {currency:?} is not in --rates"),
            Some(None) => format!("--rates has no rate for {currency:?} as early as {}", rfc3339(time)),
        }))
    }
}

/// The most that a run of events in the run's currency counts for against later ones in other currencies.
pub(super) const MAX_CURRENCY_LEAD: usize = 10;

/// Converts amounts by the rates, or where there are none holds them all to one currency.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Money {
    pub rates: Option<Rates>,
    /// That currency. Unless it is set, it is the first that is met.
    only: CompactString,
    /// How far [`Self::get_lead`] is below [`MAX_CURRENCY_LEAD`].
    #[serde(deserialize_with = "crate::store::since_4")]
    lead_deficit: usize,
}

impl Money {
    /// Returns the currency that events are held to, if one has been chosen.
    pub fn get_currency(&self) -> Option<&str> {
        Some(self.only.as_str()).filter(|currency| !currency.is_empty())
    }

    pub fn set_currency(&mut self, currency: CompactString) {
        (self.only, self.lead_deficit) = (currency, MAX_CURRENCY_LEAD);
    }

    /// Returns by how many the latest events in that currency outnumber those in others.
    pub fn get_lead(&self) -> usize {
        MAX_CURRENCY_LEAD - self.lead_deficit
    }

    /// Returns the converted amount of the next event, and counts its currency towards [`Self::get_lead`].
    #[inline]
    pub fn convert_event(&mut self, Event { amount, currency, time, .. }: Event<'_>) -> Result<f64, Fault> {
        let value = self.value(amount, currency, time);
        if self.rates.is_none() && !currency.is_empty() {
            let change = if value.is_ok() { -1 } else { 1 };
            self.lead_deficit = self.lead_deficit.saturating_add_signed(change).min(MAX_CURRENCY_LEAD);
        }
        value
    }

    #[inline]
    pub fn value(&mut self, amount: f64, currency: &str, time: Time) -> Result<f64, Fault> {
        match &self.rates {
            Some(rates) => return rates.value(amount, currency, time),
            None if currency.is_empty() || self.only == currency => {}
            None if self.only.is_empty() => self.only = currency.into(),
            None => {
                let only = &self.only;
                let why = format!("the currency is {currency:?}, where the run's is {only:?}; give --rates");
                return Err(Flaw::UnknownCurrency.because(why));
            }
        }
        Ok(amount)
    }
}
