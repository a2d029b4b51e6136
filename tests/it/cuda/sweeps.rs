//! Programs with planted flaws, one for each way into the driver.

use serde_json::json;

use crate::common::fixtures::{compile, example, source};
use crate::common::{set, tally};
use crate::rig::Simulated::Cuda;
use crate::rig::{nvidia, python};

fn linked(mode: &str) -> String {
    let program = compile("cuda/program.c", "program", &[&Cuda.library()]);
    format!(
        "'{program}' '{}' {mode}",
        source("cuda/kernels.ptx").display()
    )
}

#[test]
fn a_sound_program_passes_every_trial() {
    let workdir = Cuda.workdir();
    workdir
        .sh(&format!("faultsweep -- {}", linked("sound")))
        .exits(0);
    let report = workdir.report();
    let trials = report.trials();
    let once = trials.iter().filter(|trial| trial.get("mode") == "once");
    let mut tried: Vec<_> = once
        .map(|trial| {
            ["function", "fault", "verdict"]
                .map(|key| trial.get(key))
                .join(" ")
        })
        .collect();
    tried.sort();
    assert_eq!(
        tried,
        [
            "cuDevicePrimaryCtxRetain failed reported",
            "cuDevicePrimaryCtxRetain out_of_memory reported",
            "cuDevicePrimaryCtxRetain unavailable reported",
            "cuInit failed reported",
            "cuInit out_of_memory reported",
            "cuInit unavailable reported",
            "cuLaunchKernel device_lost reported",
            "cuLaunchKernel out_of_memory reported",
            "cuMemAlloc out_of_memory recovered",
            "cuMemAlloc out_of_memory reported",
            "cuMemAllocHost out_of_memory recovered",
            "cuMemcpyDtoH device_lost reported",
            "cuMemcpyHtoD device_lost reported",
            "cuModuleLoadData out_of_memory reported",
            "cuStreamSynchronize device_lost reported",
        ]
    );
    assert!(trials.iter().all(|trial| trial.get("api") == "cuda"));
}

#[test]
fn a_linked_program_shows_its_flaws() {
    let workdir = Cuda.workdir();
    workdir
        .sh(&format!("faultsweep -- {}", linked("flawed")))
        .exits(1);
    let report = workdir.report();
    assert_eq!(
        report.findings(),
        set([
            "crashed cuMemAlloc out_of_memory",
            "leaked cuMemAllocHost out_of_memory",
            "misreported cuStreamSynchronize device_lost",
            "swallowed cuMemcpyDtoH device_lost",
        ])
    );
    let leak = report.select("cuMemAllocHost", "out_of_memory", "once")[0];
    assert!(leak.is_under("warm_up"));
    assert_eq!(leak.json["leaked_bytes"], 4096);
}

#[test]
fn a_program_that_checks_every_status_is_blind_to_corruption() {
    let workdir = Cuda.workdir();
    workdir
        .sh(&format!(
            "faultsweep --faults corrupt:nan,corrupt:bitflip -- {}",
            linked("sound")
        ))
        .exits(1);
    assert_eq!(tally(workdir.report().trials()), "2 swallowed");
}

#[test]
fn a_sweep_whose_faults_all_come_to_nothing_is_no_pass() {
    let (workdir, never_waits) = (Cuda.workdir(), "use(0); print(double(data(1, 2)))");
    let plan = "--only {launch} --faults device_lost+deferred";
    Cuda.at(&workdir, plan, never_waits)
        .exits(3)
        .says("no trial was judged");
    Cuda.at(
        &workdir,
        &format!("{plan} --shard 0/1 --out shard"),
        never_waits,
    )
    .exits(0);
    workdir.sh("faultsweep merge shard --out merged").exits(3);
}

#[test]
fn a_known_entry_may_use_the_runtimes_names() {
    let (workdir, silent) = (
        Cuda.workdir(),
        "use(0); print(1); sys.exit(attempt('alloc', 8))",
    );
    Cuda.at(
        &workdir,
        "--only {alloc} --faults cudaErrorMemoryAllocation",
        silent,
    )
    .exits(1);
    for (function, code) in [("cudaMalloc", 0), ("cudaMallocHost", 1)] {
        let keys = "fault = 'cudaErrorMemoryAllocation'\nverdict = 'misreported'\nreason = 'r'";
        workdir.write(
            "known.toml",
            format!("[[known]]\nfunction = '{function}'\n{keys}"),
        );
        workdir
            .sh("faultsweep report --known known.toml")
            .exits(code);
    }
}

#[test]
fn squeeze_finds_the_smallest_limit() {
    let workdir = Cuda.workdir();
    workdir
        .sh(&format!("faultsweep squeeze -- {}", linked("flawed")))
        .exits(1);
    let squeeze = workdir.json("faultsweep.out/squeeze.json");
    assert_eq!(squeeze["smallest_limit"], 16);
    let first = ["from", "to", "verdict"].map(|key| squeeze["bands"][0][key].clone());
    assert_eq!(first, [json!(0), json!(15), json!("crashed")]);
}

#[test]
fn a_cudarc_program_shows_its_flaws() {
    let workdir = Cuda.workdir();
    workdir
        .sh(&format!("faultsweep -- '{}'", example("cudarc_fixture")))
        .exits(1);
    let report = workdir.report();
    assert_eq!(
        report.findings(),
        set([
            "crashed cuModuleLoadData out_of_memory",
            "swallowed cuLaunchKernel out_of_memory"
        ])
    );
    assert_eq!(
        tally(report.select("cuMemAllocAsync", "out_of_memory", "once")),
        "1 reported"
    );
    assert_eq!(
        tally(report.select("cuLaunchKernel", "device_lost", "once")),
        "1 reported"
    );
}

#[test]
fn a_python_program_shows_its_flaws() {
    let workdir = Cuda.workdir();
    let (python, program) = (nvidia().join("bin/python"), source("cuda/bindings.py"));
    workdir
        .sh(&format!(
            "faultsweep -- '{}' '{}'",
            python.display(),
            program.display()
        ))
        .exits(1);
    let report = workdir.report();
    assert_eq!(
        report.findings(),
        set([
            "misreported cuMemAlloc out_of_memory",
            "swallowed cuMemcpyDtoH device_lost"
        ])
    );
    assert_eq!(
        tally(report.select("cuInit", "unavailable", "once")),
        "1 reported"
    );
}

#[test]
fn a_crash_is_told_from_an_orderly_end() {
    let library = Cuda.library();
    let plain = compile("cuda/ends.c", "ends", &[&library]);
    let sanitized = compile(
        "cuda/ends.c",
        "ends-asan",
        &["-fsanitize=address", &library],
    );
    let unseen = format!(
        "{} -c 'import os; exit(os.system(\"exec {plain} quick\") != 0)'",
        python()
    );
    for (command, verdict, detail) in [
        (
            format!("{sanitized} fault"),
            "crashed",
            "AddressSanitizer: SEGV",
        ),
        (format!("{plain} handle"), "crashed", "SIGSEGV (exit 139)"),
        (
            format!("{plain} handle in-a-worker"),
            "crashed",
            "SIGSEGV (exit 139)",
        ),
        (
            format!("{plain} terminate in-a-worker"),
            "crashed",
            "SIGTERM",
        ),
        (
            format!("timeout --foreground 2 {plain} idle"),
            "hung",
            "still running when one of its own processes ended it with SIGTERM",
        ),
        (format!("{plain} idle in-a-worker"), "reported", "exit 1"),
        (unseen, "reported", "exit 1"),
    ] {
        let workdir = Cuda.workdir();
        workdir.sh(&format!("faultsweep --faults out_of_memory -- {command}"));
        let report = workdir.report();
        assert_eq!(tally(report.trials()), format!("1 {verdict}"), "{command}");
        assert!(
            report.trials()[0].get("detail").starts_with(detail),
            "{command}"
        );
    }
}

#[test]
fn squeeze_follows_a_program_that_fits_itself_to_free_memory() {
    // It offloads the layers that fit beside a reserve, and is wrong with only some of them.
    let layers = "
        use(0)
        count = min(max(memory()[0] - 1000, 0) // 100, 4)
        print('wrong' if len([new('alloc', 100) for _ in range(count)]) % 4 else 'right')
        ";
    // It takes nine tenths of what is left for a cache, which must have 900 bytes.
    let cache = "
        use(0)
        if attempt('alloc', 500) or (size := memory()[0] * 9 // 10) < 900:
            sys.exit('error: out of memory')
        print(attempt('alloc', size))
        ";
    for (script, expected) in [
        (
            layers,
            json!([[0, "recovered"], [1100, "swallowed"], [1400, "recovered"]]),
        ),
        (cache, json!([[0, "reported"], [1500, "recovered"]])),
    ] {
        let workdir = Cuda.workdir();
        Cuda.at(&workdir, "squeeze", script)
            .says("fits itself to its limit");
        let squeeze = workdir.json("faultsweep.out/squeeze.json");
        let bands = squeeze["bands"].as_array().unwrap().iter();
        let starts: Vec<_> = bands
            .map(|band| json!([band["from"], band["verdict"]]))
            .collect();
        assert_eq!(json!(starts), expected);
        assert!(
            squeeze["complete"] == true && squeeze["runs"].as_u64() < Some(60),
            "{squeeze}"
        );
    }
}
