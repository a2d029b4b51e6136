//! Sites, crash stacks, causes and `in=` have Python's frames.

use super::{exceptions, forks, place, python_frames, workdir_with};
use crate::common::engines::conda;
use crate::common::{Workdir, tally};
use crate::kinds::{assert_stack, has_gap, items, sweep};

fn check_frames(python: &str) {
    let workdir = workdir_with(&["lines.py"]);
    let report = sweep(
        &workdir,
        &format!("--api host --modes once -- {python} lines.py"),
        "crashed reported",
    );
    let sites = items(&report.0["sites"]);
    let mut stacks: Vec<_> = sites
        .iter()
        .map(|site| {
            format!(
                "{} x{}",
                python_frames(&site["frames"]).join(" < "),
                site["hits"]
            )
        })
        .collect();
    stacks.sort();
    let expected = [
        "attend lines.py:19 < <module> lines.py:28 x1",
        "encode lines.py:15 < <module> lines.py:27 x1",
        "größe lines.py:11 < decode lines.py:24 < <module> lines.py:29 x200",
    ];
    assert_eq!(stacks, expected, "{python}");

    // Native code calls the inner Python function, so its frames are between the two.
    let looped = items(&sites.iter().find(|site| site["hits"] == 200).unwrap()["frames"]);
    let position = |name: &str| {
        looped
            .iter()
            .position(|frame| frame["symbol"] == name)
            .unwrap()
    };
    assert!(
        position("größe") + 1 < position("decode") && position("ffi_call") < position("größe"),
        "{python}: {looped:#?}"
    );
    assert_eq!(looped[position("decode")]["offset"], "0x0");

    let crashed = report
        .trials()
        .into_iter()
        .find(|trial| trial.is_finding())
        .unwrap();
    assert_stack(
        &crashed.json["crash_frames"],
        &["ffi_call", "attend", "<module>"],
    );
    assert_eq!(
        place(&report.0["causes"][0]["location"]),
        "attend lines.py:19"
    );
    for (function, code) in [("encode", 1), ("att*", 139), ("größe", 1), ("absent", 0)] {
        workdir
            .sh(&format!(
                "faultsweep run --fault 'malloc=out_of_memory,in={function}' -- {python} lines.py"
            ))
            .exits(code);
    }
}

#[test]
fn three_lines_are_three_sites() {
    check_frames("python3");
    // The debug allocator checks that each block which it frees is its own.
    check_frames("python3 -X dev -I");
}

#[test]
#[ignore = "needs micromamba"]
fn every_supported_version_is_read() {
    for spec in [
        "python=3.10",
        "python=3.11",
        "python=3.12",
        "python=3.13",
        "python=3.14",
        "python-freethreading=3.13",
        "python-freethreading=3.14",
    ] {
        let python = conda(spec).join("bin/python").display().to_string();
        check_frames(&python);
        if spec.starts_with("python=") {
            exceptions::check_where_they_end(&python);
            forks::check_same_sweep(&python);
        } else {
            let workdir = workdir_with(&["lines.py"]);
            workdir
                .sh(&format!(
                    "faultsweep --api host --list -- {python} lines.py"
                ))
                .says("has its own mimalloc");
        }
    }
}

#[test]
#[ignore = "needs micromamba"]
fn a_version_that_cannot_be_read_is_a_gap() {
    let (workdir, python) = (
        workdir_with(&["lines.py"]),
        conda("python=3.9").join("bin/python"),
    );
    workdir
        .sh(&format!(
            "faultsweep --api host --list -- {} lines.py",
            python.display()
        ))
        .exits(0)
        .says("the frames and exceptions of Python 3.9");
}

#[test]
fn imports_of_libraries_are_left_out_unless_they_are_asked_for() {
    let workdir = Workdir::new()
        .env("PYTHONPATH", "site-packages")
        .env("PYTHONDONTWRITEBYTECODE", "1");
    std::fs::create_dir(workdir.path("site-packages")).unwrap();
    workdir.write(
        "site-packages/library.py",
        "TABLE = bytearray(4 << 20)\ndef load():\n    return bytearray(4 << 20)\n",
    );
    workdir.write("model.py", "import library\nWEIGHTS = library.load()\n");
    workdir.write("app.py", "import model\nprint(len(model.WEIGHTS))\n");
    let innermost = |options: &str| {
        let report = sweep(
            &workdir,
            &format!("--api host --modes once {options} -- python3 app.py"),
            "reported",
        );
        let sites = items(&report.0["sites"]).iter();
        let mut functions: Vec<_> = sites
            .map(|site| {
                python_frames(&site["frames"])[0]
                    .split(' ')
                    .next()
                    .unwrap()
                    .to_owned()
            })
            .collect();
        functions.sort();
        (functions.join(" "), has_gap(&report, "import_sites"))
    };
    assert_eq!(innermost(""), ("load".to_owned(), true));
    assert_eq!(
        innermost("--include-imports --min-size 4MiB"),
        ("<module> load".to_owned(), false)
    );
    workdir
        .sh("faultsweep --api host --list -- python3 app.py")
        .says("malloc in load < model.py, from model.py:2");
}

#[test]
fn a_request_that_only_one_baseline_makes_is_no_finding() {
    let workdir = Workdir::new();
    let script = "import os\nif not os.path.exists('cache'):\n    open('cache', 'wb').write(bytearray(1 << 20))\nprint(len(bytearray(1 << 20)))\n";
    workdir.write("app.py", script);
    let report = sweep(
        &workdir,
        "--api host --modes once -- python3 app.py",
        "reported",
    );
    assert_eq!(
        (tally(report.trials()).as_str(), &report.0["void_trials"]),
        ("1 reported", &1.into())
    );
}
