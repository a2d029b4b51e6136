//! Weighs the findings of a text's statements against each other.

use crate::classification::Excerpt;
use crate::line::{Finding, Rank, Reading};
use crate::{Class, Classification};

/// A doubtful finding is believed if a failure stands within this many lines of it.
const NEAR: u64 = 3;

struct Kept {
    rank: Rank,
    class: Class,
    evidence: Excerpt,
}

#[derive(Default)]
pub(super) struct Tally {
    best: Option<Kept>,
    /// The last doubtful finding that no failure has borne out yet.
    doubtful: Option<Kept>,
    last_failure: Option<u64>,
    /// Whether a failure was seen that no fallback can take back.
    failed: bool,
    /// The line of a failure that a fallback in the next line would take back.
    pending: Option<u64>,
    /// The line after the doubtful finding, if it says that the work stops.
    stopped_at: Option<u64>,
    pub hint: Option<&'static str>,
}

impl Tally {
    /// Whether nothing that follows can change the result.
    pub(super) fn is_final(&self) -> bool {
        self.best
            .as_ref()
            .is_some_and(|best| best.rank == Rank::Token)
    }

    pub(super) fn add(&mut self, line: u64, reading: Reading<'_>) {
        if reading.recovers {
            self.pending.take_if(|failure| line - *failure <= 1);
        }
        // A complaint that the program's last words follow is as good as the last line.
        if reading.stops
            && let Some(complaint) = &self.doubtful
            && line - complaint.evidence.line == 1
        {
            self.stopped_at = Some(line);
        }
        if reading.fails {
            self.failed |= !reading.recoverable || self.last_failure.is_some();
            self.pending = Some(line);
            self.last_failure = Some(line);
            if self.best.is_none() && self.hint.is_none() {
                self.hint = crate::line::hint(reading.statement);
            }
            if let Some(earlier) = self.doubtful.take_if(|d| line - d.evidence.line <= NEAR) {
                self.offer(earlier);
            }
        }
        let Some(finding) = reading.finding.filter(|f| self.is_beaten_by(f.rank)) else {
            return;
        };
        let after_failure = self.last_failure.is_some_and(|last| line - last <= NEAR);
        let kept = Kept::new(&finding, line);
        if finding.doubtful && !after_failure {
            self.doubtful = Some(kept);
        } else {
            self.offer(kept);
        }
    }

    fn is_beaten_by(&self, rank: Rank) -> bool {
        self.best.as_ref().is_none_or(|best| best.rank < rank)
    }

    fn offer(&mut self, kept: Kept) {
        if self.is_beaten_by(kept.rank) {
            self.best = Some(kept);
        }
    }

    /// The result for a log. A complaint with which it ends is believed: the program stopped there.
    pub(super) fn log(mut self, last_line: u64) -> Classification {
        let stopped = self.stopped_at == Some(last_line);
        self.doubtful
            .take_if(|d| d.evidence.line < last_line && !stopped);
        if !self.failed && self.pending.is_none() && self.doubtful.is_none() {
            return Classification::new(Class::None, None, None);
        }
        self.known_failure()
    }

    pub(super) fn known_failure(mut self) -> Classification {
        if let Some(doubtful) = self.doubtful.take() {
            self.offer(doubtful);
        }
        match self.best {
            Some(best) => Classification::new(best.class, Some(best.evidence), None),
            None => Classification::new(Class::Failed, None, self.hint),
        }
    }
}

impl Kept {
    fn new(finding: &Finding<'_>, line: u64) -> Self {
        Self {
            rank: finding.rank,
            class: finding.class,
            evidence: Excerpt::new(finding.level, finding.text, line),
        }
    }
}
