//! The wide detector: shallow randomised trees over every column of the fingerprint. `docs/wide.md` describes it.

mod chain;
mod examples;
mod grow;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, u32x16};
use fearless_simd_macros::simd;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::examples::Examples;
use super::Reference;
use crate::fingerprint::Rows;
use crate::table::{Block, LANES};

const TREES: u64 = 64;
/// The blocks of rows that go through the trees together.
const TILE: usize = 4;
const TILE_ROWS: usize = TILE * LANES;
/// Rows to a task: enough to outweigh handing them to another thread.
const TASK_ROWS: usize = 16 * TILE_ROWS;

/// One split: a row at the place `from` whose `column` is above `cut` moves to the place `to`, and gains `gain`.
///
/// Other rows stay where they are. With no branch to take, any number of rows can take a step at once.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Step {
    column: u32,
    cut: f32,
    from: u32,
    to: u32,
    gain: f32,
}

/// The steps of a tree, parents first. Rows start at place 0, with the value `start`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Tree {
    start: f32,
    steps: Vec<Step>,
}

/// Trees whose cuts are raw values, so that scoring needs no ranks. A score is the mean of their values.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Forest {
    trees: Vec<Tree>,
}

impl Forest {
    pub fn fit(reference: &Reference, seed: u64) -> Self {
        let examples = Examples::new(reference);
        Self {
            trees: (0..TREES).map(|tree| grow::tree(&examples, seed.wrapping_mul(TREES).wrapping_add(tree))).collect(),
        }
    }

    /// How many trees there are, and how many splits in all.
    pub fn size(&self) -> [usize; 2] {
        [self.trees.len(), self.trees.iter().map(|tree| tree.steps.len()).sum()]
    }

    /// The sum of the trees' values for a row that takes no step.
    fn start(&self) -> f32 {
        self.trees.iter().map(|tree| tree.start).sum()
    }

    /// A comparison of place and one of value, their conjunction, an addition and two selections, for each step.
    #[cfg(test)]
    pub fn operations(&self) -> usize {
        6 * self.size()[1]
    }

    pub fn score(&self, rows: &Rows, scores: &mut [f32]) {
        let width = rows.width();
        let task = |(rows, scores)| dispatch!(Level::new(), simd => score(simd, self, rows, width, scores));
        if rows.len() <= TASK_ROWS {
            task((rows.as_flattened(), scores));
        } else {
            rows.as_flattened().par_chunks(TASK_ROWS * width).zip(scores.par_chunks_mut(TASK_ROWS)).for_each(task);
        }
    }
}

#[simd]
fn score<S: Simd>(simd: S, forest: &Forest, rows: &[f32], width: usize, scores: &mut [f32]) {
    let (trees, start) = (&forest.trees, forest.start());
    let mut columns = vec![[Block::default(); TILE]; width];
    for (rows, scores) in rows.chunks(TILE_ROWS * width).zip(scores.chunks_mut(TILE_ROWS)) {
        for (index, row) in rows.chunks_exact(width).enumerate().take(TILE_ROWS) {
            for (column, &value) in columns.iter_mut().zip(row) {
                column[index / LANES].0[index % LANES] = value;
            }
        }
        let mut sums = [f32x16::splat(simd, start); TILE];
        for tree in trees {
            let mut places = [u32x16::splat(simd, 0); TILE];
            for step in &tree.steps {
                let column = &columns[step.column as usize];
                for block in 0..TILE {
                    let values = f32x16::load_array_ref(simd, &column[block].0);
                    let moves = places[block].simd_eq(step.from) & values.simd_gt(step.cut);
                    places[block] = moves.select(u32x16::splat(simd, step.to), places[block]);
                    sums[block] = moves.select(sums[block] + step.gain, sums[block]);
                }
            }
        }
        for (scores, sums) in scores.chunks_mut(LANES).zip(sums) {
            let means = (sums / trees.len() as f32).clamp(0.0, 1.0);
            scores.copy_from_slice(&means.as_slice()[..scores.len()]);
        }
    }
}
