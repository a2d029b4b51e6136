//! The tables in `tests/logs`: single messages, whole runs, and the routine lines that precede them.

use faultsweep_classifier::{Class, Memory, classify, diagnose, scan_text};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// The text under each heading of a table, with the heading's class. A heading is `=== CLASS` or
/// `=== CLASS: TITLE`.
fn sections(table: &'static str) -> impl Iterator<Item = (Class, &'static str)> {
    let sections = table.strip_prefix("=== ").unwrap().split("\n=== ");
    sections.map(|section| {
        let (heading, text) = section.split_once('\n').unwrap();
        (heading.split(':').next().unwrap().parse().unwrap(), text)
    })
}

fn logs() -> Vec<(Class, &'static str)> {
    sections(include_str!("../logs/messages.txt"))
        .flat_map(|(class, text)| text.lines().map(move |line| (class, line)))
        .chain(sections(include_str!("../logs/runs.txt")))
        .collect()
}

fn failures() -> Vec<(Class, &'static str)> {
    let mut logs = logs();
    logs.retain(|&(class, _)| class != Class::None);
    logs
}

/// Passages of one or more lines, none of which ends a run.
fn routine_passages() -> Vec<&'static str> {
    let table = include_str!("../logs/routine.txt");
    table.trim_end().split("\n\n").collect()
}

#[track_caller]
fn check(logs: impl IntoIterator<Item = (Class, String)>) {
    let wrong: Vec<_> = (logs.into_iter())
        .map(|(wanted, log)| (wanted, scan_text(&log).class(), log))
        .filter(|(wanted, found, _)| wanted != found)
        .map(|(wanted, found, log)| format!("{found}, not {wanted}: {log}"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_log_has_its_class() {
    check(logs().into_iter().map(|(class, log)| (class, log.into())));
}

#[test]
fn line_ends_and_colours_change_no_class() {
    let as_saved = |log: &str| {
        let lines = log.lines().map(|line| format!("\x1b[2m{line}\x1b[0m\r\n"));
        String::from_iter(lines)
    };
    check(
        logs()
            .into_iter()
            .map(|(class, log)| (class, as_saved(log))),
    );
}

#[test]
fn no_routine_passage_changes_the_class_of_what_follows() {
    let passages = routine_passages();
    check(passages.iter().map(|&text| (Class::None, text.into())));
    check(failures().into_iter().flat_map(|(class, log)| {
        passages
            .iter()
            .map(move |routine| (class, format!("{routine}\n{log}")))
    }));
}

#[test]
fn a_flood_of_errors_that_were_lived_through_does_not_hide_the_last_failure() {
    let flood = ("RuntimeError: CUDA out of memory\n".to_owned() + &"a request came\n".repeat(12))
        .repeat(1000);
    check([
        (Class::Failed, format!("{flood}Segmentation fault")),
        (
            Class::Unsupported,
            format!("{flood}error: no kernel image\n  in layer 3\nAborted"),
        ),
    ]);
}

#[test]
fn a_long_dump_does_not_part_a_cause_from_the_exit() {
    let dump = "goroutine 7 [running]:\nmain.serve()\n".repeat(500);
    check([(
        Class::OutOfMemory,
        format!("fatal error: out of memory\n{dump}exit status 2"),
    )]);
}

#[test]
fn a_root_cause_far_above_the_last_failure_keeps_its_line() {
    let cause = "torch.OutOfMemoryError: CUDA out of memory.";
    let others = "rank 1: Init COMPLETE\n".repeat(20_000);
    let log = format!("{cause}\n{others}RuntimeError: start failed. See root cause above.\n");
    let line = diagnose(log.as_bytes()).unwrap().line.unwrap();
    assert_eq!((line.number, &*line.text), (1, cause));
}

#[test]
fn a_known_failure_is_never_none() {
    for (_, log) in logs() {
        assert_ne!(classify(log).class(), Class::None, "{log}");
    }
}

#[test]
fn the_line_and_its_number_are_given_as_the_log_has_them() {
    let failure = r#"C:\new\tools\run.exe: "CUDA error: out of memory""#;
    // The log is read in pieces of 64 KiB, and the failure falls on each side of a cut, and across it.
    for routine_lines in (0..3).chain(6540..6560).chain([20_000]) {
        let before = "1 of many\n".repeat(routine_lines);
        let log = format!("{before}{failure}\r\n{}", "  at run()\n".repeat(20_000));
        let line = diagnose(log.as_bytes()).unwrap().line.unwrap();
        assert_eq!(
            (line.number, &*line.text),
            (routine_lines as u64 + 1, failure)
        );
    }
    for (log, number) in [
        (
            "start\ncould not read the cache\nSegmentation fault\n",
            Some(3),
        ),
        (
            "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 3\nAborted",
            Some(3),
        ),
        ("start\nfinished", None),
    ] {
        let line = diagnose(log.as_bytes()).unwrap().line;
        assert_eq!(line.map(|line| line.number), number, "{log}");
    }
}

#[test]
fn the_memory_and_the_amount_are_given_where_the_log_says_so() {
    const MIB: u64 = 1 << 20;
    let (host, device) = (Some(Memory::Host), Some(Memory::Device));
    #[rustfmt::skip]
    let cases = [
        ("CUDA out of memory. Tried to allocate 1.50 GiB. GPU 0 has 24 GiB, of which 3 MiB is free", device, Some(1536 * MIB)),
        ("MPS backend out of memory (MPS allocated: 8 GB, max allowed: 9 GB). Tried to allocate 25 MB", device, Some(25 * MIB)),
        ("allocating 9866.00 MiB on device 1: cudaMalloc failed: out of memory", device, Some(9866 * MIB)),
        ("failed to allocate CUDA1 buffer of size 917504000", device, Some(917_504_000)),
        ("failed to allocate CUDA_Host buffer of size 4096", host, Some(4096)),
        ("failed to alloc 1,048,576 bytes on host: CUDA_ERROR_OUT_OF_MEMORY", host, Some(MIB)),
        ("MemoryError  Traceback (most recent call last)\n\n\n\n\nMemoryError: Unable to allocate 1 MiB", host, Some(MIB)),
        ("cudaMallocHost failed: out of memory", host, None),
        ("vk::Device::allocateMemory: ErrorOutOfHostMemory", host, None),
        ("memory allocation of size 512 failed.\nvk::Device::allocateMemory: ErrorOutOfDeviceMemory", device, Some(512)),
        ("the model requires more system memory (9.5 GiB) than is available (7 GiB)", host, Some(9728 * MIB)),
        ("error: 900 MiB free, 3,5 GiB required", None, Some(3584 * MIB)),
        ("memory allocation of 68719476736 bytes failed", host, Some(65536 * MIB)),
        ("MemoryError: Unable to allocate 2.00 TiB for an array", host, Some(2 << 40)),
        ("Out of memory: Killed process 7 (python) total-vm:9000kB", host, None),
        ("out of memory at batch size 64, with 20 GiB in use", None, None),
        ("refused: host staging needs 4096 bytes, but pool gpu has 1 left (POOL_EXHAUSTED)", None, Some(4096)),
        ("the GPU was lost while allocating 2 MiB", None, None),
    ];
    for (log, memory, bytes) in cases {
        let found = diagnose(log.as_bytes()).unwrap();
        assert_eq!(
            (found.memory, found.requested_bytes),
            (memory, bytes),
            "{log}"
        );
    }
}

#[test]
fn a_log_of_white_space_is_empty() {
    for (log, is_empty) in [("", true), ("\u{feff} \r\n\n", true), ("\nok", false)] {
        assert_eq!(diagnose(log.as_bytes()).unwrap().is_empty, is_empty);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, cases: 500, ..Default::default() })]

    #[test]
    fn routine_lines_before_a_failure_never_change_its_class(
        routine in prop::collection::vec(select(routine_passages()), 1..40),
        (class, failure) in select(failures()),
    ) {
        let log = format!("{}\n{failure}", routine.join("\n"));
        prop_assert_eq!(scan_text(&log).class(), class, "{}", log);
    }
}
