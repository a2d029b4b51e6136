//! The status trail says what each layer returned, and which one lost the status.

use super::*;
use crate::common::{Ran, Report, Workdir};

/// Fails the first computation with `fault`, in an engine with the flaws that `test` names.
fn sweep(build: Build, test: &str, fault: &str) -> (Ran, Report) {
    let workdir = Workdir::new().env("TEST", test);
    let options = format!("--api ggml --only '*compute_async' --faults {fault} --modes once");
    (
        workdir.sh(&format!("faultsweep {options} -- {}", engine(build))),
        workdir.report(),
    )
}

/// The verdict and the trail of the first trial, as in `reported: graph_compute_async -2, llama_decode -2`.
fn outcome(report: &Report) -> String {
    let trial = report.trials()[0];
    let describe = |step: &serde_json::Value| {
        let function = step["function"].as_str().unwrap();
        format!(
            "{} {}",
            function.trim_start_matches("ggml_backend_"),
            step["returned"]
        )
    };
    let steps = trial.json["trail"].as_array().unwrap().iter().map(describe);
    format!("{}: {}", trial.verdict(), Vec::from_iter(steps).join(", "))
}

#[test]
fn layers_that_pass_a_status_on_in_their_own_numbers_are_not_named() {
    for build in [Build::Shared, Build::Inlined] {
        for (fault, ggml, llama) in [("out_of_memory", -2, -2), ("failed", -1, -3)] {
            let (ran, report) = sweep(build, "", fault);
            assert_eq!(
                outcome(&report),
                format!(
                    "reported: graph_compute_async {ggml}, sched_graph_compute_async {ggml}, llama_decode {llama}"
                )
            );
            assert!(!ran.exits(0).stdout.contains("returns"));
        }
    }
}

#[test]
fn a_layer_that_changes_the_status_is_named_though_the_trial_passes() {
    let (ran, report) = sweep(Build::Shared, "decode-blurs", "out_of_memory");
    assert!(
        outcome(&report).starts_with("reported: ") && outcome(&report).ends_with("llama_decode -3")
    );
    ran.exits(0)
        .says("in 2 trials with no finding, llama_decode returns -3 after ggml returned -2: ggml -2 → llama_decode -3 → exit 1\n");
    let detail = report.trials()[0].get("detail");
    assert!(
        detail.ends_with("; llama_decode returns -3 after ggml returned -2"),
        "{detail}"
    );
}

#[test]
fn a_layer_that_returns_success_is_the_cause() {
    let (ran, report) = sweep(Build::Shared, "scheduler-ignores", "out_of_memory");
    ran.exits(1)
        .says("ggml_backend_sched_graph_compute_async returns 0 after ggml_backend_graph_compute_async returned -2")
        .says("status  ggml_backend_graph_compute_async -2 → ggml_backend_sched_graph_compute_async 0 → llama_decode 0 → exit 0\n");
    assert_eq!(
        report.0["causes"][0]["location"]["symbol"],
        "ggml_backend_sched_graph_compute_async"
    );
}

#[test]
fn when_every_layer_keeps_the_status_their_caller_is_the_cause() {
    let (ran, report) = sweep(Build::Shared, "main-ignores", "out_of_memory");
    ran.exits(1)
        .says("serve loses the status -2 that llama_decode returns")
        .says("status  ggml -2 → llama_decode -2 → exit 0\n");
    assert_eq!(report.0["causes"].as_array().unwrap().len(), 1);
    assert!(
        report.0["causes"][0]["location"]["file"]
            .as_str()
            .unwrap()
            .ends_with("engine.cpp")
    );
}

#[test]
fn a_lasting_fault_is_not_blamed_on_a_warm_up_that_copes() {
    let workdir = Workdir::new().env("TEST", "warm-up quiet");
    let options = "--api ggml --only '*compute_async' --faults out_of_memory";
    let ran = workdir.sh(&format!(
        "faultsweep {options} -- {}",
        engine(Build::Shared)
    ));
    let report = workdir.report();
    let lasting = |trial: &&crate::common::Trial| trial.get("mode") == "persistent";
    let trials = report.trials();
    let lasting = trials.iter().find(lasting).unwrap();
    assert_eq!(lasting.verdict(), "misreported");
    assert!(!ran.stdout.contains("warm_up loses"), "{ran}");
    ran.exits(1)
        .says("serve loses the status -2 that llama_decode returns");
}

#[test]
fn a_deferred_error_leaves_the_trail_of_the_call_that_returns_it() {
    let (_, report) = sweep(Build::Shared, "", "out_of_memory+deferred");
    assert!(
        outcome(&report).ends_with("async -2, llama_decode -2"),
        "{}",
        outcome(&report)
    );
}

#[test]
fn whisper_gets_its_arguments_and_can_only_say_that_it_failed() {
    let (ran, report) = sweep(Build::Shared, "whisper", "failed");
    assert!(outcome(&report).ends_with("async -1, whisper_full -6"));
    assert!(!ran.stdout.contains("returns"), "{ran}");
    let (ran, _) = sweep(Build::Shared, "whisper", "out_of_memory");
    ran.exits(1)
        .says("the caller is not told the cause: whisper_full returns -6 after ggml returned -2");
}

/// The hooks read past the structure that is passed by value, which a sanitizer must not be shown.
#[test]
fn a_sanitized_engine_is_not_disturbed() {
    let engine = engine_with(Build::Shared, &["-fsanitize=address"], &[]);
    for test in ["llama", "whisper"] {
        let ran = Workdir::new()
            .env("TEST", test)
            .sh(&format!("faultsweep run -- {engine}"));
        assert_eq!(ran.exits(0).stdout, RIGHT);
    }
}
