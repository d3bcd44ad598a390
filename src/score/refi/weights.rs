//! The model's parameters as a safetensors file.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{Device, Tensor, safetensors};

use super::model::Model;
use super::{Error, Result};

const SHIPPED: &[u8] = include_bytes!("../../../models/refi.safetensors");

/// Every parameter of the model, under the name that PyTorch's stock layers give it.
#[derive(Clone, Debug)]
pub struct Weights(pub(super) HashMap<String, Tensor>);

impl Weights {
    /// The weights inside the binary, made by [`train`](super::train) with its default options.
    pub fn shipped() -> Self {
        Self::from_bytes(SHIPPED).expect("the shipped weights fit the model")
    }

    /// A hash that tells those weights from any others.
    pub fn shipped_id() -> String {
        format!("{:032x}", xxhash_rust::xxh3::xxh3_128(SHIPPED))
    }

    /// Reads the contents of a safetensors file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let refuse = |error: candle_core::Error| Error::Weights(error.to_string());
        let weights = Self(safetensors::load_buffer(bytes, &Device::Cpu).map_err(refuse)?);
        Model::load(&weights, &Device::Cpu).map_err(refuse)?;
        Ok(weights)
    }

    /// Writes a safetensors file.
    pub fn save(&self, path: &Path) -> Result<()> {
        safetensors::save(&self.0, path).map_err(|error| Error::Save { path: path.into(), cause: error.to_string() })
    }
}
