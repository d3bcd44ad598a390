//! The kernels' own source, run on the CPU by `tests/kernels/emulator.cpp`.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use bytemuck::{cast_slice, pod_collect_to_vec};
use candle_core::CustomOp2;

use super::Kernel;

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = PathBuf::from(concat!(env!("OUT_DIR"), "/emulator"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels/emulator.cpp");
    let built = Command::new("c++").args(["-std=c++23", "-O2", "-march=native", source, "-o"]).arg(&program).status();
    assert!(built.unwrap().success());
    program
});

pub fn run(kernel: Kernel, model: &[u32], rows: &[f32], width: usize) -> Vec<f32> {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(&[cast_slice(rows), cast_slice(model)].concat()).and_then(|()| input.rewind()).unwrap();
    let sizes = [kernel.threads(rows.len() / width), rows.len() / width, width].map(|size| size.to_string());
    let output = Command::new(&*PROGRAM).arg(kernel.name()).args(sizes).stdin(input).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    pod_collect_to_vec(&output.stdout)
}
