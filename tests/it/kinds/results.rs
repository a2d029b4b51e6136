//! Wrong results that a tolerance, an ignored key or a second file could hide.

use super::*;

#[test]
fn a_tolerance_hides_no_wrong_score_and_still_accepts_rounding() {
    sweep_each(
        &format!(
            "{COMPUTATIONS} --nmse 1e-5 -- {} WORDS",
            program("results.c")
        ),
        [
            ("beside-a-size ignore-status", "swallowed"),
            ("beside-a-size", "recovered"),
            ("beside-a-token ignore-status", "swallowed"),
            ("beside-a-token", "recovered"),
            ("decimal-comma ignore-status", "swallowed"),
            ("decimal-comma", "recovered"),
        ],
    );
}

#[test]
fn a_key_that_is_usually_ignored_counts_when_the_baselines_agree_on_it() {
    sweep_each(
        &format!("{COMPUTATIONS} -- {} WORDS", program("results.c")),
        [
            ("id-is-the-answer ignore-status", "swallowed"),
            ("id-is-the-answer", "recovered"),
            ("created-is-the-answer ignore-status", "swallowed"),
            ("fresh-id ignore-status", "swallowed"),
            ("fresh-id", "recovered"),
        ],
    );
}

#[test]
fn a_key_that_the_user_names_is_always_ignored() {
    let results = program("results.c");
    let arguments =
        format!("{COMPUTATIONS} --ignore-key id -- {results} id-is-the-answer ignore-status");
    sweep(&Workdir::new(), &arguments, "recovered");
}

#[test]
fn every_output_file_is_compared() {
    let outputs = "--output first.txt --output second.txt";
    sweep_each(
        &format!(
            "{COMPUTATIONS} {outputs} -- {} files WORDS",
            program("results.c")
        ),
        [
            ("ignore-status spoil-first", "swallowed"),
            ("ignore-status spoil-second", "swallowed"),
            ("ignore-status omit-second", "swallowed"),
            ("spoil-first spoil-second", "recovered"),
        ],
    );
}

#[test]
fn an_output_file_that_no_baseline_writes_is_named() {
    let results = program("results.c");
    Workdir::new()
        .sh(&format!(
            "faultsweep --output first.txt --output third.txt -- {results} files"
        ))
        .exits(3)
        .says("third.txt");
}
