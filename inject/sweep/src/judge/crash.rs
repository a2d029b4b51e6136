//! Finds a crash, whatever was printed first and whatever a handler or a wrapper returned.

use std::os::unix::process::ExitStatusExt;

use faultsweep_classifier::{Class, scan_text};
use faultsweep_inject::observe::FATAL_SIGNALS;
use faultsweep_inject::state::{Faulted, Handling, Kill, Process, StackKind};

use crate::model::text::mask;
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
pub(super) struct Death {
    pub crash: Crash,
    pub signal: Option<i32>,
    /// Whether it was another process than the command's own.
    pub in_worker: bool,
    pub frames: Stack,
    pub throw_frames: Stack,
    /// The runtime's own line about it.
    pub message: Option<String>,
}

impl Death {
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

/// How processes end in a run with no fault. None of it counts against a trial.
#[derive(Default)]
pub(crate) struct BaselineEnds {
    /// The signal that ends the command itself, which only a server can have.
    own: Vec<i32>,
    /// Signals that end processes which make hooked calls, and those that end others.
    of_callers: Vec<i32>,
    of_others: Vec<i32>,
    /// The exit codes of processes that make hooked calls.
    codes: Vec<i32>,
    /// Signals that show only as exit codes.
    in_codes: Vec<i32>,
    /// Whether a process ends unseen, as Go's do, so that this is no sign of a signal.
    unseen: bool,
    signals: Vec<FatalSignal>,
    kills: Vec<(i32, bool)>,
    reports: Vec<RuntimeReport>,
}

fn signal_of(process: &Process) -> Option<i32> {
    process.status?.signal()
}

fn process_of(run: &Facts, pid: u32) -> Option<&Process> {
    run.snapshot
        .processes
        .iter()
        .find(|process| process.pid == pid)
}

fn end_of(run: &Facts, pid: u32) -> Option<End> {
    if pid == run.pid {
        Some(run.end)
    } else {
        process_of(run, pid)?.status.map(End::from)
    }
}

/// The signals that the exit codes of the command, or of a process that makes hooked calls, stand for.
/// By custom a shell or a handler exits with 128 plus the signal.
fn signals_in_codes(run: &Facts) -> impl Iterator<Item = (i32, bool)> {
    let callers = run
        .snapshot
        .processes
        .iter()
        .filter(|process| process.watched);
    let of_callers = callers.filter_map(|process| Some((process.status?.code()?, true)));
    let codes = run
        .end
        .code()
        .map(|code| (code, false))
        .into_iter()
        .chain(of_callers);
    codes
        .map(|(code, in_worker)| (code - 128, in_worker))
        .filter(|(signal, _)| FATAL_SIGNALS.contains(signal))
}

fn ended_unseen(run: &Facts, process: &Process) -> bool {
    process.watched && process.status.is_none() && !run.survivors.contains(&process.pid)
}

fn innermost_own(frames: &[Frame]) -> Option<&Frame> {
    frames.iter().find(|frame| frame.is_own())
}

/// Whether another process of the run sent `process` the signal that ended it.
fn was_dismissed(run: &Facts, process: &Process, signal: i32) -> bool {
    let faulted = run
        .snapshot
        .faulted
        .iter()
        .filter(|faulted| faulted.pid == process.pid);
    let sent = |faulted: &Faulted| {
        // A supervisor that asks first and then insists has only its first signal on record.
        let is_it = |kill: &Kill| kill.signal == signal || signal == libc::SIGKILL;
        run.snapshot
            .kills
            .iter()
            .any(|kill| kill.reaches(faulted) && kill.sender != process.pid && is_it(kill))
    };
    { faulted }.any(sent)
}

impl BaselineEnds {
    pub fn of(baselines: [&Facts; 2]) -> Self {
        let mut usual = Self::default();
        for run in baselines {
            if let End::Signalled(signal) = run.end {
                usual.own.push(signal);
            }
            usual
                .in_codes
                .extend(signals_in_codes(run).map(|(signal, _)| signal));
            usual.signals.extend(run.signals.iter().cloned());
            usual.kills.extend(
                run.snapshot
                    .kills
                    .iter()
                    .map(|kill| (kill.signal, kill.by_timer)),
            );
            usual.reports.extend(run.reports.iter().cloned());
            for process in &run.snapshot.processes {
                let signals = if process.watched {
                    &mut usual.of_callers
                } else {
                    &mut usual.of_others
                };
                signals.extend(signal_of(process));
                usual
                    .codes
                    .extend(process.status.and_then(|status| status.code()));
                usual.unseen |= ended_unseen(run, process);
            }
        }
        usual
    }

    /// Whether `process` failed or was cut short as no baseline's did, and took its memory with it.
    pub(super) fn cut_short(&self, run: &Facts, process: &Process) -> bool {
        let code = process.status.and_then(|status| status.code());
        signal_of(process).is_some_and(|signal| !self.of_callers.contains(&signal))
            || code.is_some_and(|code| code != 0 && !self.codes.contains(&code))
            || (!self.unseen && ended_unseen(run, process))
    }

    /// The reports of runtimes and sanitizers that no baseline has.
    pub(super) fn new_reports<'a>(
        &'a self,
        run: &'a Facts,
    ) -> impl Iterator<Item = &'a RuntimeReport> {
        run.reports.iter().filter(|report| {
            let is_same = |usual: &RuntimeReport| match (usual.kind, report.kind) {
                (RuntimeReportKind::HostLeak(usual), RuntimeReportKind::HostLeak(bytes)) => {
                    bytes <= usual
                }
                _ => {
                    mask(&usual.message) == mask(&report.message)
                        && innermost_own(&usual.frames) == innermost_own(&report.frames)
                }
            };
            !self.reports.iter().any(is_same)
        })
    }

    /// The signal with which one of the run's own processes ended a wait for the one that met the fault.
    ///
    /// A supervisor that ends a worker straight after the fault is acting on the worker's report. One
    /// that does so later, and then succeeds, has cleaned up after its fallback.
    pub(super) fn watchdog_signal(&self, run: &Facts) -> Option<i32> {
        let ended_a_wait = |kill: &Kill, process: &Faulted| {
            let has_stack = run
                .snapshot
                .stacks
                .iter()
                .any(|stack| stack.kind == StackKind::Hang);
            let was_running =
                has_stack || end_of(run, process.pid) == Some(End::Signalled(kill.signal));
            let cleans_up = kill.sender == process.parent && !run.first.failed;
            let gave_up = kill.by_timer
                || (kill.reaches(process) && kill.is_overdue_for(process) && !cleans_up);
            gave_up && was_running && kill.sender != process.pid
        };
        let mut kills = run
            .snapshot
            .kills
            .iter()
            .filter(|kill| !self.kills.contains(&(kill.signal, kill.by_timer)));
        let kill = kills.find(|kill| {
            run.snapshot
                .faulted
                .iter()
                .any(|process| ended_a_wait(kill, process))
        })?;
        Some(kill.signal)
    }

    /// `novel` is what the run printed and no baseline did.
    pub(super) fn death(
        &self,
        run: &Facts,
        injected: &[Class],
        novel: &str,
        exit_only: bool,
    ) -> Option<Death> {
        let by_signal = self
            .recorded_signal(run, novel)
            .or_else(|| self.wait_status(run));
        let reported = self
            .new_reports(run)
            .find_map(|report| reported_death(run, report, injected, novel, exit_only));
        let panicked = run.panic.as_ref().map(|message| Death {
            frames: panic_frames(run).unwrap_or_default(),
            message: Some(message.clone()),
            ..Death::new(Crash::Panic(None), false)
        });
        match (reported, by_signal) {
            // A runtime's report says what the signal was about.
            (Some(reported), Some(by_signal)) => Some(Death {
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
    fn recorded_signal(&self, run: &Facts, novel: &str) -> Option<Death> {
        let met_fault =
            |signal: &FatalSignal| process_of(run, signal.pid).is_some_and(|process| process.fired);
        let is_usual = |signal: &FatalSignal| {
            let place = |signal: &'_ FatalSignal| innermost_own(&signal.frames).cloned();
            self.signals.iter().any(|usual| {
                usual.signal == signal.signal
                    && (!met_fault(signal) || place(usual) == place(signal))
            })
        };
        // A handler that jumps back into a program which then succeeds was probing, as for an instruction set.
        let is_fatal = |signal: &FatalSignal| {
            signal.handling != Handling::Entered || run.answers().any(|answer| answer.failed)
        };
        let signals = run
            .signals
            .iter()
            .filter(|signal| is_fatal(signal) && !is_usual(signal));
        let signal = signals
            .min_by_key(|signal| (!met_fault(signal), signal.handling != Handling::Ended))?;

        let mut death = Death::new(
            match end_of(run, signal.pid) {
                Some(End::Signalled(last)) if FATAL_SIGNALS.contains(&last) => Crash::Signal(last),
                None if signal.handling == Handling::Ended => Crash::Signal(signal.signal),
                end => Crash::HandledSignal(signal.signal, end.and_then(End::code)),
            },
            signal.pid != run.pid,
        );
        death.frames = signal.frames.clone();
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
            death.throw_frames = throw.map(|throw| throw.frames.clone()).unwrap_or_default();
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
            death.crash = Crash::Exception(exception.or_else(printed));
        }
        Some(death)
    }

    /// A crash that only a parent saw, as in a process without hooks or by a signal that cannot be caught.
    fn wait_status(&self, run: &Facts) -> Option<Death> {
        let ours = |signal| run.stopped && [libc::SIGTERM, libc::SIGKILL].contains(&signal);
        if let End::Signalled(signal) = run.end
            && !ours(signal)
            && !(run.stopped && self.own.contains(&signal))
        {
            return Some(Death::new(Crash::Signal(signal), false));
        }
        let processes = || run.snapshot.processes.iter();
        let fatal = |process: &Process| {
            let signal = signal_of(process)
                .filter(|&signal| !ours(signal) && !was_dismissed(run, process, signal))?;
            let usual = if process.watched {
                &self.of_callers
            } else {
                &self.of_others
            };
            ((process.fired || FATAL_SIGNALS.contains(&signal)) && !usual.contains(&signal))
                .then_some(signal)
        };
        if let Some(signal) = processes().find_map(fatal) {
            return Some(Death::new(Crash::Signal(signal), true));
        }
        let vanished = |process: &Process| {
            process.fired
                && ended_unseen(run, process)
                && !was_dismissed(run, process, libc::SIGKILL)
        };
        if !self.unseen && !run.stopped && processes().any(vanished) {
            return Some(Death::new(Crash::Vanished, true));
        }
        let (signal, in_worker) =
            signals_in_codes(run).find(|(signal, _)| !self.in_codes.contains(signal))?;
        Some(Death::new(
            Crash::HandledSignal(signal, Some(128 + signal)),
            in_worker,
        ))
    }
}

/// Where the first Rust panic after the fault began.
fn panic_frames(run: &Facts) -> Option<Stack> {
    run.throws
        .iter()
        .find(|throw| throw.exception.is_none())
        .map(|throw| throw.frames.clone())
}

/// The crash that a runtime's report shows, if it shows one.
fn reported_death(
    run: &Facts,
    report: &RuntimeReport,
    injected: &[Class],
    novel: &str,
    exit_only: bool,
) -> Option<Death> {
    let in_worker = run.stopped;
    match report.kind {
        RuntimeReportKind::Sanitizer => Some(Death::reported(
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
            .then(|| Death::reported(crash, in_worker, report))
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
            let mut death = Death::reported(Crash::Panic(Some(language)), !own, report);
            if language == Language::Rust {
                death.frames = panic_frames(run).unwrap_or(death.frames);
            }
            ((own || of_worker) && !caught_by_test_runner).then_some(death)
        }
        RuntimeReportKind::Exception { .. } | RuntimeReportKind::HostLeak(_) => None,
    }
}
