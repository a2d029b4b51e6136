//! What can be shown of `scripts/hardware-checks` with no GPU.

use std::process::Command;

use crate::common::fixtures::{python_with, root, source};
use crate::common::{FAULTSWEEP, Ran, Workdir};
use crate::rig::Simulated::{Cuda, Hip};
use crate::rig::{runtime, site_packages};

#[test]
fn nvidias_assembler_compiles_the_kernels_for_old_and_new_cards() {
    let packages = python_with("nvcc", &["nvidia-cuda-nvcc-cu12==12.9.86"]);
    let ptxas = site_packages(&packages).join("nvidia/cuda_nvcc/bin/ptxas");
    for card in ["sm_50", "sm_75", "sm_90", "sm_120"] {
        let mut command = Command::new(&ptxas);
        command.args([
            "--verbose",
            "--output-file",
            "/dev/null",
            "--gpu-name",
            card,
        ]);
        Ran::of(command.arg(source("cuda/kernels.ptx")))
            .exits(0)
            .says(&format!("entry function 'scale' for '{card}'"))
            .says(&format!("entry function 'fault' for '{card}'"));
    }
}

#[test]
fn the_packed_checks_run_elsewhere_with_only_a_shell() {
    let workdir = Workdir::new();
    let runtimes = std::env::join_paths([12, 13].map(|major| runtime(major).join("lib")));
    let mut pack = workdir.command(root().join("scripts/hardware-checks"));
    pack.env("FAULTSWEEP", FAULTSWEEP)
        .env("CUDART", runtimes.unwrap())
        .env("CPATH", crate::simulate::more_headers());
    Ran::of(pack.args(["--pack", "packed"])).exits(0);
    let bytes = workdir.sh("du -sb packed | cut -f1").exits(0).stdout;
    assert!(bytes.trim().parse::<u64>().unwrap() < 60_000_000, "{bytes}");

    let tools = "bash dirname timeout rm mkdir grep";
    workdir.sh(&format!(
        "mv packed moved && mkdir bin && for tool in {tools}; do ln -s $(command -v $tool) bin; done"
    ))
    .exits(0);
    let run = |driver: Workdir, options: &[&str]| {
        let mut checks = driver.command(workdir.path("moved/hardware-checks"));
        Ran::of(checks.env("PATH", workdir.path("bin")).args(options))
    };
    // Each working directory hides any real device of the other API.
    let hip = || Hip.workdir().env("CUDA_VISIBLE_DEVICES", "-1");
    run(hip(), &[]).exits(1).says("no GPU");
    let checked = run(hip(), &["--simulated"]).exits(0).says("0 failed");
    assert_eq!(
        checked.stdout.matches("ok      HIP").count(),
        3,
        "{checked}"
    );

    // NVIDIA's runtime refuses a simulated driver, and the checks must say so.
    run(
        Cuda.workdir().env("HIP_VISIBLE_DEVICES", "-1"),
        &["--simulated"],
    )
    .exits(1)
    .says("ok      driver: a sound program passes a sweep")
    .says("FAILED  shared runtime: works alone")
    .says("FAILED  stand-in: its differences from this device are in the log")
    .says("ok      shared runtime: the driver calls that it makes")
    .says("ok      static runtime: a rule for cudaGetDeviceCount fires");
}
