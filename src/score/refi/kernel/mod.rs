//! The model as one fused pass on the CPU: a block of nodes, one to a SIMD lane, goes from ranks to scores in cache.

mod block;
#[cfg(target_arch = "x86_64")]
mod integer;
mod lanes;
mod layer;
mod matrix;

use std::f64::consts::LOG2_E;

use candle_core::{Device, Tensor};
use candle_nn::Linear;
use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use self::block::{Block, Scratch};
use self::lanes::{LANES, Lanes, exponentiate, length, sum};
use self::layer::{Head, Layer, Role};
use self::matrix::{FloatMatrix, Matrix};
use super::model::{Model, RANKS, WIDTH};
use super::{Error, Fitting, Precision, Ranks, Result, Scorer};

/// The nodes that a thread takes at a time: enough to be worth waking it for.
const SHARE: usize = 4 * LANES;

/// Whether this CPU has a kernel in 16-bit integers.
pub fn has_integers() -> bool {
    cfg_select! {
        target_arch = "x86_64" => Level::new().as_avx512().is_some(),
        _ => false,
    }
}

/// The kernel for an instruction set and a precision. `model` is on the CPU.
pub fn build(model: Model, level: Level, precision: Precision) -> Result<Box<dyn Scorer>> {
    match precision {
        #[cfg(target_arch = "x86_64")]
        Precision::Fast if let Some(simd) = level.as_avx512() => {
            Kernel::<_, integer::IntegerMatrix>::boxed(simd, model)
        }
        _ => dispatch!(level, simd => Kernel::<_, FloatMatrix>::boxed(simd, model)),
    }
}

struct Kernel<S, M> {
    simd: S,
    model: Model,
    embed: M,
    layers: Vec<Layer<S, M>>,
    fitted: Option<Fitted<M>>,
}

/// All that queries need of a support set.
struct Fitted<M> {
    /// The heads of each layer.
    memories: Vec<Vec<Head<M>>>,
    projection: M,
    /// Gives base-2 logits.
    voters: M,
    nodes: usize,
    normals: usize,
}

impl<S: Simd, M: Matrix<S>> Kernel<S, M> {
    fn boxed(simd: S, model: Model) -> Result<Box<dyn Scorer>> {
        let layers = model.layers.iter().enumerate();
        let layers = layers.map(|(index, layer)| Layer::new(simd, layer, (index == 0).then_some(&model.embed)));
        let layers = layers.collect::<Result<_, _>>()?;
        Ok(Box::new(Self { simd, embed: M::from_linear(&model.embed)?, layers, model, fitted: None }))
    }

    fn embed(&self, nodes: &[Ranks], block: &mut Block<S>, scratch: &mut Scratch<S, M>) {
        block.load(nodes);
        self.embed.apply(self.simd, &block.ranks[..RANKS], &mut block.state, &mut scratch.product);
    }

    /// Takes all the blocks through a layer together, since each needs the keys and values of the others.
    ///
    /// Gives the nodes' states before each layer and after the last, and each layer's heads.
    fn encode_support(&self, support: &[Ranks], scratch: &mut Scratch<S, M>) -> (Vec<Vec<f32>>, Vec<Vec<Head<M>>>) {
        let mut blocks: Vec<_> = support.chunks(LANES).map(|_| Block::new(self.simd)).collect();
        support.chunks(LANES).zip(&mut blocks).for_each(|(nodes, block)| self.embed(nodes, block, scratch));
        let state_of = |blocks: &[Block<S>]| {
            let mut state = Vec::new();
            support.chunks(LANES).zip(blocks).for_each(|(nodes, block)| block.append_states(nodes.len(), &mut state));
            state
        };
        let (mut states, mut memories) = (vec![state_of(&blocks)], Vec::new());
        for layer in &self.layers {
            blocks.iter_mut().for_each(|block| layer.project(block, scratch));
            let heads = layer.remember(&blocks, support.len());
            blocks.iter_mut().for_each(|block| layer.update(self.simd, &heads, Role::Support, block, scratch));
            memories.push(heads);
            states.push(state_of(&blocks));
        }
        (states, memories)
    }

    fn encode_queries(
        &self,
        memories: &[Vec<Head<M>>],
        nodes: &[Ranks],
        block: &mut Block<S>,
        scratch: &mut Scratch<S, M>,
    ) {
        self.embed(nodes, block, scratch);
        for (layer, heads) in self.layers.iter().zip(memories) {
            layer.project(block, scratch);
            layer.update(self.simd, heads, Role::Query, block, scratch);
        }
    }
}

impl<S: Simd, M: Matrix<S>> Scorer for Kernel<S, M> {
    fn fit(&mut self, support: &[Ranks], normals: usize, background: &[Ranks]) -> Result<Fitting> {
        let (mut block, mut scratch) = (Block::new(self.simd), Scratch::new(self.simd, support.len()));
        let (support_states, memories) = self.encode_support(support, &mut scratch);
        let mut background_states = Vec::new();
        for nodes in background.chunks(LANES) {
            self.encode_queries(&memories, nodes, &mut block, &mut scratch);
            block.append_states(nodes.len(), &mut background_states);
        }
        let tensor = |states: Vec<f32>| Tensor::from_vec(states, ((), WIDTH), &Device::Cpu);
        let background = (!background.is_empty()).then(|| tensor(background_states)).transpose()?;
        let states = support_states.into_iter().map(tensor).collect::<Result<Vec<_>, _>>()?;
        let vote = self.model.vote(&states[self.layers.len()], normals, background.as_ref())?;
        let projection = M::from_linear(&Linear::new(vote.projection.clone(), None))?;
        let voters = M::from_linear(&Linear::new((&vote.voters * LOG2_E)?, None))?;
        self.fitted = Some(Fitted { memories, projection, voters, nodes: support.len(), normals });
        Ok(Fitting { states, vote })
    }

    fn score(&self, queries: &[Ranks], scores: &mut [f32]) -> Result<()> {
        let fitted = self.fitted.as_ref().ok_or(Error::NoSupport)?;
        let room = || Box::new((Block::new(self.simd), Scratch::new(self.simd, fitted.nodes)));
        let score_share = |room: &mut Box<(Block<S>, Scratch<S, M>)>, (queries, scores): (&[Ranks], &mut [f32])| {
            let (block, scratch) = &mut **room;
            for (queries, scores) in queries.chunks(LANES).zip(scores.chunks_mut(LANES)) {
                self.encode_queries(&fitted.memories, queries, block, scratch);
                vote(self.simd, fitted, block, scratch, scores);
            }
        };
        if queries.len() <= SHARE {
            score_share(&mut room(), (queries, scores));
        } else {
            queries.par_chunks(SHARE).zip(scores.par_chunks_mut(SHARE)).for_each_init(room, score_share);
        }
        Ok(())
    }
}

/// Scores the first nodes of an encoded block.
#[simd]
fn vote<S: Simd, M: Matrix<S>>(
    simd: S,
    fitted: &Fitted<M>,
    block: &Block<S>,
    scratch: &mut Scratch<S, M>,
    scores: &mut [f32],
) {
    let Scratch { logits, change: direction, product } = scratch;
    fitted.projection.apply(simd, &block.state, direction, product);
    let per_length = Lanes::splat(simd, 1.0) / length(simd, direction);
    for value in direction.iter_mut() {
        *value = *value * per_length;
    }
    fitted.voters.apply(simd, direction, logits, product);
    // The anomalous weights are the last terms of the total, so rounding cannot lift their share above 1.
    let total = exponentiate(simd, &mut logits[..fitted.nodes], M::EXP2);
    let share = sum(simd, &logits[fitted.normals..fitted.nodes]) / total;
    for (lane, score) in scores.iter_mut().enumerate() {
        *score = share.get(lane);
    }
}
