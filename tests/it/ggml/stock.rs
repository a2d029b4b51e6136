//! Stock llama.cpp b9222 with the guard, and with the example back end.

use super::guard::guard;
use crate::common::builds::libraries;
use crate::common::engines::{llama, short, tiny_model};
use crate::common::fixtures::root;
use crate::common::{Trial, Workdir, tally};
use crate::llama::to_the_last_line;
use crate::manual;

const TEXT: &str = "hello pe we hi hi va je bu ai";

#[test]
#[ignore = "needs micromamba"]
fn the_guard_limits_llama_with_no_command() {
    let workdir = Workdir::with_lavapipe();
    for device in ["CPU", "Vulkan0"] {
        let job = short()
            + if device == "CPU" {
                " -dev none"
            } else {
                " -ngl 99"
            };
        let run = |limit| {
            workdir.sh(&format!(
                "GGML_POOL_LIMIT_MB={limit} LD_PRELOAD={} {job}",
                guard()
            ))
        };
        run(64).exits(0);
        run(1)
            .exits(1)
            .says(&format!("but pool {device} holds"))
            .says("(POOL_EXHAUSTED)\n");
    }
}

/// Without the guard, 56 of these trials crash.
#[test]
#[ignore = "needs micromamba"]
fn the_guard_turns_most_vulkan_crashes_into_statuses_and_no_result_is_wrong() {
    let (workdir, job) = (Workdir::with_lavapipe(), short() + " -ngl 99");
    workdir.sh(&to_the_last_line(&job)).exits(0).says(TEXT);
    let sweep = "faultsweep --api vulkan --faults out_of_memory --modes once --hits first --jobs 2";
    workdir
        .sh(&format!("LD_PRELOAD={} {sweep} -- {job}", guard()))
        .exits(1);
    let report = workdir.report();
    let count = |verdict| {
        report
            .trials()
            .iter()
            .filter(|trial| trial.verdict() == verdict)
            .count()
    };
    let worse = ["hung", "swallowed", "poisoned", "misreported", "unreached"].map(count);
    assert!(
        count("crashed") <= 8 && worse == [0; 5],
        "{}",
        tally(report.trials())
    );

    let mut submits = report.select("vkQueueSubmit", "out_of_memory", "once");
    submits.retain(|trial| trial.is_under("ggml_backend_sched_graph_compute_async"));
    assert_eq!(tally(submits.clone()), "5 reported");
    for trial in submits {
        let outermost = trial.json["trail"].as_array().unwrap().last().unwrap();
        assert_eq!(
            *outermost,
            serde_json::json!({"function": "llama_decode", "returned": -2})
        );
    }
}

#[test]
#[ignore = "needs micromamba"]
fn the_example_back_end_does_what_the_linking_page_says() {
    let page = std::fs::read_to_string(root().join("docs/linking.md")).unwrap();
    let (_, part) = page.split_once("\n## A ggml back end\n").unwrap();
    let (part, _) = part.split_once("\n## ").unwrap();
    let workdir = Workdir::new().env("CXXFLAGS", "-Werror");
    let links = [
        ("integrations", root().join("integrations")),
        ("llama", llama()),
        ("tiny.gguf", tiny_model()),
        ("prefix", libraries()),
    ];
    for (name, target) in links {
        std::os::unix::fs::symlink(target, workdir.path(name)).unwrap();
    }
    manual::run_at(&workdir, part).unwrap_or_else(|departure| panic!("{departure}"));

    let report = workdir.report();
    let labels = std::collections::BTreeSet::from_iter(
        report.trials().into_iter().map(|trial| trial.get("label")),
    );
    let all = [
        "create_queue",
        "device buffer",
        "host weight",
        "map_staging",
        "reserved staging",
        "staging",
        "submit",
        "transient arena",
        "wait",
    ];
    assert_eq!(labels, all.into(), "every charge and point is reached");
    assert!(!report.trials().into_iter().any(Trial::is_finding));

    let job = format!(
        "GGML_BACKEND_PATH=$PWD/example/libggml-example.so {} -dev EXAMPLE0 -ngl 99",
        short()
    );
    workdir.sh(&to_the_last_line(&job)).exits(0).says(TEXT);
    for pool in ["STAGING", "HOST_WEIGHT", "POOL"] {
        let variable = format!("GGML_EXAMPLE_{pool}_LIMIT_MB");
        workdir
            .sh(&format!("{variable}=0 {job}"))
            .exits(1)
            .says(&format!("(set by {variable})"));
    }
}
