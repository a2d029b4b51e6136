//! The status that a line states to a caller.

use super::context::is_denied;
use super::numbers;
use super::words::{Statement, keys};
use crate::input::Cleaner;
use crate::{Api, Status};

/// Texts that state a status wherever they stand. Their case counts.
const TEXTS: &[(&str, Status)] = &[
    (
        "GGML status: error (failed to allocate memory)",
        Status::AllocFailed,
    ),
    ("GGML status: error (operation failed)", Status::Failed),
    ("GGML status: warning (operation aborted)", Status::Aborted),
    (Status::Failed.message(), Status::Failed),
];

/// Words that state a status by themselves.
const NAMES: &[(&str, Status)] = &[
    ("GGML_STATUS_ALLOC_FAILED", Status::AllocFailed),
    ("GGML_STATUS_FAILED", Status::Failed),
    ("GGML_STATUS_ABORTED", Status::Aborted),
    ("AllocFailed", Status::AllocFailed),
    ("alloc_failed", Status::AllocFailed),
];

/// The failure status that a line states to a caller, whatever cause it also names.
///
/// That is a result of `llama_decode` or of ggml's compute, a `ggml_status` by name or as ggml
/// prints it, a [`Status::message`], or a [`Status`] by name. The plain word "failed" states none.
/// Of several, the first counts, except that "Out of memory" may be a cause and so comes last.
///
/// ```
/// use faultsweep_classifier::{Status, stated_status};
///
/// assert_eq!(stated_status("llama_decode: failed to decode, ret = -3"), Some(Status::Failed));
/// assert_eq!(stated_status("failed to load the model"), None);
/// ```
pub fn stated_status(line: &str) -> Option<Status> {
    let (mut text, mut words) = Default::default();
    Cleaner::default().push(line.as_bytes(), &mut text);
    let statement = Statement::split(&text, &mut words);
    let mut all = 0..statement.words.len();
    all.clone()
        .find_map(|at| stated_at(statement, at))
        .or_else(|| {
            all.any(|at| is_client_message(statement, at))
                .then_some(Status::AllocFailed)
        })
}

fn stated_at(statement: Statement<'_, '_>, at: usize) -> Option<Status> {
    let word = statement.words[at];
    if word.is_numeric() {
        let code = numbers::read(statement, at)?;
        let value = i32::try_from(code.value).ok()?;
        return match code.api {
            Api::Ggml => Status::from_ggml(value),
            Api::LlamaDecode => Status::from_llama_decode(value),
            _ => None,
        };
    }
    let rest = &statement.text[word.start..];
    let text = TEXTS
        .iter()
        .find(|entry| rest.starts_with(entry.0.as_bytes()));
    let name = || {
        NAMES.iter().find(|entry| {
            statement.word(at) == entry.0.as_bytes() && !is_denied(statement, at..at + 1)
        })
    };
    text.or_else(name)
        .map(|entry| entry.1)
        .or_else(|| field(statement, at))
}

/// `status: failed`, `status=Failed`, `"status":"aborted"` or `Status::Failed`.
fn field(statement: Statement<'_, '_>, at: usize) -> Option<Status> {
    if !statement.follows(at, keys!["status"]) {
        return None;
    }
    let assigned = statement
        .gap_after(at - 1)
        .iter()
        .any(|sign| matches!(sign, b':' | b'='));
    // "status: failed to open" goes on as a sentence.
    let is_sentence = statement.gap_after(at) == b" " && statement.is(at + 1, keys!["to"]);
    match statement.word(at) {
        _ if is_sentence => None,
        b"failed" if assigned => Some(Status::Failed),
        b"aborted" if assigned => Some(Status::Aborted),
        b"Failed" => Some(Status::Failed),
        b"Aborted" => Some(Status::Aborted),
        _ => None,
    }
}

/// "Out of memory" as a message of its own, and not as the start of a longer one.
fn is_client_message(statement: Statement<'_, '_>, at: usize) -> bool {
    let rest = &statement.text[statement.words[at].start..];
    let after = rest.strip_prefix(Status::AllocFailed.message().as_bytes());
    after.is_some_and(|after| {
        !after
            .trim_ascii_start()
            .first()
            .is_some_and(|&b| b.is_ascii_alphanumeric() || b == b':')
    })
}
