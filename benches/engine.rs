//! What faultsweep costs on llama.cpp, and how steady its verdicts are. Needs micromamba and lavapipe.
//! Name `overhead`, `slowdown`, `guard` or `steadiness` to run only that part.

#[path = "../tests/it/common/mod.rs"]
mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use common::Workdir;
use common::engines::{llama, model, short};
use common::fixtures::root;

fn seconds(workdir: &Workdir, line: &str, code: i32) -> f64 {
    let start = Instant::now();
    workdir.sh(line).exits(code);
    start.elapsed().as_secs_f64()
}

/// A whole sweep's time over the time for which the program was running.
fn overhead() {
    /// Two that open the sweep, and one that closes it.
    const BASELINES: f64 = 3.0;
    let (workdir, job) = (Workdir::with_lavapipe(), short() + " -ngl 99");
    workdir.sh(&job).exits(0);
    // A hung trial would only add its time limit to both sides.
    let whole = seconds(
        &workdir,
        &format!("faultsweep --api vulkan --modes once -- {job}"),
        1,
    );
    let report = workdir.report();
    let time = |run: &serde_json::Value| run["duration_ms"].as_f64().unwrap() / 1000.0;
    let trials: f64 = report.trials().iter().map(|trial| time(trial.json)).sum();
    let runs = trials + BASELINES * time(&report.0["baseline"]);
    println!(
        "overhead: {:.3}x the runs ({whole:.2} s; {} trials and {BASELINES} baselines {runs:.2} s)",
        whole / runs,
        report.trials().len()
    );
    println!("overhead: {:.3}x the trials alone", whole / trials);
}

/// Making 256 tokens from a model of 105 million parameters, on the CPU.
fn large_job() -> String {
    let (program, model) = (
        llama().join("bin/llama-completion"),
        model("105m", &["--heads", "16", "--layers", "10"]),
    );
    format!(
        "{} -m {} -p hello --temp 0 -no-cnv --no-warmup -fit off -t 1 -n 256",
        program.display(),
        model.display()
    )
}

/// A limit and a rule that never fires.
fn slowdown() {
    let under = "faultsweep run --limit 4GiB --fault 'ggml*=out_of_memory,nth=1000000' --";
    compare("slowdown", &Workdir::new(), under, &large_job());
}

/// The guard with a limit. The tiny model makes the most calls in the least time.
fn guard() {
    let workdir = Workdir::with_lavapipe();
    let cargo = format!(
        "cd '{}' && cargo build --profile core -p faultsweep-ggml-guard",
        root().display()
    );
    workdir.sh(&cargo).exits(0);
    let library = root().join("target/core/libfaultsweep_ggml_guard.so");
    let under = format!("GGML_POOL_LIMIT_MB=4096 LD_PRELOAD={}", library.display());
    let tokens = |count, device| format!("{} -n {count} --ignore-eos -c 4096 {device}", short());
    compare(
        "guard on the CPU",
        &workdir,
        &under,
        &tokens(2000, "-dev none"),
    );
    compare(
        "guard on lavapipe",
        &workdir,
        &under,
        &tokens(64, "-ngl 99"),
    );
}

/// Times `job` alone and after the words `under`, in pairs whose order alternates.
fn compare(name: &str, workdir: &Workdir, under: &str, job: &str) {
    const PAIRS: usize = 31;
    let under = format!("{under} {job}");
    workdir.sh(job).exits(0);
    let pair = |turn: usize| {
        let mut times = [0.0; 2];
        for side in [turn % 2, 1 - turn % 2] {
            times[side] = seconds(workdir, [job, &under][side], 0);
        }
        times
    };
    let pairs: Vec<_> = (0..PAIRS).map(pair).collect();
    let mut ratios: Vec<_> = pairs.iter().map(|[plain, under]| under / plain).collect();
    ratios.sort_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quarter| ratios[quarter * PAIRS / 4]);
    println!(
        "{name}: {median:.3}x, the median of {PAIRS} pairs (quartiles {low:.3} and {high:.3})"
    );
    // Other work on the machine only ever adds time.
    let [plain, under] =
        [0, 1].map(|side| pairs.iter().map(|pair| pair[side]).fold(f64::MAX, f64::min));
    println!(
        "{name}: {:.3}x, between the fastest runs ({plain:.2} s to {under:.2} s)",
        under / plain
    );
}

/// The trials whose verdict differs among five whole sweeps.
fn steadiness() {
    const SWEEPS: usize = 5;
    let (workdir, job) = (Workdir::with_lavapipe(), short() + " -ngl 99");
    workdir.sh(&job).exits(0);
    let mut verdicts = BTreeMap::<_, Vec<_>>::new();
    for _ in 0..SWEEPS {
        workdir
            .sh(&format!("faultsweep --api vulkan --jobs 2 -- {job}"))
            .exits(1);
        for trial in workdir.report().trials() {
            let what = format!(
                "{} at hit {}",
                ["id", "function", "fault", "mode"]
                    .map(|key| trial.get(key))
                    .join(" "),
                trial.json["hit"]
            );
            verdicts
                .entry(what)
                .or_default()
                .push(trial.verdict().to_owned());
        }
    }
    let total = verdicts.len();
    verdicts
        .retain(|_, seen| seen.len() != SWEEPS || seen.iter().collect::<BTreeSet<_>>().len() > 1);
    println!(
        "steadiness: {} of {total} trials differ among {SWEEPS} sweeps",
        verdicts.len()
    );
    verdicts
        .iter()
        .for_each(|(what, seen)| println!("    {what}: {seen:?}"));
}

fn main() {
    let named: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    for (name, part) in [
        ("overhead", overhead as fn()),
        ("slowdown", slowdown),
        ("guard", guard),
        ("steadiness", steadiness),
    ] {
        if named.is_empty() || named.iter().any(|wanted| wanted == name) {
            part();
        }
    }
}
