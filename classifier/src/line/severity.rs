//! The level at which a statement was logged.

use super::words::{Key, Statement, keys};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Severity {
    Unmarked,
    Hint,
    Info,
    Warning,
    Error,
    /// The statement gives an exception, as in `ValueError: …`, or has the level of a fatal error.
    Exception,
}

/// A level stands among this many words at the start, not counting those of a time.
const PREFIX_WORDS: usize = 12;

const FATAL: &[Key] = keys!["fatal", "critical", "panic", "panicked"];
const ERROR: &[Key] = keys!["error", "err", "exception"];
const WARNING: &[Key] = keys!["warning", "warn", "wrn"];
const INFO: &[Key] = keys![
    "info", "inf", "debug", "debu", "dbg", "trace", "notice", "verbose", "note"
];
const HINT: &[Key] = keys!["hint", "tip", "help", "usage", "suggestion"];

impl Severity {
    pub fn of(statement: Statement<'_, '_>) -> Self {
        let level = Self::from_word_on(statement, 0);
        if level != Self::Info {
            return level;
        }
        // A supervisor relays what its child printed at a low level of its own, which says nothing.
        let relays = |&at: &usize| {
            statement.is(at, keys!["stderr"]) && statement.before(at).ends_with(b": ")
        };
        let relayed = (0..statement.words.len()).find(relays);
        relayed.map_or(level, |at| Self::from_word_on(statement, at + 1))
    }

    fn from_word_on(statement: Statement<'_, '_>, start: usize) -> Self {
        let named = (start..statement.words.len())
            .filter(|&at| !statement.words[at].is_numeric() && !statement.is_in_path(at));
        let mut levels = named.take(PREFIX_WORDS).enumerate();
        levels
            .find_map(|(nth, at)| Self::of_word(statement, at, nth))
            .unwrap_or(Self::Unmarked)
    }

    fn of_word(statement: Statement<'_, '_>, at: usize, nth: usize) -> Option<Self> {
        let (word, text) = (statement.words[at], statement.word(at));
        // "info" is also a plain word, as in "could not get device info".
        let set_apart = || {
            nth == 0
                && (statement.gap_after(at) != b" "
                    || !statement.is(at, keys!["debug", "trace", "note"]))
                || !text.iter().any(u8::is_ascii_lowercase)
                || matches!(statement.before(at), [.., b'[' | b'<' | b'=' | b'"'])
        };
        Some(match text {
            _ if word.is(ERROR) => Self::Error,
            _ if word.is(FATAL) && !statement.follows(at, keys!["non", "not"]) => Self::Exception,
            _ if text.ends_with(b"Error") || text.ends_with(b"Exception") => {
                // After a plain word, as in "caught OSError:", a handler is telling of it.
                let is_told_of = matches!(statement.before(at), [.., b'a'..=b'z', b' ']);
                if statement.gap_after(at).starts_with(b":") && !is_told_of {
                    Self::Exception
                } else {
                    Self::Error
                }
            }
            b"what" if statement.gap_after(at).starts_with(b"()") => Self::Exception,
            b"Hint" if nth < 2 => Self::Hint,
            // NCCL has no higher level, and gives its errors this one.
            b"WARN" if statement.follows(at, keys!["nccl", "rccl"]) => Self::Unmarked,
            _ if word.is(WARNING) || text.ends_with(b"Warning") => Self::Warning,
            _ if word.is(INFO) && set_apart() => Self::Info,
            _ if word.is(HINT) && nth == 0 && statement.gap_after(at).starts_with(b":") => {
                Self::Hint
            }
            // One letter, as llama.cpp and glog write it. glog adds the date.
            [letter, date @ ..]
                if nth < 2
                    && matches!(date.len(), 0 | 4 | 8)
                    && date.iter().all(u8::is_ascii_digit)
                    && !statement.gap_after(at).starts_with(b":\\") =>
            {
                match letter {
                    b'F' => Self::Exception,
                    b'E' => Self::Error,
                    b'W' => Self::Warning,
                    b'I' | b'D' if nth == 0 => Self::Info,
                    _ => return None,
                }
            }
            _ => return None,
        })
    }
}
