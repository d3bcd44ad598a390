//! The scales that turn behaviour into features.

use serde::{Deserialize, Serialize};

use super::behaviour::{Unit, behaviour};
use crate::graph::{Graph, Node};
use crate::table::{Block, LANES};

/// A column that varies less than this is constant.
const LEAST_DEVIATION: f64 = 1e-5;
/// Scales are near each other if they differ by less than this share of a unit or of a deviation.
const NEAR: f32 = 0.1;
/// The column that gives way to a constant feature; it follows from the counts before it.
const CONSTANT: usize = LANES - 1;

/// The unit of money, and each behaviour column's mean and deviation, as they stood when fitted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Scales {
    pub unit: Unit,
    means: [f32; LANES],
    gains: [f32; LANES],
}

impl Scales {
    pub fn fit(graph: &Graph, nodes: &[Node]) -> Self {
        let unit = Unit::from_log(graph.totals().typical_log_size());
        let read = |own: &[Node]| own.iter().map(|&node| behaviour(graph, node, unit)).collect();
        Self::of(unit, &graph.peers().collect(nodes, 1, read))
    }

    /// The scales of the nodes that behave so.
    pub fn of(unit: Unit, nodes: &[Block]) -> Self {
        let (mut sums, mut squares) = ([0.0; LANES], [0.0; LANES]);
        for behaviour in nodes {
            for (column, value) in behaviour.0.map(f64::from).into_iter().enumerate() {
                sums[column] += value;
                squares[column] += value * value;
            }
        }
        let count = nodes.len().max(1) as f64;
        let means = sums.map(|sum| sum / count);
        let gains = std::array::from_fn(|column| {
            let deviation = (squares[column] / count - means[column].powi(2)).sqrt();
            if deviation > LEAST_DEVIATION { deviation.recip() as f32 } else { 0.0 }
        });
        Self { unit, means: means.map(|mean| mean as f32), gains }
    }

    /// Whether `newer` is so close that bringing every node under it would gain nothing.
    pub fn resembles(&self, newer: &Self) -> bool {
        let is_near = |column: usize| {
            let (gain, shift) = (self.gains[column], newer.means[column] - self.means[column]);
            (shift * gain).abs() <= NEAR && (newer.gains[column] - gain).abs() <= NEAR * gain
        };
        (newer.unit.size / self.unit.size - 1.0).abs() <= NEAR.into() && (0..CONSTANT).all(is_near)
    }

    /// Standardised behaviour, with a constant: without one the centre of the graph would be near zero, and its
    /// direction noise.
    #[inline(always)]
    pub fn features(&self, behaviour: &Block) -> Block {
        let mut features =
            std::array::from_fn(|column| (behaviour.0[column] - self.means[column]) * self.gains[column]);
        features[CONSTANT] = 1.0;
        Block(features)
    }
}
