//! What moved a score, found by putting typical values in the place of a node's own.

use compact_str::CompactString;

use super::sentences::plural;
use crate::fingerprint::{KEY_COLUMNS, Ranking, Rows};
use crate::score::declare::{self, Balance};
use crate::score::{Error, Model, Reference};

/// The most columns that are named, and the most confirmed nodes that are listed as similar.
const REASONS: usize = 3;
const SIMILAR: usize = 3;
/// A column that moves the score by less than this share of what the first does is not worth naming.
const SLIGHT: f32 = 0.1;

/// What the nodes of a population are like, column by column.
pub struct Typical {
    /// Each column's median.
    pub row: Vec<f32>,
    rankings: Vec<Ranking>,
    /// The least share of the population that a rank can tell.
    resolution: f32,
}

impl Typical {
    /// For the nodes in `population`.
    pub fn of(population: &Rows) -> Self {
        let median = |column| {
            let mut values: Vec<f32> = population.column(column).collect();
            values.sort_unstable_by(f32::total_cmp);
            values.get(values.len() / 2).copied().unwrap_or_default()
        };
        let columns = 0..population.width();
        Self {
            row: columns.clone().map(median).collect(),
            rankings: columns.map(|column| Ranking::new(population.column(column))).collect(),
            resolution: (population.len() as f32 + 1.0).recip(),
        }
    }

    /// The share of the population below a value, and the share above it.
    pub fn shares(&self, column: usize, value: f32) -> [f32; 2] {
        let rank = |value| self.rankings[column].rank(value);
        [rank(value.next_down()), 1.0 - rank(value.next_up())].map(|share| share * (1.0 - self.resolution))
    }

    /// The anomalous support whose ranks are nearest to those of `row`, the nearest first.
    pub fn similar(&self, row: &[f32], reference: &Reference) -> Vec<CompactString> {
        let mut distances = vec![0.0; reference.anomalous.len()];
        for (column, ranking) in self.rankings.iter().enumerate() {
            let (mut ranks, own): (Vec<_>, _) =
                (reference.anomalous.column(column).collect(), ranking.rank(row[column]));
            ranking.rank_all(&mut ranks);
            distances.iter_mut().zip(ranks).for_each(|(distance, rank)| *distance += (rank - own).abs());
        }
        let mut nearest: Vec<_> = distances.into_iter().zip(&reference.names[1]).collect();
        nearest.sort_by(|a, b| a.0.total_cmp(&b.0));
        nearest.into_iter().take(SIMILAR).map(|(_, name)| name.clone()).collect()
    }
}

/// The columns whose typical values would lower the score most, each with by how much. `ranks` are those of its keys.
pub fn weigh_columns(
    model: &mut Model,
    row: &[f32],
    ranks: [f32; KEY_COLUMNS],
    typical: &Typical,
) -> Result<Vec<(usize, f32)>, Error> {
    // A variant for each column, and then the row as it is.
    let (mut variants, mut variant) = (Rows::new(row.len()), row.to_vec());
    for column in 0..row.len() {
        variant[column] = typical.row[column];
        variants.push(&variant);
        variant[column] = row[column];
    }
    variants.push(row);
    let ranks: [Vec<f32>; KEY_COLUMNS] = std::array::from_fn(|key| {
        let usual = typical.rankings[key].rank(typical.row[key]);
        (0..variants.len()).map(|column| if column == key { usual } else { ranks[key] }).collect()
    });
    let mut scores = vec![0.0; variants.len()];
    model.score(&variants, ranks.each_ref().map(Vec::as_slice), &mut scores)?;

    let falls = scores.iter().map(|score| scores[row.len()] - score).enumerate();
    let mut falls: Vec<_> = falls.filter(|&(_, fall)| fall > 0.0).collect();
    falls.sort_by(|a, b| b.1.total_cmp(&a.1));
    falls.truncate(falls.iter().take(REASONS).take_while(|(_, fall)| *fall >= SLIGHT * falls[0].1).count());
    Ok(falls)
}

/// The name and the sentence of each part that raised a score of DECLARE's above the usual, the weightiest first.
pub fn declared_reasons(rounds: &[f32], balance: Balance, kind: &str) -> Vec<(String, String)> {
    const PARTS: [(&str, &str); declare::PARTS] = [
        ("GCN contrast", "fits its counterparties worse"),
        ("transformer contrast", "fits its wider neighbourhood worse"),
        ("structure error", "has more unexpected dealings among its counterparties"),
        ("attribute error", "behaves less as its counterparties predict"),
    ];
    let mut parts: Vec<_> = declare::standing(rounds, balance).into_iter().zip(PARTS).collect();
    parts.sort_by(|a, b| b.0.0.total_cmp(&a.0.0));
    let sentence = |((_, rank), (name, phrase)): ((f32, f32), (&str, &str))| {
        (rank > 0.5).then(|| (name.into(), format!("{phrase} than {:.1}% of {}", 100.0 * rank, plural(kind))))
    };
    parts.into_iter().filter(|((weight, _), _)| *weight > 0.0).filter_map(sentence).take(REASONS).collect()
}
