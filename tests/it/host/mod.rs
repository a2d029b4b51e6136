//! Host faults in C, C++ and Rust programs, with each allocator.

use std::process::Command;

use crate::common::fixtures::{cached, compile, source};
use crate::common::{Ran, Report, Workdir, set, tally};
use crate::kinds::{assert_stack, has_gap, has_mark, sweep, sweep_each};

const FUNCTIONS: [&str; 9] = [
    "malloc",
    "calloc",
    "aligned_alloc",
    "memalign",
    "valloc",
    "posix_memalign",
    "realloc",
    "mmap",
    "mremap",
];

fn program(name: &str, flags: &[&str]) -> String {
    let flags = [&["-fno-builtin", "-Wno-use-after-free"], flags].concat();
    compile(
        &format!("host/{name}"),
        name.split('.').next().unwrap(),
        &flags,
    )
}

/// The flags that link each allocator. The first is the C library's.
const ALLOCATORS: [&str; 5] = [
    "-lc",
    "-ljemalloc",
    "-lmimalloc",
    "-fsanitize=address",
    "-fsanitize=thread",
];

fn functions_of_sites(report: &Report) -> Vec<&str> {
    let sites = report.0["sites"].as_array().unwrap();
    assert!(
        sites
            .iter()
            .all(|site| site["api"] == "host" && site["hits"] == 1),
        "{sites:#?}"
    );
    let mut functions: Vec<_> = sites
        .iter()
        .map(|site| site["function"].as_str().unwrap())
        .collect();
    functions.sort_unstable();
    functions
}

#[test]
fn each_function_fails_as_its_manual_page_says() {
    let (workdir, calls) = (Workdir::new(), program("calls.c", &[]));
    for function in FUNCTIONS {
        let ran = workdir.sh(&format!(
            "faultsweep run --must-fire --fault {function}=out_of_memory -- {calls}"
        ));
        assert_eq!(ran.exits(0).stdout, format!("{function} failed\ndone\n"));
    }
}

#[test]
fn each_request_is_one_site_with_any_allocator() {
    let mut expected = FUNCTIONS;
    expected.sort_unstable();
    for allocator in ALLOCATORS {
        let calls = program("calls.c", &[allocator]);
        let report = sweep(
            &Workdir::new(),
            &format!("--api host --modes once --exit-only -- {calls}"),
            "unchecked",
        );
        assert_eq!(functions_of_sites(&report), expected, "{allocator}");
        assert_eq!(report.0["gaps"], serde_json::json!([]), "{allocator}");
    }
}

#[test]
fn new_throws_or_gives_null_with_any_allocator() {
    let failed = "new: 10 thrown, 0 null\nnew[]: 10 thrown, 0 null\naligned: 10 thrown, 0 null\nnothrow: 0 thrown, 10 null\n0 handled\n";
    let fine = "new: 0 thrown, 0 null\nnew[]: 0 thrown, 0 null\naligned: 0 thrown, 0 null\nnothrow: 0 thrown, 0 null\n";
    let workdir = Workdir::new();
    let run = |options: &str, command: &str| {
        workdir
            .sh(&format!("faultsweep run {options} -- {command}"))
            .exits(0)
            .stdout
    };
    let programs = ALLOCATORS.map(|allocator| program("operators.cpp", &[allocator, "-lstdc++"]));
    // Python has no C++ runtime in its global scope.
    let library = program("operators.cpp", &["-shared", "-fPIC", "-lstdc++"]);
    let in_python = format!(
        "python3 -c 'import ctypes, sys; ctypes.CDLL(\"{library}\").run(len(sys.argv) > 1)'"
    );
    for command in programs.iter().chain([&in_python]) {
        assert_eq!(
            run("--fault memory:host=out_of_memory", command),
            failed,
            "{command}"
        );
        assert_eq!(
            run(
                "--fault malloc=out_of_memory,min=1MiB,times=3",
                &format!("{command} handler")
            ),
            format!("{fine}3 handled\n")
        );
        // Only if every `delete` is seen do forty blocks fit, and only if each counts once does one.
        assert_eq!(
            run("--api host --min-size 1MiB --limit 1MiB", command),
            format!("{fine}0 handled\n"),
            "{command}"
        );
    }
}

#[test]
fn a_sweep_tells_each_way_to_handle_a_failure() {
    let arguments = format!(
        "--api host --only calloc -- {} WORDS",
        program("job.c", &[])
    );
    let rows = [
        ("report", "reported"),
        ("recover", "recovered"),
        ("cache", "recovered"),
        ("leak with-stale-pointers", "leaked"),
        ("leak", "leaked"),
        ("unchecked", "crashed"),
    ];
    let [.., leaked, crashed] = sweep_each(&arguments, rows);
    assert_eq!(leaked.trials()[0].json["leaked_bytes"], 1 << 20);
    assert_stack(
        &crashed.trials()[0].json["crash_frames"],
        &["fill", "compute", "main"],
    );
    assert!(!has_mark(crashed.trials()[0], "deliberate"));
}

#[test]
fn rusts_abort_is_a_crash_that_is_called_deliberate() {
    let folder = cached(
        &format!(
            "vectors-{}",
            std::fs::read(source("host/vectors.rs")).unwrap().len()
        ),
        |folder| {
            Ran::of(
                Command::new("rustc")
                    .args(["-g", "--edition=2024", "--out-dir"])
                    .arg(folder)
                    .arg(source("host/vectors.rs")),
            )
            .exits(0);
        },
    );
    let report = sweep(
        &Workdir::new(),
        &format!("--api host -- {}/vectors", folder.display()),
        "crashed reported",
    );
    let title = report.0["causes"][0]["title"].as_str().unwrap();
    assert!(
        title.contains("deliberate") && title.contains("careless"),
        "{title}"
    );
    assert!(
        report
            .trials()
            .iter()
            .all(|&trial| has_mark(trial, "deliberate") == trial.is_under("careless"))
    );
}

#[test]
fn threads_forks_and_dlopen_never_wait_for_a_hook() {
    let plug_in = program("busy.c", &["-shared", "-fPIC", "-DPLUG_IN"]);
    for allocator in &ALLOCATORS[..3] {
        let (workdir, busy) = (Workdir::new(), program("busy.c", &[allocator]));
        let options = "--api host --limit 101000 --crash-stack --fault 'malloc=out_of_memory,in=allocate,p=0.5'";
        workdir
            .sh(&format!(
                "timeout 120 faultsweep run --must-fire {options} -- {busy} {plug_in}"
            ))
            .exits(0);
        // Each of the four threads makes 1000 requests of this size.
        workdir.sh(&format!(
            "timeout 120 faultsweep run --fault malloc=out_of_memory,min=102000 -- {busy} {plug_in}"
        ))
        .exits(0)
        .says("4000 failures");
    }
}

#[test]
fn an_allocator_that_cannot_be_seen_is_a_gap_and_is_never_called_by_a_hook() {
    let (workdir, own) = (Workdir::new(), program("own_allocator.c", &[]));
    let report = sweep(&workdir, &format!("--api host -- {own}"), "reported");
    assert_eq!(functions_of_sites(&report), ["mmap"]);
    assert!(has_gap(&report, "unseen_allocator"));
    workdir
        .sh(&format!(
            "faultsweep run --fault mmap=out_of_memory,in=main --events events.jsonl -- {own}"
        ))
        .exits(1)
        .says("error: out of memory")
        .says("own_allocator has a malloc of its own");
}

#[test]
fn squeeze_finds_the_most_that_is_held_at_once() {
    let (workdir, job) = (Workdir::new(), program("job.c", &[]));
    for (manner, mebibytes) in [("report", 3), ("mappings", 4), ("growing", 4)] {
        workdir
            .sh(&format!("faultsweep squeeze --api host -- {job} {manner}"))
            .exits(0);
        assert_eq!(
            workdir.json("faultsweep.out/squeeze.json")["smallest_limit"],
            mebibytes << 20,
            "{manner}"
        );
    }
}

#[test]
fn a_sweep_under_a_limit_has_the_sites_that_the_limit_leads_to() {
    let (workdir, job) = (Workdir::new(), program("job.c", &[]));
    workdir.write(
        "app.py",
        "try:\n    bytearray(8 << 20)\nexcept MemoryError:\n    bytearray(2 << 20)\nprint(42)\n",
    );
    let arguments = "--api host --min-size 1MiB --modes once -- python3 app.py";
    sweep(&workdir, arguments, "recovered");
    sweep(
        &workdir,
        &format!("--limit 4MiB {arguments}"),
        "recovered reported",
    );
    workdir
        .sh(&format!(
            "faultsweep --api host --limit 2MiB -- {job} report"
        ))
        .exits(3)
        .says("out of memory");
}

#[test]
fn the_host_is_hooked_only_when_it_is_asked_for() {
    let (workdir, job) = (Workdir::new(), program("job.c", &[]));
    workdir
        .sh(&format!("faultsweep -- {job}"))
        .exits(3)
        .says("try --api host");
    for options in [
        "--fault '*=out_of_memory'",
        "--limit 1KiB",
        "--limit 1KiB --fault valloc=out_of_memory",
        "--fault valloc=out_of_memory --fault '*=out_of_memory'",
    ] {
        workdir
            .sh(&format!("faultsweep run {options} -- {job} report"))
            .exits(0);
    }
    for options in [
        "--fault '*=out_of_memory'",
        "--limit 1KiB",
        "--fault 'c?lloc=ENOMEM'",
    ] {
        workdir
            .sh(&format!(
                "faultsweep run --api host {options} -- {job} report"
            ))
            .exits(1);
    }
    let loaded = |options| {
        workdir
            .sh(&format!(
                "faultsweep run {options} -- grep -c libfaultsweep_host /proc/self/maps"
            ))
            .code
    };
    assert_eq!(
        [loaded("--fault '*=out_of_memory'"), loaded("--api host")],
        [Some(1), Some(0)]
    );
    for (options, complaint) in [
        ("run --fault 'c?lloc=out_of_memory'", "only with --api host"),
        ("run --fault memory:gpu=out_of_memory", "unknown API `gpu`"),
        (
            "run --fault malloc=device_lost",
            "cannot give `device_lost`",
        ),
        ("--min-size 1MiB", "needs --api host"),
        ("--api host --min-size 0", "at least 1 byte"),
    ] {
        workdir
            .sh(&format!("faultsweep {options} -- {job}"))
            .exits(2)
            .says(complaint);
    }
}

#[test]
fn the_smallest_size_can_be_raised_or_lowered() {
    let (workdir, job, calls) = (
        Workdir::new(),
        program("job.c", &[]),
        program("calls.c", &[]),
    );
    let report = sweep(
        &workdir,
        &format!("--api host --min-size 2MiB -- {job} unchecked"),
        "crashed",
    );
    assert_eq!(report.findings(), set(["crashed calloc out_of_memory"]));
    let explained = workdir
        .sh(&format!(
            "faultsweep explain {}",
            report.trials()[0].get("id")
        ))
        .exits(0)
        .stdout;
    workdir
        .sh(explained
            .lines()
            .find(|line| line.starts_with("faultsweep run"))
            .unwrap())
        .exits(139);

    workdir
        .sh(&format!(
            "faultsweep run --fault malloc=out_of_memory,min=16KiB -- {calls}"
        ))
        .exits(0)
        .says("a small malloc failed");
    // The C library's buffer for standard output is a request too, and it does without.
    let report = sweep(
        &workdir,
        &format!("--api host --min-size 1 -- {job} report"),
        "recovered reported",
    );
    assert_eq!(
        tally(report.select("malloc", "out_of_memory", "once")),
        "1 recovered, 1 reported"
    );
}

#[test]
fn must_fire_fails_a_run_whose_fault_had_no_effect() {
    let (workdir, job) = (Workdir::new(), program("job.c", &[]));
    let run = |options: &str| {
        workdir.sh(&format!(
            "faultsweep run --must-fire {options} -- {job} recover"
        ))
    };
    run("--fault calloc=out_of_memory").exits(0);
    run("--api host --limit 2MiB").exits(0);
    run("--fault calloc=out_of_memory --fault valloc=out_of_memory")
        .exits(3)
        .says("`valloc=out_of_memory` never fired");
    run("--api host --limit 1GiB")
        .exits(3)
        .says("no allocation was refused");
    run("").exits(2).says("needs something that can fire");
}
