//! The quick search for needles, which sets the speed of a scan.
//!
//! Each position costs one multiplication and one look-up in a table of hashed four-byte starts,
//! with no step that waits for the one before. That beats an automaton several times over.

use std::ops::Range;

use super::needles::NEEDLES;
use crate::buckets::Buckets;
use crate::in_place::filled_in_place;
use crate::packed::{Packed, pack};

/// 32 KiB, to stay in the first-level cache.
const TABLE_BITS: u32 = 18;
/// Positions that share one branch.
const BLOCK: usize = u32::BITS as usize;
/// Makes letters small. It also folds a few signs together, which costs only a false alarm.
const FOLD: u8 = 0x20;

static PACKED: Packed = pack!(NEEDLES);

/// Whether a needle may begin with four bytes of each [`slot`].
fn starts_table() -> &'static [bool; 1 << TABLE_BITS] {
    filled_in_place!([bool; 1 << TABLE_BITS], [false; _], |table| {
        for needle in (0..const { NEEDLES.len() }).map(|index| PACKED.bytes(index)) {
            for fourth in needle.get(3).map_or(b'a'..=b'z', |&byte| byte..=byte) {
                table[slot([needle[0], needle[1], needle[2], fourth])] = true;
            }
        }
    })
}

/// The needles, by their first three bytes.
static BY_START: Buckets<256, { NEEDLES.len() }> = {
    let (mut hashes, mut index) = ([0; _], 0);
    while index < NEEDLES.len() {
        let needle = NEEDLES[index].as_bytes();
        hashes[index] = slot([needle[0], needle[1], needle[2], 0]) as u16;
        index += 1;
    }
    Buckets::new(&hashes)
};

#[inline(always)]
const fn slot(start: [u8; 4]) -> usize {
    let folded = u32::from_le_bytes(start) | u32::from_le_bytes([FOLD; 4]);
    (folded.wrapping_mul(0x9e37_79b1) >> (u32::BITS - TABLE_BITS)) as usize
}

fn begins_with_needle(text: &[u8]) -> bool {
    let &[a, b, c, ..] = text else { return false };
    let matches = |needle: &[u8]| {
        needle.len() <= text.len() && needle.iter().zip(text).all(|(n, t)| n | FOLD == t | FOLD)
    };
    let mut candidates = BY_START.get(slot([a, b, c, 0]));
    candidates.any(|index| matches(PACKED.bytes(index)))
}

/// The first position in `starts` where a needle begins.
pub(crate) fn find(text: &[u8], starts: Range<usize>) -> Option<usize> {
    let (starts_table, mut at) = (starts_table(), starts.start);
    while at + BLOCK <= starts.end
        && let Some(block) = text[at..].first_chunk::<{ BLOCK + 3 }>()
    {
        let mut hits = 0u32;
        for i in 0..BLOCK {
            let start = block[i..].first_chunk().copied().unwrap_or_default();
            hits = hits * 2 + u32::from(starts_table[slot(start)]);
        }

        while hits != 0 {
            let offset = hits.leading_zeros();
            let hit = at + offset as usize;
            if begins_with_needle(&text[hit..]) {
                return Some(hit);
            }
            hits ^= 1 << (u32::BITS - 1 - offset);
        }
        at += BLOCK;
    }
    (at..starts.end).find(|&at| begins_with_needle(&text[at..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_needle_is_found_at_every_offset() {
        for needle in NEEDLES {
            for (offset, next) in (0..=2 * BLOCK).zip((b'A'..=b'Z').cycle()) {
                let mut text = vec![b'#'; offset];
                text.extend(needle.to_ascii_uppercase().bytes());
                text.push(next);
                text.resize(text.len() + offset, b'#');
                assert_eq!(find(&text, 0..text.len()), Some(offset), "{needle:?}");
            }
        }
    }
}
