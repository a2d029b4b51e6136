//! `--expect`, which declares a program's own error contract.

use super::*;

/// A command that always warns of `E13`, and runs `WORDS` in place of the job's own report.
fn command() -> String {
    let job = program("job.c");
    format!("sh -c 'echo E13 is deprecated >&2; {job} 2>/dev/null || {{ WORDS; }}'")
}

#[test]
fn a_pattern_takes_the_place_of_the_classifier() {
    sweep_each(
        &format!(
            "{ALLOCATIONS} --expect 'out_of_memory=E1[23]\\b' -- {}",
            command()
        ),
        [
            ("echo fatal E12 >&2; exit 1", "reported"),
            ("echo code=E12; exit 1", "reported"),
            ("echo E12: invalid argument >&2; exit 1", "reported"),
            ("echo fatal E120 >&2; exit 1", "misreported"),
            ("echo error: out of memory >&2; exit 1", "misreported"),
            // Only the line that the baselines print too matches.
            ("exit 1", "misreported"),
        ],
    );
}

#[test]
fn an_exit_code_takes_the_place_of_the_classifier() {
    sweep_each(
        &format!(
            "{ALLOCATIONS} --expect out_of_memory=exit:12 -- {}",
            command()
        ),
        [
            ("exit 12", "reported"),
            ("echo error: out of memory >&2; exit 1", "misreported"),
        ],
    );
}

#[test]
fn a_failure_must_meet_every_expectation_of_its_class() {
    let contract = "--expect out_of_memory=exit:12 --expect out_of_memory=code=E12";
    sweep_each(
        &format!("{ALLOCATIONS} {contract} -- {}", command()),
        [
            ("echo code=E12; exit 12", "reported"),
            ("echo code=E12; exit 1", "misreported"),
            ("echo code=E99; exit 12", "misreported"),
        ],
    );
}

#[test]
fn an_expectation_changes_no_other_class_and_excuses_no_crash() {
    let (job, crashes) = (program("job.c"), program("crashes.c"));
    sweep_each(
        "WORDS",
        [
            (
                &format!("{ALLOCATIONS} --expect failed=exit:12 -- {job}"),
                "reported",
            ),
            (
                &format!("{COMPUTATIONS} --expect failed=exit:12 -- {job}"),
                "misreported",
            ),
            (
                &format!("--expect out_of_memory=exit:1 -- {crashes} null-write"),
                "crashed",
            ),
        ],
    );
}

#[test]
fn a_bad_expectation_is_a_usage_error_that_names_the_bad_part() {
    for (value, part) in [
        ("out_of_memory", "CLASS="),
        ("out_of_luck=E12", "out_of_luck"),
        ("out_of_memory=E(12", "E(12"),
        ("out_of_memory=exit:twelve", "twelve"),
        ("out_of_memory=exit:256", "256"),
    ] {
        let ran = Workdir::new().sh(&format!("faultsweep --expect '{value}' -- true"));
        ran.exits(2).says(part);
    }
}
