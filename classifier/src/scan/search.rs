//! The quick search for needles, which sets the speed of a scan.
//!
//! Every second position costs one multiplication and one look-up in a table of hashed four-byte windows,
//! with no step that waits for the one before. That beats an automaton several times over.

use std::ops::Range;

use super::needles::NEEDLES;
use crate::buckets::Buckets;
use crate::in_place::filled_in_place;
use crate::packed::{Packed, pack};

/// A smaller table raises more false alarms, and a larger one has more pages than the processor keeps at hand.
const TABLE_BITS: u32 = 17;
/// Positions that share one branch. Their 21 windows give three bits each, which fill a `u64`.
const BLOCK: usize = 42;
/// Makes letters small. It also folds a few signs together, which costs only a false alarm.
const FOLD: u8 = 0x20;
/// The bits of a window's first byte that do not count, so that "any byte" takes few entries there.
const FIRST_FOLD: u8 = 0xf0;

/// Where a needle may begin: one byte before a window, with it, or one byte after its start.
const BEFORE: u8 = 1;
const AT: u8 = 2;
const AFTER: u8 = 4;

static PACKED: Packed = pack!(NEEDLES);

struct Tables {
    /// For each [`slot`], where a needle may begin near a window that has it.
    windows: [u8; 1 << TABLE_BITS],
    /// The needles, by their first three bytes. Most buckets are empty, which ends a false alarm at once.
    by_start: Buckets<8192, { NEEDLES.len() }>,
}

impl Tables {
    fn get() -> &'static Self {
        const EMPTY: Tables = Tables {
            windows: [0; _],
            by_start: Buckets::EMPTY,
        };
        filled_in_place!(Tables, EMPTY, Tables::fill)
    }

    /// A needle is entered twice, since it may begin at a position that is looked at or at one that is not.
    fn fill(&mut self) {
        let mut enter = |window, place| self.windows[slot(window)] |= place;
        let mut starts = [0; _];
        for (index, start) in starts.iter_mut().enumerate() {
            let needle = PACKED.bytes(index);
            let (a, b, c) = (needle[0], needle[1], needle[2]);
            *start = slot([0, a, b, c]) as u16;
            match needle[3..] {
                [] => (b'a'..=b'z')
                    .chain([b' '])
                    .for_each(|d| enter([a, b, c, d], AT)),
                [d, ..] => enter([a, b, c, d], AT),
            }
            match needle[3..] {
                [d, e, ..] => enter([b, c, d, e], BEFORE),
                _ => (0..=!FIRST_FOLD).for_each(|any| enter([any, a, b, c], AFTER)),
            }
        }
        self.by_start.fill(&starts);
    }

    #[inline]
    fn begins_with_needle(&self, text: &[u8]) -> bool {
        let &[a, b, c, ..] = text else { return false };
        let matches = |needle: &[u8]| {
            // Needles in one bucket start alike, and differ at their ends.
            let mut pairs = needle.iter().zip(text).rev();
            needle.len() <= text.len() && pairs.all(|(n, t)| n | FOLD == t | FOLD)
        };
        let mut candidates = self.by_start.get(slot([0, a, b, c]));
        candidates.any(|index| matches(PACKED.bytes(index)))
    }
}

#[inline(always)]
const fn slot(window: [u8; 4]) -> usize {
    let folded = u32::from_le_bytes(window) | u32::from_le_bytes([FIRST_FOLD, FOLD, FOLD, FOLD]);
    (folded.wrapping_mul(0x9e37_79b1) >> (u32::BITS - TABLE_BITS)) as usize
}

/// The first position in `starts` where a needle begins.
pub(crate) fn find(text: &[u8], starts: Range<usize>) -> Option<usize> {
    let (tables, mut at) = (Tables::get(), starts.start);
    let begins_with_needle = |at: usize| tables.begins_with_needle(&text[at..]);
    while at + BLOCK <= starts.end
        && let Some(block) = text[at..].first_chunk::<{ BLOCK + 2 }>()
    {
        // Each window gives three bits, which stand for three positions in a row.
        let mut alarms = 0u64;
        for i in (0..BLOCK / 2).rev() {
            let window = block[2 * i..].first_chunk().copied().unwrap_or_default();
            alarms = alarms * 8 + u64::from(tables.windows[slot(window)]);
        }
        while alarms != 0 {
            let bit = alarms.trailing_zeros() as usize;
            let start = (at + bit / 3 * 2 + bit % 3).checked_sub(1);
            if start.is_some_and(|it| it >= starts.start && begins_with_needle(it)) {
                return start;
            }
            alarms &= alarms - 1;
        }
        at += BLOCK;
    }
    (at.saturating_sub(1).max(starts.start)..starts.end).find(|&at| {
        let may_begin = |&window: &[u8; 4]| tables.windows[slot(window)] & AT != 0;
        text[at..].first_chunk().is_none_or(may_begin) && begins_with_needle(at)
    })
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
