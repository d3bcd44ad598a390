//! The working memory of the kernel, small enough to stay in a core's own cache.

use fearless_simd::Simd;

use super::lanes::Lanes;
use super::matrix::{Matrix, TILE};
use crate::score::refi::Ranks;
use crate::score::refi::model::{RANKS, WIDTH};

pub const PADDED_RANKS: usize = RANKS.next_multiple_of(TILE);

/// Up to [`LANES`](super::lanes::LANES) nodes on their way through the model, stored by column.
pub struct Block<S: Simd> {
    pub ranks: [Lanes<S>; PADDED_RANKS],
    pub state: [Lanes<S>; WIDTH],
    /// A layer's queries, keys and values, and later its hidden units.
    pub wide: [Lanes<S>; 3 * WIDTH],
}

impl<S: Simd> Block<S> {
    pub fn new(simd: S) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self { ranks: [zero; _], state: [zero; _], wide: [zero; _] }
    }

    /// Puts nodes into the first lanes. The other lanes keep what they held, and their results go unread.
    pub fn load(&mut self, nodes: &[Ranks]) {
        for (lane, ranks) in nodes.iter().enumerate() {
            for (column, &rank) in self.ranks.iter_mut().zip(ranks) {
                column.set(lane, rank);
            }
        }
    }

    /// Appends the state of each of the first `nodes` nodes.
    pub fn append_states(&self, nodes: usize, states: &mut Vec<f32>) {
        for lane in 0..nodes {
            states.extend(self.state.iter().map(|column| column.get(lane)));
        }
    }
}

/// Room for values that do not outlive a step.
pub struct Scratch<S: Simd, M: Matrix<S>> {
    /// One for each support node, and one for the node itself.
    pub logits: Vec<Lanes<S>>,
    pub change: [Lanes<S>; WIDTH],
    pub product: M::Scratch,
}

impl<S: Simd, M: Matrix<S>> Scratch<S, M> {
    pub fn new(simd: S, support_nodes: usize) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        let logits = vec![zero; (support_nodes + 1).next_multiple_of(TILE)];
        Self { logits, change: [zero; _], product: M::Scratch::default() }
    }
}
