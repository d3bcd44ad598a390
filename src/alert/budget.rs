//! The threshold that spends a daily budget of alerts on the highest scores.
//!
//! A score is high enough if it is among the best nodes of the last few days, as many as the budget would have covered.
//! Labels and traffic move scores, so that number also follows the account: budget that is left unspent multiplies it,
//! and budget that is overspent divides it.

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::event::{DAY, HOUR, Time};

/// How long a node's best score counts.
const HORIZON: Time = 3 * DAY;
/// However young the scores are, they stand for this long, so that a short log alerts too.
const LEAST_SPAN: Time = DAY / 4;
/// What the places are multiplied by for each day of budget that is unspent, and divided by for each that is overspent.
const SAVED_GAIN: f64 = 2.0;
const DEBT_GAIN: f64 = 4.0;
/// The most days of budget that can be saved up, and borrowed.
const MOST_SAVED: f64 = 1.5;
const MOST_DEBT: f64 = 2.0;
/// With this many days overspent, a burst is under way.
const BURST: f64 = 0.5;
/// The best scores kept, in days of budget. It is over twice the most places that there can be.
const KEPT: usize = 20;
/// However large the budget, only one node in this many is high enough.
const ONE_IN: usize = 10;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Peak {
    pub score: f32,
    age: Time,
    is_held_back: bool,
}

/// Costs one comparison for a score that is not among the best.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Budget {
    /// The newest time, and the step that led to it.
    latest: Option<(Time, Time)>,
    /// Event time since the start, less its long gaps.
    age: Time,
    /// The ages at which the peaks began to be gathered, and at which old ones were last dropped.
    since: Time,
    swept: Time,
    /// Days of budget unspent, or overspent if negative.
    credit: f64,
    /// Lower scores are not kept.
    pub floor: f32,
    pub peaks: HashMap<CompactString, Peak>,
    /// Their scores, the highest first.
    pub sorted: Vec<f32>,
}

impl Budget {
    /// Moves on to a tick at `now`. Time earns budget only if alerts are paid for.
    pub fn advance(&mut self, now: Time, per_day: usize, is_paid: bool) {
        let step = match self.latest {
            // A date stands for its whole day, and so does the time of a log that has none.
            None => DAY * Time::from(now % DAY == 0),
            // A weekend or an outage earns no more than an ordinary step, or the poorest scores after it would alert.
            Some((then, usual)) if now - then > DAY => {
                if usual > 0 {
                    usual
                } else {
                    DAY
                }
            }
            Some((then, _)) => now - then,
        };
        self.latest = Some((now, self.latest.filter(|_| step == 0).map_or(step, |(_, usual)| usual)));
        if self.credit >= 1.0 && self.floor > 0.0 && step > 0 && self.age - self.since >= DAY {
            // A whole day has gone unspent with no lack of nodes, so scores have fallen and the old ones mislead.
            (self.since, self.floor, self.peaks, self.sorted) = (self.age, 0.0, HashMap::default(), Vec::new());
        }
        self.age += step;
        self.credit = if is_paid { (self.credit + step as f64 / DAY as f64).min(MOST_SAVED) } else { 0.0 };
        if self.age - self.swept >= HOUR {
            self.swept = self.age;
            self.peaks.retain(|_, peak| self.age - peak.age < HORIZON);
            self.sorted = self.peaks.values().map(|peak| peak.score).collect();
            radsort::sort_by_key(&mut self.sorted, |score| -score);
            if 2 * self.peaks.len() < KEPT * per_day {
                self.floor = 0.0;
            }
        }
    }

    /// Takes the score of a node that could alert. It must not be below the floor.
    pub fn enter(&mut self, node: &str, score: f32, per_day: usize) {
        let peak = Peak { score, age: self.age, is_held_back: false };
        match self.peaks.get_mut(node) {
            Some(old) if old.score > score => return,
            Some(old) => {
                self.sorted.remove(self.sorted.partition_point(|&other| other >= old.score) - 1);
                *old = Peak { is_held_back: old.is_held_back, ..peak };
            }
            None => drop(self.peaks.insert(node.into(), peak)),
        }
        self.sorted.insert(self.sorted.partition_point(|&other| other >= score), score);
        if self.sorted.len() > 2 * KEPT * per_day {
            let mut best: Vec<_> = self.peaks.drain().collect();
            best.sort_unstable_by(|a, b| b.1.score.total_cmp(&a.1.score).then(a.0.cmp(&b.0)));
            best.truncate(KEPT * per_day);
            self.sorted.truncate(KEPT * per_day);
            self.peaks.extend(best);
            self.floor = self.sorted[KEPT * per_day - 1];
        }
    }

    /// Whether no more can be borrowed. A log with no times has no later day to borrow from.
    fn is_exhausted(&self) -> bool {
        self.credit <= 1e-9 - if self.latest.is_some_and(|(now, _)| now == 0) { 0.0 } else { MOST_DEBT }
    }

    /// The least score that alerts now.
    pub fn threshold(&self, per_day: usize) -> f32 {
        if self.is_exhausted() { f32::INFINITY } else { self.threshold_at(self.credit, per_day) }
    }

    /// The least score that would alert but for a burst that has overspent the budget.
    pub fn threshold_without_burst(&self, per_day: usize) -> f32 {
        self.threshold_at(if self.credit < -BURST || self.is_exhausted() { 0.0 } else { self.credit }, per_day)
    }

    /// The least that either threshold can be before time moves on.
    pub fn lowest_threshold(&self, per_day: usize) -> f32 {
        self.threshold_at(self.credit.max(0.0), per_day)
    }

    fn threshold_at(&self, credit: f64, per_day: usize) -> f32 {
        let days = (self.age - self.since).clamp(LEAST_SPAN, HORIZON) as f64 / DAY as f64;
        let places = per_day as f64 * days * if credit > 0.0 { SAVED_GAIN } else { DEBT_GAIN }.powf(credit);
        let most = if self.floor > 0.0 { self.sorted.len() } else { self.sorted.len() / ONE_IN };
        (places as usize).min(most).checked_sub(1).map_or(f32::INFINITY, |last| self.sorted[last])
    }

    /// Pays for an alert.
    pub fn spend(&mut self, per_day: usize) {
        self.credit -= (per_day as f64).recip();
    }

    /// Notes that a burst kept a node from alerting, and returns whether that is news.
    pub fn hold_back(&mut self, node: &str) -> bool {
        self.peaks.get_mut(node).is_none_or(|peak| !std::mem::replace(&mut peak.is_held_back, true))
    }

    /// Whether the node has lately scored within reach of an alert.
    pub fn is_suspect(&self, node: &str, per_day: usize) -> bool {
        self.peaks.get(node).is_some_and(|peak| peak.score >= self.threshold_at(1.0, per_day))
    }
}
