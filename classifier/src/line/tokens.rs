//! The words that faultsweep itself puts into a failure, and the hints that one is missing.

use strum::IntoEnumIterator;

use super::{Finding, Rank};
use crate::class::INJECTED;
use crate::{Class, Level, Token};

/// The first token. `DB_POOL_EXHAUSTED` is another program's word.
pub(super) fn token(text: &[u8]) -> Option<Finding<'_>> {
    memchr::memchr_iter(b'P', text).find_map(|at| {
        let (before, rest) = text.split_at(at);
        let token = Token::iter().find(|token| rest.starts_with(token.as_str().as_bytes()))?;
        let (text, after) = rest.split_at(token.as_str().len());
        let longer =
            matches!(before, [.., b'A'..=b'Z', b'_']) || matches!(after, [b'_', b'A'..=b'Z', ..]);
        let (class, level, rank) = (token.class(), Level::Token, Rank::Token);
        (!longer).then_some(Finding {
            class,
            level,
            rank,
            text,
            explains: true,
        })
    })
}

/// The code word in the text of [`Class::injected_at`]. The point's name is the user's, and must not count.
pub(super) fn injected(text: &[u8]) -> Option<Finding<'_>> {
    // Its `j` is the rarest of its letters.
    let opening = memchr::memchr_iter(b'j', text)
        .filter_map(|at| at.checked_sub("in".len()))
        .find(|&at| text[at..].starts_with(INJECTED.as_bytes()))?;
    memchr::memrchr_iter(b'(', text)
        .take_while(|&at| at > opening)
        .find_map(|at| {
            let word = text[at + 1..].split(|&byte| byte == b')').next()?;
            let class = Class::iter()
                .find(|&class| class != Class::None && class.code_name().as_bytes() == word)?;
            let rank = if class == Class::Failed {
                Rank::Causeless
            } else {
                Rank::Code
            };
            Some(Finding {
                class,
                level: Level::Code,
                rank,
                text: word,
                explains: true,
            })
        })
}

/// The first word that suggests a failure of memory. A thread pool or connection pool is none.
pub(crate) fn hint(text: &[u8]) -> Option<&'static str> {
    text.split(|byte| !byte.is_ascii_alphabetic())
        .find_map(|word| {
            let holds = |hint: &&str| {
                word.windows(hint.len())
                    .any(|part| part.eq_ignore_ascii_case(hint.as_bytes()))
            };
            let is_pool = word
                .get(..4)
                .is_some_and(|start| start.eq_ignore_ascii_case(b"pool"));
            ["memory", "alloc"]
                .into_iter()
                .find(holds)
                .or(is_pool.then_some("pool"))
        })
}
