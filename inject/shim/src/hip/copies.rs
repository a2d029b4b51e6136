//! The structures in which HIP describes a copy, and what each copy writes.

use std::ffi::c_int;

use crate::gpu::{Destination, Handle, Rows, Target};

/// A `hipExtent`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Extent {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

/// A `hipPitchedPtr`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct PitchedPointer {
    start: Handle,
    pitch: usize,
    width: usize,
    height: usize,
}

impl PitchedPointer {
    pub fn rows(self, extent: Extent) -> Rows {
        Rows::many(self.start, self.pitch, extent.width, extent.height)
            .stacked(self.height, extent.depth)
    }
}

#[repr(C)]
struct Side {
    array: Handle,
    corner: [usize; 3],
    memory: PitchedPointer,
}

/// A `hipMemcpy3DParms`.
#[repr(C)]
pub(super) struct Copy3d {
    from: Side,
    to: Side,
    extent: Extent,
    kind: c_int,
}

/// Where a copy of this `hipMemcpyKind` goes.
pub(super) fn destination(kind: c_int) -> Destination {
    const DEVICE_TO_HOST: c_int = 2;
    const DEFAULT: c_int = 4;
    match kind {
        DEVICE_TO_HOST => Destination::Host,
        DEFAULT => Destination::Unified,
        _ => Destination::Device,
    }
}

/// What a three-dimensional copy writes. `copy` must be null or valid.
pub(super) unsafe fn written(copy: *const Copy3d) -> Option<Target> {
    // SAFETY: as the caller promises.
    let Copy3d {
        from,
        to,
        extent,
        kind,
    } = unsafe { copy.as_ref() }?;
    let rows = to.memory.rows(*extent).moved(to.corner);
    // With an array on either side the extent counts its elements, whose size is not here.
    Some(match (from.array, to.array) {
        (0, 0) => (rows, destination(*kind)),
        _ => (rows, Destination::Device),
    })
}
