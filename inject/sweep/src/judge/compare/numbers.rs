//! The error between the numbers of two texts that are otherwise alike.
//!
//! One error over all the numbers would let a size or a timing drown a wrong score. So the numbers
//! are also grouped by the word before them, and the worst group counts.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::pattern;

/// Within a group, values this many times the median are a group of their own.
const OUTLIER: f64 = 100.0;
/// Near zero a value is all rounding error. So none counts as smaller than this share of the largest
/// in the text (or of 1), nor than this share of the largest in its group.
const FLOOR_IN_TEXT: f64 = 1e-3;
const FLOOR_IN_GROUP: f64 = 1e-5;
/// Integers that differ by this share or less are single-precision sums, and no ids.
const SINGLE_PRECISION: f64 = 1e-6;
/// In a series this long, integers are samples or pixels, which rounding can move by one.
const LONG_SERIES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct NumberError {
    /// The squared error over the squared expected values; NaN if any value is.
    pub nmse: f64,
    /// Whether an integer has become another. That is an id or a count, which has no tolerance.
    pub changes_an_integer: bool,
}

#[derive(Clone, Copy)]
struct Number<'a> {
    value: f64,
    /// The digits after its point, for one that is written with no exponent.
    decimals: Option<i32>,
    /// The nearest word before it.
    label: &'a str,
}

type Pair<'a> = (Number<'a>, Number<'a>);

/// The numbers of `text`, and the rest of it. White space goes, since columns shift with their values.
fn split(text: &str) -> (Vec<Number<'_>>, String) {
    // Digits inside a word, as in `f32`, are no number.
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i-u)[-+]?(?:(?:\b\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|\b(?:nan|inf(?:inity)?)\b)")
    });
    let (mut label, mut searched) = ("", 0);
    let numbers = NUMBER.find_iter(text).map(|found| {
        let mut words =
            text[searched..found.start()].rsplit(|c: char| !c.is_alphanumeric() && c != '_');
        label = words.find(|word| !word.is_empty()).unwrap_or(label);
        searched = found.end();
        let written = found.as_str();
        let decimals = written
            .split_once('.')
            .map_or(0, |(_, fraction)| fraction.len() as i32);
        Number {
            value: written.parse().unwrap_or(f64::NAN),
            decimals: Some(decimals).filter(|_| !written.contains(char::is_alphabetic)),
            label,
        }
    });
    (
        numbers.collect(),
        NUMBER.replace_all(text, "#").split_whitespace().collect(),
    )
}

static COMMA_BETWEEN_DIGITS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)(\d+),(\d+)"));

/// Whether commas between digits are decimal marks, and do not part the items of a list or a row.
fn has_decimal_commas(text: &str) -> bool {
    static OTHER_USE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?-u)\d\.\d|\d,-?\d+,-?\d|\[-?\d+,-?\d+\]"));
    let before_commas = COMMA_BETWEEN_DIGITS
        .captures_iter(text)
        .map(|found| found[1].parse().unwrap_or(u64::MAX));
    let before_commas: Vec<u64> = before_commas.collect();
    let counts_rows = before_commas.len() > 1
        && before_commas
            .windows(2)
            .all(|pair| pair[1].wrapping_sub(pair[0]) == 1);
    !before_commas.is_empty() && !counts_rows && !OTHER_USE.is_match(text)
}

fn largest(pairs: &[Pair]) -> f64 {
    pairs
        .iter()
        .map(|(expected, _)| expected.value.abs())
        .filter(|size| size.is_finite())
        .fold(0.0, f64::max)
}

fn median(pairs: &[Pair]) -> f64 {
    let mut sizes: Vec<_> = pairs
        .iter()
        .map(|(expected, _)| expected.value.abs())
        .collect();
    sizes.retain(|&size| size.is_finite() && size != 0.0);
    sizes.sort_unstable_by(f64::total_cmp);
    sizes
        .get(sizes.len().saturating_sub(1) / 2)
        .copied()
        .unwrap_or(0.0)
}

/// Whether the two are neighbours in the last of three or more decimals, as one value can be printed.
fn differ_by_printing((expected, actual): &Pair) -> bool {
    let decimals = expected
        .decimals
        .filter(|&decimals| decimals >= 3 && actual.decimals == Some(decimals));
    decimals.is_some_and(|decimals| {
        (expected.value - actual.value).abs() < 1.5 * 10_f64.powi(-decimals)
    })
}

/// No expected value counts as smaller than `floor`. Pairs that are `excused` have no error.
fn nmse(pairs: &[Pair], floor: f64, excused: fn(&Pair) -> bool) -> f64 {
    // Dividing first keeps the squares of very large or small values in range.
    let unit = largest(pairs).max(floor).max(f64::MIN_POSITIVE);
    let wrong = pairs
        .iter()
        .filter(|pair| pair.0.value != pair.1.value && !excused(pair));
    let error: f64 = wrong
        .map(|(expected, actual)| ((expected.value - actual.value) / unit).powi(2))
        .sum();
    let sizes = pairs
        .iter()
        .map(|(expected, _)| expected.value.abs())
        .filter(|size| size.is_finite());
    let size: f64 = sizes.map(|size| (size.max(floor) / unit).powi(2)).sum();
    if error == 0.0 { 0.0 } else { error / size }
}

fn changes_an_integer(group: &[Pair]) -> bool {
    let slack = if group.len() >= LONG_SERIES { 1.0 } else { 0.0 };
    let is_integer = |number: &Number| number.decimals == Some(0);
    let has_changed = |(expected, actual): &Pair| {
        (expected.value - actual.value).abs() > (SINGLE_PRECISION * expected.value.abs()).max(slack)
    };
    // Among fractions, one that happens to be whole is a fraction too.
    group
        .iter()
        .all(|(expected, actual)| is_integer(expected) && is_integer(actual))
        && group.iter().any(has_changed)
}

/// `None` when the texts differ in more than their numbers.
pub(super) fn error_between(expected: &str, actual: &str) -> Option<NumberError> {
    let with_points = has_decimal_commas(expected);
    let [expected, actual] = [expected, actual].map(|text| match with_points {
        true => COMMA_BETWEEN_DIGITS.replace_all(text, "$1.$2"),
        false => text.into(),
    });
    let ((expected, shape), (actual, actual_shape)) = (split(&expected), split(&actual));
    if shape != actual_shape || expected.len() != actual.len() {
        return None;
    }
    let pairs: Vec<Pair> = expected.into_iter().zip(actual).collect();
    let mut groups = HashMap::<_, Vec<_>>::new();
    pairs
        .iter()
        .for_each(|&pair| groups.entry(pair.0.label).or_default().push(pair));

    let mut error = NumberError {
        nmse: nmse(&pairs, 0.0, |_| false),
        changes_an_integer: false,
    };
    let floor_in_text = FLOOR_IN_TEXT * largest(&pairs).min(1.0);
    for group in groups.into_values() {
        let (floor, bound) = (
            floor_in_text.max(FLOOR_IN_GROUP * largest(&group)),
            OUTLIER * median(&group),
        );
        let (outliers, rest): (Vec<_>, Vec<_>) = group
            .iter()
            .partition(|(expected, _)| expected.value.abs() > bound);
        for part in [outliers, rest] {
            let own = nmse(&part, floor, differ_by_printing);
            if own > error.nmse {
                error.nmse = own;
            }
            error.changes_an_integer |= changes_an_integer(&part);
        }
    }
    Some(error)
}
