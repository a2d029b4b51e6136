//! Follows a run through its log, to tell the failure that ended it from those that it lived through.
//!
//! The last [`Incident`] that was not overcome ended the run, and its first cause gives the class.

use super::incident::{Cause, Incident, MANY_LINES, is_severe};
use crate::line::{Event, Failure, Finding, Gravity, Rank, Reading};
use crate::{Class, Classification};

/// After a failure, this many statements are all read, for signs that the program went on.
const FOLLOWED_LINES: u64 = 200;

/// In all, this many are read for that reason, and beyond them one for so many lines of the log.
const FREELY_FOLLOWED: u64 = 10_000;
const ONE_FOLLOWED_IN: u64 = 128;

/// A complaint within this many lines after a failure may explain it.
const NEAR: u64 = 3;

/// A warning or a vague message. It is believed only if the run fails or ends right after it.
struct Complaint {
    cause: Cause,
    is_warning: bool,
    /// Whether the program has printed anything routine since.
    is_past: bool,
}

/// A statement that names a cause, and a retry or a fallback with it.
struct Workaround {
    cause: Cause,
    event: Event,
}

impl Workaround {
    /// Whether this failure shows that the program did not get past the cause after all.
    fn was_in_vain(&self, line: u64, failure: Failure) -> bool {
        let distance = line - self.cause.evidence.line;
        match self.event {
            // Right above a crash, the words may have been the message with which the program died.
            Event::Fallback {
                tries_next: false,
                is_error,
            } => {
                let dies = failure.gravity == Gravity::Crash && (failure.gives_up || is_error);
                dies && distance < NEAR && !is_severe(self.cause.class)
            }
            _ => failure.gives_up && distance <= u64::from(MANY_LINES),
        }
    }
}

#[derive(Default)]
pub(super) struct Timeline {
    incident: Option<Incident>,
    complaint: Option<Complaint>,
    /// The cause of the last incident that was overcome, for a text that is known to be a failure's.
    overcome: Option<Cause>,
    /// The cause of the last fatal incident. Other processes' progress may only seem to overcome it.
    last_fatal: Option<Cause>,
    workaround: Option<Workaround>,
    /// The line of a traceback whose exception has not come yet.
    traceback: Option<u64>,
    /// How many statements were read since the last failure, and how many after any failure.
    since_failure: u64,
    followed: u64,
}

impl Timeline {
    /// Whether nothing that follows can change the result.
    pub fn is_final(&self) -> bool {
        self.cause().is_some_and(|cause| cause.rank == Rank::Token)
    }

    /// Whether the next statement, which is near this line, has to be read even if it holds no needle.
    pub fn follows(&self, line: u64) -> bool {
        let is_open = self.incident.is_some() || self.traceback.is_some();
        is_open && self.since_failure < FOLLOWED_LINES && !self.is_flooded(line)
            || self.complaint.as_ref().is_some_and(|it| !it.is_past)
    }

    /// Whether so much has failed that to read what follows each failure would be to read everything.
    fn is_flooded(&self, line: u64) -> bool {
        self.followed > FREELY_FOLLOWED + line / ONE_FOLLOWED_IN
    }

    /// Takes lines that were not read, and that end before `line`.
    pub fn pass_over(&mut self, lines: u64, line: u64) {
        // A program that prints failures by the thousand, with other lines between, lives through them.
        if self.is_flooded(line)
            && let Some(incident) = &mut self.incident
        {
            let progress = u32::try_from(lines / NEAR).unwrap_or(u32::MAX);
            incident.progress_lines = incident.progress_lines.saturating_add(progress);
        }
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
            self.last_fatal.as_ref().map(line),
            self.incident.as_ref().map(|it| it.gravest_line),
            self.complaint.as_ref().map(|it| line(&it.cause)),
            self.workaround.as_ref().map(|it| line(&it.cause)),
            self.traceback,
        ]
    }

    pub fn add(&mut self, line: u64, statement: &[u8], reading: Reading<'_>) {
        self.followed += u64::from(self.follows(line));
        self.since_failure += 1;
        match (reading.event, reading.finding) {
            (Event::Failure(failure), finding) => {
                self.add_failure(line, statement, failure, finding);
                self.since_failure = 0;
            }
            (Event::Complaint { is_warning }, Some(finding)) => {
                self.add_complaint(Cause::new(&finding, line), is_warning);
            }
            (Event::Traceback, finding) => {
                self.incident.take_if(|it| {
                    self.since_failure >= FOLLOWED_LINES && it.class() != Class::DeviceLost
                });
                if finding.is_some() {
                    let fatal = Failure {
                        gravity: Gravity::Fatal,
                        ..Failure::default()
                    };
                    self.add_failure(line, statement, fatal, finding);
                }
                (self.traceback, self.since_failure) = (Some(line), 0);
            }
            (Event::Stop, _) => {}
            // An indented line goes on from the one above, as a stack or a list of details does.
            (Event::Routine, _) if statement.starts_with(b" ") || statement.starts_with(b"\t") => {}
            (Event::Routine | Event::Note, _) if self.traceback.is_some() => {}
            (event, finding) => {
                if let Some(finding) = finding {
                    let cause = Cause::new(&finding, line);
                    self.workaround = Some(Workaround { cause, event });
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
        let is_far = self.since_failure >= FOLLOWED_LINES;
        self.incident
            .take_if(|it| it.is_unrelated_to(is_far, failure, finding.as_ref()));
        let incident = self.incident.get_or_insert_with(|| Incident::new(line));
        if failure.gravity.min(Gravity::Fatal) > incident.gravity {
            incident.gravest_line = line;
        }
        incident.gravity = incident.gravity.max(failure.gravity);
        incident.last_line = line;
        (incident.routine_lines, incident.progress_lines) = (0, 0);
        (incident.handled, incident.is_attempt) = (failure.may_be_handled, failure.is_attempt);
        incident
            .cause
            .take_if(|it| it.rank == Rank::Topic && failure.has_other_reason);
        if incident.cause.is_none() && incident.hint.is_none() {
            incident.hint = crate::line::hint(statement);
        }
        let is_vague = finding.as_ref().is_none_or(|it| it.rank <= Rank::Weak);
        if let Some(workaround) = self.workaround.take()
            && is_vague
            && workaround.was_in_vain(line, failure)
        {
            incident.offer(workaround.cause);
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
        if incident.cause.is_none() && failure.refers_back {
            incident.cause = self.last_fatal.take();
        } else if incident.cause.is_some() && incident.gravity >= Gravity::Fatal {
            self.last_fatal.clone_from(&incident.cause);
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
        // Its exception was logged as a warning, or is missing.
        self.traceback.take_if(|_| event == Event::Success);
        let Some(incident) = &mut self.incident else {
            return;
        };
        match event {
            Event::Retry | Event::Fallback { .. } => {
                incident.handled |= incident.routine_lines == 0
            }
            // As a log's last word, it does not show that the program went on, as a retry does.
            Event::Remedy if incident.routine_lines == 0 && !incident.handled => {
                incident.handled = true;
                incident.gravity = incident.gravity.max(Gravity::Error);
            }
            Event::Serving | Event::Success => {
                incident.progress_lines = incident.progress_lines.saturating_add(1)
            }
            _ => incident.routine_lines = incident.routine_lines.saturating_add(1),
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
