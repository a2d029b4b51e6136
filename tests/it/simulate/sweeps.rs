//! Sweeps, squeezes and replays on the stand-in.

use super::job;
use crate::common::{Workdir, set, tally};

const SAYS_SO: &str = "The CUDA device was simulated";

fn sweep(workdir: &Workdir, options: &str, mode: &str) -> crate::common::Ran {
    workdir.sh(&format!(
        "faultsweep --simulate cuda {options} -- '{}' {mode}",
        job()
    ))
}

#[test]
fn a_success_is_unchecked_and_every_report_says_why() {
    let workdir = Workdir::new()
        .env("GITHUB_STEP_SUMMARY", "summary.md")
        .env("GITHUB_ACTIONS", "true");
    sweep(&workdir, "--modes once", "sound")
        .exits(0)
        .says(SAYS_SO);
    let report = workdir.report();
    assert_eq!(tally(report.trials()), "8 reported, 2 unchecked");
    assert_eq!(report.0["simulated"], "cuda");
    for file in [
        "faultsweep.out/report.html",
        "faultsweep.out/junit.xml",
        "summary.md",
    ] {
        assert!(workdir.read(file).contains(SAYS_SO), "{file}");
    }
    workdir.sh("faultsweep report").exits(0).says(SAYS_SO);
}

#[test]
fn crashes_leaks_and_messages_are_judged_as_usual_and_can_be_replayed() {
    let workdir = Workdir::new();
    workdir
        .sh(&format!(
            "faultsweep --simulate cuda:1GiB -- '{}' sound flawed",
            job()
        ))
        .exits(1);
    let report = workdir.report();
    assert_eq!(
        report.findings(),
        set([
            "crashed cuMemAlloc out_of_memory",
            "leaked cuMemHostAlloc out_of_memory",
            "misreported cuCtxSynchronize device_lost",
        ])
    );
    let cause = &report.0["causes"][0];
    assert_eq!(cause["location"]["symbol"], "load_weights");
    let trial = cause["trials"][0].as_str().unwrap();
    workdir
        .sh(&format!("faultsweep replay {trial}"))
        .exits(1)
        .says("crashed")
        .says(SAYS_SO);
    workdir
        .sh(&format!("faultsweep explain {trial}"))
        .exits(0)
        .says(SAYS_SO)
        .says("faultsweep run --simulate cuda:1073741824 --fault");
}

#[test]
fn a_sweep_on_another_size_is_another_plan() {
    let workdir = Workdir::new();
    sweep(&workdir, "--only cuInit --shard 0/2 --out first", "sound").exits(0);
    workdir
        .sh(&format!(
            "faultsweep --simulate cuda:1GiB --only cuInit --shard 1/2 --out second -- '{}' sound",
            job()
        ))
        .exits(0);
    workdir
        .sh("faultsweep merge first second")
        .exits(2)
        .says("--simulate differs");
}

#[test]
fn squeeze_finds_the_smallest_device() {
    let (workdir, job) = (Workdir::new(), job());
    workdir
        .sh(&format!(
            "faultsweep squeeze --simulate cuda -- '{job}' sound"
        ))
        .exits(0)
        .says(SAYS_SO);
    let squeeze = workdir.json("faultsweep.out/squeeze.json");
    let smallest = squeeze["smallest_limit"].as_u64().unwrap();
    assert_eq!((smallest, &squeeze["simulated"]), (8 << 20, &"cuda".into()));
    assert_eq!(squeeze["bands"][1]["verdict"], "unchecked");
    assert!(workdir.read("faultsweep.out/report.html").contains(SAYS_SO));
    for (bytes, code) in [(smallest, 0), (smallest - 1, 1)] {
        workdir
            .sh(&format!(
                "faultsweep run --simulate cuda:{bytes} -- '{job}' sound"
            ))
            .exits(code);
    }
    workdir
        .sh("faultsweep replay limit-1MiB")
        .exits(0)
        .says("reported")
        .says(SAYS_SO);
}

#[test]
fn a_program_that_passes_on_its_librarys_status_has_reported() {
    let workdir = Workdir::new();
    sweep(&workdir, "--modes once", "libraries").exits(0);
    let report = workdir.report();
    let launches = report.select("cuLaunchKernel", "out_of_memory", "once");
    assert_eq!(tally(launches.clone()), "2 reported");
    for function in ["cublasSscal_v2", "cudnnBackendExecute"] {
        assert!(
            launches.iter().any(|trial| trial.is_under(function)),
            "{function}"
        );
    }

    sweep(&workdir, "--modes once", "libraries flawed").exits(1);
    let report = workdir.report();
    let findings = Vec::from_iter(
        report
            .trials()
            .into_iter()
            .filter(|trial| trial.is_finding()),
    );
    assert_eq!(tally(findings.clone()), "2 misreported");
    assert!(
        findings
            .iter()
            .all(|trial| trial.is_under("cudnnBackendExecute"))
    );
}

#[test]
fn a_librarys_status_is_no_excuse_for_a_fault_outside_it() {
    let workdir = Workdir::new();
    let line = format!(
        "'{}' sound 2>/dev/null || {{ echo error: CUBLAS_STATUS_EXECUTION_FAILED; exit 1; }}",
        job()
    );
    workdir.write("blame.sh", line);
    workdir
        .sh("faultsweep --simulate cuda --only cudaDeviceSynchronize -- sh blame.sh")
        .exits(1);
    assert_eq!(
        workdir.report().findings(),
        set(["misreported cuCtxSynchronize device_lost"])
    );
}

#[test]
fn a_driver_that_did_not_start_may_be_called_unavailable() {
    let workdir = Workdir::new();
    sweep(&workdir, "--only cuInit --modes once", "available").exits(1);
    let report = workdir.report();
    assert_eq!(
        tally(report.select("cuInit", "failed", "once")),
        "1 reported"
    );
    // Here the program was told a cause, and did not pass it on.
    assert_eq!(report.findings(), set(["misreported cuInit out_of_memory"]));
}

/// Python frees everything as it ends, which must not hide what a script had kept.
#[test]
fn memory_that_a_script_keeps_to_its_end_has_leaked_and_its_garbage_has_not() {
    let script = crate::common::fixtures::source("simulate/tensors.py");
    for (how, verdicts) in [
        ("keeps", "1 leaked, 1 unchecked"),
        ("drops", "2 unchecked"),
        ("forgets", "2 unchecked"),
    ] {
        let workdir = Workdir::new();
        let command = format!("'{}' -S '{}' {how}", crate::rig::python(), script.display());
        let ran = workdir.sh(&format!(
            "faultsweep --simulate cuda --only cudaMalloc --modes once -- {command}"
        ));
        assert_eq!(tally(workdir.report().trials()), verdicts, "{how}{ran}");
    }
}
