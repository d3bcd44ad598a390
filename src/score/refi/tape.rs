//! The model's numbers in the order in which the GPU's kernel reads them, and in the layout of its registers.

use std::f64::consts::LOG2_E;

use candle_core::{Result, Tensor};
use candle_nn::Linear;
use half::f16;

use super::Fitting;
use super::model::{HEAD_WIDTH, HEADS, HIDDEN, Layer, Model, Norm, WIDTH, scale_queries};
use crate::score::gpu::{Kernel, Program, SIDE, WARP};

/// The words that a warp reads at a time.
const CELL: usize = 4 * WARP;
/// A number is the sum of this many 16-bit floats, unless it is the encoder's in half precision.
const FULL_PARTS: usize = 2;

const _: () = assert!(HEAD_WIDTH == SIDE && WIDTH == 4 * SIDE && HIDDEN == 8 * SIDE, "as the kernel has them");

/// A model with its weights on a tape. Each support set adds a second.
pub struct Taped {
    model: Model,
    kernel: Kernel,
    parts: usize,
    weights: Tape,
}

impl Taped {
    pub fn new(model: Model, is_half: bool) -> Result<Self> {
        let (kernel, parts) = if is_half { (Kernel::RefiHalf, 1) } else { (Kernel::RefiFull, FULL_PARTS) };
        let (mut weights, embed) = (Tape::default(), Dense::of(&model.embed)?);
        squares(WIDTH).for_each(|first| weights.linear(&embed, first, FULL_PARTS));
        model.layers.iter().try_for_each(|layer| weights.layer(layer, parts))?;
        Ok(Self { model, kernel, parts, weights })
    }

    /// A cell with the count of squares of support nodes and the place of their tape, then both tapes.
    pub fn program(&self, Fitting { states, vote }: &Fitting) -> Result<Program> {
        let nodes = vote.voters.dim(0)?;
        let mut tape = Tape(vec![nodes.div_ceil(SIDE) as u32, (CELL + self.weights.0.len()) as u32 / 4]);
        tape.0.resize(CELL, 0);
        tape.0.extend(&self.weights.0);
        for (layer, state) in self.model.layers.iter().zip(states) {
            let [_, keys, values] = layer.split_heads(state)?;
            for head in 0..HEADS {
                let (keys, values) = (Dense::new(&keys.get(head)?)?, Dense::new(&values.get(head)?.t()?)?);
                for first in squares(nodes) {
                    tape.linear(&keys, first, self.parts);
                    tape.square(&values, [0, first], self.parts);
                }
            }
        }
        let (projection, voters) = (Dense::new(&vote.projection)?, Dense::new(&(&vote.voters * LOG2_E)?)?);
        squares(WIDTH).for_each(|first| tape.linear(&projection, first, FULL_PARTS));
        for first in squares(nodes) {
            tape.linear(&voters, first, FULL_PARTS);
            tape.vector(|column| f32::from(first + column >= vote.normals));
        }
        Ok(Program { kernel: self.kernel, words: tape.0 })
    }
}

/// Where each square begins, along a side of so many numbers.
fn squares(length: usize) -> impl Iterator<Item = usize> {
    (0..length).step_by(SIDE)
}

/// A linear layer as plain numbers: the weights of each output, and the biases.
struct Dense {
    weights: Vec<Vec<f32>>,
    biases: Vec<f32>,
}

impl Dense {
    fn new(weights: &Tensor) -> Result<Self> {
        Ok(Self { weights: weights.to_vec2()?, biases: vec![0.0; weights.dim(0)?] })
    }

    fn of(linear: &Linear) -> Result<Self> {
        let unbiased = Self::new(linear.weight())?;
        Ok(Self { biases: linear.bias().map_or(Ok(unbiased.biases), Tensor::to_vec1)?, ..unbiased })
    }
}

#[derive(Default)]
struct Tape(Vec<u32>);

impl Tape {
    fn layer(&mut self, layer: &Layer, parts: usize) -> Result<()> {
        let (attention_in, attention_out) =
            (Dense::of(&scale_queries(&layer.attention_in)?)?, Dense::of(&layer.attention_out)?);
        let (expand, contract) = (Dense::of(&layer.expand)?, Dense::of(&layer.contract)?);
        self.step((&attention_in, &[0, WIDTH, 2 * WIDTH]), &attention_out, &layer.attention_norm, parts)?;
        self.step((&expand, &[0]), &contract, &layer.output_norm, parts)
    }

    /// A residual step. Each square of `outer`'s inputs is made from a square of `inner`'s outputs after each of `starts`.
    fn step(&mut self, (inner, starts): (&Dense, &[usize]), outer: &Dense, norm: &Norm, parts: usize) -> Result<()> {
        for input in squares(outer.weights[0].len()) {
            starts.iter().for_each(|start| self.linear(inner, start + input, parts));
            squares(WIDTH).for_each(|output| self.square(outer, [output, input], parts));
        }
        squares(WIDTH).for_each(|first| self.vector(|column| outer.biases[first + column]));
        let scale_and_shift: [Vec<f32>; 2] = [norm.scale.to_vec1()?, norm.shift.to_vec1()?];
        for first in squares(WIDTH) {
            scale_and_shift.iter().for_each(|numbers| self.vector(|column| numbers[first + column]));
        }
        Ok(())
    }

    /// A square of outputs, from the `first`. Those past the last support node get no weight in a softmax.
    fn linear(&mut self, dense: &Dense, first: usize, parts: usize) {
        self.vector(|column| dense.biases.get(first + column).copied().unwrap_or(-1e30));
        squares(dense.weights[0].len()).for_each(|input| self.square(dense, [first, input], parts));
    }

    fn vector(&mut self, number: impl Fn(usize) -> f32) {
        self.0.extend((0..WARP).flat_map(|lane| [0, 1, 8, 9].map(|column| number(lane % 4 * 2 + column).to_bits())));
    }

    /// The weights from a square of inputs to a square of outputs, as `mma` takes its second matrix.
    fn square(&mut self, dense: &Dense, [output, input]: [usize; 2], parts: usize) {
        let mut rest: [f32; 2 * CELL] = std::array::from_fn(|index| {
            let (lane, half) = (index / 8, index % 8);
            let (row, column) = (lane / 4 + half / 4 * 8, lane % 4 * 2 + half % 2 + half % 4 / 2 * 8);
            dense.weights.get(output + row).and_then(|row| row.get(input + column)).copied().unwrap_or_default()
        });
        let take_half = |number: &mut f32| {
            let half = f16::from_f32(*number);
            *number -= half.to_f32();
            u32::from(half.to_bits())
        };
        for _ in 0..parts {
            self.0.extend(rest.as_chunks_mut().0.iter_mut().map(|[low, high]| take_half(low) | take_half(high) << 16));
        }
    }
}
