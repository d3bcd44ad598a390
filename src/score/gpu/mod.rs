//! Scoring on a GPU, with one fused kernel for each detector. `docs/gpu.md` describes them.

#[cfg(feature = "cuda")]
pub(super) mod cuda;
#[cfg(test)]
mod emulator;

use candle_core::{CpuStorage, CustomOp2, Layout, Result, Shape, Tensor};

use super::refi::Precision;

/// The threads that work as one, and the side of the squares of numbers that they multiply.
pub(super) const WARP: usize = 32;
pub(super) const SIDE: usize = 16;

/// The most numbers of rows that are on their way at once, unless one row has more.
const NUMBERS_AT_ONCE: usize = 1 << 22;

/// A function in `kernels.cu`, as an operation from rows and a model to a score for each row.
#[derive(Clone, Copy)]
pub(super) enum Kernel {
    Wide,
    RefiFull,
    RefiHalf,
}

impl Kernel {
    #[cfg(any(test, feature = "cuda"))]
    fn threads(self, rows: usize) -> usize {
        if matches!(self, Self::Wide) { rows } else { rows.div_ceil(SIDE) * WARP }
    }
}

impl CustomOp2 for Kernel {
    fn name(&self) -> &'static str {
        ["wide", "refi_full", "refi_half"][*self as usize]
    }

    #[cfg(not(test))]
    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        candle_core::bail!("the kernel {} needs a GPU", self.name())
    }

    #[cfg(test)]
    fn cpu_fwd(&self, rows: &CpuStorage, of: &Layout, model: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        let (count, width) = of.shape().dims2()?;
        Ok((CpuStorage::F32(emulator::run(*self, model.as_slice()?, rows.as_slice()?, width)), count.into()))
    }

    #[cfg(feature = "cuda")]
    fn cuda_fwd(
        &self,
        rows: &candle_core::CudaStorage,
        layout: &Layout,
        model: &candle_core::CudaStorage,
        _: &Layout,
    ) -> Result<(candle_core::CudaStorage, Shape)> {
        let (count, width) = layout.shape().dims2()?;
        Ok((cuda::launch(*self, model, rows, [count, width])?, count.into()))
    }
}

/// A fitted model, laid out for its kernel.
pub(super) struct Program {
    pub kernel: Kernel,
    pub words: Vec<u32>,
}

/// The same on the device.
pub(super) struct Resident {
    kernel: Kernel,
    words: Tensor,
}

/// A GPU, and the buffer through which rows reach it.
pub struct Accelerator {
    device: candle_core::Device,
    /// Full or half.
    pub(super) precision: Precision,
    /// How many more uses of the device succeed.
    #[cfg(test)]
    pub(crate) fails_after: Option<usize>,
    #[cfg(feature = "cuda")]
    staging: cuda::Staging,
}

impl Accelerator {
    /// On candle's CPU device, only tests can use it.
    pub(crate) fn new(device: candle_core::Device, precision: Precision) -> Self {
        Self {
            device,
            precision: precision.on_gpu(),
            #[cfg(test)]
            fails_after: None,
            #[cfg(feature = "cuda")]
            staging: cuda::Staging::default(),
        }
    }

    /// Waits for the device, and reports any error that its queued work has met.
    pub(super) fn check(&mut self) -> Result<()> {
        #[cfg(test)]
        if let Some(left) = &mut self.fails_after {
            *left = left.checked_sub(1).ok_or_else(|| candle_core::Error::msg("an injected fault"))?;
        }
        self.device.synchronize()
    }

    pub(super) fn load(&self, Program { kernel, words }: Program) -> Result<Resident> {
        Ok(Resident { kernel, words: Tensor::new(words, &self.device)? })
    }

    /// Writes a score for each of `rows`, which lie end to end. Rows never mix, so none depends on its batch-mates.
    pub(super) fn score(&mut self, model: &Resident, rows: &[f32], scores: &mut [f32]) -> Result<()> {
        let Some(width) = rows.len().checked_div(scores.len()) else { return Ok(()) };
        let at_once = NUMBERS_AT_ONCE.div_ceil(width);
        for (rows, scores) in rows.chunks(at_once * width).zip(scores.chunks_mut(at_once)) {
            let rows = self.upload(rows)?.reshape((scores.len(), width))?;
            scores.copy_from_slice(&rows.apply_op2_no_bwd(&model.words, &model.kernel)?.to_vec1()?);
        }
        Ok(())
    }

    fn upload(&mut self, numbers: &[f32]) -> Result<Tensor> {
        #[cfg(feature = "cuda")]
        if let candle_core::Device::Cuda(device) = &self.device {
            return self.staging.upload(device, numbers);
        }
        Tensor::new(numbers, &self.device)
    }
}
