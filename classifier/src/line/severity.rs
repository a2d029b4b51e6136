//! What a statement's level, grammar and subject take away from its words.

use std::ops::Range;

use super::words::{Key, Statement, keys};

/// The level at which a statement was logged.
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
        let named = (0..statement.words.len())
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
                    && date.iter().all(u8::is_ascii_digit) =>
            {
                match letter {
                    b'F' => Self::Exception,
                    b'E' => Self::Error,
                    b'W' => Self::Warning,
                    b'I' | b'D' if nth == 0 && !statement.gap_after(at).starts_with(b":\\") => {
                        Self::Info
                    }
                    _ => return None,
                }
            }
            _ => return None,
        })
    }
}

/// The word after the sentence or clause that goes on at `from`.
pub(super) fn end_of_advice(statement: Statement<'_, '_>, from: usize) -> usize {
    let ends = |&at: &usize| {
        statement
            .gap_after(at)
            .windows(2)
            .any(|pair| matches!(pair, [b'.' | b'!' | b'?' | b':' | b';', b' ' | b'"']))
    };
    (from..statement.words.len())
        .find(ends)
        .map_or(statement.words.len(), |at| at + 1)
}

/// Whether a clause from `from` on tells what the program does next, as in ". Growing the pool".
pub(super) fn tells_next_step(statement: Statement<'_, '_>, from: usize) -> bool {
    let ends = keys![
        "exiting",
        "aborting",
        "stopping",
        "halting",
        "quitting",
        "terminating",
        "shutting",
        "giving",
        "killing",
        "failing",
        "dropping",
        "rejecting",
        "cancelling",
        "restarting",
        "trying",
        "nothing",
        "during"
    ];
    (from..statement.words.len()).any(|at| {
        statement.word(at).ends_with(b"ing")
            && statement.opens_clause(at)
            && !statement.is(at, ends)
    })
}

/// Whether the words are negated, counted as zero, or only said to be possible.
pub(super) fn is_denied(statement: Statement<'_, '_>, words: Range<usize>) -> bool {
    let (first, last) = (words.start, words.end - 1);
    let directly = first > 0 && statement.gap_after(first - 1) == b" ";
    // In "device 0 failed" the zero is a name, and in "12 passed, 0 failed" a count.
    let counted = || {
        first == 1
            || statement.gap_after(first - 2) != b" "
                && !matches!(
                    statement.gap_after(first - 2),
                    b":" | b"=" | b"." | b"-" | b" #"
                )
            || statement.is(first - 2, keys!["with", "and", "found", "passed"])
    };
    let negated = directly
        && (statement.follows(first, keys!["no", "not", "without", "never", "zero"])
            || statement.follows(first, keys!["a", "an"])
                && statement.follows(first - 1, keys!["not", "t"])
            || statement.follows(first, keys!["0"]) && counted());
    let never_ran = directly
        && statement.follows(first, keys!["run", "ran", "running"])
        && statement.follows(first - 1, keys!["not", "t", "never", "without"]);
    // A name that is spoken of, and was not returned.
    let mentioned = statement.follows(first, keys!["attribute", "identifier", "catches"])
        || statement.follows(first, keys!["name"]) && statement.follows(first - 1, keys!["import"])
        || statement.is(last + 1, keys!["undeclared"])
        || statement.is(last + 1, keys!["not"])
            && statement.is(last + 2, keys!["raised", "thrown"]);
    let gap = statement.gap_after(last);
    let is_field = gap.iter().any(|sign| matches!(sign, b':' | b'='));
    let unset = is_field
        && (statement.is(last + 1, keys!["false", "nil", "null", "none", "0", "off"])
            && is_whole_value(statement, last + 1)
            || gap.windows(2).any(|pair| matches!(pair, b"\"\"" | b"[]")));
    // A tally, as in "Failed requests: 0".
    let none_counted = gap == b" "
        && statement.is(last + 2, keys!["0"])
        && statement.word(last + 1).ends_with(b"s")
        && !statement.is(last + 1, keys!["status", "address"])
        && statement.gap_after(last + 1).starts_with(b":")
        && is_whole_value(statement, last + 2);
    let possible = gap.starts_with(b"?")
        || gap == b" "
            && statement.is(last + 1, keys!["may", "might", "can"])
            && statement.is(last + 2, keys!["occur", "happen"]);
    // A counter, as in a cgroup's `oom_kill 0`.
    let zero = gap == b" "
        && statement.is(last + 1, keys!["0"])
        && is_whole_value(statement, last + 1)
        && !statement.word(first).iter().any(u8::is_ascii_uppercase)
        && statement.word(first).contains(&b'_');
    negated || never_ran || mentioned || unset || none_counted || zero || possible
}

/// Tells `error: null` from `error: null pointer`.
fn is_whole_value(statement: Statement<'_, '_>, at: usize) -> bool {
    let next_is_field = || {
        statement
            .gap_after(at + 1)
            .iter()
            .any(|sign| matches!(sign, b':' | b'='))
    };
    at + 1 == statement.words.len() || statement.gap_after(at) != b" " || next_is_field()
}

/// Whether the code at `at` is a web service's. gRPC and Google's APIs use the same words for a
/// quota and for a server that is down.
pub(super) fn is_about_a_service(statement: Statement<'_, '_>, at: usize, around: &[u8]) -> bool {
    const QUOTA: &[&str] = &[
        "quota",
        "rate limit",
        "rate-limit",
        "ratelimit",
        "too many requests",
        "larger than max",
        "concurrent request",
        "per minute",
        "per day",
        "billing",
        "try again later",
        "no capacity",
        "bandwidth exhausted",
        "no space left",
        "open files",
    ];
    const OUTAGE: &[&str] = &[
        "connect",
        "socket",
        "rpc",
        "http",
        "service",
        "503",
        "overloaded",
        "statuscode",
    ];
    let signs = match statement.words[at] {
        word if word.is(keys![
            "resource_exhausted",
            "resourceexhausted",
            "resource",
            "resources"
        ]) =>
        {
            QUOTA
        }
        word if word.is(keys!["unavailable"]) => OUTAGE,
        _ => return false,
    };
    // A field of an indented reply has its explanation on the lines around it.
    let is_field = statement.words.len() == 1
        || statement.words.len() <= 4
            && statement.has(keys!["status", "code", "statuscode", "reason"]);
    let text = if is_field { around } else { statement.text };
    let stands_at = |at: usize, word: &str| {
        let part = text[at..].get(..word.len());
        part.is_some_and(|part| part.eq_ignore_ascii_case(word.as_bytes()))
    };
    // A size or a line's number may hold these digits too.
    let is_status = |at: usize| {
        let in_place = matches!(
            text[..at],
            [.., b'a'..=b'z' | b'A'..=b'Z', b':'] | [.., b'0'..=b'9' | b'.']
        );
        !in_place
            && !text.get(at + 3).is_some_and(u8::is_ascii_alphanumeric)
            && ![" mib", " mb", " bytes", ".0"]
                .iter()
                .any(|unit| stands_at(at + 3, unit))
    };
    signs
        .iter()
        .any(|sign| (0..text.len()).any(|at| stands_at(at, sign)))
        || (0..text.len()).any(|at| stands_at(at, "429") && is_status(at))
}
