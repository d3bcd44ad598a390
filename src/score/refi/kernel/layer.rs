//! One encoder layer over a block of nodes.

use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::Linear;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::block::{Block, PADDED_RANKS, Scratch};
use super::lanes::{LANES, Lanes, dot, exponentiate};
use super::matrix::Matrix;
use crate::score::refi::model::{self, HEAD_WIDTH, HEADS, HIDDEN, NORM_EPSILON, RANKS, WIDTH, scale_queries};

/// Whose turn it is in a layer.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Nodes that find their own keys and values among the support set's.
    Support,
    /// Nodes that attend to themselves as well.
    Query,
}

/// The support set's keys and values for one head.
pub struct Head<M> {
    keys: M,
    values: M,
    nodes: usize,
}

pub struct Layer<S, M> {
    simd: S,
    /// Whether attention works on the ranks rather than on the state. See [`attention_on_ranks`].
    reads_ranks: bool,
    attention_in: M,
    attention_out: M,
    attention_norm: Norm,
    expand: M,
    contract: M,
    output_norm: Norm,
}

impl<S: Simd, M: Matrix<S>> Layer<S, M> {
    /// Lays out a layer of the model. The first is given the embedding that comes before it.
    pub fn new(simd: S, layer: &model::Layer, embed: Option<&Linear>) -> Result<Self> {
        let (attention_in, attention_out) = match embed {
            Some(embed) => attention_on_ranks(layer, embed)?,
            None => (layer.attention_in.clone(), layer.attention_out.clone()),
        };
        Ok(Self {
            simd,
            reads_ranks: embed.is_some(),
            attention_in: M::from_linear(&scale_queries(&attention_in)?)?,
            attention_out: M::from_linear(&attention_out)?,
            attention_norm: Norm::new(&layer.attention_norm)?,
            expand: M::from_linear(&layer.expand)?,
            contract: M::from_linear(&layer.contract)?,
            output_norm: Norm::new(&layer.output_norm)?,
        })
    }

    fn head_width(&self) -> usize {
        if self.reads_ranks { PADDED_RANKS } else { HEAD_WIDTH }
    }

    /// The layer's first step: leaves queries, keys and values in the block.
    #[inline]
    pub fn project(&self, block: &mut Block<S>, scratch: &mut Scratch<S, M>) {
        let input = if self.reads_ranks { &block.ranks[..] } else { &block.state[..] };
        self.attention_in.apply(self.simd, input, &mut block.wide, &mut scratch.product);
    }

    /// Collects the keys and values of the first `nodes` nodes of projected blocks.
    pub fn remember(&self, blocks: &[Block<S>], nodes: usize) -> Vec<Head<M>> {
        let width = self.head_width();
        let read = |node: usize, column: usize| blocks[node / LANES].wide[column].get(node % LANES);
        let head = |head: usize| Head {
            keys: M::without_bias(width, nodes, |node, column| read(node, (HEADS + head) * width + column)),
            values: M::without_bias(nodes, width, |column, node| read(node, (2 * HEADS + head) * width + column)),
            nodes,
        };
        (0..HEADS).map(head).collect()
    }

    /// The rest of the layer, for a projected block.
    #[simd]
    pub fn update(&self, simd: S, heads: &[Head<M>], role: Role, block: &mut Block<S>, scratch: &mut Scratch<S, M>) {
        let Scratch { logits, change, product } = scratch;
        let width = self.head_width();
        let (queries, rest) = block.wide.split_at_mut(HEADS * width);
        let (keys, values) = rest.split_at(HEADS * width);
        let own = keys.chunks(width).zip(values.chunks(width));
        for ((head, query), (key, value)) in heads.iter().zip(queries.chunks_mut(width)).zip(own) {
            head.keys.apply(simd, query, logits, product);
            logits[head.nodes] = if role == Role::Query { dot(simd, query, key) } else { Lanes::splat(simd, f32::MIN) };
            let share = Lanes::splat(simd, 1.0) / exponentiate(simd, &mut logits[..=head.nodes], M::EXP2);
            // The query has served, so what the head gathers takes its place.
            head.values.apply(simd, &logits[..head.nodes], query, product);
            let own_weight = logits[head.nodes];
            for (gathered, value) in query.iter_mut().zip(value) {
                *gathered = value.mul_add(own_weight, *gathered) * share;
            }
        }
        self.attention_out.apply(simd, queries, change, product);
        self.attention_norm.add_and_normalise(simd, change, &mut block.state);

        let hidden = &mut block.wide[..HIDDEN];
        self.expand.apply(simd, &block.state, hidden, product);
        for value in hidden.iter_mut() {
            *value = value.max(Lanes::splat(simd, 0.0));
        }
        self.contract.apply(simd, hidden, change, product);
        self.output_norm.add_and_normalise(simd, change, &mut block.state);
    }
}

/// A scale and a shift for each column.
struct Norm(Vec<(f32, f32)>);

impl Norm {
    fn new(norm: &model::Norm) -> Result<Self> {
        Ok(Self(norm.scale.to_vec1()?.into_iter().zip(norm.shift.to_vec1()?).collect()))
    }

    #[inline(always)]
    fn add_and_normalise<S: Simd>(&self, simd: S, change: &[Lanes<S>; WIDTH], state: &mut [Lanes<S>; WIDTH]) {
        let per_column = Lanes::splat(simd, (WIDTH as f32).recip());
        let mut total = Lanes::splat(simd, 0.0);
        for (value, &change) in state.iter_mut().zip(change) {
            *value = *value + change;
            total = total + *value;
        }
        let mean = total * per_column;
        for value in state.iter_mut() {
            *value = *value - mean;
        }
        let variance = dot(simd, state, state).mul_add(per_column, Lanes::splat(simd, NORM_EPSILON));
        let per_deviation = Lanes::splat(simd, 1.0) / variance.sqrt();
        for (value, &(scale, shift)) in state.iter_mut().zip(&self.0) {
            *value = (*value * per_deviation).mul_add(Lanes::splat(simd, scale), Lanes::splat(simd, shift));
        }
    }
}

/// The first layer's attention, rewritten to give the same result for a third of the work.
///
/// Its keys and values are affine in the ranks, so the ranks themselves can be both: the key map moves into the
/// queries, and the value map into the output. A key's bias adds the same to every logit, and drops out.
fn attention_on_ranks(layer: &model::Layer, embed: &Linear) -> Result<(Linear, Linear)> {
    let origin = embed.forward(&Tensor::zeros((1, RANKS), DType::F32, &Device::Cpu)?)?;
    let biases = layer.attention_in.forward(&origin)?.reshape((3, HEADS, HEAD_WIDTH, 1))?;
    let maps = layer.attention_in.weight().matmul(embed.weight())?.pad_with_zeros(1, 0, PADDED_RANKS - RANKS)?;
    let maps = maps.reshape((3, HEADS, HEAD_WIDTH, PADDED_RANKS))?;

    let into_keys = maps.get(1)?.t()?;
    let queries = into_keys.matmul(&maps.get(0)?)?.flatten_to(1)?;
    let copies = Tensor::eye(PADDED_RANKS, DType::F32, &Device::Cpu)?.repeat((2 * HEADS, 1))?;
    let in_bias = into_keys.matmul(&biases.get(0)?)?.flatten_all()?.pad_with_zeros(0, 0, copies.dim(0)?)?;

    let out_by_head =
        layer.attention_out.weight().reshape((WIDTH, HEADS, HEAD_WIDTH))?.transpose(0, 1)?.contiguous()?;
    let out = out_by_head.matmul(&maps.get(2)?)?.transpose(0, 1)?.flatten_from(1)?;
    let out_bias = layer.attention_out.forward(&biases.get(2)?.reshape((1, WIDTH))?)?.flatten_all()?;
    Ok((Linear::new(Tensor::cat(&[queries, copies], 0)?, Some(in_bias)), Linear::new(out, Some(out_bias))))
}
