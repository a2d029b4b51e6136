//! Memory that is lost on a path which only a fault reaches.

use super::*;

#[test]
fn a_fallback_that_loses_each_chunk_has_leaked_and_one_that_keeps_a_cache_has_not() {
    let [lost, ..] = sweep_each(
        &format!("{ALLOCATIONS} -- {} WORDS", program("fallbacks.c")),
        [
            ("lose-chunks", "leaked"),
            ("", "recovered"),
            ("keep-one-chunk", "recovered"),
        ],
    );
    assert_eq!(only_trial(&lost).json["leaked_bytes"], 1 << 20);
}

#[test]
fn a_second_copy_that_a_retry_never_frees_has_leaked() {
    sweep_each(
        &format!("{COMPUTATIONS} -- {} stages WORDS", program("fallbacks.c")),
        [("lose-second-scratch", "leaked"), ("", "recovered")],
    );
}

#[test]
fn a_cause_shows_its_largest_leak() {
    let workdir = Workdir::new();
    let fallbacks = program("fallbacks.c");
    let ran = workdir
        .sh(&format!(
            "faultsweep {COMPUTATIONS} -- {fallbacks} stages lose-scratch"
        ))
        .exits(1);
    let causes = &workdir.report().0["causes"];
    assert_eq!(each(causes, "verdict"), ["leaked"]);
    assert_eq!(items(&causes[0]["trials"]).len(), 3);
    let spellings = ["3145728", "3,145,728", "3 MiB", "3.0 MiB"];
    assert!(
        spellings.iter().any(|size| ran.stdout.contains(size)),
        "{ran}"
    );
}
