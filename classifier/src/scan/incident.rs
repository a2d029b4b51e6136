//! Failures that follow from one another: an allocation fails, the model does not load, the process
//! aborts. This decides where such a run of failures ends, and whether the program overcame it.

use crate::Class;
use crate::classification::Excerpt;
use crate::line::{Event, Failure, Finding, Gravity, Rank};

/// After this many routine lines, the program has gone on from an error that was not fatal.
pub(super) const MANY_LINES: u32 = 8;

/// Other threads and processes go on printing for a while after a fatal error. This many lines of
/// progress are more than that.
const STEADY_PROGRESS: u32 = 3;

#[derive(Clone)]
pub(super) struct Cause {
    pub class: Class,
    /// The rank that a later finding has to exceed.
    pub rank: Rank,
    /// Its own rank, which is lower if its statement explains itself.
    own_rank: Rank,
    pub evidence: Excerpt,
}

impl Cause {
    pub fn new(finding: &Finding<'_>, line: u64) -> Self {
        Self {
            class: finding.class,
            rank: match finding.rank {
                Rank::Message if finding.explains => Rank::Code,
                rank => rank,
            },
            own_rank: finding.rank,
            evidence: Excerpt::new(finding.level, finding.text, line),
        }
    }
}

/// A failure, with those that followed from it.
pub(super) struct Incident {
    pub cause: Option<Cause>,
    pub hint: Option<&'static str>,
    /// That of its gravest failure.
    pub gravity: Gravity,
    /// The line that best shows an incident which has no cause.
    pub gravest_line: u64,
    pub last_line: u64,
    /// Since its last failure: how many lines were routine, and how many showed work going on.
    pub routine_lines: u32,
    pub progress_lines: u32,
    /// Whether the program has said that it retries or falls back.
    pub handled: bool,
    /// Whether its last failure was one attempt of several.
    pub is_attempt: bool,
}

impl Incident {
    pub fn new(line: u64) -> Self {
        Self {
            cause: None,
            hint: None,
            gravity: Gravity::Plain,
            gravest_line: line,
            last_line: line,
            routine_lines: 0,
            progress_lines: 0,
            handled: false,
            is_attempt: false,
        }
    }

    pub fn class(&self) -> Class {
        self.cause.as_ref().map_or(Class::Failed, |it| it.class)
    }

    /// Programs seldom get past these causes, where they often probe for a device or a feature.
    fn is_severe(&self) -> bool {
        is_severe(self.class())
    }

    pub fn offer(&mut self, cause: Cause) {
        if self
            .cause
            .as_ref()
            .is_none_or(|it| it.rank < cause.own_rank)
        {
            self.cause = Some(cause);
        }
    }

    /// Whether a new failure has nothing to do with this incident. `is_far` tells that more lines have
    /// passed than are followed.
    pub fn is_unrelated_to(
        &self,
        is_far: bool,
        failure: Failure,
        finding: Option<&Finding<'_>>,
    ) -> bool {
        let other = finding.filter(|it| it.rank >= Rank::Weak && it.class != self.class());
        let exact = other.is_some_and(|it| it.rank >= Rank::GenericType);
        let fatal = failure.gravity >= Gravity::Fatal;
        let explains_itself = exact || fatal && (other.is_some() || failure.has_other_reason);
        let (routine, progress) = (self.routine_lines, self.progress_lines);
        // Nothing works on a lost device, until the program has plainly started over.
        if self.class() == Class::DeviceLost {
            return explains_itself && (progress >= STEADY_PROGRESS || is_far);
        } else if explains_itself && (progress > 0 || self.handled || is_far)
            || progress > 0 && is_far
        {
            return true;
        }
        match (self.gravity >= Gravity::Fatal, self.class()) {
            (true, Class::OutOfMemory) => progress >= STEADY_PROGRESS,
            (true, _) => progress >= STEADY_PROGRESS || exact && routine >= MANY_LINES / 2,
            (false, Class::OutOfMemory) => progress > 0 || exact && routine >= MANY_LINES / 2,
            (false, _) => {
                let graver = fatal || other.is_some_and(|it| is_severe(it.class));
                let has_own_reason = explains_itself || failure.has_other_reason;
                progress > 0
                    || routine >= MANY_LINES
                    || has_own_reason && routine > 0
                    || explains_itself && graver
            }
        }
    }

    /// Whether this event shows that the program overcame the incident.
    pub fn is_overcome_by(&self, event: Event) -> bool {
        if self.gravity == Gravity::Crash {
            return false;
        } else if self.class() == Class::DeviceLost {
            return self.handled && event == Event::Success;
        }
        match (event, self.gravity) {
            (Event::Fallback { .. }, Gravity::Plain | Gravity::Error) => {
                self.routine_lines == 0 || !self.is_severe() && self.routine_lines < MANY_LINES / 2
            }
            (Event::Serving | Event::Success, _) if self.handled || self.is_attempt => true,
            (Event::Serving | Event::Success, Gravity::Plain) => true,
            (Event::Success, Gravity::Fatal) => self.progress_lines >= STEADY_PROGRESS,
            // A lone "done" may come from a script that ignored the error.
            (Event::Success, Gravity::Error) => {
                !self.is_severe() || self.routine_lines > 0 || self.progress_lines > 1
            }
            // A server that goes on after it ran out of memory, with no word of how, may serve garbage.
            (Event::Serving, Gravity::Error) => !self.is_severe(),
            (Event::Note, Gravity::Plain | Gravity::Error) if self.handled => {
                self.routine_lines > 1
            }
            (Event::Note, Gravity::Plain | Gravity::Error) if !self.is_severe() => {
                self.routine_lines > MANY_LINES / 2
            }
            (Event::Routine | Event::Note, gravity) => {
                let was_probe = gravity == Gravity::Plain && !self.is_severe();
                self.routine_lines >= MANY_LINES && (self.handled || was_probe)
            }
            _ => false,
        }
    }
}

pub(super) fn is_severe(class: Class) -> bool {
    matches!(class, Class::OutOfMemory | Class::DeviceLost)
}
