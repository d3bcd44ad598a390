//! The support set and the detectors.

pub mod declare;
pub mod device;
mod erase;
mod error;
mod gpu;
mod memory;
mod model;
mod outlier;
mod parameters;
pub mod refi;
pub mod suggest;
mod support;
mod wide;

pub use device::Device;
pub use error::Error;
pub use gpu::Accelerator;
pub use memory::{Memory, Portrait};
pub use model::{Backend, Drawn, Fit, Model, Reference};
pub use support::SupportSet;

use serde::{Deserialize, Serialize};

/// What scores nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Detector {
    /// Trees over a node's behaviour, attributes and neighbourhood.
    #[default]
    Wide,
    /// The ReFi-GAD model, over five ranks.
    Refi,
    /// DECLARE, which trains on the graph itself and uses no labels.
    Declare,
}

/// What made a score.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ScoreKind {
    /// The detector had no anomalous label or no model yet, so the score says only what signs of fraud the node shows.
    #[default]
    Outlier,
    /// The ReFi-GAD model, against the support set.
    Refi,
    /// The wide detector, against the support set.
    Wide,
    /// DECLARE.
    Declare,
}

impl ScoreKind {
    /// The word that outputs use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Outlier => "outlier",
            Self::Refi => "refi",
            Self::Wide => "wide",
            Self::Declare => "declare",
        }
    }
}
