//! Reads a text of any length in constant memory.
//!
//! Few lines of a log matter. A quick search finds those that hold a needle, only they are read
//! word by word, and a tally keeps the strongest finding.

pub(crate) mod alarm;
mod failure;
mod needles;
mod tally;

use std::io::{self, Read};

use crate::Classification;
use crate::input::{CleanText, Cleaner, Decoder, SAMPLE};
use crate::line::{self, Reader};
pub(crate) use failure::FailureText;
pub use failure::{classify, classify_bytes};
use tally::Tally;

/// Small enough that a piece and its cleaned copy stay in the second-level cache.
const PIECE: usize = 64 << 10;

/// How far a statement reaches on each side of a needle, in a line that is longer.
const REACH: usize = 1024;

/// Text is searched once there is this much of it.
const SEARCHED_FROM: usize = 3 * REACH;

/// No code or phrase is longer, so the parts of a long line overlap by this much.
const OVERLAP: usize = 256;

/// Scans a log that is in memory. It may show no failure, and it never earns a warning.
///
/// ```
/// use faultsweep_classifier::{Class, scan_text};
///
/// assert_eq!(scan_text("memory pool: 2048 MiB").class(), Class::None);
/// assert_eq!(scan_text("vkQueueSubmit failed: -4").class(), Class::DeviceLost);
/// ```
pub fn scan_text(text: &str) -> Classification {
    Scanner::over(text).finish()
}

/// Scans a log to its end, in constant memory. It may show no failure, and it never earns a
/// warning. The encodings are those of [`decode`](crate::decode).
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
pub fn scan(mut log: impl Read) -> io::Result<Classification> {
    let mut piece = Vec::new();
    log.by_ref().take(SAMPLE as u64).read_to_end(&mut piece)?;
    let (mut decoder, start) = Decoder::detect(&piece);
    let mut scanner = Scanner::default();
    scanner.push(decoder.push(start));
    // A terminal would wait for a second end of input.
    if piece.len() == SAMPLE {
        piece.resize(PIECE, 0);
        loop {
            match log.read(&mut piece) {
                Ok(0) => break,
                Ok(length) => scanner.push(decoder.push(&piece[..length])),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
    scanner.search(scanner.text.len());
    Ok(scanner.finish())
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
    reader: Reader,
    tally: Tally,
}

impl Scanner {
    fn over(text: &str) -> Self {
        let mut scanner = Self::default();
        for piece in text.as_bytes().chunks(PIECE) {
            scanner.push(piece);
        }
        scanner.search(scanner.text.len());
        scanner
    }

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

    /// Reads each statement with a needle that starts before `limit`.
    fn search(&mut self, limit: usize) {
        while !self.tally.is_final()
            && let Some(at) = alarm::find(&self.text, self.searched..limit)
        {
            let line = self.line_at(at);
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
            let statement = start..before.len() + end;
            let reading = self.reader.read(&self.text[around], statement);
            self.tally.add(line, reading);
            self.searched = at + next.max(1);
        }
        self.searched = self.searched.max(limit);
    }

    fn line_at(&mut self, at: usize) -> u64 {
        if let Some(text) = self.text.get(self.counted..at) {
            self.line_feeds += memchr::memchr_iter(b'\n', text).count() as u64;
            self.counted = at;
        }
        self.line_feeds + 1
    }

    fn finish(mut self) -> Classification {
        let last_line = self.line_at(self.text.trim_ascii_end().len());
        self.tally.log(last_line)
    }
}

/// The length of a word that the edge of a long line's part has cut. Half a name may be another name.
fn cut_word<'a>(inwards: impl Iterator<Item = &'a u8>) -> usize {
    inwards
        .take(OVERLAP)
        .take_while(|&&byte| line::is_word_byte(byte))
        .count()
}
