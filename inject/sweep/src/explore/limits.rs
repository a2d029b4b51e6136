//! Chooses the limits to try.
//!
//! A program's allocations succeed or fail differently only when the limit crosses one of the running
//! totals of its memory. So there
//! is one run for each such boundary, including those that only a limited run shows. Bisection
//! would miss a band that crashes between two that work.
//!
//! A program that asks how much memory is free can change at any limit, with no refusal to show
//! where. Once a run shows that it does, each gap between runs that differ is bisected too.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Band;

/// No device has this much, so no higher limit can change what a program sees.
const HIGHEST: u64 = 1 << 42;
const FIRST_STEP: u64 = 1 << 20;

struct LimitRun {
    band: Band,
    /// How many boundaries it met, which follows what it did and not how large it made each thing.
    steps: usize,
    /// Whether it worked, was refused nothing, and took as much as with no limit.
    unhindered: bool,
}

pub(crate) struct LimitSearch {
    pub untried: BTreeSet<u64>,
    /// Whether the program has been seen to read its limit.
    pub adapts: bool,
    tried: BTreeMap<u64, LimitRun>,
    /// The totals that runs have asked for.
    boundaries: BTreeSet<u64>,
    /// The lower of the baselines' peaks.
    baseline_peak: u64,
}

impl LimitSearch {
    /// Starts from the boundaries of the baselines, if there are any.
    pub fn new(baselines: [&[u64]; 2]) -> Option<Self> {
        let [first, second] = baselines.map(|totals| totals.iter().max().copied());
        let boundaries: BTreeSet<_> = baselines.concat().into_iter().collect();
        Some(Self {
            baseline_peak: first.min(second).or(first.max(second))?,
            untried: boundaries.iter().copied().chain([0]).collect(),
            adapts: false,
            tried: BTreeMap::new(),
            boundaries,
        })
    }

    pub fn runs(&self) -> usize {
        self.tried.len()
    }

    /// Takes in the run at `band.from`, which asked for these totals.
    pub fn add(&mut self, band: Band, totals: &[u64]) {
        let refused = band.refusal.is_some();
        let unhindered =
            !refused && band.works() && totals.iter().any(|&total| total >= self.baseline_peak);
        self.adapts |= !refused && !unhindered;
        self.untried.remove(&band.from);
        self.tried.insert(
            band.from,
            LimitRun {
                band,
                steps: totals.len(),
                unhindered,
            },
        );
        // Totals that were fitted to a limit would lead to ever new ones.
        if refused || !self.adapts {
            self.boundaries.extend(totals);
            self.untried.extend(
                totals
                    .iter()
                    .filter(|total| !self.tried.contains_key(total)),
            );
        }
        if self.adapts && self.untried.is_empty() {
            self.untried = self.between().chain(self.above()).collect();
        }
    }

    fn between(&self) -> impl Iterator<Item = u64> {
        let pairs = self.tried.values().zip(self.tried.values().skip(1));
        pairs.filter_map(|(lower, upper)| {
            let (low, high) = (lower.band.from, upper.band.from);
            let differ =
                lower.band.verdict != upper.band.verdict || lower.steps.abs_diff(upper.steps) > 1;
            // A change is most often at the boundary itself, which one run can show.
            let next = if self.boundaries.contains(&high) {
                high - 1
            } else {
                low.midpoint(high)
            };
            (differ && next > low).then_some(next)
        })
    }

    fn above(&self) -> Option<u64> {
        let (&limit, top) = self.tried.last_key_value()?;
        (!top.unhindered && limit < HIGHEST).then(|| (2 * limit).max(FIRST_STEP))
    }

    /// The runs so far, with like neighbours joined.
    pub fn bands(&self) -> Vec<Band> {
        let mut bands: Vec<Band> = Vec::new();
        for (&limit, LimitRun { band: run, .. }) in &self.tried {
            let next = [
                self.tried.range(limit..).nth(1).map(|(next, _)| next),
                self.untried.range(limit..).next(),
            ];
            let to = next
                .into_iter()
                .flatten()
                .min()
                .map_or(limit, |next| next - 1);
            match bands
                .last_mut()
                .filter(|band| band.verdict == run.verdict && band.to + 1 == limit)
            {
                Some(band) => band.to = to,
                None => bands.push(Band { to, ..run.clone() }),
            }
        }
        bands
    }
}
