//! The graph as DECLARE reads it: live for scoring, or as a copy for training.

use serde::{Deserialize, Serialize};

use super::features::{Sparse, Standardiser};
use crate::fingerprint::{Unit, behaviour};
use crate::graph::{Graph, Node};
use crate::table::{LANES, numbers};

/// An undirected simple graph whose nodes have features.
pub(super) trait Network: Sync {
    fn edge_count(&self) -> usize;
    fn degree(&self, node: Node) -> usize;
    fn neighbour(&self, node: Node, index: usize) -> Node;
    fn are_linked(&self, a: Node, b: Node) -> bool;
    /// Appends the node's standardised features as a row.
    fn describe(&self, node: Node, rows: &mut Sparse);
}

/// How a model reads features. It stays as it was in training, whatever becomes of the graph's own scales.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Reading {
    /// 0 where the features are behaviour.
    pub attribute_count: usize,
    unit: Unit,
    standardiser: Standardiser,
}

impl Reading {
    pub fn width(&self) -> usize {
        width(self.attribute_count)
    }
}

fn width(attribute_count: usize) -> usize {
    if attribute_count > 0 { attribute_count } else { LANES }
}

fn with_features(graph: &Graph, node: Node, unit: Unit, take: impl FnOnce(&[f32])) {
    match graph.attribute_count() {
        0 => take(&behaviour(graph, node, unit).0),
        count => take(&numbers(graph.attributes(node))[..count]),
    }
}

/// The graph of the window.
pub(super) struct Live<'a> {
    pub graph: &'a Graph,
    pub reading: &'a Reading,
}

impl Network for Live<'_> {
    fn edge_count(&self) -> usize {
        self.graph.edge_count()
    }

    fn degree(&self, node: Node) -> usize {
        self.graph.vertex(node).degree()
    }

    fn neighbour(&self, node: Node, index: usize) -> Node {
        self.graph.vertex(node).links()[index].peer
    }

    fn are_linked(&self, a: Node, b: Node) -> bool {
        self.graph.vertex(a).is_linked_to(b)
    }

    fn describe(&self, node: Node, rows: &mut Sparse) {
        with_features(self.graph, node, self.reading.unit, |raw| self.reading.standardiser.append(raw, rows));
    }
}

/// A copy of the graph, which another thread can train on while the original moves on.
pub struct Snapshot {
    pub(super) nodes: Vec<Node>,
    starts: Vec<usize>,
    neighbours: Vec<Node>,
    features: Sparse,
    pub(super) reading: Reading,
}

impl Snapshot {
    /// Copies the graph, at a cost of its nodes and edges.
    pub fn of(graph: &Graph) -> Self {
        let (attribute_count, unit) = (graph.attribute_count(), Unit::from_log(graph.totals().typical_log_size()));
        let mut standardiser = Standardiser::fitter(width(attribute_count));
        let sample = crate::fingerprint::sample(graph, 8192, 0);
        sample.into_iter().for_each(|node| with_features(graph, node, unit, |raw| standardiser.see(raw)));
        let reading = Reading { attribute_count, unit, standardiser: standardiser.finish() };

        let (mut starts, mut features) = (vec![0], Sparse::new(reading.width()));
        let mut neighbours = Vec::with_capacity(2 * graph.edge_count());
        for node in 0..graph.slots() as Node {
            neighbours.extend(graph.vertex(node).links().iter().map(|link| link.peer));
            starts.push(neighbours.len());
            Live { graph, reading: &reading }.describe(node, &mut features);
        }
        Self { nodes: graph.nodes().collect(), starts, neighbours, features, reading }
    }

    /// Makes [`Network::are_linked`] work. It is left to the thread that trains.
    pub(super) fn sorted(mut self) -> Self {
        self.starts.windows(2).for_each(|ends| self.neighbours[ends[0]..ends[1]].sort_unstable());
        self
    }

    fn neighbours(&self, node: Node) -> &[Node] {
        &self.neighbours[self.starts[node as usize]..self.starts[node as usize + 1]]
    }
}

impl Network for Snapshot {
    fn edge_count(&self) -> usize {
        self.neighbours.len() / 2
    }

    fn degree(&self, node: Node) -> usize {
        self.neighbours(node).len()
    }

    fn neighbour(&self, node: Node, index: usize) -> Node {
        self.neighbours(node)[index]
    }

    fn are_linked(&self, a: Node, b: Node) -> bool {
        self.neighbours(a).binary_search(&b).is_ok()
    }

    fn describe(&self, node: Node, rows: &mut Sparse) {
        rows.push(self.features.row(node as usize).iter().copied());
    }
}
