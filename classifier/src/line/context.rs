//! What the words around a phrase take away from it.

use std::ops::Range;

use super::words::{Key, Statement, Word, keys};

/// The word after the sentence or clause that goes on at `from`.
pub(super) fn end_of_advice(statement: Statement<'_, '_>, from: usize) -> usize {
    let is_end = |pair: &[u8]| matches!(pair, [b'.' | b'!' | b'?' | b':' | b';', b' ' | b'"']);
    let end =
        (from..statement.words.len()).find(|&at| statement.gap_after(at).windows(2).any(is_end));
    end.map_or(statement.words.len(), |at| at + 1)
}

/// Whether a clause from `from` on tells what the program does next, as in ". Growing the pool".
pub(super) fn tells_next_step(statement: Statement<'_, '_>, from: usize) -> bool {
    #[rustfmt::skip]
    let no_steps = keys![
        "exiting", "aborting", "stopping", "halting", "quitting", "terminating", "shutting", "giving", "killing",
        "failing", "dropping", "rejecting", "cancelling", "restarting", "trying", "nothing", "during",
    ];
    let is_step = |at| statement.word(at).ends_with(b"ing") && !statement.is(at, no_steps);
    (from..statement.words.len()).any(|at| is_step(at) && statement.opens_clause(at))
}

/// Whether the words are negated, counted as zero, or only spoken of.
pub(super) fn is_denied(statement: Statement<'_, '_>, words: Range<usize>) -> bool {
    let (first, last) = (words.start, words.end - 1);
    let follows = |keys| statement.follows(first, keys);
    let follows_two = |one, other| follows(other) && statement.follows(first - 1, one);
    // In "device 0 failed" the zero is a name, and in "12 passed, 0 failed" a count.
    let is_count = || {
        first == 1
            || !matches!(
                statement.gap_after(first - 2),
                b" " | b":" | b"=" | b"." | b"-" | b" #"
            )
            || statement.is(first - 2, keys!["with", "and", "found", "passed"])
    };
    let is_negated = first > 0
        && statement.gap_after(first - 1) == b" "
        && (follows(keys!["no", "not", "without", "never", "zero"])
            || follows_two(
                keys!["not", "t", "never", "without"],
                keys!["a", "an", "run", "ran", "running"],
            )
            || follows(keys!["0"]) && is_count());
    is_negated
        || follows(keys!["attribute"])
        || follows_two(keys!["import"], keys!["name"])
        || statement.is(last + 1, keys!["may", "might", "can"])
            && statement.is(last + 2, keys!["occur", "happen"])
        || statement.gap_after(last).starts_with(b"?")
        || is_unset_field(statement, words)
}

/// Whether the words name a field or a counter that has no value.
fn is_unset_field(statement: Statement<'_, '_>, words: Range<usize>) -> bool {
    let assigns = |at| {
        statement
            .gap_after(at)
            .iter()
            .any(|sign| matches!(sign, b':' | b'='))
    };
    // This tells `error: null` from `error: null pointer`.
    let is_value = |at: usize, keys| {
        statement.is(at, keys)
            && (statement.gap_after(at) != b" "
                || at + 1 == statement.words.len()
                || assigns(at + 1))
    };
    let (name, next) = (statement.word(words.start), words.end);
    let gap = statement.gap_after(next - 1);
    if assigns(next - 1) {
        let is_empty = gap.windows(2).any(|pair| matches!(pair, b"\"\"" | b"[]"));
        return is_empty || is_value(next, keys!["false", "nil", "null", "none", "0", "off"]);
    }
    // As in a cgroup's `oom_kill 0`, and in "Failed requests: 0".
    let is_counter = name.contains(&b'_') && !name.iter().any(u8::is_ascii_uppercase);
    let is_plural =
        || statement.word(next).ends_with(b"s") && !statement.is(next, keys!["status", "address"]);
    gap == b" "
        && (is_counter && is_value(next, keys!["0"])
            || is_value(next + 1, keys!["0"]) && assigns(next) && is_plural())
}

/// Whether the allocation that these words say failed is of something other than memory.
pub(super) fn allocates_something_else(statement: Statement<'_, '_>, words: Range<usize>) -> bool {
    #[rustfmt::skip]
    const OTHERS: &[Key] = keys![
        "register", "registers", "vgpr", "vgprs", "sgpr", "sgprs", "port", "ports", "nodeport", "ip", "address",
        "addresses", "subnet", "vlan", "socket", "id", "ids", "identifier", "uid", "pid", "tty", "pty", "terminal",
        "thread", "slot", "slots", "seat", "license", "licence", "lease", "inode", "disk", "irq", "job", "nodes",
    ];
    #[rustfmt::skip]
    const MEMORY: &[Key] = keys![
        "memory", "vram", "ram", "heap", "stack", "local", "space", "buffer", "buffers", "cache", "tensor", "bytes",
        "kib", "mib", "gib", "kb", "mb", "gb",
    ];
    let joined = |at: usize| statement.gap_after(at) == b" ";
    let before = (0..words.start).rev().take(2).take_while(|&at| joined(at));
    let after = words.start + 1..statement.words.len().min(words.end + 12);
    // In "the output for job 7" and "the output (slot 2)", the noun only says where.
    let is_place = |at: usize| {
        let is_numbered = statement.words.get(at + 1).is_some_and(Word::is_numeric);
        at > words.end + 1 && is_numbered
            || at > words.end && statement.follows(at, keys!["for", "on", "in"])
    };
    let mut near = before.chain(after);
    near.clone()
        .any(|at| statement.is(at, OTHERS) && !is_place(at))
        && !near.any(|at| statement.is(at, MEMORY))
}

/// Whether the code at `at` is a web service's. gRPC and Google's APIs use the same words for a
/// quota and for a server that is down.
pub(super) fn is_about_a_service(statement: Statement<'_, '_>, at: usize, around: &[u8]) -> bool {
    #[rustfmt::skip]
    const QUOTA: &[&str] = &[
        "quota", "rate limit", "rate-limit", "ratelimit", "too many requests", "larger than max", "concurrent request",
        "per minute", "per day", "billing", "try again later", "no capacity", "bandwidth exhausted", "no space left",
        "open files",
    ];
    #[rustfmt::skip]
    const OUTAGE: &[&str] = &["connect", "socket", "rpc", "http", "service", "503", "overloaded", "statuscode"];
    #[rustfmt::skip]
    let exhausted = keys!["resource_exhausted", "resourceexhausted", "resource", "resources"];
    let signs = match statement.words[at] {
        word if word.is(exhausted) => QUOTA,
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
