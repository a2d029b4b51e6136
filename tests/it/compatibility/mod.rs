//! The two promises to the users of 0.1.0.
//!
//! 1. A program written against its functions, types, C ABI, flags, variables and exit codes keeps
//!    working.
//! 2. What it stored opens whole: reports, journals, known files, event logs and `squeeze.json`.
//!
//! A plan's id depends on the machine's C library, and a site's on its compiler, so no committed
//! report could be resumed. These tests build 0.1.0 from the repository's history and run it.
//! The wording of a summary is no part of either promise.

mod c_abi;
mod command_line;
#[cfg(all(feature = "ash", feature = "cudarc"))]
mod rust_api;
mod stored_files;

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::common::builds::CopyBuild;
use crate::common::fixtures::{cached, compile, root, source};
use crate::common::{FAULTSWEEP, Ran, Report, Workdir};
use crate::rig::Simulated::Cuda;

/// The commit that was released as 0.1.0.
const RELEASE: &str = "663bc6af5b7d72f5d178d69c52de749226f48cb5";

/// A folder with 0.1.0's `source`, its command in `bin`, and its C libraries in `include` and `lib`.
fn release() -> PathBuf {
    cached(&format!("release-{}", &RELEASE[..7]), |folder| {
        let script = r#"mkdir bin source
            git -C "$0" archive --output "$PWD/source.tar" "$1" || {
                echo "This clone lacks the commit of 0.1.0. Get it with: git fetch --unshallow" >&2
                exit 1
            }
            tar -C source --touch -xf source.tar
            source/capi/install "$PWD" --locked --profile dev -p faultsweep
            cp "$CARGO_TARGET_DIR/debug/faultsweep" bin"#;
        let build = CopyBuild::wait_for_turn();
        let workdir = build.at(Workdir::new());
        let mut sh = workdir.command("sh");
        sh.args(["-ec", script]).arg(root()).arg(RELEASE);
        Ran::of(sh.current_dir(folder)).exits(0);
    })
}

/// A working directory in which `$OLD` is 0.1.0's command, `$NEW` is today's, and `$RELEASE` is [`release`].
///
/// `./sound` and `./flawed` run a program on the simulated CUDA driver. The flawed one crashes,
/// leaks, misreports and swallows.
fn workdir() -> Workdir {
    let release = release();
    let workdir = Cuda
        .workdir()
        .env("OLD", release.join("bin/faultsweep"))
        .env("NEW", FAULTSWEEP)
        .env("RELEASE", release);
    let program = compile("cuda/program.c", "program", &[&Cuda.library()]);
    let kernels = source("cuda/kernels.ptx");
    for kind in ["sound", "flawed"] {
        let script = format!(
            "#!/bin/sh\nexec '{program}' '{}' {kind}\n",
            kernels.display()
        );
        workdir.write("draft", script);
        // While this process has a file open for writing, so may a child of another test, and then
        // it cannot be run. So `install` writes it.
        workdir.sh(&format!("install draft {kind}")).exits(0);
    }
    workdir
}

/// Asserts that two sweeps have the same plan, sites and trials, by their ids, with the same verdicts.
#[track_caller]
fn assert_same_sweep(old: &Report, new: &Report) {
    let sites = |report: &Report| -> BTreeSet<String> {
        let sites = report.0["sites"].as_array().unwrap().iter();
        sites
            .map(|site| format!("{} {}", site["id"], site["function"]))
            .collect()
    };
    let trials = |report: &Report| {
        let keys = ["id", "site", "fault", "mode", "verdict"];
        let trials = report.trials().into_iter();
        let mut trials: Vec<_> = trials
            .map(|trial| keys.map(|key| trial.get(key)).join(" "))
            .collect();
        trials.sort();
        trials
    };
    assert!(old.0["plan"]["id"].is_string() && !old.trials().is_empty());
    assert_eq!(old.0["plan"]["id"], new.0["plan"]["id"], "the plan's id");
    assert_eq!(sites(old), sites(new));
    assert_eq!(trials(old), trials(new));
    assert_eq!(new.0["complete"], true);
}
