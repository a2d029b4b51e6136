//! A log's class, with the line that shows it and what that says of memory.

use std::io::{self, Read};

use super::{PIECE, Scanner};
use crate::input::decode_stream;
use crate::line::{memory_kind, requested_bytes};
use crate::{Class, Classification, Level, scan_text};

/// How many lines on each side of the evidence may give its details.
const NEIGHBOURS: usize = 3;

/// Whose memory ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Memory {
    /// The machine's main memory, or a process's share of it.
    Host,
    /// The memory of a GPU or another accelerator.
    Device,
}

/// A line of a log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogLine {
    /// Its number, from 1. Only a line feed counts as a line's end.
    pub number: u64,
    /// Its text as the log has it, with any colour codes, and without its line end. Of a line that is
    /// longer than 64 KiB, this may be only a part.
    pub text: String,
}

/// What [`diagnose`] finds in a log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnosis {
    /// What [`scan`](crate::scan) gives.
    pub classification: Classification,
    /// The line of the evidence. For a failure that shows no cause, the line that reports it.
    pub line: Option<LogLine>,
    /// Whose memory ran out, if the class is [`Class::OutOfMemory`] and the log says so.
    pub memory: Option<Memory>,
    /// How much was asked for, under the same conditions. A `GB` is read as a `GiB`, and so on.
    pub requested_bytes: Option<u64>,
    /// Whether the log holds nothing but white space.
    pub is_empty: bool,
}

/// Reads a log as [`scan`](crate::scan) does, and also gives the details of its failure.
///
/// ```
/// use faultsweep_classifier::{Memory, diagnose};
///
/// let found = diagnose(&b"loading\nCUDA out of memory. Tried to allocate 2.00 MiB\n"[..])?;
/// assert_eq!(found.line.unwrap().number, 2);
/// assert_eq!((found.memory, found.requested_bytes), (Some(Memory::Device), Some(2 << 20)));
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
///
/// Only those of the reader.
pub fn diagnose(log: impl Read) -> io::Result<Diagnosis> {
    let mut log = decode_stream(log);
    let (mut scanner, mut recent) = (Scanner::default(), RecentText::default());
    let mut is_empty = true;
    loop {
        let piece = recent.read_piece(&mut log, scanner.line_feeds_so_far())?;
        is_empty &= piece.iter().all(|&byte| byte <= b' ');
        scanner.push(piece);
        // A terminal would wait for a second end of input.
        if piece.len() < PIECE {
            break;
        }
        recent.keep_leaving_passages(&scanner.timeline.key_lines());
    }
    let (classification, line) = scanner.finish().end_of_log();
    let passage = line.and_then(|line| recent.take_passage(line));
    let passage = passage.as_ref();
    let about_memory = passage.filter(|_| classification.class() == Class::OutOfMemory);
    let (memory, requested_bytes) = about_memory
        .map(|passage| passage.details(&classification))
        .unwrap_or_default();
    let line = passage.map(|passage| LogLine {
        number: passage.line,
        text: passage.lines[passage.index].clone(),
    });
    Ok(Diagnosis {
        classification,
        line,
        memory,
        requested_bytes,
        is_empty,
    })
}

/// The last two pieces of a log, and the earlier passages that the result may need.
#[derive(Default)]
struct RecentText {
    /// The piece before the last, and the last.
    pieces: [Vec<u8>; 2],
    /// How many line feeds precede each of them.
    line_feeds: [u64; 2],
    passages: Vec<Passage>,
}

impl RecentText {
    /// Reads the piece that follows so many line feeds.
    fn read_piece(&mut self, log: impl Read, line_feeds: u64) -> io::Result<&[u8]> {
        self.line_feeds = [self.line_feeds[1], line_feeds];
        self.pieces.swap(0, 1);
        let piece = &mut self.pieces[1];
        piece.clear();
        log.take(PIECE as u64).read_to_end(piece)?;
        Ok(piece)
    }

    /// Keeps the passages around those of `lines` that start in the piece which the next read drops,
    /// and forgets the passages of any other lines.
    fn keep_leaving_passages(&mut self, lines: &[Option<u64>]) {
        self.passages.retain(|it| lines.contains(&Some(it.line)));
        for &line in lines.iter().flatten() {
            let is_leaving = line <= self.line_feeds[1] + 1;
            if is_leaving && !self.passages.iter().any(|it| it.line == line) {
                self.passages.extend(self.passage(line));
            }
        }
    }

    fn take_passage(mut self, line: u64) -> Option<Passage> {
        let kept = self.passages.iter().position(|it| it.line == line);
        kept.map(|at| self.passages.swap_remove(at))
            .or_else(|| self.passage(line))
    }

    fn passage(&self, line: u64) -> Option<Passage> {
        let text = self.pieces.concat();
        let index = usize::try_from(line.checked_sub(self.line_feeds[0] + 1)?).ok()?;
        let first = index.saturating_sub(NEIGHBOURS);
        let ends = memchr::memchr_iter(b'\n', &text).map(|at| at + 1);
        let start = [0].into_iter().chain(ends).nth(first)?;
        let wanted = index - first + 1 + NEIGHBOURS;
        let rest = text[start..].split(|&byte| byte == b'\n');
        let as_text = |line| String::from_utf8_lossy(line).replace('\0', "");
        let lines: Vec<_> = rest
            .take(wanted)
            .map(|line| as_text(line).trim_end().to_owned())
            .collect();
        (lines.len() > index - first).then(|| Passage {
            line,
            lines,
            index: index - first,
        })
    }
}

/// A line and its neighbours.
struct Passage {
    /// The line's number.
    line: u64,
    lines: Vec<String>,
    /// Where the line is in `lines`.
    index: usize,
}

impl Passage {
    /// Whose memory ran out and how much was asked for. The line itself is asked first, then the
    /// nearest neighbours that also tell of a lack of memory.
    fn details(&self, found: &Classification) -> (Option<Memory>, Option<u64>) {
        let Some(evidence) = found.evidence() else {
            return (None, None);
        };
        let mut lines: Vec<_> = self.lines.iter().enumerate().collect();
        lines.sort_by_key(|(index, _)| index.abs_diff(self.index));
        let (mut memory, mut bytes) = (None, None);
        for (index, line) in lines {
            let own = scan_text(line);
            let words = match own.evidence() {
                _ if index == self.index => &evidence.text,
                Some(words) if own.class() == Class::OutOfMemory => &words.text,
                _ => continue,
            };
            // A pool's name and labels are its owner's words, and say nothing for sure.
            if evidence.level != Level::Token {
                memory = memory.or_else(|| memory_kind(line, words));
            }
            bytes = bytes.or_else(|| requested_bytes(line));
        }
        (memory, bytes)
    }
}
