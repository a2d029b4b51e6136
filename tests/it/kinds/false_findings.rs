//! Correct programs that look flawed, each beside one that is.

use super::*;

#[test]
fn a_worker_that_its_supervisor_stops_has_not_crashed() {
    sweep_each(
        &format!("-- {} WORDS", program("supervisor.c")),
        [
            ("", "reported"),
            ("kill", "reported"),
            ("cpu", "recovered"),
            ("kill cpu", "recovered"),
            ("cpu worker-aborts", "crashed"),
            ("kill worker-kills-itself", "crashed"),
        ],
    );
}

#[test]
fn a_bounded_retry_is_judged_by_how_it_ends() {
    sweep_each(
        &format!("--only '*alloc_buffer' -- {} retry WORDS", program("job.c")),
        [
            ("", "recovered reported"),
            ("blame-input", "misreported recovered"),
        ],
    );
}

#[test]
fn memory_that_a_re_exec_releases_is_no_leak() {
    sweep_each(
        &format!("{COMPUTATIONS} -- {} restart WORDS", program("job.c")),
        [("", "recovered"), ("forget-result", "swallowed")],
    );
}

#[test]
fn a_cause_counts_at_the_end_of_a_progress_line() {
    sweep_each(
        &format!("{ALLOCATIONS} -- {} progress WORDS", program("job.c")),
        [("", "reported"), ("blame-input", "misreported")],
    );
}

#[test]
fn a_recovery_that_gave_up_the_device_passes_and_is_marked() {
    let [on_cpu, on_device] = sweep_each(
        &format!("{ALLOCATIONS} -- {} WORDS", program("job.c")),
        [("cpu", "recovered"), ("retry", "recovered")],
    );
    assert!(has_mark(only_trial(&on_cpu), "gave_up_device"));
    assert!(!has_mark(only_trial(&on_device), "gave_up_device"));
}

#[test]
fn sweeps_that_unpack_the_shim_together_do_not_take_it_for_a_changed_library() {
    let (workdir, job) = (Workdir::new(), program("job.c"));
    let together = "for n in 1 2 3 4 5 6 7 8; do
        XDG_CACHE_HOME=$PWD/cache faultsweep run -- sh -c 'stat -c %i $LD_PRELOAD' & done; wait";
    let files = workdir.sh(together).exits(0).stdout;
    assert_eq!(files.lines().count(), 8);
    assert_eq!(BTreeSet::from_iter(files.lines()).len(), 1, "{files}");
    workdir
        .sh(&format!(
            "XDG_CACHE_HOME=$PWD/cache faultsweep {ALLOCATIONS} -- {job}"
        ))
        .exits(0);
}
