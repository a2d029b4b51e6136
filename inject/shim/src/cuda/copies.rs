//! The structures in which CUDA describes a copy, and what each copy writes.

use std::ffi::{c_int, c_uint};

use crate::gpu::{Destination, Handle, Rows, Target};

/// A structure that describes one copy.
pub(super) trait CopyDescriptor {
    fn target(&self) -> Target;
}

/// What the `count` copies at `first` write. They are read only as the result is.
///
/// # Safety
///
/// `first` must be null, or point to that many until then.
pub(super) unsafe fn written<T: CopyDescriptor>(
    first: *const T,
    count: usize,
) -> impl Iterator<Item = Target> {
    let count = if first.is_null() { 0 } else { count };
    // SAFETY: as the caller promises.
    (0..count).map(move |at| unsafe { &*first.add(at) }.target())
}

/// A `CUmemorytype`, and the address for each.
#[repr(C)]
struct Memory {
    kind: c_int,
    host: Handle,
    device: Handle,
    array: Handle,
}

impl Memory {
    fn start(&self) -> (Handle, Destination) {
        const HOST: c_int = 1;
        const UNIFIED: c_int = 4;
        match self.kind {
            HOST => (self.host, Destination::Host),
            UNIFIED => (self.device, Destination::Unified),
            _ => (0, Destination::Device),
        }
    }
}

#[repr(C)]
struct Side2d {
    x: usize,
    y: usize,
    memory: Memory,
    pitch: usize,
}

/// A `CUDA_MEMCPY2D`.
#[repr(C)]
pub(super) struct Copy2d {
    from: Side2d,
    to: Side2d,
    width: usize,
    height: usize,
}

impl CopyDescriptor for Copy2d {
    fn target(&self) -> Target {
        let (start, destination) = self.to.memory.start();
        let rows = Rows::many(start, self.to.pitch, self.width, self.height);
        (rows.moved([self.to.x, self.to.y, 0]), destination)
    }
}

#[repr(C)]
struct Side3d {
    corner: [usize; 3],
    level: usize,
    memory: Memory,
    context: Handle,
    pitch: usize,
    height: usize,
}

/// A `CUDA_MEMCPY3D` or a `CUDA_MEMCPY3D_PEER`.
#[repr(C)]
pub(super) struct Copy3d {
    from: Side3d,
    to: Side3d,
    extent: [usize; 3],
}

impl CopyDescriptor for Copy3d {
    fn target(&self) -> Target {
        let (to, [width, height, depth]) = (&self.to, self.extent);
        let (start, destination) = to.memory.start();
        let rows = Rows::many(start, to.pitch, width, height).stacked(to.height, depth);
        (rows.moved(to.corner), destination)
    }
}

/// A `CUmemcpy3DOperand`, as it is for a pointer. An array's has the same size.
#[repr(C)]
struct Operand {
    kind: c_int,
    start: Handle,
    /// This and `height` are 0 where rows and layers have no gaps.
    pitch: usize,
    height: usize,
    hint: [c_int; 2],
}

/// A `CUDA_MEMCPY3D_BATCH_OP`.
#[repr(C)]
pub(super) struct Operation {
    from: Operand,
    to: Operand,
    extent: [usize; 3],
    order_and_flags: [c_uint; 2],
}

impl CopyDescriptor for Operation {
    fn target(&self) -> Target {
        const POINTER: c_int = 1;
        let (to, [width, height, depth]) = (&self.to, self.extent);
        let rows = Rows::many(to.start, to.pitch.max(width), width, height)
            .stacked(to.height.max(height), depth);
        // With an array on either side the figures count its elements, whose size is not here.
        match (self.from.kind, to.kind) {
            (POINTER, POINTER) => (rows, Destination::Unified),
            _ => (rows, Destination::Device),
        }
    }
}
