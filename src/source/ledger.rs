//! Payments by id, for the reversals and labels that name them, whichever comes first.

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::Ends;
use super::payments::{Found, Payments};
use super::repeats::{Digest, digest};
use crate::event::{Amendment, Event, Label, Payment, Time};
use crate::party::{Party, TRANSACTION};

/// What is left of a payment is rounding if it is below this share of the amount before.
const ROUNDING: f64 = 1e-9;

/// A record that came before the payment that it names.
#[derive(Serialize, Deserialize)]
pub(super) enum Early {
    /// A reversal's id, amount and currency.
    Reversal(CompactString, f64, CompactString),
    /// Whether a label is anomalous.
    Label(bool),
}

/// How long payments are kept.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    /// The newest time.
    pub now: Time,
    pub window: Option<Time>,
    /// How long past the window a label may come.
    pub horizon: Time,
}

/// The payments that have ids of their own.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    pub payments: Payments,
    /// Each with the time from which it has waited.
    early: HashMap<Digest, (Time, Vec<Early>)>,
    /// How many records those are.
    pub waiting: usize,
    next_review: Option<Time>,
    #[serde(deserialize_with = "crate::store::skip_before_4::<_, bool>")]
    _has_labels: (),
    /// If it is known which ids will be named, only those payments are kept.
    #[serde(skip)]
    pub wanted: Option<HashSet<Digest>>,
}

/// The id of the transaction that a label names, if it names one.
pub(super) fn transaction(label: &Label) -> Option<&str> {
    Some(Party::of(&label.node)).filter(|party| party.kind == TRANSACTION).map(|party| party.id)
}

impl Ledger {
    /// Keeps a payment that has been converted at `rate`, and gives the records that have waited for it.
    #[inline]
    pub fn note(&mut self, payment: Event<'_>, rate: f64) -> Vec<Early> {
        let id = || digest(payment.id.as_bytes());
        if self.wanted.as_ref().is_none_or(|wanted| !wanted.is_empty() && wanted.contains(&id())) {
            self.payments.push(payment, rate);
        }
        let early = if self.early.is_empty() { None } else { self.early.remove(&id()) };
        let early = early.map(|(_, early)| early).unwrap_or_default();
        self.waiting -= early.len();
        early
    }

    /// Drops payments that are out of `reach`, a little at a time.
    #[inline]
    pub fn make_room(&mut self, Reach { now, window, horizon }: Reach) {
        let Some(window) = window else { return };
        self.payments.drop_until(now.saturating_sub(window + horizon));
    }

    /// Now and then, drops the records that have waited for longer than the `reach`.
    pub fn stop_waiting(&mut self, Reach { now, window, horizon }: Reach) {
        let Some(span) = window.map(|window| window + horizon).filter(|_| now > Time::MIN) else { return };
        if self.next_review.is_none_or(|next| now >= next) {
            // What was read before any event has waited since the first.
            self.early.values_mut().filter(|(since, _)| *since == Time::MIN).for_each(|(since, _)| *since = now);
            self.early.retain(|_, (since, _)| *since >= now.saturating_sub(span));
            self.waiting = self.early.values().map(|(_, early)| early.len()).sum();
            self.next_review = Some(now + span / 8);
        }
    }

    /// The payment with this id, with the amount that is left of it.
    pub fn find(&mut self, id: &str) -> Option<Event<'_>> {
        self.payments.find(id).map(|Found { payment, fate, .. }| Event { amount: fate.left.unwrap_or(0.0), ..payment })
    }

    /// Keeps a record until the payment with this id comes.
    pub fn wait(&mut self, id: &str, record: Early, now: Time) {
        self.early.entry(digest(id.as_bytes())).or_insert((now, Vec::new())).1.push(record);
        self.waiting += 1;
    }

    /// Passes the id of each reversal that waits for its payment through `replace`.
    pub fn replace_waiting_reversal_ids(&mut self, replace: impl Fn(&str) -> CompactString) {
        for record in self.early.values_mut().flat_map(|(_, records)| records) {
            if let Early::Reversal(id, ..) = record {
                *id = replace(id);
            }
        }
    }

    /// Takes `amount` off a payment, or all that is left if that is 0 or too much. The sign does not matter.
    pub fn reverse(&mut self, id: &str, by: &str, amount: f64) -> Option<Amendment> {
        let Found { payment, fate, .. } = self.payments.find(id)?;
        let payment = Payment::from(Event { amount: fate.left?, ..payment });
        let left = payment.amount.abs() - amount.abs();
        fate.left = (amount != 0.0 && left > ROUNDING * payment.amount.abs()).then(|| left.copysign(payment.amount));
        Some(Amendment { id: by.into(), payment, rest: fate.left })
    }

    /// Returns the time of a transaction and the labels that a verdict on it gives its parties, if it is known.
    ///
    /// A normal one only overturns an anomalous one, since a fraudster pays rent too, and clears no party that has another.
    pub fn label(&mut self, id: &str, anomalous: bool, ends: Ends) -> Option<(Time, Vec<Label>)> {
        let (payment, was_flagged) = self.payments.set_flag(id, anomalous)?;
        let is_affected = |node: &&str| anomalous || was_flagged && !self.payments.has_flagged(node, ends);
        let labels = ends.of(payment.event()).filter(is_affected).map(|node| Label { node: node.into(), anomalous });
        Some((payment.time, labels.collect()))
    }
}
