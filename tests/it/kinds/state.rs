//! Files that one trial leaves behind, and that change later runs.

use super::*;

/// The options for one trial at the job's allocation, and then one at its computation.
const BOTH_SITES: &str = "--faults out_of_memory --modes once";

/// A command that takes a lock around `job`, and gives it back only if the job succeeds.
fn with_a_careless_lock(job: &str) -> String {
    format!("sh -c 'mkdir lock && {job} && rmdir lock'")
}

#[test]
fn a_trial_that_leaves_a_lock_is_poisoned_and_the_trials_after_it_are_left_out() {
    let command = with_a_careless_lock(&program("job.c"));
    let report = sweep(
        &Workdir::new(),
        &format!("{BOTH_SITES} -- {command}"),
        "poisoned",
    );
    let trial = only_trial(&report);
    assert_eq!(trial.get("function"), "ggml_backend_buft_alloc_buffer");
    assert!(has_mark(trial, "damaged_state"), "{trial:?}");
    assert!(has_gap(&report, "damaged_state"), "{}", report.0["gaps"]);
}

#[test]
fn the_closing_baseline_shows_what_the_last_trial_left() {
    let job = program("job.c");
    sweep_each(
        &format!("{ALLOCATIONS} -- sh -c 'WORDS'"),
        [
            // Later runs have another exit code, another result, or no call of the back end.
            (
                &format!("{job} || touch failed; test ! -e failed"),
                "poisoned",
            ),
            (
                &format!("cat part 2>/dev/null; {job} || ! echo 0 >part"),
                "poisoned",
            ),
            (
                &format!("cat cache 2>/dev/null || {job} || ! echo score 0.5 >cache"),
                "poisoned",
            ),
            // No later run reads what is left.
            (&format!("{job} || ! date >>failures.log"), "reported"),
        ],
    );
}

#[test]
fn damage_that_either_of_two_trials_may_have_done_is_refused() {
    let (job, meet) = (program("job.c"), fixture("meet.sh"));
    let script =
        format!("test ! -e broken || exit 1; {job} || {{ sh {meet}; touch broken; exit 1; }}");
    let workdir = Workdir::new();
    let ran = workdir.sh(&format!(
        "faultsweep {BOTH_SITES} --jobs 2 -- sh -c '{script}'"
    ));
    assert_eq!(workdir.read("met"), "2\n2\n", "the trials must overlap");
    ran.exits(3).says("--reset");
}

#[test]
fn reset_runs_before_every_run_and_uncovers_the_flaw_that_the_lock_hid() {
    let workdir = Workdir::new();
    let job = format!("echo run >>order && {} ignore-status", program("job.c"));
    let reset = "--reset 'rm -rf lock; echo reset >>order'";
    let arguments = format!("{BOTH_SITES} {reset} -- {}", with_a_careless_lock(&job));
    let report = sweep(&workdir, &arguments, "reported swallowed");
    assert!(!has_gap(&report, "damaged_state"));
    let order = workdir.read("order");
    assert_eq!(order, "reset\nrun\n".repeat(order.matches("run").count()));
}

#[test]
fn a_reset_that_fails_stops_the_sweep() {
    let ran = Workdir::new().sh(&format!("faultsweep --reset false -- {}", program("job.c")));
    ran.exits(3).says("--reset");
}
