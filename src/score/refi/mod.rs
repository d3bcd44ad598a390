//! The ReFi-GAD detector: a small transformer that compares a node's five ranks with those of the support set.
//!
//! `model` defines it, `kernel` is its fast twin on the CPU, and `tape` lays it out for its twin on a GPU.
//! `docs/refi.md` describes them.

mod kernel;
mod model;
mod tape;
mod tasks;
#[cfg(test)]
mod tests;
mod train;
mod weights;

use candle_core::{Device, Tensor};
use fearless_simd::Level;

use self::model::{Model, Vote};
use self::tape::Taped;
pub use self::train::{TrainOptions, train};
pub use self::weights::Weights;
use super::Error;
use super::gpu::Program;

/// A node's ranks in `np`, `nd`, `gd`, `degree` and `clustering`, each in [0, 1].
pub type Ranks = [f32; 5];

type Result<T, E = Error> = std::result::Result<T, E>;

/// The arithmetic of the matrix products.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// That of 32-bit floats.
    Full,
    /// 16-bit integers on a CPU with AVX-512, and otherwise full.
    #[default]
    Fast,
    /// 16-bit floats on a GPU, and otherwise fast.
    Half,
}

impl Precision {
    /// What it comes to on a GPU.
    pub fn on_gpu(self) -> Self {
        if self == Self::Half { self } else { Self::Full }
    }

    /// What it comes to on this machine's CPU.
    pub fn on_cpu(self) -> Self {
        if self != Self::Full && kernel::has_integers() { Self::Fast } else { Self::Full }
    }

    /// The most by which a score made so may differ from the one that this CPU computes for it again.
    pub fn leeway(self) -> f32 {
        if self.on_cpu() == self { 1e-4 } else { 1e-2 }
    }
}

/// What a support set comes to.
struct Fitting {
    /// Its nodes before each layer, and after the last.
    states: Vec<Tensor>,
    vote: Vote,
}

/// One way to run the model.
trait Scorer: Send + Sync {
    /// Replaces the support set, whose first `normals` nodes are normal and the rest anomalous.
    fn fit(&mut self, support: &[Ranks], normals: usize, background: &[Ranks]) -> Result<Fitting>;

    /// Writes a score for each query.
    fn score(&self, queries: &[Ranks], scores: &mut [f32]) -> Result<()>;
}

/// The CPU's kernel, with what it has worked out from the latest support set.
pub struct Refi {
    scorer: Box<dyn Scorer>,
    fitting: Option<Fitting>,
    taped: Option<Taped>,
}

impl Refi {
    /// A kernel with the given weights. A CPU has no half precision, and takes full in its place.
    pub fn new(weights: &Weights, precision: Precision) -> Result<Self> {
        kernel::build(Model::load(weights, &Device::Cpu)?, Level::new(), precision).map(Self::with)
    }

    fn with(scorer: Box<dyn Scorer>) -> Self {
        Self { scorer, fitting: None, taped: None }
    }

    /// The same, able to make a [`Self::program`] for a GPU.
    pub(super) fn for_gpu(weights: &Weights, precision: Precision) -> Result<Self> {
        let taped = Taped::new(Model::load(weights, &Device::Cpu)?, precision == Precision::Half)?;
        Ok(Self { taped: Some(taped), ..Self::new(weights, Precision::Full)? })
    }

    /// The fitted model as a GPU takes it.
    pub(super) fn program(&self) -> candle_core::Result<Program> {
        let (taped, fitting) = self.taped.as_ref().zip(self.fitting.as_ref()).expect("it is for a GPU, and is fitted");
        taped.program(fitting)
    }

    /// Replaces the support set, at about the cost of scoring every node given.
    ///
    /// `background` is a sample of live nodes. It stands in for the query batch in the paper's equation 11, so that
    /// no score depends on its batch-mates.
    pub fn fit(&mut self, normal: &[Ranks], anomalous: &[Ranks], background: &[Ranks]) -> Result<()> {
        if normal.is_empty() || anomalous.is_empty() {
            return Err(Error::NoSupport);
        }
        self.fitting = Some(self.scorer.fit(&[normal, anomalous].concat(), normal.len(), background)?);
        Ok(())
    }

    /// Writes each query's score, from 0 (like the normal support) to 1 (like the anomalous).
    ///
    /// # Panics
    ///
    /// If the two slices differ in length.
    pub fn score(&self, queries: &[Ranks], scores: &mut [f32]) -> Result<()> {
        assert_eq!(queries.len(), scores.len(), "each query needs a place for its score");
        self.scorer.score(queries, scores)
    }
}
