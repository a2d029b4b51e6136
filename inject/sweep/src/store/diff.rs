//! Compares the causes of two sweeps, across a rebuild.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use crate::model::{Cause, Mode, Report, Site, Trial, Verdict};

/// What became of the causes of one sweep in a later one. Each list keeps its report's order.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Diff<'a> {
    /// Only the old sweep has them.
    pub fixed: Vec<&'a Cause>,
    /// Only the new sweep has them.
    pub new: Vec<&'a Cause>,
    /// Both have them. These are the new sweep's.
    pub unchanged: Vec<&'a Cause>,
}

/// A finding in terms that outlive a rebuild.
#[derive(PartialEq, Eq, Hash)]
struct Signature<'a> {
    verdict: Verdict,
    fault: (String, &'a str, Mode),
    /// The names on its site's stack.
    callers: Vec<&'a str>,
}

/// A cause, with what recognises it when its id has changed.
struct CauseFingerprint<'a> {
    cause: &'a Cause,
    signatures: HashSet<Signature<'a>>,
    /// The same, each with which of its function's calls each frame makes.
    exact_signatures: HashSet<(Signature<'a>, Vec<Option<usize>>)>,
    /// How many calls that lead to a site its function makes.
    calls: usize,
}

fn fingerprints_of(report: &Report) -> Vec<CauseFingerprint<'_>> {
    fn signature<'a>(trial: &'a Trial, site: &'a Site) -> Signature<'a> {
        Signature {
            verdict: trial.verdict,
            fault: (site.target(), &trial.fault, trial.mode),
            callers: site.symbols().collect(),
        }
    }
    let findings: HashMap<_, _> = report
        .findings()
        .map(|found| (&found.0.id, found))
        .collect();
    let (mut calls_of_function, mut calls_of_site) = (HashMap::new(), HashMap::new());
    let mut fingerprints = Vec::new();
    for cause in &report.causes {
        let members = || {
            cause
                .trials
                .iter()
                .filter_map(|id| findings.get(id).copied())
        };
        let mut exact_signatures = HashSet::new();
        // With no name on its stack, a finding cannot be told from any other.
        for (trial, site) in members().filter(|(_, site)| site.symbols().next().is_some()) {
            let calls = calls_of_site.entry(&site.id).or_insert_with(|| {
                let own = site.frames.iter().filter(|frame| frame.is_own());
                Vec::from_iter(own.map(|frame| {
                    let calls = calls_of_function.entry((&frame.module, &frame.symbol));
                    calls
                        .or_insert_with(|| report.calls_in(frame))
                        .binary_search(&frame.position())
                        .ok()
                }))
            });
            exact_signatures.insert((signature(trial, site), calls.clone()));
        }
        fingerprints.push(CauseFingerprint {
            cause,
            signatures: members()
                .map(|(trial, site)| signature(trial, site))
                .collect(),
            exact_signatures,
            calls: report.calls_in(&cause.location).len(),
        });
    }
    fingerprints
}

impl<'a> Diff<'a> {
    /// Compares two reports that have been [tallied](Report::tally).
    pub fn between(old: &'a Report, new: &'a Report) -> Self {
        let (old, new) = (fingerprints_of(old), fingerprints_of(new));
        let (mut kept, mut unchanged) = (HashSet::new(), HashSet::new());
        for before in &old {
            // The same finding can lead to another id, as when a fix elsewhere shows who is to blame.
            let is_same = |after: &&CauseFingerprint| {
                before.cause.id == after.cause.id
                    || !before.exact_signatures.is_disjoint(&after.exact_signatures)
            };
            for after in new.iter().filter(is_same) {
                kept.insert(&before.cause.id);
                unchanged.insert(&after.cause.id);
            }
        }
        // An id counts the calls before its own, so a call that was added or removed changes it.
        for before in &old {
            let has_moved = |after: &&CauseFingerprint| {
                before.calls != after.calls
                    && before.cause.location.symbol == after.cause.location.symbol
                    && !before.signatures.is_disjoint(&after.signatures)
                    && !unchanged.contains(&after.cause.id)
            };
            if let Some(after) = new
                .iter()
                .find(has_moved)
                .filter(|_| !kept.contains(&before.cause.id))
            {
                kept.insert(&before.cause.id);
                unchanged.insert(&after.cause.id);
            }
        }
        let causes = |fingerprints: &[CauseFingerprint<'a>]| {
            Vec::from_iter(fingerprints.iter().map(|one| one.cause)).into_iter()
        };
        let (unchanged, new) = causes(&new).partition(|cause| unchanged.contains(&cause.id));
        Self {
            fixed: causes(&old)
                .filter(|cause| !kept.contains(&cause.id))
                .collect(),
            new,
            unchanged,
        }
    }
}
