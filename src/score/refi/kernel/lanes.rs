//! One value for each node of a block. Lanes never mix, which is why a score cannot depend on its batch-mates.

use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

/// The nodes in a block.
pub const LANES: usize = 32;

/// Adding this to a float under 2²² leaves the nearest integer in the low bits of the sum.
pub const ROUNDER: f32 = (3 << 22) as f32;

/// Two vectors, so that each weight loaded serves two multiplications.
#[derive(Clone, Copy)]
pub struct Lanes<S: Simd>(pub [f32x16<S>; 2]);

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd> $operator for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self([self.0[0].$method(other.0[0]), self.0[1].$method(other.0[1])])
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self([f32x16::splat(simd, value); 2])
    }

    #[inline(always)]
    pub fn get(&self, lane: usize) -> f32 {
        self.0[lane / 16][lane % 16]
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, value: f32) {
        self.0[lane / 16][lane % 16] = value;
    }

    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self([self.0[0].mul_add(factor.0[0], term.0[0]), self.0[1].mul_add(factor.0[1], term.0[1])])
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self([self.0[0].max(other.0[0]), self.0[1].max(other.0[1])])
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self([self.0[0].sqrt(), self.0[1].sqrt()])
    }

    /// 2 to the power of a value of at most 0, given a polynomial for it on [-½, ½], highest power first.
    #[inline(always)]
    pub fn exp2(self, simd: S, polynomial: &[f32]) -> Self {
        // Anything smaller vanishes beside a softmax's largest term, and its square would be a slow subnormal.
        let exponent = self.max(Self::splat(simd, -60.0));
        let rounded = exponent + Self::splat(simd, ROUNDER);
        let fraction = exponent - (rounded - Self::splat(simd, ROUNDER));
        let mut power = Self::splat(simd, polynomial[0]);
        for &coefficient in &polynomial[1..] {
            power = power.mul_add(fraction, Self::splat(simd, coefficient));
        }
        for (power, rounded) in power.0.iter_mut().zip(rounded.0) {
            *power = f32x16::from_bits(power.to_bits() + (rounded.to_bits() << 23));
        }
        power
    }
}

/// Each node's dot product, in four running sums so that no multiplication waits for the one before.
#[inline(always)]
pub fn dot<S: Simd>(simd: S, left: &[Lanes<S>], right: &[Lanes<S>]) -> Lanes<S> {
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<4>(), right.as_chunks::<4>());
    let mut sums = [Lanes::splat(simd, 0.0); 4];
    for (left, right) in left.iter().zip(right) {
        for at in 0..4 {
            sums[at] = left[at].mul_add(right[at], sums[at]);
        }
    }
    for (left, right) in left_rest.iter().zip(right_rest) {
        sums[0] = left.mul_add(*right, sums[0]);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// Each node's Euclidean length, kept above zero so that it can divide.
#[inline(always)]
pub fn length<S: Simd>(simd: S, vector: &[Lanes<S>]) -> Lanes<S> {
    (dot(simd, vector, vector) + Lanes::splat(simd, f32::MIN_POSITIVE)).sqrt()
}

#[inline(always)]
pub fn sum<S: Simd>(simd: S, vector: &[Lanes<S>]) -> Lanes<S> {
    let mut sum = Lanes::splat(simd, 0.0);
    for &value in vector {
        sum = sum + value;
    }
    sum
}

/// Turns base-2 logits into the numerators of their softmax, and returns its denominator.
#[inline(always)]
pub fn exponentiate<S: Simd>(simd: S, logits: &mut [Lanes<S>], polynomial: &[f32]) -> Lanes<S> {
    let mut largest = logits[logits.len() - 1];
    for &[first, second] in logits.as_chunks().0 {
        largest = largest.max(first.max(second));
    }
    let mut total = Lanes::splat(simd, 0.0);
    for logit in logits {
        *logit = (*logit - largest).exp2(simd, polynomial);
        total = total + *logit;
    }
    total
}
