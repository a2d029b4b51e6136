//! What the stand-in cannot do is said, and never passes.

use super::{build, job, scenario};
use crate::common::Workdir;
use crate::common::fixtures::source;
use crate::rig::{joined, runtime};

#[test]
fn it_is_never_used_unless_asked_for() {
    let workdir = Workdir::new();
    let mapped = |options| {
        workdir.sh(&format!(
            "faultsweep run {options} -- grep -c libcuda /proc/self/maps"
        ))
    };
    assert_eq!(mapped("").stdout, "0\n");
    mapped("--simulate cuda").exits(0);
}

#[test]
fn bad_options_are_refused() {
    for (options, message) in [
        ("--simulate hip", "only `cuda` can be simulated"),
        ("--simulate cuda:lots", "lots"),
        ("--simulate cuda:0", "a size from 1 byte to 16 TiB"),
        ("--simulate cuda:17TiB", "a size from 1 byte to 16 TiB"),
        ("--simulate cuda --nmse 1e-6", "--nmse"),
        ("--simulate cuda --check true", "--check"),
        (
            "--simulate cuda --faults corrupt:nan",
            "no result is compared",
        ),
        ("--simulate cuda --faults drop", "no result is compared"),
    ] {
        Workdir::new()
            .sh(&format!("faultsweep {options} -- true"))
            .exits(2)
            .says(message);
    }
}

#[test]
fn a_function_with_no_stand_in_fails_and_is_named() {
    let (workdir, job) = (Workdir::new(), job());
    let named = "the simulated CUDA device does not support cublasSrotg_v2, cudaIpcGetMemHandle";
    let ran = workdir
        .sh(&format!(
            "faultsweep run --simulate cuda -- '{job}' unsupported"
        ))
        .exits(0)
        .says(named);
    assert_eq!(
        joined(&ran),
        "cudaErrorNotSupported | cudaErrorNotSupported | CUBLAS_STATUS_NOT_SUPPORTED"
    );

    workdir
        .sh(&format!(
            "faultsweep --simulate cuda --list -- sh -c \"'{job}' unsupported; exit 1\""
        ))
        .exits(3)
        .says(named);
    workdir
        .sh(&format!(
            "faultsweep --simulate cuda --only cuInit -- '{job}' unsupported"
        ))
        .says(named);
    let gaps = workdir.report().0["gaps"].to_string();
    assert!(gaps.contains(named), "{gaps}");
}

#[test]
fn one_that_only_an_error_path_calls_is_named_in_its_trial() {
    let workdir = Workdir::new();
    let named = "does not support cudaIpcOpenMemHandle";
    workdir
        .sh(&format!(
            "faultsweep --simulate cuda --only cudaMalloc -- '{}' fallback",
            job()
        ))
        .exits(1)
        .says(named);
    let report = workdir.report();
    assert!(report.trials()[0].get("detail").contains(named));
    workdir.sh("faultsweep report").says(&format!(
        "may end otherwise on a real device: the simulated CUDA device {named}"
    ));
}

#[test]
fn a_static_runtime_is_told_so() {
    let archive = runtime(13).join("lib/libcudart_static.a");
    let program = build("calls", 13, &[archive.to_str().unwrap(), "-lstdc++"]);
    let (workdir, told) = (Workdir::new(), "calls links the CUDA runtime statically");
    workdir
        .sh(&format!(
            "faultsweep run --simulate cuda -- '{program}' memory"
        ))
        .exits(1)
        .says(told);
    workdir
        .sh(&format!("faultsweep --simulate cuda -- '{program}' memory"))
        .exits(3)
        .says(told)
        .says("-cudart shared");
    // A program that goes on without the device would else have a sweep of `cuInit` alone.
    workdir
        .sh(&format!(
            "faultsweep --simulate cuda -- sh -c \"'{program}' memory; true\""
        ))
        .exits(3)
        .says(told);
    assert!(
        !scenario(13, "--simulate cuda", "memory")
            .stderr
            .contains("statically")
    );
}

/// The field tests show that this happens after 60 s with no `--timeout`.
#[test]
fn a_baseline_that_keeps_copying_back_is_told_what_it_waits_for() {
    for (mode, is_told) in [("generate", true), ("idle", false)] {
        let line = format!(
            "faultsweep --simulate cuda --timeout 2 -- '{}' {mode}",
            job()
        );
        let ran = Workdir::new().sh(&line).exits(3);
        assert_eq!(
            ran.stderr.contains("probably waits for a kernel's result"),
            is_told,
            "{ran}"
        );
    }
}

#[test]
fn a_program_that_clears_its_environment_keeps_the_device() {
    let (calls, kernels) = (super::calls(13), source("cuda/kernels.ptx"));
    Workdir::new()
        .sh(&format!(
            "faultsweep run --simulate cuda:2GiB -- env -i '{calls}' properties '{}'",
            kernels.display()
        ))
        .exits(0)
        .says("MiB in all: 2048");
}

/// Else the inner sweep would compare results that mean nothing, and call them `recovered`.
#[test]
fn a_sweep_does_not_inherit_the_device_unawares() {
    Workdir::new()
        .sh(&format!(
            "faultsweep run --simulate cuda -- faultsweep -- '{}' available",
            job()
        ))
        .exits(3)
        .says("give --simulate cuda here too");
}
