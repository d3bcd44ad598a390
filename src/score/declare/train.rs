//! Fitting DECLARE to a copy of the graph.

use std::collections::BTreeMap;

use candle_core::{Result, Tensor};
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::model::{DIRECTIONS, Model};
use super::network::Snapshot;
use super::subgraphs::Sampler;
use super::{Declare, Learnt, Settings};
use crate::graph::Node;
use crate::score::parameters::new_parameter;

const BATCH: usize = 300;
/// By default training takes this many passes over the nodes, within these numbers of steps. With many more, the
/// model learns a small graph's anomalies by heart.
const EPOCHS: usize = 15;
const STEPS: [usize; 2] = [150, 600];
/// The share of the features that each step hides from the encoders.
const DROPOUT: f64 = 0.5;
/// The nodes whose subgraphs are every node's negatives, and those over which each part of the score is scaled.
const NEGATIVES: usize = 256;
const SCALED_OVER: usize = 4096;

/// Trains a model. The snapshot must have two nodes or more.
pub(super) fn train(
    snapshot: Snapshot,
    settings: &Settings,
    seed: u64,
    device: &candle_core::Device,
) -> Result<Declare> {
    let (snapshot, mut rng) = (snapshot.sorted(), Xoshiro256PlusPlus::seed_from_u64(seed));
    let (width, mut parameters) = (snapshot.reading.width(), BTreeMap::new());
    let model = Model::new(width, &mut |name, shape, start| {
        let parameter = new_parameter(shape, start, device, &mut rng)?;
        parameters.insert(name.to_owned(), parameter.clone());
        Ok(parameter.into_inner())
    })?;
    let trained = parameters.iter().filter(|(name, _)| *name != DIRECTIONS).map(|(_, parameter)| parameter.clone());
    let adam = ParamsAdamW { lr: settings.learning_rate, weight_decay: 0.0, ..ParamsAdamW::default() };
    let mut optimiser = AdamW::new(trained.collect(), adam)?;

    let (mut sampler, mut nodes) = (Sampler::new(&snapshot, width), snapshot.nodes.clone());
    let mut draw = |nodes: &[Node], rng: &mut Xoshiro256PlusPlus| {
        sampler.draw(nodes.iter().map(|&node| (node, Xoshiro256PlusPlus::from_rng(rng))), 1)
    };
    let (batch, steps_an_epoch) = (BATCH.min(nodes.len()), (nodes.len() / BATCH).max(1));
    let steps = settings
        .epochs
        .map_or((EPOCHS * steps_an_epoch).clamp(STEPS[0], STEPS[1]), |epochs| epochs.saturating_mul(steps_an_epoch));
    for step in 0..steps {
        if step % steps_an_epoch == 0 {
            nodes.shuffle(&mut rng);
        }
        let mut subgraphs = draw(&nodes[step % steps_an_epoch * batch..][..batch], &mut rng);
        subgraphs.features = subgraphs.features.thinned(DROPOUT, &mut rng).into();
        optimiser.backward_step(&model.loss(&subgraphs, settings.balance)?)?;
    }

    nodes.shuffle(&mut rng);
    let contexts = model.encode(&draw(&nodes[..NEGATIVES.min(nodes.len())], &mut rng), &model.output_gram()?)?.contexts;
    let numbers = |tensor: &Tensor| tensor.flatten_all()?.to_vec1();
    let learnt = Learnt {
        reading: snapshot.reading.clone(),
        weights: parameters.into_iter().map(|(name, values)| Ok((name, numbers(&values)?))).collect::<Result<_>>()?,
        negatives: numbers(&Tensor::stack(contexts.as_flattened(), 0)?)?,
        usual: Default::default(),
    };
    let (unscaled, mut usual) = (Declare::new(learnt, device)?, <[Vec<f32>; super::PARTS]>::default());
    for nodes in nodes[..SCALED_OVER.min(nodes.len())].chunks(BATCH) {
        usual.iter_mut().zip(unscaled.parts(&draw(nodes, &mut rng))?).for_each(|(usual, part)| usual.extend(part));
    }
    if usual.iter().flatten().any(|value| !value.is_finite()) {
        candle_core::bail!("training diverged; lower --learning-rate");
    }
    Declare::new(Learnt { usual, ..unscaled.learnt }, device)
}
