//! The sweep inside a test.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use faultsweep_classifier::{Class, Status};
use faultsweep_inject::linked::{self, Point};
use faultsweep_inject::state::TRIAL_VARIABLE;
use faultsweep_inject::{Api, State};
use serde::{Deserialize, Serialize};

use crate::Survey;
use crate::model::text::plural;
use crate::model::{Context, Error, Facts, Hits, Mode, Options, Report, Result};
use crate::run::Subject;
use crate::run::closure::{EARLIER_VARIABLE, Fork, TestRerun, TrialProcess};

/// What the closure of a [`Sweep`] can return.
pub trait Outcome {
    /// The status that the caller gets, and the result as text, if there is one.
    fn into_parts(self) -> (Status, Option<String>);
}

impl Outcome for Status {
    fn into_parts(self) -> (Status, Option<String>) {
        (self, None)
    }
}

/// Results compare by their `Debug` text.
impl<T: Debug, E: Debug + Into<Status>> Outcome for Result<T, E> {
    fn into_parts(self) -> (Status, Option<String>) {
        match self {
            Ok(value) => (
                Status::Success,
                Some(format!("{value:?}")).filter(|text| text != "()"),
            ),
            Err(error) => {
                let text = format!("{error:?}");
                (error.into(), Some(text))
            }
        }
    }
}

/// Why a [`Sweep`] could test nothing.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{0}")]
pub struct SweepError(String);

/// Fails every charge and point that a closure reaches, one trial at a time.
///
/// Each trial is a process of its own that reruns the current test up to this sweep. So tests in
/// parallel never see each other's faults, every thread is covered, and an abort or a hang is a
/// verdict. A trial passes when the closure returns the fault's status or the right result, and
/// every charge that it made has been released.
#[derive(Clone, Debug)]
#[must_use = "a sweep does nothing until it is run"]
pub struct Sweep {
    options: Options,
    jobs: usize,
    retry: bool,
    allow_retained: bool,
    require_all_points: bool,
}

thread_local! {
    /// What this test's sweeps have given. A rerun is handed these, so as to pass the same way.
    static EARLIER: RefCell<Vec<Result<Report, SweepError>>> = const { RefCell::new(Vec::new()) };
    static PASSED: Cell<usize> = const { Cell::new(0) };
}

impl Default for Sweep {
    fn default() -> Self {
        Self::new()
    }
}

impl Sweep {
    /// A sweep of the first and last hit of every site, in every mode.
    pub fn new() -> Self {
        let options = Options {
            apis: vec![Api::Linked.to_string()],
            ..Options::default()
        };
        Self {
            options,
            jobs: 1,
            retry: false,
            allow_retained: false,
            require_all_points: false,
        }
    }

    /// Tries these classes, in place of out-of-memory, device-lost, unavailable and failed.
    pub fn faults(mut self, classes: impl IntoIterator<Item = Class>) -> Self {
        self.options.faults = classes.into_iter().map(|class| class.to_string()).collect();
        self
    }

    /// Tries only these modes.
    pub fn modes(mut self, modes: impl IntoIterator<Item = Mode>) -> Self {
        self.options.modes = modes.into_iter().collect();
        self
    }

    /// Sweeps only sites whose label or name matches `glob`, or that of another call of this.
    pub fn only(mut self, glob: &str) -> Self {
        self.options.only.push(glob.to_owned());
        self
    }

    /// Tries these hits of each site.
    pub fn hits(mut self, hits: Hits) -> Self {
        self.options.hits = Some(hits);
        self
    }

    /// With 2, also fails the sites that only an error path reaches, with the first fault in place.
    ///
    /// # Panics
    ///
    /// Unless `depth` is 1 or 2.
    pub fn depth(mut self, depth: u8) -> Self {
        assert!((1..=2).contains(&depth), "the depth is 1 or 2");
        self.options.depth = Some(depth).filter(|&depth| depth > 1);
        self
    }

    /// Calls a run hung after this long, in place of a few times the baselines and at least 20 s.
    pub fn timeout(mut self, limit: Duration) -> Self {
        const LONGEST: Duration = Duration::from_secs(Options::MAX_TIMEOUT_S);
        self.options.timeout = Some(limit.min(LONGEST).as_secs_f64());
        self
    }

    /// Runs this many trials at once.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs, ..self }
    }

    /// Calls the closure a second time in each trial, with the fault gone. If it then fails or gives
    /// another result, the trial is `poisoned`. Keep the back end outside the closure for this.
    pub fn retry(self) -> Self {
        Self {
            retry: true,
            ..self
        }
    }

    /// Accepts that the closure keeps charges with no fault, as a cache does. Only more is a leak.
    pub fn allow_retained(self) -> Self {
        Self {
            allow_retained: true,
            ..self
        }
    }

    /// Compares no result, for a closure that checks its own. Success is then `unchecked`.
    pub fn status_only(mut self) -> Self {
        self.options.exit_only = true;
        self
    }

    /// Makes the sweep fail if the program declares a point that no run reached.
    pub fn require_all_points(self) -> Self {
        Self {
            require_all_points: true,
            ..self
        }
    }

    /// Sweeps `closure`, and prints the summary.
    ///
    /// # Panics
    ///
    /// On any finding, or if nothing could be tested.
    #[track_caller]
    pub fn run<O: Outcome>(&self, closure: impl FnMut() -> O) -> Report {
        self.assert_clean(self.report(closure))
    }

    /// Sweeps `closure`, and leaves the findings to the caller.
    ///
    /// # Errors
    ///
    /// When nothing could be tested.
    pub fn report<O: Outcome>(&self, mut closure: impl FnMut() -> O) -> Result<Report, SweepError> {
        self.report_or_enter_trial().unwrap_or_else(|trial| {
            self.answer(&trial, &mut closure);
            trial.leave()
        })
    }

    /// [`run`](Self::run) for an asynchronous test, on any executor. It blocks while the trials run.
    ///
    /// # Panics
    ///
    /// On any finding, or if nothing could be tested.
    pub async fn run_async<O: Outcome>(&self, closure: impl AsyncFnMut() -> O) -> Report {
        self.assert_clean(self.report_async(closure).await)
    }

    /// [`report`](Self::report) for an asynchronous test.
    ///
    /// # Errors
    ///
    /// When nothing could be tested.
    pub async fn report_async<O: Outcome>(
        &self,
        mut closure: impl AsyncFnMut() -> O,
    ) -> Result<Report, SweepError> {
        let trial = match self.report_or_enter_trial() {
            Ok(report) => return report,
            Err(trial) => trial,
        };
        for round in self.rounds() {
            let mut future = pin!(closure());
            let outcome = std::future::poll_fn(|context| {
                let poll = || linked::from_here(|| future.as_mut().poll(context));
                catch_unwind(AssertUnwindSafe(poll))
                    .map_or_else(|panic| Poll::Ready(Err(panic)), |poll| poll.map(Ok))
            });
            if !trial.answer(round, outcome.await.map(O::into_parts)) {
                break;
            }
        }
        trial.leave()
    }

    /// [`report`](Self::report) for callers with no Rust test harness: each run is a fork of this
    /// process, one at a time.
    ///
    /// # Safety
    ///
    /// No other thread may hold a lock that `closure` needs, since a fork has only this thread.
    ///
    /// # Errors
    ///
    /// When nothing could be tested.
    pub unsafe fn report_forked<O: Outcome>(
        &self,
        closure: impl Fn() -> O + Sync,
    ) -> Result<Report, SweepError> {
        let subject = Fork(&|trial| self.answer(trial, &mut &closure));
        self.clone()
            .jobs(1)
            .sweep(&subject)
            .map_err(|error| SweepError(error.to_string()))
    }

    /// Whether `report` has no finding, and no unreached point if that was required.
    pub fn accepts(&self, report: &Report) -> bool {
        report.passed() && (!self.require_all_points || report.unreached_points.is_empty())
    }

    #[track_caller]
    fn assert_clean(&self, report: Result<Report, SweepError>) -> Report {
        let report = match report {
            Ok(report) => report,
            Err(error) => panic!("the sweep tested nothing: {error}"),
        };
        assert!(self.accepts(&report), "the sweep did not pass\n\n{report}");
        println!("{report}");
        report
    }

    fn rounds(&self) -> std::ops::Range<usize> {
        0..if self.retry { 2 } else { 1 }
    }

    fn answer<O: Outcome>(&self, trial: &TrialProcess, closure: &mut impl FnMut() -> O) {
        let mut call = || {
            catch_unwind(AssertUnwindSafe(|| {
                linked::from_here(&mut *closure).into_parts()
            }))
        };
        self.rounds().all(|round| trial.answer(round, call()));
    }

    /// The sweep's report, or, if this process is one of its trials, the way to answer.
    fn report_or_enter_trial(&self) -> Result<Result<Report, SweepError>, TrialProcess> {
        let Some(state) = std::env::var_os(TRIAL_VARIABLE) else {
            let report = self.rerun().map_err(|error| SweepError(error.to_string()));
            EARLIER.with_borrow_mut(|earlier| earlier.push(report.clone()));
            return Ok(report);
        };
        let earlier = std::env::var_os(EARLIER_VARIABLE).and_then(|path| std::fs::read(path).ok());
        let earlier: Vec<_> = earlier
            .and_then(|json| serde_json::from_slice(&json).ok())
            .unwrap_or_default();
        match (
            earlier.into_iter().nth(PASSED.replace(PASSED.get() + 1)),
            State::open(state.as_ref()),
        ) {
            (Some(report), _) => Ok(report),
            (None, Ok(state)) => Err(TrialProcess::enter(state)),
            (None, Err(error)) => Ok(Err(SweepError(error.to_string()))),
        }
    }

    fn rerun(&self) -> Result<Report> {
        let file = tempfile::NamedTempFile::new().context("make a temporary file")?;
        let json = EARLIER
            .with_borrow(serde_json::to_vec)
            .context("save earlier reports")?;
        std::fs::write(&file, json).context("save earlier reports")?;
        self.sweep(&TestRerun::of_current_test(file.path().into())?)
    }

    fn sweep(&self, subject: &dyn Subject) -> Result<Report> {
        let mut reached = HashSet::new();
        let mut note = |run: &Facts| {
            let sites = run.snapshot.sites.iter().map(|seen| &seen.site);
            reached.extend(sites.map(|site| (site.label.clone(), site.file.clone(), site.line)));
        };
        let mut survey = Survey::new(subject, &self.options, &mut |_, run| {
            note(run);
            Ok(())
        })?;
        if !self.allow_retained {
            refuse_retained(&survey)?;
        }
        let mut report = survey.report();
        survey.run(self.jobs, &mut report, &mut |report, finished| {
            note(finished.facts);
            report.trials.push(finished.trial);
            Ok(())
        })?;
        for point in Point::all() {
            let (name, (file, line)) = (point.name(), point.location());
            if !reached.contains(&(name.to_owned(), file.to_owned(), line)) {
                report
                    .unreached_points
                    .push(format!("point:{name} at {file}:{line}"));
            }
        }
        report.unreached_points.sort();
        report.tally();
        Ok(report)
    }
}

fn refuse_retained(survey: &Survey) -> Result<()> {
    let run = &survey.baselines.runs[1];
    let held = survey.baselines.judge.memory.held_at_end(run);
    if held.is_empty() {
        return Ok(());
    }
    let lines = held.iter().map(|leak| {
        format!(
            "\n    {} from {}",
            plural(leak.bytes, "byte"),
            survey.baselines.describe_leak(leak, run).from
        )
    });
    Err(Error::Untestable(format!(
        "with no fault, the closure does not release every charge that it makes. Never released:{}\n\
         Release them, or allow retained charges if they are meant to outlive the closure.",
        lines.collect::<String>()
    )))
}
