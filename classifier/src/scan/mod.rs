//! Reads a text of any length in constant memory.
//!
//! Few lines of a log matter. A quick search finds those that hold a needle. Only they, and the lines
//! that follow a failure, are read word by word, and a [`Timeline`] works out what ended the run.

mod diagnosis;
mod failure;
mod incident;
mod needles;
mod prose;
mod quoted;
pub(crate) mod search;
mod shell;
mod timeline;
mod wrapped;

use std::io::{self, Read};
use std::ops::Range;

use crate::Classification;
use crate::input::{CleanText, Cleaner};
use crate::line::{self, Event, Gravity, Rank, Reader, Reading};
pub use diagnosis::{Diagnosis, LogLine, Memory, diagnose};
pub(crate) use failure::FailureText;
pub use failure::{classify, classify_bytes};
use quoted::QuotedCode;
use timeline::Timeline;
use wrapped::Joined;

/// Small enough that a piece and its cleaned copy stay in the second-level cache.
const PIECE: usize = 64 << 10;

/// How far a statement reaches on each side of a needle, in a line that is longer.
const REACH: usize = 1024;

/// Text is searched once there is this much of it.
const SEARCHED_FROM: usize = 3 * REACH;

/// No code or phrase is longer, so the parts of a long line overlap by this much.
const OVERLAP: usize = 256;

/// A needle this near to the end of its line may start a message that was wrapped.
const CUT_NEEDLE: usize = 12;

/// [`scan`], for a log that is in memory.
///
/// ```
/// use faultsweep_classifier::{Class, scan_text};
///
/// assert_eq!(scan_text("memory pool: 2048 MiB").class(), Class::None);
/// assert_eq!(scan_text("vkQueueSubmit failed: -4").class(), Class::DeviceLost);
/// ```
pub fn scan_text(text: &str) -> Classification {
    let mut scanner = Scanner::default();
    for piece in text.as_bytes().chunks(PIECE) {
        scanner.push(piece);
    }
    scanner.finish().end_of_log().0
}

/// Finds the failure that ended a log's run, and gives the class of its first cause.
///
/// Errors that the program lived through do not count, so the class may be [`Class::None`](crate::Class::None).
/// A [`Token`](crate::Token) always counts. The log is read to its end, in constant memory, in the
/// encodings of [`decode`](crate::decode). [`diagnose`] also gives the line and its details.
///
/// ```
/// use faultsweep_classifier::{Class, scan};
///
/// let found = scan(&b"loading\r\nCUDA error: out of memory\r\n"[..])?;
/// assert_eq!(found.class(), Class::OutOfMemory);
/// assert_eq!(found.evidence().unwrap().line, 2);
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
///
/// Only those of the reader.
pub fn scan(log: impl Read) -> io::Result<Classification> {
    diagnose(log).map(|found| found.classification)
}

#[derive(Default)]
struct Scanner {
    cleaner: Cleaner,
    /// Clean text: up to [`REACH`] bytes that were searched, then those that were not.
    text: CleanText,
    /// Where in `text` the search goes on.
    searched: usize,
    /// How many line feeds precede `text[counted]`.
    line_feeds: u64,
    counted: usize,
    last_line_read: u64,
    reader: Reader,
    quoted: QuotedCode,
    timeline: Timeline,
}

impl Scanner {
    fn push(&mut self, bytes: &[u8]) {
        self.cleaner.push(bytes, &mut self.text);
        self.advance(|_, _| ());
    }

    /// Searches all but the last [`REACH`] bytes, so that a statement is the same wherever the
    /// pieces were cut. At most twice as many stay. `leaving` gets the text and how much of it goes.
    fn advance(&mut self, leaving: impl FnOnce(&[u8], usize)) {
        if self.text.len() < SEARCHED_FROM {
            return;
        }
        self.search(self.text.len() - REACH);
        let done = self.searched - REACH;
        self.line_at(done.max(self.counted));
        leaving(&self.text, done);
        self.text.copy_within(done.., 0);
        self.text.truncate(self.text.len() - done);
        self.searched -= done;
        self.counted -= done;
    }

    /// Reads each statement that matters and starts before `limit`.
    fn search(&mut self, limit: usize) {
        while !self.timeline.is_final() {
            let follows = self.quoted.goes_on() || self.timeline.follows(self.line_feeds + 1);
            let next = if follows {
                (self.searched..limit).find(|&at| !self.text[at].is_ascii_whitespace())
            } else {
                search::find(&self.text, self.searched..limit)
            };
            let Some(at) = next else { break };
            let (last_line, line) = (self.last_line_read, self.line_at(at));
            self.last_line_read = line;
            if !follows {
                self.timeline
                    .pass_over(line.saturating_sub(last_line + 1), line);
            }
            let around = at.saturating_sub(REACH)..self.text.len().min(at + REACH);
            let (before, after) = self.text[around.clone()].split_at(at - around.start);
            let start = match memchr::memrchr2(b'\n', b'\r', before) {
                Some(end_of_last) => end_of_last + 1,
                None if before.len() < REACH => 0,
                None => cut_word(before.iter()),
            };
            let (end, next) = match memchr::memchr2(b'\n', b'\r', after) {
                Some(end) => (end, end),
                None if after.len() < REACH => (after.len(), after.len()),
                None => (REACH - cut_word(after.iter().rev()), REACH - 2 * OVERLAP),
            };
            self.read(line, around, start..before.len() + end, end <= CUT_NEEDLE);
            self.searched = at + next.max(1);
        }
        self.searched = self.searched.max(limit);
    }

    /// Adds a statement to the timeline. Its range is within `around`, whose range is within the text.
    fn read(&mut self, line: u64, around: Range<usize>, range: Range<usize>, ends_at_needle: bool) {
        let (around, timeline) = (&self.text[around], &mut self.timeline);
        let statement = &around[range.clone()];
        if let Some(reading) = line::read_token(statement) {
            return timeline.add(line, statement, reading);
        }
        if (self.quoted).holds(around, range.clone(), timeline.is_in_traceback())
            || prose::only_speaks_of_failures(statement, &around[..range.start])
        {
            return;
        }
        let message = wrapped::start_of_message(around, range.start)..range.end;
        let mut reading = self.reader.read(around, message.clone());
        let says_little = matches!(reading.event, Event::Routine | Event::Failure(_));
        if says_little && reading.finding.is_none() && shell::reports_a_signal(statement) {
            reading = Reading::of(Event::failure(Gravity::Crash));
        }
        let is_exact = |reading: &Reading<'_>| {
            let finding = reading.finding.as_ref();
            finding.is_some_and(|finding| finding.rank >= Rank::Message)
        };
        let may_be_cut = ends_at_needle || timeline.follows(line) || reading.event.is_failure();
        if may_be_cut && !is_exact(&reading) {
            for separator in [&b" "[..], b""] {
                let Some(joined) = Joined::new(around, message.clone(), separator) else {
                    continue;
                };
                let whole = self.reader.read(joined.text(), 0..joined.text().len());
                let words = whole.finding.as_ref().map(|finding| finding.text);
                if is_exact(&whole) && words.is_some_and(|words| joined.is_across_seam(words)) {
                    return timeline.add(line, statement, whole);
                }
            }
        }
        timeline.add(line, statement, reading);
    }

    fn line_feeds_so_far(&self) -> u64 {
        self.line_feeds + memchr::memchr_iter(b'\n', &self.text[self.counted..]).count() as u64
    }

    fn line_at(&mut self, at: usize) -> u64 {
        if let Some(text) = self.text.get(self.counted..at) {
            self.line_feeds += memchr::memchr_iter(b'\n', text).count() as u64;
            self.counted = at;
        }
        self.line_feeds + 1
    }

    /// Reads what is left of the text.
    fn finish(&mut self) -> Timeline {
        self.search(self.text.len());
        if self.quoted.is_in_frame() {
            self.timeline
                .add(self.last_line_read, b"", Reading::of(Event::Traceback));
        }
        std::mem::take(&mut self.timeline)
    }
}

/// The length of a word that the edge of a long line's part has cut. Half a name may be another name.
fn cut_word<'a>(inwards: impl Iterator<Item = &'a u8>) -> usize {
    inwards
        .take(OVERLAP)
        .take_while(|&&byte| line::is_word_byte(byte))
        .count()
}
