//! How a model in candle gets its parameters.

use candle_core::{Device, Result, Tensor, Var};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

/// How a parameter starts when the model is trained.
#[derive(Clone, Copy)]
pub enum Start {
    Constant(f32),
    /// Uniform between this bound and its negative.
    Within(f32),
    Normal,
}

/// Gives the parameter of a name and shape.
pub type Source<'a> = dyn FnMut(&str, &[usize], Start) -> Result<Tensor> + 'a;

/// The start of a layer with so many inputs.
pub fn start_for(inputs: usize) -> Start {
    Start::Within((inputs as f32).sqrt().recip())
}

/// candle cannot seed its own generator on the CPU.
pub fn new_parameter(shape: &[usize], start: Start, device: &Device, rng: &mut impl Rng) -> Result<Var> {
    let values = (0..shape.iter().product()).map(|_| match start {
        Start::Constant(value) => value,
        Start::Within(bound) => rng.random_range(-bound..bound),
        Start::Normal => rng.sample(StandardNormal),
    });
    Var::from_vec(values.collect(), shape, device)
}
