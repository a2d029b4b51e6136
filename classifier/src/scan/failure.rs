//! Classifies the text of a known failure. This runs when memory has run out, so it needs none.

use std::fmt;

use super::{OVERLAP, Scanner};
use crate::{Class, Classification, line};

/// So little is added at a time that the scanner's text stays on the stack.
const PIECE: usize = 512;

/// Classifies the messages of a known failure, so never gives [`Class::None`].
///
/// A text with a hint and no evidence earns one `tracing` warning. It allocates only to read a line
/// of more than 64 words that has no token, and if that fails it reads the line's start.
///
/// ```
/// use faultsweep_classifier::{Class, Status, classify};
///
/// let found = classify("refused: the arena is 12 bytes short (POOL_EXHAUSTED)");
/// assert_eq!(found.status(), Status::AllocFailed);
///
/// let found = classify("refused: the pool is 12 bytes short");
/// assert_eq!((found.class(), found.hint()), (Class::Failed, Some("pool")));
/// ```
pub fn classify(text: &str) -> Classification {
    classify_bytes(text.as_bytes())
}

/// [`classify`], for text that may not be UTF-8, such as a C string.
///
/// ```
/// use faultsweep_classifier::{Class, classify_bytes};
///
/// assert_eq!(classify_bytes(b"caf\xe9: std::bad_alloc").class(), Class::OutOfMemory);
/// ```
pub fn classify_bytes(text: &[u8]) -> Classification {
    let mut failure = FailureText::default();
    failure.push(text);
    failure.classify()
}

/// The text of a failure, which is read as it is written.
#[derive(Default)]
pub(crate) struct FailureText {
    scanner: Scanner,
    /// The first hint in the text that the scanner has let go of.
    hint: Option<&'static str>,
}

impl FailureText {
    pub fn push(&mut self, bytes: &[u8]) {
        let scanner = &mut self.scanner;
        for piece in bytes.chunks(PIECE) {
            scanner.cleaner.push(piece, &mut scanner.text);
            // The overlap holds the rest of a word that is cut here.
            scanner.advance(|text, leaving| {
                self.hint = self.hint.or_else(|| line::hint(&text[..leaving + OVERLAP]));
            });
        }
    }

    pub fn classify(&mut self) -> Classification {
        let timeline = self.scanner.finish();
        let in_failing_line = timeline.hint();
        let found = timeline.known_failure();
        if found.evidence_line().is_some() {
            return found;
        }
        let hint = (in_failing_line.or(self.hint)).or_else(|| line::hint(&self.scanner.text));
        if let Some(hint) = hint {
            tracing::warn!(
                target: "faultsweep_classifier::scan",
                hint,
                "this failure speaks of memory but has no token or code, so its status is Failed; \
                 if it is a pool's refusal, it lacks its token ({})",
                crate::Token::PoolExhausted,
            );
        }
        Classification::new(Class::Failed, None, hint)
    }
}

impl fmt::Write for FailureText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}
