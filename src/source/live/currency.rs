//! Choosing the one currency of a service that has no rates, and stopping it before it rejects most of its traffic.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use compact_str::CompactString;
use foldhash::HashMap;

use super::arrival::Arrival;
use crate::rejection::Fault;
use crate::source::Error;
use crate::source::money::MAX_CURRENCY_LEAD;

/// A decision waits for this many events with a currency, or for this long after the one that needs it.
const LOOKAHEAD_EVENTS: usize = 1000;
const LOOKAHEAD_TIMEOUT: Duration = Duration::from_secs(2);
/// An event is in the minority without that wait once this many follow it in the chosen currency, and they are the majority.
const MIN_MAJORITY_EVENTS: usize = 5;

/// An event, with the reason for its rejection if an earlier stage has found one. It keeps its position either way.
pub type CheckedArrival = (Box<Arrival>, Option<Fault>);

/// What the guard has decided.
pub enum Decision {
    /// The service's currency is this one from now on.
    Choose(CompactString),
    /// The next event goes on. If it is in another currency it is in the minority, and will be rejected.
    Release(CheckedArrival),
}

/// A queue that holds back an event in a new currency, and all after it, until those show which is the majority.
#[derive(Default)]
pub struct CurrencyGuard {
    /// False if there are rates, in which case nothing is held back.
    is_enabled: bool,
    currency: Option<CompactString>,
    queue: VecDeque<(Instant, CheckedArrival)>,
    /// The queued events in that currency, and those in any other.
    own_count: usize,
    other_count: usize,
}

impl CurrencyGuard {
    pub fn new(has_rates: bool, currency: Option<&str>) -> Self {
        Self { is_enabled: !has_rates, currency: currency.map(Into::into), ..Self::default() }
    }

    pub fn push(&mut self, now: Instant, checked: CheckedArrival) {
        if let Some(count) = self.get_counter(&checked.0) {
            *count += 1;
        }
        self.queue.push_back((now, checked));
    }

    pub fn iter_held(&self) -> impl Iterator<Item = &Arrival> {
        self.queue.iter().map(|(_, (arrival, _))| arrival.as_ref())
    }

    /// Returns the next decision, if it can be made yet. Unless `more_may_come`, it always can.
    ///
    /// `lead` is by how many the latest released events in the chosen currency outnumber the others. It fails if
    /// the others are the majority even so.
    pub fn pop(&mut self, topic: &str, lead: usize, more_may_come: bool) -> Result<Option<Decision>, Error> {
        let Some((queued_at, (next, _))) = self.queue.front() else { return Ok(None) };
        let currency = next.get_currency();
        if self.is_enabled && !currency.is_empty() && self.currency.as_deref() != Some(currency) {
            let is_minority = self.own_count >= MIN_MAJORITY_EVENTS && self.own_count > self.other_count;
            let has_enough_events = is_minority || self.own_count + self.other_count >= LOOKAHEAD_EVENTS;
            if more_may_come && !has_enough_events && queued_at.elapsed() < LOOKAHEAD_TIMEOUT {
                return Ok(None);
            }
            let Some(chosen) = &self.currency else { return Ok(Some(Decision::Choose(self.choose_currency()))) };
            if self.other_count > self.own_count + lead {
                let (topic, location) = (topic.into(), next.message.get_location());
                return Err(Error::CurrencyMajority {
                    topic,
                    location,
                    currency: chosen.to_string(),
                    other: currency.into(),
                });
            }
            // In slow traffic this may be the start of a change. No other event is waiting behind it.
            if more_may_come && lead < MAX_CURRENCY_LEAD && self.queue.len() == self.other_count {
                return Ok(None);
            }
        }
        let (_, checked) = self.queue.pop_front().expect("the queue has a front");
        if let Some(count) = self.get_counter(&checked.0) {
            *count -= 1;
        }
        Ok(Some(Decision::Release(checked)))
    }

    /// Returns the count that includes `arrival`, if it has a currency.
    fn get_counter(&mut self, arrival: &Arrival) -> Option<&mut usize> {
        match arrival.get_currency() {
            "" => None,
            currency if self.currency.as_deref() == Some(currency) => Some(&mut self.own_count),
            _ => Some(&mut self.other_count),
        }
    }

    /// Chooses the commonest currency in the queue, or of equals the first.
    fn choose_currency(&mut self) -> CompactString {
        let mut counts = HashMap::<_, (usize, _)>::default();
        for (index, currency) in self.iter_held().map(Arrival::get_currency).filter(|code| !code.is_empty()).enumerate()
        {
            counts.entry(currency).or_insert((0, Reverse(index))).0 += 1;
        }
        let (currency, (count, _)) =
            counts.into_iter().max_by_key(|&(_, rank)| rank).expect("the front has a currency");
        let currency = CompactString::from(currency);
        (self.own_count, self.other_count) = (count, self.other_count - count);
        self.currency.insert(currency).clone()
    }
}
