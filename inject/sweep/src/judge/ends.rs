//! How the processes of a run ended, who ended them, and which of those ends the baselines have too.

use std::os::unix::process::ExitStatusExt;

use faultsweep_inject::observe::FATAL_SIGNALS;
use faultsweep_inject::state::{Faulted, Kill, Process, StackKind};

use crate::model::text::mask;
use crate::model::{End, Facts, FatalSignal, Frame, RuntimeReport, RuntimeReportKind};

/// How processes end in a run with no fault. None of it counts against a trial.
#[derive(Default)]
pub(crate) struct BaselineEnds {
    /// The signal that ends the command itself, which only a server can have.
    pub(super) own: Vec<i32>,
    /// Signals that end processes which make hooked calls, and those that end others.
    pub(super) of_callers: Vec<i32>,
    pub(super) of_others: Vec<i32>,
    /// The exit codes of processes that make hooked calls.
    codes: Vec<i32>,
    /// Signals that show only as exit codes.
    pub(super) in_codes: Vec<i32>,
    /// Whether a process ends unseen, as Go's do, so that this is no sign of a signal.
    pub(super) unseen: bool,
    pub(super) signals: Vec<FatalSignal>,
    kills: Vec<(i32, bool)>,
    reports: Vec<RuntimeReport>,
}

pub(super) fn signal_of(process: &Process) -> Option<i32> {
    process.status?.signal()
}

pub(super) fn process_of(run: &Facts, pid: u32) -> Option<&Process> {
    run.snapshot
        .processes
        .iter()
        .find(|process| process.pid == pid)
}

pub(super) fn end_of(run: &Facts, pid: u32) -> Option<End> {
    if pid == run.pid {
        Some(run.end)
    } else {
        process_of(run, pid)?.status.map(End::from)
    }
}

/// The signals that the exit codes of the command, or of a process that makes hooked calls, stand for.
/// By custom a shell or a handler exits with 128 plus the signal.
pub(super) fn signals_in_codes(run: &Facts) -> impl Iterator<Item = (i32, bool)> {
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

pub(super) fn ended_unseen(run: &Facts, process: &Process) -> bool {
    process.watched && process.status.is_none() && !run.survivors.contains(&process.pid)
}

pub(super) fn innermost_own(frames: &[Frame]) -> Option<&Frame> {
    frames.iter().find(|frame| frame.is_own())
}

/// Whether another process of the run sent `process` the signal that ended it.
pub(super) fn was_dismissed(run: &Facts, process: &Process, signal: i32) -> bool {
    // A program that links 0.1.0 does not record its group, so only a signal to its own id is seen.
    let faulted = run
        .snapshot
        .faulted
        .iter()
        .find(|faulted| faulted.pid == process.pid);
    let reaches = |kill: &Kill| {
        faulted.map_or(
            kill.target == process.pid as i32 && !kill.by_timer,
            |faulted| kill.reaches(faulted),
        )
    };
    // A supervisor that asks first and then insists has only its first signal on record.
    let is_it = |kill: &Kill| kill.signal == signal || signal == libc::SIGKILL;
    run.snapshot
        .kills
        .iter()
        .any(|kill| reaches(kill) && kill.sender != process.pid && is_it(kill))
}

impl BaselineEnds {
    pub fn of(baselines: [&Facts; 2]) -> Self {
        let mut baseline = Self::default();
        for run in baselines {
            if let End::Signalled(signal) = run.end {
                baseline.own.push(signal);
            }
            baseline
                .in_codes
                .extend(signals_in_codes(run).map(|(signal, _)| signal));
            baseline.signals.extend(run.signals.iter().cloned());
            baseline.kills.extend(
                run.snapshot
                    .kills
                    .iter()
                    .map(|kill| (kill.signal, kill.by_timer)),
            );
            baseline.reports.extend(run.reports.iter().cloned());
            for process in &run.snapshot.processes {
                let signals = if process.watched {
                    &mut baseline.of_callers
                } else {
                    &mut baseline.of_others
                };
                signals.extend(signal_of(process));
                baseline
                    .codes
                    .extend(process.status.and_then(|status| status.code()));
                baseline.unseen |= ended_unseen(run, process);
            }
        }
        baseline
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
            let is_same = |baseline: &RuntimeReport| match (baseline.kind, report.kind) {
                (RuntimeReportKind::HostLeak(baseline), RuntimeReportKind::HostLeak(bytes)) => {
                    bytes <= baseline
                }
                _ => {
                    mask(&baseline.message) == mask(&report.message)
                        && innermost_own(&baseline.frames) == innermost_own(&report.frames)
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
            gave_up && was_running && (kill.by_timer || kill.sender != process.pid)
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
}
