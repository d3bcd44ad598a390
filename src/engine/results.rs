//! What the engine gives back.

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{StoredModel, SupportChange};
use crate::alert::{Alert, Limit, Standing, Suppressed};
use crate::event::{Event, Events, Time};
use crate::score::ScoreKind;
use crate::text::Texts;

pub use crate::fingerprint::KEY_NAMES as VALUE_NAMES;

/// Why a node was scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// A record named it.
    Event,
    /// A triangle through it opened or closed.
    Neighbour,
    /// One of its events left the window.
    Expiry,
    /// Its turn came, or the input ended.
    Refresh,
}

impl Cause {
    /// The word that outputs use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::Neighbour => "neighbour",
            Self::Expiry => "expiry",
            Self::Refresh => "refresh",
        }
    }
}

/// Scored nodes, stored by column. Every column has one entry a row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    /// The tick's number, from 0.
    pub tick: Vec<u64>,
    /// The newest accepted time at the tick's end.
    pub timestamp: Vec<Time>,
    /// The node's [key](crate::Party::key).
    pub node: Texts,
    /// From 0 (ordinary) to 1 (anomalous).
    pub score: Vec<f32>,
    /// What made the score.
    pub score_kind: Vec<ScoreKind>,
    /// Why the node was scored.
    pub cause: Vec<Cause>,
    /// The id of the node's latest event, empty if it has had none.
    pub event_id: Texts,
    /// Whether the node has a label.
    pub labelled: Vec<bool>,
    /// The version of the support set behind the score.
    pub support_version: Vec<u64>,
    /// The values, in the order of [`VALUE_NAMES`].
    pub values: [Vec<f64>; 5],
    /// Their ranks among live nodes.
    pub ranks: [Vec<f32>; 5],
}

impl Scores {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.tick.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.tick.is_empty()
    }
}

/// Events with the scores of their parties, stored by column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TransactionScores {
    /// The events.
    pub events: Events,
    /// The tick of each.
    pub tick: Vec<u64>,
    /// The scores of its sender and its receiver in that tick. The party of a reversal may have none.
    pub scores: Vec<[Option<f32>; 2]>,
}

impl TransactionScores {
    /// Adds the `events` of a tick, whose rows are among `scores`.
    pub(super) fn add<'a>(&mut self, tick: u64, events: impl Iterator<Item = Event<'a>>, scores: &Scores) {
        let rows =
            scores.tick.partition_point(|&other| other < tick)..scores.tick.partition_point(|&other| other <= tick);
        let by_node: HashMap<_, _> = rows.map(|row| (scores.node.get(row), scores.score[row])).collect();
        for event in events {
            self.events.push(event);
            self.tick.push(tick);
            self.scores.push([event.src, event.dst].map(|node| by_node.get(node).copied()));
        }
    }
}

/// The outcome of one batch of ticks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// The nodes scored.
    pub scores: Scores,
    /// The alerts raised, in order.
    pub alerts: Vec<Alert>,
    /// The scores that were high enough and raised none.
    pub suppressed: Suppressed,
    /// The changes to the support set.
    pub support: Vec<SupportChange>,
    /// The models behind the alerts, but for any that earlier results had.
    pub models: Vec<StoredModel>,
    /// The events of the ticks. A journal has them among its input.
    #[serde(skip)]
    pub events: Events,
    /// For each row, whether verdicts let it alert.
    pub(super) standings: Vec<Standing>,
    /// Each node whose label changed, with whether it is now confirmed.
    pub(super) confirmations: Vec<(CompactString, bool)>,
    /// For the rows of each tick and kind in turn, which scores were high enough.
    pub(super) limits: Vec<Option<Limit>>,
    /// Each event with its parties' scores, if the settings ask for that.
    pub transactions: TransactionScores,
}

impl Results {
    /// Events that gave no rows.
    pub fn of_events(events: Events) -> Self {
        Self { events, ..Self::default() }
    }
}
