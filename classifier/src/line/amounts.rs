//! Amounts of memory, and the shortage that they may show.

use std::ops::Range;

use super::words::{Key, Statement, key, key_of, keys};

#[rustfmt::skip]
pub(super) const DEMAND: &[Key] = keys!["need", "needs", "needed", "requires", "required", "requested"];
pub(super) const SUPPLY: &[Key] = keys!["available", "free", "left", "remaining", "have"];
const JOINS: &[Key] = keys!["but", "and", "than", "while"];
/// What is measured in bytes and is not the memory that a class speaks of.
const OTHER: &[Key] = keys![
    "disk", "download", "storage", "space", "file", "shared", "pool"
];

/// Each unit's power of two. Programs write GB for GiB too often to tell them apart.
#[rustfmt::skip]
const UNITS: &[(Key, u32)] = &[
    (key("b"), 0), (key("byte"), 0), (key("bytes"), 0), (key("kb"), 10), (key("kib"), 10), (key("m"), 20),
    (key("mb"), 20), (key("mib"), 20), (key("g"), 30), (key("gb"), 30), (key("gib"), 30), (key("tb"), 40),
    (key("tib"), 40), (key("pib"), 50),
];

/// A shortage that only its figures show, as in "needs 12 GiB, 7 GiB free". Gives the words from the
/// demand to the smaller supply.
pub(super) fn shortfall(statement: Statement<'_, '_>) -> Option<Range<usize>> {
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
pub(super) fn bytes(statement: Statement<'_, '_>, at: usize) -> Option<u64> {
    // The unit may stick to the figure, as in "1.5GB".
    let word = statement.word(at);
    let digits = word.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (_, power) = UNITS
        .iter()
        .find(|unit| unit.0 == key_of(&word[digits..]))?;
    let before = statement.text[..statement.words[at].start + digits].trim_ascii_end();
    let is_figure = |byte: &&u8| byte.is_ascii_digit() || matches!(byte, b'.' | b',');
    let figure = &before[before.len() - before.iter().rev().take_while(is_figure).count()..];
    // Whole numbers keep the parser of floats, which is 14 KB, out of the core library.
    let (mut number, mut divisor, mut has_point) = (None, 1u128, false);
    for (at, &byte) in figure.iter().enumerate().take(24) {
        match byte {
            b'.' => has_point = at > 0,
            // A comma before three digits parts the thousands, and any other is a decimal comma.
            b',' => has_point = at > 0 && figure.len() - at < 4,
            digit => {
                number = Some(number.unwrap_or(0) * 10 + u128::from(digit - b'0'));
                divisor *= if has_point { 10 } else { 1 };
            }
        }
    }
    (number?.checked_mul(1 << power)? / divisor).try_into().ok()
}
