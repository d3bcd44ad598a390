//! Blocks of numbers in vector registers, at double precision.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8};

use crate::table::{Block, LANES};

/// A [`Block`] at double precision.
pub(super) type Halves = [[f64; LANES / 2]; 2];

#[inline(always)]
pub(super) fn widen<S: Simd>(simd: S, block: &Block) -> [f64x8<S>; 2] {
    f32x16::load_array_ref(simd, &block.0).widen().into()
}

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, halves: &Halves) -> [f64x8<S>; 2] {
    [f64x8::load_array_ref(simd, &halves[0]), f64x8::load_array_ref(simd, &halves[1])]
}

#[inline(always)]
pub(super) fn store<S: Simd>(vectors: [f64x8<S>; 2], halves: &mut Halves) {
    vectors[0].store_array(&mut halves[0]);
    vectors[1].store_array(&mut halves[1]);
}

/// The products of two blocks, summed in pairs.
#[inline(always)]
pub(super) fn products<S: Simd>(a: [f64x8<S>; 2], b: [f64x8<S>; 2]) -> f64x8<S> {
    a[0].mul_add(b[0], a[1] * b[1])
}

#[inline(always)]
pub(super) fn dot<S: Simd>(simd: S, a: &[Block], b: &[Block]) -> f64 {
    let mut sum = products(widen(simd, &a[0]), widen(simd, &b[0]));
    for block in 1..a.len() {
        sum += products(widen(simd, &a[block]), widen(simd, &b[block]));
    }
    sum.reduce_sum()
}

/// Gives `$body` zeroed `$scratch` space of `$blocks` entries, and compiles it twice, so that at the `$usual` width the
/// space is in registers and there are no loops over blocks.
macro_rules! with_scratch {
    ($scratch:ident: [$entry:ty; $blocks:expr], $usual:literal => $body:expr) => {
        match $blocks {
            $usual => {
                let $scratch = &mut [<$entry as bytemuck::Zeroable>::zeroed(); $usual][..];
                $body
            }
            blocks => {
                let $scratch = &mut vec![<$entry as bytemuck::Zeroable>::zeroed(); blocks][..];
                $body
            }
        }
    };
}
pub(super) use with_scratch;
