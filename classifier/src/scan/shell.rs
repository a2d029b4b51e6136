//! What a shell prints when a signal ends a command, where no phrase covers it.

use super::needles::SIGNAL_NAMES;
use crate::packed::{Packed, pack};

static PACKED: Packed = pack!(SIGNAL_NAMES);

/// As needles, these would raise an alarm at common English words. A part of each is a needle instead.
const OTHER_NAMES: [&str; 2] = ["Processus arrêté", "Terminated"];

/// In bytes, with room for what ends it.
const LONGEST_NAME: usize = 64;

/// Whether the line is such a message. The signal's name stands at its start, after `zsh:`, or after a
/// process id, and a note of a core dump stands in brackets.
pub(super) fn reports_a_signal(line: &[u8]) -> bool {
    let follows_sign = |&at: &usize| match line[..at] {
        [.., b'0'..=b'9', b'0'..=b'9', b' '] | [.., b'('] => true,
        _ => line[..at].ends_with("（".as_bytes()),
    };
    let mut starts = (1..line.len()).filter(follows_sign);
    is_known(line.strip_prefix(b"zsh:").unwrap_or(line).trim_ascii())
        || starts.any(|at| is_known(line[at..].trim_ascii_end()))
}

/// Whether `text` starts with a known name, which a bracket, a gap or the line's end must follow.
fn is_known(text: &[u8]) -> bool {
    // Most lines start with a word in small ASCII letters, and so with no name.
    if text
        .first_chunk::<2>()
        .is_none_or(|start| start.iter().all(u8::is_ascii_lowercase))
    {
        return false;
    }
    let text = &text[..text.len().min(LONGEST_NAME)];
    let ends = |&at: &usize| {
        let rest = &text[at..];
        matches!(rest, [b' ', b' ' | b'(', ..] | [b')', ..])
            || ["（", "）"]
                .iter()
                .any(|sign| rest.starts_with(sign.as_bytes()))
    };
    let name = text[..(0..text.len()).find(ends).unwrap_or(text.len())].trim_ascii_end();
    OTHER_NAMES.iter().any(|other| other.as_bytes() == name)
        || (0..SIGNAL_NAMES.len()).any(|index| PACKED.bytes(index) == name)
}
