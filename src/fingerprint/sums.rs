//! Running sums over what each node's neighbours last published.
//!
//! With `x` a node's features and `w = (degree + 1)^-½` its weight, node `j` keeps, over itself and its neighbours `i`,
//! `aligned = wⱼ Σ wᵢ (xⱼ·xᵢ) xᵢ` and `plain = wⱼ² Σ wᵢ xᵢ`. The first is its row of `(Â ⊙ XXᵀ) X`, and the second what
//! it adds to each neighbour's row of `ÂÂX`. `wⱼ` is always current; every `x` and `wᵢ` is as published.

use bytemuck::{Pod, Zeroable};
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::published::{Published, weight};
use super::vector::{Halves, dot, load, products, store, widen};
use super::visits::Visits;
use crate::cluster::Share;
use crate::graph::{CANCELLATION, Graph, Node};
use crate::table::{Block, PerNode, Table, fetched, prefetch};

/// A node's sums over one [`Block`] of features.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Sum {
    pub aligned: Halves,
    pub plain: Halves,
}

/// A node's current weight, and its sums that are single numbers.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Head {
    weight: f64,
    /// `Σ wᵢ`
    weights: f64,
    /// `Σ wᵢ |xᵢ|²`, and the most it has been since the sums were last rebuilt. Their ratio bounds the digits lost.
    mass: f64,
    peak_mass: f64,
}

impl Head {
    #[inline(always)]
    fn is_worn(&self) -> bool {
        self.mass < CANCELLATION * self.peak_mass
    }
}

/// What one node adds to its neighbours' sums, or takes away if its weight is negative.
#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    pub features: &'a [Block],
    pub weight: f64,
    pub mass: f64,
}

impl<'a> Term<'a> {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, features: &'a [Block], weight: f64) -> Self {
        Self { features, weight, mass: weight * dot(simd, features, features) }
    }
}

/// The sums of one shard's nodes. Between ticks, each is what its definition gives for the published values.
pub(super) struct Sums {
    share: Share,
    sums: Table<Sum>,
    heads: PerNode<Head>,
    /// These nodes' part of `Σ (Â1)ⱼ (ÂX)ⱼ`, which is equation 4's centre times the number of nodes.
    pub centre: Vec<Halves>,
    /// Nodes whose sums may have lost too many digits.
    worn: Vec<Node>,
}

impl Sums {
    /// Sums for features of `width` blocks.
    pub fn new(share: Share, width: usize) -> Self {
        Self {
            share,
            sums: Table::new(width),
            heads: PerNode::default(),
            centre: vec![Halves::zeroed(); width],
            worn: Vec::new(),
        }
    }

    pub fn grow(&mut self, places: usize) {
        self.sums.grow(places);
        self.heads.grow(places);
    }

    /// A node's sums, one for each block of features.
    #[inline(always)]
    pub fn of(&self, node: Node, width: usize) -> &[Sum] {
        self.sums.row_of(self.share.place(node), width)
    }

    /// The length of a node's `aligned`, which moves when its neighbourhood does.
    #[inline(always)]
    pub fn neighbourhood_size<S: Simd>(&self, simd: S, node: Node) -> f64 {
        let mut square = f64x8::splat(simd, 0.0);
        for sum in self.sums.row(self.share.place(node)) {
            let aligned = load(simd, &sum.aligned);
            square += products(aligned, aligned);
        }
        square.reduce_sum().sqrt()
    }

    /// The sum of the sizes of the centre's entries.
    pub fn centre_size(&self) -> f64 {
        let add = |sums: [f64; 8], half: &[f64; 8]| std::array::from_fn(|lane| sums[lane] + half[lane].abs());
        self.centre.as_flattened().iter().fold([0.0; 8], add).iter().sum()
    }

    /// Takes the list of nodes whose sums have lost too many digits, for the caller to rebuild.
    pub fn drain_worn(&mut self) -> impl Iterator<Item = Node> {
        self.worn.sort_unstable();
        self.worn.dedup();
        self.worn.drain(..).filter(|&node| self.heads[self.share.place(node)].is_worn())
    }

    /// Adds a neighbour's new term, and its old one negated.
    #[inline(always)]
    pub fn follow_change<S: Simd>(&mut self, simd: S, node: Node, own: &[Block], terms: [Term<'_>; 2]) {
        self.add::<S, 2, false>(simd, node, own, terms, 0.0);
    }

    /// Adds the term of an edge that came or went, which has left the node with `weight`.
    #[inline(always)]
    pub fn follow_edge<S: Simd>(&mut self, simd: S, node: Node, own: &[Block], term: Term<'_>, weight: f64) {
        self.add::<S, 1, true>(simd, node, own, [term], weight);
    }

    /// Adds terms to the sums of a node whose published features are `own`, keeping the centre in step.
    #[inline(always)]
    fn add<S: Simd, const N: usize, const REWEIGHS: bool>(
        &mut self,
        simd: S,
        node: Node,
        own: &[Block],
        terms: [Term<'_>; N],
        weight: f64,
    ) {
        let head = &mut self.heads[self.share.place(node)];
        let gain = if REWEIGHS { weight / std::mem::replace(&mut head.weight, weight) } else { 1.0 };
        let (weight, weights_before) = (head.weight, head.weights);
        let mut alignments = [0.0; N];
        for (term, alignment) in terms.iter().zip(&mut alignments) {
            *alignment = weight * term.weight * dot(simd, own, term.features);
            head.weights += term.weight;
            head.mass += term.mass;
            head.peak_mass = head.peak_mass.max(head.mass);
        }
        if head.is_worn() {
            self.worn.push(node);
        }
        let (sums, centre) = (self.sums.row_of_mut(self.share.place(node), own.len()), &mut self.centre[..own.len()]);
        for block in 0..own.len() {
            let (aligned, before) = (load(simd, &sums[block].aligned), load(simd, &sums[block].plain));
            let mut aligned = [aligned[0] * gain, aligned[1] * gain];
            let mut plain = [before[0] * (gain * gain), before[1] * (gain * gain)];
            for (term, &alignment) in terms.iter().zip(&alignments) {
                let features = widen(simd, &term.features[block]);
                for half in 0..2 {
                    aligned[half] = features[half].mul_add(alignment, aligned[half]);
                    plain[half] = features[half].mul_add(weight * weight * term.weight, plain[half]);
                }
            }
            shift(simd, &mut centre[block], (before, weights_before), (plain, head.weights));
            store(aligned, &mut sums[block].aligned);
            store(plain, &mut sums[block].plain);
        }
    }

    /// Sums the terms of each of `nodes` afresh. `sums` is scratch space.
    #[inline(always)]
    pub fn rebuild<S: Simd>(
        &mut self,
        simd: S,
        graph: &Graph,
        published: &Published,
        nodes: &[Node],
        sums: &mut [Sum],
    ) {
        let (visits, width) = (Visits::new(graph, nodes, usize::MAX), sums.len());
        let mut walk = visits.walk(
            #[inline(always)]
            |node| (fetched(published.features.row_of(node, width)), fetched(&published.weights[node])),
        );
        for (index, (&node, &count)) in nodes.iter().zip(&visits.counts).enumerate() {
            if let Some(&later) = nodes.get(index + 3) {
                self.prefetch(later, width);
            }
            let (own, own_weight) = (published.features.row_of(node, width), weight(graph, node));
            sums.fill(Sum::zeroed());
            let (mut weights, mut mass) = (0.0, f64x8::splat(simd, 0.0));
            for _ in 0..=count {
                let (features, &weight) = walk.step();
                let features = &features[..width];
                let alignment = own_weight * weight * dot(simd, own, features);
                weights += weight;
                for (sum, block) in sums.iter_mut().zip(features) {
                    let (features, mut aligned, mut plain) =
                        (widen(simd, block), load(simd, &sum.aligned), load(simd, &sum.plain));
                    for half in 0..2 {
                        let weighted = features[half] * weight;
                        aligned[half] = features[half].mul_add(alignment, aligned[half]);
                        plain[half] = weighted.mul_add(own_weight * own_weight, plain[half]);
                        mass = weighted.mul_add(features[half], mass);
                    }
                    store(aligned, &mut sum.aligned);
                    store(plain, &mut sum.plain);
                }
            }
            let mass = mass.reduce_sum();
            let fresh = Head { weight: own_weight, weights, mass, peak_mass: mass };
            let weights_before = std::mem::replace(&mut self.heads[self.share.place(node)], fresh).weights;
            let stored = self.sums.row_of_mut(self.share.place(node), width);
            for block in 0..width {
                let (before, plain) = (load(simd, &stored[block].plain), load(simd, &sums[block].plain));
                shift(simd, &mut self.centre[block], (before, weights_before), (plain, weights));
                stored[block] = sums[block];
            }
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, node: Node, width: usize) {
        prefetch(self.of(node, width));
        prefetch(&self.heads[self.share.place(node)]);
    }

    /// Adds a node's share to the centre.
    pub fn add_to_centre(&mut self, node: Node) {
        let share = self.heads[self.share.place(node)].weights;
        for (centre, sum) in self.centre.iter_mut().zip(self.sums.row(self.share.place(node))) {
            let pairs = centre.as_flattened_mut().iter_mut().zip(sum.plain.as_flattened());
            pairs.for_each(|(centre, plain)| *centre += share * plain);
        }
    }
}

/// Replaces a node's share of the centre. Each share is its `plain` and its `weights`.
#[inline(always)]
fn shift<S: Simd>(simd: S, centre: &mut Halves, old: ([f64x8<S>; 2], f64), new: ([f64x8<S>; 2], f64)) {
    let [low, high] = load(simd, centre);
    store([low + new.0[0].mul_sub(new.1, old.0[0] * old.1), high + new.0[1].mul_sub(new.1, old.0[1] * old.1)], centre);
}
