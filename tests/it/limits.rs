//! Input past a limit of docs/limits.md is refused, and the message names the limit.

use crate::common::Workdir;
use crate::rig::Simulated::Cuda;

#[test]
fn a_plan_of_over_a_million_trials_is_refused_before_any_runs() {
    // Each wait has 13 faults and 3 modes.
    let faults = "ILLEGAL_ADDRESS LAUNCH_FAILED LAUNCH_TIMEOUT ASSERT HARDWARE_STACK_ERROR ILLEGAL_INSTRUCTION \
        MISALIGNED_ADDRESS INVALID_ADDRESS_SPACE INVALID_PC TENSOR_MEMORY_LEAK CONTAINED MPS_CLIENT_TERMINATED EXTERNAL_DEVICE";
    let faults: String = faults
        .split(' ')
        .map(|name| format!(" --faults CUDA_ERROR_{name}"))
        .collect();
    let (workdir, script) = (
        Cuda.workdir(),
        "use(0); print(sum(call('sync') for _ in range(26000)))",
    );
    Cuda.at(&workdir, &format!("--hits all{faults}"), script)
        .exits(2)
        .says("and the limit is 1000000");
    assert!(!workdir.path("faultsweep.out/report.json").exists());
}

#[test]
fn a_squeeze_of_over_two_thousand_limits_is_refused_before_any_is_tried() {
    let (workdir, script) = (
        Cuda.workdir(),
        "use(0); print(len([new('alloc', 8) for _ in range(2000)]))",
    );
    Cuda.at(&workdir, "squeeze", script)
        .exits(3)
        .says("more than 2000 memory boundaries");
    assert!(!workdir.path("faultsweep.out/trials/limit-0.log").exists());
}

#[test]
fn a_stored_file_of_over_two_gib_is_refused_unread() {
    for (file, command) in [
        ("report.json", "report"),
        ("squeeze.json", "replay limit-0"),
    ] {
        let workdir = Workdir::new();
        let setting = format!(
            "mkdir faultsweep.out && cd faultsweep.out && touch .faultsweep && truncate -s 2049M {file}"
        );
        workdir.sh(&setting).exits(0);
        // Reading it would not fit in this much memory.
        workdir
            .sh(&format!("ulimit -v 500000; faultsweep {command}"))
            .exits(2)
            .says(&format!("{file} is larger than the limit of 2048 MiB"));
    }
}

#[test]
fn too_many_jobs_shards_or_rules_are_usage_errors() {
    let rules = vec!["point:p=failed"; 65].join(";");
    for (arguments, limit) in [
        ("--jobs 257", "256"),
        ("--shard 0/10001", "10000"),
        (&format!("run --fault '{rules}'"), "64"),
    ] {
        Workdir::new()
            .sh(&format!("faultsweep {arguments} -- true"))
            .exits(2)
            .says(limit);
    }
}
