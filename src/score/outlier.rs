//! A score that needs no labels: how many signs of fraud a node shows, and how rare each is.
//!
//! `docs/wide.md` lists the signs.

use crate::fingerprint::{Columns, Ranking, Rows, column};

/// The rarest that a sign is taken to be, which keeps one extreme value from deciding the score.
pub(super) const RAREST: f32 = 1.0 / 1024.0;
/// A node scores a half when its signs add up to this many deviations above the population's mean, and its log-odds
/// grow by the second number with each, which keeps these scores on about the scale of the trees'.
const MIDPOINT: f32 = 3.0;
const STEEPNESS: f32 = 0.75;
/// A hub has more neighbours than this many, and than this share of the population.
const HUB: f32 = 32.0;
const HUB_RANK: f32 = 0.99;

/// A way to be suspicious.
struct Sign {
    weight: f32,
    /// The last column that it reads. A sign is left out if the rows do not have that.
    last_column: usize,
    /// Takes a row, and the place of that column in it. More is more suspicious.
    measure: fn(&[f32], usize) -> f32,
}

macro_rules! high {
    ($column:expr, $weight:expr) => {
        Sign { weight: $weight, last_column: $column, measure: |row, place| row[place] }
    };
}

const SIGNS: [Sign; 12] = [
    // A closed group.
    high!(column::CLUSTERING, 1.0),
    high!(column::NEIGHBOURS_CLUSTERING, 1.0),
    high!(column::TRIANGLES, 0.5),
    // Unlike its neighbours, and in a neighbourhood drawn from all over the graph.
    Sign { weight: 1.0, last_column: column::ND, measure: |row, _| -row[column::ND] },
    high!(column::GD, 0.5),
    // The same few parties again and again, money that leaves as it came, and much done in little time.
    high!(column::REPEATS, 1.5),
    Sign { weight: 0.75, last_column: column::REPEATS, measure: |row, _| -(row[column::OUTGOING_MONEY] - 0.5).abs() },
    Sign { weight: 1.0, last_column: column::REPEATS, measure: haste },
    high!(column::ATTRIBUTES_LENGTH, 1.5),
    // More people on its devices and cards than a household has, and confirmed ones among them.
    high!(column::SHARERS, 3.0),
    high!(column::SHARERS_A_THING, 1.0),
    high!(column::CONFIRMED_SHARERS, 1.5),
];
/// What rare single attributes weigh, all together.
const ATTRIBUTES_WEIGHT: f32 = 2.0;

/// A short life counts once a node has a handful of payments, and more payments than that add nothing.
fn haste(row: &[f32], _: usize) -> f32 {
    let [payments, span] =
        [column::PAYMENTS, column::SPAN].map(|[incoming, outgoing]| row[incoming].max(row[outgoing]));
    12.0 * payments.min(1.8) - span
}

/// The population's distribution of each sign.
#[derive(Default)]
pub(super) struct Outliers {
    /// Of each listed attribute.
    attributes: Vec<Ranking>,
    /// Of each of [`Self::measures`].
    signs: Vec<Ranking>,
    columns: Columns,
    hub_degree: f32,
    mean: f32,
    gain: f32,
}

impl Outliers {
    pub fn fit(population: &Rows, columns: Columns) -> Self {
        let attributes = columns.attributes(population.width()).map(|column| Ranking::new(population.column(column)));
        let hub_degree =
            Ranking::new(population.column(column::DEGREE).chain([0.0])).greatest_within(HUB_RANK).max(HUB);
        let mut outliers = Self { attributes: attributes.collect(), columns, hub_degree, ..Self::default() };
        outliers.signs = outliers.measures(population).map(|(_, values)| Ranking::new(values.into_iter())).collect();

        let (sums, count) = (outliers.surprisals(population), population.len().max(1) as f32);
        let mean = sums.iter().sum::<f32>() / count;
        let deviation = (sums.iter().map(|sum| (sum - mean).powi(2)).sum::<f32>() / count).sqrt();
        Self { mean, gain: deviation.max(1.0).recip(), ..outliers }
    }

    /// Each row's score.
    pub fn score(&self, rows: &Rows) -> impl Iterator<Item = f32> {
        let deviations = self.surprisals(rows).into_iter().map(|sum| (sum - self.mean) * self.gain);
        deviations.map(|deviations| (1.0 + (STEEPNESS * (MIDPOINT - deviations)).exp()).recip())
    }

    /// The weight of each sign that the rows can show, and its measure for each.
    fn measures(&self, rows: &Rows) -> impl Iterator<Item = (f32, Vec<f32>)> {
        let signs = SIGNS.iter().filter_map(|sign| Some((sign, self.columns.place(sign.last_column, rows.width())?)));
        let attributes = (!self.attributes.is_empty()).then(|| (ATTRIBUTES_WEIGHT, self.rarities(rows)));
        signs
            .map(|(sign, place)| (sign.weight, rows.iter().map(|row| (sign.measure)(row, place)).collect()))
            .chain(attributes)
    }

    /// For each row, how rare its attributes are, at either end.
    fn rarities(&self, rows: &Rows) -> Vec<f32> {
        let mut sums = vec![0.0; rows.len()];
        for (column, ranking) in self.columns.attributes(rows.width()).zip(&self.attributes) {
            add_surprisals(&mut sums, rows.column(column).collect(), ranking, 1.0, |rank| rank.min(1.0 - rank));
        }
        sums
    }

    fn surprisals(&self, rows: &Rows) -> Vec<f32> {
        let mut sums = vec![0.0; rows.len()];
        for ((weight, values), ranking) in self.measures(rows).zip(&self.signs) {
            add_surprisals(&mut sums, values, ranking, weight, |rank| 1.0 - rank);
        }
        // A hub has so many dealings that it shows a little of every sign, and where most nodes show none that is rare.
        let damp = |(sum, degree): (&mut f32, f32)| *sum *= (self.hub_degree / degree).min(1.0).sqrt();
        sums.iter_mut().zip(rows.column(column::DEGREE)).for_each(damp);
        sums
    }
}

/// Adds the logarithm of how rare each value is. `tail` gives the share of the population that lies beyond a rank.
pub(super) fn add_surprisals(
    sums: &mut [f32],
    mut values: Vec<f32>,
    ranking: &Ranking,
    weight: f32,
    tail: impl Fn(f32) -> f32,
) {
    ranking.rank_all(&mut values);
    sums.iter_mut().zip(values).for_each(|(sum, rank)| *sum -= weight * tail(rank).max(RAREST).ln());
}
