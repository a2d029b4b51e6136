//! JSON, JSON Lines and event streams, compared by value.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::model::json::documents;

/// Top-level keys under which llama.cpp and Ollama time a response.
const TIMINGS: [&str; 5] = [
    "timings",
    "total_duration",
    "load_duration",
    "prompt_eval_duration",
    "eval_duration",
];
/// Keys that depend on which slot and cache served the request.
const VOLATILE_ANYWHERE: [&str; 2] = ["id_slot", "cached_tokens"];

/// Whether a top-level key often names or times a response. It can also be the answer itself.
fn may_be_volatile(key: &str) -> bool {
    ["id", "created", "created_at"].contains(&key) || key.ends_with("_duration")
}

/// Two quick runs can agree on the time.
fn is_timestamp(key: &str, value: &Value) -> bool {
    const YEAR_2001: f64 = 1e9;
    let is_date = |text: &str| {
        text.split_once('-')
            .is_some_and(|(year, _)| year.len() == 4 && year.parse::<u16>().is_ok())
    };
    key.starts_with("created")
        && (value.as_f64().is_some_and(|seconds| seconds > YEAR_2001)
            || value.as_str().is_some_and(is_date))
}

/// The top-level keys that name or time a response, as shown by `results`, which are all right.
pub(super) fn volatile_keys(results: &[&str]) -> BTreeSet<String> {
    let values_by_key = |text: &&str| {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for document in documents(text).unwrap_or_default() {
            for (key, value) in document
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| may_be_volatile(key))
            {
                values.entry(key.clone()).or_default().push(value.clone());
            }
        }
        values
    };
    let each: Vec<_> = results.iter().map(values_by_key).collect();
    let is_volatile = |(key, values): &(&String, &Vec<Value>)| {
        values.iter().any(|value| is_timestamp(key, value))
            || each.iter().any(|other| other.get(*key) != Some(values))
    };
    each.iter()
        .flatten()
        .filter(is_volatile)
        .map(|(key, _)| key.clone())
        .collect()
}

/// One line for each document, with keys sorted and the volatile ones gone. Documents with nothing
/// left give no line.
pub(super) fn canonical(
    text: &str,
    volatile: &BTreeSet<String>,
    ignored: &[String],
) -> Option<String> {
    let mut lines = String::new();
    for mut document in documents(text)? {
        if let Value::Object(top) = &mut document {
            top.retain(|key, _| !TIMINGS.contains(&key.as_str()) && !volatile.contains(key));
        }
        tidy(&mut document, ignored);
        if document.as_object().is_none_or(|top| !top.is_empty()) {
            lines += &format!("{document}\n");
        }
    }
    Some(lines)
}

fn tidy(value: &mut Value, ignored: &[String]) {
    const EXACT_INTEGERS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Object(object) => {
            object.retain(|key, _| {
                !VOLATILE_ANYWHERE.contains(&key.as_str()) && !ignored.contains(key)
            });
            object.sort_keys();
            object.values_mut().for_each(|value| tidy(value, ignored));
        }
        Value::Array(array) => array.iter_mut().for_each(|value| tidy(value, ignored)),
        Value::Number(number) => {
            if let Some(whole) = number
                .as_f64()
                .filter(|n| n.fract() == 0.0 && n.abs() < EXACT_INTEGERS)
            {
                *value = Value::from(whole as i64);
            }
        }
        _ => {}
    }
}
