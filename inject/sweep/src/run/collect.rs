//! Gathers the facts of a run that is over.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use faultsweep_inject::observe::request_stack;
use faultsweep_inject::state::{Handling, StackKind, ThreadStack};
use faultsweep_inject::{RawFrame, Snapshot, State};

use super::process::{Tree, procfs};
use super::{frames_of, reports};
use crate::model::{End, Facts, FatalSignal, Throw, UncaughtException};

/// Has the thread that met the fault record where it is. If that has ended, another has to do.
pub(super) fn request_hang_stack(tree: &Tree, state: &State) {
    let Some((pid, thread)) = state.fault_thread() else {
        return;
    };
    let has_stack = state
        .snapshot()
        .stacks
        .iter()
        .any(|stack| stack.kind == StackKind::Hang);
    let running = tree.processes();
    // The youngest process is the one that the others wait for.
    let others = running.last().map(|&pid| (pid, pid));
    let threads = [(pid, thread), (pid, pid)].into_iter().chain(others);
    let mut threads =
        threads.filter(|(pid, _)| running.contains(pid) && procfs::answers_stack_requests(*pid));
    let _ = has_stack || threads.any(|(pid, thread)| request_stack(state, pid, thread));
}

/// Records a run as that of a command, and kills what is left of it.
pub(super) fn facts(
    mut tree: Tree,
    state: &State,
    end: End,
    duration: Duration,
    sanitizer_logs: impl FnOnce() -> String,
) -> Facts {
    let end_us = state.elapsed_us();
    let running = tree.processes();
    if end.is_hang() || end == End::Stopped {
        request_hang_stack(&tree, state);
    }
    // Read before the kill, so that none of our signals is on record.
    let snapshot = state.snapshot();
    let streams =
        [&mut tree.stdout, &mut tree.stderr].map(|stream| std::mem::take(&mut stream.captured));
    let [stdout, stderr] = streams;
    let mut facts = Facts {
        pid: tree.root(),
        duration,
        end_us,
        ..Facts::new(end, stdout, stderr)
    };

    let callers = snapshot.processes.iter().map(|process| process.pid);
    facts.survivors = callers.filter(|pid| running.contains(pid)).collect();
    facts.left_running = running
        .iter()
        .filter_map(|&pid| procfs::program_of(pid))
        .collect();
    let hooked: HashSet<_> = snapshot.hooked.iter().map(|(pid, _)| *pid).collect();
    let unhooked = std::mem::take(&mut tree.programs_seen)
        .into_iter()
        .filter(|(pid, _)| !hooked.contains(pid));
    facts.unhooked = unhooked
        .map(|(_, program)| program)
        .chain(snapshot.unhooked.clone())
        .collect();
    drop(tree);

    facts.sanitizer_log = sanitizer_logs();
    facts.reports = reports::parse(&facts.first.said);
    facts.reports.extend(reports::parse(&facts.sanitizer_log));
    add_stacks(&mut facts, &snapshot);
    Facts { snapshot, ..facts }
}

/// Names the frames of only those stacks that a verdict can rest on, since that is slow.
fn add_stacks(facts: &mut Facts, snapshot: &Snapshot) {
    let of_kind = |kind| {
        snapshot
            .stacks
            .iter()
            .filter(move |stack| stack.kind == kind)
    };
    // A handler that is called only once returns, and the signal then comes again unseen.
    let died_of_it = |stack: &ThreadStack| {
        let mut processes = snapshot
            .processes
            .iter()
            .filter(|process| process.pid == stack.pid);
        processes
            .any(|process| process.status.and_then(|status| status.signal()) == Some(stack.signal))
    };
    let fatal = of_kind(StackKind::Signal)
        .chain(of_kind(StackKind::LaterSignal))
        .filter(|stack| stack.handling != Handling::Returned || died_of_it(stack));
    facts.signals = Vec::from_iter(fatal.map(|stack| FatalSignal {
        pid: stack.pid,
        thread: stack.thread,
        signal: stack.signal,
        handling: stack.handling,
        frames: frames_of(&stack.frames).into(),
    }));
    let exit_of =
        |throw: &ThreadStack| of_kind(StackKind::Exit).find(|exit| exit.thread == throw.thread);
    let is_wanted = |stack: &&ThreadStack| {
        stack.thrown.is_none()
            || stack.frames.iter().any(|frame| frame.python.is_some())
            || exit_of(stack).is_some()
            || facts
                .signals
                .iter()
                .any(|signal| signal.thread == stack.thread)
    };
    facts.throws = Vec::from_iter(of_kind(StackKind::Throw).filter(is_wanted).map(|stack| {
        Throw {
            thread: stack.thread,
            exception: stack.thrown.clone(),
            frames: frames_of(&stack.frames).into(),
            exit_frames: exit_of(stack)
                .map(|exit| frames_of(&exit.frames).into())
                .unwrap_or_default(),
        }
    }));
    facts.exceptions = Vec::from_iter(snapshot.uncaught.iter().map(|uncaught| {
        let traceback = uncaught.exception.meaning().1.frames.iter().cloned();
        UncaughtException {
            pid: uncaught.pid,
            origin: uncaught.origin,
            exception: uncaught.exception.clone(),
            frames: frames_of(&Vec::from_iter(traceback.map(RawFrame::in_python))).into(),
        }
    }));
    if let Some(stack) = of_kind(StackKind::Hang).next() {
        facts.hang_frames = frames_of(&stack.frames).into();
    }
}
