//! The baselines, which are runs with no fault. Two come before the trials and define the right
//! behaviour. Later ones check that the trials have not changed it.

use std::time::Duration;

use faultsweep_inject::Watch;
use parking_lot::Mutex;

use crate::explain::{refusals, simulation};
use crate::explore::{Scope, SiteNames, Sites};
use crate::judge::{Judge, Library};
use crate::model::{Error, Facts, HeldMemory, Identity, Leak, Options, Result, Role};
use crate::run::{self, FileWatch, ModuleWatch, Request, Subject, language_of_programs};

const BASELINE_LIMIT: Duration = Duration::from_secs(600);

/// The time that a trial gets, after baselines that took `first` and `second`.
///
/// The first run counts too, because it fills caches, such as those of compiled kernels. A fault
/// can lead the program to a kernel that is in no cache, and the trial is then as slow.
fn time_limit(first: Duration, second: Duration) -> Duration {
    (second * 5).max(first * 3).max(Duration::from_secs(20))
}

/// Two runs that succeeded and agree, and what follows from them.
pub(crate) struct Baselines<'a> {
    pub subject: &'a dyn Subject,
    pub runs: [Facts; 2],
    pub sites: Sites,
    pub judge: Judge,
    /// What every later run is asked to do, but for its fault.
    pub request: Request,
    modules: Mutex<ModuleWatch>,
}

/// A callback that gets each baseline, with its number from 1, before it is checked.
pub type OnBaseline<'a> = &'a mut dyn FnMut(usize, &Facts) -> Result<()>;

impl Options {
    /// Refuses what is plainly wrong, before anything is run or written.
    ///
    /// # Errors
    ///
    /// When an API, fault, function or pattern is not valid.
    pub fn check(&self) -> Result<()> {
        self.check_host(&self.setup()?)?;
        self.check_simulation()?;
        Scope::new(self).and(crate::judge::check_options(self))
    }
}

/// Refuses any run, with a fault or without, whose record is incomplete.
pub(crate) fn check_record(run: &Facts) -> Result<()> {
    run.snapshot
        .problem
        .clone()
        .map_or(Ok(()), |problem| Err(Error::Untestable(problem)))
}

/// Adds what else `run` shows that may explain why it was refused.
fn with_hints(error: Error, run: &Facts) -> Error {
    let gaps = run.snapshot.simulation.gaps().into_iter();
    let hints = gaps
        .map(|gap| format!("Note: {}.", crate::text::one_line(&gap, 400)))
        .chain(refusals::background_hint(run));
    match error {
        Error::Untestable(message) => {
            Error::Untestable(hints.fold(message, |message, hint| message + "\n" + &hint))
        }
        error => error,
    }
}

impl<'a> Baselines<'a> {
    /// `files` is brought up to date after the first run, so that it is left with the second's changes.
    pub fn run(
        subject: &'a dyn Subject,
        options: &Options,
        scope: &Scope,
        watch: Watch,
        files: &mut FileWatch,
        on_baseline: OnBaseline,
    ) -> Result<Self> {
        let timeout = options.timeout.map(Duration::from_secs_f64);
        let mut setup = options.setup()?;
        (setup.watch, setup.observe) = (watch, true);
        let mut request = Request {
            setup,
            time_limit: timeout.unwrap_or(BASELINE_LIMIT),
            repeats: watch == Watch::Sites,
        };
        let mut run = |number| {
            tracing::debug!(number, "running a baseline");
            let mut run = subject.observe(&request)?;
            if run.later_answers().any(|answer| answer.failed) {
                request.repeats = false;
                run = subject.observe(&request)?;
            }
            on_baseline(number, &run)?;
            let checked = check_record(&run)
                .and_then(|()| simulation::check_served(&run, options))
                .and_then(|()| refusals::check_success(&run, request.time_limit))
                .and_then(|()| scope.check_labels(&run.snapshot))
                .and_then(|()| {
                    refusals::check_calls(&run, &scope.apis, || language_of_programs(&run))
                })
                .and_then(|()| refusals::check_outputs(&run, options));
            checked
                .map_err(|error| with_hints(error, &run))
                .map(|()| run)
        };
        let first = run(1)?;
        let mut modules = ModuleWatch::new(subject.command(), &first);
        files.changes();
        let runs = [first, run(2)?];
        modules.accept_rewritten(&runs);
        modules.check(false)?;

        let names = SiteNames {
            describe: run::describe_site,
            function_at: run::outermost_symbol,
        };
        let sites = Sites::of(runs.each_ref().map(|run| &run.snapshot), names);
        let mut judge = Judge::new(runs.each_ref(), options, sites.ids())?;
        let libraries = sites
            .by_id
            .iter()
            .map(|(&id, seen)| (id, Library::around(&seen.site)));
        judge.libraries = libraries.filter(|(_, around)| !around.is_empty()).collect();
        request.time_limit =
            timeout.unwrap_or_else(|| time_limit(runs[0].duration, runs[1].duration));
        let baselines = Self {
            subject,
            runs,
            sites,
            judge,
            request,
            modules: modules.into(),
        };
        baselines
            .check_results(options)
            .map_err(|error| with_hints(error, &baselines.runs[1]))?;
        if let Some(hint) = refusals::background_hint(&baselines.runs[1])
            .filter(|_| !baselines.runs[1].survivors.is_empty())
        {
            tracing::warn!("{hint}");
        }
        Ok(baselines)
    }

    fn check_results(&self, options: &Options) -> Result<()> {
        let [first, second] = &self.runs;
        let is_compared =
            options.compares_results() && options.check.is_none() && first.role != Role::Closure;
        if is_compared && self.judge.results.is_empty() {
            return Err(refusals::empty_result(second));
        }
        let mut answers = first
            .answers()
            .enumerate()
            .filter(|(_, answer)| answer.result().is_some());
        match answers.find_map(|(round, answer)| self.judge.results.difference(answer, round == 0))
        {
            Some(difference) => Err(refusals::disagreement(first.role, &difference)),
            None => Ok(()),
        }
    }

    /// What the plan was made from.
    pub fn identity(&self, options: &Options) -> Identity {
        Identity::of(self.subject.command(), options, &self.sites.modules)
    }

    /// Refuses to go on if the program or a library is no longer that of the baselines.
    pub fn check_modules(&self) -> Result<()> {
        self.modules.lock().check(false)
    }

    /// The same after a run that missed a site, which even a module that every run rewrites can explain.
    pub fn check_all_modules(&self) -> Result<()> {
        self.modules.lock().check(true)
    }

    /// Runs the subject with no fault once more. If that no longer does what the baselines did, says
    /// how, in words that follow "a run with no fault".
    pub fn disagreement(&self) -> Result<Option<String>> {
        /// Two runs can agree on a site by chance, as when it depends on which thread is first.
        const TRIES_FOR_A_SITE: usize = 3;
        let (request, mut missing) = (
            Request {
                repeats: false,
                ..self.request.clone()
            },
            None,
        );
        for _ in 0..TRIES_FOR_A_SITE {
            tracing::debug!("running a closing baseline");
            let run = self.subject.observe(&request)?;
            self.check_modules()?;
            check_record(&run)?;
            if let Some(answer) = run.answers().find(|answer| answer.failed) {
                let words = answer
                    .said
                    .lines()
                    .rfind(|line| !line.trim().is_empty())
                    .unwrap_or("it prints nothing");
                return Ok(Some(format!(
                    "fails ({}): {}",
                    answer.end,
                    crate::text::one_line(words, 200)
                )));
            }
            let is_compared = self.runs[1].first.result().is_some();
            if let Some(difference) = self
                .judge
                .results
                .difference(&run.first, true)
                .filter(|_| is_compared)
            {
                return Ok(Some(format!("gives another result: {}", difference.text)));
            }
            // Only a sweep's runs record every site.
            let records_sites = request.setup.watch == Watch::Sites;
            missing = self
                .sites
                .steady_site_missing_from(&run.snapshot)
                .filter(|_| records_sites);
            if missing.is_none() {
                break;
            }
        }
        Ok(missing.map(|site| format!("does not reach {}", site.headline())))
    }

    /// Memory that `run` left behind, as a report shows it.
    pub fn describe_leak(&self, held: &HeldMemory, run: &Facts) -> Leak {
        let site = self
            .sites
            .describe(&run.snapshot, held.recorded)
            .unwrap_or_default();
        Leak {
            site: held.site.to_string(),
            bytes: held.bytes,
            from: site.headline(),
            frames: site.frames.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_has_time_to_fill_the_caches_that_the_first_baseline_filled() {
        for (first, second, limit) in [(1, 1, 20), (10, 10, 50), (27, 1, 81)] {
            let [first, second] = [first, second].map(Duration::from_secs);
            assert_eq!(time_limit(first, second).as_secs(), limit);
        }
    }
}
