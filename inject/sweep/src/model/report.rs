//! A sweep's results.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use super::text::readable_words;
use super::{Cause, Excerpt, Frame, Gap, Identity, Memory, Options, Shard, Site, Trial, Verdict};

/// The contents of `report.json`. Its `Display` is the summary for people.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of this format.
    pub format: u32,
    /// The command, as text.
    pub command: Vec<String>,
    /// The API whose device was a stand-in that computes nothing, if one was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub simulated: Option<String>,
    /// Whether every planned trial has run.
    pub complete: bool,
    /// How many trials got each verdict.
    pub summary: BTreeMap<Verdict, u64>,
    /// The causes of the findings, known or not, the most important first.
    #[serde(default)]
    pub causes: Vec<Cause>,
    /// What the sweep could not see.
    #[serde(default)]
    pub gaps: Vec<Gap>,
    /// The release of faultsweep that ran the sweep, if the report says.
    #[serde(default)]
    pub version: Option<String>,
    /// The calls of `sites` at which no trial began.
    #[serde(default)]
    pub untried_hits: u64,
    /// Trials that were left out because their fault had nothing to act on.
    #[serde(default)]
    pub void_trials: u64,
    /// The options of the sweep.
    #[serde(default)]
    pub options: Options,
    /// What the plan was made from.
    #[serde(default)]
    pub plan: Identity,
    /// The part of the plan that this report is of.
    #[serde(default)]
    pub shard: Option<Shard>,
    /// The time limit of each trial.
    #[serde(default)]
    pub time_limit_s: f64,
    /// A run with no fault.
    #[serde(default)]
    pub baseline: Baseline,
    /// In a test, the declared points that no run reached.
    #[serde(default)]
    pub unreached_points: Vec<String>,
    /// The entries of the known file that match no finding.
    #[serde(default)]
    pub stale_known: Vec<String>,
    /// The sites of the plan, and then those that only an error path reaches.
    pub sites: Vec<Site>,
    /// The trials that have run, in the order of their sites.
    pub trials: Vec<Trial>,
}

/// A run with no fault, for comparison.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Baseline {
    /// How long it took.
    pub duration_ms: u64,
    /// What the caller saw.
    pub output: Excerpt,
    /// Memory over time.
    pub memory: Vec<Memory>,
}

impl Report {
    /// The version that this release writes.
    pub const FORMAT: u32 = 1;

    /// The report of a sweep that has yet to be planned.
    pub fn new(command: &[OsString], options: &Options) -> Self {
        Self {
            format: Self::FORMAT,
            command: readable_words(command),
            simulated: options.simulated_api(),
            complete: false,
            summary: BTreeMap::new(),
            causes: Vec::new(),
            gaps: Vec::new(),
            version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            untried_hits: 0,
            void_trials: 0,
            options: options.clone(),
            plan: Identity::default(),
            shard: None,
            time_limit_s: 0.0,
            baseline: Baseline::default(),
            unreached_points: Vec::new(),
            stale_known: Vec::new(),
            sites: Vec::new(),
            trials: Vec::new(),
        }
    }

    /// Takes in the trials of another part of the same plan, and any site that only it saw.
    pub fn absorb(&mut self, other: Self) {
        let own: HashSet<_> = self.sites.iter().map(|site| site.id.clone()).collect();
        self.sites.extend(
            other
                .sites
                .into_iter()
                .filter(|site| !own.contains(&site.id)),
        );
        self.trials.extend(other.trials);
        self.void_trials += other.void_trials;
        self.gaps.extend(other.gaps);
    }

    /// Why `stored` is of another plan, if it is.
    pub fn plan_difference(&self, stored: &Self) -> Option<String> {
        let options = || self.options.difference(&stored.options);
        let unknown = || "the program or one of its libraries has a different file name".to_owned();
        (self.plan.id != stored.plan.id).then(|| {
            self.plan
                .difference(&stored.plan)
                .or_else(options)
                .unwrap_or_else(unknown)
        })
    }

    /// The places at which the function of `frame` makes a call that leads to a site, in order.
    pub(crate) fn calls_in(&self, frame: &Frame) -> Vec<u64> {
        let frames = self
            .sites
            .iter()
            .filter(|site| site.hits > 0)
            .flat_map(|site| &site.frames);
        let mut positions: Vec<_> = frames
            .filter(|other| other.is_in_function_of(frame))
            .map(Frame::position)
            .collect();
        positions.sort_unstable();
        positions.dedup();
        positions
    }

    /// Puts the trials in order, and counts them.
    pub(crate) fn count(&mut self) {
        // Error-path sites come in the order in which trials happen to end.
        self.sites
            .sort_by_cached_key(|site| (site.hits == 0).then(|| site.id.clone()));
        let place: HashMap<_, _> = self
            .sites
            .iter()
            .enumerate()
            .map(|(at, site)| (site.id.as_str(), at))
            .collect();
        self.trials.sort_by_cached_key(|trial| {
            (
                place.get(trial.site.as_str()).copied(),
                trial.fault.clone(),
                trial.hit,
                trial.mode,
                trial.id.clone(),
            )
        });
        self.summary.clear();
        self.trials
            .iter()
            .for_each(|trial| *self.summary.entry(trial.verdict).or_default() += 1);
        let tried: HashSet<_> = self
            .trials
            .iter()
            .filter(|trial| trial.faults.len() < 2)
            .map(|trial| (&trial.site, trial.hit))
            .collect();
        let hits = self
            .sites
            .iter()
            .map(|site| site.hits)
            .fold(0, u64::saturating_add);
        self.untried_hits = hits.saturating_sub(tried.len() as u64);
    }

    /// Whether a whole plan ran and gave no verdict. A shard may be empty, since others are not.
    pub fn judged_nothing(&self) -> bool {
        self.complete && self.shard.is_none() && self.trials.is_empty()
    }

    /// Whether the sweep ran to its end with no finding but known ones.
    pub fn passed(&self) -> bool {
        self.complete && !self.judged_nothing() && !self.trials.iter().any(Trial::is_new_finding)
    }

    /// Every trial with its site.
    pub fn trials_with_sites(&self) -> impl Iterator<Item = (&Trial, &Site)> {
        let sites: HashMap<_, _> = self
            .sites
            .iter()
            .map(|site| (site.id.as_str(), site))
            .collect();
        self.trials
            .iter()
            .filter_map(move |trial| Some((trial, *sites.get(trial.site.as_str())?)))
    }

    /// Every finding with its site, known or not.
    pub fn findings(&self) -> impl Iterator<Item = (&Trial, &Site)> {
        self.trials_with_sites()
            .filter(|(trial, _)| trial.verdict.is_finding())
    }
}
