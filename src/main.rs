//! The `edgeprint` command.

use std::process::ExitCode;

mod cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // candle shares out each operation among spinning threads of its own unless this is 1. Edgeprint's pool is sized
    // by --threads, and shares out whole batches.
    #[expect(unsafe_code, reason = "no other thread has started")]
    unsafe {
        std::env::set_var("RAYON_NUM_THREADS", "1");
    }
    cli::main()
}
