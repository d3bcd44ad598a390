//! Compiles the GPU's kernels, and has the tests that need something from outside ignored where it is absent.

use std::path::Path;
use std::process::Command;

/// Gives machine code for the A100 and the H100, and code that the driver can compile for any later GPU.
fn compile_kernels() {
    println!("cargo::rerun-if-changed=src/score/gpu");
    let image = Path::new(&std::env::var_os("OUT_DIR").expect("cargo sets it")).join("kernels.fatbin");
    let mut nvcc = Command::new("nvcc");
    nvcc.args(["-fatbin", "-std=c++20", "-Werror=all-warnings", "-arch=sm_80", "-gencode=arch=compute_90,code=sm_90"]);
    let status = nvcc.arg("src/score/gpu/kernels.cu").arg("-o").arg(image).status();
    assert!(status.expect("the cuda feature needs nvcc; scripts/cuda installs it").success());
}

fn main() {
    if cfg!(feature = "cuda") {
        compile_kernels();
    }
    for (variable, cfg) in [
        ("EDGEPRINT_DATA", "has_data"),
        ("EDGEPRINT_TEST_KAFKA", "has_kafka"),
        ("EDGEPRINT_TEST_BROWSER", "has_browser"),
        ("EDGEPRINT_TEST_NAMESPACES", "has_namespaces"),
    ] {
        println!("cargo::rerun-if-env-changed={variable}");
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        if std::env::var_os(variable).is_some_and(|value| !value.is_empty()) {
            println!("cargo::rustc-cfg={cfg}");
        }
    }
}
