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

use super::phrase_table::{ANY_WORD, Element, Kind, Table, bit, first_bits};
use super::survey::Meaning;
use super::words::Word;

/// How many of the words the elements take, if they match.
fn length(table: &Table, mut elements: &[Element], words: &[Word]) -> Option<usize> {
    let mut taken = 0;
    while let Some(element) = elements.split_off_first() {
        let next = words.get(taken);
        let is_listed = || next.is_some_and(|word| table.lists(element, word));
        let rest_from = |at: usize| Some(at + length(table, elements, words.get(at..)?)?);
        match element.kind {
            Kind::OneOf if is_listed() => taken += 1,
            Kind::Number if next?.is_numeric() => taken += 1,
            Kind::Optional if is_listed() => {
                return rest_from(taken + 1).or_else(|| rest_from(taken));
            }
            Kind::Optional => {}
            Kind::NoneOf if !is_listed() => {}
            Kind::NoNumber if !next.is_some_and(Word::is_numeric) => {}
            Kind::Gap(most) => {
                let wanted = first_bits(elements);
                let may_go_on =
                    |&at: &usize| words.get(at).is_none_or(|it| bit(it.hash) & wanted != 0);
                let ends = taken..words.len().min(taken + usize::from(most)) + 1;
                return ends.filter(may_go_on).find_map(rest_from);
            }
            _ => return None,
        }
    }
    Some(taken)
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
        let second = words.first().map_or(ANY_WORD, |word| bit(word.hash));
        for opening in self.table.starting_with(*first, second) {
            let elements = self.table.rest_of(opening);
            if elements.iter().all(|it| it.may_match(self.present))
                && let Some(length) = length(self.table, elements, words)
            {
                found(opening.meaning(), 1 + length);
            }
        }
    }
}
