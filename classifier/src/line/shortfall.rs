//! A shortage that only its figures show, as in "needs 12 GiB, 7 GiB free".

use std::ops::Range;

use super::words::{Key, Statement, key, key_of, keys};

const DEMAND: &[Key] = keys![
    "need",
    "needs",
    "needed",
    "requires",
    "required",
    "requested"
];
const SUPPLY: &[Key] = keys!["available", "free", "left", "remaining", "have"];
const JOINS: &[Key] = keys!["but", "and", "than", "while"];
/// What is measured in bytes and is not the memory that a class speaks of.
const OTHER: &[Key] = keys![
    "disk", "download", "storage", "space", "file", "shared", "pool"
];

/// Each unit's power of two. Programs write GB for GiB too often to tell them apart.
const UNITS: &[(Key, i32)] = &[
    (key("bytes"), 0),
    (key("kb"), 10),
    (key("kib"), 10),
    (key("mb"), 20),
    (key("mib"), 20),
    (key("gb"), 30),
    (key("gib"), 30),
];

/// The words from a demand to a supply that is smaller.
pub(super) fn find(statement: Statement<'_, '_>) -> Option<Range<usize>> {
    if statement.has(OTHER) {
        return None;
    }
    let (mut demand, mut supply, mut start) = (None, None, 0);
    for last in 0..statement.words.len() {
        let ends = last + 1 == statement.words.len()
            || statement.is(last + 1, JOINS)
            || matches!(statement.gap_after(last), [.., b',' | b';' | b'.', b' ']);
        if !ends {
            continue;
        }
        let clause = start..last + 1;
        start = last + 1;
        let says = |keys| clause.clone().any(|at| statement.is(at, keys));
        let side = match (says(DEMAND), says(SUPPLY)) {
            (true, _) => &mut demand,
            (false, true) => &mut supply,
            _ => continue,
        };
        let mut amounts = clause.clone().filter_map(|at| bytes(statement, at));
        if let (Some(amount), None) = (amounts.next(), amounts.next()) {
            side.get_or_insert((amount, clause.start, clause.end));
        }
    }
    let (demand, supply) = (demand?, supply?);
    (demand.0 > supply.0).then(|| demand.1.min(supply.1)..demand.2.max(supply.2))
}

/// The amount whose unit is the word at `at`.
fn bytes(statement: Statement<'_, '_>, at: usize) -> Option<f64> {
    // The unit may stick to the figure, as in "1.5GB".
    let word = statement.word(at);
    let digits = word.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (_, power) = UNITS
        .iter()
        .find(|unit| unit.0 == key_of(&word[digits..]))?;
    let before = statement.text[..statement.words[at].start + digits].trim_ascii_end();
    let is_figure = |byte: &&u8| byte.is_ascii_digit() || matches!(byte, b'.' | b',');
    let figure = &before[before.len() - before.iter().rev().take_while(is_figure).count()..];
    // The standard parser of floats would add 14 KB to the core library.
    let point = figure
        .iter()
        .position(|&byte| byte == b'.')
        .unwrap_or(figure.len());
    let decimals = figure.get(point + 1..).unwrap_or_default();
    let mut digits = figure[..point].iter().chain(decimals).peekable();
    digits.peek()?;
    let number = digits.try_fold(0.0, |sum, &digit| {
        Some(sum * 10.0 + f64::from(char::from(digit).to_digit(10)?))
    })?;
    Some(number / 10f64.powi(decimals.len() as i32) * 2f64.powi(*power))
}
