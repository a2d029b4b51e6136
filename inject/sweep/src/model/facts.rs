//! What one run was seen to do. It is all that the judge is given.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use faultsweep_classifier::Status;
use faultsweep_inject::Snapshot;
use faultsweep_inject::python::{Exception, Origin};
use faultsweep_inject::state::Handling;

use super::text::signal_name;
use super::{Captured, Language, Stack};

/// A run that prints more than this is taken to print without end.
pub(crate) const FLOOD_BYTES: u64 = 1 << 30;

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Flooded,
    /// Every thread waited, with no time limit, for something that no thread was left to do.
    Deadlocked,
    /// A server that was still up when we had to kill it.
    Stopped,
}

impl From<ExitStatus> for End {
    fn from(status: ExitStatus) -> Self {
        status
            .signal()
            .map_or_else(|| Self::Exited(status.code().unwrap_or(0)), Self::Signalled)
    }
}

impl End {
    pub fn is_hang(self) -> bool {
        matches!(self, Self::TimedOut | Self::Flooded | Self::Deadlocked)
    }

    pub fn code(self) -> Option<i32> {
        if let Self::Exited(code) = self {
            Some(code)
        } else {
            None
        }
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(code) => write!(f, "exit {code}"),
            Self::Signalled(signal) => f.write_str(&signal_name(signal)),
            Self::TimedOut => f.write_str("past the time limit"),
            Self::Flooded => write!(f, "still printing after {} GiB", FLOOD_BYTES >> 30),
            Self::Deadlocked => {
                f.write_str("deadlocked: every thread waits for a lock, a condition or a join")
            }
            Self::Stopped => f.write_str("stopped by faultsweep"),
        }
    }
}

/// What a caller got back from a command, a probe or a closure.
#[derive(Clone, Debug)]
pub(crate) struct Answer {
    pub end: End,
    pub failed: bool,
    /// Standard output, or else each `--output` file. `None` for one that was not written.
    pub results: Vec<Option<Captured>>,
    /// All the text that the caller saw.
    pub said: String,
    /// What a closure returned. Where there is one, no text is judged.
    pub status: Option<Status>,
    /// Whether the user's check accepted the results.
    pub checked: Option<bool>,
    /// Whether the server closed the connection, or took none, in place of a reply.
    pub dropped: bool,
}

impl Answer {
    /// The answer of a process that printed this and so ended.
    pub fn new(end: End, stdout: &Captured, stderr: &Captured) -> Self {
        Self {
            end,
            failed: end != End::Exited(0),
            results: vec![Some(stdout.clone())],
            said: [stdout.text(), stderr.text()].join("\n"),
            status: None,
            checked: None,
            dropped: false,
        }
    }

    /// The first result.
    pub fn result(&self) -> Option<&Captured> {
        self.results.first()?.as_ref()
    }
}

/// Who answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Command,
    /// A server that got ready. One that did not is a command.
    Server,
    Closure,
}

/// A signal such as SIGSEGV, from which a thread did not simply go on.
#[derive(Clone, Debug)]
pub(crate) struct FatalSignal {
    pub pid: u32,
    pub thread: u32,
    pub signal: i32,
    pub handling: Handling,
    pub frames: Stack,
}

/// The last C++ exception or Rust panic of a thread, after the fault.
#[derive(Clone, Debug)]
pub(crate) struct Throw {
    pub thread: u32,
    /// The exception's type. `None` for a panic.
    pub exception: Option<String>,
    pub frames: Stack,
    /// Where the thread went on to end its process, if it did.
    pub exit_frames: Stack,
}

/// What a language runtime or a sanitizer reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RuntimeReportKind {
    /// Undefined behaviour, a race or a lock order.
    Sanitizer,
    /// LeakSanitizer found this many bytes.
    HostLeak(u64),
    /// An exception that nothing caught, and whether its type shows a programming error.
    Exception { language: Language, is_bug: bool },
    /// A panic, and the exit code with which this runtime ends a process that panics.
    Panic { language: Language, exit_code: i32 },
}

/// A runtime's own account of what went wrong.
#[derive(Clone, Debug)]
pub(crate) struct RuntimeReport {
    pub kind: RuntimeReportKind,
    /// An exception's type, or a sanitizer's name for what it found.
    pub name: String,
    /// The line that says what happened.
    pub message: String,
    /// The exceptions that caused this one, outermost first, a line each.
    pub chain: Vec<String>,
    pub frames: Stack,
}

/// A Python exception that ended a process, a thread or a test.
#[derive(Clone, Debug)]
pub(crate) struct UncaughtException {
    pub pid: u32,
    pub origin: Origin,
    pub exception: Exception,
    /// The traceback of the exception in its chain that says what happened.
    pub frames: Stack,
}

/// What a server holds between two requests.
#[derive(Clone, Debug, Default)]
pub(crate) struct MemoryInUse {
    /// The bytes that each site holds, by the id under which the run recorded it.
    pub device: Vec<(faultsweep_inject::SiteId, u64)>,
    /// The bytes of anonymous memory that are in use, and those that are only reserved as well.
    pub host: [u64; 2],
}

/// What a server did after its second answer.
#[derive(Clone, Debug, Default)]
pub(crate) struct ServerFacts {
    /// The same request again and again. In a trial, the fault fired in each.
    pub repeats: Vec<Answer>,
    /// What it held before those requests, and after each.
    pub memory: Vec<MemoryInUse>,
    /// The answer after them, with the fault lifted.
    pub last: Option<Answer>,
    /// Whether `--ready` still succeeded, though the server's latest answer had failed.
    pub ready_while_failing: bool,
    /// Whether it ended before we asked it to.
    pub ended_by_itself: bool,
    /// Whether a process in which the fault fired had ended before the server was stopped.
    pub worker_ended_early: bool,
}

/// What one run was seen to do.
#[derive(Clone, Debug)]
pub struct Facts {
    pub(crate) role: Role,
    pub(crate) end: End,
    /// The process that we started.
    pub(crate) pid: u32,
    /// Whether we asked the process to end, so that its SIGTERM or SIGKILL is ours.
    pub(crate) stopped: bool,
    /// What `--ready` last said, for a server that never got ready.
    pub(crate) last_ready_try: Option<String>,
    /// The message with which a closure panicked.
    pub(crate) panic: Option<String>,
    pub(crate) stdout: Captured,
    pub(crate) stderr: Captured,
    /// What sanitizers wrote to their log files.
    pub(crate) sanitizer_log: String,
    pub(crate) first: Answer,
    /// The answer after the fault was lifted.
    pub(crate) second: Option<Answer>,
    pub(crate) server: ServerFacts,
    pub(crate) snapshot: Snapshot,
    pub(crate) signals: Vec<FatalSignal>,
    pub(crate) throws: Vec<Throw>,
    pub(crate) reports: Vec<RuntimeReport>,
    pub(crate) exceptions: Vec<UncaughtException>,
    /// Where the thread that met the fault was, when the run did not end.
    pub(crate) hang_frames: Stack,
    /// Processes that made hooked calls, and were still there when the run was ended.
    pub(crate) survivors: Vec<u32>,
    /// The programs that were still running when the first process had ended.
    pub(crate) left_running: Vec<PathBuf>,
    /// In a baseline, the programs that ran without hooks.
    pub(crate) unhooked: Vec<PathBuf>,
    /// Until its answer, or a server's second one.
    pub(crate) duration: Duration,
    /// Until its last process had ended, in microseconds.
    pub(crate) end_us: u64,
}

impl Facts {
    /// A command that printed this and so ended, and of which nothing else is known.
    pub(crate) fn new(end: End, stdout: Captured, stderr: Captured) -> Self {
        Self {
            role: Role::Command,
            end,
            pid: 0,
            stopped: false,
            last_ready_try: None,
            panic: None,
            first: Answer::new(end, &stdout, &stderr),
            stdout,
            stderr,
            sanitizer_log: String::new(),
            second: None,
            server: ServerFacts::default(),
            snapshot: Snapshot::default(),
            signals: Vec::new(),
            throws: Vec::new(),
            reports: Vec::new(),
            exceptions: Vec::new(),
            hang_frames: Stack::default(),
            survivors: Vec::new(),
            left_running: Vec::new(),
            unhooked: Vec::new(),
            duration: Duration::ZERO,
            end_us: 0,
        }
    }

    /// Whether a server, or a process of its that makes hooked calls, had to be killed.
    pub(crate) fn outlived_stop(&self) -> bool {
        self.stopped && (self.end == End::Stopped || !self.survivors.is_empty())
    }

    /// The first answer, and the second if there is one.
    pub(crate) fn answers(&self) -> impl Iterator<Item = &Answer> {
        std::iter::once(&self.first).chain(&self.second)
    }

    /// A server's answers after its second.
    pub(crate) fn later_answers(&self) -> impl Iterator<Item = &Answer> {
        self.server.repeats.iter().chain(&self.server.last)
    }

    /// All that the run's own processes printed.
    pub(crate) fn printed(&self) -> String {
        [self.stdout.text(), self.stderr.text()].join("\n")
    }

    /// The run as a log for people to read, under `heading`. The program's bytes are as it wrote them.
    pub fn log(&self, heading: &str) -> Vec<u8> {
        let seconds = self.duration.as_secs_f64();
        let mut log = format!("{heading}\nended: {} after {seconds:.3} s\n", self.end).into_bytes();
        let mut section = |title: &str, bytes: &[u8]| {
            log.extend([b"\n--- ", title.as_bytes(), b" ---\n", bytes].concat());
        };
        if self.role != Role::Command {
            let repeated = format!(
                "the last of {} repeated requests",
                self.server.repeats.len()
            );
            for (answer, name) in [
                (Some(&self.first), "first answer"),
                (self.second.as_ref(), "second answer, with the fault lifted"),
                (self.server.repeats.last(), &repeated),
                (
                    self.server.last.as_ref(),
                    "last answer, with the fault lifted",
                ),
            ] {
                if let Some(answer) = answer {
                    section(&format!("{name}: {}", answer.end), answer.said.as_bytes());
                }
            }
        }
        section("standard output", &self.stdout.bytes());
        section("standard error", &self.stderr.bytes());
        if !self.sanitizer_log.is_empty() {
            section("sanitizer", self.sanitizer_log.as_bytes());
        }
        log
    }
}
