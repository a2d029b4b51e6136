//! Splits a statement into words, and a name into its parts.

use std::ops::Range;

use smallvec::SmallVec;

/// The first 16 bytes of a word in small letters, so that comparing words is comparing numbers.
pub(super) type Key = u128;

pub(super) const fn key(word: &str) -> Key {
    key_of(word.as_bytes())
}

pub(super) const fn key_of(word: &[u8]) -> Key {
    let mut bytes = [0; size_of::<Key>()];
    let mut i = 0;
    while i < word.len() && i < bytes.len() {
        bytes[i] = word[i] | 0x20;
        i += 1;
    }
    Key::from_le_bytes(bytes)
}

pub(super) fn hash(key: Key) -> u16 {
    ((key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16
}

/// The keys of some words, as a constant.
macro_rules! keys {
    ($($word:literal),* $(,)?) => { const { &[$($crate::line::words::key($word)),*] } };
}
pub(super) use keys;

/// A run of letters, digits and underscores.
#[derive(Clone, Copy)]
pub(super) struct Word {
    pub key: Key,
    /// Its hash, by which phrases are looked up.
    pub hash: u16,
    /// Whether it has an underscore or a capital after its first byte, or is too long to tell.
    pub may_be_name: bool,
    pub start: usize,
    pub end: usize,
}

/// The words of a statement or the parts of a name. Those of any usual message fit on the stack.
pub(super) type Words = SmallVec<[Word; 64]>;

/// With no memory for more words, the statement is read as far as it goes.
#[inline]
fn push(words: &mut Words, word: Word) {
    if words.len() < words.inline_size() || words.try_reserve(1).is_ok() {
        words.push(word);
    }
}

impl Word {
    fn new(text: &[u8], span: Range<usize>) -> Self {
        // One wide load is much quicker than a loop over the bytes.
        /// For each length, the bits of so many bytes.
        static MASKS: [Key; size_of::<Key>() + 1] = {
            let (mut masks, mut length) = ([0; _], 1);
            while length < masks.len() {
                masks[length] = masks[length - 1] << 8 | 0xff;
                length += 1;
            }
            masks
        };
        let mask = MASKS[span.len().min(size_of::<Key>())];
        let bytes = match (text[span.start..].first_chunk(), text.last_chunk()) {
            (Some(&wide), _) => Key::from_le_bytes(wide),
            (_, Some(&last)) => {
                Key::from_le_bytes(last) >> (8 * (span.start + last.len() - text.len()))
            }
            _ => (text[span.start..].iter().rev()).fold(0, |all, &byte| all << 8 | Key::from(byte)),
        } & mask;
        let key = bytes | Key::from_le_bytes([0x20; 16]) & mask;
        Self {
            key,
            hash: hash(key),
            may_be_name: (key ^ bytes) & !0xff != 0 || span.len() > size_of::<Key>(),
            start: span.start,
            end: span.end,
        }
    }

    pub fn is(&self, keys: &[Key]) -> bool {
        keys.contains(&self.key)
    }

    pub fn is_numeric(&self) -> bool {
        (self.key as u8).is_ascii_digit()
    }
}

pub(crate) const fn is_word_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0u8;
        while byte < 0x80 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    (&TABLE)[byte as usize]
}

/// A statement and its words.
#[derive(Clone, Copy)]
pub(super) struct Statement<'t, 'w> {
    pub text: &'t [u8],
    pub words: &'w [Word],
}

impl<'t, 'w> Statement<'t, 'w> {
    pub fn split(text: &'t [u8], words: &'w mut Words) -> Self {
        words.clear();
        // A bit for each byte at which a word starts or ends saves a branch on every byte.
        let mut start = None;
        // The last block is never full, so it also shows where the last word ends.
        for block in (0..=text.len()).step_by(64) {
            let bytes = &text[block..text.len().min(block + 64)];
            let inside = bytes
                .iter()
                .rev()
                .fold(0u64, |bits, &b| bits * 2 + u64::from(is_word_byte(b)));
            let mut edges = inside ^ (inside << 1 | u64::from(start.is_some()));
            while edges != 0 {
                let at = block + edges.trailing_zeros() as usize;
                edges &= edges - 1;
                match start.take() {
                    None => start = Some(at),
                    Some(start) => push_word(text, start..at, words),
                }
            }
        }
        Self { text, words }
    }

    pub fn word(&self, at: usize) -> &'t [u8] {
        self.span(at..at + 1)
    }

    /// The text of some words, with what stands between them.
    pub fn span(&self, words: Range<usize>) -> &'t [u8] {
        &self.text[self.words[words.start].start..self.words[words.end - 1].end]
    }

    /// All the text before a word.
    pub fn before(&self, at: usize) -> &'t [u8] {
        &self.text[..self.words[at].start]
    }

    /// The signs between a word and the next.
    pub fn gap_after(&self, at: usize) -> &'t [u8] {
        let end = self
            .words
            .get(at + 1)
            .map_or(self.text.len(), |next| next.start);
        &self.text[self.words[at].end..end]
    }

    pub fn is(&self, at: usize, keys: &[Key]) -> bool {
        self.words.get(at).is_some_and(|word| word.is(keys))
    }

    pub fn follows(&self, at: usize, keys: &[Key]) -> bool {
        at > 0 && self.is(at - 1, keys)
    }

    pub fn has(&self, keys: &[Key]) -> bool {
        self.words.iter().any(|word| word.is(keys))
    }

    pub fn opens_clause(&self, at: usize) -> bool {
        matches!(self.before(at), [.., b',' | b';' | b'.' | b'-', b' '])
    }

    /// Whether a word is part of a path, a file's name or a command-line option.
    pub fn is_in_path(&self, at: usize) -> bool {
        let suffixes = keys![
            "py", "c", "cc", "cpp", "cu", "h", "hpp", "rs", "go", "js", "log", "txt", "o"
        ];
        let has_dot = self.text.get(self.words[at].end) == Some(&b'.');
        matches!(
            self.before(at),
            [.., b'/' | b'\\'] | [b'-', b'-'] | [.., b' ', b'-', b'-']
        ) || has_dot && self.gap_after(at).len() == 1 && self.is(at + 1, suffixes)
    }
}

#[inline(always)]
fn push_word(text: &[u8], mut span: Range<usize>, words: &mut Words) {
    // A colour code that lost its escape byte, as in a pasted log, sticks to the next word.
    if text[span.start].is_ascii_digit() && matches!(text[..span.start], [.., b'[' | b';']) {
        let digits = text[span.clone()]
            .iter()
            .take_while(|b| b.is_ascii_digit())
            .count();
        if text.get(span.start + digits) == Some(&b'm') {
            span.start += digits + 1;
        }
    }
    if !span.is_empty() {
        push(words, Word::new(text, span));
    }
}

/// Splits a name at underscores and at changes of case: `GPUOutOf_memory` has four parts.
pub(super) fn parts(name: &[u8], parts: &mut Words) {
    parts.clear();
    let mut start = 0;
    for at in 0..=name.len() {
        let ends = name.get(at).is_none_or(|&byte| byte == b'_');
        let begins = !ends
            && at > start
            && name[at].is_ascii_uppercase()
            && (!name[at - 1].is_ascii_uppercase()
                || name.get(at + 1).is_some_and(u8::is_ascii_lowercase));
        if ends || begins {
            if at > start {
                push(parts, Word::new(name, start..at));
            }
            start = at + usize::from(ends);
        }
    }
}
