//! The next step for a finding, in the terms of the program's language.

use faultsweep_classifier::Class;
use faultsweep_inject::FaultSpec;

use super::blame::unchecked_call;
use super::trail::StatusLoss;
use crate::model::text::one_line;
use crate::model::{Frame, Language, Mark, ProblemKind, Site, Trial};

/// How code in `language` passes a failure on.
fn pass_on(language: Language) -> &'static str {
    match language {
        Language::C => "return an error code",
        Language::Cpp => "return an error status or throw",
        Language::Rust => "return the error with `?`",
        Language::Go => "return the error",
        Language::Java | Language::JavaScript => "throw an exception that names the cause",
        Language::Python => "raise an exception that names the cause",
    }
}

/// How code in `language` makes sure that something is given back.
fn release(language: Language) -> &'static str {
    match language {
        Language::C => "on the error path too",
        Language::Cpp => "in a destructor, so that every return and every exception does it",
        Language::Rust => "in a `Drop`, so that every early return does it",
        Language::Go => "with `defer`",
        Language::Java | Language::JavaScript | Language::Python => "in a `finally` block",
    }
}

/// What to do about `trial`, whose cause is at `location`.
pub(super) fn next_step(
    trial: &Trial,
    site: &Site,
    location: &Frame,
    language: Language,
) -> String {
    let (pass_on, release) = (pass_on(language), release(language));
    let call = match site.caller() {
        _ if let Some(loss) = StatusLoss::behind(trial, site) => {
            one_line(&loss.kept_by.function, 60)
        }
        // The functions between have returned, and so have passed the failure on.
        _ if let Some((callee, caller)) = unchecked_call(trial, site) => {
            format!("{} in {}", callee.name(), caller.name())
        }
        Some(caller) if caller.symbol != location.symbol => {
            format!("{} in {}", site.target(), caller.name())
        }
        _ => site.target(),
    };
    let class = trial
        .fault
        .parse::<FaultSpec>()
        .ok()
        .and_then(|fault| fault.class());
    let cause = match class {
        Some(Class::OutOfMemory) => "out of memory",
        Some(Class::DeviceLost) => "device lost",
        Some(Class::Unavailable) => "device unavailable",
        _ => "the operation failed",
    };
    let function = location.symbol.as_deref().unwrap_or_default();
    match trial.problem_kind() {
        _ if trial.marks.contains(&Mark::Deliberate) => {
            let means = if language == Language::Rust { "allocate with `try_reserve` here" } else { "check the result here" };
            format!("if the process should survive running out of memory, {means}, and {pass_on}; \
             if not, accept this in a known file")
        }
        ProblemKind::UncaughtException if location.is_python() && trial.signal.is_none() => {
            "fix this line, which goes wrong only after the failure; if it uses the failed call's result, check that first".to_owned()
        }
        ProblemKind::WrongResult if location.in_try => {
            "the `except` block around this line goes on with a wrong result; redo all of the work there, or raise".to_owned()
        }
        ProblemKind::WrongCause if location.is_python() && !trial.throw_frames.is_empty() => {
            format!("raise an exception whose type or message says \"{cause}\"")
        }
        ProblemKind::WrongCause if location.in_try => {
            format!("the `except` block around this line hides the cause; let the exception through, or say \"{cause}\" there")
        }
        ProblemKind::UncaughtException if trial.signal.is_none() => format!("check the result of {call} before it is used, and {pass_on}"),
        ProblemKind::UncaughtException if function.starts_with("ggml_") && function.ends_with("graph_compute") => {
            let status = if class == Some(Class::OutOfMemory) { "ALLOC_FAILED" } else { "FAILED" };
            format!("catch it there, and return GGML_STATUS_{status}")
        }
        ProblemKind::UncaughtException => {
            "catch it there, and return an error status; if the function returns none, keep the error for the next call that does".to_owned()
        }
        ProblemKind::Panic if language == Language::Rust => format!("{pass_on}, in place of `unwrap`, `expect` or `panic!`"),
        ProblemKind::FatalSignal if trial.signal == Some(libc::SIGABRT) && call == site.target() => {
            format!("{pass_on} in place of aborting")
        }
        ProblemKind::FatalSignal if trial.signal == Some(libc::SIGABRT) => {
            format!("check whether {call} failed before this point, and {pass_on} in place of aborting")
        }
        ProblemKind::FatalSignal | ProblemKind::Panic | ProblemKind::Other => {
            format!("check the result of {call} before it is used, and {pass_on}")
        }
        ProblemKind::Sanitizer => "fix the error path that the sanitizer's report shows; the trial's log has all of it".to_owned(),
        ProblemKind::ServerEnded => "reply with the error and go on serving; only a lost device is a reason to exit".to_owned(),
        ProblemKind::Timeout => format!("check the result of {call}, put a limit on any retry, and wake whatever waits for the work"),
        ProblemKind::Deadlock => format!("release the lock, or signal the waiting thread, {release}"),
        ProblemKind::WrongResult if class.is_none() => {
 format!("no status shows this fault, so check the values themselves, such as for NaN, and {pass_on}")
 }
        ProblemKind::WrongResult => format!("check the status there, and {pass_on}"),
        ProblemKind::FailsAfterwards => format!("undo what the failed request changed, and give back its slot or context {release}"),
        ProblemKind::ReadyWhileFailing => "make the readiness check fail once the device is lost, or exit non-zero to be restarted".to_owned(),
        ProblemKind::DamagedState => format!("remove or restore the files {release}; to sweep the rest meanwhile, give --reset CMD"),
        ProblemKind::WrongCause => format!("keep the status of {call} on its way to the caller, so that the error says \"{cause}\""),
        ProblemKind::NoReply => format!("send an error reply that says \"{cause}\" before closing the connection"),
        ProblemKind::BrokeContract => format!("map the status of {call} to the error that --expect declares"),
        ProblemKind::Leak => format!("free it {release}"),
        ProblemKind::Growth => format!("free the failed request's memory {release}, and keep no reference to it or to its error"),
        ProblemKind::NeverFired => "make the run repeatable, such as with a fixed seed and one \
         thread, or leave the site out with --only".to_owned(),
    }
}
