//! The DECLARE detector, which needs no labels: a node is anomalous if its neighbourhood does not predict it.
//!
//! `docs/declare.md` describes it, and says how the paper was read.

mod diffusion;
mod features;
mod model;
mod network;
mod subgraphs;
#[cfg(test)]
mod tests;
mod train;

use std::collections::BTreeMap;

use candle_core::Tensor;
use candle_nn::ops;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::model::{Encoded, HIDDEN, Model, agreement};
pub use self::network::Snapshot;
use self::network::{Live, Reading};
use self::subgraphs::{Sampler, Subgraphs};
use super::outlier::{RAREST, add_surprisals};
use super::{Device, Error};
use crate::fingerprint::Ranking;
use crate::graph::{Graph, Node};
use crate::store;

/// The parts of a score: the GCN's contrast, the transformer's, and the errors in structure and in attributes.
pub const PARTS: usize = 4;
/// The subgraphs of one view that go through the model together.
const SUBGRAPHS_AT_ONCE: usize = 512;

/// What each part of the method weighs, in the loss and in the score.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Balance {
    /// The GCN's share of the contrast, from 0 to 1. The transformer has the rest.
    pub alpha: f64,
    /// Structure's share of the reconstruction, from 0 to 1. Attributes have the rest.
    pub beta: f64,
    /// What reconstruction weighs against contrast.
    pub gamma: f64,
}

/// How DECLARE is trained and scored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Settings {
    /// The paper's α, β and γ.
    pub balance: Balance,
    /// Passes over the nodes. By default, training takes about the same time on any large graph.
    pub epochs: Option<usize>,
    /// Adam's step size.
    pub learning_rate: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { balance: Balance { alpha: 0.5, beta: 0.4, gamma: 1.0 }, epochs: None, learning_rate: 2e-3 }
    }
}

/// All that training gives.
#[derive(Serialize, Deserialize)]
struct Learnt {
    reading: Reading,
    weights: BTreeMap<String, Vec<f32>>,
    /// Some nodes' encoded subgraphs, by encoder and view. They stand in for the paper's batch-mates.
    negatives: Vec<f32>,
    /// Each part for a sample of nodes, against which it is scaled to [0, 1].
    usual: [Vec<f32>; PARTS],
}

/// A trained model on a device.
pub struct Declare {
    learnt: Learnt,
    model: Model,
    output_gram: Tensor,
    negatives: Tensor,
    rankings: [Ranking; PARTS],
}

impl Declare {
    /// Trains on a snapshot of two nodes or more.
    pub fn train(snapshot: Snapshot, settings: &Settings, seed: u64, device: Device) -> Result<Self, Error> {
        Ok(train::train(snapshot, settings, seed, &device.open()?)?)
    }

    fn new(learnt: Learnt, device: &candle_core::Device) -> candle_core::Result<Self> {
        let model = Model::new(learnt.reading.width(), &mut |name, shape, _| {
            Tensor::new(learnt.weights.get(name).map_or(&[][..], Vec::as_slice), device)?.reshape(shape)
        })?;
        let negatives = model.upload(&learnt.negatives)?.reshape((2, 2, (), HIDDEN))?;
        let rankings = learnt.usual.each_ref().map(|values| Ranking::new(values.iter().copied()));
        Ok(Self { output_gram: model.output_gram()?, negatives, rankings, model, learnt })
    }

    /// The model as bytes.
    pub fn save(&self) -> Vec<u8> {
        store::encode(&self.learnt)
    }

    /// Takes what [`Self::save`] gave.
    pub fn load(bytes: &[u8], device: Device) -> Result<Self, Error> {
        Ok(Self::new(store::decode(bytes).map_err(candle_core::Error::msg)?, &device.open()?)?)
    }

    /// Whether the graph still has the kind of features that the model was trained on.
    pub fn suits(&self, graph: &Graph) -> bool {
        self.learnt.reading.attribute_count == graph.attribute_count()
    }

    /// For each node, each of so many `rounds` of subgraphs drawn by `seed`, and each part: how rare that is, from 0 to 1.
    ///
    /// A part counts by its rarity, so that one of any spread can decide a score.
    pub fn assess(&self, graph: &Graph, nodes: &[Node], rounds: usize, seed: u64) -> Result<Vec<f32>, Error> {
        let network = Live { graph, reading: &self.learnt.reading };
        let rng = |node: Node| Xoshiro256PlusPlus::seed_from_u64(seed.rotate_left(32) ^ u64::from(node));
        let assess = |sampler: &mut Sampler<'_, _>, nodes: &[Node]| {
            let parts = self.parts(&sampler.draw(nodes.iter().map(|&node| (node, rng(node))), rounds))?;
            let mut rarities = [(); PARTS].map(|()| vec![0.0; nodes.len() * rounds]);
            for ((rarities, part), ranking) in rarities.iter_mut().zip(parts).zip(&self.rankings) {
                add_surprisals(rarities, part, ranking, -RAREST.ln().recip(), |rank| 1.0 - rank);
            }
            Ok((0..nodes.len() * rounds).flat_map(|round| rarities.each_ref().map(|part| part[round])).collect())
        };
        let chunks = nodes.par_chunks(SUBGRAPHS_AT_ONCE.div_ceil(rounds));
        let assessed = chunks.map_init(|| Sampler::new(&network, network.reading.width()), assess);
        Ok(assessed.collect::<Result<Vec<Vec<f32>>, Error>>()?.concat())
    }

    /// Each part, for each target and round.
    fn parts(&self, subgraphs: &Subgraphs) -> candle_core::Result<[Vec<f32>; PARTS]> {
        let Encoded { targets, contexts, errors } = self.model.encode(subgraphs, &self.output_gram)?;
        let contrast = |encoder: usize, view: usize| {
            let negatives = self.negatives.get(encoder)?.get(view)?;
            let negative = ops::sigmoid(&targets[encoder].matmul(&negatives.t()?)?)?.mean_keepdim(1)?;
            negative.broadcast_sub(&ops::sigmoid(&agreement(&targets[encoder], &contexts[encoder][view])?)?)
        };
        let numbers = |part: &Tensor| part.flatten_all()?.to_vec1();
        let both_views = |encoder| numbers(&(contrast(encoder, 0)? + contrast(encoder, 1)?)?);
        Ok([both_views(0)?, both_views(1)?, numbers(&errors[0])?, numbers(&errors[1])?])
    }
}

impl Balance {
    fn weights(self) -> [f32; PARTS] {
        let Self { alpha, beta, gamma } = self;
        [alpha, 1.0 - alpha, gamma * beta, gamma * (1.0 - beta)].map(|weight| (weight / (1.0 + gamma)) as f32)
    }
}

fn mean(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = values.len() as f32;
    values.sum::<f32>() / count
}

/// A node's score from its `rounds`: their mean plus their deviation. That can pass 1, so it is bent to stay below.
pub fn combine(rounds: &[f32], balance: Balance) -> f32 {
    let weights = balance.weights();
    let scores =
        || rounds.chunks(PARTS).map(|parts| parts.iter().zip(weights).map(|(part, weight)| part * weight).sum());
    let centre = mean(scores());
    let sum = centre + mean(scores().map(|score: f32| (score - centre).powi(2))).sqrt();
    sum / sum.hypot(1.0)
}

/// For each part of a node's `rounds`, what it adds to their mean, and the rank that it typically has.
pub fn standing(rounds: &[f32], balance: Balance) -> [(f32, f32); PARTS] {
    std::array::from_fn(|part| {
        let rarity = mean(rounds.chunks(PARTS).map(|parts| parts[part]));
        (balance.weights()[part] * rarity, 1.0 - RAREST.powf(rarity))
    })
}
