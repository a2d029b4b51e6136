//! The summary for people: each cause, read like a compiler's diagnostic.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::{self, Write};

use super::trail::{self, Caller, StatusLoss};
use super::{advice, causes};
use crate::model::text::{one_line, plural};
use crate::model::{Cause, Frame, Language, Leak, Mark, ProblemKind, Report, Site, Trial, Verdict};

const MOST_LISTED: usize = 3;

/// Gives a verdict's word its colour.
pub type Paint<'a> = &'a dyn Fn(Verdict) -> String;

/// One cause, with its findings.
#[derive(Clone)]
pub struct Group<'a> {
    cause: Cause,
    language: Language,
    caller: Option<Caller>,
    members: Vec<(&'a Trial, &'a Site)>,
}

fn leak_line(leak: &Leak) -> String {
    format!(
        "{} from {}",
        plural(leak.bytes, "byte"),
        one_line(&leak.from, 300)
    )
}

/// The call that a hung thread is in, and the innermost of the program's functions that lead to it.
fn stuck_in(frames: &[Frame]) -> String {
    let first_own = frames.iter().position(Frame::is_own).unwrap_or(0);
    let callee = frames[..first_own].last();
    let own = frames.iter().filter(|frame| frame.is_own()).take(4);
    let shown = callee.into_iter().chain(own).map(Frame::name);
    match Vec::from_iter(shown) {
        names if names.is_empty() => frames[0].describe(),
        names => names.join(" < "),
    }
}

/// The first few of `words`, joined by `|`.
fn some_of(words: impl Iterator<Item = String>) -> String {
    let words = Vec::from_iter(BTreeSet::from_iter(words));
    let more = if words.len() > MOST_LISTED + 1 {
        "|…"
    } else {
        ""
    };
    words[..words.len().min(MOST_LISTED + 1)].join("|") + more
}

impl<'a> Group<'a> {
    /// The same as [`Report::all_groups`], without working out the causes again.
    ///
    /// # Panics
    ///
    /// If findings have been removed since `report` was [tallied](Report::tally).
    pub fn of_tallied(report: &'a Report) -> Vec<Self> {
        report.groups_of(report.causes.clone())
    }

    /// The groups that have new findings, each with only those findings.
    pub fn with_new_findings(groups: &[Self]) -> Vec<Self> {
        let mut groups = groups.to_vec();
        groups.retain_mut(|group| {
            group.members.retain(|(trial, _)| trial.known.is_none());
            !group.members.is_empty()
        });
        groups
    }

    /// The summary of `report`, whose new findings are `groups`.
    pub fn summarise(groups: &[Self], report: &Report, paint: Paint) -> String {
        let mut text = String::new();
        for (number, group) in (1..).zip(groups) {
            let _ = writeln!(
                text,
                "{number}. {}: {}",
                paint(group.cause.verdict),
                group.title()
            );
            group
                .lines()
                .iter()
                .for_each(|line| _ = writeln!(text, "    {line}"));
            text.push('\n');
        }
        report
            .notes()
            .iter()
            .fold(text + &report.counts(paint), |text, note| {
                text + "\n" + note
            })
    }

    /// The cause as the report stores it.
    pub fn cause(&self) -> &Cause {
        &self.cause
    }

    /// Its findings, the best example first.
    pub fn members(&self) -> &[(&'a Trial, &'a Site)] {
        &self.members
    }

    /// The finding that stands for the rest.
    pub fn example(&self) -> (&'a Trial, &'a Site) {
        self.members[0]
    }

    /// What is wrong and where, and how many trials show it.
    pub fn title(&self) -> String {
        let flaky = if self.members.iter().any(|(trial, _)| trial.flaky) {
            "  (flaky)"
        } else {
            ""
        };
        format!(
            "{}  ({}){flaky}",
            one_line(&self.cause.title, 300),
            plural(self.members.len(), "trial")
        )
    }

    /// What to do about it.
    pub fn next_step(&self) -> String {
        let (trial, site) = self.example();
        advice::next_step(trial, site, &self.cause.location, self.language)
    }

    /// The file and line of the edit, or else of the failed call, if either is known.
    pub fn location(&self) -> Option<(&str, u32)> {
        let Frame { file, line, .. } = &self.cause.location;
        file.as_deref().zip(*line).or(self.example().1.location())
    }

    /// What was done: `vkQueueSubmit  out_of_memory, once  (8 sites)`.
    fn faults(&self) -> String {
        let trials = || self.members.iter().map(|(trial, _)| *trial);
        let modes = BTreeSet::from_iter(trials().map(|trial| trial.mode));
        let hit = if trials().all(|trial| trial.hit > 1) {
            format!(" at hit {}", self.example().0.hit)
        } else {
            String::new()
        };
        let second = if trials().all(|trial| trial.faults.len() > 1) {
            ", as a second fault"
        } else {
            ""
        };
        let sites = match BTreeSet::from_iter(trials().map(|trial| &trial.site)).len() {
            1 => String::new(),
            sites => format!("  ({sites} sites)"),
        };
        format!(
            "{}  {}, {}{hit}{second}{sites}",
            some_of(self.members.iter().map(|(_, site)| site.target())),
            some_of(trials().map(|trial| one_line(&trial.fault, 80))),
            Vec::from_iter(modes.iter().map(ToString::to_string)).join("|"),
        )
    }

    /// What was done, what happened and what to do next, each with a label.
    pub fn rows(&self) -> Vec<(&'static str, String)> {
        let (trial, site) = self.example();
        let mut rows = vec![("fault", self.faults())];
        rows.extend(
            Some(site.callers(4))
                .filter(|callers| !callers.is_empty())
                .map(|callers| ("in", callers)),
        );
        let describe = |(file, line): (&str, u32)| format!("{}:{line}", one_line(file, 200));
        // The edit is not always where the call that failed is made. A line of Python does not stand
        // for a place in the native library that it calls.
        let is_in_python = site.frames.iter().any(Frame::is_python);
        let edit = self
            .location()
            .filter(|_| self.cause.location.file.is_some() || !is_in_python);
        let call = site.location().filter(|&call| Some(call) != edit);
        rows.extend(call.map(|call| ("call", describe(call))));
        rows.push((
            "at",
            edit.map_or_else(|| self.cause.location.describe(), describe),
        ));
        // The detail quotes the key line, which reads better in a row of its own.
        let key_line = trial.key_line.as_deref();
        let quoted = key_line.and_then(|line| trial.detail.rsplit_once(&format!(": {line}")));
        let result =
            quoted.map(|(before, after)| before.trim_end_matches(" after").to_owned() + after);
        rows.push((
            "result",
            one_line(result.as_ref().unwrap_or(&trial.detail), 500),
        ));
        rows.extend(
            key_line
                .filter(|_| quoted.is_some())
                .map(|line| ("printed", one_line(line, 500))),
        );
        rows.extend(trail::line(trial, self.caller).map(|line| ("status", line)));
        if trial.verdict == Verdict::Hung && !trial.crash_frames.is_empty() {
            rows.push(("stuck", stuck_in(&trial.crash_frames)));
        }
        let leaks = self
            .members
            .iter()
            .filter_map(|(trial, _)| trial.largest_leak());
        rows.extend(
            leaks
                .max_by_key(|leak| leak.bytes)
                .map(|leak| ("leak", leak_line(leak))),
        );
        rows.push(("next", self.next_step()));
        // A test's report is in no folder.
        if let Some((start, _)) = trial
            .replay
            .strip_prefix("faultsweep replay")
            .and_then(|rest| rest.rsplit_once(' '))
        {
            rows.push((
                "more",
                one_line(
                    &format!("faultsweep explain{start} {}", self.cause.id),
                    5000,
                ),
            ));
        }
        rows
    }

    /// The rows as lines, and then how to see it again.
    pub fn lines(&self) -> Vec<String> {
        let replay = Some(&self.example().0.replay).filter(|replay| !replay.is_empty());
        let rows = self
            .rows()
            .into_iter()
            .chain(replay.map(|replay| ("replay:", one_line(replay, 5000))));
        rows.map(|(label, text)| format!("{label:<7} {text}"))
            .collect()
    }
}

impl Trial {
    /// Where its fault fired and what happened, a line each. `site` is its own.
    pub fn explain(&self, site: &Site) -> Vec<String> {
        let place = site
            .location()
            .map(|(file, line)| format!("at {}:{line}", one_line(file, 200)));
        let callers = Some(site.callers(4))
            .filter(|callers| !callers.is_empty())
            .map(|callers| format!("in {callers}"));
        let crash = self
            .crash_frames
            .iter()
            .find(|frame| frame.is_own())
            .map(|frame| format!("{} in {}", self.verdict, frame.describe()));
        let mut leaks = Vec::from_iter(&self.leaks);
        leaks.sort_by_key(|leak| Reverse(leak.bytes));
        let lines = place
            .into_iter()
            .chain(callers)
            .chain([one_line(&self.detail, 500)])
            .chain(crash)
            .chain(trail::line(self, None));
        lines
            .chain(leaks.into_iter().take(MOST_LISTED).map(leak_line))
            .collect()
    }
}

impl Report {
    /// The causes of the new findings, the most important first, each with only those findings.
    pub fn groups(&self) -> Vec<Group<'_>> {
        Group::with_new_findings(&self.all_groups())
    }

    /// The causes of all findings, known or not.
    pub fn all_groups(&self) -> Vec<Group<'_>> {
        self.groups_of(causes::of(self))
    }

    fn groups_of(&self, causes: Vec<Cause>) -> Vec<Group<'_>> {
        let findings: HashMap<_, _> = self.findings().map(|found| (&found.0.id, found)).collect();
        let group = |cause: Cause| {
            let members: Vec<_> = cause.trials.iter().map(|id| findings[id]).collect();
            let frames = self
                .sites
                .iter()
                .flat_map(|site| &site.frames)
                .chain(members[0].0.crash_frames.iter());
            Group {
                language: Language::at(&cause.location, frames),
                caller: Caller::of(self),
                members,
                cause,
            }
        };
        causes.into_iter().map(group).collect()
    }

    /// The counts in a line: `12 trials at 5 sites: 2 crashed, 10 reported`.
    pub fn counts(&self, paint: Paint) -> String {
        let sites: BTreeSet<_> = self.trials.iter().map(|trial| &trial.site).collect();
        let counts: Vec<_> = self
            .summary
            .iter()
            .map(|(&verdict, count)| format!("{count} {}", paint(verdict)))
            .collect();
        let colon = if counts.is_empty() { "" } else { ": " };
        format!(
            "{} at {}{colon}{}",
            plural(self.trials.len(), "trial"),
            plural(sites.len(), "site"),
            counts.join(", ")
        )
    }

    /// What a reader must know besides the findings, a line each.
    pub fn notes(&self) -> Vec<String> {
        let count = |wanted: fn(&Trial) -> bool| {
            self.trials.iter().filter(|trial| wanted(trial)).count() as u64
        };
        let silent_probe = |trial: &Trial| {
            let gave_no_reply = trial.problem == Some(ProblemKind::NoReply);
            trial.verdict == Verdict::Misreported
                && !gave_no_reply
                && trial.output.result.trim().is_empty()
        };
        let counted = [
            (
                count(|trial| trial.known.is_some()),
                "finding",
                "accepted by the known file",
            ),
            (
                count(|trial| trial.flaky),
                "trial",
                "flaky: repeated attempts gave different verdicts",
            ),
            (
                count(|trial| trial.verdict == Verdict::Unchecked),
                "trial",
                "unchecked: no result was compared, so success does not count as a pass",
            ),
            (
                self.void_trials,
                "trial",
                "left out: the fault had nothing to act on, such as no result to corrupt or no wait after a deferred error",
            ),
            (
                count(|trial| trial.marks.contains(&Mark::GaveUpDevice)),
                "trial",
                "recovered by giving up the device and going on without it",
            ),
            (
                count(|trial| trial.marks.contains(&Mark::ReplacedWorker)),
                "trial",
                "crashed a worker, which the server replaced",
            ),
            (
                if self.options.probe.is_some() {
                    count(silent_probe)
                } else {
                    0
                },
                "probe",
                "failed and showed no response; with curl, use `curl -sS --fail-with-body`",
            ),
        ];
        let counted = counted.iter().filter(|(count, ..)| *count > 0);
        let mut notes = super::simulation::notes(self);
        notes.extend(counted.map(|(count, noun, rest)| format!("{} {rest}", plural(*count, noun))));
        // A finding shows its own trail. These trials pass, but another caller of the layer would not.
        let mut losses = BTreeMap::<_, u64>::new();
        for trial in self
            .trials
            .iter()
            .filter(|trial| !trial.verdict.is_finding())
        {
            if let Some(loss) = StatusLoss::between_layers(&trial.trail) {
                let line = trail::line(trial, Caller::of(self)).unwrap_or_default();
                *losses
                    .entry(format!("{}: {line}", loss.words("")))
                    .or_default() += 1;
            }
        }
        notes.extend(losses.iter().map(|(loss, &count)| {
            format!("in {} with no finding, {loss}", plural(count, "trial"))
        }));
        notes.extend(self.gaps.iter().map(|gap| one_line(&gap.detail, 500)));
        notes.extend(
            self.shard
                .map(|shard| format!("this is shard {shard} of the plan")),
        );
        notes.extend(self.stale_known.iter().map(|entry| {
            format!(
                "stale: no finding matches the known entry {}",
                one_line(entry, 300)
            )
        }));
        notes.extend(
            self.unreached_points
                .iter()
                .map(|point| format!("no run reached {}", one_line(point, 300))),
        );
        notes.extend((!self.complete).then(|| "the sweep did not run to its end".to_owned()));
        notes
    }

    /// The whole summary.
    pub fn summarise(&self, paint: Paint) -> String {
        Group::summarise(&self.groups(), self, paint)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summarise(&|verdict| verdict.to_string()))
    }
}
