//! Makes the weights, from generated tasks alone.

use std::collections::HashMap;
use std::f64::consts::PI;

use candle_core::{Device, Tensor, Var};
use candle_nn::{AdamW, Optimizer};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::model::Model;
use super::tasks::Task;
use super::{Result, Weights};
use crate::score::parameters::new_parameter;

const PEAK_LEARNING_RATE: f64 = 6e-4;
/// The share of the steps over which the learning rate climbs to its peak.
const WARM_UP: f64 = 0.04;

/// The settings of a training run. The defaults make the shipped weights.
#[derive(Clone, Copy, Debug)]
pub struct TrainOptions {
    /// How many tasks to learn from, one a step.
    pub steps: usize,
    /// Decides the starting weights and the tasks.
    pub seed: u64,
    /// Where to train.
    pub device: crate::score::Device,
}

impl Default for TrainOptions {
    fn default() -> Self {
        Self { steps: 20_000, seed: 0, device: crate::score::Device::Cpu }
    }
}

/// Trains the model, telling `progress` the number of steps done and the loss of the latest.
pub fn train(options: TrainOptions, mut progress: impl FnMut(usize, f32)) -> Result<Weights> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(options.seed);
    let (device, mut parameters) = (options.device.open()?, HashMap::new());
    let model = Model::new(&mut |name, shape, start| {
        let parameter = new_parameter(shape, start, &device, &mut rng)?;
        parameters.insert(name.to_owned(), parameter.clone());
        Ok(parameter.into_inner())
    })?;
    let mut optimiser = AdamW::new_lr(parameters.values().cloned().collect(), PEAK_LEARNING_RATE)?;
    for step in 0..options.steps {
        optimiser.set_learning_rate(learning_rate((step as f64 + 0.5) / options.steps as f64));
        let loss = loss(&model, &Task::draw(&mut rng))?;
        optimiser.backward_step(&loss)?;
        progress(step + 1, loss.to_scalar()?);
    }
    let fetch = |(name, parameter): (String, Var)| Ok((name, parameter.as_detached_tensor().to_device(&Device::Cpu)?));
    parameters.into_iter().map(fetch).collect::<Result<_>>().map(Weights)
}

/// The cross-entropy of a task's scores (equation 16). Its normal queries serve as the background.
pub(super) fn loss(model: &Model, Task { support, queries }: &Task) -> candle_core::Result<Tensor> {
    let (encoded_support, memories) = model.encode_support(&support.ranks)?;
    let encoded = model.encode_queries(&memories, &model.upload(&queries.ranks)?)?;
    let background = encoded.narrow(0, 0, queries.normals)?;
    let scores = model.vote(&encoded_support, support.normals, Some(&background))?.scores(&encoded)?;
    let normal = (1.0 - scores.narrow(0, 0, queries.normals)?)?;
    let anomalous = scores.narrow(0, queries.normals, queries.ranks.len() - queries.normals)?;
    // The floor bounds the pull of a node that looks just like the other class.
    (Tensor::cat(&[normal, anomalous], 0)? + 1e-3)?.log()?.mean_all()?.neg()
}

/// A straight climb, then half a cosine down to zero.
fn learning_rate(done: f64) -> f64 {
    PEAK_LEARNING_RATE * (done / WARM_UP).min(1.0) * (1.0 + (PI * done).cos()) / 2.0
}
