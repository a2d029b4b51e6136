//! Reads one statement: a line, or the part of one between carriage returns or escaped line ends.

mod amounts;
mod causes;
mod context;
mod details;
mod names;
mod numbers;
mod pattern;
mod phrase_table;
mod severity;
mod stated;
mod survey;
#[cfg(test)]
mod tests;
mod tokens;
mod tone;
mod words;

use std::ops::Range;

use crate::{Class, Level};
pub(crate) use details::{memory_kind, requested_bytes};
use severity::Severity;
pub use stated::stated_status;
use survey::{Candidate, Grade, Sign, Survey};
pub(crate) use tokens::hint;
pub(crate) use words::is_word_byte;
use words::{Statement, Words, keys};

/// How surely a finding shows its cause. Within one incident, a higher rank replaces a lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// A code that only says "failed".
    Causeless,
    /// A word that only shows what an error is about, such as "shape".
    Topic,
    /// A vague message, or anything in a warning.
    Weak,
    /// An exception's type or a status that programs use for many causes.
    GenericType,
    Message,
    Code,
    Token,
}

/// A cause that a statement names.
pub(crate) struct Finding<'t> {
    pub class: Class,
    pub level: Level,
    pub rank: Rank,
    pub text: &'t [u8],
    /// Whether the statement both reports a failure and names its exact cause, so that the codes
    /// of the errors that follow from it do not replace it.
    pub explains: bool,
}

impl<'t> Finding<'t> {
    fn new(candidate: &Candidate, rank: Rank, statement: Statement<'t, '_>) -> Self {
        Self {
            class: candidate.class,
            level: candidate.level,
            rank,
            text: statement.span(candidate.words.clone()),
            explains: false,
        }
    }
}

/// How surely a failure ended the work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Gravity {
    /// It was logged with no level.
    #[default]
    Plain,
    /// It was logged as an error.
    Error,
    /// An exception was raised, a request was answered with an error, or the program called it fatal.
    Fatal,
    /// A process died.
    Crash,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Failure {
    pub gravity: Gravity,
    /// Whether it gives a reason that has no class, such as a missing file.
    pub has_other_reason: bool,
    /// Whether it says that the retries or the alternatives are used up.
    pub gives_up: bool,
    /// Whether it says that its cause stands further up.
    pub refers_back: bool,
    /// Whether it also speaks of a retry or a fallback, which only what follows can bear out.
    pub may_be_handled: bool,
    /// Whether it is one attempt of several, so that any progress after it shows that the program went on.
    pub is_attempt: bool,
}

/// What a statement says of the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Routine,
    /// A routine line with a log level, which no dump or usage text has.
    Note,
    /// A server is up, or answers a request.
    Serving,
    /// A piece of work was done.
    Success,
    /// The program tries again.
    Retry,
    /// Words that may tell of a retry, and may be advice.
    Remedy,
    /// The program goes on in another way.
    Fallback {
        /// Whether that way is one of a series, which may run out.
        tries_next: bool,
        /// Whether it was logged as an error.
        is_error: bool,
    },
    /// The program says that it stops.
    Stop,
    /// A traceback starts. Its exception comes later.
    Traceback,
    /// A warning or a vague message names a cause, and does not say that anything failed.
    Complaint {
        is_warning: bool,
    },
    Failure(Failure),
}

pub(crate) struct Reading<'t> {
    pub event: Event,
    pub finding: Option<Finding<'t>>,
}

impl Reading<'_> {
    pub fn of(event: Event) -> Self {
        let finding = None;
        Self { event, finding }
    }
}

impl Event {
    const FALLBACK: Self = Self::Fallback {
        tries_next: false,
        is_error: false,
    };

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failure(_))
    }

    pub fn failure(gravity: Gravity) -> Self {
        Self::Failure(Failure {
            gravity,
            ..Failure::default()
        })
    }
}

/// Holds scratch space, so that a statement costs no allocation.
#[derive(Default)]
pub(crate) struct Reader {
    words: Words,
    parts: Words,
}

impl Reader {
    /// Reads `around[statement]`.
    pub(crate) fn read<'t>(&mut self, around: &'t [u8], statement: Range<usize>) -> Reading<'t> {
        let is_panic_message = follows_panic(&around[..statement.start]);
        let text = &around[statement];
        let statement = Statement::split(text, &mut self.words);
        let survey = Survey::of(statement, around, &mut self.parts);
        weigh(survey, statement, is_panic_message)
    }
}

/// Whether `before` ends with the line that Rust prints above a panic's message.
fn follows_panic(before: &[u8]) -> bool {
    const HEADING: &[u8] = b"panicked at";
    let [.., b'0'..=b'9', b':'] = before.trim_ascii_end() else {
        return false;
    };
    let line = before.trim_ascii_end().rsplit(|&byte| byte == b'\n').next();
    line.is_some_and(|line| line.windows(HEADING.len()).any(|part| part == HEADING))
}

/// Reads the words that faultsweep itself puts into a failure, which nothing else in `text` weakens.
pub(crate) fn read_token(text: &[u8]) -> Option<Reading<'_>> {
    Some(Reading {
        finding: Some(tokens::token(text).or_else(|| tokens::injected(text))?),
        event: Event::failure(Gravity::Crash),
    })
}

/// Decides what a statement's words amount to, given its log level and what the program does next.
fn weigh<'t>(survey: Survey, statement: Statement<'t, '_>, is_panic_message: bool) -> Reading<'t> {
    let says = |sign| survey.says(sign);
    let is_lost =
        |best: &Candidate| best.class == Class::DeviceLost && best.grade >= Grade::Generic;
    let is_killed = |best: &Candidate| best.class == Class::OutOfMemory && says(Sign::Kill);
    let crashed =
        is_panic_message || says(Sign::Crash) || survey.best.as_ref().is_some_and(is_killed);
    // No log level and no fallback takes these back.
    let certain = crashed || survey.best.as_ref().is_some_and(is_lost);
    let fails = [Sign::Failure, Sign::Fatal, Sign::GivesUp]
        .into_iter()
        .any(says);
    if says(Sign::Traceback) {
        // A notebook puts the exception's type here, and a log that has lost its line ends all the rest.
        let named = survey.best.as_ref().filter(|it| it.grade >= Grade::Generic);
        return Reading {
            event: Event::Traceback,
            finding: named.map(|best| Finding::new(best, Rank::Weak, statement)),
        };
    }
    if survey.best.is_none() && !fails && !crashed {
        return Reading::of(match survey.event_without_failure() {
            Event::Routine if Severity::of(statement) == Severity::Info => Event::Note,
            event => event,
        });
    }
    let severity = Severity::of(statement);
    let is_error = matches!(severity, Severity::Error | Severity::Exception);
    if severity == Severity::Hint {
        return Reading::of(Event::Routine);
    }
    let goes_on = says(Sign::Retry) || says(Sign::Fallback) || says(Sign::Workaround) && !is_error;
    if goes_on && !certain && !says(Sign::GivesUp) && severity != Severity::Exception {
        // To pass over one of TensorRT's tactics is to try the next.
        let event = match says(Sign::Retry) {
            true => Event::Retry,
            false => Event::Fallback {
                tries_next: statement.has(keys!["tactic"]),
                is_error,
            },
        };
        let named = survey.best.as_ref().filter(|it| it.grade >= Grade::Broad);
        let finding = named.map(|best| Finding::new(best, Rank::Message, statement));
        return Reading { event, finding };
    }
    let quiet = matches!(severity, Severity::Warning | Severity::Info) && !certain;
    let tells_next_step = || {
        (survey.best.as_ref()).is_some_and(|it| context::tells_next_step(statement, it.words.end))
    };
    let may_go_on = severity == Severity::Error
        && !says(Sign::Fatal)
        && (says(Sign::Workaround) || tells_next_step());
    let failure = Event::Failure(Failure {
        gravity: match severity {
            _ if crashed => Gravity::Crash,
            _ if says(Sign::Fatal) || says(Sign::GivesUp) => Gravity::Fatal,
            Severity::Exception => Gravity::Fatal,
            Severity::Error => Gravity::Error,
            _ => Gravity::Plain,
        },
        has_other_reason: says(Sign::OtherReason) && survey.best.is_none(),
        gives_up: says(Sign::GivesUp),
        refers_back: says(Sign::RefersBack),
        may_be_handled: (goes_on || may_go_on) && !says(Sign::GivesUp),
        is_attempt: says(Sign::Attempt) && !says(Sign::GivesUp),
    });
    let fails_aloud = crashed || fails && !quiet || is_error;
    let no_cause = Reading::of(if fails_aloud { failure } else { Event::Routine });
    let Some(best) = &survey.best else {
        return no_cause;
    };
    if quiet && tells_next_step() {
        return Reading::of(Event::FALLBACK);
    }

    let (class, memory) = (best.class, best.class == Class::OutOfMemory);
    let complaint = Event::Complaint { is_warning: quiet };
    let (rank, event) = match (best.level, best.grade) {
        (Level::Code, _) if class == Class::Failed && quiet => return no_cause,
        (Level::Code, _) if class == Class::Failed => (Rank::Causeless, failure),
        (Level::Code, _) if quiet => {
            let lacks = matches!(class, Class::Unsupported | Class::InvalidArgument);
            (
                Rank::Weak,
                if fails && !lacks { failure } else { complaint },
            )
        }
        (_, Grade::Generic) if !quiet => (Rank::GenericType, failure),
        (Level::Code, _) => (Rank::Code, failure),
        _ if is_killed(best) => (Rank::Message, failure),
        _ if is_refusal(statement, best) => return no_cause,
        (_, Grade::Topic) if fails_aloud => (Rank::Topic, failure),
        (_, Grade::Topic) => return no_cause,
        (_, Grade::Vague | Grade::Broad) if quiet => return no_cause,
        (_, Grade::Vague) if fails_aloud || says(Sign::Stop) => (Rank::Weak, failure),
        (_, Grade::Vague) => (Rank::Weak, complaint),
        _ if !quiet => (Rank::Message, failure),
        // Structured logs give an error as a field, at any level.
        _ if statement.has(keys!["error", "err"]) && fails => (Rank::Weak, failure),
        _ if class == Class::Unavailable => (Rank::Weak, complaint),
        _ if memory && (fails || severity == Severity::Warning) => (Rank::Weak, complaint),
        _ => return no_cause,
    };
    let finding = Finding {
        explains: fails_aloud && !best.is_bare_allocation() && class != Class::InvalidArgument,
        ..Finding::new(best, rank, statement)
    };
    Reading {
        event,
        finding: Some(finding),
    }
}

/// A pool's refusal is for its token to explain. To guess from its prose would hide a missing token.
fn is_refusal(statement: Statement<'_, '_>, best: &Candidate) -> bool {
    let refused = statement.has(keys!["refused", "refusal", "refusing"]);
    let mut words = statement.text.split(|&byte| byte == b' ');
    match best.class {
        Class::OutOfMemory => refused && !statement.is(best.words.start, keys!["out"]),
        _ => best.grade < Grade::Broad && (refused || words.any(|word| word == b"pool")),
    }
}
