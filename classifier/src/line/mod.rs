//! Reads one statement: a line, or the part of one between carriage returns or escaped line ends.

mod causes;
mod names;
mod numbers;
mod own_words;
mod pattern;
mod phrase_table;
mod severity;
mod shortfall;
mod stated;
#[cfg(test)]
mod tests;
mod tone;
mod words;

use std::ops::Range;

use crate::{Class, Level, classify_code};
use names::Named;
pub(crate) use own_words::hint;
use own_words::{injected, token};
use severity::Severity;
pub use stated::stated_status;
pub(crate) use words::is_word_byte;
use words::{Statement, Words, keys};

/// How surely a phrase shows its cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Grade {
    /// It only shows what a failure in the same statement is about, as "shape" does.
    Faint,
    /// Healthy programs say this too, as in "not supported". It needs a failure beside it.
    Vague,
    /// It says what failed, as in "failed to allocate". The statement may go on to say why.
    Broad,
    /// It names the cause.
    Exact,
}

/// What a phrase says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Meaning {
    Cause(Class, Grade),
    /// Something failed, unless the statement is only a warning or a note.
    Failure,
    /// Something failed, at whatever level it is logged.
    Crash,
    /// A failure whose words sound like a cause, and are none.
    Causeless,
    /// A reason that has no class, and that a broad phrase before it must yield to.
    OtherReason,
    /// The work stops, which bears out a vague message and is no failure by itself.
    Stop,
    /// An amount may follow that is more than there is.
    Demand,
    /// These words sound worse than they are.
    Harmless,
    /// The rest of the sentence is advice or a guess.
    Advice,
    /// The rest of the statement is a list of guesses.
    Guesses,
    /// The program goes on in another way.
    Fallback,
    /// The same, unless the statement says that it is an error.
    Workaround,
    /// A workaround, if it opens a clause, as in "no BF16, using F16".
    Substitute,
    /// The same, but only after a comma: a sentence that starts so is advice.
    Adjustment,
}

/// The order in which findings beat each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// A code that only says "failed".
    Causeless,
    Faint,
    /// A vague message, or anything in a warning.
    Weak,
    Message,
    Code,
    Token,
}

pub(crate) struct Finding<'t> {
    pub class: Class,
    pub level: Level,
    pub rank: Rank,
    pub text: &'t [u8],
    /// Whether it counts only near a failure.
    pub doubtful: bool,
}

pub(crate) struct Reading<'t> {
    pub statement: &'t [u8],
    /// Whether the statement says that something failed.
    pub fails: bool,
    /// Whether a fallback in the next line may take that back.
    pub recoverable: bool,
    /// Whether the statement is a fallback, and nothing more.
    pub recovers: bool,
    /// Whether the statement says that the work stops.
    pub stops: bool,
    pub finding: Option<Finding<'t>>,
}

/// A cause that a statement names, before its tone is weighed.
struct Candidate {
    class: Class,
    level: Level,
    grade: Grade,
    by_name: bool,
    words: Range<usize>,
}

/// All that a statement's words say.
#[derive(Default)]
struct Survey {
    best: Option<Candidate>,
    failure: bool,
    crash: bool,
    stop: bool,
    fallback: bool,
    workaround: bool,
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
        let text = &around[statement];
        if let Some(finding) = token(text).or_else(|| injected(text)) {
            return Reading {
                statement: text,
                fails: true,
                stops: false,
                recoverable: false,
                recovers: false,
                finding: Some(finding),
            };
        }
        let statement = Statement::split(text, &mut self.words);
        let survey = Survey::of(statement, around, &mut self.parts);
        survey.weigh(statement)
    }
}

/// A pool's refusal is for its token to explain. To guess from its prose would hide a missing token.
fn is_refusal(statement: Statement<'_, '_>, class: Class, grade: Grade, first_word: usize) -> bool {
    let refused = statement.has(keys!["refused", "refusal", "refusing"]);
    match class {
        Class::OutOfMemory => refused && !statement.is(first_word, keys!["out"]),
        _ => {
            grade < Grade::Broad
                && (refused
                    || statement
                        .text
                        .split(|&byte| byte == b' ')
                        .any(|word| word == b"pool"))
        }
    }
}

impl Candidate {
    /// A name is surer than a number, whose API is inferred.
    fn strength(&self) -> impl Ord + use<> {
        (
            self.class != Class::Failed,
            self.level,
            self.grade,
            self.by_name,
        )
    }

    fn code(class: Class, by_name: bool, words: Range<usize>) -> Self {
        Self {
            class,
            level: Level::Code,
            grade: Grade::Exact,
            by_name,
            words,
        }
    }
}

impl Survey {
    fn of(statement: Statement<'_, '_>, around: &[u8], parts: &mut Words) -> Self {
        let mut survey = Self::default();
        let phrases = pattern::Matcher::new(statement.words);
        let (mut resume, mut demand) = (0, false);
        for at in 0..statement.words.len() {
            if at < resume {
                continue;
            }
            let (mut advice, mut harmless, mut cause) = (0, 0, None);
            let (mut meanings, mut causeless) = ([None; 4], false);
            phrases.at(at, |meaning, length| match meaning {
                Meaning::Advice => advice = advice.max(length),
                Meaning::Harmless => harmless = harmless.max(length),
                Meaning::Causeless => (harmless, causeless) = (harmless.max(length), true),
                Meaning::Demand => demand = true,
                Meaning::OtherReason => {
                    survey.best.take_if(|best| best.grade == Grade::Broad);
                }
                Meaning::Stop => survey.stop = true,
                Meaning::Guesses => harmless = statement.words.len(),
                Meaning::Cause(class, grade) => cause = cause.max(Some((grade, length, class))),
                Meaning::Failure => meanings[0] = Some(length),
                Meaning::Crash => meanings[1] = Some(length),
                Meaning::Fallback => meanings[2] = Some(length),
                Meaning::Substitute if !statement.opens_clause(at) => {}
                Meaning::Adjustment if !matches!(statement.before(at), [.., b',' | b';', b' ']) => {
                }
                Meaning::Workaround | Meaning::Substitute | Meaning::Adjustment => {
                    meanings[3] = Some(length)
                }
            });
            survey.failure |= causeless;
            if harmless > 0 || advice > 0 {
                resume = if harmless > 0 {
                    at + harmless
                } else {
                    severity::end_of_advice(statement, at + advice)
                };
                continue;
            }
            let real = |length: usize| {
                !severity::is_denied(statement, at..at + length) && !statement.is_in_path(at)
            };
            survey.failure |= meanings[0].is_some_and(real);
            survey.crash |= meanings[1].is_some_and(real);
            survey.fallback |= meanings[2].is_some_and(real);
            survey.workaround |= meanings[3].is_some_and(real);
            match cause {
                Some((_, _, Class::OutOfMemory))
                    if severity::is_about_a_service(statement, at, around) =>
                {
                    survey.failure = true;
                }
                Some((grade, length, class)) if real(length) => {
                    let words = at..at + length;
                    survey.offer(Candidate {
                        class,
                        level: Level::Message,
                        grade,
                        by_name: false,
                        words,
                    });
                    if length > 1 {
                        continue;
                    }
                }
                _ => {}
            }
            survey.read_code(statement, at, around, parts);
        }
        if demand && let Some(words) = shortfall::find(statement) {
            survey.offer(Candidate {
                class: Class::OutOfMemory,
                level: Level::Message,
                grade: Grade::Vague,
                by_name: false,
                words,
            });
        }
        survey
    }

    fn read_code(
        &mut self,
        statement: Statement<'_, '_>,
        at: usize,
        around: &[u8],
        parts: &mut Words,
    ) {
        if statement.words[at].is_numeric() {
            if let Some(code) = numbers::read(statement, at) {
                // An OS error that names no cause is no evidence: it would silence a hint.
                let class = classify_code(code.api, code.value);
                let known =
                    class != Class::Failed || crate::Code::by_value(code.api, code.value).is_some();
                if class != Class::None && known {
                    self.offer(Candidate::code(class, false, code.words));
                }
            }
            return;
        }
        match names::read(statement, at, parts) {
            Some(_) if severity::is_denied(statement, at..at + 1) => {}
            Some(Named::Code(_)) if severity::is_about_a_service(statement, at, around) => {
                self.failure = true
            }
            Some(Named::Code(class)) => self.offer(Candidate::code(class, true, at..at + 1)),
            Some(Named::Exception) => self.failure = true,
            None => {}
        }
    }

    fn offer(&mut self, candidate: Candidate) {
        if self
            .best
            .as_ref()
            .is_none_or(|best| best.strength() < candidate.strength())
        {
            self.best = Some(candidate);
        }
    }

    /// Decides how far the statement's level and tone let its cause count.
    fn weigh<'t>(self, statement: Statement<'t, '_>) -> Reading<'t> {
        let mut reading = Reading {
            statement: statement.text,
            fails: false,
            stops: self.stop,
            recoverable: false,
            recovers: false,
            finding: None,
        };
        if self.best.is_none() && !self.failure && !self.crash {
            reading.recovers = self.fallback;
            return reading;
        }
        let severity = Severity::of(statement);
        let lost = self
            .best
            .as_ref()
            .is_some_and(|best| best.class == Class::DeviceLost && best.grade == Grade::Exact);
        let goes_on = self.fallback || self.workaround && severity != Severity::Error;
        if severity == Severity::Hint || goes_on && !lost && !self.crash {
            return reading;
        }
        let quiet = matches!(severity, Severity::Warning | Severity::Info) && !self.crash && !lost;
        reading.recoverable = !self.crash && !lost && severity != Severity::Error;
        reading.fails = self.crash || self.failure && !quiet || severity == Severity::Error;
        let Some(Candidate {
            class,
            level,
            grade,
            words,
            ..
        }) = self.best
        else {
            return reading;
        };

        if quiet && severity::tells_next_step(statement, words.end) {
            return reading;
        }
        let memory = class == Class::OutOfMemory;
        let (rank, doubtful) = match (level, grade) {
            (Level::Code, _) if class == Class::Failed && quiet => return reading,
            (Level::Code, _) if class == Class::Failed => (Rank::Causeless, false),
            (Level::Code, _) if quiet => {
                let lacks = matches!(class, Class::Unsupported | Class::InvalidArgument);
                (Rank::Weak, !self.failure || lacks)
            }
            (Level::Code, _) => (Rank::Code, false),
            _ if is_refusal(statement, class, grade, words.start) => return reading,
            (_, Grade::Faint) if !reading.fails => return reading,
            (_, Grade::Faint) => (Rank::Faint, false),
            (_, Grade::Vague | Grade::Broad) if quiet => return reading,
            (_, Grade::Vague) => (Rank::Weak, !reading.fails && !self.stop),
            _ if !quiet => (Rank::Message, false),
            _ if self.failure && statement.has(keys!["error", "err"]) => (Rank::Weak, false),
            _ if class == Class::Unavailable
                || memory && (self.failure || severity == Severity::Warning) =>
            {
                (Rank::Weak, true)
            }
            _ => return reading,
        };
        reading.fails |= !doubtful;
        reading.finding = Some(Finding {
            class,
            level,
            rank,
            text: statement.span(words),
            doubtful,
        });
        reading
    }
}
