//! What a shell prints, in other languages than English, when a signal ends a command.

use super::needles::SIGNAL_NAMES;
use crate::packed::{Packed, pack};

static PACKED: Packed = pack!(SIGNAL_NAMES);

/// Whether the line is such a message. The signal's name stands at its start, after `zsh:`, or after a
/// process id. Only a note of a core dump or the command may follow.
pub(super) fn reports_a_signal(line: &[u8]) -> bool {
    let after_id = memchr::memchr_iter(b' ', line)
        .filter(|&at| at >= 2 && line[at - 2..at].iter().all(u8::is_ascii_digit))
        .map(|at| &line[at + 1..]);
    let start = line.strip_prefix(b"zsh:").unwrap_or(line).trim_ascii();
    after_id.chain([start]).any(|text| {
        !text.first().is_some_and(u8::is_ascii_lowercase)
            && (0..SIGNAL_NAMES.len()).any(|index| {
                text.strip_prefix(PACKED.bytes(index)).is_some_and(|rest| {
                    let ends = ["  ", " (", "（", " （"].map(str::as_bytes);
                    rest.is_empty() || ends.iter().any(|end| rest.starts_with(end))
                })
            })
    })
}
