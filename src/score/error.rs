//! What stops a detector.

use std::path::PathBuf;

use super::device::DeviceError;

/// Why a model could not be loaded, trained or run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The device asked for cannot be used.
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// Weights are not those of this model.
    #[error("not ReFi-GAD weights: {0}; make them with `edgeprint train`")]
    Weights(String),
    /// Weights could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    Save {
        /// Where they were to go.
        path: PathBuf,
        /// What went wrong.
        cause: String,
    },
    /// The support set lacks a class, or none was given.
    #[error("scoring needs a support set with at least one normal and one anomalous node")]
    NoSupport,
    /// A row is not one of those that the model was fitted to.
    #[error("the fingerprint does not have the model's columns")]
    OtherColumns,
    /// Another process of a cluster met one of these.
    #[error("process {process} could not score its nodes: {cause}")]
    Elsewhere {
        /// Its number.
        process: usize,
        /// What went wrong.
        cause: String,
    },
    /// A tensor operation failed, as it does when a GPU runs out of memory.
    #[error("the model failed: {0}")]
    Tensor(#[from] candle_core::Error),
}
