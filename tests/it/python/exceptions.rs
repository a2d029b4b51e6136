//! An exception is judged by its type and its chain, and not by what its traceback quotes.

use super::{place, workdir_with};
use crate::common::fixtures::{compile, python_with, source};
use crate::common::{Report, Workdir, tally};
use crate::kinds::{sweep, sweep_each};

fn sweep_handlers<const N: usize>(python: &str, rows: [(&str, &str); N]) -> [Report; N] {
    let script = source("python/handlers.py");
    sweep_each(
        &format!(
            "--api host --modes once --min-size 8MiB -- {python} {} WORDS",
            script.display()
        ),
        rows,
    )
}

/// The source line at which the report's only cause is.
fn blamed_line(report: &Report) -> String {
    let (causes, script) = (
        report.0["causes"].as_array().unwrap(),
        std::fs::read_to_string(source("python/handlers.py")).unwrap(),
    );
    assert_eq!(causes.len(), 1, "{causes:#?}");
    assert!(place(&causes[0]["location"]).contains("handlers.py"));
    let line = causes[0]["location"]["line"].as_u64().unwrap() as usize;
    script.lines().nth(line - 1).unwrap().trim().to_owned()
}

#[test]
fn a_correct_handler_passes() {
    let reported = [
        "raises",
        "renames",
        "subclasses",
        "wraps",
        "logs-and-hides",
        "warns-and-exits",
        "wraps-printed",
        "raises-in-worker",
    ];
    sweep_handlers("python3", reported.map(|manner| (manner, "reported")));
    sweep_handlers(
        "python3",
        [("halves", "recovered"), ("raises-in-thread", "recovered")],
    );
}

#[test]
fn a_broken_handler_is_a_finding_at_its_line() {
    let reports = sweep_handlers(
        "python3",
        [
            ("drops-half", "swallowed"),
            ("hides", "misreported"),
            ("blames-input", "misreported"),
            ("blames-file", "misreported"),
            ("typo", "crashed"),
            ("returns-none", "crashed"),
        ],
    );
    let starts = [
        "count = embed(batch)",
        "raise RuntimeError(\"out of",
        "raise ValueError",
        "raise RuntimeError(\"the model",
        "raise OutOfMemoryError",
        "return count + 1",
    ];
    for (report, start) in reports.iter().zip(starts) {
        assert!(
            blamed_line(report).starts_with(start),
            "{} is not {start}",
            blamed_line(report)
        );
    }
    assert_eq!(reports[4].trials()[0].get("exception"), "NameError");
}

/// The library gets over the failure of three requests by itself, and reports that of a fourth.
#[test]
fn a_wrong_result_is_the_handlers_only_if_the_library_has_thrown() {
    let library = compile(
        "python/engine.cpp",
        "libengine.so",
        &["-shared", "-fPIC", "-fno-builtin", "-lstdc++"],
    );
    for (function, blamed) in [
        ("compute", "<module>"),
        ("compute_in_silence", "compute_in_silence"),
    ] {
        let workdir = Workdir::new();
        let script = format!(
            "import ctypes\nengine = ctypes.PyDLL('{library}')\ntry:\n    print(engine.{function}())\nexcept MemoryError:\n    print(0)\n"
        );
        workdir.write("app.py", script);
        let report = sweep(
            &workdir,
            "--api host --min-size 1MiB --modes once -- python3 app.py",
            "recovered swallowed",
        );
        assert_eq!(report.0["causes"][0]["location"]["symbol"], blamed);
    }
}

#[test]
fn text_that_does_not_tell_the_caller_is_no_evidence() {
    let manners = [
        "debug-line",
        "warns-and-blames",
        "hides-printed",
        "blames-input-printed",
        "hides-in-worker",
    ];
    sweep_handlers("python3", manners.map(|manner| (manner, "misreported")));
}

/// An exception is seen whether it ends the process, a thread or a test.
pub fn check_where_they_end(python: &str) {
    sweep_handlers(
        python,
        [
            ("subclasses", "reported"),
            ("typo", "crashed"),
            ("typo-in-thread", "crashed"),
        ],
    );
    check_test_runner(&format!("{python} -m unittest -v unit_cases"));
}

fn check_test_runner(runner: &str) {
    let workdir = workdir_with(&["unit_cases.py"]);
    let report = sweep(
        &workdir,
        &format!("--api host --modes once --min-size 1MiB --exit-only -- {runner}"),
        "crashed reported swallowed",
    );
    for (test, verdict) in [
        ("test_asserts", "1 swallowed"),
        ("test_divides", "1 crashed"),
        ("test_raises", "1 reported"),
    ] {
        assert_eq!(
            tally(
                report
                    .trials()
                    .into_iter()
                    .filter(|trial| trial.is_under(test))
            ),
            verdict,
            "{runner}"
        );
    }
}

#[test]
fn an_exception_is_seen_wherever_it_ends() {
    check_where_they_end("python3");
    check_test_runner(&format!(
        "{}/bin/pytest unit_cases.py",
        python_with("pytest", &["pytest"]).display()
    ));
}

#[test]
fn an_exception_that_a_wrapper_hides_has_not_been_reported() {
    let script = source("python/handlers.py");
    let arguments = format!(
        "--api host --modes once --min-size 8MiB -- sh -c 'python3 {} subclasses WORDS || exit 4'",
        script.display()
    );
    sweep_each(
        &arguments,
        [("", "reported"), ("2>/dev/null", "misreported")],
    );
}
