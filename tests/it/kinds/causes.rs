//! Causes, which group the findings by the edit that fixes them, and `explain` and `diff`.

use super::*;

/// Puts a build of `engine.c` with these flaws at `./engine`. With `moved`, its code has other
/// addresses and lines.
fn install_engine(workdir: &Workdir, flaws: &str, moved: bool) {
    let flaws = format!("-DFLAWS=\"{flaws}\"");
    let engine = program_with(
        "engine.c",
        &[&flaws, if moved { "-DMOVED" } else { "-UMOVED" }],
    );
    workdir
        .sh(&format!("rm -f engine && cp {engine} engine"))
        .exits(0);
}

/// Sweeps `./engine` into the folder `out`, and gives the causes.
fn sweep_engine(workdir: &Workdir, out: &str) -> Value {
    let ran = workdir.sh(&format!("faultsweep --modes once --out {out} -- ./engine"));
    let causes = workdir.report_in(out).0["causes"].take();
    ran.exits(i32::from(!items(&causes).is_empty()));
    causes
}

fn functions(causes: &Value) -> Vec<&str> {
    let symbols = items(causes)
        .iter()
        .map(|cause| &cause["location"]["symbol"]);
    symbols.map(|symbol| symbol.as_str().unwrap()).collect()
}

#[test]
fn each_flaw_is_one_cause_and_the_most_important_comes_first() {
    let workdir = Workdir::new();
    install_engine(&workdir, "options session tensor", false);
    let causes = sweep_engine(&workdir, "out");
    assert_eq!(
        each(&causes, "verdict"),
        ["crashed", "crashed", "misreported"]
    );
    assert_eq!(
        functions(&causes),
        ["load_tensor", "open_session", "parse_options"]
    );

    let report = workdir.report_in("out");
    for (cause, function) in items(&causes).iter().zip(functions(&causes)) {
        let under = report
            .trials()
            .into_iter()
            .filter(|trial| trial.is_under(function));
        let members = items(&cause["trials"])
            .iter()
            .map(|id| id.as_str().unwrap());
        assert_eq!(
            BTreeSet::from_iter(members),
            under.map(|trial| trial.get("id")).collect()
        );
        assert!(
            cause["title"].as_str().unwrap().contains(function),
            "{cause}"
        );
    }

    let summary = workdir.sh("faultsweep report --out out").stdout;
    let places = each(&causes, "title")
        .into_iter()
        .map(|title| summary.find(title).expect(title));
    assert!(places.is_sorted(), "{summary}");
}

#[test]
fn a_causes_id_outlives_a_rebuild() {
    let workdir = Workdir::new();
    install_engine(&workdir, "options session tensor", false);
    let before = sweep_engine(&workdir, "before");
    install_engine(&workdir, "options session tensor", true);
    let after = sweep_engine(&workdir, "after");
    assert_ne!(before[0]["location"]["line"], after[0]["location"]["line"]);
    assert_eq!(each(&before, "id"), each(&after, "id"));
    assert_eq!(BTreeSet::from_iter(each(&after, "id")).len(), 3);
}

#[test]
fn explain_gives_both_stacks_and_a_line_that_reproduces_the_cause_on_another_build() {
    let workdir = Workdir::new();
    install_engine(&workdir, "session tensor", false);
    let causes = sweep_engine(&workdir, "out");
    let explain = |id: &Value| {
        workdir
            .sh(&format!("faultsweep explain --out out {id}"))
            .exits(0)
    };
    explain(&causes[1]["trials"][0]).says("open_session");
    let explained = explain(&causes[0]["id"])
        .says("crashed")
        .says("load_tensor")
        .says("ggml_backend_buft_alloc_buffer")
        .says(env!("CARGO_PKG_VERSION"));
    let mut lines = explained.stdout.lines().map(str::trim);
    let line = lines.find(|line| line.starts_with("faultsweep run") && line.contains("--fault"));
    let line = line.unwrap_or_else(|| panic!("no line to run in {explained}"));

    install_engine(&workdir, "tensor", true);
    workdir.sh(line).exits(128 + libc::SIGSEGV);
    // The line must not fail the other allocation, which this build does not check.
    install_engine(&workdir, "session", true);
    workdir.sh(line).exits(1).says("error: out of memory");

    workdir
        .sh("faultsweep explain --out out nonesuch")
        .exits(2)
        .says("nonesuch");
}

#[test]
fn diff_says_which_causes_a_rebuild_fixed_and_added() {
    let workdir = Workdir::new();
    install_engine(&workdir, "session tensor", false);
    let old = sweep_engine(&workdir, "old");
    install_engine(&workdir, "options session", true);
    let new = sweep_engine(&workdir, "new");
    install_engine(&workdir, "", true);
    sweep_engine(&workdir, "clean");
    assert_eq!(functions(&old), ["load_tensor", "open_session"]);
    assert_eq!(functions(&new), ["open_session", "parse_options"]);

    let ran = workdir.sh("faultsweep diff old new --json").exits(1);
    let diff: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(each(&diff["fixed"], "id"), each(&old, "id")[..1]);
    assert_eq!(each(&diff["unchanged"], "id"), each(&old, "id")[1..]);
    assert_eq!(each(&diff["new"], "id"), each(&new, "id")[1..]);

    workdir
        .sh("faultsweep diff old new")
        .exits(1)
        .says("load_tensor")
        .says("parse_options");
    workdir
        .sh("faultsweep diff old old")
        .exits(0)
        .says("unchanged");
    workdir
        .sh("faultsweep diff old clean")
        .exits(0)
        .says("fixed");
    workdir.sh("faultsweep diff clean old").exits(1);
    workdir
        .sh("faultsweep diff old absent")
        .exits(2)
        .says("absent");
}

#[test]
fn the_next_step_fits_the_programs_language() {
    let summary = |command: String| {
        Workdir::new()
            .sh(&format!("faultsweep -- {command}"))
            .exits(1)
            .stdout
    };
    let cpp = summary(format!("{} uncaught", program("throws.cpp")));
    let c = summary(format!("{} no-handlers null-write", program("crashes.c")));
    assert!(cpp.contains("catch"), "{cpp}");
    assert!(c.contains("check") && !c.contains("catch"), "{c}");
    for rust in ["unwrap", "panic", "Result"] {
        assert!(!cpp.contains(rust) && !c.contains(rust), "{cpp}{c}");
    }
}

#[test]
fn a_cpp_program_with_no_call_gets_no_advice_about_cargo_features() {
    let command = format!("{} uncaught", program("throws.cpp"));
    let ran = Workdir::new()
        .sh(&format!("faultsweep --api linked -- {command}"))
        .exits(3);
    assert!(!ran.stderr.contains("feature `inject`"), "{ran}");
}
