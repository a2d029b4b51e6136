//! Users' names and labels inside the ledger's sentences.

use std::fmt::{self, Write};

use crate::Token;

const TOKENS: [Token; 3] = [
    Token::PoolExhausted,
    Token::PoolPolicyRefused,
    Token::PoolSealed,
];

/// Shows a name so that it can neither end the line nor pass for a token.
pub(crate) struct Escaped<'a>(pub(crate) &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("\"\"");
        }
        let has_token = TOKENS.iter().map(|token| token.as_str()).any(|token| {
            let mut parts = self.0.as_bytes().windows(token.len());
            parts.any(|part| part.eq_ignore_ascii_case(token.as_bytes()))
        });
        self.0.chars().try_for_each(|c| match c {
            '_' if has_token => f.write_char('-'),
            c if c.is_control() => write!(f, "{}", c.escape_default()),
            c => f.write_char(c),
        })
    }
}

/// A count with its noun: "1 byte", "2 bytes".
pub(crate) struct Count(pub(crate) u64, pub(crate) &'static str);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(count, noun) = *self;
        write!(f, "{count} {noun}{}", if count == 1 { "" } else { "s" })
    }
}
