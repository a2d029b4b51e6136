//! The phrases, parsed for matching. [`pattern`](super::pattern) describes their language.
//!
//! They are parsed at the first call, into static memory whose size the compiler has worked out.

use super::survey::Meaning;
use super::words::{Key, Word, hash, key_of};
use super::{causes, tone};
use crate::buckets::Buckets;
use crate::in_place::filled_in_place;
use crate::packed::{Packed, pack};

pub(super) const GROUPS: [&[(Meaning, &[&str])]; 2] = [causes::GROUPS, tone::GROUPS];

const BUCKETS: usize = 4096;

/// One of 64 bits for a word's hash, so that a set of words can be summed up in a number.
pub(super) fn bit(hash: u16) -> u64 {
    1 << (hash >> 10)
}

/// All the [`bit`]s, which an element with a stem has.
pub(super) const ANY_WORD: u64 = u64::MAX;

/// The phrase at `index` among those of all groups.
const fn phrase_at(mut index: usize) -> Option<(Meaning, &'static str)> {
    let mut lists: &[&[(Meaning, &[&str])]] = &GROUPS;
    while let [first, other_lists @ ..] = lists {
        let mut groups = *first;
        while let [(meaning, phrases), rest @ ..] = groups {
            if index < phrases.len() {
                return Some((*meaning, phrases[index]));
            }
            (index, groups) = (index - phrases.len(), rest);
        }
        lists = other_lists;
    }
    None
}

/// How many there are of each part of the table.
#[derive(Clone, Copy)]
struct Counts {
    phrases: usize,
    elements: usize,
    choices: usize,
    openings: usize,
}

const NOTHING: Counts = Counts {
    phrases: 0,
    elements: 0,
    choices: 0,
    openings: 0,
};

/// The room that each part needs, at most.
const SIZES: Counts = {
    let mut sizes = NOTHING;
    while let Some((_, text)) = phrase_at(sizes.phrases) {
        let (mut text, mut in_first) = (text.as_bytes(), true);
        while let [byte, rest @ ..] = text {
            if matches!(*byte, b' ' | b'|') || rest.is_empty() {
                sizes.choices += 1;
                sizes.openings += in_first as usize;
                sizes.elements += (*byte != b'|') as usize;
                in_first &= *byte != b' ';
            }
            text = rest;
        }
        sizes.phrases += 1;
    }
    sizes
};

const COLUMNS: ([Meaning; SIZES.phrases], [&str; SIZES.phrases]) = {
    let (mut columns, mut index) = (([Meaning::Harmless; _], [""; _]), 0);
    while let Some(phrase) = phrase_at(index) {
        (columns.0[index], columns.1[index]) = phrase;
        index += 1;
    }
    columns
};

static MEANINGS: [Meaning; SIZES.phrases] = COLUMNS.0;
static TEXTS: Packed = pack!(&COLUMNS.1);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Gap(u8),
    OneOf,
    Optional,
    NoneOf,
    Number,
    NoNumber,
}

#[derive(Clone, Copy)]
pub(super) struct Element {
    pub kind: Kind,
    choices: [u16; 2],
    /// The [`bit`]s of its words. Most words are ruled out by it alone.
    bits: u64,
}

impl Element {
    /// Whether it may match among words that have these [`bit`]s.
    #[inline]
    pub fn may_match(&self, present: u64) -> bool {
        self.kind != Kind::OneOf || self.bits & present != 0
    }
}

/// A phrase, with one of the words that it may start with.
#[derive(Clone, Copy)]
pub(super) struct Opening {
    /// The [`bit`]s of the words that may come second.
    second_words: u64,
    first_word: u16,
    phrase: u16,
    /// The elements after the first.
    rest: [u16; 2],
}

impl Opening {
    const EMPTY: Self = Self {
        second_words: 0,
        first_word: 0,
        phrase: 0,
        rest: [0; 2],
    };

    pub fn meaning(&self) -> Meaning {
        MEANINGS[usize::from(self.phrase)]
    }
}

pub(super) struct Table {
    elements: [Element; SIZES.elements],
    /// The words that the elements list.
    choices: [Key; SIZES.choices],
    /// For each, the bits at the end of a word's key that do not count. Only a stem has any.
    open_bits: [u8; SIZES.choices],
    /// The openings in the order of the phrases, and the hashes of their first words.
    unsorted: [Opening; SIZES.openings],
    hashes: [u16; SIZES.openings],
    by_first_word: Buckets<BUCKETS, { SIZES.openings }>,
    /// In the order of the buckets, so that those of one word lie together.
    openings: [Opening; SIZES.openings],
    used: Counts,
}

impl Table {
    const EMPTY: Self = Self {
        elements: [Element {
            kind: Kind::Gap(0),
            choices: [0; 2],
            bits: 0,
        }; _],
        choices: [0; _],
        open_bits: [0; _],
        unsorted: [Opening::EMPTY; _],
        hashes: [0; _],
        by_first_word: Buckets::EMPTY,
        openings: [Opening::EMPTY; _],
        used: NOTHING,
    };

    #[inline]
    pub fn get() -> &'static Self {
        filled_in_place!(Table, Table::EMPTY, Table::fill)
    }

    /// The phrases that start with `first`, and that may go on with a word whose [`bit`] is `second`.
    #[inline]
    pub fn starting_with(&self, first: Word, second: u64) -> impl Iterator<Item = &Opening> {
        self.openings[self.by_first_word.places(first.hash.into())]
            .iter()
            .filter(move |it| it.second_words & second != 0)
            .filter(move |it| self.choices[usize::from(it.first_word)] == first.key)
    }

    #[inline]
    pub fn rest_of(&self, opening: &Opening) -> &[Element] {
        &self.elements[opening.rest[0].into()..opening.rest[1].into()]
    }

    #[inline]
    pub fn lists(&self, element: &Element, word: &Word) -> bool {
        let [start, end] = element.choices.map(usize::from);
        match element.bits {
            ANY_WORD => {
                (start..end).any(|at| (self.choices[at] ^ word.key) << self.open_bits[at] == 0)
            }
            bits => bits & bit(word.hash) != 0 && word.is(&self.choices[start..end]),
        }
    }

    #[cold]
    fn fill(&mut self) {
        for phrase in 0..SIZES.phrases {
            let first = self.used.elements;
            for text in TEXTS.bytes(phrase).split(|&byte| byte == b' ') {
                self.add_element(text);
            }
            let [start, end] = self.elements[first].choices;
            for first_word in start..end {
                self.unsorted[self.used.openings] = Opening {
                    second_words: first_bits(&self.elements[first + 1..self.used.elements]),
                    first_word,
                    phrase: phrase as u16,
                    rest: [first as u16 + 1, self.used.elements as u16],
                };
                self.hashes[self.used.openings] = hash(self.choices[usize::from(first_word)]);
                self.used.openings += 1;
            }
        }
        self.by_first_word.fill(&self.hashes);
        for (opening, &index) in self.openings.iter_mut().zip(self.by_first_word.all()) {
            *opening = self.unsorted[usize::from(index)];
        }
    }

    fn add_element(&mut self, text: &[u8]) {
        let (kind, list): (_, &[u8]) = match text {
            b"#" => (Kind::Number, b""),
            b"!#" => (Kind::NoNumber, b""),
            b"~" => (Kind::Gap(3), b""),
            b".." => (Kind::Gap(12), b""),
            [b'!', list @ ..] => (Kind::NoneOf, list),
            [list @ .., b'?'] => (Kind::Optional, list),
            list => (Kind::OneOf, list),
        };
        let first_choice = self.used.choices as u16;
        let mut bits = 0;
        for word in list
            .split(|&byte| byte == b'|')
            .filter(|word| !word.is_empty())
        {
            let stem = word.strip_suffix(b"*");
            let key = key_of(stem.unwrap_or(word));
            let open_bytes = stem.map_or(0, |stem| size_of::<Key>().saturating_sub(stem.len()));
            self.choices[self.used.choices] = key;
            self.open_bits[self.used.choices] = 8 * open_bytes as u8;
            self.used.choices += 1;
            bits |= stem.map_or(bit(hash(key)), |_| ANY_WORD);
        }
        let choices = [first_choice, self.used.choices as u16];
        self.elements[self.used.elements] = Element {
            kind,
            choices,
            bits,
        };
        self.used.elements += 1;
    }
}

/// The [`bit`]s of the words with which a match of these elements may start.
pub(super) fn first_bits(elements: &[Element]) -> u64 {
    match elements {
        [first, ..] if first.kind == Kind::OneOf => first.bits,
        [first, rest @ ..] if first.kind == Kind::Optional => first.bits | first_bits(rest),
        _ => ANY_WORD,
    }
}
