//! A sweep: the baselines, the plan that follows from them, and the running of its trials.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use faultsweep_inject::Watch;

use crate::baselines::{Baselines, OnBaseline};
use crate::damage::DamageWatch;
use crate::explain::{allocator_gap, baseline_gaps, damaged_state_gap, refusals};
use crate::explore::{FollowUpHints, Plan, Queue, Scope};
use crate::jobs::{Jobs, with_jobs};
use crate::model::{
    Baseline, Excerpt, Facts, Options, Planned, Report, Result, Shard, Site, Trial, memory_of,
};
use crate::record::{RecordedTrial, run_trial};
use crate::run::{FileWatch, Subject};

/// How often the program's files are looked at while trials pass. After a finding they always are.
const MODULE_CHECK: Duration = Duration::from_millis(100);

/// A trial that has run. Whoever is given it adds it to the report.
#[non_exhaustive]
pub struct Finished<'a> {
    /// The trial.
    pub trial: Trial,
    /// What its run did.
    pub facts: &'a Facts,
    /// The most trials that are left, unless one of them finds an error path.
    pub left: usize,
    /// Whether sites have been added to the report since the last trial.
    pub has_new_sites: bool,
}

/// A callback that gets each trial as it ends, on the thread that runs the sweep.
pub type OnFinished<'a> = &'a mut dyn FnMut(&mut Report, Finished) -> Result<()>;

/// A subject whose baselines are sound, and the plan for it.
pub struct Survey<'a> {
    pub(crate) baselines: Baselines<'a>,
    plan: Plan,
    options: Options,
    shard: Option<Shard>,
    damage: DamageWatch,
}

impl<'a> Survey<'a> {
    /// Runs the baselines and plans.
    ///
    /// # Errors
    ///
    /// When the options are wrong, the baselines are unsound, or the plan is empty.
    pub fn new(
        subject: &'a dyn Subject,
        options: &Options,
        on_baseline: OnBaseline,
    ) -> Result<Self> {
        let scope = Scope::new(options)?;
        // Tests that run side by side share a folder, so its changes say nothing about a closure.
        let mut files = if subject.command().is_empty() {
            FileWatch::default()
        } else {
            FileWatch::new()
        };
        let baselines = Baselines::run(
            subject,
            options,
            &scope,
            Watch::Sites,
            &mut files,
            on_baseline,
        )?;
        let plan = Plan::new(&baselines.sites, scope)?;
        Ok(Self {
            baselines,
            plan,
            options: options.clone(),
            shard: None,
            damage: DamageWatch::new(files),
        })
    }

    /// Keeps only the trials of one shard, which may be none.
    pub fn keep(&mut self, shard: Shard) {
        self.plan.keep(shard);
        self.shard = Some(shard);
    }

    /// The sites that have trials, in any shard.
    pub fn sites(&self) -> &[Site] {
        &self.plan.sites
    }

    /// Whether a baseline reached the site with this id, in the plan or not.
    pub fn reaches(&self, site: &str) -> bool {
        let mut recorded = self
            .baselines
            .runs
            .iter()
            .flat_map(|run| &run.snapshot.sites);
        site.parse().is_ok_and(|id| {
            // A site of 0.1.0 under Python has an id of its native frames alone.
            self.baselines.sites.by_id.contains_key(&id)
                || recorded.any(|seen| seen.site.ids().any(|own| own == id))
        })
    }

    /// Every trial with one fault that may run.
    pub fn planned(&self) -> impl Iterator<Item = Planned> {
        self.plan.trials()
    }

    /// A report with no trials yet.
    pub fn report(&self) -> Report {
        let Baselines {
            runs,
            request,
            subject,
            ..
        } = &self.baselines;
        let baseline = Baseline {
            duration_ms: runs[1].duration.as_millis() as u64,
            output: Excerpt::of(&runs[1].first, &runs[1].first.said),
            memory: memory_of(&runs[1]),
        };
        Report {
            shard: self.shard,
            time_limit_s: request.time_limit.as_secs_f64(),
            baseline,
            sites: self.plan.sites.clone(),
            gaps: [
                baseline_gaps(runs.each_ref(), &self.plan.scope.apis, request.repeats),
                Vec::from_iter(allocator_gap(
                    &self.plan.sites,
                    &runs[1],
                    &self.plan.scope.apis,
                )),
                self.plan.gaps.clone(),
            ]
            .concat(),
            plan: self.baselines.identity(&self.options),
            ..Report::new(subject.command(), &self.options)
        }
    }

    /// Runs one trial. `None` if its fault had nothing to act on.
    ///
    /// # Errors
    ///
    /// When it cannot be run, or the program has changed.
    pub fn trial(&self, planned: &Planned) -> Result<Option<(Trial, Facts)>> {
        let recorded = run_trial(&self.baselines, &self.plan, planned)?;
        self.baselines.check_modules()?;
        Ok(recorded.map(|recorded| (recorded.trial, recorded.facts)))
    }

    /// Runs the plan, except for the trials that `report` has, `jobs` at a time, and then a closing
    /// baseline. Marks the report complete if all of it ran.
    ///
    /// # Errors
    ///
    /// The first of a trial or of `finished`; trials that are running then still finish. Also when the
    /// program changes, or the trials damage its files and no one of them can be shown to have done it.
    pub fn run(&mut self, jobs: usize, report: &mut Report, finished: OnFinished) -> Result<()> {
        let (baselines, plan) = (&self.baselines, &self.plan);
        let mut sweep = RunningSweep {
            baselines,
            queue: Queue::new(plan),
            damage: &mut self.damage,
            stored: report
                .trials
                .iter()
                .map(|trial| (trial.id.clone(), FollowUpHints::of(trial)))
                .collect(),
            overlapping: HashSet::new(),
            unreported: Vec::new(),
            has_new_sites: false,
            report,
            finished,
        };
        with_jobs(
            jobs,
            &|planned| run_trial(baselines, plan, planned),
            |jobs| {
                let ran = sweep.run(jobs);
                // After an error, the trials that were under way are still stored.
                jobs.cancel_unstarted();
                while let Some((_, ended)) = jobs.wait() {
                    sweep.unreported.extend(
                        ended
                            .ok()
                            .flatten()
                            .filter(|_| baselines.check_modules().is_ok()),
                    );
                }
                let stored = sweep.report_finished_trials();
                ran.and(stored)
            },
        )
    }
}

type Trials<'scope, 'env> = Jobs<'scope, 'env, Planned, Result<Option<RecordedTrial>>>;

/// A sweep that is under way.
struct RunningSweep<'a, 'callback> {
    baselines: &'a Baselines<'a>,
    queue: Queue<'a>,
    damage: &'a mut DamageWatch,
    /// The trials of an earlier sweep that this one resumes.
    stored: HashMap<String, FollowUpHints>,
    /// The running trials that have had another beside them.
    overlapping: HashSet<String>,
    /// Trials that have ended, and wait for the state to be checked or for the next ones to start.
    unreported: Vec<RecordedTrial>,
    has_new_sites: bool,
    report: &'a mut Report,
    finished: OnFinished<'callback>,
}

impl RunningSweep<'_, '_> {
    fn run(&mut self, jobs: &mut Trials) -> Result<()> {
        let mut module_check = Instant::now();
        loop {
            self.fill(jobs);
            self.report_finished_trials()?;
            let Some(suspicious) = self.wait(jobs)? else {
                break;
            };
            if module_check.elapsed() > MODULE_CHECK {
                self.baselines
                    .check_modules()
                    .inspect_err(|_| self.unreported.clear())?;
                module_check = Instant::now();
            }
            while suspicious && jobs.running() > 0 {
                self.wait(jobs)?;
            }
            if suspicious && !self.check_state()? {
                return Ok(());
            }
        }
        if !self.damage.has_unverified_trials() || self.check_state()? {
            self.report.complete = true;
        }
        Ok(())
    }

    fn fill(&mut self, jobs: &mut Trials) {
        while jobs.has_room()
            && let Some(planned) = self.queue.take()
        {
            match self.stored.remove(&planned.id) {
                Some(hints) => self.follow(&planned, Some(hints)),
                None => {
                    if jobs.running() > 0 {
                        self.overlapping
                            .extend(self.queue.running().map(str::to_owned));
                    }
                    jobs.start(planned);
                }
            }
        }
    }

    fn follow(&mut self, planned: &Planned, hints: Option<FollowUpHints>) {
        self.queue.finish(planned, hints, |id| {
            self.report.sites.iter().find(|site| site.id == id)
        });
    }

    /// Waits for a trial, and says whether the state should be checked after it. `None` if none is running.
    fn wait(&mut self, jobs: &mut Trials) -> Result<Option<bool>> {
        let Some((planned, ended)) = jobs.wait() else {
            return Ok(None);
        };
        let mut ended = ended?;
        let error_paths = ended
            .as_mut()
            .map(|ended| std::mem::take(&mut ended.error_paths))
            .unwrap_or_default();
        // Only a second fault makes trials there, and so needs them in the report.
        for site in error_paths
            .into_iter()
            .filter(|_| planned.faults.len() < self.report.options.depth.unwrap_or(1).into())
        {
            if self.report.sites.iter().all(|known| known.id != site.id) {
                self.report.sites.push(site);
                self.has_new_sites = true;
            }
        }
        let trial = ended.as_ref().map(|ended| &ended.trial);
        self.follow(&planned, trial.map(FollowUpHints::of));
        self.report.void_trials += u64::from(trial.is_none());
        let overlapped = self.overlapping.remove(&planned.id);
        let suspicious =
            self.damage
                .after_trial(&planned.id, trial.map(|trial| trial.verdict), overlapped);
        self.unreported.extend(ended);
        Ok(Some(suspicious))
    }

    fn report_finished_trials(&mut self) -> Result<()> {
        let (mut result, ended) = (Ok(()), std::mem::take(&mut self.unreported));
        for (waiting, RecordedTrial { trial, facts, .. }) in (0..ended.len()).rev().zip(ended) {
            let (left, has_new_sites) = (
                self.queue.left().saturating_sub(self.stored.len()) + waiting,
                std::mem::take(&mut self.has_new_sites),
            );
            result = result.and((self.finished)(
                self.report,
                Finished {
                    trial,
                    facts: &facts,
                    left,
                    has_new_sites,
                },
            ));
        }
        result
    }

    /// Runs the subject with no fault, and says whether the sweep can go on.
    fn check_state(&mut self) -> Result<bool> {
        let Some(disagreement) = self.baselines.disagreement()? else {
            self.damage.clear();
            return Ok(true);
        };
        let Some(damaging_trial) = self.damage.damaging_trial() else {
            self.unreported.clear();
            self.report
                .gaps
                .push(damaged_state_gap(&disagreement, None));
            return Err(refusals::damaged_state(
                self.baselines.runs[0].role,
                &disagreement,
            ));
        };
        self.report
            .trials
            .retain(|trial| !damaging_trial.later.contains(&trial.id));
        self.unreported
            .retain(|ended| !damaging_trial.later.contains(&ended.trial.id));
        let trials = self
            .report
            .trials
            .iter_mut()
            .chain(self.unreported.iter_mut().map(|ended| &mut ended.trial));
        trials
            .filter(|trial| trial.id == damaging_trial.id)
            .for_each(|trial| damaging_trial.mark_poisoned(trial, &disagreement));
        let left_out =
            damaging_trial.later.len() + self.queue.left().saturating_sub(self.stored.len());
        self.report.complete = left_out == 0;
        if left_out > 0 {
            self.report.gaps.push(damaged_state_gap(
                &disagreement,
                Some((&damaging_trial.id, left_out)),
            ));
        }
        Ok(false)
    }
}
