//! Growing one tree.
//!
//! Every random choice is a hash of where it is made, so a tree grown from nearly the same examples is nearly the same.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, u32x16};
use fearless_simd_macros::simd;

use super::examples::Examples;
use super::{Step, Tree};
use crate::score::Drawn;
use crate::table::{Block, LANES};

pub(super) const DEPTH: u32 = 6;
/// The fewest examples in a leaf.
const LEAF: f32 = 3.0;
/// A split tries this many times the square root of the number of columns.
const TRIES: f32 = 2.5;
/// The weight, half of it anomalous, that each leaf starts with, so that a small leaf says less.
const PRIOR: f32 = 1.0;
/// What the normal class weighs against the anomalous one.
const NORMAL_WEIGHT: f32 = 1.5;
/// About how many typical nodes each tree draws, and how many active ones a third of the trees do.
const TYPICAL: f32 = 96.0;
const ACTIVE: f32 = 48.0;

/// An example in a tree, with its weight as an anomalous one and as a normal one.
#[derive(Clone, Copy)]
struct Member {
    example: u32,
    anomalous: f32,
    normal: f32,
}

/// Mixes the bits of a number, or of each number in a vector.
macro_rules! hash {
    ($bits:expr, $times:ident) => {{
        let bits = $bits;
        let bits = (bits ^ (bits >> 16)).$times(0x21F0_AAAD);
        let bits = (bits ^ (bits >> 15)).$times(0x735A_2D97);
        bits ^ (bits >> 15)
    }};
}

#[inline(always)]
fn hash(key: u32, salt: u32) -> u32 {
    hash!(key.wrapping_add(salt.wrapping_mul(0x9E37_79B9)), wrapping_mul)
}

pub(super) fn tree(examples: &Examples<'_>, seed: u64) -> Tree {
    let key = hash(hash(seed as u32, 1), (seed >> 32) as u32);
    let mut members = members(examples, hash(key, 3));
    let mut grower = Grower { examples, steps: Vec::new(), ranges: vec![[Block::default(); 2]; examples.blocks] };
    let start = grower.grow(&mut members, 0, 0, key);
    Tree { start, steps: grower.steps }
}

/// The support set and draws of unlabelled nodes, each of which weighs half as much as the labelled normals.
fn members(examples: &Examples<'_>, key: u32) -> Vec<Member> {
    let reference = examples.reference;
    let (anomalous, normal) = (reference.anomalous.len() as u32, reference.normal.len() as u32);
    let draw = |Drawn { tickets, .. }: &Drawn, first: u32, count: f32| -> Vec<u32> {
        let last_drawn = (count / tickets.len() as f32 * u32::MAX as f32) as u32;
        let drawn = tickets.iter().zip(first..).filter(|&(&ticket, _)| hash(key, ticket) <= last_drawn);
        drawn.map(|(_, example)| example).collect()
    };
    let first_active = anomalous + normal + reference.typical.tickets.len() as u32;
    let groups = [
        ((anomalous..anomalous + normal).collect(), 1.0),
        (draw(&reference.typical, anomalous + normal, TYPICAL), 0.5),
        (if key % 64 < 21 { draw(&reference.active, first_active, ACTIVE) } else { Vec::new() }, 0.5),
    ];
    let total: f32 = groups.iter().filter(|group| !group.0.is_empty()).map(|group| group.1).sum();
    let mut members: Vec<_> = (0..anomalous).map(|example| Member { example, anomalous: 1.0, normal: 0.0 }).collect();
    for (group, share) in &groups {
        let normal = NORMAL_WEIGHT * anomalous as f32 * share / total / group.len() as f32;
        members.extend(group.iter().map(|&example| Member { example, anomalous: 0.0, normal }));
    }
    members
}

struct Grower<'a> {
    examples: &'a Examples<'a>,
    steps: Vec<Step>,
    /// Scratch space: each column's lowest and highest rank.
    ranges: Vec<[Block; 2]>,
}

impl Grower<'_> {
    /// Adds the steps below `place`, and returns the value of a row that takes none of them.
    fn grow(&mut self, members: &mut [Member], place: u32, depth: u32, key: u32) -> f32 {
        let weights = members.iter().fold([0.0; 2], |sum, member| [sum[0] + member.anomalous, sum[1] + member.normal]);
        let is_mixed = weights[0] > 0.0 && weights[1] > 0.0 && depth < DEPTH;
        let split = is_mixed.then(|| dispatch!(Level::new(), simd => best_split(simd, self, members, weights, key)));
        let Some((column, cut)) = split.flatten() else {
            return (weights[0] + PRIOR * 0.5) / (weights[0] + weights[1] + PRIOR);
        };
        let mut staying = 0;
        for index in 0..members.len() {
            let stays = self.examples.block(members[index].example, column / LANES).0[column % LANES] <= cut;
            members.swap(staying, index);
            staying += usize::from(stays);
        }
        let (stay, go) = members.split_at_mut(staying);
        let (step, cut) = (self.steps.len(), self.examples.value(column, cut));
        let to = step as u32 + 1;
        self.steps.push(Step { column: column as u32, cut, from: place, to, gain: 0.0 });
        let value = self.grow(stay, place, depth + 1, hash(key, 1));
        self.steps[step].gain = self.grow(go, to, depth + 1, hash(key, 2)) - value;
        value
    }
}

/// Draws a cut in every column, and gives the best by Gini impurity among a random few of the columns.
#[simd]
fn best_split<S: Simd>(
    simd: S,
    grower: &mut Grower<'_>,
    members: &[Member],
    weights: [f32; 2],
    key: u32,
) -> Option<(usize, f32)> {
    use std::ops::Mul;
    let (examples, zero) = (grower.examples, f32x16::splat(simd, 0.0));
    let mut varied = 0;
    for (block, range) in grower.ranges.iter_mut().enumerate() {
        let (mut low, mut high) = (f32x16::splat(simd, 1.0), zero);
        for member in members {
            let ranks = f32x16::load_array_ref(simd, &examples.block(member.example, block).0);
            (low, high) = (low.min(ranks), high.max(ranks));
        }
        varied += low.simd_lt(high).to_bitmask().count_ones();
        *range = [Block(low.to_array()), Block(high.to_array())];
    }
    let chance = TRIES / (varied as f32).sqrt();
    let (mut best, mut best_merit) = (None, 0.0);
    for (block, [low, high]) in grower.ranges.iter().enumerate() {
        let (low, high) = (f32x16::load_array_ref(simd, &low.0), f32x16::load_array_ref(simd, &high.0));
        let columns = u32x16::from_fn(simd, |lane| (block * LANES + lane) as u32);
        let bits = hash!(columns * 0x9E37_79B9 + key, mul);
        let (position, turn): (f32x16<S>, f32x16<S>) = ((bits >> 16).to_float(), (bits & 0xFFFF).to_float());
        let cuts = low + (high - low) * (position / 65536.0);
        let (mut anomalous, mut normal, mut count) = (zero, zero, zero);
        for member in members {
            let stays = f32x16::load_array_ref(simd, &examples.block(member.example, block).0).simd_le(cuts);
            anomalous = stays.select(anomalous + member.anomalous, anomalous);
            normal = stays.select(normal + member.normal, normal);
            count = stays.select(count + 1.0, count);
        }
        let (other_anomalous, other_normal) = (-anomalous + weights[0], -normal + weights[1]);
        let purity = anomalous * anomalous / (anomalous + normal)
            + other_anomalous * other_anomalous / (other_anomalous + other_normal);
        // A column whose turn it is beats any other; the rest count only if none of those can be cut.
        let turn = turn * f32x16::load_array_ref(simd, &examples.waits[block].0);
        let merits = turn.simd_lt(chance * 65536.0).select(purity + weights[0], purity);
        let can_cut = count.simd_ge(LEAF) & count.simd_le(members.len() as f32 - LEAF);
        let merits = can_cut.select(merits, zero);
        let merit = merits.reduce_max();
        if merit > best_merit {
            let lane = merits.simd_eq(merit).to_bitmask().trailing_zeros() as usize;
            (best, best_merit) = (Some((block * LANES + lane, cuts[lane])), merit);
        }
    }
    best
}
