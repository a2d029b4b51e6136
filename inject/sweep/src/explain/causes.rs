//! Groups findings by the edit that would fix them, and ranks the groups.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::blame::{Blame, Outcomes, blame};
use super::trail::StatusLoss;
use crate::model::text::{one_line, signal_name};
use crate::model::{Cause, Frame, Mark, ProblemKind, Report, Site, Trial, Verdict};

/// From this size up, users are likely to see an allocation fail.
const LARGE_BYTES: u64 = 1 << 20;

fn title(members: &[BlamedFinding], location: &Frame) -> String {
    let (trial, site, _) = members[0];
    let others = || members.iter().map(|(_, other, _)| *other);
    let one_target =
        others().all(|other| (&other.function, &other.label) == (&site.function, &site.label));
    let crashed_there =
        trial.verdict == Verdict::Crashed && trial.crash_frames.iter().any(Frame::is_own);
    let one_caller =
        crashed_there && others().all(|other| other.symbols().next() == site.symbols().next());
    let function = location.name();
    let call = if one_target {
        site.target()
    } else {
        let caller = site
            .caller()
            .filter(|caller| caller.symbol != location.symbol && one_caller);
        caller.map_or_else(
            || "a call".to_owned(),
            |caller| format!("a call in {}", caller.name()),
        )
    };
    let loss = StatusLoss::behind(trial, site).map(|loss| loss.words(&function));
    match trial.problem_kind() {
        _ if trial.marks.contains(&Mark::Deliberate) => {
            format!(
                "a deliberate abort, with a clear out-of-memory message, in {function} after {call} fails"
            )
        }
        ProblemKind::UncaughtException if location.is_python() && trial.signal.is_none() => {
            format!(
                "{} in {function} after {} fails",
                one_line(trial.exception.as_deref().unwrap_or("an exception"), 120),
                if one_target { &call } else { "a call" }
            )
        }
        ProblemKind::WrongCause if let Some(loss) = loss => {
            format!("the caller is not told the cause: {loss}")
        }
        ProblemKind::WrongResult if let Some(loss) = loss => {
            format!("the result is wrong, with no error: {loss}")
        }
        ProblemKind::UncaughtException => {
            format!(
                "nothing catches {} in {function}",
                one_line(trial.exception.as_deref().unwrap_or("an exception"), 120)
            )
        }
        ProblemKind::FatalSignal => {
            let signal = trial
                .signal
                .map_or_else(|| "a signal".to_owned(), signal_name);
            match trial.crash_frames.first() {
                _ if crashed_there => format!("{signal} in {function} after {call} fails"),
                // A driver's own thread has none of the program's functions on its stack.
                Some(frame) if !frame.module.is_empty() => {
                    format!(
                        "{signal} in {} after {call} fails in {function}",
                        one_line(&frame.module, 60)
                    )
                }
                _ => format!("{signal} after {call} fails in {function}"),
            }
        }
        ProblemKind::Sanitizer => {
            format!("a sanitizer reports an error in {function} after {call} fails")
        }
        ProblemKind::Panic => format!("{function} panics after {call} fails"),
        ProblemKind::ServerEnded => format!("the server ends after {call} fails in {function}"),
        ProblemKind::Timeout => {
            format!("the program does not finish after {call} fails in {function}")
        }
        ProblemKind::Deadlock => format!("the program deadlocks after {call} fails in {function}"),
        ProblemKind::WrongResult => {
            format!("the result is wrong, with no error, after {call} fails in {function}")
        }
        ProblemKind::FailsAfterwards => {
            format!("later requests go wrong after {call} fails in {function}")
        }
        ProblemKind::ReadyWhileFailing => {
            "the server says that it is ready after its device is lost".to_owned()
        }
        ProblemKind::DamagedState => {
            format!("later runs are changed by what is left behind when {call} fails in {function}")
        }
        ProblemKind::WrongCause => {
            format!("the caller is not told the cause when {call} fails in {function}")
        }
        ProblemKind::NoReply => format!("the client gets no reply when {call} fails in {function}"),
        ProblemKind::BrokeContract => {
            format!("the error does not meet --expect when {call} fails in {function}")
        }
        ProblemKind::Leak => format!("{function} leaks memory when {call} fails"),
        ProblemKind::Growth => {
            format!("the server grows each time that {call} fails in {function}")
        }
        ProblemKind::NeverFired => format!("no trial reached {call} in {function} again"),
        ProblemKind::Other => format!("the program goes wrong after {call} fails in {function}"),
    }
}

type BlamedFinding<'a> = (&'a Trial, &'a Site, Blame<'a>);

/// What a cause's id is made from: names, and which of its function's calls fails. No offset, line or
/// library's name is part of it, since a rebuild changes those.
fn stable_name(report: &Report, members: &[BlamedFinding]) -> String {
    let (trial, site, blame) = &members[0];
    let mut calls: Vec<_> = members
        .iter()
        .filter_map(|(.., blame)| blame.call)
        .collect();
    calls.sort_by_key(|call| call.position());
    let ordinal = calls
        .first()
        .and_then(|call| report.calls_in(call).binary_search(&call.position()).ok());
    let functions: Vec<_> = blame
        .places
        .iter()
        .map(|(_, function, _)| function.map_or_else(|| site.target(), str::to_owned))
        .collect();
    let is_readiness = trial.problem_kind() == ProblemKind::ReadyWhileFailing;
    // Many Python files have a function of one name, and no rebuild renames a file.
    let in_python = blame.location.filter(|frame| frame.is_python());
    let file = in_python
        .and_then(|frame| frame.unit().rsplit('/').next())
        .unwrap_or_default();
    format!(
        "{} {functions:?} {ordinal:?} {is_readiness}{file}",
        trial.verdict
    )
}

/// Adds the offset to the titles of causes that differ in nothing else that a summary shows.
fn disambiguate_titles(causes: &mut [Cause]) {
    let mut offsets = HashMap::<_, HashSet<_>>::new();
    for Cause {
        title, location, ..
    } in causes.iter()
    {
        offsets
            .entry(title.clone())
            .or_default()
            .insert(location.offset.clone());
    }
    for cause in causes
        .iter_mut()
        .filter(|cause| cause.location.line.is_none() && cause.location.symbol.is_some())
    {
        if offsets[&cause.title].len() > 1 {
            cause.title += &format!(" (at offset {})", cause.location.offset);
        }
    }
}

/// The causes of all of the report's findings, the most important first.
pub(super) fn of(report: &Report) -> Vec<Cause> {
    let outcomes = Outcomes::of(report);
    let mut groups = BTreeMap::<_, Vec<BlamedFinding>>::new();
    for (trial, site) in report.findings() {
        let blame = blame(trial, site, &outcomes);
        groups
            .entry((trial.verdict, blame.places.clone()))
            .or_default()
            .push((trial, site, blame));
    }
    let (mut namesakes, mut ranked) = (HashMap::<_, usize>::new(), Vec::new());
    for mut members in groups.into_values() {
        let is_likely = |site: &Site| site.serving && site.bytes >= Some(LARGE_BYTES);
        members.sort_by_key(|(trial, site, _)| {
            let leak = trial
                .largest_leak()
                .filter(|_| trial.verdict == Verdict::Leaked)
                .map(|leak| leak.bytes);
            let simplest = (trial.flaky, trial.faults.len(), trial.hit > 1, trial.mode);
            (
                Reverse(leak),
                simplest,
                Reverse((is_likely(site), site.bytes)),
            )
        });
        let name = stable_name(report, &members);
        let earlier = namesakes.entry(name.clone()).or_default();
        let id = blake3::hash(format!("{name} {earlier}").as_bytes()).to_hex()[..8].to_owned();
        *earlier += 1;

        let (trial, site, blame) = &members[0];
        let mut location = blame
            .location
            .or(site.frames.first())
            .cloned()
            .unwrap_or_else(|| Frame {
                offset: "0x0".to_owned(),
                symbol: Some(site.target()),
                ..Frame::default()
            });
        if site.file.is_some()
            && site
                .frames
                .first()
                .is_none_or(|innermost| *innermost == location)
        {
            (location.file, location.line) = (site.file.clone(), site.line);
        }
        let sites = || members.iter().map(|(_, site, _)| *site);
        let likelihood = (
            sites().any(is_likely),
            sites().filter_map(|site| site.bytes).max(),
            sites().any(|site| site.serving),
        );
        let cause = Cause {
            id,
            verdict: trial.verdict,
            title: title(&members, &location),
            location,
            trials: members.iter().map(|(trial, ..)| trial.id.clone()).collect(),
        };
        ranked.push(((cause.verdict, Reverse((likelihood, members.len()))), cause));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut causes = Vec::from_iter(ranked.into_iter().map(|(_, cause)| cause));
    disambiguate_titles(&mut causes);
    causes
}
