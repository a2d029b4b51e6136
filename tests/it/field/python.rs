//! The Python examples, on stock PyTorch and ONNX Runtime. They download several GB.

use crate::common::fixtures::{python_with, root};
use crate::common::{Report, Trial, Workdir};
use crate::kinds::items;

/// A working directory that has the examples, at which `$PYTHON` has their packages and the checkout's module.
fn workdir() -> Workdir {
    let packages = [
        "torch==2.16.0",
        "onnxruntime==1.32.0",
        "sentence-transformers",
        "accelerate",
        "pytest",
    ];
    let workdir = Workdir::new()
        .env(
            "PYTHON",
            python_with("examples", &packages).join("bin/python"),
        )
        .env("PYTHONPATH", root().join("integrations/python"))
        .env("EXAMPLES", root().join("examples/python"))
        .env("ORT_DISABLE_TELEMETRY", "1");
    workdir.sh(r#"cp "$EXAMPLES"/*.py ."#).exits(0);
    workdir
}

/// The verdicts of the causes that are located in the example's handler.
fn verdicts_in_handler(report: &Report) -> Vec<&str> {
    let causes = items(&report.0["causes"]).iter();
    let own = causes.filter(|cause| {
        cause["location"]["file"] == "embed.py" && cause["location"]["symbol"] == "embed"
    });
    own.map(|cause| cause["verdict"].as_str().unwrap())
        .collect()
}

#[test]
#[ignore = "scripts/field runs it"]
fn only_the_broken_handler_has_a_finding() {
    let workdir = workdir();
    for (engine, imports) in [
        ("torch", "sentence_transformers"),
        ("onnx", "onnxruntime,tokenizers,huggingface_hub"),
    ] {
        workdir.sh(&format!("$PYTHON embed.py {engine}")).exits(0);
        let sweep = |handler| {
            let options = format!(
                "--api host --min-size 128KiB --modes once --hits first --nmse 1e-8 --import {imports}"
            );
            let ran = workdir.sh(&format!(
                "HF_HUB_OFFLINE=1 faultsweep {options} -- $PYTHON embed.py {engine} {handler}"
            ));
            assert!(
                matches!(ran.code, Some(0 | 1)) && !ran.stderr.contains("--import is not used"),
                "{ran}"
            );
            workdir.report()
        };
        let (correct, broken) = (sweep(""), sweep("broken"));
        let recovers = |trial: Trial| trial.is_under("embed") && trial.verdict() == "recovered";
        assert!(correct.trials().into_iter().any(recovers), "{engine}");
        assert_eq!(verdicts_in_handler(&correct), [""; 0], "{engine}");
        assert_eq!(verdicts_in_handler(&broken), ["swallowed"], "{engine}");
    }
}

#[test]
#[ignore = "scripts/field runs it"]
fn accelerate_lowers_its_batch_under_a_host_limit() {
    let ran = workdir()
        .sh("PYTEST_PLUGINS=faultsweep.pytest_plugin $PYTHON -m pytest test_batch_size.py");
    ran.exits(0).says("1 passed");
}
