//! The rows that trees learn from, as ranks.

use crate::fingerprint::Ranking;
use crate::fingerprint::column::SHARING;
use crate::score::Reference;
use crate::score::outlier::RAREST;
use crate::table::{Block, LANES, numbers_mut};

/// The anomalous support, then the normal support, then the typical nodes, then the active ones.
///
/// Cuts are drawn between ranks, so no column's scale or skew matters. What sets a ring apart from a household lies in the
/// last few ranks of the columns about shared things, so there each halving of the upper tail gets as many cuts.
pub(super) struct Examples<'a> {
    pub reference: &'a Reference,
    /// One per column.
    rankings: Vec<Ranking>,
    ranks: Vec<Block>,
    pub blocks: usize,
    /// 1 for a column that waits for its turn at a split, and 0 for one that is tried at every split.
    pub waits: Vec<Block>,
}

fn is_about_sharing(reference: &Reference, place: usize) -> bool {
    SHARING.contains(&reference.columns.at(place))
}

impl<'a> Examples<'a> {
    pub fn new(reference: &'a Reference) -> Self {
        let classes = [&reference.anomalous, &reference.normal, &reference.typical.rows, &reference.active.rows];
        let (count, width) = (classes.iter().map(|rows| rows.len()).sum::<usize>(), reference.anomalous.width());
        let blocks = width.div_ceil(LANES);
        let mut ranks = vec![Block::default(); count * blocks];
        let rank_column = |column: usize| {
            let mut values: Vec<f32> = classes.iter().flat_map(|rows| rows.column(column)).collect();
            let ranking = Ranking::new(values[classes[0].len() + classes[1].len()..].iter().copied());
            ranking.rank_all(&mut values);
            if is_about_sharing(reference, column) {
                values.iter_mut().for_each(|rank| *rank = (1.0 - *rank).max(RAREST).log(RAREST));
            }
            let places = numbers_mut(&mut ranks)[column..].iter_mut().step_by(blocks * LANES);
            places.zip(values).for_each(|(place, rank)| *place = rank);
            ranking
        };
        let rankings = (0..width).map(rank_column).collect();
        let waits =
            |block| Block(std::array::from_fn(|lane| f32::from(!is_about_sharing(reference, block * LANES + lane))));
        Self { reference, rankings, ranks, blocks, waits: (0..blocks).map(waits).collect() }
    }

    /// The greatest raw value of a column that is within a cut between its ranks.
    pub fn value(&self, column: usize, cut: f32) -> f32 {
        let rank = if is_about_sharing(self.reference, column) { 1.0 - RAREST.powf(cut) } else { cut };
        self.rankings[column].greatest_within(rank)
    }

    /// One block of an example's ranks.
    #[inline(always)]
    pub fn block(&self, example: u32, block: usize) -> &Block {
        &self.ranks[example as usize * self.blocks + block]
    }
}
