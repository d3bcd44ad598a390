//! Equations 8 to 15 of ReFi-GAD in candle, differentiable and on any device.

use std::f64::consts::LOG2_E;

use candle_core::{D, DType, Device, Module, Result, Tensor};
use candle_nn::{Linear, VarBuilder, ops};

use super::{Ranks, Weights};
use crate::score::parameters::{Source, Start, start_for};

pub const RANKS: usize = 5;
pub const WIDTH: usize = 64;
pub const HEADS: usize = 4;
pub const HEAD_WIDTH: usize = WIDTH / HEADS;
pub const HIDDEN: usize = 128;
pub const NORM_EPSILON: f32 = 1e-5;
const LAYERS: usize = 4;
const SNR_EPSILON: f64 = 1e-6;

pub struct Model {
    pub embed: Linear,
    pub layers: Vec<Layer>,
    snr_scale: Tensor,
    snr_shift: Tensor,
    project: Tensor,
    log_temperature: Tensor,
}

/// An encoder layer that normalises after each residual.
pub struct Layer {
    /// Gives queries, keys and values, side by side.
    pub attention_in: Linear,
    pub attention_out: Linear,
    pub attention_norm: Norm,
    pub expand: Linear,
    pub contract: Linear,
    pub output_norm: Norm,
}

pub struct Norm {
    pub scale: Tensor,
    pub shift: Tensor,
}

/// The support set's keys and values in one layer, by head, node and column.
pub struct Memory {
    keys: Tensor,
    values: Tensor,
}

/// The end of the model for one support set: its nodes vote on a query, each weighed by its likeness.
#[derive(Clone)]
pub struct Vote {
    /// The last projection, with the signal-to-noise weights folded in.
    pub projection: Tensor,
    /// Each support node's direction after it, times the temperature.
    pub voters: Tensor,
    /// How many of the voters, from the first, are normal.
    pub normals: usize,
}

impl Model {
    pub fn new(source: &mut Source) -> Result<Self> {
        Ok(Self {
            embed: linear(source, "embed.", RANKS, WIDTH)?,
            layers: (0..LAYERS).map(|index| Layer::new(source, &format!("layers.{index}"))).collect::<Result<_>>()?,
            snr_scale: source("snr_scale", &[WIDTH], Start::Constant(1.0))?,
            snr_shift: source("snr_shift", &[WIDTH], Start::Constant(0.0))?,
            project: source("project.weight", &[WIDTH, WIDTH], start_for(WIDTH))?,
            log_temperature: source("log_temperature", &[], Start::Constant(2.66))?,
        })
    }

    pub fn load(weights: &Weights, device: &Device) -> Result<Self> {
        let tensors = VarBuilder::from_tensors(weights.0.clone(), DType::F32, device);
        Self::new(&mut |name, shape, _| tensors.get(shape, name))
    }

    /// Encodes support nodes, which attend only to each other, and keeps what queries need of each layer.
    pub fn encode_support(&self, support: &[Ranks]) -> Result<(Tensor, Vec<Memory>)> {
        let mut state = self.embed.forward(&self.upload(support)?)?;
        let mut memories = Vec::new();
        for layer in &self.layers {
            let [queries, keys, values] = layer.split_heads(&state)?;
            let attended = ops::softmax(&queries.matmul(&keys.t()?)?, D::Minus1)?.matmul(&values)?;
            state = layer.update(&state, &attended)?;
            memories.push(Memory { keys, values });
        }
        Ok((state, memories))
    }

    /// Encodes nodes that each attend to the support set and to themselves.
    pub fn encode_queries(&self, memories: &[Memory], nodes: &Tensor) -> Result<Tensor> {
        self.layers.iter().zip(memories).try_fold(self.embed.forward(nodes)?, |state, (layer, memory)| {
            let [queries, keys, values] = layer.split_heads(&state)?;
            let to_self = (&queries * keys)?.sum_keepdim(D::Minus1)?;
            let to_support = queries.matmul(&memory.keys.t()?)?;
            // One softmax over both, without copying them into one tensor.
            let largest = to_support.detach().max_keepdim(D::Minus1)?.maximum(&to_self.detach())?;
            let to_self = (to_self - &largest)?.exp()?;
            let to_support = to_support.broadcast_sub(&largest)?.exp()?;
            let attended = (to_support.matmul(&memory.values)? + values.broadcast_mul(&to_self)?)?;
            layer.update(&state, &attended.broadcast_div(&(to_support.sum_keepdim(D::Minus1)? + to_self)?)?)
        })
    }

    /// Weighs each column by how far it sets the anomalous support apart (equations 11 and 12).
    pub fn vote(&self, support: &Tensor, normals: usize, background: Option<&Tensor>) -> Result<Vote> {
        let mut ordinary = support.narrow(0, 0, normals)?;
        if let Some(background) = background {
            ordinary = Tensor::cat(&[&ordinary, background], 0)?;
        }
        let centre = ordinary.mean(0)?;
        let noise = (ordinary.broadcast_sub(&centre)?.sqr()?.mean(0)? + SNR_EPSILON)?;
        let signal = (support.narrow(0, normals, support.dim(0)? - normals)?.mean(0)? - centre)?.sqr()?;
        let gate = ops::sigmoid(&((signal / noise)? * &self.snr_scale)?.add(&self.snr_shift)?)?;
        let projection = self.project.broadcast_mul(&gate)?;
        let voters = directions(support, &projection)?.broadcast_mul(&self.log_temperature.exp()?)?;
        Ok(Vote { projection, voters, normals })
    }

    /// Ranks as a tensor on the model's device.
    pub fn upload(&self, nodes: &[Ranks]) -> Result<Tensor> {
        Tensor::from_slice(nodes.as_flattened(), (nodes.len(), RANKS), self.project.device())
    }
}

impl Layer {
    fn new(source: &mut Source, name: &str) -> Result<Self> {
        Ok(Self {
            attention_in: linear(source, &format!("{name}.self_attn.in_proj_"), WIDTH, 3 * WIDTH)?,
            attention_out: linear(source, &format!("{name}.self_attn.out_proj."), WIDTH, WIDTH)?,
            attention_norm: Norm::new(source, &format!("{name}.norm1"))?,
            expand: linear(source, &format!("{name}.linear1."), WIDTH, HIDDEN)?,
            contract: linear(source, &format!("{name}.linear2."), HIDDEN, WIDTH)?,
            output_norm: Norm::new(source, &format!("{name}.norm2"))?,
        })
    }

    /// Scaled queries, keys and values, each by head, node and column.
    pub fn split_heads(&self, state: &Tensor) -> Result<[Tensor; 3]> {
        let all = self.attention_in.forward(state)?.reshape(((), 3 * HEADS, HEAD_WIDTH))?;
        let all = all.transpose(0, 1)?.contiguous()?;
        let part = |index: usize| all.narrow(0, index * HEADS, HEADS);
        Ok([(part(0)? / (HEAD_WIDTH as f64).sqrt())?, part(1)?, part(2)?])
    }

    /// The rest of the layer, given what each head gathered.
    fn update(&self, state: &Tensor, attended: &Tensor) -> Result<Tensor> {
        let attended = attended.transpose(0, 1)?.reshape(((), WIDTH))?;
        let state = self.attention_norm.forward(&(state + self.attention_out.forward(&attended)?)?)?;
        let change = self.contract.forward(&self.expand.forward(&state)?.relu()?)?;
        self.output_norm.forward(&(state + change)?)
    }
}

impl Norm {
    fn new(source: &mut Source, name: &str) -> Result<Self> {
        Ok(Self {
            scale: source(&format!("{name}.weight"), &[WIDTH], Start::Constant(1.0))?,
            shift: source(&format!("{name}.bias"), &[WIDTH], Start::Constant(0.0))?,
        })
    }

    fn forward(&self, state: &Tensor) -> Result<Tensor> {
        // candle's faster `layer_norm` has no gradient.
        ops::layer_norm_slow(state, &self.scale, &self.shift, NORM_EPSILON)
    }
}

/// Scales the first third of the outputs, so that a query's product with a key is a base-2 logit.
pub fn scale_queries(attention_in: &Linear) -> Result<Linear> {
    let scale = |rows: &Tensor| {
        let mut thirds = rows.chunk(3, 0)?;
        thirds[0] = (&thirds[0] * (LOG2_E / HEAD_WIDTH.isqrt() as f64))?;
        Tensor::cat(&thirds, 0)
    };
    Ok(Linear::new(scale(attention_in.weight())?, attention_in.bias().map(scale).transpose()?))
}

impl Vote {
    /// The anomalous voters' share of the weight, for each encoded query (equations 13 to 15).
    pub fn scores(&self, queries: &Tensor) -> Result<Tensor> {
        let weights = ops::softmax(&directions(queries, &self.projection)?.matmul(&self.voters.t()?)?, 1)?;
        weights.narrow(1, self.normals, self.voters.dim(0)? - self.normals)?.sum(1)
    }
}

fn directions(encoded: &Tensor, projection: &Tensor) -> Result<Tensor> {
    let projected = encoded.matmul(&projection.t()?)?;
    projected.broadcast_div(&(projected.sqr()?.sum_keepdim(1)? + f64::from(f32::MIN_POSITIVE))?.sqrt()?)
}

fn linear(source: &mut Source, prefix: &str, inputs: usize, outputs: usize) -> Result<Linear> {
    let weight = source(&format!("{prefix}weight"), &[outputs, inputs], start_for(inputs))?;
    Ok(Linear::new(weight, Some(source(&format!("{prefix}bias"), &[outputs], Start::Constant(0.0))?)))
}
