//! The driver's functions that are hooked. A test holds the signatures to `cudaTypedefs.h`.
//!
//! Once a function is here, so must each later signature of it be.

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::copies::{Copy2d, Copy3d, Operation, written};
use super::{API, DRIVER, LaunchConfig, is_active};
use crate::gpu::CallKind::{Poll, Queue, Wait};
use crate::gpu::Destination::Unified;
use crate::gpu::{Handle as H, Location, Rows, Source, batch, trampolines};
use crate::interpose::Trampoline;

type Out = *mut H;

/// The words before the location in `CUmemAllocationProp` and `CUmemPoolProps`.
const LOCATION: usize = 2;

#[rustfmt::skip]
pub(crate) static TRAMPOLINES: &[Trampoline] = trampolines! {
    follow cuGetProcAddress 11030 [cuGetProcAddress] (name: *const c_char, out: *mut *mut c_void, version: c_int, flags: u64) => cuda_look_up((name, out), (version, flags));
    follow cuGetProcAddress 12000 [cuGetProcAddress_v2] (name: *const c_char, out: *mut *mut c_void, version: c_int, flags: u64, found: H) => cuda_look_up((name, out), (version, flags));

    site cuInit 2000 [cuInit] (flags: c_uint) => start();
    site cuDevicePrimaryCtxRetain 7000 [cuDevicePrimaryCtxRetain] (out: H, device: c_int) => retain_primary(device);
    follow cuDevicePrimaryCtxRelease 7000 [cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2] (device: c_int) => end_primary(|| (!is_active(device)?).then_some(device as u32));
    follow cuDevicePrimaryCtxReset 7000 [cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2] (device: c_int) => end_primary(|| Some(device as u32));
    site cuCtxCreate 3020 [cuCtxCreate_v2] (out: Out, flags: c_uint, device: c_int) => create_context(out, device);
    site cuCtxCreate 11040 [cuCtxCreate_v3] (out: Out, affinity: H, count: c_int, flags: c_uint, device: c_int) => create_context(out, device);
    site cuCtxCreate 12050 [cuCtxCreate_v4] (out: Out, options: H, flags: c_uint, device: c_int) => create_context(out, device);
    follow cuCtxDestroy 4000 [cuCtxDestroy_v2] (context: H) => destroy_context(context);

    follow cuMemGetInfo 3020 [cuMemGetInfo_v2] (free: *mut usize, total: *mut usize) => memory_info((free, total));
    follow cuDeviceTotalMem 3020 [cuDeviceTotalMem_v2] (total: *mut usize, device: c_int) => total_memory(total, device);

    site cuMemAlloc 3020 [cuMemAlloc_v2] (out: Out, bytes: usize) => allocate((out, bytes), Source::Device);
    site cuMemAllocPitch 3020 [cuMemAllocPitch_v2] (out: Out, pitch: *mut usize, width: usize, height: usize, element: c_uint) => allocate_pitched((out, pitch), (width, height));
    site cuMemAllocManaged 6000 [cuMemAllocManaged] (out: Out, bytes: usize, flags: c_uint) => allocate((out, bytes), Source::Managed);
    site cuMemAllocAsync 11020 [cuMemAllocAsync cuMemAllocAsync_ptsz] (out: Out, bytes: usize, stream: H) => allocate((out, bytes), Source::Stream(stream));
    site cuMemAllocFromPoolAsync 11020 [cuMemAllocFromPoolAsync cuMemAllocFromPoolAsync_ptsz] (out: Out, bytes: usize, pool: H, stream: H) => allocate((out, bytes), Source::Pool(pool));
    site cuMemAllocHost 3020 [cuMemAllocHost_v2] (out: Out, bytes: usize) => allocate((out, bytes), Source::Host);
    site cuMemHostAlloc 2020 [cuMemHostAlloc] (out: Out, bytes: usize, flags: c_uint) => allocate((out, bytes), Source::Host);
    site cuMemHostRegister 4000 [cuMemHostRegister cuMemHostRegister_v2] (address: H, bytes: usize, flags: c_uint) => allocate((&raw const address, bytes), Source::Host);
    site cuArrayCreate 3020 [cuArrayCreate_v2] (out: H, shape: H) => plain();
    site cuArray3DCreate 3020 [cuArray3DCreate_v2] (out: H, shape: H) => plain();
    follow cuMemFree 3020 [cuMemFree_v2] (address: H) => free(address);
    follow cuMemFreeAsync 11020 [cuMemFreeAsync cuMemFreeAsync_ptsz] (address: H, stream: H) => free(address);
    follow cuMemFreeHost 2000 [cuMemFreeHost] (address: H) => free(address);
    follow cuMemHostUnregister 4000 [cuMemHostUnregister] (address: H) => free(address);

    site cuMemPoolCreate 11020 [cuMemPoolCreate] (out: Out, properties: *const c_int) => create_pool(out, Location::within(properties, LOCATION));
    follow cuDeviceGetDefaultMemPool 11020 [cuDeviceGetDefaultMemPool] (out: Out, device: c_int) => find_pool(out, Location::device(device));
    follow cuDeviceGetMemPool 11020 [cuDeviceGetMemPool] (out: Out, device: c_int) => find_pool(out, Location::device(device));
    follow cuMemGetDefaultMemPool 13000 [cuMemGetDefaultMemPool] (out: Out, location: *const c_int, kind: c_int) => find_pool(out, Location::within(location, 0));
    follow cuMemGetMemPool 13000 [cuMemGetMemPool] (out: Out, location: *const c_int, kind: c_int) => find_pool(out, Location::within(location, 0));

    site cuMemAddressReserve 10020 [cuMemAddressReserve] (out: H, bytes: usize, alignment: usize, wanted: H, flags: u64) => plain();
    site cuMemCreate 10020 [cuMemCreate] (out: Out, bytes: usize, properties: *const c_int, flags: u64) => create_physical((out, bytes), Location::within(properties, LOCATION));
    site cuMemMap 10020 [cuMemMap] (address: H, bytes: usize, offset: usize, handle: H, flags: u64) => map((address, bytes), handle);
    site cuMemSetAccess 10020 [cuMemSetAccess] (address: H, bytes: usize, access: H, count: usize) => plain();
    follow cuMemRetainAllocationHandle 11000 [cuMemRetainAllocationHandle] (out: Out, address: H) => retain_physical(out, address);
    follow cuMemRelease 10020 [cuMemRelease] (handle: H) => release_physical(handle);
    follow cuMemUnmap 10020 [cuMemUnmap] (address: H, bytes: usize) => unmap(address, bytes);

    site cuMemcpyHtoD 3020 [cuMemcpyHtoD_v2 cuMemcpyHtoD_v2_ptds] (to: H, from: H, bytes: usize) => transfer(bytes, (Wait, 0));
    site cuMemcpyDtoH 3020 [cuMemcpyDtoH_v2 cuMemcpyDtoH_v2_ptds] (to: H, from: H, bytes: usize) => copy_to_host(Rows::one(to, bytes), (Wait, 0));
    site cuMemcpyDtoD 3020 [cuMemcpyDtoD_v2 cuMemcpyDtoD_v2_ptds] (to: H, from: H, bytes: usize) => transfer(bytes, (Queue, 0));
    copy cuMemcpy 4000 [cuMemcpy cuMemcpy_ptds] (to: H, from: H, bytes: usize) => copy((Rows::one(to, bytes), Unified), (Wait, 0));
    copy cuMemcpy2D 3020 [cuMemcpy2D_v2 cuMemcpy2D_v2_ptds] (copy: *const Copy2d) => copy_many(written(copy, 1), (Wait, 0));
    copy cuMemcpy2DUnaligned 3020 [cuMemcpy2DUnaligned_v2 cuMemcpy2DUnaligned_v2_ptds] (copy: *const Copy2d) => copy_many(written(copy, 1), (Wait, 0));
    copy cuMemcpy3D 3020 [cuMemcpy3D_v2 cuMemcpy3D_v2_ptds] (copy: *const Copy3d) => copy_many(written(copy, 1), (Wait, 0));
    copy cuMemcpy3DPeer 4000 [cuMemcpy3DPeer cuMemcpy3DPeer_ptds] (copy: *const Copy3d) => copy_many(written(copy, 1), (Queue, 0));
    site cuMemcpyPeer 4000 [cuMemcpyPeer cuMemcpyPeer_ptds] (to: H, to_context: H, from: H, from_context: H, bytes: usize) => transfer(bytes, (Queue, 0));
    site cuMemcpyHtoDAsync 3020 [cuMemcpyHtoDAsync_v2 cuMemcpyHtoDAsync_v2_ptsz] (to: H, from: H, bytes: usize, stream: H) => transfer(bytes, (Queue, stream));
    site cuMemcpyDtoHAsync 3020 [cuMemcpyDtoHAsync_v2 cuMemcpyDtoHAsync_v2_ptsz] (to: H, from: H, bytes: usize, stream: H) => copy_to_host(Rows::one(to, bytes), (Queue, stream));
    site cuMemcpyDtoDAsync 3020 [cuMemcpyDtoDAsync_v2 cuMemcpyDtoDAsync_v2_ptsz] (to: H, from: H, bytes: usize, stream: H) => transfer(bytes, (Queue, stream));
    copy cuMemcpyAsync 4000 [cuMemcpyAsync cuMemcpyAsync_ptsz] (to: H, from: H, bytes: usize, stream: H) => copy((Rows::one(to, bytes), Unified), (Queue, stream));
    copy cuMemcpy2DAsync 3020 [cuMemcpy2DAsync_v2 cuMemcpy2DAsync_v2_ptsz] (copy: *const Copy2d, stream: H) => copy_many(written(copy, 1), (Queue, stream));
    copy cuMemcpy3DAsync 3020 [cuMemcpy3DAsync_v2 cuMemcpy3DAsync_v2_ptsz] (copy: *const Copy3d, stream: H) => copy_many(written(copy, 1), (Queue, stream));
    copy cuMemcpy3DPeerAsync 4000 [cuMemcpy3DPeerAsync cuMemcpy3DPeerAsync_ptsz] (copy: *const Copy3d, stream: H) => copy_many(written(copy, 1), (Queue, stream));
    site cuMemcpyPeerAsync 4000 [cuMemcpyPeerAsync cuMemcpyPeerAsync_ptsz] (to: H, to_context: H, from: H, from_context: H, bytes: usize, stream: H) => transfer(bytes, (Queue, stream));

    copy cuMemcpyBatchAsync 12080 [cuMemcpyBatchAsync cuMemcpyBatchAsync_ptsz] (to: *const H, from: H, sizes: *const usize, count: usize, attributes: H, firsts: H, kinds: usize, failed: H, stream: H) => copy_many(batch(to, sizes, count), (Queue, stream));
    copy cuMemcpyBatchAsync 13000 [cuMemcpyBatchAsync_v2 cuMemcpyBatchAsync_v2_ptsz] (to: *const H, from: H, sizes: *const usize, count: usize, attributes: H, firsts: H, kinds: usize, stream: H) => copy_many(batch(to, sizes, count), (Queue, stream));
    copy cuMemcpy3DBatchAsync 12080 [cuMemcpy3DBatchAsync cuMemcpy3DBatchAsync_ptsz] (count: usize, first: *const Operation, failed: H, flags: u64, stream: H) => copy_many(written(first, count), (Queue, stream));
    copy cuMemcpy3DBatchAsync 13000 [cuMemcpy3DBatchAsync_v2 cuMemcpy3DBatchAsync_v2_ptsz] (count: usize, first: *const Operation, flags: u64, stream: H) => copy_many(written(first, count), (Queue, stream));
    copy cuMemcpyWithAttributesAsync 13020 [cuMemcpyWithAttributesAsync cuMemcpyWithAttributesAsync_ptsz] (to: H, from: H, bytes: usize, attributes: H, stream: H) => copy((Rows::one(to, bytes), Unified), (Queue, stream));
    copy cuMemcpy3DWithAttributesAsync 13020 [cuMemcpy3DWithAttributesAsync cuMemcpy3DWithAttributesAsync_ptsz] (copy: *const Operation, flags: u64, stream: H) => copy_many(written(copy, 1), (Queue, stream));

    site cuMemcpyHtoA 3020 [cuMemcpyHtoA_v2 cuMemcpyHtoA_v2_ptds] (to: H, offset: usize, from: H, bytes: usize) => transfer(bytes, (Wait, 0));
    site cuMemcpyAtoH 3020 [cuMemcpyAtoH_v2 cuMemcpyAtoH_v2_ptds] (to: H, from: H, offset: usize, bytes: usize) => copy_to_host(Rows::one(to, bytes), (Wait, 0));
    site cuMemcpyDtoA 3020 [cuMemcpyDtoA_v2 cuMemcpyDtoA_v2_ptds] (to: H, offset: usize, from: H, bytes: usize) => transfer(bytes, (Queue, 0));
    site cuMemcpyAtoD 3020 [cuMemcpyAtoD_v2 cuMemcpyAtoD_v2_ptds] (to: H, from: H, offset: usize, bytes: usize) => transfer(bytes, (Queue, 0));
    site cuMemcpyAtoA 3020 [cuMemcpyAtoA_v2 cuMemcpyAtoA_v2_ptds] (to: H, to_offset: usize, from: H, from_offset: usize, bytes: usize) => transfer(bytes, (Queue, 0));
    site cuMemcpyHtoAAsync 3020 [cuMemcpyHtoAAsync_v2 cuMemcpyHtoAAsync_v2_ptsz] (to: H, offset: usize, from: H, bytes: usize, stream: H) => transfer(bytes, (Queue, stream));
    site cuMemcpyAtoHAsync 3020 [cuMemcpyAtoHAsync_v2 cuMemcpyAtoHAsync_v2_ptsz] (to: H, from: H, offset: usize, bytes: usize, stream: H) => copy_to_host(Rows::one(to, bytes), (Queue, stream));

    site cuMemsetD8 3020 [cuMemsetD8_v2 cuMemsetD8_v2_ptds] (to: H, value: u8, count: usize) => transfer(count, (Queue, 0));
    site cuMemsetD16 3020 [cuMemsetD16_v2 cuMemsetD16_v2_ptds] (to: H, value: u16, count: usize) => transfer(count.saturating_mul(2), (Queue, 0));
    site cuMemsetD32 3020 [cuMemsetD32_v2 cuMemsetD32_v2_ptds] (to: H, value: u32, count: usize) => transfer(count.saturating_mul(4), (Queue, 0));
    site cuMemsetD2D8 3020 [cuMemsetD2D8_v2 cuMemsetD2D8_v2_ptds] (to: H, pitch: usize, value: u8, width: usize, height: usize) => transfer(width.saturating_mul(height), (Queue, 0));
    site cuMemsetD2D16 3020 [cuMemsetD2D16_v2 cuMemsetD2D16_v2_ptds] (to: H, pitch: usize, value: u16, width: usize, height: usize) => transfer(width.saturating_mul(height).saturating_mul(2), (Queue, 0));
    site cuMemsetD2D32 3020 [cuMemsetD2D32_v2 cuMemsetD2D32_v2_ptds] (to: H, pitch: usize, value: u32, width: usize, height: usize) => transfer(width.saturating_mul(height).saturating_mul(4), (Queue, 0));
    site cuMemsetD8Async 3020 [cuMemsetD8Async cuMemsetD8Async_ptsz] (to: H, value: u8, count: usize, stream: H) => transfer(count, (Queue, stream));
    site cuMemsetD16Async 3020 [cuMemsetD16Async cuMemsetD16Async_ptsz] (to: H, value: u16, count: usize, stream: H) => transfer(count.saturating_mul(2), (Queue, stream));
    site cuMemsetD32Async 3020 [cuMemsetD32Async cuMemsetD32Async_ptsz] (to: H, value: u32, count: usize, stream: H) => transfer(count.saturating_mul(4), (Queue, stream));
    site cuMemsetD2D8Async 3020 [cuMemsetD2D8Async cuMemsetD2D8Async_ptsz] (to: H, pitch: usize, value: u8, width: usize, height: usize, stream: H) => transfer(width.saturating_mul(height), (Queue, stream));
    site cuMemsetD2D16Async 3020 [cuMemsetD2D16Async cuMemsetD2D16Async_ptsz] (to: H, pitch: usize, value: u16, width: usize, height: usize, stream: H) => transfer(width.saturating_mul(height).saturating_mul(2), (Queue, stream));
    site cuMemsetD2D32Async 3020 [cuMemsetD2D32Async cuMemsetD2D32Async_ptsz] (to: H, pitch: usize, value: u32, width: usize, height: usize, stream: H) => transfer(width.saturating_mul(height).saturating_mul(4), (Queue, stream));

    site cuModuleLoad 2000 [cuModuleLoad] (out: H, file: H) => plain();
    site cuModuleLoadData 2000 [cuModuleLoadData] (out: H, image: H) => plain();
    site cuModuleLoadDataEx 2010 [cuModuleLoadDataEx] (out: H, image: H, count: c_uint, options: H, values: H) => plain();
    site cuModuleLoadFatBinary 2000 [cuModuleLoadFatBinary] (out: H, image: H) => plain();
    site cuLibraryLoadData 12000 [cuLibraryLoadData] (out: H, image: H, jit: H, jit_values: H, jit_count: c_uint, options: H, values: H, count: c_uint) => plain();
    site cuLibraryLoadFromFile 12000 [cuLibraryLoadFromFile] (out: H, file: H, jit: H, jit_values: H, jit_count: c_uint, options: H, values: H, count: c_uint) => plain();
    follow cuModuleGetFunction 2000 [cuModuleGetFunction] (out: H, module: H, name: H) => unless_stuck();
    follow cuModuleUnload 2000 [cuModuleUnload] (module: H) => clean_up();

    site cuLaunchKernel 4000 [cuLaunchKernel cuLaunchKernel_ptsz] (kernel: H, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint, shared: c_uint, stream: H, arguments: H, extra: H) => launch(stream);
    site cuLaunchKernelEx 11060 [cuLaunchKernelEx cuLaunchKernelEx_ptsz] (launch: *const LaunchConfig, kernel: H, arguments: H, extra: H) => launch(launch.as_ref().map_or(0, |launch| launch.stream));
    site cuLaunchCooperativeKernel 9000 [cuLaunchCooperativeKernel cuLaunchCooperativeKernel_ptsz] (kernel: H, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint, shared: c_uint, stream: H, arguments: H) => launch(stream);

    follow cuStreamBeginCapture 10000 [cuStreamBeginCapture cuStreamBeginCapture_ptsz] (stream: H) => begin_capture();
    follow cuStreamBeginCapture 10010 [cuStreamBeginCapture_v2 cuStreamBeginCapture_v2_ptsz] (stream: H, mode: c_int) => begin_capture();
    follow cuStreamBeginCaptureToGraph 12030 [cuStreamBeginCaptureToGraph cuStreamBeginCaptureToGraph_ptsz] (stream: H, graph: H, nodes: H, edges: H, count: usize, mode: c_int) => begin_capture();
    follow cuStreamBeginRecaptureToGraph 13030 [cuStreamBeginRecaptureToGraph cuStreamBeginRecaptureToGraph_ptsz] (stream: H, mode: c_int, graph: H, callback: H, data: H) => begin_capture();
    follow cuStreamEndCapture 10000 [cuStreamEndCapture cuStreamEndCapture_ptsz] (stream: H, out: H) => end_capture();
    site cuGraphCreate 10000 [cuGraphCreate] (out: H, flags: c_uint) => plain();
    site cuGraphInstantiate 10000 [cuGraphInstantiate cuGraphInstantiate_v2] (out: H, graph: H, node: H, log: H, room: usize) => plain();
    site cuGraphInstantiateWithFlags 11040 [cuGraphInstantiateWithFlags] (out: H, graph: H, flags: u64) => plain();
    site cuGraphInstantiateWithParams 12000 [cuGraphInstantiateWithParams cuGraphInstantiateWithParams_ptsz] (out: H, graph: H, options: H) => plain();
    site cuGraphLaunch 10000 [cuGraphLaunch cuGraphLaunch_ptsz] (graph: H, stream: H) => launch(stream);

    site cuStreamCreate 2000 [cuStreamCreate] (out: Out, flags: c_uint) => create_stream(out);
    site cuStreamCreateWithPriority 5050 [cuStreamCreateWithPriority] (out: Out, flags: c_uint, priority: c_int) => create_stream(out);
    follow cuStreamDestroy 4000 [cuStreamDestroy_v2] (stream: H) => destroy_stream(stream);
    site cuEventCreate 2000 [cuEventCreate] (out: H, flags: c_uint) => plain();
    follow cuEventDestroy 4000 [cuEventDestroy_v2] (event: H) => destroy_event(event);
    site cuEventRecord 2000 [cuEventRecord cuEventRecord_ptsz] (event: H, stream: H) => record_event((event, stream));
    site cuEventRecordWithFlags 11010 [cuEventRecordWithFlags cuEventRecordWithFlags_ptsz] (event: H, stream: H, flags: c_uint) => record_event((event, stream));
    site cuStreamWaitEvent 3020 [cuStreamWaitEvent cuStreamWaitEvent_ptsz] (stream: H, event: H, flags: c_uint) => join(stream);

    site cuCtxSynchronize 2000 [cuCtxSynchronize] () => on(Wait, 0);
    site cuCtxSynchronize 13000 [cuCtxSynchronize_v2] (context: H) => on(Wait, 0);
    site cuStreamSynchronize 2000 [cuStreamSynchronize cuStreamSynchronize_ptsz] (stream: H) => on(Wait, stream);
    site cuEventSynchronize 2000 [cuEventSynchronize] (event: H) => await_event(Wait, event);
    site cuStreamQuery 2000 [cuStreamQuery cuStreamQuery_ptsz] (stream: H) => on(Poll, stream);
    site cuEventQuery 2000 [cuEventQuery] (event: H) => await_event(Poll, event);
};
