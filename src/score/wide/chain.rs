//! The trees as the GPU's kernel walks them: one chain of forks, in which a tree's leaves lead to the next tree.

use super::{Forest, Step, TREES, grow};
use crate::score::gpu::{Kernel, Program};

const _: () = assert!(TREES << grow::DEPTH <= u16::MAX as u64, "a fork's number has 16 bits");

impl Forest {
    /// A head with the sum to start from and the counts of trees and of forks, then four words for each fork.
    pub(in crate::score) fn program(&self) -> Program {
        let [trees, forks] = self.size();
        let (mut words, mut first) = (vec![self.start().to_bits(), trees as u32, forks as u32, 0], 0);
        for steps in self.trees.iter().map(|tree| &tree.steps) {
            for (index, &Step { column, cut, from, to, gain }) in steps.iter().enumerate() {
                let next = |place| (index + 1..steps.len()).find(|&later| steps[later].from == place);
                let [stay, go] = [from, to].map(|place| (first + next(place).unwrap_or(steps.len())) as u32);
                words.extend([column, cut.to_bits(), gain.to_bits(), go << 16 | stay]);
            }
            first += steps.len();
        }
        Program { kernel: Kernel::Wide, words }
    }
}
