//! Running totals of the events that enter or leave a node.

use serde::{Deserialize, Serialize};

use super::window::History;
use crate::event::Time;

/// Sizes are capped so that no sum of them overflows.
const LARGEST_SIZE: f64 = 1e200;
/// Log sizes that vary less than this are equal but for rounding.
const LEAST_VARIANCE: f64 = 1e-8;
/// A running total that falls below this share of its peak has lost too many digits.
pub const CANCELLATION: f64 = 1e-6;

/// An amount, in the forms that a [`Flow`] sums.
#[derive(Clone, Copy, Debug)]
pub(super) struct Amount {
    pub size: f64,
    /// 0 for an amount of 0, which has no scale.
    pub log_size: f64,
    pub sign: i32,
}

impl Amount {
    #[inline]
    pub fn new(amount: f64) -> Self {
        let size = amount.abs().min(LARGEST_SIZE);
        let sign = i32::from(amount > 0.0) - i32::from(amount < 0.0);
        Self { size, log_size: if sign == 0 { 0.0 } else { size.ln() }, sign }
    }
}

/// A node's events in one direction, within the window.
///
/// Amounts are summed as sizes and their logarithms, so any unit can be divided out later.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Flow {
    /// The number of events.
    pub count: u32,
    sized: u32,
    signs: i32,
    /// The sum of the amounts, signs ignored.
    pub total: f64,
    peak_total: f64,
    log_sum: f64,
    log_squares: f64,
    first: Time,
    last: Time,
}

impl Flow {
    /// The time from the first event to the last.
    pub fn span(&self) -> Time {
        self.last - self.first
    }

    /// The positive amounts less the negative ones, as a share of the events.
    pub fn mean_sign(&self) -> f64 {
        f64::from(self.signs) / f64::from(self.count.max(1))
    }

    /// The mean and standard deviation of the logarithms of the amounts that are not 0.
    #[inline]
    pub fn log_size(&self) -> (f64, f64) {
        let share = f64::from(self.sized.max(1)).recip();
        let mean = self.log_sum * share;
        let variance = self.log_squares * share - mean * mean;
        (mean, if variance < LEAST_VARIANCE { 0.0 } else { variance.sqrt() })
    }

    #[inline]
    pub(super) fn add(&mut self, time: Time, amount: Amount) {
        (self.first, self.last) =
            if self.count == 0 { (time, time) } else { (self.first.min(time), self.last.max(time)) };
        self.count += 1;
        self.sized += amount.sign.unsigned_abs();
        self.signs += amount.sign;
        self.total += amount.size;
        self.peak_total = self.peak_total.max(self.total);
        self.log_sum += amount.log_size;
        self.log_squares += amount.log_size * amount.log_size;
    }

    /// Takes back an event. `rest` has those that remain.
    pub(super) fn remove(&mut self, amount: Amount, rest: &History) {
        self.remove_oldest(amount, rest);
        self.last = rest.back().map_or(self.last, |&(time, _)| time);
    }

    /// The same for one that is no newer than any of those.
    #[inline]
    pub(super) fn remove_oldest(&mut self, amount: Amount, rest: &History) {
        self.subtract(amount);
        if self.total < CANCELLATION * self.peak_total {
            *self = Self::default();
            rest.iter().for_each(|&(time, amount)| self.add(time, Amount::new(amount)));
        }
        self.first = rest.front().map_or(self.first, |&(time, _)| time);
    }

    /// The same where those are not known, which leaves the span as it was.
    #[inline]
    pub(super) fn subtract(&mut self, amount: Amount) {
        if self.count <= 1 {
            return *self = Self::default();
        }
        self.count -= 1;
        self.sized = self.sized.saturating_sub(amount.sign.unsigned_abs());
        self.signs -= amount.sign;
        self.total = (self.total - amount.size).max(0.0);
        self.log_sum -= amount.log_size;
        self.log_squares -= amount.log_size * amount.log_size;
    }
}
