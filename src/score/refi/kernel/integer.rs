//! Matrix products in 16-bit integers, of which AVX-512 multiplies twice as many a cycle as floats.
//!
//! Each node's input, and the longest row of each tile, is scaled to a Euclidean length of [`FULL_SCALE`]. Then every
//! entry fits 16 bits, and by Cauchy-Schwarz every sum fits 32, whatever the weights and the input.

use std::arch::x86_64::{__m512i, _mm512_cvtepi32_ps, _mm512_dpwssd_epi32, _mm512_mask_blend_epi16};
use std::arch::x86_64::{_mm512_set1_epi32, _mm512_setzero_si512};
use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::u32x16;
use fearless_simd::x86::Avx512;

use super::lanes::{Lanes, ROUNDER, length};
use super::matrix::{FloatMatrix, Matrix, TILE};

/// Just under 2¹⁵, to leave room for rounding.
const FULL_SCALE: f32 = 32_760.0;

/// Two neighbouring inputs of each node, side by side in its lane.
type Pairs = [__m512i; 2];

pub struct IntegerMatrix {
    tiles: Vec<Tile>,
}

struct Tile {
    /// The weights of two neighbouring inputs in each word.
    weights: Vec<[i32; TILE]>,
    /// What a weight of 1 stands for.
    unit: f32,
    biases: [f32; TILE],
}

impl Tile {
    fn new(weights: &[[f32; TILE]], biases: [f32; TILE]) -> Self {
        let squares = weights.iter().fold([0.0; TILE], |sums, column| from_fn(|row| sums[row] + column[row].powi(2)));
        let unit = squares.into_iter().fold(f32::MIN_POSITIVE, f32::max).sqrt() / FULL_SCALE;
        let round = |weight: f32| (weight / unit + ROUNDER).to_bits() as i32 & 0xffff;
        let pack = |pair: &[[f32; TILE]]| {
            let (low, high) = (pair[0], pair.get(1).copied().unwrap_or_default());
            from_fn(|row| round(low[row]) | round(high[row]) << 16)
        };
        Self { weights: weights.chunks(2).map(pack).collect(), unit, biases }
    }
}

impl Matrix<Avx512> for IntegerMatrix {
    const EXP2: &[f32] = &[0.055_171_553, 0.242_611_36, 0.693_261, 0.999_928_06];

    type Scratch = Vec<Pairs>;

    fn new(inputs: usize, biases: &[f32], weight: impl Fn(usize, usize) -> f32) -> Self {
        let FloatMatrix { weights, biases } = Matrix::<Avx512>::new(inputs, biases, weight);
        Self { tiles: weights.chunks(inputs).zip(biases).map(|(weights, biases)| Tile::new(weights, biases)).collect() }
    }

    #[inline]
    fn apply(&self, simd: Avx512, input: &[Lanes<Avx512>], output: &mut [Lanes<Avx512>], pairs: &mut Vec<Pairs>) {
        let count = input.len().div_ceil(2);
        if pairs.len() < count {
            pairs.resize(count, [u32x16::splat(simd, 0).into(); 2]);
        }
        let unit = quantise(simd, input, &mut pairs[..count]);
        multiply(simd, &self.tiles, &pairs[..count], &unit, output);
    }
}

fearless_simd::kernel!(
    /// Rounds the input into `pairs`, and returns what 1 stands for in each lane.
    fn quantise(simd: Avx512, input: &[Lanes<Avx512>], pairs: &mut [Pairs]) -> Lanes<Avx512> {
        let length = length(simd, input);
        let (scale, rounder) = (Lanes::splat(simd, FULL_SCALE) / length, Lanes::splat(simd, ROUNDER));
        for (input, pairs) in input.chunks(2).zip(pairs) {
            // An odd input out is paired with itself, and its twin meets a weight of zero.
            let (low, high) = (input[0].mul_add(scale, rounder), input[input.len() - 1].mul_add(scale, rounder));
            for (half, pairs) in pairs.iter_mut().enumerate() {
                let (low, high) = (low.0[half].to_bits(), high.0[half].to_bits() << 16);
                *pairs = _mm512_mask_blend_epi16(0xaaaa_aaaa, low.into(), high.into());
            }
        }
        length * Lanes::splat(simd, FULL_SCALE.recip())
    }
);

fearless_simd::kernel!(
    fn multiply(simd: Avx512, tiles: &[Tile], input: &[Pairs], unit: &Lanes<Avx512>, output: &mut [Lanes<Avx512>]) {
        for (tile, output) in tiles.iter().zip(&mut output.as_chunks_mut::<TILE>().0[..tiles.len()]) {
            let mut sums = [[_mm512_setzero_si512(); 2]; TILE];
            for (weights, input) in tile.weights.iter().zip(input) {
                for (sums, &weight) in sums.iter_mut().zip(weights) {
                    let weight = _mm512_set1_epi32(weight);
                    sums[0] = _mm512_dpwssd_epi32(sums[0], input[0], weight);
                    sums[1] = _mm512_dpwssd_epi32(sums[1], input[1], weight);
                }
            }
            let unit = *unit * Lanes::splat(simd, tile.unit);
            for row in 0..TILE {
                let [first, second] = sums[row];
                let sums =
                    Lanes([_mm512_cvtepi32_ps(first).simd_into(simd), _mm512_cvtepi32_ps(second).simd_into(simd)]);
                output[row] = sums.mul_add(unit, Lanes::splat(simd, tile.biases[row]));
            }
        }
    }
);
