//! Finds the place in the program where the edit for one finding belongs.

use std::collections::HashMap;

use super::trail::StatusLoss;
use crate::model::text::mask;
use crate::model::{Frame, Mode, ProblemKind, Report, Site, Trial, Verdict};

/// A function, or with a position one call in it.
type Place<'a> = (&'a str, Option<&'a str>, Option<u64>);

fn call_at(frame: &Frame) -> Place<'_> {
    (
        frame.unit(),
        frame.symbol.as_deref(),
        Some(frame.position()),
    )
}

/// In stripped code, the call stands for its function.
fn function_at(frame: &Frame) -> Place<'_> {
    (
        frame.unit(),
        frame.symbol.as_deref(),
        frame.symbol.is_none().then(|| frame.position()),
    )
}

/// Where one finding is to be fixed.
pub(super) struct Blame<'a> {
    pub location: Option<&'a Frame>,
    /// Findings with one verdict and the same places share a cause.
    pub places: Vec<Place<'a>>,
    /// The frame of the fault's stack whose failed call was not handled, where that tells causes apart.
    pub call: Option<&'a Frame>,
}

fn own(frames: &[Frame]) -> impl DoubleEndedIterator<Item = &Frame> {
    frames.iter().filter(|frame| frame.is_own())
}

/// Whether a function exists only to end the process, so that its caller is where the crash is.
fn is_abort_helper(frame: &Frame) -> bool {
    const WORDS: [&str; 8] = [
        "abort",
        "assert",
        "fatal",
        "panic",
        "die",
        "terminate",
        "uncaught",
        "unwind",
    ];
    let name = frame.symbol.as_deref().unwrap_or_default().to_lowercase();
    name.split(|c: char| !c.is_alphabetic())
        .any(|word| WORDS.contains(&word))
}

/// The innermost call of the program's that was under way on both stacks, as its frame in each.
fn innermost_common_call<'a>(
    fault: &'a [Frame],
    other: &'a [Frame],
) -> Option<(&'a Frame, &'a Frame)> {
    // A traceback has only Python's frames, and the interpreter's differ between two calls of one line.
    let is_traceback = other.iter().all(Frame::is_python);
    let comparable = |frames: &'a [Frame]| {
        Vec::from_iter(
            frames
                .iter()
                .filter(|frame| frame.is_python() || !(is_traceback || frame.is_interpreter())),
        )
    };
    let (fault, other) = (comparable(fault), comparable(other));
    let is_same_call = |(in_fault, in_other): &(usize, usize)| {
        let (a, b) = (fault[*in_fault], other[*in_other]);
        let mut callers = fault[in_fault + 1..]
            .iter()
            .zip(&other[in_other + 1..])
            .peekable();
        let is_known = a.symbol.is_some() || callers.peek().is_some();
        b.is_own()
            && a.unit() == b.unit()
            && a.symbol == b.symbol
            && is_known
            && callers.all(|(a, b)| call_at(a) == call_at(b))
    };
    let mut pairs = (0..other.len())
        .flat_map(|in_other| (0..fault.len()).map(move |in_fault| (in_fault, in_other)));
    pairs
        .find(is_same_call)
        .map(|(in_fault, in_other)| (fault[in_fault], other[in_other]))
}

/// For a crash by a signal, the function that returned after the fault, and its caller, which went on to crash.
pub(super) fn unchecked_call<'a>(
    trial: &'a Trial,
    site: &'a Site,
) -> Option<(&'a Frame, &'a Frame)> {
    let (caller, _) = innermost_common_call(&site.frames, &trial.crash_frames)
        .filter(|_| trial.problem_kind() == ProblemKind::FatalSignal)?;
    let callee = own(&site.frames)
        .take_while(|&frame| !std::ptr::eq(frame, caller))
        .last()?;
    Some((callee, caller))
        .filter(|_| callee.symbol.is_some() && callee.is_python() == caller.is_python())
}

/// A C++ library must catch an exception before it leaves through a C interface. Within one program
/// there is no such border, and the function that got the failure is the one to deal with it.
fn blame_exception<'a>(trial: &'a Trial, site: &'a Site) -> Option<Blame<'a>> {
    let thrown = if trial.throw_frames.is_empty() {
        &trial.crash_frames
    } else {
        &trial.throw_frames
    };
    let thrower = own(thrown).find(|frame| !is_abort_helper(frame))?;
    let from_thrower = || own(thrown).skip_while(|frame| *frame != thrower);
    let location = match from_thrower().all(|frame| frame.module == thrower.module) {
        true => innermost_common_call(&site.frames, thrown)?.1,
        false => from_thrower()
            .take_while(|frame| frame.module == thrower.module)
            .last()?,
    };
    Some(Blame {
        location: Some(location),
        places: vec![function_at(location)],
        call: None,
    })
}

/// One function that crashes on the unchecked results of two callers needs an edit in each caller.
fn blame_crash<'a>(trial: &'a Trial, site: &'a Site) -> Option<Blame<'a>> {
    let frames = &trial.crash_frames;
    let parted = innermost_common_call(&site.frames, frames);
    // Python code that meets the fault and then makes a package raise has given that something wrong.
    let in_users_python =
        parted.filter(|(call, _)| call.is_users_python() && frames[0].is_python());
    let location = in_users_python
        .and_then(|_| frames.iter().find(|frame| frame.is_users_python()))
        .or_else(|| own(frames).find(|frame| !is_abort_helper(frame)))
        .or(own(frames).next())?;
    let (call, unchecked) = match parted {
        Some((call, crashed_under)) => (Some(call), Some(call_at(crashed_under))),
        None => (None, own(&site.frames).next().map(function_at)),
    };
    Some(Blame {
        location: Some(location),
        places: [call_at(location)].into_iter().chain(unchecked).collect(),
        call,
    })
}

/// The frames inside the Python call from which `trial`'s exception came, if that is the call that met
/// the fault. The native code there has then chosen its words.
fn frames_that_raised<'a>(trial: &Trial, site: &'a Site) -> Option<&'a [Frame]> {
    let raised_at = trial.throw_frames.first()?;
    let call = site
        .frames
        .iter()
        .position(|frame| call_at(frame) == call_at(raised_at))?;
    Some(&site.frames[..=call])
}

/// A Python exception that does not name the cause is to be fixed where it is raised.
fn blame_raise<'a>(trial: &'a Trial, site: &'a Site) -> Option<Blame<'a>> {
    let location = own(&trial.throw_frames)
        .next()
        .filter(|_| frames_that_raised(trial, site).is_none())?;
    Some(Blame {
        location: Some(location),
        places: vec![call_at(location)],
        call: None,
    })
}

/// The function that both made the allocation and met the fault should have freed it.
fn blame_leak<'a>(trial: &'a Trial, site: &'a Site) -> Option<Blame<'a>> {
    let frames = &trial.largest_leak()?.frames;
    let location = innermost_common_call(&site.frames, frames)
        .map(|(_, allocating)| allocating)
        .or(own(frames).next())?;
    Some(Blame {
        location: Some(location),
        places: vec![call_at(location)],
        call: Some(location),
    })
}

/// What a trial's caller got, as far as one flaw would make it the same.
type Outcome = (Verdict, String);

fn outcome(trial: &Trial) -> Outcome {
    let message = trial
        .key_line
        .as_deref()
        .filter(|_| trial.verdict == Verdict::Misreported);
    (trial.verdict, message.map(mask).unwrap_or_default())
}

/// Different outcomes, each with its one site or with `None` for several.
type OutcomesAt<'a> = Vec<(Outcome, Option<&'a str>)>;

/// Whether the wrong cause in `trial` was given by the code above every layer of its trail.
fn is_misreported_above_layers(trial: &Trial, site: &Site) -> bool {
    trial.verdict == Verdict::Misreported
        && StatusLoss::behind(trial, site).is_some_and(|loss| loss.lost_by.is_none())
}

/// How a sweep's trials ended, arranged for comparing them.
pub(super) struct Outcomes<'a> {
    /// For each fault, mode and call, the outcomes of the trials that went through it.
    through: HashMap<(&'a str, Mode, Place<'a>), OutcomesAt<'a>>,
    /// The trials in which a single failure was misreported above every layer.
    misreported_once: Vec<(&'a Trial, &'a Site)>,
    /// For each mode and call in a Python `try` block, the verdicts of the trials that went through it.
    under_try: HashMap<(Mode, Place<'a>), Vec<Verdict>>,
}

impl<'a> Outcomes<'a> {
    pub fn of(report: &'a Report) -> Self {
        let mut through = HashMap::<_, OutcomesAt>::new();
        // A trial that recovered does not show how far up the stack its status got.
        let shows_status = |trial: &Trial| {
            trial.verdict <= Verdict::Reported && trial.verdict != Verdict::Unreached
        };
        for (trial, site) in report
            .trials_with_sites()
            .filter(|(trial, _)| shows_status(trial))
        {
            let (outcome, id) = (outcome(trial), Some(site.id.as_str()));
            for frame in own(&site.frames) {
                let seen = through
                    .entry((trial.fault.as_str(), trial.mode, call_at(frame)))
                    .or_default();
                match seen.iter().position(|(known, _)| *known == outcome) {
                    Some(at) => seen[at].1 = seen[at].1.filter(|_| seen[at].1 == id),
                    // Three different outcomes answer every question that is asked of them.
                    None if seen.len() < 3 => seen.push((outcome.clone(), id)),
                    None => {}
                }
            }
        }
        let misreported_once = report
            .findings()
            .filter(|(trial, site)| {
                trial.mode == Mode::Once && is_misreported_above_layers(trial, site)
            })
            .collect();
        let mut under_try = HashMap::<_, Vec<_>>::new();
        for (trial, site) in report.trials_with_sites() {
            for frame in site.frames.iter().filter(|frame| frame.in_try) {
                under_try
                    .entry((trial.mode, call_at(frame)))
                    .or_default()
                    .push(trial.verdict);
            }
        }
        Self {
            through,
            under_try,
            misreported_once,
        }
    }

    /// A `once` trial whose stack explains `trial` better than its own does.
    ///
    /// A lasting fault can begin in a call whose failure is handled, such as a warm-up, and be
    /// misreported in a later call. The trial that fails only that later call prints the same message.
    fn equivalent_once_trial(&self, trial: &Trial, site: &Site) -> Option<(&'a Trial, &'a Site)> {
        if trial.mode == Mode::Once || !is_misreported_above_layers(trial, site) {
            return None;
        }
        let own_outcome = outcome(trial);
        let alike = self.misreported_once.iter().filter(|(other, _)| {
            (&other.fault, &other.trail) == (&trial.fault, &trial.trail)
                && outcome(other) == own_outcome
        });
        // One at the trial's own site shows that its first caller does not cope.
        alike.min_by_key(|(_, other)| other.id != site.id).copied()
    }

    /// The call in a `try` block whose handler is behind `trial`. It is if most failures in there end
    /// the same way. If they do not, the handler copes, and the fault was lost before it got there.
    /// Where native code has thrown, the failures that it dealt with by itself say nothing of the handler.
    fn faulty_handler(&self, trial: &Trial, site: &'a Site) -> Option<&'a Frame> {
        site.frames
            .iter()
            .filter(|frame| frame.in_try)
            .find(|frame| {
                let verdicts = self
                    .under_try
                    .get(&(trial.mode, call_at(frame)))
                    .map_or(&[][..], Vec::as_slice);
                let counts = |verdict: &&Verdict| {
                    trial.throw_frames.is_empty() || **verdict != Verdict::Recovered
                };
                let alike = verdicts
                    .iter()
                    .filter(|&&verdict| verdict == trial.verdict)
                    .count();
                2 * alike >= verdicts.iter().filter(counts).count()
            })
    }

    /// A call through which other trials end otherwise passes its status on. So the innermost call
    /// through which they all end alike is the one that loses it. The trail rules out those that kept it.
    fn blame(&self, trial: &'a Trial, site: &'a Site) -> Blame<'a> {
        let (trial, site) = self
            .equivalent_once_trial(trial, site)
            .unwrap_or((trial, site));
        let own_outcome = outcome(trial);
        let ends_alike = |frame: &&'a Frame| {
            // Every site has a trial in mode `once`, and few have the others.
            let seen = |mode| {
                self.through
                    .get(&(trial.fault.as_str(), mode, call_at(frame)))
            };
            let mut seen = [trial.mode, Mode::Once]
                .into_iter()
                .filter_map(seen)
                .flatten();
            seen.all(|(outcome, only_at)| *outcome == own_outcome || *only_at == Some(&site.id))
        };
        let reached = StatusLoss::behind(trial, site).and_then(|loss| loss.frames(site));
        let raised_in = frames_that_raised(trial, site);
        let suspects = reached
            .or(raised_in)
            .filter(|frames| own(frames).next().is_some())
            .unwrap_or(&site.frames);
        let handler = self
            .faulty_handler(trial, site)
            .filter(|&frame| raised_in.is_none() && suspects.contains(frame));
        let location = handler
            .or_else(|| own(suspects).find(ends_alike))
            .or(own(suspects).next());
        let whole_site = (
            site.function.as_str(),
            site.file.as_deref(),
            site.line.map(u64::from),
        );
        // In a report of 0.1.0, every point's frame has the line of its macro.
        let is_sites_own =
            |frame: &&Frame| site.file.is_some() && site.frames.first() == Some(*frame);
        let own_line = location.filter(is_sites_own).map(|_| whole_site);
        Blame {
            location,
            places: [location.map_or(whole_site, call_at)]
                .into_iter()
                .chain(own_line)
                .collect(),
            call: location,
        }
    }
}

/// Where `trial` is to be fixed.
pub(super) fn blame<'a>(trial: &'a Trial, site: &'a Site, outcomes: &Outcomes<'a>) -> Blame<'a> {
    let from_stacks = match (trial.verdict, trial.problem_kind()) {
        (_, ProblemKind::UncaughtException) if trial.signal.is_some() => {
            blame_exception(trial, site).or_else(|| blame_crash(trial, site))
        }
        (Verdict::Crashed, _) => blame_crash(trial, site),
        (Verdict::Misreported, _) => blame_raise(trial, site),
        (Verdict::Leaked, _) => blame_leak(trial, site),
        // One readiness check serves every site.
        (_, ProblemKind::ReadyWhileFailing) => Some(Blame {
            location: own(&site.frames).next(),
            places: Vec::new(),
            call: None,
        }),
        _ => None,
    };
    from_stacks.unwrap_or_else(|| outcomes.blame(trial, site))
}
