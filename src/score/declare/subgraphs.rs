//! Small subgraphs around nodes, by random walk with restart, in the graph and in its diffusion.

use std::array::from_fn;
use std::sync::Arc;

use foldhash::HashMap;
use rand::{Rng, RngExt};

use super::diffusion::Pusher;
use super::features::Sparse;
use super::network::Network;
use crate::graph::Node;

/// The nodes in a subgraph, its target first.
pub(super) const SIZE: usize = 4;
const RESTART: f64 = 0.9;
/// A walk that has not found enough nodes in this many steps repeats the last, which for a lone node is itself.
const MOST_STEPS: usize = 48;
/// The odds of an edge between two companions of a node: this much however small they are, and this many times the
/// product of their degrees over the edges. Two nodes taken at random would have a half.
const LEAST_ODDS: f32 = 0.03;
const CLOSENESS: f32 = 2.0;
const CUT_OFF: f32 = 2e-3;
/// The entries kept of each row of the diffusion, and the rows remembered.
const ROW_ENTRIES: usize = 32;
const MOST_ROWS: usize = 1 << 18;

pub(super) type Square = [[f32; SIZE]; SIZE];
/// The target linked to every other member, and no other links.
pub(super) const STAR: Square = [[1., 1., 1., 1.], [1., 1., 0., 0.], [1., 0., 1., 0.], [1., 0., 0., 1.]];

/// One view's subgraphs.
#[derive(Default)]
pub(super) struct View {
    /// Each member's row in [`Subgraphs::features`]. The target is masked, so its row is the first, of zeros.
    pub members: Vec<[u32; SIZE]>,
    /// The weights among the members, each with a loop to itself.
    pub weights: Vec<Square>,
    /// The graph's own edges among them, and the loops.
    pub links: Vec<Square>,
    /// The logit of each such edge, going by degrees alone.
    pub priors: Vec<Square>,
}

/// Weights divided on both sides by the roots of their sums.
pub(super) fn normalised(weights: &Square) -> Square {
    let gains = weights.map(|row| row.iter().sum::<f32>().sqrt().recip());
    from_fn(|a| from_fn(|b| gains[a] * weights[a][b] * gains[b]))
}

/// For each of some targets, a subgraph for each round in each view.
pub(super) struct Subgraphs {
    /// A row of zeros, and then a row for each node met.
    pub features: Arc<Sparse>,
    /// The targets' rows.
    pub targets: Vec<u32>,
    /// Their features, to be rebuilt.
    pub whole_targets: Arc<Sparse>,
    pub rounds: usize,
    /// The graph itself, then its diffusion.
    pub views: [View; 2],
}

/// Draws subgraphs, and remembers the rows of the diffusion that it has needed.
pub(super) struct Sampler<'a, N> {
    network: &'a N,
    width: usize,
    pusher: Pusher,
    rows: HashMap<Node, Box<[(Node, f32)]>>,
}

impl<'a, N: Network> Sampler<'a, N> {
    /// For a network whose features have `width` columns.
    pub fn new(network: &'a N, width: usize) -> Self {
        Self { network, width, pusher: Pusher::default(), rows: HashMap::default() }
    }

    /// Each target comes with its own random numbers, so that its subgraphs do not depend on the others.
    pub fn draw(&mut self, targets: impl Iterator<Item = (Node, impl Rng)>, rounds: usize) -> Subgraphs {
        if self.rows.len() > MOST_ROWS {
            self.rows.clear();
        }
        let (network, mut features, mut places) = (self.network, Sparse::new(self.width), HashMap::default());
        features.push(std::iter::empty());
        let mut place = |node: Node| {
            *places.entry(node).or_insert_with(|| {
                network.describe(node, &mut features);
                features.len() as u32 - 1
            })
        };
        let (mut own_rows, mut views) = (Vec::new(), <[View; 2]>::default());
        for (target, mut rng) in targets {
            own_rows.push(place(target));
            for _ in 0..rounds {
                for (view, (members, weights)) in views.iter_mut().zip(self.draw_both(target, &mut rng)) {
                    view.members.push(from_fn(|index| if index == 0 { 0 } else { place(members[index]) }));
                    view.weights.push(weights);
                    view.links.push(links(network, members));
                    view.priors.push(priors(network, members));
                }
            }
        }
        Subgraphs {
            whole_targets: features.select(&own_rows),
            features: features.into(),
            targets: own_rows,
            rounds,
            views,
        }
    }

    fn draw_both(&mut self, target: Node, rng: &mut impl Rng) -> [([Node; SIZE], Square); 2] {
        let network = self.network;
        let near = walk(target, rng, |node, rng| {
            let degree = network.degree(node);
            (degree > 0).then(|| network.neighbour(node, rng.random_range(0..degree)))
        });
        let far = walk(target, rng, |node, rng| {
            let mut others = self.row(node).iter().filter(|&&(other, _)| other != node);
            let mut left = rng.random::<f32>() * others.clone().map(|(_, weight)| weight).sum::<f32>();
            let is_drawn = |&&(_, weight): &&(Node, f32)| {
                left -= weight;
                left <= 0.0
            };
            others.find(is_drawn).map(|&(other, _)| other)
        });
        let mut entry = |from: Node, to: Node| self.row(from).iter().find(|it| it.0 == to).map_or(0.0, |it| it.1);
        let diffused = symmetric(|a, b| entry(far[a], far[b]).max(entry(far[b], far[a])));
        [(near, links(network, near)), (far, diffused)]
    }

    fn row(&mut self, node: Node) -> &[(Node, f32)] {
        self.rows.entry(node).or_insert_with(|| {
            let row = self.pusher.row(self.network, node, CUT_OFF).into_iter().enumerate();
            row.filter(|&(rank, (other, _))| rank < ROW_ENTRIES || other == node).map(|(_, entry)| entry).collect()
        })
    }
}

/// The target and the first other nodes that a walk from it meets.
fn walk<R: Rng>(target: Node, rng: &mut R, mut step: impl FnMut(Node, &mut R) -> Option<Node>) -> [Node; SIZE] {
    let (mut members, mut found, mut at) = ([target; SIZE], 1, target);
    for _ in 0..MOST_STEPS {
        let Some(next) = step(at, rng).filter(|_| found < SIZE) else { break };
        if !members.contains(&next) {
            members[found] = next;
            found += 1;
        }
        at = if rng.random_bool(RESTART) { target } else { next };
    }
    from_fn(|index| members[if index < found { index } else { found - 1 }])
}

fn links(network: &impl Network, members: [Node; SIZE]) -> Square {
    symmetric(|a, b| f32::from(a == b || network.are_linked(members[a], members[b])))
}

/// Hubs are linked to each other as a matter of course.
fn priors(network: &impl Network, members: [Node; SIZE]) -> Square {
    let degrees = members.map(|member| network.degree(member) as f32);
    symmetric(|a, b| (LEAST_ODDS + CLOSENESS * degrees[a] * degrees[b] / network.edge_count().max(1) as f32).ln())
}

fn symmetric(mut weight: impl FnMut(usize, usize) -> f32) -> Square {
    let mut square = Square::default();
    for (a, b) in (0..SIZE).flat_map(|a| (a..SIZE).map(move |b| (a, b))) {
        square[a][b] = weight(a, b);
        square[b][a] = square[a][b];
    }
    square
}
