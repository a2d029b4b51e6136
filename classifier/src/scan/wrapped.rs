//! Messages that a terminal or a logger has wrapped over several lines.

use std::ops::Range;

use crate::line::is_word_byte;

/// A logger that wraps its messages indents their further lines at least this far.
const LEAST_INDENT: usize = 16;

/// A message is wrapped over at most this many lines.
const MOST_LINES: usize = 8;

/// How much of a line's end and of the next line's start is read together.
const BEFORE_SEAM: usize = 384;
const AFTER_SEAM: usize = 128;

/// Where the message starts of which the line at `start` is a part. Its log level stands there.
pub(super) fn start_of_message(text: &[u8], start: usize) -> usize {
    let indent_of = |line: &[u8]| line.iter().take_while(|&&byte| byte == b' ').count();
    let indent = indent_of(&text[start..]);
    let Some(before) = text[..start]
        .strip_suffix(b"\n")
        .filter(|_| indent >= LEAST_INDENT)
    else {
        return start;
    };
    let mut line_start = start;
    for line in before.rsplit(|&byte| byte == b'\n').take(MOST_LINES) {
        line_start -= line.len() + 1;
        if indent_of(line) != indent {
            // The first line has its time and level where the others are blank.
            let is_first = indent_of(line) < indent
                && matches!(line.get(indent - 1..), Some([b' ', b'!'..=0xff, ..]));
            return if is_first { line_start } else { start };
        }
    }
    start
}

/// The end of a line and the start of the next, as one statement.
pub(super) struct Joined {
    bytes: [u8; BEFORE_SEAM + 1 + AFTER_SEAM],
    length: usize,
    seam: usize,
}

impl Joined {
    /// Joins `text[line]` with the next line, with `separator` between them. There is none if the
    /// break is taken to fall inside a word.
    pub fn new(text: &[u8], line: Range<usize>, separator: &[u8]) -> Option<Self> {
        let rest = &text[line.end..];
        let rest = rest
            .strip_prefix(b"\r")
            .unwrap_or(rest)
            .strip_prefix(b"\n")?;
        let next = &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())];
        let (head, tail) = if separator.is_empty() {
            (&text[line], next)
        } else {
            (without_location(&text[line]), next.trim_ascii())
        };
        let (&last, &first) = (head.last()?, tail.first()?);
        if !is_word_byte(first) || !is_word_byte(last) && last != b':' {
            return None;
        }
        let head = &head[head.len().saturating_sub(BEFORE_SEAM)..];
        let mut joined = Self {
            bytes: [0; _],
            length: 0,
            seam: head.len(),
        };
        for part in [head, separator, &tail[..tail.len().min(AFTER_SEAM)]] {
            joined.bytes[joined.length..][..part.len()].copy_from_slice(part);
            joined.length += part.len();
        }
        Some(joined)
    }

    pub fn text(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    /// Whether `words`, which are a part of [`text`](Self::text), stand on both lines.
    pub fn is_across_seam(&self, words: &[u8]) -> bool {
        words
            .as_ptr_range()
            .contains(&&raw const self.bytes[self.seam])
            && words.as_ptr() != &raw const self.bytes[self.seam]
    }
}

/// `line` without a last column such as `model.py:31`, which Python's rich adds.
fn without_location(line: &[u8]) -> &[u8] {
    let line = line.trim_ascii_end();
    let start = memchr::memrchr(b' ', line).unwrap_or(0);
    match line[start..].windows(4).any(|part| part == b".py:") {
        true => line[..start].trim_ascii_end(),
        false => line,
    }
}
