//! What a run has done.

use std::collections::BTreeMap;
use std::time::Duration;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::alert::Suppressed;
use crate::engine::{self, Results, Scores, Stats};
use crate::event::Time;
use crate::party::{ACCOUNT, Party};
use crate::rejection::{Flaw, Rejection};
use crate::score::ScoreKind;
use crate::sink::TableName;

/// How many of the highest final scores are kept.
const TOP_NODES: usize = 50;

/// The totals of a run, so far or at its end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// The deliveries dealt with, other than those that only showed life.
    pub deliveries: u64,
    /// The events applied.
    pub events: usize,
    /// The rows of `scores/`.
    pub rows: usize,
    /// Those of them that a detector scored against the support set. The others are outlier scores.
    pub detector_rows: usize,
    /// The rows of `alerts/`.
    pub alerts: usize,
    /// The scores that were high enough and raised none.
    pub suppressed: Suppressed,
    /// The rows of `events/`, of `support/` and of `models/`.
    pub audit_rows: [usize; 3],
    /// How many rulings have followed from people's verdicts.
    pub rulings: usize,
    /// The rejections, by cause.
    pub rejections: BTreeMap<Flaw, Rejected>,
    /// The labels, attribute records and reversals that wait for their time or their transaction. At the end, they never counted.
    pub waiting: usize,
    /// The size of the graph and of the support set.
    pub stats: Stats,
    /// The timestamp of the latest row.
    pub newest: Option<Time>,
    /// What made the latest score.
    pub score_kind: Option<ScoreKind>,
    /// The rows of `transactions/`.
    pub transactions: usize,
    /// They say which kinds alert.
    #[serde(skip)]
    pub settings: engine::Settings,
    /// The unlabelled nodes of those kinds with the highest final scores, the highest first.
    #[serde(skip)]
    pub top: Vec<TopNode>,
    /// How long the run took. It is set at the end.
    #[serde(skip)]
    pub elapsed: Duration,
    /// The events that had been applied when this process took the run up.
    #[serde(skip)]
    pub resumed_events: usize,
}

/// The records rejected for one cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rejected {
    /// How many.
    pub count: usize,
    /// The first of them.
    pub first: Rejection,
}

/// A node with a high final score.
#[derive(Clone, Debug)]
pub struct TopNode {
    /// Its key.
    pub node: CompactString,
    /// Its score.
    pub score: f32,
}

impl Summary {
    /// How many records were rejected.
    pub fn rejected(&self) -> usize {
        self.rejections.values().map(|rejected| rejected.count).sum()
    }

    /// How many of those were flawed.
    pub fn flawed(&self) -> usize {
        self.rejections.values().filter(|rejected| rejected.first.is_flawed()).map(|rejected| rejected.count).sum()
    }

    /// Events a second, in this process.
    pub fn rate(&self) -> f64 {
        (self.events - self.resumed_events) as f64 / self.elapsed.as_secs_f64()
    }

    /// Rows scored for each event.
    pub fn rows_per_event(&self) -> f64 {
        self.rows as f64 / self.events.max(1) as f64
    }

    /// How many labelled nodes have never been live.
    pub fn unmatched_labels(&self) -> usize {
        self.stats.labels - self.stats.labels_matched
    }

    /// The rows of each table.
    pub(super) fn table_rows(&self) -> [usize; TableName::ALL.len()] {
        let [events, support, models] = self.audit_rows;
        [self.rows, self.alerts, self.rejected(), self.transactions, events, support, models]
    }

    pub(super) fn count(&mut self, results: &Results, rejections: &[Rejection]) {
        let scores = &results.scores;
        self.rows += scores.len();
        self.detector_rows += scores.score_kind.iter().filter(|&&kind| kind != ScoreKind::Outlier).count();
        self.alerts += results.alerts.len();
        self.transactions += results.transactions.tick.len();
        self.suppressed += results.suppressed;
        let more = [results.events.len(), results.support.len(), results.models.len()];
        self.audit_rows.iter_mut().zip(more).for_each(|(rows, more)| *rows += more);
        for rejection in rejections {
            let rejected = self.rejections.entry(rejection.fault.flaw);
            rejected.or_insert_with(|| Rejected { count: 0, first: rejection.clone() }).count += 1;
        }
        self.newest = scores.timestamp.last().copied().or(self.newest);
        self.note_score_kind(scores);
    }

    /// Some kinds of node never get a label, and their outlier scores do not mean that the detector has none.
    fn note_score_kind(&mut self, scores: &Scores) {
        let tells = |&row: &usize| {
            scores.score_kind[row] != ScoreKind::Outlier || Party::of(scores.node.get(row)).kind == ACCOUNT
        };
        let latest = (0..scores.len()).rfind(tells).map(|row| scores.score_kind[row]);
        self.score_kind = latest.or(self.score_kind).or(scores.score_kind.last().copied());
    }

    /// Takes note of final scores. Of equal ones, the first stays ahead.
    pub(super) fn rank(&mut self, scores: &Scores) {
        self.note_score_kind(scores);
        for (row, &score) in scores.score.iter().enumerate() {
            if !scores.labelled[row]
                && self.top.get(TOP_NODES - 1).is_none_or(|last| score > last.score)
                && self.settings.watches(scores.node.get(row))
            {
                let place = self.top.partition_point(|top| top.score >= score);
                self.top.insert(place, TopNode { node: scores.node.get(row).into(), score });
                self.top.truncate(TOP_NODES);
            }
        }
    }

    /// The totals that `run.json` keeps.
    pub fn to_json(&self) -> Value {
        json!({
            "events": self.events,
            "ticks": self.stats.ticks,
            "nodes": self.stats.nodes,
            "edges": self.stats.edges,
            "rows": self.rows,
            "detector_rows": self.detector_rows,
            "alerts": self.alerts,
            "suppressed": self.suppressed,
            "rejected": self.rejected(),
            "score_kind": self.score_kind.map(ScoreKind::name),
        })
    }
}
