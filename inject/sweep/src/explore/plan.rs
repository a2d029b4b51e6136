//! The plan: one entry for each site, legal fault and chosen hit.

use std::collections::BTreeSet;

use faultsweep_inject::catalog::linked::{CHARGE, POINT};
use faultsweep_inject::{FaultSpec, FunctionId, Rule, Target};

use super::Scope;
use super::sites::{BaselineSite, Sites};
use crate::model::text::plural;
use crate::model::{Error, Fault, Gap, GapKind, Hits, Mode, Planned, Result, Shard, Site};

/// The most trials that one plan can have.
pub(crate) const MAX_TRIALS: u64 = 1_000_000;
/// The most hits that are tried, unasked, at a site that may stand for several.
const MOST_HITS_BETWEEN: u64 = 64;

/// One fault at one hit of one site. Its first mode shows whether the others are worth running.
#[derive(Clone, Copy)]
pub(super) struct PlanEntry {
    /// An index into the plan's sites.
    site: usize,
    fault: FaultSpec,
    hit: u64,
}

pub(crate) struct Plan {
    pub sites: Vec<Site>,
    /// What the plan itself leaves out.
    pub gaps: Vec<Gap>,
    pub scope: Scope,
    functions: Vec<FunctionId>,
    pub(super) entries: Vec<PlanEntry>,
}

/// One fault, and the rule that brings it about.
pub(super) fn fault_at(
    function: FunctionId,
    site: &Site,
    spec: FaultSpec,
    mode: Mode,
    hit: u64,
) -> (Fault, String) {
    // The target is what `persistent` spreads to: memory runs out for every label, but a point
    // stands for one function.
    let target = match function {
        CHARGE => Target::Charge("*".to_owned()),
        POINT => Target::Point(site.label.clone().unwrap_or_else(|| "*".to_owned())),
        function => Target::Function(function.get().name.to_owned()),
    };
    let mut rule = Rule::new(target, spec);
    rule.site = site.id.parse().ok();
    *(if mode == Mode::Once {
        &mut rule.nth
    } else {
        &mut rule.from
    }) = Some(hit);
    rule.persistent = mode == Mode::Persistent;
    (
        Fault {
            site: site.id.clone(),
            fault: spec.to_string(),
            mode,
            hit,
        },
        rule.to_string(),
    )
}

/// Where the count is unsteady, only the first hit is sure to come.
fn chosen_hits(seen: &BaselineSite, hits: Option<Hits>) -> Box<dyn Iterator<Item = u64>> {
    const HALF: u64 = MOST_HITS_BETWEEN / 2;
    let last = if seen.site.steady { seen.site.hits } else { 1 };
    match hits {
        Some(Hits::First) => Box::new(1..=1),
        Some(Hits::Last) => Box::new(last..=last),
        Some(Hits::All) => Box::new(1..=last),
        // Start-up has the most different callers, so it gets half of the trials, and the rest are spread.
        None if seen.cut_stack && last > MOST_HITS_BETWEEN => {
            Box::new((1..=HALF).chain(
                (1..=HALF).map(move |step| HALF + (last - HALF).saturating_mul(step) / HALF),
            ))
        }
        None if seen.cut_stack => Box::new(1..=last),
        None => Box::new((1..=1).chain((last > 1).then_some(last))),
    }
}

fn gaps_of(chosen: &[&BaselineSite], of_layers: &[&BaselineSite], hits: Option<Hits>) -> Vec<Gap> {
    let mut gaps = Vec::new();
    let cut: Vec<_> = chosen.iter().filter(|seen| seen.cut_stack).collect();
    if !cut.is_empty() {
        let outermost = cut
            .iter()
            .filter_map(|seen| seen.site.frames.last())
            .map(|frame| match frame.module.as_str() {
                "" => "code made at run time",
                module => module,
            });
        let modules = Vec::from_iter(BTreeSet::from_iter(outermost)).join(", ");
        let tried = match hits {
            None => format!("up to {MOST_HITS_BETWEEN} hits of each were tried"),
            Some(Hits::All) => "every steady hit was tried".to_owned(),
            Some(_) => {
                "leave out --hits to try the hits between the first and the last too".to_owned()
            }
        };
        let detail = format!(
            "the stack of {} could not be unwound past {modules}, so one site may stand for several callers; {tried}",
            plural(cut.len(), "site")
        );
        gaps.push(Gap {
            kind: GapKind::IncompleteStack,
            detail,
        });
    }
    if !of_layers.is_empty() {
        let layers = Vec::from_iter(BTreeSet::from_iter(
            of_layers.iter().filter_map(|seen| seen.layer.as_deref()),
        ))
        .join(", ");
        let detail = format!(
            "{} left out: the calls are made by the system's {layers} (--layers tries them)",
            plural(of_layers.len(), "site")
        );
        gaps.push(Gap {
            kind: GapKind::LayerSites,
            detail,
        });
    }
    gaps
}

impl Plan {
    pub fn new(all: &Sites, scope: Scope) -> Result<Self> {
        let called = || all.by_id.values().filter(|seen| seen.site.hits > 0);
        let wanted =
            called().filter(|seen| scope.faults_at(seen.function, &seen.site).next().is_some());
        let (of_layers, mut chosen): (Vec<_>, Vec<_>) =
            wanted.partition(|seen| seen.layer.is_some() && !scope.layers);
        chosen.sort_by_key(|seen| (seen.function, &seen.site.file, seen.site.line));
        if chosen.is_empty() {
            let called = BTreeSet::from_iter(called().map(|seen| seen.site.target()));
            let widen = if of_layers.is_empty() {
                "Choose more functions with --only, or other faults with --faults"
            } else {
                "Only the system's Vulkan layers make calls that match. Give --layers to fail \
                 those, or choose other faults with --faults"
            };
            return Err(Error::Untestable(format!(
                "the plan is empty: no chosen site can have one of the faults\n{widen}. The program calls: {}",
                Vec::from_iter(called).join(", ")
            )));
        }
        let size = |seen: &&BaselineSite| {
            let faults = scope.faults_at(seen.function, &seen.site).count();
            (faults * scope.modes.len() * chosen_hits(seen, scope.hits).size_hint().0) as u64
        };
        let size: u64 = chosen.iter().map(size).sum();
        if size > MAX_TRIALS {
            return Err(Error::Usage(format!(
                "the plan has {}, and the limit is {MAX_TRIALS}; narrow it with --only or --hits",
                plural(size, "trial")
            )));
        }
        let mut entries = Vec::new();
        for (site, seen) in chosen.iter().enumerate() {
            for fault in scope.faults_at(seen.function, &seen.site) {
                entries.extend(chosen_hits(seen, scope.hits).map(|hit| PlanEntry {
                    site,
                    fault,
                    hit,
                }));
            }
        }
        Ok(Self {
            sites: chosen.iter().map(|seen| seen.site.clone()).collect(),
            functions: chosen.iter().map(|seen| seen.function).collect(),
            gaps: gaps_of(&chosen, &of_layers, scope.hits),
            entries,
            scope,
        })
    }

    /// Keeps only the trials of one shard, which may be none.
    pub fn keep(&mut self, shard: Shard) {
        self.entries
            .retain(|entry| shard.owns(&self.sites[entry.site].id, &entry.fault.to_string()));
    }

    /// The trial of each mode, in order.
    pub(super) fn trials_from(
        &self,
        PlanEntry { site, fault, hit }: PlanEntry,
    ) -> impl Iterator<Item = Planned> {
        self.scope.modes.iter().map(move |&mode| {
            let (fault, rule) = fault_at(self.functions[site], &self.sites[site], fault, mode, hit);
            Planned::new(vec![fault], rule)
        })
    }

    /// Every trial with one fault that may run.
    pub fn trials(&self) -> impl Iterator<Item = Planned> {
        self.entries
            .iter()
            .flat_map(|&entry| self.trials_from(entry))
    }
}
