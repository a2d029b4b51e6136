//! A hash table of a fixed size, so that no call has to allocate one.

use std::ops::Range;

/// The numbers below `ITEMS`, sorted into `BUCKETS` buckets by a hash of each.
pub(crate) struct Buckets<const BUCKETS: usize, const ITEMS: usize> {
    items: [u16; ITEMS],
    /// Where each bucket starts in `items`.
    starts: [u16; BUCKETS],
}

impl<const BUCKETS: usize, const ITEMS: usize> Buckets<BUCKETS, ITEMS> {
    /// All zeros, to be [filled](Self::fill).
    pub const EMPTY: Self = Self {
        items: [0; _],
        starts: [0; _],
    };

    pub const fn new(hashes: &[u16; ITEMS]) -> Self {
        let mut buckets = Self::EMPTY;
        buckets.fill(hashes);
        buckets
    }

    /// The items of one bucket keep their order.
    pub const fn fill(&mut self, hashes: &[u16; ITEMS]) {
        const { assert!(ITEMS <= u16::MAX as usize && BUCKETS.is_power_of_two()) };
        let (mut item, mut bucket) = (0, 1);
        while item < ITEMS {
            self.starts[hashes[item] as usize % BUCKETS] += 1;
            item += 1;
        }
        while bucket < BUCKETS {
            self.starts[bucket] += self.starts[bucket - 1];
            bucket += 1;
        }
        // Each bucket is filled from its end, which leaves its start.
        while item > 0 {
            item -= 1;
            let start = &mut self.starts[hashes[item] as usize % BUCKETS];
            *start -= 1;
            self.items[*start as usize] = item as u16;
        }
    }

    /// The items that may have this hash.
    #[inline]
    pub fn get(&self, hash: usize) -> impl Iterator<Item = usize> {
        self.items[self.places(hash)]
            .iter()
            .map(|&item| item.into())
    }

    /// Where those items stand among [`all`](Self::all).
    #[inline]
    pub fn places(&self, hash: usize) -> Range<usize> {
        let bucket = hash % BUCKETS;
        let end = self.starts.get(bucket + 1).map_or(ITEMS, |&end| end.into());
        self.starts[bucket].into()..end
    }

    /// Every item, bucket by bucket.
    #[inline]
    pub fn all(&self) -> &[u16; ITEMS] {
        &self.items
    }
}
