//! The trials that are still to run. A finished one adds its other modes, and its error paths.

use std::collections::{HashMap, HashSet, VecDeque};

use faultsweep_inject::FunctionId;

use super::plan::{MAX_TRIALS, Plan, fault_at};
use crate::model::{Mode, Planned, Site, Trial};

/// The attempts that a trial gets when its first shows nothing.
pub(crate) const ATTEMPTS: u32 = 3;

/// The modes of one site, fault and hit, which run one after another.
#[derive(Default)]
pub(crate) struct ModeSeries {
    pending: VecDeque<Planned>,
    /// The error-path sites that its earlier modes have already led to.
    followed: HashSet<String>,
}

/// What a finished trial says about the trials that could follow it.
pub(crate) struct FollowUpHints {
    is_finding: bool,
    has_later_hits: bool,
    has_later_calls: bool,
    error_path_sites: Vec<String>,
}

impl FollowUpHints {
    pub fn of(trial: &Trial) -> Self {
        Self {
            is_finding: trial.verdict.is_finding(),
            has_later_hits: trial.later_hits > 0,
            has_later_calls: trial.later_calls > 0,
            error_path_sites: trial.error_path_sites.clone(),
        }
    }
}

pub(crate) struct Queue<'a> {
    plan: &'a Plan,
    /// How many of the plan's entries have been taken.
    started: usize,
    ready: VecDeque<ModeSeries>,
    /// The series whose trials are running, by the id of that trial.
    running: HashMap<String, ModeSeries>,
    added: u64,
}

impl ModeSeries {
    fn of(trials: impl Iterator<Item = Planned>) -> Self {
        Self {
            pending: trials.collect(),
            ..Self::default()
        }
    }
}

impl<'a> Queue<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self {
            plan,
            started: 0,
            ready: VecDeque::new(),
            running: HashMap::new(),
            added: 0,
        }
    }

    /// The most trials that are left, unless one of them finds an error path.
    pub fn left(&self) -> usize {
        let begun = self
            .ready
            .iter()
            .chain(self.running.values())
            .map(|series| series.pending.len());
        (self.plan.entries.len() - self.started) * self.plan.scope.modes.len()
            + begun.sum::<usize>()
            + self.running.len()
    }

    /// The ids of the trials that have been taken and not finished.
    pub fn running(&self) -> impl Iterator<Item = &str> {
        self.running.keys().map(String::as_str)
    }

    /// A trial that can run now. Each must be handed back to [`finish`](Self::finish).
    pub fn take(&mut self) -> Option<Planned> {
        let mut series = self.ready.pop_front().or_else(|| {
            let entry = *self.plan.entries.get(self.started)?;
            self.started += 1;
            Some(ModeSeries::of(self.plan.trials_from(entry)))
        })?;
        let planned = series.pending.pop_front()?;
        self.running.insert(planned.id.clone(), series);
        Some(planned)
    }

    /// Adds what follows from `planned`. `hints` is `None` if its fault had nothing to act on.
    pub fn finish<'s>(
        &mut self,
        planned: &Planned,
        hints: Option<FollowUpHints>,
        site_of: impl Fn(&str) -> Option<&'s Site>,
    ) {
        let mut series = self.running.remove(&planned.id).unwrap_or_default();
        if let Some(hints) = hints {
            let fault = planned.fault();
            if fault.mode == Mode::Once {
                // A mode that would fail no further call than `once` did could show nothing new.
                series.pending.retain(|next| match next.fault().mode {
                    Mode::Repeat => hints.has_later_hits,
                    _ => hints.has_later_calls,
                });
            }
            // After a finding, a second fault would only show the same flaw again.
            if planned.faults.len() < self.plan.scope.depth && !hints.is_finding {
                let failing = site_of(&fault.site).filter(|_| fault.mode == Mode::Persistent);
                let sites = hints.error_path_sites.iter().filter_map(|id| site_of(id));
                let still_work = sites
                    .filter(|site| failing.is_none_or(|failing| failing.function != site.function));
                still_work
                    .filter(|site| series.followed.insert(site.id.clone()))
                    .for_each(|site| self.add_error_path(planned, site));
            }
        }
        if !series.pending.is_empty() {
            self.ready.push_front(series);
        }
    }

    fn add_error_path(&mut self, first: &Planned, site: &Site) {
        let scope = &self.plan.scope;
        let Some(function) = site
            .api
            .parse()
            .ok()
            .and_then(|api| FunctionId::find(api, &site.function))
        else {
            return;
        };
        for spec in scope.faults_at(function, site) {
            self.added += scope.modes.len() as u64;
            if self.added <= MAX_TRIALS {
                self.ready
                    .push_front(ModeSeries::of(scope.modes.iter().map(|&mode| {
                        let (fault, rule) = fault_at(function, site, spec, mode, 1);
                        Planned::new(
                            [&first.faults[..], &[fault]].concat(),
                            format!("{};{rule}", first.rule),
                        )
                    })));
            }
        }
    }
}
