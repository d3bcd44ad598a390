//! The live nodes that others are ranked against.

use std::sync::Arc;

use super::Settings;
use crate::fingerprint::{Fingerprints, Keys, keys, sample_of_kind};
use crate::graph::{Graph, Node};

/// A sample this large misplaces a rank by about a third of a percentile point.
const SAMPLE: usize = 8192;
/// The nodes in a [`draw`].
const TYPICAL: usize = 512;
const ACTIVE: usize = 256;
/// Even at a tolerance of 0, the sample is read no more often than at this one.
const LEAST_TOLERANCE: f64 = 0.004;
/// The changes that each move ranks by about a point at the default tolerance, as multiples of the tolerance: in the
/// graph's size, in the angle of its centre, and in the share of its records that have been replaced.
const GROWTH: f64 = 0.5;
const TURN: f64 = 0.4;
const TURNOVER: f64 = 8.0;

/// Live nodes of one kind.
#[derive(Default)]
pub(super) struct Sample {
    /// Some of them may have left the window since.
    pub nodes: Vec<Node>,
    pub keys: Arc<[Keys]>,
    /// How many there were to pick from.
    members: usize,
}

/// A sample of each kind, read again from the running sums whenever the graph has changed enough to move ranks.
#[derive(Default)]
pub(super) struct Population {
    pub samples: Vec<Sample>,
    /// The graph's [`sizes`] when all the samples were read.
    sizes: [f64; 4],
    /// Records applied and expired since.
    turnover: usize,
}

/// Nodes, events, edges, and triangles with the edges, which keeps the first few from counting for much.
fn sizes(graph: &Graph) -> [f64; 4] {
    let edges = graph.edge_count() as f64;
    [graph.node_count() as f64, graph.totals().live_events as f64, edges, edges + graph.triangle_count() as f64]
}

impl Population {
    /// Follows the graph's last tick. `is_rescaled` says that values read before it mean nothing now.
    pub fn update(&mut self, graph: &Graph, fingerprints: &mut Fingerprints, settings: &Settings, is_rescaled: bool) {
        let (sizes, limit) = (sizes(graph), settings.tolerance.max(LEAST_TOLERANCE));
        self.turnover += graph.changes().records + graph.changes().expired;
        let is_due = is_rescaled
            || sizes.iter().zip(self.sizes).any(|(now, then)| (now - then).abs() > GROWTH * limit * then)
            || self.turnover as f64 > TURNOVER * limit * sizes[0].max(sizes[1])
            || fingerprints.centre_drift() > TURN * limit;
        if is_due || settings.tolerance == 0.0 {
            fingerprints.recentre();
        }
        if is_due {
            (self.sizes, self.turnover) = (sizes, 0);
        }
        self.samples.resize_with(graph.kinds().all().len(), Sample::default);
        for (kind, sample) in self.samples.iter_mut().enumerate() {
            let members = graph.kinds().count(kind);
            if is_due || members.abs_diff(sample.members) as f64 > GROWTH * limit * sample.members as f64 {
                let nodes = sample_of_kind(graph, kind, SAMPLE, settings.seed);
                *sample =
                    Sample { keys: fingerprints.values(graph, &nodes).iter().map(keys).collect(), nodes, members };
            }
        }
    }
}

/// The nodes that a detector takes as normal, from a `sample` of nodes with their tickets: typical ones, then active.
///
/// Most nodes are quiet. Without a draw weighted by degree, a detector would learn that any busy node is anomalous.
pub(super) fn draw(graph: &Graph, sample: &[(Node, u32)]) -> [Vec<(Node, u32)>; 2] {
    let degrees = graph.degrees(&Vec::from_iter(sample.iter().map(|&(node, _)| node)));
    let weigh = |((&(node, ticket), degree), turn): ((&(Node, u32), u32), u32)| {
        ((turn as f32 / degree.max(1) as f32).to_bits(), turn, (node, !ticket))
    };
    let mut weighted: Vec<_> = sample.iter().zip(degrees).zip(1..).map(weigh).collect();
    let count = ACTIVE.min(sample.len() / 4);
    if count > 0 {
        weighted.select_nth_unstable(count);
    }
    weighted[..count].sort_unstable();
    [sample[..TYPICAL.min(sample.len())].to_vec(), weighted[..count].iter().map(|&(.., drawn)| drawn).collect()]
}
