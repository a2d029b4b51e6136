//! One command on three stock releases of Ollama.

use crate::common::engines::{conda, tiny_model};
use crate::common::{Workdir, tally};

const REQUEST: &str = r#"{"model":"tiny","prompt":"hello","raw":true,"stream":false,
    "options":{"temperature":0,"seed":1,"num_predict":8,"num_thread":1,"num_ctx":512}}"#;

/// Runs `faultsweep COMMAND` on this release, which must exit with `code`.
fn run(version: &str, command: &str, code: i32) -> Workdir {
    let ollama = conda(&format!("ollama={version}=*cpu*")).join("bin/ollama");
    let (ollama, workdir) = (ollama.display(), Workdir::new());
    let (home, models) = (workdir.path(""), workdir.path("models"));
    let workdir = workdir
        .env("HOME", home)
        .env("OLLAMA_MODELS", models)
        .env("OLLAMA_NEW_ENGINE", "1");
    workdir.write("Modelfile", format!("FROM {}\n", tiny_model().display()));
    workdir.write("request.json", REQUEST);
    let create = format!(
        "{ollama} serve & for try in $(seq 100); do {ollama} create tiny && break; sleep 0.2; done; kill $!; wait"
    );
    workdir
        .sh(&format!(
            "faultsweep run -- env OLLAMA_HOST=127.0.0.1:{{port}} sh -c '{create}'"
        ))
        .says("success");

    let ready = "curl -sf http://127.0.0.1:{port}/";
    let probe = "curl -sS --fail-with-body http://127.0.0.1:{port}/api/generate -d @request.json";
    let serve = format!("env OLLAMA_HOST=127.0.0.1:{{port}} {ollama} serve");
    workdir.sh(&format!(
        "faultsweep {command} --api ggml --jobs 2 --ready '{ready}' --probe '{probe}' -- {serve}"
    ))
    .exits(code);
    workdir
}

fn sweep(version: &str) -> Workdir {
    run(version, "--only ggml_graph_compute", 1)
}

#[test]
#[ignore = "scripts/field runs it"]
fn release_0_9_0_answers_with_garbage_and_stays_wrong() {
    let workdir = sweep("0.9.0");
    let report = workdir.report();
    let first = report.select("ggml_graph_compute", "out_of_memory", "once")[0];
    assert_eq!(
        (first.verdict(), &first.json["exit_code"]),
        ("swallowed", &0.into())
    );
    let right = r#""response":" pe we hi hi hi hi we na""#;
    assert_eq!(
        workdir
            .read("faultsweep.out/trials/baseline-2.log")
            .matches(right)
            .count(),
        3,
        "the first answer, the second, and the last of the repeats"
    );
    let log = workdir.read(format!("faultsweep.out/{}", first.get("log")));
    let (_heading, log) = log.split_once("--- first answer").unwrap();
    let (_first, later) = log.split_once("--- second answer").unwrap();
    assert!(later.contains(r#""response":"#), "{log}");
    assert_eq!(log.matches(right).count(), 0, "{log}");
}

#[test]
#[ignore = "scripts/field runs it"]
fn release_0_9_6_fails_without_the_cause_and_never_swallows() {
    let report = sweep("0.9.6").report();
    assert_eq!(
        tally(report.select("ggml_graph_compute", "out_of_memory", "once")),
        "8 misreported"
    );
    assert_eq!(tally(report.trials()), "8 misreported, 8 reported");
}

#[test]
#[ignore = "scripts/field runs it"]
fn allocations_are_seen_and_can_be_squeezed() {
    for (version, verdict, below, smallest) in [
        ("0.9.6", "misreported", "crashed", 9_580_064),
        ("0.24.0", "reported", "reported", 6_436_384),
    ] {
        let code = i32::from(verdict != "reported");
        let report = run(
            version,
            "--only '*alloc_buffer' --hits first --modes once",
            code,
        )
        .report();
        assert_eq!(tally(report.trials()), format!("3 {verdict}"));
        assert!(
            report
                .trials()
                .iter()
                .all(|trial| trial.json["leaked_bytes"] == 0)
        );

        let squeeze = run(version, "squeeze", code).json("faultsweep.out/squeeze.json");
        assert_eq!(squeeze["bands"][0]["verdict"], below);
        assert_eq!(squeeze["smallest_limit"], smallest);
    }
}
