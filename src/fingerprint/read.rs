//! Reading many nodes' fingerprints, on every thread.

use bytemuck::Zeroable;
use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use super::profile::{self, LIKENESSES};
use super::vector::{Halves, with_scratch};
use super::visits::{TASK_NODES, Visits};
use super::{Fingerprints, KEY_COLUMNS, Rows, Values, keys, values};
use crate::graph::{Graph, Node};
use crate::parallel;
use crate::table::{Block, fetched};

/// A node is read from an even sample of its neighbours if it has over this many, divided by the tolerance.
const SAMPLED_NEIGHBOURS: f64 = 8.0;
/// A cluster reads the values of this many nodes at a time.
const ROUND_NODES: usize = 8192;

impl Fingerprints {
    /// The columns in a row.
    pub fn width(&self) -> usize {
        KEY_COLUMNS + if self.is_wide { self.shards[0].profiles.columns() } else { 0 }
    }

    /// The five values of each node. In a cluster, all processes must list the same ones.
    pub fn values(&self, graph: &Graph, nodes: &[Node]) -> Vec<Values> {
        if !graph.peers().is_alone() {
            let read = |nodes| graph.peers().collect(nodes, 1, |own| self.read_across(graph, own, None));
            let mut values = Vec::with_capacity(nodes.len());
            values.extend(nodes.chunks(ROUND_NODES).flat_map(read));
            return values;
        }
        let mut values = vec![Values::default(); nodes.len()];
        parallel::each(nodes.chunks(TASK_NODES).zip(values.chunks_mut(TASK_NODES)), nodes.len(), |(nodes, values)| {
            let visits = self.visits(graph, nodes);
            dispatch!(Level::new(), simd => read_values(simd, self, graph, &visits, values));
        });
        values
    }

    /// Appends the five values and the row of each node. In a cluster, each process lists some of its own.
    pub fn read(&self, graph: &Graph, nodes: &[Node], values: &mut Vec<Values>, rows: &mut Rows) {
        if !graph.peers().is_alone() {
            return values.extend(self.read_across(graph, nodes, Some(rows)));
        }
        let start = values.len();
        parallel::append_zeros(values, nodes.len());
        let outputs = values[start..].chunks_mut(TASK_NODES).zip(rows.extend(nodes.len(), TASK_NODES));
        parallel::each(nodes.chunks(TASK_NODES).zip(outputs), nodes.len(), |(nodes, (values, rows))| {
            let visits = self.visits(graph, nodes);
            dispatch!(Level::new(), simd => read_values(simd, self, graph, &visits, values));
            dispatch!(Level::new(), simd => read_rows(simd, self, graph, &visits, values, rows));
        });
    }

    /// The same where their `values` are known.
    pub fn read_rows(&self, graph: &Graph, nodes: &[Node], values: &[Values], rows: &mut Rows) {
        if !graph.peers().is_alone() {
            return self.read(graph, nodes, &mut Vec::new(), rows);
        }
        let inputs = nodes.chunks(TASK_NODES).zip(values.chunks(TASK_NODES));
        parallel::each(inputs.zip(rows.extend(nodes.len(), TASK_NODES)), nodes.len(), |((nodes, values), rows)| {
            let visits = self.visits(graph, nodes);
            dispatch!(Level::new(), simd => read_rows(simd, self, graph, &visits, values, rows));
        });
    }

    /// The row of each node. In a cluster, all processes must list the same ones.
    pub fn rows(&self, graph: &Graph, nodes: &[Node]) -> Rows {
        let read = |own: &[Node]| {
            let mut rows = Rows::new(self.width());
            self.read(graph, own, &mut Vec::new(), &mut rows);
            rows.into_flattened()
        };
        Rows::of(
            if nodes.is_empty() { Vec::new() } else { graph.peers().collect(nodes, self.width(), read) },
            self.width(),
        )
    }

    /// The most neighbours that a node is read from.
    pub(super) fn most_visits(&self) -> usize {
        (if self.is_settled { f64::INFINITY } else { SAMPLED_NEIGHBOURS / self.tolerance }) as usize
    }

    fn visits(&self, graph: &Graph, nodes: &[Node]) -> Visits {
        Visits::new(graph, nodes, self.most_visits())
    }
}

#[simd]
fn read_values<S: Simd>(simd: S, from: &Fingerprints, graph: &Graph, visits: &Visits, output: &mut [Values]) {
    with_scratch!(scratch: [Halves; from.centre.len()], 1 => {
        let width = scratch.len();
        let mut walk = visits.walk(#[inline(always)] |node| fetched(from.sums(node, width)));
        for (&count, output) in visits.counts.iter().zip(output) {
            let (vertex, own) = (graph.vertex(walk.node()), walk.step());
            let around = values::around(simd, own, &mut walk, count, scratch);
            *output = values::values(simd, from, (vertex, own), around, scratch);
        }
    });
}

#[simd]
fn read_rows<S: Simd>(
    simd: S,
    from: &Fingerprints,
    graph: &Graph,
    visits: &Visits,
    values: &[Values],
    rows: &mut [f32],
) {
    let row_width = from.width();
    for (values, row) in values.iter().zip(rows.chunks_exact_mut(row_width)) {
        row[..KEY_COLUMNS].copy_from_slice(&keys(values));
    }
    if !from.is_wide {
        return;
    }
    with_scratch!(sums: [Halves; from.shards[0].profiles.width()], 2 => {
        let width = sums.len();
        let mut walk = visits.walk(#[inline(always)] |node| fetched(from.profile(node, width)));
        for (&count, row) in visits.counts.iter().zip(rows.chunks_exact_mut(row_width)) {
            let (node, own) = (walk.node(), &walk.step()[..width]);
            from.published.prefetch(node);
            sums.fill(Halves::zeroed());
            for _ in 0..count {
                profile::accumulate(simd, &walk.step()[..width], sums);
            }
            write_wide(simd, from, own, sums, (count as f64, graph, node), row);
        }
    });
}

/// Writes the columns after the keys, given the `sums` of `count` of the node's neighbours' profiles.
#[inline(always)]
pub(super) fn write_wide<S: Simd>(
    simd: S,
    from: &Fingerprints,
    own: &[Block],
    sums: &[Halves],
    (count, graph, node): (f64, &Graph, Node),
    row: &mut [f32],
) {
    let (likenesses, rest) = row[KEY_COLUMNS..].split_at_mut(LIKENESSES);
    from.shards[0].profiles.write_columns(own, sums, (count, graph, node), rest);
    likenesses.copy_from_slice(&values::likenesses(simd, from, graph, node));
}
