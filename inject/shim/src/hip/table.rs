//! The runtime's functions that are hooked. A test holds the signatures to `hip_runtime_api.h`.
//!
//! HIP tells its versions apart by name, so no row has one.

use std::ffi::{c_int, c_uint, c_void};

use super::copies::{Copy3d, Extent, PitchedPointer, destination, written};
use super::{API, DRIVER, Dim3, LaunchConfig, location_of};
use crate::gpu::CallKind::{Poll, Queue, Wait};
use crate::gpu::{Handle as H, Location, Rows, Source, batch, trampolines};
use crate::interpose::Trampoline;

type Out = *mut H;

/// The offsets of `totalGlobalMem` in `hipDeviceProp_t`, before ROCm 6 and since.
const TOTAL_0000: usize = 256;
const TOTAL_0600: usize = 288;
/// The words before the location in `hipMemPoolProps`.
const POOL_LOCATION: usize = 2;

#[rustfmt::skip]
pub(crate) static TRAMPOLINES: &[Trampoline] = trampolines! {
    follow hipGetProcAddress 0 [hipGetProcAddress] (name: H, out: *mut *mut c_void, version: c_int, flags: u64, found: H) => hip_look_up(out);
    follow hipGetLastError 0 [hipGetLastError] () => take_last_error();
    // From ROCm 7, the second clears another error than the one that `hipGetLastError` gives.
    follow hipPeekAtLastError 0 [hipPeekAtLastError hipExtGetLastError] () => peek_at_last_error();

    site hipInit 0 [hipInit] (flags: c_uint) => start();
    site hipGetDeviceCount 0 [hipGetDeviceCount] (out: *mut c_int) => count_devices(out);
    site hipSetDevice 0 [hipSetDevice] (device: c_int) => start();
    follow hipDeviceReset 0 [hipDeviceReset] () => end_primary(|| DRIVER.helpers.device());

    // A loss fails every call. These have no other reason for a hook, but programs rely on them.
    follow hipGetDevice 0 [hipGetDevice] (out: H) => unless_stuck();
    follow hipDeviceGetAttribute 0 [hipDeviceGetAttribute] (out: H, attribute: c_int, device: c_int) => unless_stuck();
    follow hipPointerGetAttributes 0 [hipPointerGetAttributes] (out: H, address: H) => unless_stuck();
    follow hipStreamIsCapturing 0 [hipStreamIsCapturing hipStreamIsCapturing_spt] (stream: H, out: H) => unless_stuck();
    follow hipEventElapsedTime 0 [hipEventElapsedTime] (out: H, start: H, stop: H) => unless_stuck();
    follow hipLaunchHostFunc 0 [hipLaunchHostFunc hipLaunchHostFunc_spt] (stream: H, function: H, data: H) => unless_stuck();
    follow hipStreamAddCallback 0 [hipStreamAddCallback hipStreamAddCallback_spt] (stream: H, function: H, data: H, flags: c_uint) => unless_stuck();
    follow hipModuleUnload 0 [hipModuleUnload] (module: H) => clean_up();

    follow hipMemGetInfo 0 [hipMemGetInfo] (free: *mut usize, total: *mut usize) => memory_info((free, total));
    follow hipDeviceTotalMem 0 [hipDeviceTotalMem] (total: *mut usize, device: c_int) => total_memory(total, device);
    follow hipGetDeviceProperties 0 [hipGetDeviceProperties hipGetDevicePropertiesR0000] (out: *mut usize, device: c_int) => total_memory(out.wrapping_byte_add(TOTAL_0000), device);
    follow hipGetDeviceProperties 0 [hipGetDevicePropertiesR0600] (out: *mut usize, device: c_int) => total_memory(out.wrapping_byte_add(TOTAL_0600), device);

    site hipMalloc 0 [hipMalloc] (out: Out, bytes: usize) => allocate((out, bytes), Source::Device);
    site hipExtMallocWithFlags 0 [hipExtMallocWithFlags] (out: Out, bytes: usize, flags: c_uint) => allocate((out, bytes), Source::Device);
    site hipMallocPitch 0 [hipMallocPitch] (out: Out, pitch: *mut usize, width: usize, height: usize) => allocate_pitched((out, pitch), (width, height));
    site hipMemAllocPitch 0 [hipMemAllocPitch] (out: Out, pitch: *mut usize, width: usize, height: usize, element: c_uint) => allocate_pitched((out, pitch), (width, height));
    site hipMalloc3D 0 [hipMalloc3D] (out: Out, extent: Extent) => allocate_pitched((out, out.wrapping_add(1)), (extent.width, extent.height.saturating_mul(extent.depth)));
    site hipMallocManaged 0 [hipMallocManaged] (out: Out, bytes: usize, flags: c_uint) => allocate((out, bytes), Source::Managed);
    site hipMallocAsync 0 [hipMallocAsync] (out: Out, bytes: usize, stream: H) => allocate((out, bytes), Source::Stream(stream));
    site hipMallocFromPoolAsync 0 [hipMallocFromPoolAsync] (out: Out, bytes: usize, pool: H, stream: H) => allocate((out, bytes), Source::Pool(pool));
    site hipHostMalloc 0 [hipHostMalloc] (out: Out, bytes: usize, flags: c_uint) => allocate((out, bytes), Source::Host);
    site hipHostAlloc 0 [hipHostAlloc] (out: Out, bytes: usize, flags: c_uint) => allocate((out, bytes), Source::Host);
    site hipMallocHost 0 [hipMallocHost hipMemAllocHost] (out: Out, bytes: usize) => allocate((out, bytes), Source::Host);
    site hipHostRegister 0 [hipHostRegister] (address: H, bytes: usize, flags: c_uint) => allocate((&raw const address, bytes), Source::Host);
    site hipMallocArray 0 [hipMallocArray] (out: H, format: H, width: usize, height: usize, flags: c_uint) => plain();
    follow hipFree 0 [hipFree hipHostUnregister] (address: H) => free(address);
    follow hipHostFree 0 [hipHostFree hipFreeHost] (address: H) => free(address);
    follow hipFreeAsync 0 [hipFreeAsync] (address: H, stream: H) => free(address);

    site hipMemPoolCreate 0 [hipMemPoolCreate] (out: Out, properties: *const c_int) => create_pool(out, Location::within(properties, POOL_LOCATION));
    follow hipDeviceGetMemPool 0 [hipDeviceGetMemPool hipDeviceGetDefaultMemPool] (out: Out, device: c_int) => find_pool(out, Location::device(device));

    site hipMemAddressReserve 0 [hipMemAddressReserve] (out: H, bytes: usize, alignment: usize, wanted: H, flags: u64) => plain();
    site hipMemCreate 0 [hipMemCreate] (out: Out, bytes: usize, properties: *const c_int, flags: u64) => create_physical((out, bytes), location_of(properties));
    site hipMemMap 0 [hipMemMap] (address: H, bytes: usize, offset: usize, handle: H, flags: u64) => map((address, bytes), handle);
    site hipMemSetAccess 0 [hipMemSetAccess] (address: H, bytes: usize, access: H, count: usize) => plain();
    follow hipMemRetainAllocationHandle 0 [hipMemRetainAllocationHandle] (out: Out, address: H) => retain_physical(out, address);
    follow hipMemRelease 0 [hipMemRelease] (handle: H) => release_physical(handle);
    follow hipMemUnmap 0 [hipMemUnmap] (address: H, bytes: usize) => unmap(address, bytes);

    copy hipMemcpy 0 [hipMemcpy hipMemcpy_spt] (to: H, from: H, bytes: usize, kind: c_int) => copy((Rows::one(to, bytes), destination(kind)), (Wait, 0));
    copy hipMemcpyWithStream 0 [hipMemcpyWithStream] (to: H, from: H, bytes: usize, kind: c_int, stream: H) => copy((Rows::one(to, bytes), destination(kind)), (Wait, stream));
    site hipMemcpyHtoD 0 [hipMemcpyHtoD] (to: H, from: H, bytes: usize) => transfer(bytes, (Wait, 0));
    site hipMemcpyDtoH 0 [hipMemcpyDtoH] (to: H, from: H, bytes: usize) => copy_to_host(Rows::one(to, bytes), (Wait, 0));
    site hipMemcpyDtoD 0 [hipMemcpyDtoD] (to: H, from: H, bytes: usize) => transfer(bytes, (Queue, 0));
    copy hipMemcpy2D 0 [hipMemcpy2D hipMemcpy2D_spt] (to: H, to_pitch: usize, from: H, from_pitch: usize, width: usize, height: usize, kind: c_int) => copy((Rows::many(to, to_pitch, width, height), destination(kind)), (Wait, 0));
    copy hipMemcpy3D 0 [hipMemcpy3D hipMemcpy3D_spt] (copy: *const Copy3d) => copy_many(written(copy), (Wait, 0));
    site hipMemcpyPeer 0 [hipMemcpyPeer] (to: H, to_device: c_int, from: H, from_device: c_int, bytes: usize) => transfer(bytes, (Queue, 0));
    site hipMemcpyToSymbol 0 [hipMemcpyToSymbol hipMemcpyToSymbol_spt] (symbol: H, from: H, bytes: usize, offset: usize, kind: c_int) => transfer(bytes, (Wait, 0));
    copy hipMemcpyFromSymbol 0 [hipMemcpyFromSymbol hipMemcpyFromSymbol_spt] (to: H, symbol: H, bytes: usize, offset: usize, kind: c_int) => copy((Rows::one(to, bytes), destination(kind)), (Wait, 0));
    copy hipMemcpyAsync 0 [hipMemcpyAsync hipMemcpyAsync_spt] (to: H, from: H, bytes: usize, kind: c_int, stream: H) => copy((Rows::one(to, bytes), destination(kind)), (Queue, stream));
    site hipMemcpyHtoDAsync 0 [hipMemcpyHtoDAsync] (to: H, from: H, bytes: usize, stream: H) => transfer(bytes, (Queue, stream));
    site hipMemcpyDtoHAsync 0 [hipMemcpyDtoHAsync] (to: H, from: H, bytes: usize, stream: H) => copy_to_host(Rows::one(to, bytes), (Queue, stream));
    site hipMemcpyDtoDAsync 0 [hipMemcpyDtoDAsync] (to: H, from: H, bytes: usize, stream: H) => transfer(bytes, (Queue, stream));
    copy hipMemcpy2DAsync 0 [hipMemcpy2DAsync hipMemcpy2DAsync_spt] (to: H, to_pitch: usize, from: H, from_pitch: usize, width: usize, height: usize, kind: c_int, stream: H) => copy((Rows::many(to, to_pitch, width, height), destination(kind)), (Queue, stream));
    copy hipMemcpy3DAsync 0 [hipMemcpy3DAsync hipMemcpy3DAsync_spt] (copy: *const Copy3d, stream: H) => copy_many(written(copy), (Queue, stream));
    site hipMemcpyPeerAsync 0 [hipMemcpyPeerAsync] (to: H, to_device: c_int, from: H, from_device: c_int, bytes: usize, stream: H) => transfer(bytes, (Queue, stream));
    site hipMemcpyToSymbolAsync 0 [hipMemcpyToSymbolAsync hipMemcpyToSymbolAsync_spt] (symbol: H, from: H, bytes: usize, offset: usize, kind: c_int, stream: H) => transfer(bytes, (Queue, stream));
    copy hipMemcpyFromSymbolAsync 0 [hipMemcpyFromSymbolAsync hipMemcpyFromSymbolAsync_spt] (to: H, symbol: H, bytes: usize, offset: usize, kind: c_int, stream: H) => copy((Rows::one(to, bytes), destination(kind)), (Queue, stream));
    copy hipMemcpyBatchAsync 0 [hipMemcpyBatchAsync] (to: *const H, from: H, sizes: *const usize, count: usize, attributes: H, firsts: H, kinds: usize, failed: H, stream: H) => copy_many(batch(to, sizes, count), (Queue, stream));

    site hipMemcpyHtoA 0 [hipMemcpyHtoA] (to: H, offset: usize, from: H, bytes: usize) => transfer(bytes, (Wait, 0));
    site hipMemcpyAtoH 0 [hipMemcpyAtoH] (to: H, from: H, offset: usize, bytes: usize) => copy_to_host(Rows::one(to, bytes), (Wait, 0));
    site hipMemcpyToArray 0 [hipMemcpyToArray] (to: H, x: usize, y: usize, from: H, bytes: usize, kind: c_int) => transfer(bytes, (Wait, 0));
    copy hipMemcpyFromArray 0 [hipMemcpyFromArray hipMemcpyFromArray_spt] (to: H, from: H, x: usize, y: usize, bytes: usize, kind: c_int) => copy((Rows::one(to, bytes), destination(kind)), (Wait, 0));
    site hipMemcpy2DToArray 0 [hipMemcpy2DToArray hipMemcpy2DToArray_spt] (to: H, x: usize, y: usize, from: H, pitch: usize, width: usize, height: usize, kind: c_int) => transfer(width.saturating_mul(height), (Wait, 0));
    copy hipMemcpy2DFromArray 0 [hipMemcpy2DFromArray hipMemcpy2DFromArray_spt] (to: H, pitch: usize, from: H, x: usize, y: usize, width: usize, height: usize, kind: c_int) => copy((Rows::many(to, pitch, width, height), destination(kind)), (Wait, 0));
    site hipMemcpy2DToArrayAsync 0 [hipMemcpy2DToArrayAsync hipMemcpy2DToArrayAsync_spt] (to: H, x: usize, y: usize, from: H, pitch: usize, width: usize, height: usize, kind: c_int, stream: H) => transfer(width.saturating_mul(height), (Queue, stream));
    copy hipMemcpy2DFromArrayAsync 0 [hipMemcpy2DFromArrayAsync hipMemcpy2DFromArrayAsync_spt] (to: H, pitch: usize, from: H, x: usize, y: usize, width: usize, height: usize, kind: c_int, stream: H) => copy((Rows::many(to, pitch, width, height), destination(kind)), (Queue, stream));

    // The structures of these are not the same in ROCm 5 and 6, so they are not read.
    site hipMemcpyParam2D 0 [hipMemcpyParam2D] (copy: H) => on(Wait, 0);
    site hipDrvMemcpy2DUnaligned 0 [hipDrvMemcpy2DUnaligned] (copy: H) => on(Wait, 0);
    site hipDrvMemcpy3D 0 [hipDrvMemcpy3D] (copy: H) => on(Wait, 0);
    site hipMemcpyParam2DAsync 0 [hipMemcpyParam2DAsync] (copy: H, stream: H) => on(Queue, stream);
    site hipDrvMemcpy3DAsync 0 [hipDrvMemcpy3DAsync] (copy: H, stream: H) => on(Queue, stream);

    site hipMemset 0 [hipMemset hipMemset_spt] (to: H, value: c_int, bytes: usize) => transfer(bytes, (Queue, 0));
    site hipMemsetD8 0 [hipMemsetD8] (to: H, value: u8, count: usize) => transfer(count, (Queue, 0));
    site hipMemsetD16 0 [hipMemsetD16] (to: H, value: u16, count: usize) => transfer(count.saturating_mul(2), (Queue, 0));
    site hipMemsetD32 0 [hipMemsetD32] (to: H, value: c_int, count: usize) => transfer(count.saturating_mul(4), (Queue, 0));
    site hipMemset2D 0 [hipMemset2D hipMemset2D_spt] (to: H, pitch: usize, value: c_int, width: usize, height: usize) => transfer(width.saturating_mul(height), (Queue, 0));
    site hipMemset3D 0 [hipMemset3D hipMemset3D_spt] (to: PitchedPointer, value: c_int, extent: Extent) => transfer(to.rows(extent).bytes(), (Queue, 0));
    site hipMemsetAsync 0 [hipMemsetAsync hipMemsetAsync_spt] (to: H, value: c_int, bytes: usize, stream: H) => transfer(bytes, (Queue, stream));
    site hipMemsetD8Async 0 [hipMemsetD8Async] (to: H, value: u8, count: usize, stream: H) => transfer(count, (Queue, stream));
    site hipMemsetD16Async 0 [hipMemsetD16Async] (to: H, value: u16, count: usize, stream: H) => transfer(count.saturating_mul(2), (Queue, stream));
    site hipMemsetD32Async 0 [hipMemsetD32Async] (to: H, value: c_int, count: usize, stream: H) => transfer(count.saturating_mul(4), (Queue, stream));
    site hipMemset2DAsync 0 [hipMemset2DAsync hipMemset2DAsync_spt] (to: H, pitch: usize, value: c_int, width: usize, height: usize, stream: H) => transfer(width.saturating_mul(height), (Queue, stream));
    site hipMemset3DAsync 0 [hipMemset3DAsync hipMemset3DAsync_spt] (to: PitchedPointer, value: c_int, extent: Extent, stream: H) => transfer(to.rows(extent).bytes(), (Queue, stream));

    site hipModuleLoad 0 [hipModuleLoad] (out: H, file: H) => plain();
    site hipModuleLoadData 0 [hipModuleLoadData] (out: H, image: H) => plain();
    site hipModuleLoadDataEx 0 [hipModuleLoadDataEx] (out: H, image: H, count: c_uint, options: H, values: H) => plain();
    follow hipModuleGetFunction 0 [hipModuleGetFunction] (out: H, module: H, name: H) => unless_stuck();

    site hipLaunchKernel 0 [hipLaunchKernel hipLaunchKernel_spt] (kernel: H, grid: Dim3, block: Dim3, arguments: H, shared: usize, stream: H) => launch(stream);
    site hipLaunchCooperativeKernel 0 [hipLaunchCooperativeKernel hipLaunchCooperativeKernel_spt] (kernel: H, grid: Dim3, block: Dim3, arguments: H, shared: c_uint, stream: H) => launch(stream);
    site hipExtLaunchKernel 0 [hipExtLaunchKernel] (kernel: H, grid: Dim3, block: Dim3, arguments: H, shared: usize, stream: H, start: H, stop: H, flags: c_int) => launch(stream);
    site hipModuleLaunchKernel 0 [hipModuleLaunchKernel] (kernel: H, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint, shared: c_uint, stream: H, arguments: H, extra: H) => launch(stream);
    site hipModuleLaunchCooperativeKernel 0 [hipModuleLaunchCooperativeKernel] (kernel: H, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint, shared: c_uint, stream: H, arguments: H) => launch(stream);
    site hipLaunchKernelExC 0 [hipLaunchKernelExC] (launch: *const LaunchConfig, kernel: H, arguments: H) => launch(launch.as_ref().map_or(0, |launch| launch.stream));
    site hipDrvLaunchKernelEx 0 [hipDrvLaunchKernelEx] (launch: *const LaunchConfig, kernel: H, arguments: H, extra: H) => launch(launch.as_ref().map_or(0, |launch| launch.stream));
    site hipExtModuleLaunchKernel 0 [hipExtModuleLaunchKernel _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j] (kernel: H, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: usize, stream: H, arguments: H, extra: H, start: H, stop: H, flags: u32) => launch(stream);

    follow hipStreamBeginCapture 0 [hipStreamBeginCapture hipStreamBeginCapture_spt] (stream: H, mode: c_int) => begin_capture();
    follow hipStreamBeginCaptureToGraph 0 [hipStreamBeginCaptureToGraph] (stream: H, graph: H, nodes: H, edges: H, count: usize, mode: c_int) => begin_capture();
    follow hipStreamEndCapture 0 [hipStreamEndCapture hipStreamEndCapture_spt] (stream: H, out: H) => end_capture();
    site hipGraphCreate 0 [hipGraphCreate] (out: H, flags: c_uint) => plain();
    site hipGraphInstantiate 0 [hipGraphInstantiate] (out: H, graph: H, node: H, log: H, room: usize) => plain();
    site hipGraphInstantiateWithFlags 0 [hipGraphInstantiateWithFlags] (out: H, graph: H, flags: u64) => plain();
    site hipGraphLaunch 0 [hipGraphLaunch hipGraphLaunch_spt] (graph: H, stream: H) => launch(stream);

    site hipStreamCreate 0 [hipStreamCreate] (out: Out) => create_stream(out);
    site hipStreamCreateWithFlags 0 [hipStreamCreateWithFlags] (out: Out, flags: c_uint) => create_stream(out);
    site hipStreamCreateWithPriority 0 [hipStreamCreateWithPriority] (out: Out, flags: c_uint, priority: c_int) => create_stream(out);
    follow hipStreamDestroy 0 [hipStreamDestroy] (stream: H) => destroy_stream(stream);
    site hipEventCreate 0 [hipEventCreate] (out: H) => plain();
    site hipEventCreateWithFlags 0 [hipEventCreateWithFlags] (out: H, flags: c_uint) => plain();
    follow hipEventDestroy 0 [hipEventDestroy] (event: H) => destroy_event(event);
    site hipEventRecord 0 [hipEventRecord hipEventRecord_spt] (event: H, stream: H) => record_event((event, stream));
    site hipEventRecordWithFlags 0 [hipEventRecordWithFlags] (event: H, stream: H, flags: c_uint) => record_event((event, stream));
    site hipStreamWaitEvent 0 [hipStreamWaitEvent hipStreamWaitEvent_spt] (stream: H, event: H, flags: c_uint) => join(stream);

    site hipDeviceSynchronize 0 [hipDeviceSynchronize] () => on(Wait, 0);
    site hipStreamSynchronize 0 [hipStreamSynchronize hipStreamSynchronize_spt] (stream: H) => on(Wait, stream);
    site hipEventSynchronize 0 [hipEventSynchronize] (event: H) => await_event(Wait, event);
    site hipStreamQuery 0 [hipStreamQuery hipStreamQuery_spt] (stream: H) => on(Poll, stream);
    site hipEventQuery 0 [hipEventQuery] (event: H) => await_event(Poll, event);
};
