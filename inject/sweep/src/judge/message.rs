//! Reads what a run printed because of its fault: the class that it names, and the line that matters.

use std::sync::LazyLock;

use faultsweep_classifier::{Class, Evidence, classify, scan_text};
use faultsweep_inject::python::blames_something_else;
use regex::Regex;

use super::output::BaselineOutput;
use crate::model::Answer;
use crate::model::text::{one_line, pattern};

/// The most characters of a line that a finding quotes.
const WIDTH: usize = 300;

/// The class that an answer gives its caller.
#[derive(Clone)]
pub(super) struct NamedClass {
    pub class: Class,
    /// The line that shows it.
    pub line: Option<String>,
}

impl NamedClass {
    /// `novel` is what the answer said and `baseline` lacks.
    pub fn of(answer: &Answer, novel: &str, baseline: &BaselineOutput) -> Self {
        match answer.status {
            Some(status) => {
                let class = [Class::None, Class::OutOfMemory]
                    .into_iter()
                    .find(|class| class.status() == status);
                Self {
                    class: class.unwrap_or(Class::Failed),
                    line: None,
                }
            }
            None if answer.failed => Self::in_failure(novel, baseline),
            None => Self::read(novel, novel, false),
        }
    }

    /// The class that the text of a failed run names.
    pub fn in_failure(novel: &str, baseline: &BaselineOutput) -> Self {
        let message = without_minor_log_lines(&without_advice(novel));
        let plain = Self::read(&message, &message, true);
        if plain.class != Class::Failed {
            return plain;
        }
        let split = baseline.split_from_progress(&message);
        let closer = Self::read(&without_failed_retries(&split), &split, true);
        if closer.class == Class::Failed {
            plain
        } else {
            closer
        }
    }

    /// Classifies `text`, and quotes the line from `shown`, which has the same lines.
    fn read(text: &str, shown: &str, failed: bool) -> Self {
        let found = if failed {
            classify(text)
        } else {
            scan_text(text)
        };
        let quote = |evidence: &Evidence| {
            let line = shown
                .lines()
                .nth((evidence.line as usize).saturating_sub(1))
                .unwrap_or(&evidence.text);
            // A long line is shown from a word near its evidence.
            let earliest = line
                .find(&evidence.text)
                .map_or(0, |at| (at + evidence.text.len()).saturating_sub(WIDTH));
            match &line[line.floor_char_boundary(earliest)..] {
                rest if earliest == 0 => one_line(rest, WIDTH),
                rest => format!(
                    "…{}",
                    one_line(rest.trim_start_matches(char::is_alphanumeric), WIDTH)
                ),
            }
        };
        Self {
            class: found.class(),
            line: found.evidence().map(quote),
        }
    }
}

/// `text` without its lists of advice, which name causes that may not be this one.
fn without_advice(text: &str) -> String {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)\b(?:troubleshoot\w*|hints?|tips?|suggestions?|advice|usage|help|faq|checklist|remedies|workarounds?",
            r"|(?:possible|common|likely|potential|typical|usual|known) \w+|(?:things|what) to \w+|try (?:one|the|these|this)",
            r"|(?:can|may|might|could) (?:be|happen|mean|occur|try)|if (?:this|the \w+|it) persists)\b[^:]*:\W*$",
        ))
    });
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\s+\S|[-*•] |\d+[.)] )"));
    let mut in_advice = false;
    let is_statement = |line: &&str| {
        in_advice = (in_advice && ITEM.is_match(line))
            || (HEADING.is_match(line) && scan_text(line).evidence().is_none());
        !in_advice
    };
    text.lines()
        .filter(is_statement)
        .collect::<Vec<_>>()
        .join("\n")
}

/// `text` without the log lines that do not tell the caller why the run failed: those for debugging,
/// and every one below the level of an error if the run's last words blame something else.
fn without_minor_log_lines(text: &str) -> String {
    let is_below_error = |line: &str| level_below_error(line).is_some();
    let last_words = text.lines().rfind(|line| !is_below_error(line));
    let misleads = last_words.is_some_and(|line| {
        blames_something_else(line) && classify(line).class() != Class::OutOfMemory
    });
    let is_for_debugging = |level: &str| {
        ["debug", "trace"]
            .iter()
            .any(|name| level.eq_ignore_ascii_case(name))
    };
    let tells = |line: &&str| {
        level_below_error(line).is_none_or(|level| !misleads && !is_for_debugging(level))
    };
    Vec::from_iter(text.lines().filter(tells)).join("\n")
}

/// The level of a log line, if it has one that is below an error's. The name comes before the message:
/// in capitals, in brackets, as a prefix, or as the value of a key.
fn level_below_error(line: &str) -> Option<&str> {
    const NAMES: &str = "(DEBUG|TRACE|INFO|NOTICE|WARN|WARNING)";
    static LEVEL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r#"(?-u)\b{NAMES}(?:[\s:|\]]|$)|(?i:\[ *{NAMES} *\]|level"?[=:] ?"?{NAMES}\b|^{NAMES}:)"#
        ))
    });
    static PROSE: LazyLock<Regex> = LazyLock::new(|| pattern("[a-z] [a-z]+ |(?i:error)"));
    let level = LEVEL.captures(line)?.iter().skip(1).flatten().next()?;
    (!PROSE.is_match(&line[..level.start()])).then(|| level.as_str())
}

/// The classifier takes a failure that is retried to be over. If the last line is still about the
/// retries, none of them helped, and this takes the words for them out of each line.
fn without_failed_retries(text: &str) -> String {
    static RETRY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(?:(?:will )?re-?tr(?:y|ying|ies|ied)|try(?:ing)? again|attempts?|tries|g[ia]v(?:e|ing) up)\b",
        )
    });
    match text.lines().next_back() {
        Some(last) if RETRY.is_match(last) => RETRY.replace_all(text, "").into_owned(),
        _ => text.to_owned(),
    }
}

/// The line of `novel` that best says why a run crashed or hung. If none stands out, it is the last
/// of `novel_errors`: standard output may end with part of a result, which says nothing.
pub(super) fn last_error_line(novel: &str, novel_errors: &str) -> Option<String> {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:error|fatal)\b"));
    static SIGNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"^\s*what\(\): ",
            r"^terminate called |terminating (?:due to|with) uncaught",
            r"(?i)assert\w*\b.*\bfail|\bcheck failed|^\S+\.\w+:\d+: |^(?:free|malloc|realloc)\(\): |^double free",
        ]
        .map(pattern)
    });
    let marked = SIGNS
        .iter()
        .find_map(|sign| novel.lines().rfind(|line| sign.is_match(line)));
    // Whoever aborts has usually just said why, which is not always the injected cause.
    let last_error = last_line(novel_errors);
    let last_complaint = last_error.clone().filter(|line| COMPLAINT.is_match(line));
    let cause = || NamedClass::read(novel, novel, false).line;
    marked
        .map(quote)
        .or(last_complaint)
        .or_else(cause)
        .or(last_error)
}

pub(super) fn last_line(text: &str) -> Option<String> {
    text.lines()
        .rfind(|line| !line.trim().is_empty())
        .map(quote)
}

/// The last line of a failure's message, apart from any advice after it.
pub(super) fn last_statement(novel: &str) -> Option<String> {
    last_line(&without_advice(novel))
}

pub(super) fn quote(line: &str) -> String {
    one_line(line, WIDTH)
}

#[cfg(test)]
mod tests {
    use super::level_below_error;

    #[test]
    fn a_level_is_read_only_before_the_message() {
        for (line, level) in [
            ("DEBUG:pool:out of memory", Some("DEBUG")),
            (
                "2026-01-02 03:04:05,678 - pool - INFO - out of memory",
                Some("INFO"),
            ),
            ("[03:04:05] [ trace ] out of memory", Some("trace")),
            ("time=03:04 level=warn msg=\"out of memory\"", Some("warn")),
            ("debug: out of memory", Some("debug")),
            (
                "error: out of memory; set the level to DEBUG for more",
                None,
            ),
            ("MemoryError (DEBUG=1 shows more)", None),
            ("ran out of memory in DEBUG mode", None),
        ] {
            assert_eq!(level_below_error(line), level, "{line}");
        }
    }
}
