//! Matches phrases against words.
//!
//! A phrase is a list of elements, parted by spaces. Case and punctuation in the text do not count.
//!
//! | Element | Matches |
//! |---|---|
//! | `gpu\|device` | one of these words |
//! | `alloc*` | a word that starts so |
//! | `the?`, `a\|an?` | the same, or nothing |
//! | `#` | a word that starts with a digit |
//! | `~` | up to three words |
//! | `..` | up to twelve words |
//! | `!port\|tty` | nothing, unless one of these words is next |
//! | `!#` | nothing, unless a number is next |
//!
//! The first element must be plain words, since phrases are looked up by it.

use super::phrase_table::{Element, Kind, Table, bit};
use super::survey::Meaning;
use super::words::Word;

/// How many of the words the elements take, if they match.
fn length(table: &Table, elements: &[Element], words: &[Word]) -> Option<usize> {
    let Some((element, elements)) = elements.split_first() else {
        return Some(0);
    };
    let skip = |count: usize| Some(count + length(table, elements, words.get(count..)?)?);
    let next_is_listed = || words.first().is_some_and(|word| table.lists(element, word));
    match element.kind {
        Kind::OneOf if next_is_listed() => skip(1),
        Kind::Optional => {
            let taken = if next_is_listed() { skip(1) } else { None };
            taken.or_else(|| skip(0))
        }
        Kind::NoNumber if !words.first().is_some_and(Word::is_numeric) => skip(0),
        Kind::NoneOf if !next_is_listed() => skip(0),
        Kind::Number if words.first()?.is_numeric() => skip(1),
        Kind::Gap(most) => (0..=words.len().min(most.into())).find_map(skip),
        _ => None,
    }
}

/// Finds phrases in one run of words.
pub(super) struct Matcher<'w> {
    table: &'static Table,
    words: &'w [Word],
    /// The [`bit`]s of all the words.
    present: u64,
}

impl<'w> Matcher<'w> {
    pub fn new(words: &'w [Word]) -> Self {
        let present = words.iter().fold(0, |bits, word| bits | bit(word.hash));
        Self {
            table: Table::get(),
            words,
            present,
        }
    }

    /// Calls `found` with the meaning and length of each phrase that starts at a word.
    #[inline]
    pub fn at(&self, at: usize, mut found: impl FnMut(Meaning, usize)) {
        let Some([first, words @ ..]) = self.words.get(at..) else {
            return;
        };
        let second = words.first().map_or(u64::MAX, |word| bit(word.hash));
        for phrase in self.table.starting_with(*first, second) {
            let elements = self.table.after_first(phrase);
            if elements.iter().all(|it| it.may_match(self.present))
                && let Some(length) = length(self.table, elements, words)
            {
                found(phrase.meaning(), 1 + length);
            }
        }
    }
}
