//! When DECLARE is trained again, and which of its models is in force.

use serde::{Deserialize, Serialize};

use super::{Error, Settings};
use crate::graph::{Graph, Node};
use crate::score::declare::{Declare, Snapshot};

/// The first model waits for this many records.
const FEWEST_RECORDS: usize = 1000;
/// Another is due when the graph has grown this many times over.
const GROWTH: usize = 4;
/// One is also due after as many records as the graph held, but no fewer than this, which bounds what training costs.
const TURNOVER_RECORDS: usize = 500_000;
/// The rounds behind a tick's score, and behind a score from a model that has seen the whole graph.
const TICK_ROUNDS: usize = 8;
const FINAL_ROUNDS: usize = 64;

/// The size of the graph at its last snapshot, and the records applied since.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Age {
    size: usize,
    records: usize,
}

/// A copy of the graph, with all that is needed to train on it.
pub struct Lesson {
    snapshot: Snapshot,
    settings: Settings,
}

impl Lesson {
    /// Trains a model, which takes from seconds to minutes.
    pub fn learn(self) -> Result<Declare, Error> {
        Declare::train(self.snapshot, &self.settings.declare, self.settings.seed, self.settings.device)
    }
}

#[derive(Default)]
pub(super) struct Learning {
    pub model: Option<Declare>,
    /// Of the model in force.
    pub age: Age,
    /// Whether the caller trains, on another thread. Otherwise a tick waits for the model that it makes due.
    pub is_deferred: bool,
}

impl Learning {
    /// Follows the graph's last tick. Returns whether that has brought attributes, and so put the model out of force.
    pub fn follow(&mut self, graph: &Graph) -> bool {
        self.age.records += graph.changes().records;
        self.model.take_if(|model| !model.suits(graph)).is_some()
    }

    pub fn is_due(&self, graph: &Graph) -> bool {
        let Age { size: then, records } = self.age;
        let is_stale = graph.size() >= GROWTH * then || records >= then.max(TURNOVER_RECORDS);
        records >= FEWEST_RECORDS && (is_stale || self.model.is_none())
    }

    /// Whether the final rows need a model of their own. A service's stop waits for one only if it has none.
    pub fn is_due_at_end(&self) -> bool {
        self.model.is_none() || !self.is_deferred && self.age.records > 0
    }

    /// A lesson, unless the graph is too small to have a node and another's subgraph.
    pub fn lesson(graph: &Graph, settings: &Settings) -> Option<Lesson> {
        (graph.node_count() >= 2).then(|| Lesson { snapshot: Snapshot::of(graph), settings: settings.clone() })
    }

    pub fn adopt(&mut self, model: Declare, graph: &Graph) {
        self.age = Age { size: graph.size(), records: 0 };
        self.model = Some(model).filter(|model| model.suits(graph));
    }

    /// The parts of the nodes' scores in a `tick`, or at the end if that is `None`. There are none without a model.
    pub fn assess(&self, graph: &Graph, nodes: &[Node], seed: u64, tick: Option<u64>) -> Result<Vec<f32>, Error> {
        let rounds = if tick.is_some() || self.is_deferred { TICK_ROUNDS } else { FINAL_ROUNDS };
        let seed = seed.wrapping_add(tick.unwrap_or(0));
        self.model.as_ref().map_or(Ok(Vec::new()), |model| model.assess(graph, nodes, rounds, seed))
    }
}
