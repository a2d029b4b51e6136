//! The memory that a copy writes, in one, two or three dimensions.

use super::Handle;
use super::resources::{Block, Resources};

/// Where a copy's arguments say that it goes.
#[derive(Clone, Copy)]
pub(crate) enum Destination {
    Host,
    Device,
    /// Only the address tells.
    Unified,
}

pub(crate) type Target = (Rows, Destination);

/// Layers of rows of bytes. The arithmetic never overflows, since the figures are the program's.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Rows {
    pub start: Handle,
    width: usize,
    count: usize,
    pitch: usize,
    layers: usize,
    /// The bytes from one layer to the next.
    stride: usize,
}

impl Rows {
    pub fn one(start: Handle, width: usize) -> Self {
        Self::many(start, width, width, 1)
    }

    pub fn many(start: Handle, pitch: usize, width: usize, count: usize) -> Self {
        Self {
            start,
            width,
            count,
            pitch,
            layers: 1,
            stride: 0,
        }
    }

    /// The same rows in each of `layers` layers, which are `height` rows apart.
    pub fn stacked(self, height: usize, layers: usize) -> Self {
        Self {
            layers,
            stride: self.pitch.saturating_mul(height),
            ..self
        }
    }

    /// The same shape, so many bytes, rows and layers further on.
    pub fn moved(self, [x, y, z]: [usize; 3]) -> Self {
        let offsets = [x, y.wrapping_mul(self.pitch), z.wrapping_mul(self.stride)];
        Self {
            start: offsets.into_iter().fold(self.start, usize::wrapping_add),
            ..self
        }
    }

    pub fn bytes(self) -> usize {
        self.width
            .saturating_mul(self.count)
            .saturating_mul(self.layers)
    }

    /// Whether the rows lie in one live block of pinned or managed memory.
    pub(super) fn are_visible(self, resources: &Resources) -> bool {
        let last = |step: usize, count: usize| step.saturating_mul(count.saturating_sub(1));
        let span = last(self.stride, self.layers)
            .saturating_add(last(self.pitch, self.count))
            .saturating_add(self.width);
        resources
            .block_at(self.start, span)
            .is_some_and(Block::is_visible)
    }

    fn starts(self) -> impl Iterator<Item = *mut u8> {
        let layer = move |z| (0..self.count).map(move |y| self.moved([0, y, z]).start as *mut u8);
        (0..self.layers).flat_map(layer)
    }

    /// The bytes of `all`, one after another. They must be the host's memory.
    pub(super) unsafe fn read(all: &[Self]) -> Vec<u8> {
        let mut bytes = vec![0; all.iter().map(|rows| rows.bytes()).sum()];
        let mut end = bytes.as_mut_ptr();
        for rows in all {
            for row in rows.starts() {
                // SAFETY: as the caller promises, and `bytes` has room for every row. No reference
                // to a row is made, since the device may be writing to it.
                unsafe {
                    end.copy_from_nonoverlapping(row, rows.width);
                    end = end.add(rows.width);
                }
            }
        }
        bytes
    }

    /// The rows must be the host's memory, and `bytes` as many as they hold.
    pub(super) unsafe fn write(self, bytes: &[u8]) {
        for (row, bytes) in self.starts().zip(bytes.chunks_exact(self.width)) {
            // SAFETY: as the caller promises.
            unsafe { row.copy_from_nonoverlapping(bytes.as_ptr(), self.width) };
        }
    }
}

/// What a batch of copies writes, from its addresses and sizes. They are read only as the result is.
///
/// # Safety
///
/// Each array must be null, or have `count` elements until then.
pub(crate) unsafe fn batch(
    starts: *const Handle,
    sizes: *const usize,
    count: usize,
) -> impl Iterator<Item = Target> {
    let count = if starts.is_null() || sizes.is_null() {
        0
    } else {
        count
    };
    // SAFETY: as the caller promises.
    let rows = move |at| unsafe { Rows::one(*starts.add(at), *sizes.add(at)) };
    (0..count).map(move |at| (rows(at), Destination::Unified))
}
