//! The final rows: every live node, with exact values.

use std::sync::Arc;

use super::{Command, Tracker};
use crate::engine::Cause;
use crate::engine::batch::{Basis, Batch};
use crate::fingerprint::{Keys, Values, keys, sample_by_value};
use crate::graph::Node;
use crate::score::Detector;

/// The nodes from which a kind's reference is drawn.
const FINAL_SAMPLE: usize = 8192;
/// The rows in a batch.
const FINAL_ROWS: usize = 8192;

/// Every live node of one kind, with its exact values.
pub(super) struct Exact {
    kind: usize,
    nodes: Vec<Node>,
    values: Vec<Values>,
    keys: Arc<[Keys]>,
    /// A sample picked by value, so that it does not depend on the order in which nodes arrived.
    sample: Vec<Node>,
}

impl Tracker {
    /// Every live node, with exact values, ranked against all the others of its kind. This visits the whole graph.
    pub fn finish(&mut self) -> impl Iterator<Item = Batch> {
        self.command(|| Command::Finish);
        let is_due = self.settings.detector == Detector::Declare && self.learning.is_due_at_end();
        let mut failure = if is_due { self.learn_now().err() } else { None };
        let exact = self.exact.take().unwrap_or_else(|| self.settle());
        let basis = |exact: &Exact| Basis {
            reference: self.read_reference(exact.kind, exact.sample.iter().copied().zip(0..)),
            kind: self.graph.kinds().name(exact.kind).into(),
            ranked: exact.keys.clone(),
        };
        let bases: Vec<_> = exact.iter().map(basis).collect();
        self.references.clear();
        let parts = self.exact.insert(exact).iter().zip(bases).flat_map(|(Exact { nodes, values, .. }, basis)| {
            nodes.chunks(FINAL_ROWS).zip(values.chunks(FINAL_ROWS)).zip(std::iter::repeat(basis))
        });
        let (graph, fingerprints, labels, tick) =
            (&self.graph, &self.fingerprints, &self.labels, self.ticks.saturating_sub(1));
        let (learning, judges, settings) = (&self.learning, &mut self.judges, &self.settings);
        parts.map(move |((nodes, values), basis)| {
            let own = nodes.iter().zip(values).filter(|&(&node, _)| graph.share().owns(node));
            let (nodes, values): (Vec<_>, Vec<_>) = own.map(|(&node, &values)| (node, values)).unzip();
            let mut batch = Batch { values: values.clone(), failure: failure.take(), ..Batch::default() };
            let ((subjects, _, rows), nodes) = (batch.open(&basis), &nodes[..]);
            subjects.push(graph, labels, tick, nodes, &vec![Cause::Refresh; nodes.len()]);
            fingerprints.read_rows(graph, nodes, &values, rows);
            batch.gather(judges, settings);
            batch.declare(learning.assess(graph, nodes, settings.seed, None));
            batch
        })
    }

    fn settle(&mut self) -> Vec<Exact> {
        self.fingerprints.settle(&self.graph);
        let of_kind = |kind| {
            let nodes = self.graph.members(kind, |_| true);
            let values = self.fingerprints.values(&self.graph, &nodes);
            let keys: Arc<[Keys]> = values.iter().map(keys).collect();
            let sample = sample_by_value(&nodes, &keys, FINAL_SAMPLE, self.settings.seed);
            Exact { kind, nodes, values, keys, sample }
        };
        self.graph.kinds().all().map(of_kind).collect()
    }
}
