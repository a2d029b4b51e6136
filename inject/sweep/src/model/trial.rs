//! Trials as a report holds them.

use faultsweep_classifier::Class;
use faultsweep_inject::FaultSpec;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use super::text::{head, printable, tail};
use super::{Answer, Facts, Mode, ProblemKind, Result, Stack, TrailStep};

/// What reached the caller, worst first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumString,
    VariantArray,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Deadlocked, or past the time limit.
    Hung,
    /// Died of a signal, a panic or a programming error, or a sanitizer reported one.
    Crashed,
    /// Claimed success with a wrong result.
    Swallowed,
    /// Answered wrongly, or kept failing, after the fault had gone.
    Poisoned,
    /// Failed with no class or another one, or stated another status.
    Misreported,
    /// Succeeded or lived on, holding memory that a run with no fault frees.
    Leaked,
    /// The fault never fired.
    Unreached,
    /// Failed with the injected class: a pass.
    Reported,
    /// Succeeded with the right result: a pass.
    Recovered,
    /// Succeeded, and no result was compared: neither a finding nor a pass.
    Unchecked,
}

impl Verdict {
    /// Every verdict, worst first.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Whether this verdict fails a sweep.
    pub fn is_finding(self) -> bool {
        self < Self::Reported
    }
}

/// One fault of a trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fault {
    /// The site's id.
    pub site: String,
    /// The fault's name.
    pub fault: String,
    /// How long it lasts.
    pub mode: Mode,
    /// The site's call at which it begins, from 1.
    pub hit: u64,
}

/// A trial that has yet to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Planned {
    /// The same for the same faults.
    pub id: String,
    /// In the order in which they fire. There is at least one.
    pub faults: Vec<Fault>,
    /// The rules that bring them about, one for each.
    pub rule: String,
}

impl Planned {
    pub(crate) fn new(faults: Vec<Fault>, rule: String) -> Self {
        let words = |Fault {
                         site,
                         fault,
                         mode,
                         hit,
                     }: &Fault| format!("{site} {fault} {mode} {hit}");
        let words: Vec<_> = faults.iter().map(words).collect();
        let id = blake3::hash(words.join(" ").as_bytes()).to_hex()[..12].to_owned();
        Self { id, faults, rule }
    }

    /// The plan for running `trial` again.
    pub fn again(trial: &Trial) -> Self {
        let own = Fault {
            site: trial.site.clone(),
            fault: trial.fault.clone(),
            mode: trial.mode,
            hit: trial.hit,
        };
        Self {
            id: trial.id.clone(),
            faults: if trial.faults.is_empty() {
                vec![own]
            } else {
                trial.faults.clone()
            },
            rule: trial.rule.clone(),
        }
    }

    /// The fault that the trial is about, which fires last.
    pub fn fault(&self) -> &Fault {
        self.faults.last().expect("a trial has a fault")
    }

    /// The classes that the program is told of, the last fault's first.
    pub(crate) fn classes(&self) -> Result<Vec<Class>> {
        let specs = self
            .faults
            .iter()
            .rev()
            .map(|fault| fault.fault.parse::<FaultSpec>());
        Ok(specs
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .filter_map(|spec| spec.class())
            .collect())
    }
}

/// Something about a trial that its verdict does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mark {
    /// It recovered by going on without the device.
    GaveUpDevice,
    /// A worker crashed, and its server replaced it.
    ReplacedWorker,
    /// It left files behind that change later runs.
    DamagedState,
    /// It said that memory had run out, and then ended the process on purpose.
    Deliberate,
    /// A mark of a later release.
    #[serde(other)]
    Other,
}

/// One run with a fault, or with two, and what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The same for the same site, fault, mode and hit.
    pub id: String,
    /// The site's id.
    pub site: String,
    /// The fault's name.
    pub fault: String,
    /// How long the fault lasted.
    pub mode: Mode,
    /// The site's call at which it began, from 1.
    #[serde(default)]
    pub hit: u64,
    /// The rule that `faultsweep run --fault` takes to do the same.
    #[serde(default)]
    pub rule: String,
    /// For a finding, rules for the same faults that name functions, and so work on another build.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub portable_rule: Option<String>,
    /// For a trial with two faults, both. The fields above are those of the second.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<Fault>,
    /// What reached the caller.
    pub verdict: Verdict,
    /// For a finding, what was wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<ProblemKind>,
    /// What else is worth knowing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Mark>,
    /// For a finding, the printed line that best shows what happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_line: Option<String>,
    /// The type of an exception that nothing caught.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exception: Option<String>,
    /// Where it crashed, or where the thread that met the fault hung.
    #[serde(default, skip_serializing_if = "Stack::is_empty")]
    pub crash_frames: Stack,
    /// Where an exception that nothing caught was thrown or raised.
    #[serde(default, skip_serializing_if = "Stack::is_empty")]
    pub throw_frames: Stack,
    /// What each of ggml's and the engine's entry points returned after the fault, innermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trail: Vec<TrailStep>,
    /// The ids of the sites that it reached after its fault, and that no run without one reaches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub error_path_sites: Vec<String>,
    /// What happened, in a line.
    #[serde(default)]
    pub detail: String,
    /// Whether its attempts disagreed.
    pub flaky: bool,
    /// How often it ran.
    #[serde(default)]
    pub attempts: u32,
    /// The exit code of the command, or of a server's first probe.
    pub exit_code: Option<i32>,
    /// The signal of a crash.
    pub signal: Option<i32>,
    /// The class that the caller could read.
    pub class: Class,
    /// The error of a result that differs only in its numbers, where that is finite.
    #[serde(default)]
    pub nmse: Option<f64>,
    /// The sum of `leaks`.
    pub leaked_bytes: u64,
    /// Memory left behind.
    #[serde(default)]
    pub leaks: Vec<Leak>,
    /// In mode `once`, the site's calls after the fault.
    #[serde(default)]
    pub later_hits: u64,
    /// The function's calls after the first fault.
    #[serde(default)]
    pub later_calls: u64,
    /// How long its last attempt took.
    #[serde(default)]
    pub duration_ms: u64,
    /// For a finding, what the caller saw.
    #[serde(default)]
    pub output: Excerpt,
    /// For a finding, memory over time.
    #[serde(default)]
    pub memory: Vec<Memory>,
    /// For a finding that the known file accepts, the reason.
    #[serde(default)]
    pub known: Option<String>,
    /// Its log, within the output folder.
    pub log: String,
    /// A shell command that runs it again.
    pub replay: String,
}

impl Trial {
    /// The folder of logs, within an output folder.
    pub(crate) const LOGS: &str = "trials";

    /// Where the log of the run `id` is, within an output folder.
    pub fn log_name(id: &str) -> String {
        format!("{}/{id}.log", Self::LOGS)
    }

    /// The kind of a finding. A report of 0.1.0 has only its verdict.
    pub(crate) fn problem_kind(&self) -> ProblemKind {
        self.problem.unwrap_or(match self.verdict {
            Verdict::Hung => ProblemKind::Timeout,
            Verdict::Crashed if self.signal.is_some() => ProblemKind::FatalSignal,
            Verdict::Swallowed => ProblemKind::WrongResult,
            Verdict::Poisoned => ProblemKind::FailsAfterwards,
            Verdict::Misreported => ProblemKind::WrongCause,
            Verdict::Leaked => ProblemKind::Leak,
            Verdict::Unreached => ProblemKind::NeverFired,
            _ => ProblemKind::Other,
        })
    }

    /// Its largest leak.
    pub(crate) fn largest_leak(&self) -> Option<&Leak> {
        self.leaks.iter().max_by_key(|leak| leak.bytes)
    }

    /// Whether it is a finding that no known file accepts.
    pub fn is_new_finding(&self) -> bool {
        self.verdict.is_finding() && self.known.is_none()
    }

    /// Its fault and mode, and its hit unless that is the first: `out_of_memory, once at hit 3`.
    pub fn what(&self) -> String {
        let hit = if self.hit > 1 {
            format!(" at hit {}", self.hit)
        } else {
            String::new()
        };
        let second = if self.faults.len() > 1 {
            ", as a second fault"
        } else {
            ""
        };
        format!("{}, {}{hit}{second}", self.fault, self.mode)
    }
}

/// Memory left behind at one site.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Leak {
    /// The id of the site that allocated it.
    pub site: String,
    /// How much.
    pub bytes: u64,
    /// That site, in words.
    pub from: String,
    /// That site's stack.
    #[serde(default, skip_serializing_if = "Stack::is_empty")]
    pub frames: Stack,
}

/// A little of what a caller saw. The log has the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Excerpt {
    /// The start of the result.
    pub result: String,
    /// The end of the text on both streams; for a trial, only lines that no baseline printed.
    pub text: String,
}

impl Excerpt {
    pub(crate) fn of(answer: &Answer, text: &str) -> Self {
        const BYTES: usize = 1500;
        let result = answer
            .result()
            .map(|result| result.text())
            .unwrap_or_default();
        let dots = |whole: &str| if whole.len() > BYTES { "…" } else { "" };
        Self {
            result: printable(head(&result, BYTES)) + dots(&result),
            text: dots(text).to_owned() + &printable(tail(text, BYTES)),
        }
    }
}

/// The memory of one API over a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Memory {
    /// Whose memory.
    pub api: String,
    /// Microseconds from the start, and the bytes held from then on.
    pub points: Vec<[u64; 2]>,
    /// When the run ended, in microseconds from the start. Zero if that is not known.
    #[serde(default)]
    pub end_us: u64,
}

/// Each API's memory, thinned to a few points that keep the peaks.
pub(crate) fn memory_of(
    Facts {
        snapshot, end_us, ..
    }: &Facts,
) -> Vec<Memory> {
    const INTERVALS: usize = 24;
    let series = snapshot.apis.iter().map(|&api| {
        let mut samples: Vec<_> = snapshot
            .samples
            .iter()
            .filter(|sample| sample.api == api)
            .collect();
        samples.sort_by_key(|sample| sample.time_us);
        let mut points = Vec::new();
        for interval in samples.chunks(samples.len().div_ceil(INTERVALS).max(1)) {
            points.extend(
                interval
                    .iter()
                    .max_by_key(|sample| sample.peak)
                    .map(|top| [top.time_us, top.peak]),
            );
            points.extend(interval.last().map(|last| [last.time_us, last.last]));
        }
        points.dedup_by_key(|point| point[1]);
        Memory {
            api: api.to_string(),
            points,
            end_us: *end_us,
        }
    });
    series.filter(|memory| !memory.points.is_empty()).collect()
}
