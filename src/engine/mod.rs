//! A tick in, its results out. Nothing from here down reads a clock or does I/O.
//!
//! The engine has two halves, so that they can run on different threads. The [`Tracker`] keeps the graph and reads
//! fingerprints into a [`Batch`]; the [`Scorer`] ranks and scores them and raises alerts.

#[cfg(test)]
mod across_tests;
mod alerting;
mod audit;
mod batch;
mod erase;
mod judge;
mod labels;
mod learning;
mod population;
mod results;
mod schedule;
mod scorer;
mod sighting;
#[cfg(test)]
mod tests;
mod tracker;

pub use audit::{Grounds, StoredModel, SupportChange};
pub use batch::Batch;
pub use labels::{Order, Ruling};
pub use learning::Lesson;
pub use results::{Cause, Results, Scores, TransactionScores, VALUE_NAMES};
pub use scorer::Scorer;
pub use tracker::{Loading, Stats, Tracker};

use compact_str::CompactString;

use crate::alert;
use crate::cluster::Peers;
use crate::event::{DAY, Time};
use crate::party::Party;
pub use crate::score::Error;
use crate::score::refi::Precision;
use crate::score::{Detector, Device, declare};
use crate::time::span_text;

/// All that the engine's results depend on, besides its ticks.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Settings {
    /// How long an event stays in the graph; `None` for ever.
    pub window: Option<Time>,
    /// How far a node may drift, as a fraction of its size, before it publishes or is scored again.
    pub tolerance: f64,
    /// The most labelled nodes of each class in the support set; at least 1.
    pub support_size: usize,
    /// What scores nodes.
    pub detector: Detector,
    /// The settings of that detector, if it is DECLARE.
    pub declare: declare::Settings,
    /// Where the detector runs.
    pub device: Device,
    /// The arithmetic of `refi`.
    pub precision: Precision,
    /// The seed of every random choice.
    pub seed: u64,
    /// When a node alerts.
    pub alerts: alert::Settings,
    /// How long after a node leaves the window a label can still teach what it looked like.
    pub label_horizon: Time,
    /// The kinds of node that are shared things, such as devices.
    pub shared: Vec<CompactString>,
    /// Whether to keep each event's time and amount even with no window. An amendment then restores time spans too.
    pub is_reversible: bool,
    /// Whether to score both parties of every event, and give [`Results::transactions`].
    pub scores_transactions: bool,
    /// The processes that share the graph with this one. DECLARE needs all of it, and cannot have any.
    #[serde(skip)]
    pub peers: Peers,
}

impl Settings {
    /// The settings that any state of the engine depends on, by the names of their options.
    pub fn terms(&self) -> impl Iterator<Item = (String, String)> + use<> {
        let terms = [
            ("--window", self.window.map_or("all".into(), span_text)),
            ("--detector", format!("{:?}", self.detector).to_lowercase()),
            ("--support-size", self.support_size.to_string()),
            ("--label-horizon", span_text(self.label_horizon)),
            ("--shared", self.shared.join(",")),
        ];
        terms.into_iter().map(|(option, value)| (option.into(), value))
    }

    /// Whether the node with this key is of a kind that alerts.
    pub fn watches(&self, key: &str) -> bool {
        let kind = Party::of(key).kind;
        self.alerts.covers(kind, self.shared.iter().any(|shared| shared == kind))
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            window: None,
            tolerance: 0.03,
            support_size: 50,
            detector: Detector::default(),
            declare: declare::Settings::default(),
            device: Device::default(),
            precision: Precision::default(),
            seed: 0,
            alerts: alert::Settings::default(),
            label_horizon: 90 * DAY,
            shared: Vec::new(),
            is_reversible: false,
            scores_transactions: false,
            peers: Peers::default(),
        }
    }
}
