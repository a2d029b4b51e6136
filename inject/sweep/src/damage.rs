//! Finds a trial that damages the files that later runs depend on.
//!
//! A check is one more run with no fault, which takes time. This module decides when to make one, and
//! which trial is to blame if that run no longer agrees with the baselines.

use std::collections::{BTreeSet, HashSet};

use crate::model::text::{mask, shell_word};
use crate::model::{Mark, ProblemKind, Trial, Verdict};
use crate::run::{FileChange, FileWatch};

/// A sweep may make `FREE_CHECKS` checks, and one more for every `TRIALS_PER_CHECK` trials.
const FREE_CHECKS: usize = 4;
const TRIALS_PER_CHECK: usize = 40;

/// A trial that has ended since the state was last shown to be sound.
struct UnverifiedTrial {
    id: String,
    fired: bool,
    /// Whether another trial ran at the same time, so that its changes may be the other's.
    overlapped: bool,
    /// A change to a file, and whether it is of a kind that no check has yet shown to be harmless.
    change: Option<(FileChange, bool)>,
}

pub(crate) struct DamageWatch {
    files: FileWatch,
    /// Kinds of change after which a run with no fault has agreed, and those that await a check.
    harmless: HashSet<(String, &'static str)>,
    unchecked: HashSet<(String, &'static str)>,
    unverified: Vec<UnverifiedTrial>,
    trials: usize,
    checks: usize,
}

/// The trial that damaged the state.
pub(crate) struct DamagingTrial {
    pub id: String,
    /// The trials that ended after it.
    pub later: HashSet<String>,
    change: Option<FileChange>,
}

/// Numbers are masked, so that `core.123` and `core.456` are one kind of change.
fn kind_of(change: &FileChange) -> (String, &'static str) {
    (mask(&change.path.to_string_lossy()), change.what)
}

impl DamageWatch {
    /// `files` holds the changes that the second baseline made.
    pub fn new(files: FileWatch) -> Self {
        let mut watch = Self {
            files,
            harmless: HashSet::new(),
            unchecked: HashSet::new(),
            unverified: Vec::new(),
            trials: 0,
            checks: 0,
        };
        watch
            .harmless
            .extend(watch.files.changes().iter().map(kind_of));
        watch
    }

    /// Notes that a trial has ended, and says whether the state should be checked before another starts.
    pub fn after_trial(&mut self, id: &str, verdict: Option<Verdict>, overlapped: bool) -> bool {
        let changes: BTreeSet<_> = self.files.changes();
        let new = changes
            .iter()
            .find(|change| !self.harmless.contains(&kind_of(change)));
        let change = new
            .map(|change| (change.clone(), true))
            .or_else(|| Some((changes.first()?.clone(), false)));
        let fired = verdict != Some(Verdict::Unreached);
        self.unchecked.extend(changes.iter().map(kind_of));
        self.unverified.push(UnverifiedTrial {
            id: id.to_owned(),
            fired,
            overlapped,
            change,
        });
        self.trials += 1;
        (new.is_some() || !fired) && self.checks < FREE_CHECKS + self.trials / TRIALS_PER_CHECK
    }

    /// Whether any trial has run since the last check.
    pub fn has_unverified_trials(&self) -> bool {
        !self.unverified.is_empty()
    }

    /// Notes that a run with no fault has just agreed with the baselines.
    pub fn clear(&mut self) {
        self.harmless.extend(self.unchecked.drain());
        self.harmless
            .extend(self.files.changes().iter().map(kind_of));
        self.unverified.clear();
        self.checks += 1;
    }

    /// The one trial that can have done the damage, if there is just one.
    pub fn damaging_trial(&self) -> Option<DamagingTrial> {
        let tests: [fn(&UnverifiedTrial) -> bool; 3] = [
            |trial| trial.change.as_ref().is_some_and(|(_, is_new)| *is_new),
            |trial| trial.change.is_some(),
            |_| true,
        ];
        let matching = |test: fn(&UnverifiedTrial) -> bool| {
            Vec::from_iter(
                self.unverified
                    .iter()
                    .enumerate()
                    .filter(|(_, trial)| trial.fired && test(trial)),
            )
        };
        let [(at, trial)] = tests
            .into_iter()
            .map(matching)
            .find(|found| !found.is_empty())?[..]
        else {
            return None;
        };
        (!trial.overlapped).then(|| DamagingTrial {
            id: trial.id.clone(),
            later: self.unverified[at + 1..]
                .iter()
                .map(|later| later.id.clone())
                .collect(),
            change: trial.change.clone().map(|(change, _)| change),
        })
    }
}

impl DamagingTrial {
    /// Makes its trial `poisoned`, unless that has a worse verdict already.
    pub fn mark_poisoned(&self, trial: &mut Trial, disagreement: &str) {
        let damage = self.change.as_ref().map_or_else(
            || "it left something behind".to_owned(),
            |change| format!("it {} {}", change.what, shell_word(&change.path)),
        );
        let words = format!("{damage}, and after that a run with no fault {disagreement}");
        trial.marks.push(Mark::DamagedState);
        if trial.verdict > Verdict::Poisoned {
            (trial.verdict, trial.problem) = (Verdict::Poisoned, Some(ProblemKind::DamagedState));
            (trial.detail, trial.key_line) = (words, None);
        } else {
            trial.detail += &format!("; {words}");
        }
    }
}
