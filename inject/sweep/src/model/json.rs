//! Reads a result as JSON, JSON Lines or an event stream.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

/// Puts quotes around the numbers that JSON lacks, but that Python and others write anyway.
fn quote_non_finite(json: &str) -> Cow<'_, str> {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#).expect("a valid pattern")
    });
    if !json.contains("NaN") && !json.contains("Infinity") {
        return json.into();
    }
    PARTS.replace_all(json, |part: &Captures| match part.get(1) {
        Some(bare) => format!("\"{}\"", bare.as_str()),
        None => part[0].to_owned(),
    })
}

/// The documents of `text`, if it is a run of JSON objects and arrays, or an event stream.
pub(crate) fn documents(text: &str) -> Option<Vec<Value>> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.starts_with(['{', '[']) {
        return serde_json::Deserializer::from_str(&quote_non_finite(text))
            .into_iter()
            .collect::<Result<_, _>>()
            .ok();
    }
    let (mut documents, mut has_data) = (Vec::new(), false);
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let (field, value) = line.split_once(':')?;
        let value = || {
            serde_json::from_str(&quote_non_finite(value))
                .unwrap_or_else(|_| Value::from(value.strip_prefix(' ').unwrap_or(value)))
        };
        match field {
            "" | "id" | "retry" => {}
            "data" => documents.push(value()),
            "event" | "error" => documents.push(Value::Object(
                [(field.to_owned(), value())].into_iter().collect(),
            )),
            _ => return None,
        }
        has_data |= field == "data" || field == "error";
    }
    has_data.then_some(documents)
}

/// Whether some JSON in `text` has a top-level `error` that is not null, false, zero or empty.
pub(crate) fn holds_error(text: &str) -> bool {
    let is_error = |document: &Value| match document.get("error") {
        None | Some(Value::Null) => false,
        Some(Value::Bool(error)) => *error,
        Some(Value::Number(code)) => code.as_f64() != Some(0.0),
        Some(Value::String(message)) => !message.is_empty(),
        Some(Value::Array(errors)) => !errors.is_empty(),
        Some(Value::Object(error)) => !error.is_empty(),
    };
    let any = |text| documents(text).map(|documents| documents.iter().any(is_error));
    // A probe may print other text beside the response.
    any(text).unwrap_or_else(|| {
        text.lines()
            .filter(|line| !line.starts_with("error:"))
            .any(|line| any(line) == Some(true))
    })
}
