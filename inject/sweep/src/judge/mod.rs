//! The judge: a pure function from the facts of a trial and of its baselines to a finding.

mod compare;
mod contract;
mod crash;
mod ends;
mod leak;
mod libraries;
mod message;
mod output;
mod python;
mod results;

use std::collections::{HashMap, HashSet};

use contract::Contract;
use crash::CrashEvidence;
use ends::BaselineEnds;
use faultsweep_classifier::{Class, stated_status};
use faultsweep_inject::python::without_tracebacks;
use faultsweep_inject::state::Uses;
use faultsweep_inject::{Ability, Api, FunctionId, SiteId};
use leak::BaselineMemory;
pub(crate) use libraries::Library;
use message::NamedClass;
use output::BaselineOutput;
use python::BaselineExceptions;
use results::ExpectedResults;

use crate::model::{
    Answer, Crash, End, Facts, Finding, Hang, Mark, Misreport, Options, Poison, Problem, Result,
    Role, RuntimeReportKind, Stack, Verdict,
};

/// What was done to a run.
#[derive(Default)]
pub(crate) struct InjectedFaults {
    /// The classes that the program was told of. Naming any of them is right.
    pub classes: Vec<Class>,
    /// The function that failed, if it is just one.
    pub function: Option<FunctionId>,
    pub fired: bool,
}

/// Knows what a run with no fault does.
pub(crate) struct Judge {
    pub results: ExpectedResults,
    pub memory: BaselineMemory,
    /// For each site within cuBLAS or cuDNN, which of them.
    pub libraries: HashMap<SiteId, Vec<Library>>,
    contract: Contract,
    exit_only: bool,
    compares_results: bool,
    said: BaselineOutput,
    /// What a server or a closure prints, which is no evidence but can show a crash.
    logged: BaselineOutput,
    ends: BaselineEnds,
    exceptions: BaselineExceptions,
    uses: Vec<Uses>,
    answers_twice: bool,
    /// Whether it is a server that ends when it is asked to, and whether it ends by itself.
    stops: bool,
    ends_by_itself: bool,
    /// Whether a server's later answers are those of its first or second request.
    repeats_itself: bool,
}

fn log_of(run: &Facts) -> String {
    if run.role != Role::Command {
        run.printed()
    } else {
        String::new()
    }
}

/// Refuses the options of the judge that are plainly wrong.
pub(crate) fn check_options(options: &Options) -> Result<()> {
    compare::Comparer::new(options)
        .and(Contract::new(options))
        .map(drop)
}

impl Judge {
    /// `sites` are the ids of all the baselines' sites, as the plan names them.
    pub fn new(baselines: [&Facts; 2], options: &Options, sites: HashSet<SiteId>) -> Result<Self> {
        let output = |text: fn(&Facts) -> String| {
            BaselineOutput::of(baselines.map(text).each_ref().map(String::as_str))
        };
        let compared = Options {
            exit_only: !options.compares_results(),
            ..options.clone()
        };
        let results = ExpectedResults::of(baselines, &compared)?;
        let mut later_answers = baselines.iter().flat_map(|run| run.later_answers());
        Ok(Self {
            repeats_itself: later_answers.all(|answer| results.difference(answer, false).is_none()),
            results,
            memory: BaselineMemory::of(baselines, sites),
            libraries: HashMap::new(),
            contract: Contract::new(options)?,
            exit_only: options.exit_only,
            compares_results: options.compares_results(),
            said: output(|run| {
                Vec::from_iter(run.answers().map(|answer| answer.said.as_str())).join("\n")
            }),
            logged: output(log_of),
            ends: BaselineEnds::of(baselines),
            exceptions: BaselineExceptions::of(baselines),
            uses: baselines[1].snapshot.uses.clone(),
            answers_twice: baselines[1].second.is_some(),
            stops: baselines
                .iter()
                .all(|run| run.stopped && !run.outlived_stop()),
            ends_by_itself: baselines.iter().any(|run| run.server.ended_by_itself),
        })
    }

    pub fn judge(&self, run: &Facts, injected: &InjectedFaults) -> Finding {
        let novel = self.said.novel(&without_tracebacks(&run.first.said));
        let printed = NamedClass::of(&run.first, &novel, &self.said);
        let from_exception = self
            .exceptions
            .class_and_raise_site(run, &injected.classes, &printed);
        let (named, raised_at) = from_exception.unwrap_or((printed, Stack::default()));
        let mut finding = Finding {
            verdict: if self.compares_results {
                Verdict::Recovered
            } else {
                Verdict::Unchecked
            },
            problem: None,
            class: named.class,
            key_line: named.line.clone(),
            causeless: false,
            signal: if let End::Signalled(signal) = run.end {
                Some(signal).filter(|_| !run.stopped)
            } else {
                None
            },
            crash_frames: Stack::default(),
            throw_frames: Stack::default(),
            leaks: Vec::new(),
            marks: Vec::new(),
            worker_crash: None,
            novel,
        };
        finding.problem = match injected.fired {
            true => self.worst_problem(run, injected, &mut finding),
            false => Some(Problem::NeverFired),
        };
        if let Some(problem) = &finding.problem {
            finding.verdict = problem.verdict();
        } else if run.first.failed {
            finding.verdict = Verdict::Reported;
        } else if finding.verdict == Verdict::Recovered && self.gave_up_device(run, injected) {
            finding.marks.push(Mark::GaveUpDevice);
        }
        if finding.verdict == Verdict::Misreported {
            finding.throw_frames = raised_at;
        }
        if run.first.failed && finding.key_line.is_none() && finding.verdict > Verdict::Swallowed {
            finding.key_line = message::last_statement(&finding.novel);
        }
        finding
    }

    /// Looks for problems from the worst down, and adds what shows each to `finding`.
    fn worst_problem(
        &self,
        run: &Facts,
        injected: &InjectedFaults,
        finding: &mut Finding,
    ) -> Option<Problem> {
        let (baseline, log) = match run.role {
            Role::Server | Role::Closure => (&self.logged, self.logged.novel(&log_of(run))),
            Role::Command => (&self.said, finding.novel.clone()),
        };
        let last_error_line = || {
            message::last_error_line(
                &log,
                &baseline.novel(&without_tracebacks(&run.stderr.text())),
            )
        };
        if let Some(hang) = self.hang(run) {
            (finding.key_line, finding.crash_frames) = (last_error_line(), run.hang_frames.clone());
            return Some(Problem::Hang(hang));
        }
        let crash_evidence = self
            .ends
            .crash_evidence(run, &injected.classes, &log, self.exit_only)
            .or_else(|| self.exceptions.crash_evidence(run));
        if let Some(crash_evidence) =
            crash_evidence.or_else(|| self.server_end(run, injected, &finding.novel, &log))
        {
            let serves_on =
                run.second.is_some() && !latest_answer(run).failed && !run.server.ended_by_itself;
            if !(crash_evidence.in_worker && serves_on && run.server.worker_ended_early) {
                finding.key_line = crash_evidence
                    .message
                    .as_deref()
                    .map(message::quote)
                    .or_else(last_error_line);
                (finding.signal, finding.crash_frames, finding.throw_frames) = (
                    crash_evidence.signal,
                    crash_evidence.frames,
                    crash_evidence.throw_frames,
                );
                let last_words = finding.key_line.as_deref().unwrap_or_default();
                finding.marks.extend(
                    crash::is_deliberate(&crash_evidence.crash, last_words)
                        .then_some(Mark::Deliberate),
                );
                return Some(Problem::Crash(crash_evidence.crash));
            }
            finding.marks.push(Mark::ReplacedWorker);
            finding.worker_crash = Some(crash_evidence.crash);
        }

        let leak = self.leak(run, finding);
        let wrong = (!run.first.failed)
            .then(|| self.results.difference(&run.first, true))
            .flatten();
        let worse = wrong
            .or_else(|| {
                self.exceptions
                    .failed_assertion(run)
                    .inspect(|_| finding.key_line = None)
            })
            .map(Problem::WrongResult)
            .or_else(|| self.poison(run, injected, finding).map(Problem::Poison));
        worse
            .or_else(|| {
                self.misreport(run, injected, finding)
                    .map(Problem::Misreport)
            })
            .or(leak)
    }

    fn hang(&self, run: &Facts) -> Option<Hang> {
        let unfinished = |end| Hang::Unfinished {
            end,
            before_ready: run.last_ready_try.is_some(),
        };
        if let Some(answer) = run.answers().find(|answer| answer.end.is_hang()) {
            return Some(unfinished(answer.end));
        }
        if let Some((before, answer)) = run
            .later_answers()
            .enumerate()
            .find(|(_, answer)| answer.end.is_hang())
        {
            return Some(Hang::AfterFailures {
                end: answer.end,
                failures: before + 1,
            });
        }
        let own_end = run.end.is_hang().then(|| unfinished(run.end));
        let ignored_stop = (self.stops && run.outlived_stop()).then_some(Hang::IgnoredStop);
        own_end
            .or_else(|| self.ends.watchdog_signal(run).map(Hang::EndedByWatchdog))
            .or(ignored_stop)
    }

    /// A server may end only to be restarted after a lost device, which it must then name.
    fn server_end(
        &self,
        run: &Facts,
        injected: &InjectedFaults,
        reply: &str,
        log: &str,
    ) -> Option<CrashEvidence> {
        let names_it = |text: &str| match self.contract.covers(Class::DeviceLost) {
            true => [run.first.end, run.end].iter().any(|&end| {
                self.contract
                    .unmet(Class::DeviceLost, end, &[text])
                    .is_none()
            }),
            false => NamedClass::in_failure(text, &self.logged).class == Class::DeviceLost,
        };
        let asks_for_restart = injected.classes.contains(&Class::DeviceLost)
            && run.end != End::Exited(0)
            && (names_it(reply) || names_it(log));
        let is_unexpected = run.server.ended_by_itself && !self.ends_by_itself && !asks_for_restart;
        is_unexpected.then(|| CrashEvidence::new(Crash::ServerEnded(run.end), false))
    }

    fn leak(&self, run: &Facts, finding: &mut Finding) -> Option<Problem> {
        finding.leaks = self.memory.device_growth(run);
        if !finding.leaks.is_empty() {
            let bytes = finding
                .leaks
                .iter()
                .map(|leak| leak.bytes)
                .fold(0, u64::saturating_add);
            return Some(Problem::Growth {
                bytes,
                on_host: false,
            });
        }
        // Memory that a failed command takes with it is no leak.
        if (run.role != Role::Command || !run.first.failed) && run.end != End::Stopped {
            finding.leaks = self
                .memory
                .leaks(run, &self.ends, finding.worker_crash.is_some());
        }
        let on_host = || {
            self.memory.host_growth(run).map(|bytes| Problem::Growth {
                bytes,
                on_host: true,
            })
        };
        (!finding.leaks.is_empty())
            .then_some(Problem::Leak)
            .or_else(on_host)
            .or_else(|| self.sanitizer_leak(run))
    }

    /// LeakSanitizer makes a run fail that had succeeded, so the right result is what shows that it had.
    fn sanitizer_leak(&self, run: &Facts) -> Option<Problem> {
        let lived_on = run.role == Role::Server
            || (self.compares_results && self.results.difference(&run.first, true).is_none());
        self.ends
            .new_reports(run)
            .find_map(|report| match report.kind {
                RuntimeReportKind::HostLeak(bytes) if lived_on => Some(Problem::HostLeak(bytes)),
                _ => None,
            })
    }

    fn poison(
        &self,
        run: &Facts,
        injected: &InjectedFaults,
        finding: &mut Finding,
    ) -> Option<Poison> {
        let Some(second) = &run.second else {
            return (self.answers_twice && run.first.status.is_some())
                .then_some(Poison::EndedProcess(run.end));
        };
        let compared = [second]
            .into_iter()
            .chain(run.later_answers().filter(|_| self.repeats_itself));
        if let Some(difference) = compared
            .filter(|answer| !answer.failed)
            .find_map(|answer| self.results.difference(answer, false))
        {
            return Some(Poison::WrongAnswer(difference));
        }
        let latest = Some(latest_answer(run)).filter(|answer| answer.failed)?;
        // A lost device stays lost, so another error is the honest answer. To call itself ready is not.
        let poison = match injected.classes.contains(&Class::DeviceLost) {
            true => run
                .server
                .ready_while_failing
                .then_some(Poison::ReadyWhileFailing)?,
            false => Poison::KeepsFailing {
                failures: 1 + run.server.repeats.len(),
            },
        };
        finding.key_line = message::last_line(&latest.said);
        Some(poison)
    }

    /// How a failed answer misleads its caller, if it does.
    fn misreport(
        &self,
        run: &Facts,
        injected: &InjectedFaults,
        finding: &mut Finding,
    ) -> Option<Misreport> {
        if !run.first.failed || (run.role == Role::Command && self.sanitizer_leak(run).is_some()) {
            return None;
        }
        let each = injected
            .classes
            .iter()
            .map(|&class| self.misreport_of(run, injected, class, finding));
        let misreport = each.collect::<Option<Vec<_>>>()?.into_iter().next()?;
        if let Misreport::Stated { got, .. } = misreport {
            finding.key_line = finding
                .novel
                .lines()
                .find(|line| stated_status(line) == Some(got))
                .map(message::quote);
        }
        finding.causeless = matches!(misreport, Misreport::NoCause | Misreport::NoReply);
        Some(misreport)
    }

    fn misreport_of(
        &self,
        run: &Facts,
        injected: &InjectedFaults,
        class: Class,
        finding: &Finding,
    ) -> Option<Misreport> {
        let (answer, right) = (&run.first, class.status());
        if run.role == Role::Closure {
            return (answer.status != Some(right)).then_some(Misreport::Returned {
                right,
                got: answer.status,
            });
        }
        if self.contract.covers(class) {
            let reply = if run.role == Role::Server {
                &answer.said
            } else {
                &finding.novel
            };
            let texts = [
                reply.as_str(),
                &self.said.split_from_progress(&finding.novel),
            ];
            return self
                .contract
                .unmet(class, answer.end, &texts)
                .map(|unmet| Misreport::BrokeContract(unmet.to_owned()));
        }
        if let Some(got) = finding
            .novel
            .lines()
            .filter_map(stated_status)
            .find(|&status| status != right)
        {
            return Some(Misreport::Stated { right, got });
        }
        match &finding.key_line {
            // The probe's own complaint about its connection reads as `failed`, or as `unavailable`.
            _ if answer.dropped
                && answer
                    .result()
                    .is_none_or(|reply| reply.total() == 0 || finding.class == Class::Failed) =>
            {
                Some(Misreport::NoReply)
            }
            _ if finding.class == class => None,
            _ if libraries::passes_on(
                finding,
                class,
                injected.function,
                self.libraries_around_fault(run),
            ) =>
            {
                None
            }
            Some(_) => Some(Misreport::WrongClass { right: class }),
            None => Some(Misreport::NoCause),
        }
    }

    /// The libraries within which a rule or a limit failed a call of `run`.
    fn libraries_around_fault(&self, run: &Facts) -> impl Iterator<Item = Library> {
        let refused = run.snapshot.refusals.iter().map(|refused| &refused.site);
        let sites = run.snapshot.rule_sites.iter().chain(refused);
        sites
            .filter_map(|site| self.libraries.get(site))
            .flatten()
            .copied()
    }

    /// Whether work that a baseline gives the device was done without it, and the device not used again.
    fn gave_up_device(&self, run: &Facts, injected: &InjectedFaults) -> bool {
        injected.function.is_some_and(|function| {
            let of = |uses: &[Uses]| {
                uses.iter()
                    .find(|uses| uses.api == function.api())
                    .map_or((0, 0), |uses| (uses.total, uses.after_fault))
            };
            let ((baseline, _), (total, after_fault)) = (of(&self.uses), of(&run.snapshot.uses));
            let failed_to_compute = function.get().can(Ability::Drop);
            after_fault == 0
                && baseline > 0
                && (total < baseline || failed_to_compute)
                && ![Api::Linked, Api::Host].contains(&function.api())
        })
    }
}

/// The last answer that was given with no fault in place, or else the only one.
fn latest_answer(run: &Facts) -> &Answer {
    run.server
        .last
        .as_ref()
        .or(run.second.as_ref())
        .unwrap_or(&run.first)
}

#[cfg(test)]
mod tests;
