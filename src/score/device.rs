//! Where a model runs.

use super::Accelerator;
use super::refi::Precision;

/// The processor asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    /// A GPU if one can be used, otherwise the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The first NVIDIA GPU.
    Cuda,
}

/// Why a GPU cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum DeviceError {
    /// The binary has no CUDA code.
    #[error("this build has no GPU support; build with `--features cuda`, or use --device cpu")]
    MissingFeature,
    /// The driver gave no GPU.
    #[error("the CUDA driver gave no usable GPU ({0}); check `nvidia-smi`, or use --device cpu")]
    Driver(String),
}

impl Device {
    /// The device that this choice means here: never `Auto`.
    pub fn resolve(self) -> Result<Self, DeviceError> {
        Ok(if self.open()?.is_cuda() { Self::Cuda } else { Self::Cpu })
    }

    /// The word that options and summaries use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
        }
    }

    /// The GPU, if this choice means one here.
    pub fn accelerator(self, precision: Precision) -> Result<Option<Accelerator>, DeviceError> {
        self.open().map(|device| device.is_cuda().then(|| Accelerator::new(device, precision)))
    }

    pub(super) fn open(self) -> Result<candle_core::Device, DeviceError> {
        match self {
            Self::Auto => Self::Cuda.open().or_else(|_| Self::Cpu.open()),
            Self::Cpu => Ok(candle_core::Device::Cpu),
            #[cfg(feature = "cuda")]
            Self::Cuda => super::gpu::cuda::device().map_err(DeviceError::Driver),
            #[cfg(not(feature = "cuda"))]
            Self::Cuda => Err(DeviceError::MissingFeature),
        }
    }
}

#[cfg(all(test, not(feature = "cuda")))]
mod tests {
    use super::*;

    #[test]
    fn without_the_feature_auto_is_the_cpu_and_cuda_names_the_feature() {
        assert_eq!(Device::Auto.resolve().unwrap(), Device::Cpu);
        assert!(Device::Cuda.resolve().unwrap_err().to_string().contains("--features cuda"));
    }
}
