//! Kinds of programs that a sweep must judge rightly, each flawed one beside a correct look-alike.
//!
//! The programs are in `tests/fixtures/kinds`. Their arguments choose their flaws.

mod causes;
mod commands;
mod coverage;
mod crashes;
mod expect;
mod false_findings;
mod hangs;
mod leaks;
mod results;
mod servers;
mod state;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::common::fixtures::{cached, compile, source};
use crate::common::{Ran, Report, Trial, Workdir};

/// The options for one trial at each allocation.
const ALLOCATIONS: &str = "--only '*alloc_buffer' --modes once";
/// The options for one trial at each computation, with a fault that has no particular cause.
const COMPUTATIONS: &str = "--faults failed --modes once";

/// The path of the back end that the programs are linked to.
pub fn device() -> String {
    compile("kinds/device.c", "libdevice.so", &["-shared", "-fPIC"])
}

/// Compiles the fixture `file`, and gives the program's path.
fn program(file: &str) -> String {
    program_with(file, &[])
}

fn program_with(file: &str, flags: &[&str]) -> String {
    let (name, ending) = file.split_once('.').unwrap();
    let runtime = if ending == "cpp" { "-lstdc++" } else { "-lm" };
    let device = device();
    let flags = [flags, &[&device, runtime]].concat();
    compile(&format!("kinds/{file}"), name, &flags)
}

/// Builds a fixture that is not C or C++ once, and gives the folder in which `script` ran.
/// The script gets the fixture as `$1` and the back end as `$2`.
fn built_by(script: &str, file: &str) -> String {
    // The name of the back end's folder changes with any fixture.
    let device = device();
    let version = Path::new(&device).parent().unwrap().file_name().unwrap();
    let folder = cached(&format!("{file}-{}", version.display()), |folder| {
        let mut shell = Command::new("sh");
        shell.current_dir(folder).args(["-c", script, "sh"]);
        Ran::of(shell.arg(fixture(file)).arg(&device)).exits(0);
    });
    folder.display().to_string()
}

fn fixture(file: &str) -> String {
    source("kinds").join(file).display().to_string()
}

/// Runs `faultsweep ARGUMENTS`. Its trials must have the `expected` verdicts and no other, written
/// in alphabetical order as in `crashed reported`, and its exit code must agree with them.
fn try_sweep(workdir: &Workdir, arguments: &str, expected: &str) -> Result<Report, String> {
    let ran = workdir.sh(&format!("faultsweep {arguments}"));
    let mismatch = |got| format!("faultsweep {arguments}\nexpected `{expected}`, got {got}{ran}");
    let Some(code @ (0 | 1)) = ran.code else {
        return Err(mismatch(format!("exit code {:?}", ran.code)));
    };
    let report = workdir.report();
    let verdicts: BTreeSet<_> = report.trials().into_iter().map(Trial::verdict).collect();
    let verdicts = Vec::from_iter(verdicts).join(" ");
    if verdicts != expected || (code == 0) != report.findings().is_empty() {
        return Err(mismatch(format!("`{verdicts}` and exit code {code}")));
    }
    Ok(report)
}

/// [`try_sweep`], which must succeed.
#[track_caller]
pub fn sweep(workdir: &Workdir, arguments: &str, expected: &str) -> Report {
    match try_sweep(workdir, arguments, expected) {
        Ok(report) => report,
        Err(mismatch) => panic!("{mismatch}"),
    }
}

/// [`try_sweep`] for each row, whose words take the place of `WORDS` in `arguments`. Rows run side
/// by side, since most of their time is spent waiting. A failure lists every row that is wrong.
#[track_caller]
pub fn sweep_each<const N: usize>(arguments: &str, rows: [(&str, &str); N]) -> [Report; N] {
    let outcomes = std::thread::scope(|scope| {
        let sweeps = rows.map(|(words, expected)| {
            let arguments = arguments.replace("WORDS", words);
            scope.spawn(move || try_sweep(&Workdir::new(), &arguments, expected))
        });
        sweeps.map(|sweep| sweep.join().unwrap())
    });
    let mismatches: Vec<_> = outcomes
        .iter()
        .filter_map(|outcome| outcome.as_ref().err().cloned())
        .collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
    outcomes.map(Result::unwrap)
}

#[track_caller]
pub fn only_trial(report: &Report) -> Trial<'_> {
    let trials = report.trials();
    assert_eq!(trials.len(), 1, "{trials:#?}");
    trials[0]
}

/// The items of a JSON array. A key may be left out when its array would be empty.
pub fn items(array: &Value) -> &[Value] {
    match array {
        Value::Null => &[],
        _ => array.as_array().unwrap(),
    }
}

/// The text under `key` in each item of a JSON array that has one.
pub fn each<'a>(array: &'a Value, key: &str) -> Vec<&'a str> {
    items(array)
        .iter()
        .filter_map(|item| item[key].as_str())
        .collect()
}

/// Asserts that `frames` holds these functions in this order, innermost first.
#[track_caller]
pub fn assert_stack(frames: &Value, functions: &[&str]) {
    let symbols = each(frames, "symbol");
    let mut rest = symbols.iter();
    let in_order = functions
        .iter()
        .all(|name| rest.any(|symbol| symbol.contains(name)));
    assert!(in_order, "no {functions:?} in {symbols:?}");
}

pub fn has_gap(report: &Report, kind: &str) -> bool {
    each(&report.0["gaps"], "kind").contains(&kind)
}

pub fn has_mark(trial: Trial, mark: &str) -> bool {
    items(&trial.json["marks"]).iter().any(|item| item == mark)
}
