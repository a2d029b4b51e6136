//! What host faults and Python's frames cost. Name `malloc`, `pytorch` or `import` to run only that
//! part. The last two install PyTorch, or use the interpreter that FAULTSWEEP_BENCH_PYTHON names.

#[path = "../tests/it/common/mod.rs"]
mod common;

use std::time::Instant;

use common::Workdir;
use common::fixtures::{compile, python_with, source};

fn python() -> String {
    let installed = |_| {
        python_with("torch", &["torch==2.16.0", "numpy"])
            .join("bin/python")
            .display()
            .to_string()
    };
    std::env::var("FAULTSWEEP_BENCH_PYTHON").unwrap_or_else(installed)
}

fn number(workdir: &Workdir, line: &str) -> f64 {
    workdir.sh(line).exits(0).stdout.trim().parse().unwrap()
}

/// A small `malloc` and its `free`. The cases take turns, and the fastest run of each counts.
fn malloc() {
    let (workdir, program) = (
        Workdir::new(),
        compile("host/small.c", "small", &["-O2", "-fno-builtin"]),
    );
    let cases = [
        ("alone", ""),
        (
            "under the shim",
            "faultsweep run --fault '*=out_of_memory' --",
        ),
        (
            "with --api host",
            "faultsweep run --api host --fault malloc=out_of_memory,nth=1000 --",
        ),
    ];
    let mut fastest = [f64::MAX; 3];
    for _ in 0..9 {
        for (fastest, (_, wrapper)) in fastest.iter_mut().zip(cases) {
            *fastest = number(&workdir, &format!("{wrapper} {program}")).min(*fastest);
        }
    }
    for (time, (case, _)) in fastest.into_iter().zip(cases) {
        println!(
            "malloc and free {case}: {time:.1} ns, {:.2}x, {:+.1} ns",
            time / fastest[0],
            time - fastest[0]
        );
    }
}

/// What a baseline adds to a request that PyTorch makes inside a model.
fn pytorch() {
    let (workdir, job) = (
        Workdir::new(),
        format!("{} {}", python(), source("python/timed_calls.py").display()),
    );
    let time = || workdir.read("time").trim().parse::<f64>().unwrap();
    workdir.sh(&job).exits(0);
    let alone = time();
    workdir
        .sh(&format!("faultsweep --api host --list -- {job}"))
        .exits(0);
    println!(
        "a call in PyTorch: {alone:.1} µs alone and {:.1} µs in a baseline, {:.2}x, {:+.1} µs",
        time(),
        time() / alone,
        time() - alone
    );
}

fn import() {
    let (workdir, job) = (
        Workdir::new(),
        format!("{} {}", python(), source("python/small_model.py").display()),
    );
    workdir.sh(&job).exits(0);
    let [(forked, quick), (from_start, slow)] = ["--import torch", ""].map(|option| {
        let start = Instant::now();
        workdir.sh(&format!("faultsweep --api host {option} -- {job}"));
        let (seconds, report) = (start.elapsed().as_secs_f64(), workdir.report());
        let trials = report.trials().into_iter();
        (
            Vec::from_iter(trials.map(|trial| format!("{} {}", trial.get("id"), trial.verdict()))),
            seconds,
        )
    });
    assert_eq!(forked, from_start);
    println!(
        "{} trials with the same verdicts: {slow:.1} s, and {quick:.1} s with --import, {:.1}x as fast",
        forked.len(),
        slow / quick
    );
}

fn main() {
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    for (name, part) in [
        ("malloc", malloc as fn()),
        ("pytorch", pytorch),
        ("import", import),
    ] {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            part();
        }
    }
}
