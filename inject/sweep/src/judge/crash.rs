//! Finds a crash, whatever was printed first and whatever a handler or a wrapper returned.

use std::os::unix::process::ExitStatusExt;

use faultsweep_classifier::{Class, scan_text};
use faultsweep_inject::observe::FATAL_SIGNALS;
use faultsweep_inject::state::{Handling, Process};

use super::ends::{
    BaselineEnds, end_of, ended_unseen, innermost_own, process_of, signal_of, signals_in_codes,
    was_dismissed,
};
use crate::model::{
    Crash, End, Facts, FatalSignal, Frame, Language, RuntimeReport, RuntimeReportKind, Stack,
};

/// Functions of the C++ runtime that are on the stack when an exception ends a process.
const THROWING: [&str; 6] = [
    "__cxa_throw",
    "__cxa_rethrow",
    "std::rethrow_exception",
    "__gxx_personality_v0",
    "__cxa_call_terminate",
    "__clang_call_terminate",
];

/// A crash, and what is known of it.
pub(super) struct CrashEvidence {
    pub crash: Crash,
    pub signal: Option<i32>,
    /// Whether it was another process than the command's own.
    pub in_worker: bool,
    pub frames: Stack,
    pub throw_frames: Stack,
    /// The runtime's own line about it.
    pub message: Option<String>,
}

impl CrashEvidence {
    pub fn new(crash: Crash, in_worker: bool) -> Self {
        let signal = match crash {
            Crash::Signal(signal) | Crash::HandledSignal(signal, _) => Some(signal),
            _ => None,
        };
        Self {
            crash,
            signal,
            in_worker,
            frames: Stack::default(),
            throw_frames: Stack::default(),
            message: None,
        }
    }

    fn reported(crash: Crash, in_worker: bool, report: &RuntimeReport) -> Self {
        Self {
            frames: report.frames.clone(),
            message: Some(report.message.clone()),
            ..Self::new(crash, in_worker)
        }
    }
}

impl BaselineEnds {
    /// `novel` is what the run printed and no baseline did.
    pub(super) fn crash_evidence(
        &self,
        run: &Facts,
        injected: &[Class],
        novel: &str,
        exit_only: bool,
    ) -> Option<CrashEvidence> {
        let by_signal = self
            .recorded_signal(run, novel)
            .or_else(|| self.wait_status(run))
            .or_else(|| handled_terminate(run));
        let reported = self
            .new_reports(run)
            .find_map(|report| reported_crash(run, report, injected, novel, exit_only));
        let panicked = run.panic.as_ref().map(|message| CrashEvidence {
            frames: panic_frames(run).unwrap_or_default(),
            message: Some(message.clone()),
            ..CrashEvidence::new(Crash::Panic(None), false)
        });
        match (reported, by_signal) {
            // A runtime's report says what the signal was about.
            (Some(reported), Some(by_signal)) => Some(CrashEvidence {
                signal: by_signal.signal,
                in_worker: by_signal.in_worker,
                frames: if innermost_own(&reported.frames).is_some() {
                    reported.frames
                } else {
                    by_signal.frames
                },
                ..reported
            }),
            (reported, by_signal) => by_signal.or(panicked).or(reported),
        }
    }

    /// A crash that the process itself recorded.
    fn recorded_signal(&self, run: &Facts, novel: &str) -> Option<CrashEvidence> {
        let met_fault =
            |signal: &FatalSignal| process_of(run, signal.pid).is_some_and(|process| process.fired);
        let is_in_baseline = |signal: &FatalSignal| {
            let place = |signal: &'_ FatalSignal| innermost_own(&signal.frames).cloned();
            self.signals.iter().any(|baseline| {
                baseline.signal == signal.signal
                    && (!met_fault(signal) || place(baseline) == place(signal))
            })
        };
        // A handler that jumps back into a program which then succeeds was probing, as for an instruction set.
        let is_fatal = |signal: &FatalSignal| {
            let left_by_system_call = |process: &Process| {
                process.watched
                    && !process.exit_noted
                    && process.status.is_some_and(|status| status.code().is_some())
            };
            signal.handling != Handling::Entered
                || run.answers().any(|answer| answer.failed)
                || process_of(run, signal.pid).is_some_and(left_by_system_call)
        };
        let signals = run
            .signals
            .iter()
            .filter(|signal| is_fatal(signal) && !is_in_baseline(signal));
        let signal = signals
            .min_by_key(|signal| (!met_fault(signal), signal.handling != Handling::Ended))?;

        let mut crash_evidence = CrashEvidence::new(
            match end_of(run, signal.pid) {
                Some(End::Signalled(last)) if FATAL_SIGNALS.contains(&last) => Crash::Signal(last),
                None if signal.handling == Handling::Ended => Crash::Signal(signal.signal),
                end => Crash::HandledSignal(signal.signal, end.and_then(End::code)),
            },
            signal.pid != run.pid,
        );
        crash_evidence.frames = signal.frames.clone();
        let has = |name: &str| {
            signal
                .frames
                .iter()
                .any(|frame| frame.symbol.as_deref() == Some(name))
        };
        let throw = run
            .throws
            .iter()
            .find(|throw| throw.thread == signal.thread);
        let exception = throw.and_then(|throw| throw.exception.clone());
        // `std::terminate` is also called for a thread that was not joined.
        let terminates = has("std::terminate")
            && exception.is_some()
            && !novel.contains("without an active exception");
        if terminates || THROWING.into_iter().any(has) {
            crash_evidence.throw_frames =
                throw.map(|throw| throw.frames.clone()).unwrap_or_default();
            let printed = || {
                Some(
                    novel
                        .split_once("throwing an instance of '")?
                        .1
                        .split_once('\'')?
                        .0
                        .to_owned(),
                )
            };
            crash_evidence.crash = Crash::Exception(exception.or_else(printed));
        }
        Some(crash_evidence)
    }

    /// A crash that only a parent saw, as in a process without hooks or by a signal that cannot be caught.
    fn wait_status(&self, run: &Facts) -> Option<CrashEvidence> {
        let ours = |signal| run.stopped && [libc::SIGTERM, libc::SIGKILL].contains(&signal);
        if let End::Signalled(signal) = run.end
            && !ours(signal)
            && !(run.stopped && self.own.contains(&signal))
        {
            return Some(CrashEvidence::new(Crash::Signal(signal), false));
        }
        let processes = || run.snapshot.processes.iter();
        let fatal = |process: &Process| {
            let signal = signal_of(process)
                .filter(|&signal| !ours(signal) && !was_dismissed(run, process, signal))?;
            let baseline = if process.watched {
                &self.of_callers
            } else {
                &self.of_others
            };
            ((process.fired || FATAL_SIGNALS.contains(&signal)) && !baseline.contains(&signal))
                .then_some(signal)
        };
        if let Some(signal) = processes().find_map(fatal) {
            return Some(CrashEvidence::new(Crash::Signal(signal), true));
        }
        let vanished = |process: &Process| {
            process.fired
                && ended_unseen(run, process)
                && !was_dismissed(run, process, libc::SIGKILL)
        };
        if !self.unseen && !run.stopped && processes().any(vanished) {
            return Some(CrashEvidence::new(Crash::Vanished, true));
        }
        let (signal, in_worker) =
            signals_in_codes(run).find(|(signal, _)| !self.in_codes.contains(signal))?;
        Some(CrashEvidence::new(
            Crash::HandledSignal(signal, Some(128 + signal)),
            in_worker,
        ))
    }
}

/// A C++ exception that shows a programming error, and that only `std::set_terminate`'s handler saw.
fn handled_terminate(run: &Facts) -> Option<CrashEvidence> {
    const BUGS: [&str; 7] = [
        "out_of_range",
        "logic_error",
        "bad_cast",
        "bad_any_cast",
        "bad_function_call",
        "bad_optional_access",
        "bad_variant_access",
    ];
    let is_terminate = |frame: &Frame| {
        frame
            .symbol
            .as_deref()
            .is_some_and(|name| name == "std::terminate" || THROWING.contains(&name))
    };
    let is_bug =
        |name: &str| name.starts_with("std::") && BUGS.iter().any(|bug| name.ends_with(bug));
    let mut uncaught = run
        .throws
        .iter()
        .filter(|throw| throw.exit_frames.iter().any(is_terminate));
    let throw = uncaught.find(|throw| throw.exception.as_deref().is_some_and(is_bug))?;
    let from_terminate = throw
        .exit_frames
        .iter()
        .skip_while(|frame| !is_terminate(frame));
    Some(CrashEvidence {
        frames: Vec::from_iter(from_terminate.cloned()).into(),
        throw_frames: throw.frames.clone(),
        ..CrashEvidence::new(Crash::Exception(throw.exception.clone()), false)
    })
}

/// Where the first Rust panic after the fault began.
fn panic_frames(run: &Facts) -> Option<Stack> {
    run.throws
        .iter()
        .find(|throw| throw.exception.is_none())
        .map(|throw| throw.frames.clone())
}

/// The crash that a runtime's report shows, if it shows one.
fn reported_crash(
    run: &Facts,
    report: &RuntimeReport,
    injected: &[Class],
    novel: &str,
    exit_only: bool,
) -> Option<CrashEvidence> {
    let in_worker = run.stopped;
    match report.kind {
        RuntimeReportKind::Sanitizer => Some(CrashEvidence::reported(
            Crash::Sanitizer(report.name.clone()),
            in_worker,
            report,
        )),
        RuntimeReportKind::Exception { is_bug: true, .. } => {
            // Any exception's line reads as `failed`, so only a more exact class can be named.
            let names_cause = |line: &String| {
                Some(scan_text(line).class())
                    .filter(|&class| class != Class::Failed)
                    .is_some_and(|class| injected.contains(&class))
            };
            let crash = Crash::Exception(Some(report.name.clone()));
            (!report
                .chain
                .iter()
                .chain([&report.message])
                .any(names_cause))
            .then(|| CrashEvidence::reported(crash, in_worker, report))
        }
        RuntimeReportKind::Panic {
            language,
            exit_code,
        } => {
            let own = run.end == End::Exited(exit_code);
            let mut fired = run
                .snapshot
                .processes
                .iter()
                .filter(|process| process.fired && !run.survivors.contains(&process.pid));
            // Where no parent of ours saw the exit code, the text has to do.
            let of_worker = fired.any(|process| {
                process.status.is_none_or(|status| {
                    status.code() == Some(exit_code) || status.signal() == Some(libc::SIGABRT)
                })
            });
            let caught_by_test_runner = exit_only
                && ["test result: FAILED", "--- FAIL:"]
                    .iter()
                    .any(|sign| novel.contains(sign));
            let mut crash_evidence =
                CrashEvidence::reported(Crash::Panic(Some(language)), !own, report);
            if language == Language::Rust {
                crash_evidence.frames = panic_frames(run).unwrap_or(crash_evidence.frames);
            }
            ((own || of_worker) && !caught_by_test_runner).then_some(crash_evidence)
        }
        RuntimeReportKind::Exception { .. } | RuntimeReportKind::HostLeak(_) => None,
    }
}

/// Whether a program that so ended, with these last words, chose to stop because memory had run out.
/// Rust's runtime does.
pub(super) fn is_deliberate(crash: &Crash, last_words: &str) -> bool {
    matches!(
        crash,
        Crash::Signal(libc::SIGABRT) | Crash::Panic(Some(Language::Go))
    ) && scan_text(last_words).class() == Class::OutOfMemory
}
