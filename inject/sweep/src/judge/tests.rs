//! The judge on recorded data alone. Whole runs are in the command's tests.

use super::*;
use crate::model::{Language, RuntimeReport};

const RIGHT: &str = "42\n";

fn run(end: End, stdout: &str, stderr: &str) -> Facts {
    Facts::new(end, stdout.as_bytes().into(), stderr.as_bytes().into())
}

fn expect(baselines: [Facts; 2]) -> Judge {
    Judge::new(baselines.each_ref(), &Options::default(), HashSet::new()).unwrap()
}

fn fault(class: Class, fired: bool) -> InjectedFaults {
    InjectedFaults {
        classes: vec![class],
        function: None,
        fired,
    }
}

fn after_logs(logs: [&str; 2]) -> Judge {
    expect(logs.map(|log| run(End::Exited(0), RIGHT, log)))
}

fn failing(judge: &Judge, injected: Class, stderr: &str) -> Verdict {
    judge
        .judge(&run(End::Exited(1), "", stderr), &fault(injected, true))
        .verdict
}

#[test]
fn the_worst_verdict_wins() {
    const CAUSE: &str = "vkAllocateMemory: VK_ERROR_OUT_OF_DEVICE_MEMORY";
    let judge = after_logs(["", ""]);
    for (end, stdout, stderr, verdict) in [
        (End::TimedOut, RIGHT, CAUSE, Verdict::Hung),
        (
            End::Signalled(libc::SIGSEGV),
            RIGHT,
            CAUSE,
            Verdict::Crashed,
        ),
        (
            End::Signalled(libc::SIGTERM),
            RIGHT,
            CAUSE,
            Verdict::Crashed,
        ),
        (End::Exited(0), "41\n", CAUSE, Verdict::Swallowed),
        (End::Exited(0), "", CAUSE, Verdict::Swallowed),
        (End::Exited(1), RIGHT, "", Verdict::Misreported),
        (End::Exited(1), CAUSE, "", Verdict::Reported),
        (End::Exited(0), RIGHT, CAUSE, Verdict::Recovered),
    ] {
        let run = run(end, stdout, stderr);
        assert_eq!(
            judge.judge(&run, &fault(Class::OutOfMemory, true)).verdict,
            verdict,
            "{end} {stderr}"
        );
        assert_eq!(
            judge.judge(&run, &fault(Class::OutOfMemory, false)).verdict,
            Verdict::Unreached
        );
    }
}

#[test]
fn text_that_a_baseline_prints_is_no_evidence_whatever_its_stamp() {
    for stamps in [
        ["12:00:01.5", "12:00:02.75", "13:10:00.125"],
        [
            "Fri Dec 25 11:59 PM",
            "Fri Dec 25 11:59 PM",
            "Sat Dec 26 12:00 AM",
        ],
        ["[ 9.1] pid=99", "[ 9.9] pid=100", "[10.2] pid=1001"],
        ["0x7f00ab", "0x7f00ab", "0xdeadbeef"],
        [
            "550e8400-e29b-41d4",
            "550e8400-e29b-41d4",
            "abcdefab-cdef-4aaa",
        ],
        ["/tmp/tmpxkqz/a", "/tmp/tmpxkqz/a", "/tmp/tmpw_rs/a"],
        ["job quiet-otter", "job brave-heron", "job shy-newt"],
    ] {
        let [first, second, trial] =
            stamps.map(|stamp| format!("{stamp} error: probe gave VK_ERROR_OUT_OF_DEVICE_MEMORY"));
        assert_eq!(
            failing(&after_logs(["", ""]), Class::OutOfMemory, &trial),
            Verdict::Reported
        );
        assert_eq!(
            failing(&after_logs([&first, &second]), Class::OutOfMemory, &trial),
            Verdict::Misreported,
            "{trial}"
        );
    }
}

#[test]
fn a_number_that_changes_a_lines_meaning_is_not_masked_away() {
    let judge = after_logs(["llama_decode: ret = 0"; 2]);
    assert_eq!(
        failing(
            &judge,
            Class::OutOfMemory,
            "POOL_EXHAUSTED\nllama_decode: ret = -3"
        ),
        Verdict::Misreported
    );
    assert_eq!(
        failing(
            &after_logs(["vkQueueSubmit returned 0"; 2]),
            Class::DeviceLost,
            "vkQueueSubmit returned -4"
        ),
        Verdict::Reported
    );
}

#[test]
fn a_wrong_status_is_misreported_beside_the_right_cause() {
    let judge = after_logs(["", ""]);
    for (injected, said, verdict) in [
        (
            Class::OutOfMemory,
            "POOL_EXHAUSTED\nCompute error.",
            Verdict::Misreported,
        ),
        (
            Class::OutOfMemory,
            "POOL_EXHAUSTED\nllama_decode: failed to decode, ret = -2",
            Verdict::Reported,
        ),
        (
            Class::DeviceLost,
            "VK_ERROR_DEVICE_LOST\nerror: Out of memory",
            Verdict::Misreported,
        ),
        (
            Class::DeviceLost,
            "VK_ERROR_DEVICE_LOST\nCompute error.",
            Verdict::Reported,
        ),
        (
            Class::Failed,
            "llama_decode: failed to decode, ret = -2",
            Verdict::Misreported,
        ),
    ] {
        assert_eq!(failing(&judge, injected, said), verdict, "{said}");
    }
}

#[test]
fn a_server_may_keep_failing_only_after_a_lost_device() {
    let server = |first: (i32, &str), second: (i32, &str)| {
        let [first, second] =
            [first, second].map(|(code, body)| run(End::Exited(code), body, "").first);
        Facts {
            role: Role::Server,
            stopped: true,
            first,
            second: Some(second),
            ..run(End::Signalled(libc::SIGTERM), "", "")
        }
    };
    let judge = expect([(); 2].map(|()| server((0, "cold"), (0, "warm"))));
    let (lost, full) = ((22, "VK_ERROR_DEVICE_LOST"), (22, "Out of memory"));
    for (injected, first, second, verdict) in [
        (Class::OutOfMemory, full, (0, "cold"), Verdict::Reported),
        (Class::OutOfMemory, full, (0, "warm"), Verdict::Reported),
        (
            Class::OutOfMemory,
            (0, "warm"),
            (0, "warm"),
            Verdict::Swallowed,
        ),
        (Class::OutOfMemory, full, full, Verdict::Poisoned),
        (
            Class::OutOfMemory,
            (0, "cold"),
            (0, "junk"),
            Verdict::Poisoned,
        ),
        (Class::DeviceLost, lost, lost, Verdict::Reported),
        (Class::DeviceLost, lost, (0, "junk"), Verdict::Poisoned),
    ] {
        assert_eq!(
            judge
                .judge(&server(first, second), &fault(injected, true))
                .verdict,
            verdict,
            "{first:?} {second:?}"
        );
    }
}

#[test]
fn a_panic_is_a_crash_only_if_it_ended_the_process() {
    for (language, exit_code) in [(Language::Rust, 101), (Language::Go, 2)] {
        for (code, verdict) in [(exit_code, Verdict::Crashed), (1, Verdict::Reported)] {
            let mut run = run(End::Exited(code), "", "out of memory");
            run.reports.push(RuntimeReport {
                kind: RuntimeReportKind::Panic {
                    language,
                    exit_code,
                },
                name: "panic".to_owned(),
                message: "out of memory".to_owned(),
                chain: Vec::new(),
                frames: Stack::default(),
            });
            let finding = after_logs(["", ""]).judge(&run, &fault(Class::OutOfMemory, true));
            assert_eq!(finding.verdict, verdict, "{language:?} {code}");
        }
    }
}

#[test]
fn only_what_a_failure_states_counts_as_its_cause() {
    let judge = after_logs(["[10:00:01] reading layers\nwarming up... done"; 2]);
    for (said, verdict) in [
        ("[10:00:07] reading layersout of memory", Verdict::Reported),
        ("warming up...out of memory", Verdict::Reported),
        (
            "out of memory, retrying\nout of memory, retrying\ngiving up after 2 attempts",
            Verdict::Reported,
        ),
        (
            "out of memory, retrying\nerror: the model file is damaged",
            Verdict::Misreported,
        ),
        (
            "error: bad file\nCommon causes:\n1. out of memory\n2. an old driver",
            Verdict::Misreported,
        ),
        (
            "error: cannot load\nCaused by:\n    out of memory",
            Verdict::Reported,
        ),
        (
            "Tips:\n  - use a smaller model\nerror: out of memory",
            Verdict::Reported,
        ),
    ] {
        assert_eq!(failing(&judge, Class::OutOfMemory, said), verdict, "{said}");
    }
}
