//! Separates what a trial said because of its fault from what the program says anyway.

use std::collections::{BTreeSet, HashMap, HashSet};

use faultsweep_classifier::{Class, Status, scan_text, stated_status};

use crate::model::text::mask;

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r'])
        .filter(|line| !line.trim().is_empty())
}

/// `line`, of the same length, with each digit made a zero.
fn zeroed(line: &str) -> String {
    line.replace(|c: char| c.is_ascii_digit(), "0")
}

/// What a line says of failure. Masking can hide it, as in `ret = 0` and `ret = -2`.
type StatedFailure = (Class, Option<Status>);

fn stated_failure(line: &str) -> StatedFailure {
    (scan_text(line).class(), stated_status(line))
}

const NO_FAILURE: StatedFailure = (Class::None, None);

/// The lines that the baselines printed.
#[derive(Default)]
pub(crate) struct BaselineOutput {
    /// Most lines come again unchanged, and need no mask.
    exact: HashSet<String>,
    /// The same with each digit made a zero, in order, so that a line's start can be looked up.
    starts: BTreeSet<String>,
    stated_failures: HashMap<String, Vec<StatedFailure>>,
    /// Lines with a meaning in which the baselines themselves differ, as words with gaps.
    templates: Vec<(Vec<Option<String>>, StatedFailure)>,
}

impl BaselineOutput {
    pub fn of(baselines: [&str; 2]) -> Self {
        /// Enough for any program's warnings, and few enough to pair them all.
        const MAX_PAIRED: usize = 200;
        let mut baseline = Self::default();
        let failure_lines = baselines.map(|text| {
            let mut failure_lines = Vec::new();
            for line in lines(text).filter(|&line| baseline.exact.insert(line.to_owned())) {
                let entry = (mask(line), stated_failure(line));
                if entry.1 != NO_FAILURE
                    && failure_lines.len() < MAX_PAIRED
                    && !failure_lines.contains(&entry)
                {
                    failure_lines.push(entry.clone());
                }
                let known = baseline.stated_failures.entry(entry.0).or_default();
                if !known.contains(&entry.1) {
                    known.push(entry.1);
                }
            }
            failure_lines
        });
        baseline.starts = baseline.exact.iter().map(|line| zeroed(line)).collect();
        // An id of letters alone escapes the mask, but shows as a word that the baselines disagree on.
        let [first, second] = &failure_lines;
        for (a, stated_failure) in first.iter().filter(|entry| !second.contains(entry)) {
            for (b, _) in second.iter().filter(|(b, other)| {
                other == stated_failure && a.split(' ').count() == b.split(' ').count()
            }) {
                let words = a
                    .split(' ')
                    .zip(b.split(' '))
                    .map(|(a, b)| (a == b).then(|| a.to_owned()));
                baseline.templates.push((words.collect(), *stated_failure));
            }
        }
        baseline
    }

    fn holds(&self, line: &str) -> bool {
        let masked = mask(line);
        let known = self.stated_failures.get(&masked);
        let fits = |words: &[Option<String>]| {
            words.len() == masked.split(' ').count()
                && words
                    .iter()
                    .zip(masked.split(' '))
                    .all(|(word, own)| word.as_ref().is_none_or(|word| word == own))
        };
        let templates = self
            .templates
            .iter()
            .filter(|(words, _)| fits(words))
            .map(|(_, stated_failure)| stated_failure);
        let mut baseline = known.into_iter().flatten().chain(templates).peekable();
        baseline.peek().is_some() && {
            let own = stated_failure(line);
            baseline.any(|baseline| *baseline == own)
        }
    }

    /// `novel`, with a line break wherever new text follows straight on from progress text that a
    /// baseline printed, as in `loading weightsout of memory`.
    pub fn split_from_progress(&self, novel: &str) -> String {
        let split = |line: &str| {
            let own = zeroed(line);
            let neighbours = [
                self.starts.range::<String, _>(..&own).next_back(),
                self.starts.range::<String, _>(&own..).next(),
            ];
            let shared = |baseline: &String| {
                let same = baseline
                    .bytes()
                    .zip(own.bytes())
                    .take_while(|(a, b)| a == b)
                    .count();
                let (start, rest) = baseline.split_at(baseline.floor_char_boundary(same));
                // The baseline's next word can begin as the new text does.
                match rest.starts_with(char::is_alphanumeric) {
                    true => start.trim_end_matches(char::is_alphanumeric).len(),
                    false => start.len(),
                }
            };
            let (start, rest) = line.split_at(
                neighbours
                    .into_iter()
                    .flatten()
                    .map(shared)
                    .max()
                    .unwrap_or(0),
            );
            let is_joined = !start.is_empty()
                && !start.ends_with(char::is_whitespace)
                && rest.starts_with(char::is_alphanumeric);
            if is_joined {
                format!("{start}\n{rest}")
            } else {
                line.to_owned()
            }
        };
        novel.lines().map(split).collect::<Vec<_>>().join("\n")
    }

    /// The lines of `text` that no baseline printed.
    pub fn novel(&self, text: &str) -> String {
        let mut verdicts = HashMap::new();
        let changed = lines(text).filter(|&line| !self.exact.contains(line));
        let novel =
            changed.filter(|&line| *verdicts.entry(line).or_insert_with(|| !self.holds(line)));
        novel.collect::<Vec<_>>().join("\n")
    }
}
