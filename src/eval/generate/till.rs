//! Records payments as a payment company would: with a currency, a device and a card, and some declined or refunded.

use compact_str::{CompactString, format_compact};
use rand::RngExt;

use super::currencies::{CURRENCIES, Currency};
use super::population::Population;
use super::things::{SHARED, Things};
use super::{Draw, Payment, Random, Seed};
use crate::event::{Event, Events, Time};
use crate::party::Party;

/// One event in this many is a reversal.
pub const EVENTS_PER_REVERSAL: u64 = 64;
/// They come a little faster than that, so that all are made before the payments end.
const PAYMENTS_PER_REVERSAL: u64 = 60;
/// How many purchases may be refunded next, which sets how long a refund takes.
const REFUNDABLE: usize = 300;
/// The share of purchases that are declined.
const DECLINED: f64 = 0.03;
/// The shares of reversals that are partial, and that try to come before their purchase.
const PARTIAL: f64 = 0.4;
const EARLY: f64 = 0.2;

/// A payment as it was recorded.
#[derive(Clone)]
struct Receipt {
    number: u64,
    ends: [CompactString; 2],
    amount: f64,
    currency: Currency,
}

/// Turns payments, which come in order of time, into events.
pub struct Till {
    population: Population,
    things: Things,
    rng: Random,
    refundable: Vec<Receipt>,
    payments: u64,
    reversals: u64,
    all_reversals: u64,
}

/// The id of the event that is at this place in the log, from 1.
pub fn event_id(number: u64) -> CompactString {
    format_compact!("T{number}")
}

impl Till {
    /// A till that adds so many reversals in all.
    pub fn new(population: Population, seed: Seed, all_reversals: u64) -> Self {
        let (things, rng) = (Things { seed, people: population.people() }, seed.rng(Draw::Till, 0));
        Self { population, things, rng, refundable: Vec::new(), payments: 0, reversals: 0, all_reversals }
    }

    /// Adds a payment to `events`, and any reversal that is due.
    pub fn record(&mut self, time: Time, payment: Payment, events: &mut Events) {
        let is_purchase = self.population.is_purchase(payment);
        let is_declined = is_purchase && self.rng.random_bool(DECLINED);
        let (is_refundable, currency) = (is_purchase && !is_declined, self.currency(payment));
        let mut receipt = Receipt {
            number: self.next_number(),
            ends: [payment.src, payment.dst].map(|account| self.population.key(account)),
            amount: currency.price(payment.amount, payment.day),
            currency,
        };
        let is_overtaken = is_refundable && self.is_reversal_due(1) && self.rng.random_bool(EARLY);
        if is_overtaken {
            receipt.number += 1;
            self.reverse(&receipt, time, events);
        }
        let (id, shared) = (event_id(receipt.number), self.things_used(payment));
        events.push(Event { id: &id, time, is_declined, shared: &shared, ..receipt.event() });
        self.payments += 1;

        if self.is_reversal_due(0) && !self.refundable.is_empty() {
            let earlier = self.refundable.swap_remove(self.rng.random_range(0..self.refundable.len()));
            self.reverse(&earlier, time, events);
        }
        if is_refundable && !is_overtaken && self.refundable.len() < REFUNDABLE {
            self.refundable.push(receipt);
        }
    }

    fn next_number(&self) -> u64 {
        self.payments + self.reversals + 1
    }

    /// Whether one is, after so many `more` payments.
    fn is_reversal_due(&self, more: u64) -> bool {
        self.reversals < self.all_reversals.min((self.payments + more) / PAYMENTS_PER_REVERSAL)
    }

    fn reverse(&mut self, receipt: &Receipt, time: Time, events: &mut Events) {
        let part = receipt.currency.rounded(receipt.amount * self.rng.random_range(0.1..0.7));
        let amount = if self.rng.random_bool(PARTIAL) { part } else { receipt.amount };
        let (id, reverses) = (event_id(self.next_number()), event_id(receipt.number));
        events.push(Event { id: &id, time, amount, reverses: &reverses, ..receipt.event() });
        self.reversals += 1;
    }

    /// That of the person who pays, or else of whoever is paid.
    fn currency(&self, Payment { src, dst, .. }: Payment) -> Currency {
        let payer = if self.population.is_person(src) { src } else { dst };
        CURRENCIES[[0, 0, 0, 1, 1, 2][self.things.seed.rng(Draw::Currency, payer.into()).random_range(0..6)]]
    }

    fn things_used(&mut self, payment: Payment) -> String {
        let (Self { population, things, rng, .. }, person) = (self, payment.src);
        let device = match payment.pooled_device {
            Some(number) => Some(things.pooled_device(number)),
            None => population.is_person(person).then(|| things.device(person, rng)),
        };
        let card = population.is_purchase(payment).then(|| things.card(person, rng));
        let key = |(kind, value): (&str, Option<CompactString>)| Some(Party { kind, id: &value? }.key());
        SHARED.into_iter().zip([device, card]).filter_map(key).collect()
    }
}

impl Receipt {
    fn event(&self) -> Event<'_> {
        let Self { ends: [src, dst], amount, currency, .. } = self;
        Event { src, dst, amount: *amount, currency: currency.code, ..Event::default() }
    }
}
