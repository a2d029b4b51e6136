//! Stock PyTorch and llama.cpp on the stand-in CUDA device. Together they are about 8 GB.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::common::engines::tiny_model;
use crate::common::fixtures::{cached, python_with, source};
use crate::common::{Ran, Trial, Workdir, tally};

/// `python SCRIPT`, in an environment with PyTorch's CUDA build. `FAULTSWEEP_TORCH` can name one.
fn python(script: &str) -> String {
    let packages = ["torch==2.16.0", "accelerate"];
    let folder = std::env::var_os("FAULTSWEEP_TORCH")
        .map_or_else(|| python_with("torch", &packages), PathBuf::from);
    format!(
        "'{}/bin/python' '{}'",
        folder.display(),
        source("simulate").join(script).display()
    )
}

fn run(options: &str, script: &str, arguments: &str) -> Ran {
    Workdir::new().sh(&format!(
        "faultsweep run --simulate cuda {options} -- {} {arguments}",
        python(script)
    ))
}

/// The number of the line of `handlers.py` that has `mark`.
fn line_of(mark: &str) -> u64 {
    let text = std::fs::read_to_string(source("simulate/handlers.py")).unwrap();
    text.lines().position(|line| line.contains(mark)).unwrap() as u64 + 1
}

fn has_line(frames: &Value, mark: &str) -> bool {
    let is_there = |frame: &Value| frame["module"] == "python" && frame["line"] == line_of(mark);
    frames.as_array().unwrap().iter().any(is_there)
}

fn trials_at<'a>(trials: &[Trial<'a>], mark: &str) -> Vec<Trial<'a>> {
    trials
        .iter()
        .copied()
        .filter(|trial| has_line(&trial.site["frames"], mark))
        .collect()
}

#[test]
#[ignore = "scripts/field runs it"]
fn pytorch_trains_three_kinds_of_model() {
    for (model, gradients) in [("mlp", 4), ("conv", 8), ("transformer", 26)] {
        let ran = run("", "train.py", model).exits(0);
        let printed =
            format!("[8, 10] {gradients} of {gradients} gradients on Simulated CUDA device 0\n");
        assert_eq!((ran.stdout, ran.stderr), (printed, String::new()));
    }
}

#[test]
#[ignore = "scripts/field runs it"]
fn pytorch_raises_its_own_errors_with_figures_that_agree() {
    let refused = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 64.00 MiB. GPU 0 has a total capacity of";
    run("--limit 100MiB", "handlers.py", "unhandled")
        .exits(1)
        .says(&format!("{refused} 100.00 MiB of which 36.00 MiB is free."));
    run(
        "--fault cudaMalloc=out_of_memory,from=2",
        "handlers.py",
        "unhandled",
    )
    .exits(1)
    .says(&format!("{refused} 24.00 GiB of which 60.00 MiB is free."));
    run(
        "--fault cudaLaunchKernel=device_lost,deferred",
        "train.py",
        "mlp",
    )
    .exits(1)
    .says("torch.AcceleratorError: CUDA error: an illegal memory access was encountered");
}

#[test]
#[ignore = "scripts/field runs it"]
fn a_sweep_tells_a_correct_handler_from_a_broken_one() {
    let (workdir, script) = (Workdir::new(), python("handlers.py"));
    for (handler, code) in [("correct", 0), ("broken", 1)] {
        workdir
            .sh(&format!(
                "faultsweep --simulate cuda --import torch -- {script} {handler}"
            ))
            .exits(code);
        let report = workdir.report();
        let trials = trials_at(&report.trials(), &format!("SITE: {handler}"));
        let has = |verdict| trials.iter().any(|trial| trial.verdict() == verdict);
        assert!(
            has("unchecked") && has("crashed") == (code == 1),
            "{}",
            tally(trials)
        );
        let lines = report.0["causes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|cause| cause["location"]["line"].as_u64());
        let flaw = Some(line_of("FLAW: there is no such attribute"));
        assert_eq!(Vec::from_iter(lines), vec![flaw; code as usize]);
    }
}

#[test]
#[ignore = "scripts/field runs it"]
fn a_handler_that_keeps_the_failed_batch_is_found() {
    let (workdir, script) = (
        Workdir::new().env("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"),
        python("handlers.py"),
    );
    for (handler, code) in [("correct", 0), ("keeps", 1)] {
        workdir
            .sh(&format!(
                "faultsweep --simulate cuda --import torch --only cudaMalloc -- {script} {handler}"
            ))
            .exits(code);
        run("--limit 72MiB", "handlers.py", handler).exits(code);
    }
    let report = workdir.report();
    let findings = Vec::from_iter(
        report
            .trials()
            .into_iter()
            .filter(|trial| trial.is_finding()),
    );
    for trial in trials_at(&findings, "SITE: keeps") {
        assert_eq!(
            (trial.verdict(), &trial.json["leaked_bytes"]),
            ("leaked", &Value::from(64 << 20))
        );
        assert!(has_line(
            &trial.json["leaks"][0]["frames"],
            "inputs = torch.empty"
        ));
    }
    assert!(!trials_at(&findings, "SITE: keeps").is_empty());
}

#[test]
#[ignore = "scripts/field runs it"]
fn accelerate_lowers_its_batch() {
    let sizes = |options| {
        let printed = run(options, "batch_size.py", "").exits(0).stdout;
        Vec::from_iter(printed.lines().map(|size| size.parse::<u32>().unwrap()))
    };
    assert_eq!(sizes(""), [8192]);
    let tried = sizes("--limit 256MiB");
    assert!(
        tried.len() > 1 && tried.is_sorted_by(|earlier, later| earlier > later),
        "{tried:?}"
    );
}

#[test]
#[ignore = "scripts/field runs it"]
fn squeeze_gives_the_smallest_device_for_a_training_step() {
    let (workdir, script) = (Workdir::new(), python("train.py"));
    workdir
        .sh(&format!(
            "faultsweep squeeze --simulate cuda --import torch,torch._dynamo -- {script} mlp 4096"
        ))
        .exits(0);
    let smallest = workdir.json("faultsweep.out/squeeze.json")["smallest_limit"]
        .as_u64()
        .unwrap();
    for (bytes, code) in [(smallest, 0), (smallest - 1, 1)] {
        workdir
            .sh(&format!(
                "faultsweep run --simulate cuda:{bytes} -- {script} mlp 4096"
            ))
            .exits(code);
    }
}

#[test]
#[ignore = "scripts/field runs it"]
fn a_loop_that_waits_for_a_kernel_is_stopped() {
    Workdir::new()
        .sh(&format!(
            "faultsweep --simulate cuda -- {}",
            python("never_ends.py")
        ))
        .exits(3)
        .says("was still copying results back from the device after 60 s")
        .says("probably waits for a kernel's result");
}

#[test]
#[ignore = "scripts/field runs it"]
fn llama_bench_is_swept() {
    let folder = cached("conda-llama-cpp-7880-cuda", |folder| {
        let mut micromamba = Command::new("micromamba");
        // The package asks for a driver, and this says that there is one.
        micromamba.env("CONDA_OVERRIDE_CUDA", "13.0");
        micromamba.args([
            "create",
            "--yes",
            "--quiet",
            "-c",
            "conda-forge",
            "llama.cpp=7880=cuda129*",
            "-p",
        ]);
        Ran::of(micromamba.arg(folder.join("env"))).exits(0);
    });
    let (workdir, bench, model) = (
        Workdir::new(),
        folder.join("env/bin/llama-bench"),
        tiny_model(),
    );
    let line = format!(
        "'{}' -m '{}' -p 32 -n 8 -r 1 -t 1",
        bench.display(),
        model.display()
    );
    workdir
        .sh(&format!(
            "faultsweep --simulate cuda --api cuda --modes once -- {line}"
        ))
        .exits(1);
    let report = workdir.report();
    let verdicts = |function, fault| {
        let trials = report.select(function, fault, "once");
        std::collections::BTreeSet::from_iter(trials.into_iter().map(Trial::verdict))
    };
    assert_eq!(verdicts("cuMemCreate", "out_of_memory"), ["crashed"].into());
    assert_eq!(
        verdicts("cuStreamSynchronize", "device_lost"),
        ["crashed"].into()
    );
    assert!(!report.0["gaps"].to_string().contains("does not support"));
}
