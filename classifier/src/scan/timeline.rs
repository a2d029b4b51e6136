//! Follows a run through its log, to tell the failure that ended it from those that it lived through.
//!
//! Failures that follow from one another make an [`Incident`]: an allocation fails, the model does not
//! load, the process aborts. The last incident that was not overcome ended the run, and its first cause
//! gives the class.

use crate::classification::Excerpt;
use crate::line::{Event, Failure, Finding, Gravity, Rank, Reading};
use crate::{Class, Classification};

/// After a failure, this many lines are all read, for signs that the program went on.
const FOLLOWED_LINES: u64 = 200;

/// After this many routine lines, the program has gone on from an error that was not fatal.
const MANY_LINES: u32 = 8;

/// A complaint within this many lines after a failure may explain it.
const NEAR: u64 = 3;

struct Cause {
    class: Class,
    /// The rank that a later finding has to exceed.
    rank: Rank,
    /// Its own rank, which is lower if its statement explains itself.
    own_rank: Rank,
    evidence: Excerpt,
}

impl Cause {
    fn new(finding: &Finding<'_>, line: u64) -> Self {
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
struct Incident {
    cause: Option<Cause>,
    hint: Option<&'static str>,
    /// That of its gravest failure.
    gravity: Gravity,
    /// The line that best shows an incident which has no cause.
    gravest_line: u64,
    last_line: u64,
    /// Since its last failure: how many lines were routine, and how many showed work going on.
    routine_lines: u32,
    progress_lines: u32,
    /// Whether the program has said that it retries or falls back.
    handled: bool,
}

impl Incident {
    fn new(line: u64) -> Self {
        Self {
            cause: None,
            hint: None,
            gravity: Gravity::Plain,
            gravest_line: line,
            last_line: line,
            routine_lines: 0,
            progress_lines: 0,
            handled: false,
        }
    }

    fn class(&self) -> Class {
        self.cause.as_ref().map_or(Class::Failed, |it| it.class)
    }

    /// Programs seldom get past these causes, where they often probe for a device or a feature.
    fn is_severe(&self) -> bool {
        is_severe(self.class())
    }

    fn offer(&mut self, cause: Cause) {
        if self
            .cause
            .as_ref()
            .is_none_or(|it| it.rank < cause.own_rank)
        {
            self.cause = Some(cause);
        }
    }

    /// Whether a new failure has nothing to do with this incident.
    fn is_unrelated_to(&self, line: u64, failure: Failure, finding: Option<&Finding<'_>>) -> bool {
        let other = finding.filter(|it| it.rank >= Rank::Weak && it.class != self.class());
        let exact = other.is_some_and(|it| it.rank >= Rank::GenericType);
        let fatal = failure.gravity >= Gravity::Fatal;
        let explains_itself = exact || fatal && (other.is_some() || failure.has_other_reason);
        let is_far = line - self.last_line > FOLLOWED_LINES;
        let (routine, progress) = (self.routine_lines, self.progress_lines);
        // Nothing works on a lost device, until the program has plainly started over.
        if self.class() == Class::DeviceLost {
            return explains_itself && (progress >= 3 || is_far);
        } else if explains_itself && (progress > 0 || self.handled || is_far)
            || progress > 0 && is_far
        {
            return true;
        }
        // Other threads and processes go on printing for a while after a fatal error.
        match (self.gravity >= Gravity::Fatal, self.class()) {
            (true, Class::OutOfMemory) => progress >= 3,
            (true, _) => progress >= 3 || exact && routine >= MANY_LINES / 2,
            (false, Class::OutOfMemory) => progress > 0 || exact && routine >= MANY_LINES / 2,
            (false, _) => {
                let graver = fatal || other.is_some_and(|it| is_severe(it.class));
                progress > 0 || routine >= MANY_LINES || explains_itself && (routine > 0 || graver)
            }
        }
    }

    /// Whether this event shows that the program overcame the incident.
    fn is_overcome_by(&self, event: Event) -> bool {
        if self.gravity == Gravity::Crash || self.class() == Class::DeviceLost {
            return false;
        }
        match (event, self.gravity) {
            (Event::Fallback, Gravity::Plain | Gravity::Error) => self.routine_lines == 0,
            (Event::Serving | Event::Success, _) if self.handled => true,
            (Event::Serving | Event::Success, Gravity::Plain) => true,
            // A lone "done" may come from a script that ignored the error.
            (Event::Success, Gravity::Error) => {
                !self.is_severe() || self.routine_lines + self.progress_lines > 1
            }
            // A server that goes on after it ran out of memory, with no word of how, may serve garbage.
            (Event::Serving, Gravity::Error) => !self.is_severe(),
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

fn is_severe(class: Class) -> bool {
    matches!(class, Class::OutOfMemory | Class::DeviceLost)
}

/// A warning or a vague message. It is believed only if the run fails or ends right after it.
struct Complaint {
    cause: Cause,
    is_warning: bool,
    /// Whether the program has printed anything routine since.
    is_past: bool,
}

#[derive(Default)]
pub(super) struct Timeline {
    incident: Option<Incident>,
    complaint: Option<Complaint>,
    /// The cause of the last incident that was overcome.
    overcome: Option<Cause>,
    /// The last cause that a retry or a fallback named. It counts if the program gives up soon after.
    worked_around: Option<Cause>,
    /// The line of a traceback whose exception has not come yet.
    traceback: Option<u64>,
}

impl Timeline {
    /// Whether nothing that follows can change the result.
    pub fn is_final(&self) -> bool {
        self.cause().is_some_and(|cause| cause.rank == Rank::Token)
    }

    /// Whether this line has to be read even if it holds no needle.
    pub fn follows(&self, line: u64) -> bool {
        let last_failure = self.incident.as_ref().map(|it| it.last_line);
        last_failure
            .max(self.traceback)
            .is_some_and(|last| line <= last + FOLLOWED_LINES)
            || self.complaint.as_ref().is_some_and(|it| !it.is_past)
    }

    /// The hint in the lines of the last failure.
    pub fn hint(&self) -> Option<&'static str> {
        self.incident.as_ref()?.hint
    }

    pub fn is_in_traceback(&self) -> bool {
        self.traceback.is_some()
    }

    /// The lines that the result may come to rest on, of those that were read so far.
    pub fn key_lines(&self) -> [Option<u64>; 6] {
        let line = |cause: &Cause| cause.evidence.line;
        [
            self.cause().map(line),
            self.incident.as_ref().map(|it| it.gravest_line),
            self.complaint.as_ref().map(|it| line(&it.cause)),
            self.overcome.as_ref().map(line),
            self.worked_around.as_ref().map(line),
            self.traceback,
        ]
    }

    pub fn add(&mut self, line: u64, statement: &[u8], reading: Reading<'_>) {
        match (reading.event, reading.finding) {
            (Event::Failure(failure), finding) => {
                self.add_failure(line, statement, failure, finding)
            }
            (Event::Complaint { is_warning }, Some(finding)) => {
                self.add_complaint(Cause::new(&finding, line), is_warning);
            }
            (Event::Traceback, _) => self.traceback = Some(line),
            (Event::CausedBy, _) => {
                if let Some(cause) = self.incident.as_mut().and_then(|it| it.cause.as_mut()) {
                    cause.rank = cause.own_rank;
                }
            }
            (Event::Stop, _) => {}
            // An indented line goes on from the one above, as a stack or a list of details does.
            (Event::Routine, _) if statement.starts_with(b" ") || statement.starts_with(b"\t") => {}
            (Event::Routine | Event::Note, _) if self.traceback.is_some() => {}
            (event, finding) => {
                if let Some(finding) = finding {
                    self.worked_around = Some(Cause::new(&finding, line));
                }
                self.go_on(event);
            }
        }
    }

    fn cause(&self) -> Option<&Cause> {
        self.incident.as_ref()?.cause.as_ref()
    }

    fn add_failure(
        &mut self,
        line: u64,
        statement: &[u8],
        mut failure: Failure,
        finding: Option<Finding<'_>>,
    ) {
        if self.traceback.take().is_some() {
            failure.gravity = failure.gravity.max(Gravity::Fatal);
        }
        // Several failures in a row are as good as one that is logged as an error.
        if (self.incident.as_ref()).is_some_and(|it| it.last_line + 1 == line) {
            failure.gravity = failure.gravity.max(Gravity::Error);
        }
        self.incident
            .take_if(|it| it.is_unrelated_to(line, failure, finding.as_ref()));
        let incident = self.incident.get_or_insert_with(|| Incident::new(line));
        if failure.gravity.min(Gravity::Fatal) > incident.gravity {
            incident.gravest_line = line;
        }
        incident.gravity = incident.gravity.max(failure.gravity);
        incident.last_line = line;
        (incident.routine_lines, incident.progress_lines) = (0, 0);
        incident.handled = failure.may_be_handled;
        if incident.cause.is_none() && incident.hint.is_none() {
            incident.hint = crate::line::hint(statement);
        }
        let last_handled = self.worked_around.take().or(self.overcome.take());
        let is_vague = finding.as_ref().is_none_or(|it| it.rank <= Rank::Weak);
        if let Some(cause) = last_handled.filter(|_| failure.gives_up && is_vague)
            && line - cause.evidence.line <= u64::from(MANY_LINES)
        {
            incident.offer(cause);
        }
        // Programs warn of what they lack at every start, but seldom of memory that ran out.
        let explains = |it: &mut Complaint| {
            !it.is_past && (!it.is_warning || it.cause.class == Class::OutOfMemory)
        };
        let stands_alone = failure.has_other_reason
            || finding.as_ref().is_some_and(|it| it.rank > Rank::Causeless);
        match self.complaint.take_if(explains) {
            Some(complaint) if !stands_alone => incident.offer(complaint.cause),
            _ => self.complaint.iter_mut().for_each(|it| it.is_past = true),
        }
        if let Some(finding) = finding {
            incident.offer(Cause::new(&finding, line));
        }
    }

    fn add_complaint(&mut self, cause: Cause, is_warning: bool) {
        match &mut self.incident {
            Some(incident) if cause.evidence.line - incident.last_line <= NEAR => {
                incident.offer(cause);
            }
            _ => {
                self.complaint = Some(Complaint {
                    cause,
                    is_warning,
                    is_past: false,
                });
            }
        }
    }

    /// Takes a line that shows no failure.
    fn go_on(&mut self, event: Event) {
        if let Some(complaint) = &mut self.complaint {
            complaint.is_past = true;
        }
        let Some(incident) = &mut self.incident else {
            return;
        };
        match event {
            Event::Retry | Event::Fallback => incident.handled |= incident.routine_lines == 0,
            Event::Serving | Event::Success => incident.progress_lines += 1,
            _ => incident.routine_lines += 1,
        }
        if let Some(incident) = self.incident.take_if(|it| it.is_overcome_by(event)) {
            self.overcome = incident.cause.or(self.overcome.take());
        }
    }

    /// The result for a log, and the line that shows it.
    pub fn end_of_log(mut self) -> (Classification, Option<u64>) {
        self.complaint.take_if(|it| it.is_past);
        self.overcome = None;
        // With a retry as its last word, the program was still going.
        self.incident.take_if(|it| {
            let went_on = it.gravity == Gravity::Plain || it.routine_lines > 0;
            it.handled && went_on && it.gravity < Gravity::Fatal && it.class() != Class::DeviceLost
        });
        let failed_at = self.incident.as_ref().map(|it| it.gravest_line);
        let Some(line) = failed_at
            .or(self.traceback)
            .or(self.complaint.as_ref().map(|it| it.cause.evidence.line))
        else {
            return (Classification::new(Class::None, None, None), None);
        };
        let found = self.known_failure();
        let line = found.evidence_line().unwrap_or(line);
        (found, Some(line))
    }

    /// The result for a text that is known to be a failure's, in which nothing was overcome after all.
    pub fn known_failure(self) -> Classification {
        let mut incident = self.incident.unwrap_or_else(|| Incident {
            cause: self.overcome,
            ..Incident::new(0)
        });
        if let Some(complaint) = self.complaint {
            incident.offer(complaint.cause);
        }
        match incident.cause {
            Some(cause) => Classification::new(cause.class, Some(cause.evidence), None),
            None => Classification::new(Class::Failed, None, incident.hint),
        }
    }
}
