//! Copies and fills.

use crate::abi::{Handle, In, functions};
use crate::device::{Job, Region, in_context};
use crate::errors::{INVALID_VALUE, NOT_SUPPORTED, Result, status};
use crate::notes;

/// A `CUmemorytype`, and the address for each.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Address {
    pub kind: i32,
    pub host: usize,
    pub device: usize,
    pub array: Handle,
}

impl Address {
    pub const HOST: i32 = 1;
    pub const DEVICE: i32 = 2;
    pub const UNIFIED: i32 = 4;

    fn region(self, [x, y, z]: [usize; 3], pitch: usize, height: usize) -> Result<Region> {
        let start = match self.kind {
            Self::HOST => self.host,
            Self::DEVICE | Self::UNIFIED => self.device,
            _ => return Err(INVALID_VALUE),
        };
        let stride = pitch.wrapping_mul(height);
        let start = [x, y.wrapping_mul(pitch), z.wrapping_mul(stride)]
            .into_iter()
            .fold(start, usize::wrapping_add);
        Ok(Region {
            start,
            pitch,
            stride,
            on_device: self.kind == Self::DEVICE,
        })
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Side2d {
    pub corner: [usize; 2],
    pub address: Address,
    pub pitch: usize,
}

/// A `CUDA_MEMCPY2D`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Copy2d {
    pub from: Side2d,
    pub to: Side2d,
    pub width: usize,
    pub height: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Side3d {
    pub corner: [usize; 3],
    pub level: usize,
    pub address: Address,
    pub context: Handle,
    pub pitch: usize,
    pub height: usize,
}

/// A `CUDA_MEMCPY3D` or a `CUDA_MEMCPY3D_PEER`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Copy3d {
    pub from: Side3d,
    pub to: Side3d,
    pub extent: [usize; 3],
}

/// A `CUmemcpy3DOperand`, as it is for a pointer.
#[repr(C)]
#[derive(Clone, Copy)]
struct Operand {
    kind: i32,
    start: usize,
    /// This and `height` are 0 where rows and layers have no gaps.
    pitch: usize,
    height: usize,
    hint: [i32; 2],
}

/// A `CUDA_MEMCPY3D_BATCH_OP`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Operation {
    from: Operand,
    to: Operand,
    extent: [usize; 3],
    order_and_flags: [u32; 2],
}

/// With no stream, the call waits for the copy.
fn copy(to: Region, from: Region, extent: [usize; 3], stream: Option<Handle>) -> Result {
    let is_result = in_context(|machine, _| {
        machine.submit(Job::Copy { to, from, extent }, stream.unwrap_or(0))?;
        if stream.is_none() {
            machine.wait(Some(0))?;
        }
        Ok(machine.is_copy_to_host(to, from))
    })?;
    if is_result {
        notes::copy_to_host();
    }
    Ok(())
}

fn copy_row(to: Region, from: Region, bytes: usize, stream: Option<Handle>) -> Result {
    copy(to, from, [bytes, 1, 1], stream)
}

fn copy_2d(
    Copy2d {
        from,
        to,
        width,
        height,
    }: Copy2d,
    stream: Option<Handle>,
) -> Result {
    let region = |side: Side2d| {
        side.address
            .region([side.corner[0], side.corner[1], 0], side.pitch, 0)
    };
    copy(region(to)?, region(from)?, [width, height, 1], stream)
}

fn copy_3d(Copy3d { from, to, extent }: Copy3d, stream: Option<Handle>) -> Result {
    let region = |side: Side3d| side.address.region(side.corner, side.pitch, side.height);
    copy(region(to)?, region(from)?, extent, stream)
}

fn copy_operation(
    Operation {
        from, to, extent, ..
    }: Operation,
    stream: Handle,
) -> Result {
    const POINTER: i32 = 1;
    if from.kind != POINTER || to.kind != POINTER {
        notes::unsupported("cuMemcpy3DBatchAsync (with an array)");
        return Err(NOT_SUPPORTED);
    }
    let region = |side: Operand| {
        let pitch = side.pitch.max(extent[0]);
        Region {
            pitch,
            stride: pitch.saturating_mul(side.height.max(extent[1])),
            ..Region::anywhere(side.start)
        }
    };
    copy(region(to), region(from), extent, Some(stream))
}

/// Fills `height` rows with `count` copies each of `value`.
fn fill(
    start: usize,
    pitch: usize,
    value: &[u8],
    [count, height]: [usize; 2],
    stream: Handle,
) -> Result {
    let (to, pattern) = (
        Region {
            pitch,
            ..Region::on_device(start)
        },
        std::array::from_fn(|at| value[at % value.len()]),
    );
    let extent = [count.saturating_mul(value.len()), height, 1];
    in_context(|machine, _| {
        machine.submit(
            Job::Fill {
                to,
                pattern,
                extent,
            },
            stream,
        )
    })
}

functions! { status;
    cuMemcpy(to: usize, from: usize, bytes: usize) => copy_row(Region::anywhere(to), Region::anywhere(from), bytes, None);
    cuMemcpyHtoD_v2(to: usize, from: usize, bytes: usize) => copy_row(Region::on_device(to), Region::anywhere(from), bytes, None);
    cuMemcpyDtoH_v2(to: usize, from: usize, bytes: usize) => copy_row(Region::anywhere(to), Region::on_device(from), bytes, None);
    cuMemcpyDtoD_v2(to: usize, from: usize, bytes: usize) => copy_row(Region::on_device(to), Region::on_device(from), bytes, Some(0));
    cuMemcpyAsync(to: usize, from: usize, bytes: usize, stream: Handle) => copy_row(Region::anywhere(to), Region::anywhere(from), bytes, Some(stream));
    cuMemcpyHtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: Handle) => copy_row(Region::on_device(to), Region::anywhere(from), bytes, Some(stream));
    cuMemcpyDtoHAsync_v2(to: usize, from: usize, bytes: usize, stream: Handle) => copy_row(Region::anywhere(to), Region::on_device(from), bytes, Some(stream));
    cuMemcpyDtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: Handle) => copy_row(Region::on_device(to), Region::on_device(from), bytes, Some(stream));
    cuMemcpy2D_v2 | cuMemcpy2DUnaligned_v2(shape: In<Copy2d>) => copy_2d(shape.get()?, None);
    cuMemcpy2DAsync_v2(shape: In<Copy2d>, stream: Handle) => copy_2d(shape.get()?, Some(stream));
    cuMemcpy3D_v2(shape: In<Copy3d>) => copy_3d(shape.get()?, None);
    cuMemcpy3DAsync_v2(shape: In<Copy3d>, stream: Handle) => copy_3d(shape.get()?, Some(stream));
    cuMemcpyBatchAsync_v2(to: In<usize>, from: In<usize>, sizes: In<usize>, count: usize, _attributes: Handle, _firsts: Handle, _kinds: usize, stream: Handle) =>
        (0..count).try_for_each(|at| copy_row(Region::anywhere(to.at(at)?), Region::anywhere(from.at(at)?), sizes.at(at)?, Some(stream)));
    cuMemcpy3DBatchAsync_v2(count: usize, operations: In<Operation>, _flags: u64, stream: Handle) => (0..count).try_for_each(|at| copy_operation(operations.at(at)?, stream));

    cuMemsetD8_v2(to: usize, value: u8, count: usize) => fill(to, 0, &[value], [count, 1], 0);
    cuMemsetD16_v2(to: usize, value: u16, count: usize) => fill(to, 0, &value.to_ne_bytes(), [count, 1], 0);
    cuMemsetD32_v2(to: usize, value: u32, count: usize) => fill(to, 0, &value.to_ne_bytes(), [count, 1], 0);
    cuMemsetD2D8_v2(to: usize, pitch: usize, value: u8, width: usize, height: usize) => fill(to, pitch, &[value], [width, height], 0);
    cuMemsetD8Async(to: usize, value: u8, count: usize, stream: Handle) => fill(to, 0, &[value], [count, 1], stream);
    cuMemsetD16Async(to: usize, value: u16, count: usize, stream: Handle) => fill(to, 0, &value.to_ne_bytes(), [count, 1], stream);
    cuMemsetD32Async(to: usize, value: u32, count: usize, stream: Handle) => fill(to, 0, &value.to_ne_bytes(), [count, 1], stream);
    cuMemsetD2D8Async(to: usize, pitch: usize, value: u8, width: usize, height: usize, stream: Handle) => fill(to, pitch, &[value], [width, height], stream);
}
