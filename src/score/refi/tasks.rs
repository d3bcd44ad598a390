//! Generated few-shot tasks: all that the model is trained on.

use std::array::from_fn;
use std::ops::Range;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::Ranks;
use super::model::RANKS;

/// The nodes that ranks are taken against.
const POPULATION: usize = 1024;
const QUERIES: usize = 96;
const DEGREE: usize = 3;
const CLUSTERING: usize = 4;

type Values = [f32; RANKS];

/// Nodes of both classes, the normal ones first.
pub struct Nodes {
    pub ranks: Vec<Ranks>,
    pub normals: usize,
}

/// A support set and queries from one made-up graph.
pub struct Task {
    pub support: Nodes,
    pub queries: Nodes,
}

impl Task {
    pub fn draw(rng: &mut impl Rng) -> Self {
        let world = World::draw(rng);
        let (normals, anomalies) = match rng.random_range(0..10) {
            0..6 => (50, 50),
            6..8 => (rng.random_range(5..30), rng.random_range(5..30)),
            _ => (rng.random_range(30..80), rng.random_range(2..30)),
        };
        // A vote's prior is the support set's mix of classes, so the queries keep near that mix.
        let anomalous_queries = (QUERIES * anomalies / (normals + anomalies)).clamp(QUERIES / 8, QUERIES * 3 / 4);
        // A support set's normals are often unlabelled nodes, and so now and then anomalous.
        let impurity = if rng.random_bool(0.5) { world.prevalence } else { 0.0 };
        let population: Vec<Values> = (0..POPULATION).map(|_| world.node(world.prevalence, rng)).collect();
        let mut nodes = |normals: usize, anomalies: usize, impurity: f64| {
            let chances = (0..normals + anomalies).map(|index| if index < normals { impurity } else { 1.0 });
            Nodes { ranks: chances.map(|chance| mid_ranks(world.node(chance, rng), &population)).collect(), normals }
        };
        let support = nodes(normals, anomalies, impurity);
        Self { support, queries: nodes(QUERIES - anomalous_queries, anomalous_queries, 0.0) }
    }
}

/// How the five values are spread over one graph's nodes.
struct World {
    normal: Vec<Cluster>,
    anomalous: Vec<Cluster>,
    /// The share of nodes that are anomalous.
    prevalence: f64,
    /// The share of those that look just like normal nodes.
    hidden: f64,
    /// The mean and spread of the logarithm of the degree.
    log_degree: (f32, f32),
    /// Where each column is cut off, so that the values beyond tie.
    limits: [Range<f32>; RANKS],
}

impl World {
    fn draw(rng: &mut impl Rng) -> Self {
        let base = Cluster::correlated(rng);
        let normal: Vec<_> = (0..rng.random_range(1..=3)).map(|_| base.moved(1.0, 0.0..0.9, 0.6..1.1, rng)).collect();
        let distance = rng.random_range(0.6..3.0);
        let anomalous = (0..rng.random_range(1..=3))
            .map(|_| {
                let columns = rng.random_range(0.15..0.7);
                any(&normal, rng).moved(columns, 0.4 * distance..1.3 * distance, 0.3..1.3, rng)
            })
            .collect();
        let limits = from_fn(|column| {
            let (floored, capped) = if column == CLUSTERING { (0.8, 0.4) } else { (0.1, 0.05) };
            let low = if rng.random_bool(floored) { rng.random_range(-2.0..0.8) } else { f32::MIN };
            low..if rng.random_bool(capped) { rng.random_range(1.0..2.5) } else { f32::MAX }
        });
        Self {
            normal,
            anomalous,
            prevalence: rng.random_range(0.005..0.1),
            hidden: rng.random_range(-0.3..0.3_f64).max(0.0),
            log_degree: (rng.random_range(0.3..4.0), rng.random_range(0.5..1.3)),
            limits,
        }
    }

    /// The values of a node that has this chance of being anomalous.
    fn node(&self, chance: f64, rng: &mut impl Rng) -> Values {
        let clusters = if rng.random_bool(chance * (1.0 - self.hidden)) { &self.anomalous } else { &self.normal };
        let point = any(clusters, rng).point(rng);
        let mut values: Values = from_fn(|at| point[at].clamp(self.limits[at].start, self.limits[at].end));
        values[DEGREE] = (self.log_degree.0 + self.log_degree.1 * values[DEGREE]).exp().ceil();
        if values[DEGREE] < 2.0 {
            values[CLUSTERING] = self.limits[CLUSTERING].start;
        }
        values
    }
}

/// A Gaussian with correlated columns.
struct Cluster {
    centre: Values,
    /// Each column's weights on five independent factors.
    loadings: [Values; RANKS],
}

impl Cluster {
    /// Centred on zero, with unit variances.
    fn correlated(rng: &mut impl Rng) -> Self {
        let coupling = rng.random_range(0.1..1.2);
        let loadings = from_fn(|column| {
            let mut row = gaussians(rng).map(|weight| weight * coupling);
            row[column] += 1.0;
            let length = dot(row, row).sqrt();
            row.map(|weight| weight / length)
        });
        Self { centre: [0.0; RANKS], loadings }
    }

    /// A copy with a share of its columns, and at least one, shifted either way and stretched.
    fn moved(&self, share: f64, shift: Range<f32>, stretch: Range<f32>, rng: &mut impl Rng) -> Self {
        let Self { mut centre, mut loadings } = *self;
        let certain = rng.random_range(0..RANKS);
        for column in 0..RANKS {
            if column == certain || rng.random_bool(share) {
                centre[column] += rng.random_range(shift.clone()) * if rng.random() { 1.0 } else { -1.0 };
                let stretch = rng.random_range(stretch.clone());
                let twist = gaussians(rng);
                loadings[column] = from_fn(|factor| stretch * (loadings[column][factor] + 0.2 * twist[factor]));
            }
        }
        Self { centre, loadings }
    }

    fn point(&self, rng: &mut impl Rng) -> Values {
        let factors = gaussians(rng);
        from_fn(|column| self.centre[column] + dot(self.loadings[column], factors))
    }
}

fn mid_ranks(values: Values, population: &[Values]) -> Ranks {
    from_fn(|at| {
        let halves =
            population.iter().map(|other| u32::from(other[at] < values[at]) + u32::from(other[at] <= values[at]));
        halves.sum::<u32>() as f32 / (2 * population.len()) as f32
    })
}

fn any<'a>(clusters: &'a [Cluster], rng: &mut impl Rng) -> &'a Cluster {
    clusters.choose(rng).expect("each class has a cluster")
}

fn gaussians(rng: &mut impl Rng) -> Values {
    from_fn(|_| rng.sample(StandardNormal))
}

fn dot(left: Values, right: Values) -> f32 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
