//! Percentiles within a population.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use fearless_simd_macros::simd;

use crate::table::{Block, LANES, numbers};

/// The distribution of one column over a population. A look-up reads one [`Block`] for each factor of 16 in its size.
#[derive(Clone, Debug)]
pub struct Ranking {
    /// The distinct values in order, then infinities.
    values: Vec<Block>,
    /// The last of each block of `values`, then the last of each block of those, and so on to a single block.
    index: Vec<Vec<Block>>,
    /// For each value and the first infinity, the rank of anything in the gap below it, and its own mid-rank.
    ranks: Vec<[f32; 2]>,
}

fn into_blocks(values: &[f32]) -> Vec<Block> {
    let block = |values: &[f32]| Block(std::array::from_fn(|lane| values.get(lane).copied().unwrap_or(f32::INFINITY)));
    values.chunks(LANES).map(block).collect()
}

impl Ranking {
    /// The distribution of `population`.
    pub fn new(population: impl Iterator<Item = f32>) -> Self {
        let mut population: Vec<f32> = population.collect();
        radsort::sort(&mut population);
        let (share, room) = ((population.len().max(1) as f64).recip(), population.len() + 1);
        let (mut values, mut ranks, mut below) = (Vec::with_capacity(room), Vec::with_capacity(room), 0.0);
        for ties in population.chunk_by(|a, b| a == b) {
            values.push(ties[0]);
            ranks.push([below, below + ties.len() as f64 / 2.0].map(|count| (count * share) as f32));
            below += ties.len() as f64;
        }
        values.push(f32::INFINITY);
        ranks.push([1.0; 2]);
        ranks.shrink_to_fit();
        drop(population);
        let (values, mut index) = (into_blocks(&values), Vec::new());
        while let below @ [_, _, ..] = &index.last().unwrap_or(&values)[..] {
            index.push(into_blocks(&below.iter().map(|block| block.0[LANES - 1]).collect::<Vec<_>>()));
        }
        Self { values, index, ranks }
    }

    /// The share of the population below `value`, counting half of those equal to it.
    pub fn rank(&self, value: f32) -> f32 {
        let mut values = [value];
        self.rank_all(&mut values);
        values[0]
    }

    /// The greatest value whose rank is at most `rank`, which must be in [0, 1).
    pub fn greatest_within(&self, rank: f32) -> f32 {
        let last = self.ranks.as_flattened().partition_point(|&other| other <= rank) - 1;
        let value = numbers(&self.values)[last / 2];
        if last % 2 == 1 { value } else { value.next_down() }
    }

    /// Replaces each value with its [`Self::rank`].
    pub fn rank_all(&self, values: &mut [f32]) {
        dispatch!(Level::new(), simd => rank_all(simd, self, values));
    }
}

#[simd]
fn rank_all<S: Simd>(simd: S, ranking: &Ranking, values: &mut [f32]) {
    // Searches advance together in groups, so that none waits for its own last step.
    for group in values.chunks_mut(LANES) {
        let mut places = [0; LANES];
        for level in ranking.index.iter().rev().chain([&ranking.values]) {
            for (place, &value) in places.iter_mut().zip(&*group) {
                let below = f32x16::load_array_ref(simd, &level[*place].0).simd_lt(value);
                *place = *place * LANES + below.to_bitmask().count_ones() as usize;
            }
        }
        for (value, place) in group.iter_mut().zip(places) {
            *value = ranking.ranks[place][usize::from(numbers(&ranking.values)[place] == *value)];
        }
    }
}

#[test]
fn ranks_count_half_of_the_ties() {
    for size in (1..40).chain([300, 5000]) {
        let population: Vec<f32> = (0..size)
            .map(|index| (index * index % 23 - 9) as f32 + (index / 40) as f32 / 256.0)
            .chain([-0.0])
            .collect();
        let count = |test: &dyn Fn(f32) -> bool| population.iter().filter(|&&other| test(other)).count() as f32;
        let values: Vec<f32> = (-22..32).map(|half| half as f32 / 2.0).collect();
        let mut ranks = values.clone();
        Ranking::new(population.iter().copied()).rank_all(&mut ranks);
        for (value, rank) in values.into_iter().zip(ranks) {
            let expected = (count(&|other| other < value) + count(&|other| other == value) / 2.0) / (size + 1) as f32;
            assert!((rank - expected).abs() < 1e-6, "{value} among {population:?}");
        }
    }
}

#[test]
fn a_cut_in_ranks_and_its_cut_in_values_agree() {
    let ranking = Ranking::new([1.0, 1.0, 1.0, 2.0, 5.0, 5.0, 9.0].into_iter());
    for cut in (0..100).map(|percent| percent as f32 / 100.0) {
        for value in (0..22).map(|half| half as f32 / 2.0) {
            assert_eq!(ranking.rank(value) <= cut, value <= ranking.greatest_within(cut), "{value} at {cut}");
        }
    }
}
