//! Matrix products over a block of nodes, where the kernel spends nearly all its time.

use std::array::from_fn;

use candle_nn::Linear;
use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::lanes::Lanes;

/// The outputs computed together. A matrix is padded with zero rows to a multiple of this.
pub const TILE: usize = 8;

/// An affine map, laid out for one kind of arithmetic.
pub trait Matrix<S: Simd>: Sized + Send + Sync + 'static {
    /// The minimax polynomial for [`Lanes::exp2`] that is as accurate as this arithmetic.
    const EXP2: &[f32];

    /// Room that a product needs, reused from one to the next.
    type Scratch: Default;

    /// The map with `weight(output, input)` and a bias for each output.
    fn new(inputs: usize, biases: &[f32], weight: impl Fn(usize, usize) -> f32) -> Self;

    /// Overwrites the start of `output`, up to the end of the last tile.
    fn apply(&self, simd: S, input: &[Lanes<S>], output: &mut [Lanes<S>], scratch: &mut Self::Scratch);

    fn without_bias(inputs: usize, outputs: usize, weight: impl Fn(usize, usize) -> f32) -> Self {
        Self::new(inputs, &vec![0.0; outputs], weight)
    }

    fn from_linear(linear: &Linear) -> candle_core::Result<Self> {
        let rows = linear.weight().to_vec2()?;
        let biases = linear.bias().map_or(Ok(vec![0.0; rows.len()]), |bias| bias.to_vec1())?;
        Ok(Self::new(rows[0].len(), &biases, |output, input| rows[output][input]))
    }
}

/// 32-bit floats, on any CPU.
pub struct FloatMatrix {
    /// For each tile, the weights of each input.
    pub weights: Vec<[f32; TILE]>,
    pub biases: Vec<[f32; TILE]>,
}

impl<S: Simd> Matrix<S> for FloatMatrix {
    const EXP2: &[f32] = &[0.001_327_648_2, 0.009_675_547, 0.055_507_135, 0.240_221_2, 0.693_146_94, 1.000_000_1];

    type Scratch = ();

    fn new(inputs: usize, biases: &[f32], weight: impl Fn(usize, usize) -> f32) -> Self {
        let tiles = biases.len().div_ceil(TILE);
        let mut weights = vec![[0.0; TILE]; tiles * inputs];
        for output in 0..biases.len() {
            for (input, column) in weights[output / TILE * inputs..][..inputs].iter_mut().enumerate() {
                column[output % TILE] = weight(output, input);
            }
        }
        let biases = biases.chunks(TILE).map(|tile| from_fn(|row| tile.get(row).copied().unwrap_or(0.0))).collect();
        Self { weights, biases }
    }

    #[simd]
    fn apply(&self, simd: S, input: &[Lanes<S>], output: &mut [Lanes<S>], _: &mut ()) {
        debug_assert_eq!(self.weights.len(), self.biases.len() * input.len());
        let output = &mut output.as_chunks_mut().0[..self.biases.len()];
        for ((weights, biases), output) in self.weights.chunks_exact(input.len()).zip(&self.biases).zip(output) {
            // Only AVX-512 has the registers to hold a whole tile's sums.
            if S::f32s::LEN == 16 {
                multiply_tile::<S, 2, TILE>(simd, weights, biases, input, output);
            } else {
                multiply_tile::<S, 1, { TILE / 2 }>(simd, weights, biases, input, output);
            }
        }
    }
}

/// Computes a tile in parts of `VECTORS` by `ROWS` sums, each of which stays in a register.
#[inline(always)]
fn multiply_tile<S: Simd, const VECTORS: usize, const ROWS: usize>(
    simd: S,
    weights: &[[f32; TILE]],
    biases: &[f32; TILE],
    input: &[Lanes<S>],
    output: &mut [Lanes<S>; TILE],
) {
    for first_vector in (0..2).step_by(VECTORS) {
        for first_row in (0..TILE).step_by(ROWS) {
            let mut sums = [[f32x16::splat(simd, 0.0); VECTORS]; ROWS];
            for (weights, input) in weights.iter().zip(input) {
                for (row, sums) in sums.iter_mut().enumerate() {
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        *sum = input.0[first_vector + vector].mul_add(weights[first_row + row], *sum);
                    }
                }
            }
            for (row, sums) in sums.iter().enumerate() {
                for (vector, &sum) in sums.iter().enumerate() {
                    output[first_row + row].0[first_vector + vector] = sum + biases[first_row + row];
                }
            }
        }
    }
}
