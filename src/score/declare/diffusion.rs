//! Rows of the diffused graph `S = ρ (I − (1 − ρ) Â)⁻¹`, each found by pushing outwards from its node.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::network::Network;
use crate::graph::Node;

/// ρ: the chance that a walk stops at each step.
pub(super) const TELEPORT: f32 = 0.15;

#[derive(Clone, Copy, Default)]
struct Mass {
    settled: f32,
    moving: f32,
    /// The node's degree, counting a loop to itself.
    ways: f32,
    is_queued: bool,
}

/// Scratch space for pushes.
#[derive(Default)]
pub(super) struct Pusher {
    masses: HashMap<Node, Mass>,
    queue: VecDeque<Node>,
}

impl Pusher {
    /// The entries of a node's row that are not negligible, the largest first.
    ///
    /// A node passes its mass on only while it has over `cut_off` for each neighbour, so a row costs at most
    /// `1 / (ρ cut_off)` visits whatever the size of the graph. A source too large for that spreads over an even sample.
    pub fn row(&mut self, network: &impl Network, source: Node, cut_off: f32) -> Vec<(Node, f32)> {
        let ways = |node| (network.degree(node) + 1) as f32;
        self.masses.insert(source, Mass { moving: 1.0, ways: ways(source), ..Mass::default() });
        self.queue.push_back(source);
        while let Some(node) = self.queue.pop_front() {
            let (mass, degree) = (self.masses.entry(node).or_default(), network.degree(node));
            let moving = std::mem::take(&mut mass.moving);
            (mass.settled, mass.is_queued) = (mass.settled + TELEPORT * moving, false);

            let share = (1.0 - TELEPORT) * moving / mass.ways;
            let reached = degree.min(cut_off.recip() as usize);
            let neighbours = (0..reached).map(|turn| network.neighbour(node, turn * degree / reached));
            for to in neighbours.chain([node]) {
                let mass = self.masses.entry(to).or_insert_with(|| Mass { ways: ways(to), ..Mass::default() });
                mass.moving += share;
                if mass.moving > cut_off * mass.ways && !std::mem::replace(&mut mass.is_queued, true) {
                    self.queue.push_back(to);
                }
            }
        }
        // Walks give the row of D⁻¹A's diffusion, and S is that between D^½ and D^-½.
        let entry = |(node, mass): (Node, Mass)| {
            (node, (mass.settled + TELEPORT * mass.moving) * (ways(source) / mass.ways).sqrt())
        };
        let mut row: Vec<_> = self.masses.drain().map(entry).collect();
        row.sort_unstable_by_key(|&(node, weight)| (!weight.to_bits(), node));
        row
    }
}
