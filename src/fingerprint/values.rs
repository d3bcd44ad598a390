//! The five values of ReFi-GAD (equations 1 to 6), read from the running sums.

use bytemuck::{Pod, Zeroable};
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::Fingerprints;
use super::published::weight;
use super::shard::Shard;
use super::sums::Sum;
use super::vector::{Halves, load, products, store, widen};
use super::visits::Walk;
use crate::cluster::Peers;
use crate::graph::{Graph, Node, Vertex};

/// A difference below this share of a vector's length is rounding.
const ROUNDING: f64 = 1e-9;

/// `np`, `nd`, `gd`, degree and clustering.
pub type Values = [f64; 5];

/// Numbers in the same order as [`Values`], and equal wherever those are equal but for rounding.
pub type Keys = [f32; 5];

/// The keys of a node's values.
#[inline]
pub fn keys(&[np, nd, gd, degree, clustering]: &Values) -> Keys {
    // Cosines crowd towards 1, where an `f32` is finest once 1 is taken away. Adding 2²⁰ rounds to 2⁻³².
    let cosine = |value: f64| (value - 1.0 + 1_572_864.0) - 1_572_864.0;
    // `np` is cubic in the features, and can be out of an `f32`'s range.
    [np.sqrt().sqrt(), cosine(nd), cosine(gd), degree, clustering].map(|key| key as f32)
}

#[inline(always)]
fn inverse_root(square: f64) -> f64 {
    if square > 0.0 { square.sqrt().recip() } else { 0.0 }
}

/// The direction of the graph's centre, or zeros if it has none.
pub(super) fn direction(shards: &[Shard], peers: &Peers) -> Vec<Halves> {
    let mut centre = zeros(shards[0].sums.centre.len());
    shards.iter().for_each(|shard| add(&mut centre, &shard.sums.centre));
    if !peers.is_alone() {
        let parts = peers.gather_numbers(&centre);
        centre.fill(Halves::zeroed());
        parts.iter().for_each(|part| add(&mut centre, part));
    }
    let scale = inverse_root(centre.as_flattened().as_flattened().iter().map(|value| value * value).sum());
    centre.iter().map(|block| block.map(|half| half.map(|value| value * scale))).collect()
}

fn add(sums: &mut [Halves], more: &[Halves]) {
    let more = more.as_flattened().as_flattened();
    sums.as_flattened_mut().as_flattened_mut().iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

/// Sums over some of a node's neighbours.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Around {
    /// How many.
    pub count: f64,
    /// Of their distances from the node.
    pub distances: f64,
    /// Of their cosines with it, times its length.
    pub cosines: f64,
}

/// The sums over the walk's next `count` stops, for a node whose sums are `own`. `two_hops` gets that of their `plain`.
#[inline(always)]
pub(super) fn around<'a, S: Simd>(
    simd: S,
    own: &[Sum],
    walk: &mut Walk<'_, &'a [Sum], impl Fn(Node) -> &'a [Sum]>,
    count: usize,
    two_hops: &mut [Halves],
) -> Around {
    let (width, zero) = (two_hops.len(), f64x8::splat(simd, 0.0));
    let own = &own[..width];
    two_hops.fill(Halves::zeroed());
    let (mut distances, mut cosines) = (0.0, zero);
    for _ in 0..count {
        let other = &walk.step()[..width];
        let (mut gap_square, mut square, mut product) = (zero, zero, zero);
        for block in 0..width {
            let (ours, theirs) = (load(simd, &own[block].aligned), load(simd, &other[block].aligned));
            let (plain, reach) = (load(simd, &other[block].plain), load(simd, &two_hops[block]));
            let gap = [theirs[0] - ours[0], theirs[1] - ours[1]];
            gap_square += products(gap, gap);
            square += products(theirs, theirs);
            product += products(ours, theirs);
            store([reach[0] + plain[0], reach[1] + plain[1]], &mut two_hops[block]);
        }
        distances += gap_square.reduce_sum().sqrt();
        cosines = product.mul_add(inverse_root(square.reduce_sum()), cosines);
    }
    Around { count: count as f64, distances, cosines: cosines.reduce_sum() }
}

/// The values of a node, from its `own` sums and those [`around`] it.
#[inline(always)]
pub(super) fn values<S: Simd>(
    simd: S,
    from: &Fingerprints,
    (vertex, own): (&Vertex, &[Sum]),
    Around { count, distances, cosines }: Around,
    two_hops: &[Halves],
) -> Values {
    let (degree, count, zero) = (vertex.degree() as f64, count.max(1.0), f64x8::splat(simd, 0.0));
    let (own, centre) = (&own[..two_hops.len()], &from.centre[..two_hops.len()]);
    let (mut own_square, mut towards_centre, mut reach_square) = (zero, zero, zero);
    for ((own, others), centre) in own.iter().zip(two_hops).zip(centre) {
        let (aligned, plain, others) = (load(simd, &own.aligned), load(simd, &own.plain), load(simd, others));
        let reach = [others[0].mul_add(degree / count, plain[0]), others[1].mul_add(degree / count, plain[1])];
        own_square += products(aligned, aligned);
        towards_centre += products(reach, load(simd, centre));
        reach_square += products(reach, reach);
    }
    let (np, own_square) = (distances / count, own_square.reduce_sum());
    [
        if np > ROUNDING * own_square.sqrt() { np } else { 0.0 },
        (cosines * inverse_root(own_square) / count).clamp(-1.0, 1.0),
        (towards_centre.reduce_sum() * inverse_root(reach_square.reduce_sum())).clamp(-1.0, 1.0),
        degree,
        vertex.clustering(),
    ]
}

/// The cosines of a node's own features with the weighted sum of its neighbours', and with the centre.
#[inline(always)]
pub(super) fn likenesses<S: Simd>(simd: S, from: &Fingerprints, graph: &Graph, node: Node) -> [f32; 2] {
    let (own_share, zero) = (weight(graph, node).powi(2) * from.published.weights[node], f64x8::splat(simd, 0.0));
    let (mut own_square, mut others_square, mut with_others, mut with_centre) = (zero, zero, zero, zero);
    for ((own, sum), centre) in
        from.published.features.row(node).iter().zip(from.sums(node, from.centre.len())).zip(&from.centre)
    {
        let (own, plain) = (widen(simd, own), load(simd, &sum.plain));
        let others = [plain[0] - own[0] * own_share, plain[1] - own[1] * own_share];
        own_square += products(own, own);
        others_square += products(others, others);
        with_others += products(own, others);
        with_centre += products(own, load(simd, centre));
    }
    let (own_square, others_square) = (own_square.reduce_sum(), others_square.reduce_sum());
    let has_others = others_square > (ROUNDING * own_share).powi(2) * own_square;
    let with_others = if has_others { with_others.reduce_sum() * inverse_root(others_square) } else { 0.0 };
    [with_others, with_centre.reduce_sum()].map(|product| (product * inverse_root(own_square)) as f32)
}

/// A vector of zeros.
pub(super) fn zeros(width: usize) -> Vec<Halves> {
    vec![Halves::zeroed(); width]
}
