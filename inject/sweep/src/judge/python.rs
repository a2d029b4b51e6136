//! Judges the Python exceptions that nothing caught by their types and chains, not by what was printed.

use faultsweep_classifier::Class;
use faultsweep_inject::python::{Exception, Meaning, Origin};

use super::crash::CrashEvidence;
use super::message::{NamedClass, quote};
use crate::model::text::mask;
use crate::model::{Crash, Difference, Facts, Role, Stack, UncaughtException};

/// The exceptions that runs with no fault have too, such as those of tests that are expected to fail.
pub(super) struct BaselineExceptions(Vec<String>);

fn identity(uncaught: &UncaughtException) -> String {
    let place = uncaught.exception.frames.first();
    format!("{} {place:?}", mask(&uncaught.exception.line()))
}

fn is_failed_test(uncaught: &UncaughtException) -> bool {
    uncaught.origin == Origin::Test && uncaught.exception.is_failed_assertion()
}

/// The exception of the chain that says what happened.
fn decisive_exception(uncaught: &UncaughtException) -> (Meaning, &Exception) {
    uncaught.exception.meaning()
}

impl BaselineExceptions {
    pub fn of(baselines: [&Facts; 2]) -> Self {
        Self(
            baselines
                .iter()
                .flat_map(|run| &run.exceptions)
                .map(identity)
                .collect(),
        )
    }

    /// A test runner that succeeds has expected the failure of a test, or has tried it again.
    fn new_in<'a>(&self, run: &'a Facts) -> impl Iterator<Item = &'a UncaughtException> {
        let counts =
            |uncaught: &&UncaughtException| uncaught.origin != Origin::Test || run.first.failed;
        run.exceptions
            .iter()
            .filter(counts)
            .filter(|uncaught| !self.0.contains(&identity(uncaught)))
    }

    /// The crash that an exception shows by being a programming error.
    pub fn crash_evidence(&self, run: &Facts) -> Option<CrashEvidence> {
        let is_bug = |uncaught: &&UncaughtException| {
            decisive_exception(uncaught).0 == Meaning::Bug && !is_failed_test(uncaught)
        };
        let uncaught = self.new_in(run).find(is_bug)?;
        let (_, bug) = decisive_exception(uncaught);
        Some(CrashEvidence {
            frames: uncaught.frames.clone(),
            message: Some(bug.line()),
            ..CrashEvidence::new(
                Crash::Exception(Some(bug.name.clone())),
                uncaught.pid != run.pid,
            )
        })
    }

    /// A test that got no error from what it called, and found the result wrong.
    pub fn failed_assertion(&self, run: &Facts) -> Option<Difference> {
        let is_about_result = |uncaught: &&UncaughtException| {
            is_failed_test(uncaught) && decisive_exception(uncaught).0 == Meaning::Bug
        };
        let line = self.new_in(run).find(is_about_result)?.exception.line();
        Some(Difference::plain(format!(
            "a test's assertion failed: {}",
            quote(line.lines().next().unwrap_or_default())
        )))
    }

    /// What the exception that made a command fail tells its caller, and where it was raised.
    /// `printed` is the class of the text, which counts if the exception names no cause.
    pub fn class_and_raise_site(
        &self,
        run: &Facts,
        injected: &[Class],
        printed: &NamedClass,
    ) -> Option<(NamedClass, Stack)> {
        let of = |origin| {
            self.new_in(run)
                .filter(move |uncaught| uncaught.origin == origin)
        };
        // Another process's exception counts only if the command has let it through.
        let reached_caller = |uncaught: &&UncaughtException| {
            uncaught.pid == run.pid || run.first.said.contains(&uncaught.exception.name)
        };
        let of_test =
            of(Origin::Test).min_by_key(|uncaught| injected.contains(&uncaught.exception.class()));
        let of_process = || {
            of(Origin::Process)
                .filter(reached_caller)
                .min_by_key(|uncaught| uncaught.pid != run.pid)
        };
        let uncaught = of_test
            .or_else(of_process)
            .filter(|_| run.role == Role::Command && run.first.failed)?;
        let (meaning, exception) = decisive_exception(uncaught);
        // A test runner prints source and docstrings, which are no evidence.
        let named = if meaning == Meaning::NoCause
            && uncaught.origin != Origin::Test
            && printed.class != Class::Failed
        {
            printed.clone()
        } else {
            NamedClass {
                class: uncaught.exception.class(),
                line: Some(quote(&exception.line())),
            }
        };
        Some((named, uncaught.frames.clone()))
    }
}
