//! Says whether two results are the same, once what may differ is taken out.

mod json;
mod numbers;

use std::collections::BTreeSet;

use regex::bytes::{Regex, RegexBuilder};

use crate::model::text::{one_line, tail};
use crate::model::{Captured, Difference, Error, HEAD_BYTES, Options, Result};

/// A result in the form in which it is compared.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum NormalisedResult {
    Text(String),
    /// Not text, or too long to keep.
    Opaque {
        bytes: u64,
        digest: blake3::Hash,
    },
}

impl NormalisedResult {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Text(text) if text.trim().is_empty())
    }
}

#[derive(Clone)]
pub(crate) struct Comparer {
    volatile_keys: BTreeSet<String>,
    ignore: Vec<Regex>,
    ignore_keys: Vec<String>,
    tolerance: Option<f64>,
}

impl Comparer {
    pub fn new(options: &Options) -> Result<Self> {
        let compile = |pattern: &String| {
            let regex = RegexBuilder::new(pattern)
                .multi_line(true)
                .crlf(true)
                .build();
            regex.map_err(|error| {
                Error::Usage(format!("--ignore takes a regular expression: {error}"))
            })
        };
        Ok(Self {
            volatile_keys: BTreeSet::new(),
            ignore: options.ignore.iter().map(compile).collect::<Result<_>>()?,
            ignore_keys: options.ignore_keys.clone(),
            tolerance: options.nmse,
        })
    }

    /// A comparer that also leaves out the ids and times in which these right results differ.
    pub fn trained_on<'a>(&self, results: impl Iterator<Item = &'a Captured>) -> Self {
        let texts: Vec<_> = results
            .filter_map(|result| str::from_utf8(result.whole()?).ok())
            .collect();
        Self {
            volatile_keys: json::volatile_keys(&texts),
            ..self.clone()
        }
    }

    pub fn normalise(&self, result: &Captured) -> NormalisedResult {
        let Some(whole) = result.whole() else {
            return NormalisedResult::Opaque {
                bytes: result.total(),
                digest: result.digest(),
            };
        };
        let strip = |bytes: Vec<u8>| {
            self.ignore.iter().fold(bytes, |bytes, regex| {
                regex.replace_all(&bytes, b"").into_owned()
            })
        };
        let canonical = |bytes: &[u8]| {
            json::canonical(
                str::from_utf8(bytes).ok()?,
                &self.volatile_keys,
                &self.ignore_keys,
            )
        };
        let stripped = strip(whole.to_vec());
        // A pattern that cuts a value out leaves no JSON, so it is then applied to the canonical form.
        let bytes = match canonical(&stripped) {
            Some(json) => json.into_bytes(),
            None => canonical(whole).map_or(stripped, |json| strip(json.into_bytes())),
        };
        String::from_utf8(bytes).map_or_else(
            |error| NormalisedResult::Opaque {
                bytes: error.as_bytes().len() as u64,
                digest: blake3::hash(error.as_bytes()),
            },
            NormalisedResult::Text,
        )
    }

    pub fn compare(
        &self,
        expected: &NormalisedResult,
        actual: &NormalisedResult,
    ) -> Option<Difference> {
        let (NormalisedResult::Text(expected), NormalisedResult::Text(actual)) = (expected, actual)
        else {
            return (expected != actual).then(|| {
                Difference::plain(format!(
                    "expected {}, got {}; a result that is not UTF-8 or is over {} MiB must match exactly",
                    describe(expected),
                    describe(actual),
                    HEAD_BYTES >> 20
                ))
            });
        };
        if self.tolerance.is_none() && expected == actual {
            return None;
        }
        let error = numbers::error_between(expected, actual);
        if error
            .zip(self.tolerance)
            .is_some_and(|(error, tolerance)| error.nmse <= tolerance && !error.changes_an_integer)
        {
            return None;
        }
        let nmse = error.map(|error| error.nmse);
        let text = if expected == actual {
            "it holds NaN, which passes no tolerance".to_owned()
        } else {
            contrast(expected, actual)
        };
        Some(Difference { text, nmse })
    }
}

fn describe(result: &NormalisedResult) -> String {
    match result {
        NormalisedResult::Text(text) => format!("`{}`", one_line(text, 40)),
        NormalisedResult::Opaque { bytes, digest } => {
            format!("{bytes} bytes with hash {}", &digest.to_hex()[..8])
        }
    }
}

/// Both texts from just before where they part.
fn contrast(expected: &str, actual: &str) -> String {
    let same = expected
        .bytes()
        .zip(actual.bytes())
        .take_while(|(a, b)| a == b)
        .count();
    let shared = &expected[..expected.floor_char_boundary(same)];
    let line = shared.rsplit('\n').next().unwrap_or_default();
    let from = shared.len() - tail(line, 24).len();
    let dots = if tail(line, 24).len() < line.len() {
        "…"
    } else {
        ""
    };
    let show = |text: &str| match text[from..].split('\n').next().unwrap_or_default() {
        "" if from == text.len() => "nothing".to_owned(),
        rest => format!("`{dots}{}`", one_line(rest, 60)),
    };
    let place = match shared.matches('\n').count() {
        0 => String::new(),
        lines => format!("at line {}, ", lines + 1),
    };
    match (show(expected), show(actual)) {
        (a, b) if a == b => format!("{place}the white space around {a} differs"),
        (a, b) => format!("{place}expected {a}, got {b}"),
    }
}

#[cfg(test)]
mod tests;
