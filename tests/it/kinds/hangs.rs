//! Deadlocks, waits that only look like one, and hangs that a wrapper ends.

use super::*;

/// Far more than any of these programs needs. It only keeps a broken test from hanging.
const LONG_LIMIT: &str = "--timeout 120";

fn is_called_a_deadlock(report: &Report) -> bool {
    only_trial(report).get("detail").contains("every thread")
}

#[test]
fn a_deadlock_is_seen_without_waiting_for_the_time_limit() {
    let reports = sweep_each(
        &format!(
            "{COMPUTATIONS} {LONG_LIMIT} -- {} WORDS",
            program("waits.c")
        ),
        [
            ("lock-again", "hung"),
            ("condition", "hung"),
            ("keep-lock", "hung"),
        ],
    );
    for report in &reports {
        assert!(
            is_called_a_deadlock(report),
            "{}",
            only_trial(report).get("detail")
        );
    }
    // The stack is that of the worker, which met the fault, and not of main, which joins it.
    for report in &reports[..2] {
        assert_stack(
            &only_trial(report).json["crash_frames"],
            &["drain_queue", "work"],
        );
    }
}

#[test]
fn the_summary_says_where_a_hung_thread_is() {
    let waits = program("waits.c");
    Workdir::new()
        .sh(&format!(
            "faultsweep {COMPUTATIONS} {LONG_LIMIT} -- {waits} condition"
        ))
        .exits(1)
        .says("\n    stuck   ")
        .says("pthread_cond_wait < drain_queue < work\n");
}

#[test]
fn a_wait_that_something_will_end_is_no_deadlock() {
    sweep_each(
        &format!(
            "{COMPUTATIONS} {LONG_LIMIT} -- {} WORDS",
            program("waits.c")
        ),
        [
            ("timed", "reported"),
            ("until-a-child-posts", "reported"),
            ("until-an-alarm", "reported"),
        ],
    );
}

#[test]
fn a_wait_for_input_or_a_polling_loop_is_hung_only_at_the_time_limit() {
    let reports = sweep_each(
        &format!("{COMPUTATIONS} --timeout 5 -- {} WORDS", program("waits.c")),
        [("input", "hung"), ("poll", "hung")],
    );
    for report in &reports {
        let trial = only_trial(report);
        assert!(!is_called_a_deadlock(report), "{}", trial.get("detail"));
        assert_stack(&trial.json["crash_frames"], &["drain_queue", "work"]);
    }
}

#[test]
fn a_program_that_a_timeout_wrapper_ends_has_hung() {
    let waits = program("waits.c");
    sweep_each(
        &format!("{COMPUTATIONS} -- sh -c 'WORDS'"),
        [
            (&format!("exec timeout 4 {waits} poll"), "hung"),
            (&format!("timeout -s KILL 4 {waits} poll || exit 1"), "hung"),
            (
                &format!("timeout --foreground -s INT 4 {waits} poll || exit 1"),
                "hung",
            ),
            (&format!("{waits} poll own-alarm"), "hung"),
            (&format!("timeout 600 {waits} || exit 1"), "reported"),
        ],
    );
}

#[test]
fn a_crash_inside_a_timeout_wrapper_is_still_a_crash() {
    let job = program("job.c");
    let arguments = format!("{ALLOCATIONS} -- sh -c 'timeout 600 {job} unchecked || exit 1'");
    sweep(&Workdir::new(), &arguments, "crashed");
}
