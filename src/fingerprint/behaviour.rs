//! What a node did in the window, as numbers that no currency unit changes.

use serde::{Deserialize, Serialize};

use crate::event::SECOND;
use crate::graph::{Graph, Node};
use crate::table::{Block, LANES};

/// The columns of [`behaviour`].
pub(super) const NAMES: [&str; LANES] = [
    "payments in",
    "payers",
    "total in",
    "time span in",
    "typical amount in",
    "spread of amounts in",
    "payments out",
    "payees",
    "total out",
    "time span out",
    "typical amount out",
    "spread of amounts out",
    "share of two-way counterparties",
    "share of payments that go out",
    "share of money that goes out",
    "payments per counterparty",
];

/// `part / whole`, or 0 where there is no whole.
fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// `ln(1 + size)`, without the cost of `ln_1p`, whose extra digits an `f32` would not keep.
#[inline(always)]
pub(super) fn damp(size: f64) -> f64 {
    if size < 1e-8 { size } else { (1.0 + size).ln() }
}

/// The amount against which others are measured.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unit {
    pub size: f64,
    log_size: f64,
}

impl Unit {
    pub fn from_log(log_size: f64) -> Self {
        Self { size: log_size.exp(), log_size }
    }
}

/// A node's counts, counterparties, amounts and timing, in and out. Sizes are on a logarithmic scale.
#[inline(always)]
pub(crate) fn behaviour(graph: &Graph, node: Node, unit: Unit) -> Block {
    let (vertex, flows) = (graph.vertex(node), graph.flows(node));
    let peers = [vertex.payers, vertex.payees - vertex.things].map(f64::from);
    let mut columns = [0.0; LANES];
    for side in (0..2).filter(|&side| flows[side].count > 0) {
        let flow = &flows[side];
        let (log_size, spread) = flow.log_size();
        let log_ratio = log_size - unit.log_size;
        let typical = if log_ratio > 30.0 { log_ratio } else { damp(log_ratio.exp()) };
        columns[6 * side..][..6].copy_from_slice(&[
            damp(f64::from(flow.count)),
            damp(peers[side]),
            damp((flow.total / unit.size).min(f64::MAX)),
            damp(flow.span() as f64 / SECOND as f64),
            flow.mean_sign() * typical,
            spread,
        ]);
    }
    let (events, degree) = (f64::from(graph.events(node)), vertex.degree() as f64 - f64::from(vertex.things));
    columns[12..].copy_from_slice(&[
        share(peers[0] + peers[1] - degree, degree),
        share(f64::from(flows[1].count), events),
        share(flows[1].total, graph.turnover(node)),
        share(events, peers[0] + peers[1]).max(1.0).ln(),
    ]);
    Block(columns.map(|column| column as f32))
}
