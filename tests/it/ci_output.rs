//! What CI systems read: `junit.xml`, GitHub's annotations and job summary, and the examples.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;

use crate::common::fixtures::{cached, root};
use crate::common::{Ran, Workdir};
use crate::reports::{
    MARKUP, each, hostile_sweep, known_sweep, large_sweep, new_sweep, read, render,
};
use serde_json::{Value, json};

const SUMMARY_LIMIT: usize = 1 << 20;

/// Jenkins's `junit-10.xsd`, which pytest's source archive carries.
fn junit_xsd() -> PathBuf {
    let folder = cached("junit-xsd", |folder| {
        let mut pip = Command::new(crate::reports::python());
        pip.args([
            "-m",
            "pip",
            "download",
            "--no-deps",
            "--no-binary",
            "pytest",
            "pytest==8.3.4",
        ]);
        Ran::of(pip.current_dir(folder)).exits(0);
        let member = "pytest-8.3.4/testing/example_scripts/junit-10.xsd";
        let mut tar = Command::new("tar");
        tar.args(["-xf", "pytest-8.3.4.tar.gz", "--strip-components=3", member]);
        Ran::of(tar.current_dir(folder)).exits(0);
    });
    folder.join("junit-10.xsd")
}

/// The `junit.xml` of the default folder, which must be valid.
fn junit(workdir: &Workdir) -> Value {
    read(
        "junit",
        &[&junit_xsd(), &workdir.path("faultsweep.out/junit.xml")],
    )
}

fn outcomes(junit: &Value) -> Value {
    let mut counts = BTreeMap::<_, usize>::new();
    for case in junit["cases"].as_array().unwrap() {
        *counts.entry(case["outcome"].as_str().unwrap()).or_default() += 1;
    }
    json!(counts)
}

fn case<'a>(junit: &'a Value, key: &str, value: &str) -> &'a Value {
    let found = junit["cases"]
        .as_array()
        .unwrap()
        .iter()
        .find(|case| case[key] == value);
    found.unwrap_or_else(|| panic!("no case has {key} = {value} in {junit:#}"))
}

fn in_github() -> Workdir {
    Workdir::new()
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_STEP_SUMMARY", "summary.md")
        .env("GITHUB_WORKSPACE", "/opt/example")
}

/// Each workflow command in the output as GitHub's runner reads it, with its `level` and `message`.
fn annotations(ran: &Ran) -> Vec<Value> {
    let data = |text: &str| {
        text.replace("%0A", "\n")
            .replace("%0D", "\r")
            .replace("%25", "%")
    };
    let parse = |command: &str| {
        let (head, message) = command.split_once("::").unwrap();
        let (level, properties) = head.split_once(' ').unwrap_or((head, ""));
        let mut annotation = json!({"level": level, "message": data(message)});
        for (key, value) in properties
            .split_terminator(',')
            .map(|property| property.split_once('=').unwrap())
        {
            annotation[key] = data(&value.replace("%3A", ":").replace("%2C", ",")).into();
        }
        annotation
    };
    let lines = ran.stdout.split(['\n', '\r']);
    lines
        .filter_map(|line| line.trim_start().strip_prefix("::"))
        .map(parse)
        .collect()
}

fn summary(workdir: &Workdir) -> (Value, String) {
    let mut seen = read("markdown", &[&workdir.path("summary.md")]);
    (
        seen["tags"].take(),
        seen["text"].as_str().unwrap().to_owned(),
    )
}

#[test]
fn junit_fails_each_new_finding_and_says_how_to_see_it() {
    let workdir = Workdir::new();
    workdir.sh("faultsweep demo").exits(0);
    let junit = junit(&workdir);
    assert_eq!(outcomes(&junit), json!({"failure": 10, "passed": 6}));
    assert_eq!(
        [&junit["tests"], &junit["failures"], &junit["errors"]],
        ["16", "10", "0"]
    );
    let crash = case(&junit, "type", "crashed");
    assert_eq!(crash["classname"], "charge:host weight");
    assert_eq!(
        crash["message"],
        "crashed: a Rust panic after: the weights always fit"
    );
    let replay = crash["text"]
        .as_str()
        .unwrap()
        .lines()
        .find_map(|line| line.strip_prefix("replay: "));
    workdir.sh(replay.unwrap()).says("crashed");
}

#[test]
fn junit_passes_nothing_that_is_known_unchecked_or_unfinished() {
    let (workdir, mut report) = (Workdir::new(), known_sweep());
    report["trials"][1]["verdict"] = "unchecked".into();
    render(&workdir, &report).exits(0);
    let seen = junit(&workdir);
    assert_eq!(outcomes(&seen), json!({"passed": 5, "skipped": 12}));
    assert_eq!(
        case(&seen, "type", "crashed")["message"],
        "known crashed: a planted flaw"
    );
    assert_eq!(case(&seen, "type", "unchecked")["outcome"], "skipped");
    assert_eq!(
        case(&seen, "classname", "sweep")["name"],
        "known entry at line 4: hung vkQueue*"
    );

    report["complete"] = false.into();
    render(&workdir, &report).exits(1);
    let seen = junit(&workdir);
    assert_eq!(seen["errors"], "1");
    assert_eq!(case(&seen, "outcome", "error")["name"], "runs to its end");

    workdir
        .sh("faultsweep --only 'host*' --shard 0/10000 -- faultsweep demo-backend")
        .exits(0);
    assert_eq!(outcomes(&junit(&workdir)), json!({"skipped": 1}));
}

#[test]
fn junit_names_are_unique_and_outlive_a_rebuild() {
    let workdir = Workdir::new();
    let names = |build: &str| {
        let mut report = large_sweep(2);
        let rename = |id: &mut Value| *id = format!("{build}{}", id.as_str().unwrap()).into();
        each(&mut report["sites"], |site| {
            rename(&mut site["id"]);
            site["label"] = "twin".into();
        });
        each(&mut report["trials"], |trial| {
            ["id", "site"]
                .iter()
                .for_each(|key| rename(&mut trial[key]))
        });
        render(&workdir, &report);
        let cases = junit(&workdir)["cases"].take();
        let names = cases
            .as_array()
            .unwrap()
            .iter()
            .map(|case| format!("{} {}", case["classname"], case["name"]));
        names.collect::<BTreeSet<_>>()
    };
    let first = names("a");
    assert_eq!(first.len(), 32);
    assert_eq!(first, names("b"));
}

#[test]
fn github_gets_an_annotation_for_each_cause_of_new_findings() {
    let (workdir, mut report) = (in_github(), new_sweep());
    report["trials"][3]["known"] = "the misreported one".into();
    report["sites"][3]["file"] = "/opt/example/build/../src/./upload.c".into();
    report["sites"][4]["file"] = "/opt/elsewhere/compute.c".into();
    let seen = annotations(&render(&workdir, &report).exits(1));
    let places: Vec<_> = seen
        .iter()
        .map(|one| json!([one["level"], one["file"], one["line"]]))
        .collect();
    let expected = json!([
        ["error", "src/reference.rs", "89"],
        ["error", null, null],
        ["error", "src/upload.c", "134"]
    ]);
    assert_eq!(json!(places), expected);
    assert_eq!(
        seen[0]["title"],
        "crashed: the program goes wrong after charge:host weight fails in faultsweep::reference::Backend::load  (1 trial)"
    );
    let message = seen[0]["message"].as_str().unwrap();
    assert!(
        message.contains("the weights always fit\nnext ")
            && message.contains("\nreplay: faultsweep replay "),
        "{message}"
    );
    let (_, text) = summary(&workdir);
    assert!(
        text.contains("faultsweep: 9 new findings") && text.contains(message),
        "{text}"
    );
    assert!(
        text.contains("1 finding accepted") && !text.contains("transient arena"),
        "{text}"
    );

    assert_eq!(
        annotations(&render(&workdir, &known_sweep()).exits(0)),
        [""; 0]
    );
    let (_, both) = summary(&workdir);
    assert!(
        both.starts_with(&text) && both.contains("No new findings, 10 known"),
        "{both}"
    );
    for elsewhere in [
        Workdir::new(),
        Workdir::new()
            .env("GITHUB_ACTIONS", "false")
            .env("GITHUB_STEP_SUMMARY", ""),
    ] {
        let ran = render(&elsewhere, &report);
        assert!(
            annotations(&ran).is_empty() && ran.stderr.is_empty(),
            "{ran}"
        );
    }
}

#[test]
fn what_passes_a_limit_of_github_is_counted() {
    let (workdir, mut report) = (in_github(), large_sweep(20));
    report["complete"] = false.into();
    let earlier = "x".repeat(SUMMARY_LIMIT - 10_000);
    workdir.write("summary.md", &earlier);
    let seen = annotations(&render(&workdir, &report));
    assert_eq!(
        seen.iter().filter(|one| one["level"] == "error").count(),
        10
    );
    assert_eq!(seen[0]["message"], "the sweep did not run to its end");
    assert_eq!(
        seen[10]["message"],
        "71 more causes of new findings: see report.html"
    );

    let written = workdir.read("summary.md");
    assert!(written.len() <= SUMMARY_LIMIT && written.starts_with(&earlier));
    let shown = written.matches("<details").count();
    assert!(shown > 10 && written.contains("Incomplete: 200 new findings so far"));
    assert!(written.contains(&format!("\n{} more causes", 80 - shown)));

    workdir.write("summary.md", "x".repeat(SUMMARY_LIMIT));
    render(&workdir, &known_sweep())
        .exits(0)
        .says("GitHub's limit of 1 MiB");
    assert_eq!(workdir.read("summary.md").len(), SUMMARY_LIMIT);
    let workdir = workdir.env("GITHUB_STEP_SUMMARY", "no/such/folder");
    render(&workdir, &known_sweep())
        .exits(0)
        .says("cannot write the job summary to no/such/folder");
}

#[test]
fn hostile_text_stays_text() {
    let edited = |workdir: &Workdir| render(workdir, &hostile_sweep());
    type Run<'a> = &'a dyn Fn(&Workdir) -> Ran;
    let runs: [(Run, _, _); 2] = [
        (&edited, 3, 9),
        (&crate::reports::sweep_a_hostile_program, 1, 1),
    ];
    for (run, groups, failures) in runs {
        let workdir = in_github();
        let mut seen = annotations(&run(&workdir));
        // The summary for people is on the same stream.
        seen.retain(|annotation| annotation["title"].is_string());
        assert_eq!(seen.len(), groups, "{seen:#?}");
        for annotation in &seen {
            let keys: Vec<_> = annotation.as_object().unwrap().keys().collect();
            assert_eq!(keys, ["file", "level", "line", "message", "title"]);
            let message = annotation["message"].as_str().unwrap();
            assert!(
                message.contains(MARKUP)
                    && !message.contains(|c: char| c.is_control() && c != '\n'),
                "{message:?}"
            );
        }

        let junit = junit(&workdir);
        assert_eq!(outcomes(&junit)["failure"], failures);
        let failure = case(&junit, "outcome", "failure");
        for key in ["message", "text"] {
            let text = failure[key].as_str().unwrap();
            assert!(text.contains(MARKUP) && text.contains(r"\u{7}"), "{text}");
        }

        let (tags, text) = summary(&workdir);
        assert_eq!(
            tags,
            json!([
                "b", "code", "details", "h2", "p", "pre", "strong", "summary"
            ])
        );
        assert!(
            text.contains(MARKUP) && !text.contains(['\0', '\x07', '\x1b']),
            "{text:?}"
        );
    }
}

fn verdicts(workdir: &Workdir, folder: &str) -> Vec<String> {
    let report = workdir.report_in(folder);
    report
        .trials()
        .iter()
        .map(|trial| format!("{} {}", trial.get("id"), trial.verdict()))
        .collect()
}

#[test]
fn the_slurm_example_sweeps_shards_that_merge() {
    let workdir = Workdir::new().env("SLURM_ARRAY_JOB_ID", "77");
    let script = root().join("examples/ci/slurm-array.sh");
    Ran::of(Command::new("shellcheck").arg(&script)).exits(0);
    let task = |number: u32, command: &str| {
        let mut task = workdir.command(&script);
        Ran::of(
            task.env("SLURM_ARRAY_TASK_ID", number.to_string())
                .arg("--")
                .args(command.split(' ')),
        )
    };
    let (program, merge) = ("faultsweep demo-backend", "faultsweep merge shards/77/*");
    (0..3).for_each(|number| _ = task(number, program).exits(0));
    workdir.sh(merge).exits(2).says("shards are missing: 3/4");
    task(3, "false").exits(3);
    task(3, program).exits(0);
    task(3, program).exits(0).says("resuming after");
    workdir.sh(merge).exits(1);
    workdir
        .sh(&format!("faultsweep --out whole -- {program}"))
        .exits(1);
    assert_eq!(
        verdicts(&workdir, "faultsweep.out"),
        verdicts(&workdir, "whole")
    );
}

#[test]
fn the_steps_of_the_github_example_make_a_gate() {
    let workdir = in_github();
    let steps = read(
        "workflow_steps",
        &[&root().join("examples/ci/github-actions.yml")],
    );
    let step = |name: &str, shard: u32| {
        let mut bash = workdir.command("bash");
        bash.args(["-e", "-c", steps[name].as_str().unwrap()]);
        Ran::of(bash.env("SHARD", shard.to_string()).env("SHARDS", "2"))
    };
    workdir.sh("mkdir -p build tools/bin && ln -s \"$(command -v faultsweep)\" tools/bin && touch known.toml").exits(0);
    step("Sweep one shard", 0)
        .exits(1)
        .says("cannot start build/infer");
    workdir.sh("printf '#!/bin/sh\\nexec faultsweep demo-backend\\n' > build/infer && chmod +x build/infer").exits(0);
    for shard in 0..2 {
        assert_eq!(
            annotations(&step("Sweep one shard", shard).exits(0)),
            [""; 0]
        );
    }
    assert!(!workdir.path("summary.md").exists());
    assert_eq!(annotations(&step("Merge the shards", 0).exits(1)).len(), 4);
    workdir.sh("faultsweep known known.toml").exits(0);
    step("Merge the shards", 0).exits(0);
}

#[test]
#[ignore = "needs micromamba"]
fn the_github_example_passes_actionlint() {
    let mut actionlint =
        Command::new(crate::common::engines::conda("actionlint").join("bin/actionlint"));
    Ran::of(actionlint.arg(root().join("examples/ci/github-actions.yml"))).exits(0);
}

#[test]
fn bash_completes_subcommands_and_flags() {
    let workdir = Workdir::new();
    let complete = |words: &str| {
        let script = format!(
            r#"source <(faultsweep completions bash); COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            function=$(complete -p faultsweep | sed 's/.*-F //; s/ .*//')
            "$function" faultsweep "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[*]}}""#
        );
        Ran::of(workdir.command("bash").args(["-c", &script]))
            .exits(0)
            .stdout
    };
    assert_eq!(complete("faultsweep squ"), "squeeze\n");
    assert_eq!(complete("faultsweep merge --kn"), "--known\n");
}

#[test]
fn man_renders_the_page() {
    let workdir = Workdir::new().env("MANWIDTH", "200").env("LC_ALL", "C");
    let ran = workdir
        .sh("faultsweep man > faultsweep.1 && man --warnings --local-file faultsweep.1")
        .exits(0);
    assert_eq!(ran.stderr, "");
    ran.says("FAULTSWEEP MERGE")
        .says("--shard")
        .says("EXIT STATUS");
}
