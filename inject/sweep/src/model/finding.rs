//! What the judge makes of a run, as data. The words for it are in `explain`.

use faultsweep_classifier::{Class, Status};
use faultsweep_inject::SiteId;
use serde::{Deserialize, Serialize};

use super::{End, Language, Mark, Stack, Verdict};

/// How a result differs from the right one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Difference {
    /// Both results, from where they part.
    pub text: String,
    /// Where only numbers differ. NaN if one of them is.
    pub nmse: Option<f64>,
}

impl Difference {
    pub fn plain(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            nmse: None,
        }
    }
}

/// How a run failed to end.
#[derive(Clone, Debug)]
pub(crate) enum Hang {
    /// We ended it.
    Unfinished { end: End, before_ready: bool },
    /// It answered at first, but not after this many failed requests.
    AfterFailures { end: End, failures: usize },
    /// One of its own processes, such as `timeout`, gave up waiting and sent this signal.
    EndedByWatchdog(i32),
    /// A server that did not end when it was asked to.
    IgnoredStop,
}

/// How a process died.
#[derive(Clone, Debug)]
pub(crate) enum Crash {
    Signal(i32),
    /// A handler caught the signal, and the process then ended with this exit code, if that is known.
    HandledSignal(i32, Option<i32>),
    /// An exception that nothing caught, and its type if that is known.
    Exception(Option<String>),
    /// A sanitizer's name for what it found.
    Sanitizer(String),
    /// `None` for a closure's.
    Panic(Option<Language>),
    /// It noted no exit, and no parent with hooks saw it end.
    Vanished,
    /// A server ended after it was ready.
    ServerEnded(End),
}

/// How a fault did harm after it had gone.
#[derive(Clone, Debug)]
pub(crate) enum Poison {
    WrongAnswer(Difference),
    /// After this many failed requests, a request with no fault failed too.
    KeepsFailing {
        failures: usize,
    },
    /// After a lost device, a server fails every request and still says that it is ready.
    ReadyWhileFailing,
    EndedProcess(End),
}

/// How a failure misled its caller.
#[derive(Clone, Debug)]
pub(crate) enum Misreport {
    /// A closure returned another status than the right one, or with `None` ended the process.
    Returned {
        right: Status,
        got: Option<Status>,
    },
    Stated {
        right: Status,
        got: Status,
    },
    WrongClass {
        right: Class,
    },
    NoCause,
    NoReply,
    /// The `--expect` that it does not meet.
    BrokeContract(String),
}

/// What was wrong with a run.
#[derive(Clone, Debug)]
pub(crate) enum Problem {
    Hang(Hang),
    Crash(Crash),
    WrongResult(Difference),
    Poison(Poison),
    Misreport(Misreport),
    /// The blocks are the finding's `leaks`.
    Leak,
    /// A server keeps this many bytes more after each failed request.
    Growth {
        bytes: u64,
        on_host: bool,
    },
    /// LeakSanitizer found this many bytes.
    HostLeak(u64),
    NeverFired,
}

/// What was wrong with a trial, more exactly than its verdict says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProblemKind {
    /// It ran past the time limit, or one of its own processes ended it for that.
    Timeout,
    /// Every thread waited for another.
    Deadlock,
    /// A signal ended it, with a handler or without.
    FatalSignal,
    /// Nothing caught an exception.
    UncaughtException,
    /// A sanitizer reported undefined behaviour, a race or a lock order.
    Sanitizer,
    /// It panicked.
    Panic,
    /// A server ended after it was ready.
    ServerEnded,
    /// It claimed success with a wrong result.
    WrongResult,
    /// It failed or answered wrongly after the fault had gone.
    FailsAfterwards,
    /// After a lost device it fails every request, and still says that it is ready.
    ReadyWhileFailing,
    /// It left files behind that change later runs.
    DamagedState,
    /// It failed with no cause, or with another one.
    WrongCause,
    /// A server gave no reply.
    NoReply,
    /// It did not meet `--expect`.
    BrokeContract,
    /// It left a block unfreed.
    Leak,
    /// A server keeps more memory after each failed request.
    Growth,
    /// The fault never fired.
    NeverFired,
    /// A kind of a later release.
    #[serde(other)]
    Other,
}

impl Problem {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Hang(_) => Verdict::Hung,
            Self::Crash(_) => Verdict::Crashed,
            Self::WrongResult(_) => Verdict::Swallowed,
            Self::Poison(_) => Verdict::Poisoned,
            Self::Misreport(_) => Verdict::Misreported,
            Self::Leak | Self::Growth { .. } | Self::HostLeak(_) => Verdict::Leaked,
            Self::NeverFired => Verdict::Unreached,
        }
    }

    pub fn kind(&self) -> ProblemKind {
        match self {
            Self::Hang(Hang::Unfinished {
                end: End::Deadlocked,
                ..
            }) => ProblemKind::Deadlock,
            Self::Hang(Hang::AfterFailures { .. }) => ProblemKind::FailsAfterwards,
            Self::Hang(_) => ProblemKind::Timeout,
            Self::Crash(Crash::Exception(_)) => ProblemKind::UncaughtException,
            Self::Crash(Crash::Sanitizer(_)) => ProblemKind::Sanitizer,
            Self::Crash(Crash::Panic(_)) => ProblemKind::Panic,
            Self::Crash(Crash::ServerEnded(_)) => ProblemKind::ServerEnded,
            Self::Crash(_) => ProblemKind::FatalSignal,
            Self::WrongResult(_) => ProblemKind::WrongResult,
            Self::Poison(Poison::ReadyWhileFailing) => ProblemKind::ReadyWhileFailing,
            Self::Poison(_) => ProblemKind::FailsAfterwards,
            Self::Misreport(Misreport::NoReply) => ProblemKind::NoReply,
            Self::Misreport(Misreport::BrokeContract(_)) => ProblemKind::BrokeContract,
            Self::Misreport(_) => ProblemKind::WrongCause,
            Self::Leak | Self::HostLeak(_) => ProblemKind::Leak,
            Self::Growth { .. } => ProblemKind::Growth,
            Self::NeverFired => ProblemKind::NeverFired,
        }
    }
}

/// Memory left behind at one site.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HeldMemory {
    /// The site's id in the plan, or in the run if only a fault leads there.
    pub site: SiteId,
    /// The id under which the run recorded it.
    pub recorded: SiteId,
    pub bytes: u64,
}

/// The judge's decision on one run.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub verdict: Verdict,
    /// `None` for a pass, and for success that was not checked.
    pub problem: Option<Problem>,
    /// The class that the caller could read.
    pub class: Class,
    /// The printed line that best shows what happened.
    pub key_line: Option<String>,
    /// Whether the run failed and named no cause at all, as when its last line is lost.
    pub causeless: bool,
    pub signal: Option<i32>,
    /// Where it crashed or hung.
    pub crash_frames: Stack,
    /// Where the exception that ended it was thrown.
    pub throw_frames: Stack,
    pub leaks: Vec<HeldMemory>,
    pub marks: Vec<Mark>,
    /// The crash of a worker that its server replaced.
    pub worker_crash: Option<Crash>,
    /// What the caller saw and no baseline printed.
    pub novel: String,
}
