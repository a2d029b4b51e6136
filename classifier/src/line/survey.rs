//! Collects all that a statement's words say, before any of it is weighed.

use std::ops::Range;

use super::names::{self, Name};
use super::words::{Statement, Words};
use super::{Event, amounts, context, numbers, pattern};
use crate::{Class, Code, Level, classify_code};

/// How surely a phrase shows its cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Grade {
    /// It only shows what a failure in the same statement is about, as "shape" does.
    Topic,
    /// Healthy programs say this too, as in "not supported". It needs a failure beside it.
    Vague,
    /// It heads a message that may be more specific, as `InvalidArgumentError:` does.
    Generic,
    /// It says what failed, as in "failed to allocate". The statement may go on to say why.
    Broad,
    /// It names the cause.
    Exact,
}

/// What a phrase that names no cause says of the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sign {
    /// Something failed, unless the statement is only a warning or a note.
    Failure,
    /// The same, and the work cannot go on.
    Fatal,
    /// The retries or the alternatives are used up.
    GivesUp,
    /// The cause is said to stand further up.
    RefersBack,
    /// A process died, at whatever level that is logged.
    Crash,
    /// A process is killed. With any word of a lack of memory, that is why.
    Kill,
    /// A reason that has no class. A broad phrase or a generic type before it yields to it.
    OtherReason,
    Traceback,
    /// The work stops, which bears out a vague message and is no failure by itself.
    Stop,
    /// An amount may follow that is more than there is.
    Demand,
    Retry,
    /// The program goes on in another way.
    Fallback,
    /// The same, unless the statement says that it is an error.
    Workaround,
    /// Words that tell of a retry, if they follow a failure on a line of their own.
    Remedy,
    /// This is one of several attempts, as an autotuner or a probe makes them.
    Attempt,
    Serving,
    Success,
    /// The program tidies up, so that what it finishes is no success.
    Shutdown,
}

/// What a phrase says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Cause(Class, Grade),
    Says(Sign),
    /// A workaround if it opens a clause, as in "no BF16, using F16".
    Substitute,
    /// A workaround only after a comma, since a failure's own next sentence is advice. Elsewhere a remedy.
    Adjustment,
    /// A failure whose words sound like a cause, and are none.
    Causeless,
    /// These words sound worse than they are.
    Harmless,
    /// The rest of the sentence is advice or a guess.
    Advice,
    /// The rest of the statement is a list of guesses, or what a command searches for.
    Guesses,
}

/// A cause that a statement names, before its tone is weighed.
pub(super) struct Candidate {
    pub class: Class,
    pub level: Level,
    pub grade: Grade,
    by_number: bool,
    pub words: Range<usize>,
}

impl Candidate {
    fn new(class: Class, level: Level, grade: Grade, words: Range<usize>) -> Self {
        Self {
            class,
            level,
            grade,
            by_number: false,
            words,
        }
    }

    /// Whether it only says that an allocation failed, which may have another reason than a shortage.
    pub fn is_bare_allocation(&self) -> bool {
        (self.class, self.grade) == (Class::OutOfMemory, Grade::Broad)
    }

    /// Whether this replaces `earlier`, which stands before it in the statement.
    fn beats(&self, earlier: &Self) -> bool {
        // A name is surer than a number, whose API is inferred.
        let strength = |it: &Self| {
            let is_code = it.level == Level::Code && it.grade != Grade::Generic;
            (it.class != Class::Failed, is_code, it.grade, !it.by_number)
        };
        match (earlier.grade, earlier.class) {
            (Grade::Generic, class) if class == self.class && self.level == Level::Message => false,
            (Grade::Generic, Class::InvalidArgument) if self.grade == Grade::Vague => true,
            _ => strength(self) > strength(earlier),
        }
    }
}

#[derive(Default)]
pub(super) struct Survey {
    pub best: Option<Candidate>,
    /// A bit for each [`Sign`].
    signs: u32,
}

impl Survey {
    /// `around` is the text on both sides of the statement, and `parts` is scratch space.
    pub fn of(statement: Statement<'_, '_>, around: &[u8], parts: &mut Words) -> Self {
        let mut survey = Self::default();
        let phrases = pattern::Matcher::new(statement.words);
        let mut at = 0;
        while at < statement.words.len() {
            let is_meant = |length: usize| {
                !context::is_denied(statement, at..at + length) && !statement.is_in_path(at)
            };
            let (mut skip_to, mut signs, mut cause, mut causeless) = (at, 0, None, false);
            phrases.at(at, |meaning, length| match meaning {
                Meaning::Cause(class, grade) => cause = cause.max(Some((grade, length, class))),
                Meaning::Says(sign) if is_meant(length) => signs |= 1 << sign as u32,
                Meaning::Substitute if statement.opens_clause(at) => {
                    signs |= 1 << Sign::Workaround as u32;
                }
                Meaning::Adjustment if matches!(statement.before(at), [.., b',' | b';', b' ']) => {
                    signs |= 1 << Sign::Workaround as u32;
                }
                Meaning::Adjustment => signs |= 1 << Sign::Remedy as u32,
                Meaning::Says(_) | Meaning::Substitute => {}
                Meaning::Causeless => (skip_to, causeless) = (skip_to.max(at + length), true),
                Meaning::Harmless => skip_to = skip_to.max(at + length),
                Meaning::Advice => {
                    skip_to = skip_to.max(context::end_of_advice(statement, at + length));
                }
                Meaning::Guesses => skip_to = statement.words.len(),
            });
            if causeless {
                survey.add_other_failure();
            }
            if skip_to > at {
                at = skip_to;
                continue;
            }
            survey.signs |= signs;
            if signs & 1 << Sign::OtherReason as u32 != 0 {
                survey.best.take_if(|best| {
                    let is_other = cause.is_none_or(|(_, _, class)| class != best.class);
                    is_other && best.grade == Grade::Generic || best.is_bare_allocation()
                });
            }
            match cause.filter(|&(_, length, _)| is_meant(length)) {
                Some((_, _, Class::OutOfMemory))
                    if context::is_about_a_service(statement, at, around) =>
                {
                    survey.add(Sign::Failure);
                }
                Some((Grade::Broad, length, Class::OutOfMemory))
                    if context::allocates_something_else(statement, at..at + length) =>
                {
                    survey.add_other_failure();
                }
                Some((grade, length, class)) => {
                    survey.offer(Candidate::new(
                        class,
                        Level::Message,
                        grade,
                        at..at + length,
                    ));
                    if length == 1 {
                        survey.read_code(statement, at, around, parts);
                    }
                }
                None => survey.read_code(statement, at, around, parts),
            }
            at += 1;
        }
        if survey.says(Sign::OtherReason) {
            survey.best.take_if(|best| best.grade == Grade::Topic);
        }
        if survey.says(Sign::Demand)
            && let Some(words) = amounts::shortfall(statement)
        {
            let (class, level) = (Class::OutOfMemory, Level::Message);
            survey.offer(Candidate::new(class, level, Grade::Vague, words));
        }
        survey
    }

    pub fn says(&self, sign: Sign) -> bool {
        self.signs & 1 << sign as u32 != 0
    }

    /// The event of a statement that names no cause and no failure.
    pub fn event_without_failure(&self) -> Event {
        let events = [
            (Sign::Retry, Event::Retry),
            (Sign::Fallback, Event::FALLBACK),
            (Sign::Stop, Event::Stop),
            (Sign::Shutdown, Event::Stop),
            (Sign::Success, Event::Success),
            (Sign::Serving, Event::Serving),
            (Sign::Kill, Event::Routine),
            (Sign::Workaround, Event::Remedy),
            (Sign::Remedy, Event::Remedy),
        ];
        let first = events.into_iter().find(|&(sign, _)| self.says(sign));
        first.map_or(Event::Routine, |(_, event)| event)
    }

    fn add(&mut self, sign: Sign) {
        self.signs |= 1 << sign as u32;
    }

    fn add_other_failure(&mut self) {
        self.add(Sign::Failure);
        self.add(Sign::OtherReason);
    }

    fn offer(&mut self, candidate: Candidate) {
        if self.best.as_ref().is_none_or(|best| candidate.beats(best)) {
            self.best = Some(candidate);
        }
    }

    #[inline]
    fn read_code(
        &mut self,
        statement: Statement<'_, '_>,
        at: usize,
        around: &[u8],
        parts: &mut Words,
    ) {
        if statement.words[at].is_numeric() {
            self.read_number(statement, at);
        } else if statement.words[at].may_be_name {
            self.read_name(statement, at, around, parts);
        }
    }

    #[inline(never)]
    fn read_number(&mut self, statement: Statement<'_, '_>, at: usize) {
        let Some(code) = numbers::read(statement, at) else {
            return;
        };
        // An OS error that names no cause is no evidence: it would silence a hint.
        let class = classify_code(code.api, code.value);
        let known = class != Class::Failed || Code::by_value(code.api, code.value).is_some();
        if class != Class::None && known {
            self.offer(Candidate {
                by_number: true,
                ..Candidate::new(class, Level::Code, Grade::Exact, code.words)
            });
        }
    }

    #[inline(never)]
    fn read_name(
        &mut self,
        statement: Statement<'_, '_>,
        at: usize,
        around: &[u8],
        parts: &mut Words,
    ) {
        let (class, grade) = match names::read(statement, at, parts) {
            None => return,
            Some(_) if context::is_denied(statement, at..at + 1) => return,
            Some(Name::Exception) => return self.add(Sign::Failure),
            Some(_) if context::is_about_a_service(statement, at, around) => {
                return self.add(Sign::Failure);
            }
            Some(Name::Generic(class)) => (class, Grade::Generic),
            Some(Name::Code(class)) => (class, Grade::Exact),
        };
        self.offer(Candidate::new(class, Level::Code, grade, at..at + 1));
    }
}
