//! DECLARE's encoders and decoders in candle, differentiable and on any device.

use candle_core::{D, Result, Tensor};
use candle_nn::ops;

use super::Balance;
use super::features::Sparse;
use super::subgraphs::{SIZE, STAR, Square, Subgraphs, View, normalised};
use crate::score::parameters::{Source, Start, start_for};

pub(super) const HIDDEN: usize = 64;
/// The positive random features that stand in for attention's softmax.
const RANDOM_FEATURES: usize = 16;
/// The name of their directions, which are drawn once and not trained.
pub(super) const DIRECTIONS: &str = "directions";
/// The first layer starts small, so that it learns what many nodes share before what single ones have.
const FIRST_WEIGHTS: f32 = 0.01;

pub(super) struct Model {
    /// The first layers of the GCN and of the transformer side by side, with a row for each feature.
    input: Tensor,
    input_bias: Tensor,
    second: Tensor,
    /// Gives queries, keys and values.
    attention: [Tensor; 3],
    directions: Tensor,
    /// The discriminator of each encoder.
    bilinear: [Tensor; 2],
    structure: Tensor,
    attributes: Tensor,
    /// The attribute decoder's last layer, with a row for each feature.
    output: Tensor,
}

/// What the model makes of some subgraphs. Arrays go by encoder, the GCN first, and then by view.
pub(super) struct Encoded {
    /// Each target's own features through the encoder and the discriminator: `h W`.
    pub targets: [Tensor; 2],
    /// Each subgraph's mean, `e`, by target and round.
    pub contexts: [[Tensor; 2]; 2],
    /// The errors in rebuilding each subgraph's edges, and its target's features, by target and round.
    pub errors: [Tensor; 2],
}

impl Model {
    /// A model for features of `width` columns.
    pub fn new(width: usize, source: &mut Source) -> Result<Self> {
        let input = source("input", &[width, 2 * HIDDEN], Start::Within(FIRST_WEIGHTS))?;
        let input_bias = source("input_bias", &[2 * HIDDEN], Start::Constant(0.0))?;
        let directions = source(DIRECTIONS, &[HIDDEN, RANDOM_FEATURES], Start::Normal)?;
        let output = source("output", &[width, HIDDEN], start_for(width))?;
        let mut square = |name| source(name, &[HIDDEN, HIDDEN], start_for(HIDDEN / 3));
        Ok(Self {
            input,
            input_bias,
            second: square("second")?,
            attention: [square("queries")?, square("keys")?, square("values")?],
            directions,
            bilinear: [square("gcn_bilinear")?, square("transformer_bilinear")?],
            structure: square("structure")?,
            attributes: square("attributes")?,
            output,
        })
    }

    /// What the length of a rebuilt row depends on. With it, no row of full width is ever made.
    pub fn output_gram(&self) -> Result<Tensor> {
        self.output.t()?.matmul(&self.output)
    }

    pub fn encode(&self, subgraphs: &Subgraphs, output_gram: &Tensor) -> Result<Encoded> {
        let Subgraphs { features, targets, whole_targets, rounds, views } = subgraphs;
        let by_round = |values: &Tensor| values.reshape((targets.len(), *rounds, ()));
        // Encoders see only the direction of a node's features. Their length counts in rebuilding them.
        let first = features.times(&self.input)?.broadcast_div(&(self.squares(features)? + 1e-12)?.sqrt()?)?;
        let first = first.broadcast_add(&self.input_bias)?;
        let tokens = Tokens::new(self, first.narrow(1, HIDDEN, HIDDEN)?.relu()?)?;
        let first = first.narrow(1, 0, HIDDEN)?.contiguous()?;

        let own = Tensor::new(&targets[..], self.input.device())?;
        let alone = [
            first.index_select(&own, 0)?.relu()?.matmul(&self.second)?.relu()?,
            (tokens.states.index_select(&own, 0)? + tokens.values.index_select(&own, 0)?)?,
        ];
        let encode = |view: &View| -> Result<_> {
            let members = Tensor::new(view.members.as_flattened(), self.input.device())?;
            let (first, mix) = (gather(&first, &members)?, self.mix(view.weights.iter())?);
            let nodes = self.convolve(&first, &mix)?;
            let means = [by_round(&mean_of_members(&nodes)?)?, by_round(&tokens.attend(&members)?)?];
            Ok((means, self.structure_errors(&first, view)?, nodes, mix))
        };
        let ((near, near_errors, nodes, mix), (far, far_errors, ..)) = (encode(&views[0])?, encode(&views[1])?);

        // |x − c Oᵀ|² is |x|² + c · (c OᵀO − 2 x O).
        let hidden = dense(&mix.matmul(&nodes)?, &self.attributes)?.relu()?;
        let code = by_round(&mix.narrow(1, 0, 1)?.contiguous()?.matmul(&hidden)?)?;
        let towards = (whole_targets.times(&self.output)? * 2.0)?.unsqueeze(1)?;
        let attributes = (dense(&code, output_gram)?.broadcast_sub(&towards)? * code)?.sum(2)?;

        Ok(Encoded {
            targets: [alone[0].matmul(&self.bilinear[0])?, alone[1].matmul(&self.bilinear[1])?],
            contexts: [0, 1].map(|encoder| [near[encoder].clone(), far[encoder].clone()]),
            errors: [
                by_round(&(near_errors + far_errors)?)?.squeeze(2)?,
                attributes.broadcast_add(&self.squares(whole_targets)?)?,
            ],
        })
    }

    /// The GCN's two layers, given each member's product with the first.
    fn convolve(&self, first: &Tensor, mix: &Tensor) -> Result<Tensor> {
        mix.matmul(&dense(&mix.matmul(first)?.relu()?, &self.second)?)?.relu()
    }

    /// The error in rebuilding the edges among each target's companions, from a view that hides them.
    ///
    /// A decoder that was shown them would copy them, and find cliques the easiest of all.
    fn structure_errors(&self, first: &Tensor, view: &View) -> Result<Tensor> {
        let star = self.mix(view.links.iter().map(|_| &STAR))?;
        let embedded = dense(&star.matmul(&self.convolve(first, &star)?)?, &self.structure)?;
        let rebuilt = ops::sigmoid(&(embedded.matmul(&embedded.t()?)? + self.upload_squares(&view.priors)?)?)?;
        let errors = (rebuilt - self.upload_squares(&view.links)?)?.sqr()?;
        errors.broadcast_mul(&(1.0 - self.upload_squares(&[STAR])?)?)?.flatten_from(1)?.mean(1)
    }

    /// The loss for one round of two targets or more. Each target's negative is the subgraph of the one before.
    pub fn loss(&self, subgraphs: &Subgraphs, Balance { alpha, beta, gamma }: Balance) -> Result<Tensor> {
        let Encoded { targets, contexts, errors } = self.encode(subgraphs, &self.output_gram()?)?;
        let contrast = |encoder: usize| -> Result<Tensor> {
            let logits = |contexts: &Tensor| agreement(&targets[encoder], contexts);
            let within = |contexts: &Tensor| -> Result<_> {
                let positive = logits(contexts)?;
                let entropy = (softplus(&positive.neg()?)? + softplus(&logits(&contexts.roll(1, 0)?)?)?)?;
                Ok((entropy, ops::sigmoid(&positive)?))
            };
            let (near, far) = (within(&contexts[encoder][0])?, within(&contexts[encoder][1])?);
            ((near.0 + far.0)? / 4.0)? + (near.1 - far.1)?.sqr()?
        };
        let rebuilding = ((&errors[0] * beta)? + (&errors[1] * (1.0 - beta))?)?;
        ((contrast(0)? * alpha)? + (contrast(1)? * (1.0 - alpha))? + (rebuilding * gamma)?)?.mean_all()
    }

    /// Each row's squared length, as a column.
    fn squares(&self, rows: &Sparse) -> Result<Tensor> {
        self.upload(&rows.squares().collect::<Vec<_>>())?.unsqueeze(1)
    }

    /// Each subgraph's Â.
    fn mix<'a>(&self, weights: impl Iterator<Item = &'a Square>) -> Result<Tensor> {
        self.upload_squares(&weights.map(normalised).collect::<Vec<_>>())
    }

    fn upload_squares(&self, squares: &[Square]) -> Result<Tensor> {
        self.upload(squares.as_flattened().as_flattened())?.reshape(((), SIZE, SIZE))
    }

    pub fn upload(&self, numbers: &[f32]) -> Result<Tensor> {
        Tensor::new(numbers, self.input.device())?.to_dtype(self.input.dtype())
    }
}

/// All that the transformer needs of each node, which is the same in every subgraph.
struct Tokens {
    states: Tensor,
    /// φ of the query, less the factor that cancels, and the logarithm of φ of the key.
    queries: Tensor,
    log_keys: Tensor,
    values: Tensor,
}

impl Tokens {
    fn new(model: &Model, states: Tensor) -> Result<Self> {
        let scaled = |part: usize| states.matmul(&model.attention[part])? / (HIDDEN as f64).powf(0.25);
        let (queries, keys) = (ops::softmax(&scaled(0)?.matmul(&model.directions)?, 1)?, scaled(1)?);
        let log_keys = keys.matmul(&model.directions)?.broadcast_sub(&(keys.sqr()?.sum_keepdim(1)? / 2.0)?)?;
        Ok(Self { queries, log_keys, values: states.matmul(&model.attention[2])?, states })
    }

    /// The mean over each subgraph of `x + φ(q)ᵀ Σ φ(k) vᵀ / φ(q)ᵀ Σ φ(k)`.
    fn attend(&self, members: &Tensor) -> Result<Tensor> {
        let log_keys = gather(&self.log_keys, members)?;
        let largest = log_keys.detach().flatten_from(1)?.max_keepdim(1)?.unsqueeze(2)?;
        let kernel = (gather(&self.queries, members)?.matmul(&log_keys.broadcast_sub(&largest)?.exp()?.t()?)? + 1e-9)?;
        let shares = mean_of_members(&kernel.broadcast_div(&kernel.sum_keepdim(2)?)?)?;
        shares.matmul(&gather(&self.values, members)?)? + mean_of_members(&gather(&self.states, members)?)?
    }
}

/// The logit of each target against each of its rounds' subgraphs.
pub(super) fn agreement(targets: &Tensor, contexts: &Tensor) -> Result<Tensor> {
    contexts.broadcast_mul(&targets.unsqueeze(1)?)?.sum(D::Minus1)
}

/// The rows of each subgraph's members.
fn gather(rows: &Tensor, members: &Tensor) -> Result<Tensor> {
    rows.index_select(members, 0)?.reshape(((), SIZE, rows.dim(1)?))
}

/// The mean over each subgraph, keeping its axis.
fn mean_of_members(nodes: &Tensor) -> Result<Tensor> {
    let shares = Tensor::full(1.0 / SIZE as f32, (nodes.dim(0)?, 1, SIZE), nodes.device())?;
    shares.to_dtype(nodes.dtype())?.contiguous()?.matmul(nodes)
}

/// One matrix product for a whole batch.
fn dense(batch: &Tensor, weights: &Tensor) -> Result<Tensor> {
    batch.flatten_to(1)?.matmul(weights)?.reshape(batch.shape())
}

/// `ln(1 + eˣ)`, without overflow.
fn softplus(logits: &Tensor) -> Result<Tensor> {
    let shift = logits.detach().relu()?;
    (shift.neg()?.exp()? + (logits - &shift)?.exp()?)?.log()? + shift
}
