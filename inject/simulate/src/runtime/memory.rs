//! Allocations and memory queries.

use super::{finish, giving_back, hooked, on_device, start};
use crate::abi::{Handle, In, Out, functions};
use crate::device::{self, Kind, Place};
use crate::driver::memory::{
    Properties, cuMemHostGetDevicePointer_v2, cuMemPoolDestroy, cuMemPoolTrimTo,
};
use crate::errors::{Result, check};

/// A `cudaPointerAttributes`, without the spare room that CUDA 13 adds.
#[repr(C)]
#[derive(Default)]
pub struct PointerAttributes {
    kind: i32,
    device: i32,
    on_device: usize,
    on_host: usize,
}

/// Unlike the driver, the runtime answers an empty request with a null pointer.
fn unless_empty(out: Out<usize>, bytes: usize, call: impl FnOnce(Out<usize>) -> Result) -> Result {
    on_device(|| if bytes == 0 { out.set(0) } else { call(out) })
}

pub fn allocate(out: Out<usize>, bytes: usize) -> Result {
    unless_empty(out, bytes, |out| hooked!(memory::cuMemAlloc_v2(out, bytes)))
}

fn pointer_attributes(address: usize) -> Result<PointerAttributes> {
    const UNREGISTERED: PointerAttributes = PointerAttributes {
        kind: 0,
        device: -2,
        on_device: 0,
        on_host: 0,
    };
    start()?;
    let block = device::with(|machine| Ok(machine.memory.block_at(address)))?;
    Ok(block.map_or(UNREGISTERED, |block| {
        let (kind, on_host) = match (block.kind, block.place) {
            (Kind::Managed, _) => (3, address),
            (_, Place::Device(_)) => (2, 0),
            (_, Place::Host) => (1, address),
        };
        PointerAttributes {
            kind,
            device: 0,
            on_device: address,
            on_host,
        }
    }))
}

functions! { finish;
    cudaMemGetInfo(free: Out<usize>, total: Out<usize>) => on_device(|| hooked!(memory::cuMemGetInfo_v2(free, total)));
    cudaMalloc(out: Out<usize>, bytes: usize) => allocate(out, bytes);
    cudaMallocManaged(out: Out<usize>, bytes: usize, flags: u32) => unless_empty(out, bytes, |out| hooked!(memory::cuMemAllocManaged(out, bytes, flags)));
    cudaMallocPitch(out: Out<usize>, pitch: Out<usize>, width: usize, height: usize) =>
        unless_empty(out, width.saturating_mul(height), |out| hooked!(memory::cuMemAllocPitch_v2(out, pitch, width, height, 4)));
    cudaMallocAsync(out: Out<usize>, bytes: usize, stream: Handle) => unless_empty(out, bytes, |out| hooked!(memory::cuMemAllocAsync(out, bytes, stream)));
    cudaMallocFromPoolAsync(out: Out<usize>, bytes: usize, pool: Handle, stream: Handle) =>
        unless_empty(out, bytes, |out| hooked!(memory::cuMemAllocFromPoolAsync(out, bytes, pool, stream)));
    cudaMallocHost(out: Out<usize>, bytes: usize) => unless_empty(out, bytes, |out| hooked!(memory::cuMemHostAlloc(out, bytes, 0)));
    cudaHostAlloc(out: Out<usize>, bytes: usize, flags: u32) => unless_empty(out, bytes, |out| hooked!(memory::cuMemHostAlloc(out, bytes, flags)));
    cudaHostRegister(start: usize, bytes: usize, flags: u32) => on_device(|| hooked!(memory::cuMemHostRegister_v2(start, bytes, flags)));

    cudaFree(start: usize) => giving_back(|| hooked!(memory::cuMemFree_v2(start)));
    cudaFreeAsync(start: usize, stream: Handle) => giving_back(|| hooked!(memory::cuMemFreeAsync(start, stream)));
    cudaFreeHost(start: usize) => giving_back(|| hooked!(memory::cuMemFreeHost(start)));
    cudaHostUnregister(start: usize) => giving_back(|| hooked!(memory::cuMemHostUnregister(start)));

    cudaPointerGetAttributes(out: Out<PointerAttributes>, address: usize) => out.set(pointer_attributes(address)?);
    cudaHostGetDevicePointer(out: Out<usize>, address: usize, flags: u32) => on_device(|| check(cuMemHostGetDevicePointer_v2(out, address, flags)));

    cudaDeviceGetDefaultMemPool | cudaDeviceGetMemPool(out: Out<Handle>, ordinal: i32) => start().and_then(|()| hooked!(memory::cuDeviceGetDefaultMemPool(out, ordinal)));
    cudaMemPoolCreate(out: Out<Handle>, properties: In<Properties>) => on_device(|| hooked!(memory::cuMemPoolCreate(out, properties)));
    cudaMemPoolDestroy(pool: Handle) => giving_back(|| check(cuMemPoolDestroy(pool)));
    cudaMemPoolSetAttribute | cudaMemPoolTrimTo(pool: Handle) => on_device(|| check(cuMemPoolTrimTo(pool)));
}
