//! What a sweep does about its surroundings: changed libraries, cores, progress and leftovers.

use std::process::{Child, Stdio};

use super::*;
use crate::common::{FAULTSWEEP, eventually, tally};

/// A folder with two builds of a library, `old.so` and `new.so`, and `./host`, which runs
/// `libengine.so`. That is made from `old.so` by `install`, which is `cp` or `ln -s`.
fn workdir_with_a_library(install: &str) -> Workdir {
    let old = program_with("engine.c", &["-shared", "-fPIC"]);
    let new = program_with("engine.c", &["-shared", "-fPIC", "-DMOVED"]);
    let workdir = Workdir::new();
    workdir
        .sh(&format!(
            "cp {old} old.so && cp {new} new.so && {install} old.so libengine.so"
        ))
        .exits(0);
    // The library has `main`.
    workdir
        .sh("cc -o host -L. -lengine -Wl,-rpath,\"$PWD\"")
        .exits(0);
    workdir
}

#[test]
fn a_library_that_changes_during_a_sweep_is_refused() {
    for install in ["cp", "ln -s"] {
        let workdir = workdir_with_a_library(install);
        let upgrade = format!("rm libengine.so; {install} new.so libengine.so");
        let ran = workdir.sh(&format!(
            "faultsweep --modes once -- sh -c './host || {{ {upgrade}; exit 1; }}'"
        ));
        let ran = ran.exits(3).says("changed").says(".so");
        assert!(!ran.stdout.contains("unreached"), "{ran}");
    }
}

#[test]
fn a_library_that_every_run_builds_again_is_no_change() {
    let workdir = workdir_with_a_library("cp");
    let rebuild = "cp libengine.so next.so && date +%N >>next.so && mv next.so libengine.so";
    sweep(
        &workdir,
        &format!("--modes once -- sh -c '{rebuild} && ./host'"),
        "reported",
    );
}

#[test]
fn replay_refuses_a_library_that_has_changed() {
    for install in ["cp", "ln -s"] {
        let workdir = workdir_with_a_library(install);
        let report = sweep(&workdir, "--modes once -- ./host", "reported");
        let replay = report.trials()[0].get("replay");
        workdir.sh(replay).exits(0);
        workdir
            .sh(&format!("rm libengine.so && {install} new.so libengine.so"))
            .exits(0);
        workdir.sh(replay).exits(2).says("changed").says(".so");
    }
}

#[test]
fn replay_refuses_a_library_that_changes_between_its_baselines_and_its_trial() {
    let workdir = workdir_with_a_library("cp");
    let upgrade =
        "test -e runs && echo >>runs && test $(wc -l <runs) = 2 && mv new.so libengine.so";
    let report = sweep(
        &workdir,
        &format!("--modes once -- sh -c './host || exit; {upgrade}; true'"),
        "reported",
    );
    workdir.write("runs", "");
    let ran = workdir.sh(report.trials()[0].get("replay")).says("changed");
    assert!(matches!(ran.code, Some(2 | 3)), "{ran}");
}

#[test]
fn jobs_auto_runs_trials_side_by_side_where_there_are_several_cores() {
    let workdir = Workdir::new();
    let script = format!(
        "{} || {{ sh {}; exit 1; }}",
        program("job.c"),
        fixture("meet.sh")
    );
    sweep(
        &workdir,
        &format!("--jobs auto --modes once -- sh -c '{script}'"),
        "reported",
    );
    let several_cores = std::thread::available_parallelism().unwrap().get() > 1;
    assert_eq!(!workdir.read("met").starts_with("1\n"), several_cores);
    workdir
        .sh("faultsweep --jobs many -- true")
        .exits(2)
        .says("auto");
}

#[test]
fn report_takes_the_folder_as_merge_does() {
    let workdir = Workdir::new();
    let job = program("job.c");
    workdir
        .sh(&format!("faultsweep --out nightly -- {job} ignore-status"))
        .exits(1);
    let by_flag = workdir
        .sh("faultsweep report --out nightly")
        .says("swallowed");
    let by_place = workdir.sh("faultsweep report nightly");
    assert_eq!(
        (by_place.code, by_place.stdout),
        (by_flag.code, by_flag.stdout)
    );
    workdir
        .sh("faultsweep report absent")
        .exits(2)
        .says("absent");
}

#[test]
fn progress_counts_every_trial_and_skips_no_number() {
    let workdir = Workdir::new();
    // Some of the planned modes are left out, since they would fail no further call.
    let ran = workdir
        .sh(&format!("faultsweep --jobs 2 -- {}", program("job.c")))
        .exits(0);
    assert_eq!(tally(workdir.report().trials()), "3 reported");
    let count = |line: &str| {
        line.split_once('[')?
            .1
            .split_once('/')?
            .0
            .trim()
            .parse()
            .ok()
    };
    let counts: Vec<u32> = ran.stderr.lines().filter_map(count).collect();
    assert_eq!(counts, [1, 2, 3], "{ran}");
}

#[test]
fn a_command_that_puts_itself_in_the_background_gets_a_hint() {
    let (workdir, job) = (Workdir::new(), program("job.c"));
    workdir
        .sh(&format!("faultsweep -- sh -c '(sleep 60; {job}) &'"))
        .exits(3)
        .says("background");
    sweep(&workdir, &format!("-- sh -c '{job} & wait $!'"), "reported");
    let ran = workdir.sh("faultsweep -- true").exits(3);
    assert!(!ran.stderr.contains("background"), "{ran}");
}

struct KilledOnDrop(Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn the_next_run_clears_the_scratch_folder_of_a_killed_sweep_and_no_other() {
    let temporary = tempfile::tempdir().unwrap();
    let users_own = temporary.path().join("faultsweep-notes");
    std::fs::create_dir(&users_own).unwrap();
    let workdir = Workdir::new().env("TMPDIR", temporary.path());
    let next_run = || {
        sweep(
            &workdir,
            &format!("{ALLOCATIONS} -- {}", program("job.c")),
            "reported",
        )
    };

    let script = "touch {dir}/file; echo $$ {dir} >draft; mv draft started; exec sleep 600";
    let mut command = workdir.command(FAULTSWEEP);
    command.args(["--out", "killed", "--", "sh", "-c", script]);
    let running = KilledOnDrop(command.stderr(Stdio::null()).spawn().unwrap());
    eventually("the baseline started", || workdir.path("started").exists());
    let started = workdir.read("started");
    let (pid, scratch) = started.trim().split_once(' ').unwrap();
    next_run();
    assert!(
        Path::new(scratch).join("file").exists(),
        "its sweep still runs"
    );

    drop(running);
    eventually("the baseline ended", || {
        !Path::new(&format!("/proc/{pid}/cwd")).exists()
    });
    next_run();
    assert!(!Path::new(scratch).exists());
    assert!(users_own.exists());
}
