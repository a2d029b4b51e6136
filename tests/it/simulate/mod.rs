//! `--simulate cuda`, on small programs that are built against NVIDIA's own headers and runtime.

mod device;
mod exports;
mod plugin;
mod refusals;
mod sweeps;

use std::path::PathBuf;

use crate::common::fixtures::{compile, python_with, source};
use crate::common::{Ran, Workdir};
use crate::rig::{STAND_IN, joined, runtime, site_packages};

/// The folder with NVML's header, and with those that the runtime's own include but its package lacks.
pub fn more_headers() -> PathBuf {
    let packages = ["nvidia-cuda-crt==13.5.79", "nvidia-nvml-dev==13.5.79"];
    site_packages(&python_with("nvidia-headers", &packages)).join("nvidia/cu13/include")
}

/// The compiler's flags for the headers of CUDA `major`.
fn headers(major: u32) -> [String; 3] {
    [
        runtime(major).join("include"),
        more_headers(),
        source("cuda"),
    ]
    .map(|folder| format!("-isystem{}", folder.display()))
}

/// A fixture, linked with `flags`.
fn build(name: &str, major: u32, flags: &[&str]) -> String {
    let headers = headers(major);
    let headers = headers.each_ref().map(String::as_str);
    compile(
        &format!("simulate/{name}.c"),
        name,
        &[&headers, flags].concat(),
    )
}

/// `calls.c` on NVIDIA's shared runtime. Its `RPATH` comes before any `LD_LIBRARY_PATH`.
fn calls(major: u32) -> String {
    let folder = runtime(major).join("lib").display().to_string();
    let path = format!("-Wl,--disable-new-dtags,-rpath,{folder}");
    build(
        "calls",
        major,
        &[&format!("{folder}/libcudart.so.{major}"), &path],
    )
}

/// `job.c`, with no path to any CUDA library, as on a machine with no toolkit.
fn job() -> String {
    let cudart = runtime(13)
        .join("lib/libcudart.so.13")
        .display()
        .to_string();
    build("job", 13, &[&cudart, &format!("{STAND_IN}/libcuda.so.1")])
}

/// Runs a scenario of `calls.c` under `faultsweep run OPTIONS`.
fn scenario(major: u32, options: &str, name: &str) -> Ran {
    let (calls, kernels) = (calls(major), source("cuda/kernels.ptx"));
    Workdir::new().sh(&format!(
        "faultsweep run {options} -- '{calls}' {name} '{}'",
        kernels.display()
    ))
}

/// Asserts all that a scenario prints, on both runtimes.
#[track_caller]
fn prints(options: &str, name: &str, lines: &[&str]) {
    for major in [12, 13] {
        let ran = scenario(major, options, name).exits(0);
        assert_eq!(
            joined(&ran),
            lines.join(" | "),
            "CUDA {major}, {options}{ran}"
        );
        assert!(!ran.stderr.contains("does not support"), "{ran}");
    }
}
