//! What takes the CUDA driver itself: opening the GPU, sending it rows and launching kernels.
#![expect(unsafe_code, reason = "the driver cannot check what is passed to it; each use says why it is sound")]

use std::sync::OnceLock;

use candle_core::backend::BackendDevice;
use candle_core::cuda::cudarc::driver::{CudaFunction, LaunchConfig, PinnedHostSlice, PushKernelArg, sys};
use candle_core::cuda::cudarc::nvrtc::Ptx;
use candle_core::cuda::{CudaDevice, CudaStorage, WrapErr};
use candle_core::op::BackpropOp;
use candle_core::{CustomOp2, Device, Error, Storage, Tensor};
use rayon::prelude::*;

use super::Kernel;

type Result<T, E = Error> = std::result::Result<T, E>;

/// `build.rs` compiles them, since at run time that would take longer than most replays.
const KERNELS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/kernels.fatbin"));
/// The threads in a block, as the kernels' launch bounds have it.
const BLOCK: usize = 128;

/// The numbers that are sent while the next are staged, and those that one thread stages.
const SENT_AT_ONCE: usize = 1 << 19;
const STAGED_AT_ONCE: usize = 1 << 16;

struct Gpu {
    device: CudaDevice,
    /// By [`Kernel`].
    functions: Vec<CudaFunction>,
}

/// Opening takes about a second, so it is done once.
fn gpu() -> Result<&'static Gpu, String> {
    static GPU: OnceLock<Result<Gpu, String>> = OnceLock::new();
    GPU.get_or_init(|| Gpu::open().map_err(|error| error.to_string())).as_ref().map_err(String::clone)
}

/// The first GPU, or what is wrong with it.
pub fn device() -> Result<Device, String> {
    gpu().map(|gpu| Device::Cuda(gpu.device.clone()))
}

impl Gpu {
    fn open() -> Result<Self> {
        // By default each thread has a stream of its own, and nothing would order one's work after another's.
        let device = CudaDevice::new_with_stream(0)?;
        // SAFETY: events only order work between streams, and this is the only one.
        unsafe { device.disable_event_tracking() };
        let context = device.cuda_stream().context().clone();
        if context.has_async_alloc() {
            // Otherwise each wait gives freed memory back to the system, and the next batch must ask for it again.
            let (mut pool, mut kept) = (std::ptr::null_mut(), u64::MAX);
            // SAFETY: both pointers are to live values of the types that the driver's manual gives.
            unsafe {
                sys::cuDeviceGetDefaultMemPool(&raw mut pool, context.cu_device()).result().w()?;
                let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
                sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut kept).cast()).result().w()?;
            }
        }
        let module = context.load_module(Ptx::from_binary(KERNELS.to_vec())).w()?;
        let load = |kernel: Kernel| module.load_function(kernel.name()).w();
        let functions = [Kernel::Wide, Kernel::RefiFull, Kernel::RefiHalf].into_iter().map(load);
        Ok(Self { functions: functions.collect::<Result<_>>()?, device })
    }
}

/// Queues a kernel, and gives the place of its scores. `model` must be a program for it, and for rows of this width.
pub(super) fn launch(
    kernel: Kernel,
    model: &CudaStorage,
    rows: &CudaStorage,
    shape: [usize; 2],
) -> Result<CudaStorage> {
    let Gpu { device, functions } = gpu().map_err(Error::msg)?;
    // SAFETY: the kernel writes every score.
    let mut scores = unsafe { device.alloc::<f32>(shape[0]) }?;
    let ([count, width], stream) = (shape.map(|side| side as u32), device.cuda_stream());
    let mut call = stream.launch_builder(&functions[kernel as usize]);
    call.arg(model.as_cuda_slice::<u32>()?).arg(rows.as_cuda_slice::<f32>()?).arg(&count).arg(&width).arg(&mut scores);
    let blocks = kernel.threads(shape[0]).div_ceil(BLOCK) as u32;
    let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (BLOCK as u32, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: every kernel takes these arguments, and keeps within `count` rows and its program.
    unsafe { call.launch(config) }.w()?;
    Ok(CudaStorage::wrap_cuda_slice(scores, device.clone()))
}

/// Memory that the GPU can read by itself, several times as fast as the driver copies from any other.
#[derive(Default)]
pub(super) struct Staging(Option<PinnedHostSlice<f32>>);

impl Staging {
    /// Queues the sending of `numbers`.
    pub fn upload(&mut self, device: &CudaDevice, numbers: &[f32]) -> Result<Tensor> {
        // The last upload may still be reading the buffer.
        device.synchronize()?;
        let pinned = match self.0.take().filter(|pinned| pinned.len() >= numbers.len()) {
            Some(pinned) => pinned,
            // SAFETY: only what has been written is sent.
            None => {
                unsafe { device.cuda_stream().context().alloc_pinned_with_flags(numbers.len().next_power_of_two(), 0) }
                    .w()?
            }
        };
        let staged = &mut self.0.insert(pinned).as_mut_slice().w()?[..numbers.len()];
        // SAFETY: the loop fills all of it.
        let mut sent = unsafe { device.alloc::<f32>(numbers.len()) }?;
        for (index, (from, to)) in numbers.chunks(SENT_AT_ONCE).zip(staged.chunks_mut(SENT_AT_ONCE)).enumerate() {
            let pieces = from.par_chunks(STAGED_AT_ONCE).zip(to.par_chunks_mut(STAGED_AT_ONCE));
            pieces.for_each(|(from, to)| to.copy_from_slice(from));
            device.memcpy_htod(&*to, &mut sent.slice_mut(index * SENT_AT_ONCE..))?;
        }
        let storage = Storage::Cuda(CudaStorage::wrap_cuda_slice(sent, device.clone()));
        Ok(Tensor::from_storage(storage, numbers.len(), BackpropOp::none(), false))
    }
}
