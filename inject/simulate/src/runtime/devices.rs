//! Choosing and describing the device.

use std::sync::atomic::Ordering::SeqCst;

use super::{PRIMARY, enter, finish, hooked, on_device, primary_context, start};
use crate::abi::{Handle, Out, Text, functions};
use crate::device::{self, DRIVER_VERSION, Device, set_context};
use crate::driver::devices::{
    cuCtxGetStreamPriorityRange, cuDeviceCanAccessPeer, cuDeviceGetAttribute, cuDeviceGetPCIBusId,
};
use crate::errors::{Result, check};

/// The fields of `cudaDeviceProp` that are not 0: the attribute, its size, and its offset in CUDA 12
/// and in 13. An offset of 0 says that the field is gone. A test holds these to NVIDIA's headers.
#[rustfmt::skip]
const FIELDS: &[(i32, usize, [usize; 2])] = &[
    (8, 8, [296, 296]), (12, 4, [304, 304]), (10, 4, [308, 308]), (11, 8, [312, 312]), (1, 4, [320, 320]),
    (2, 4, [324, 324]), (3, 4, [328, 328]), (4, 4, [332, 332]), (5, 4, [336, 336]), (6, 4, [340, 340]),
    (7, 4, [344, 344]), (13, 4, [348, 0]), (9, 8, [352, 352]), (75, 4, [360, 360]), (76, 4, [364, 364]),
    (14, 8, [368, 368]), (51, 8, [376, 376]), (15, 4, [384, 0]), (16, 4, [388, 384]), (18, 4, [396, 388]),
    (19, 4, [400, 392]), (31, 4, [576, 560]), (33, 4, [584, 568]), (40, 4, [600, 584]), (41, 4, [604, 588]),
    (36, 4, [608, 0]), (37, 4, [612, 592]), (38, 4, [616, 596]), (39, 4, [624, 604]), (78, 4, [628, 608]),
    (81, 8, [640, 624]), (82, 4, [648, 632]), (83, 4, [652, 636]), (89, 4, [676, 656]), (95, 4, [688, 668]),
    (97, 8, [696, 672]), (106, 4, [712, 688]), (111, 8, [720, 696]), (99, 4, [728, 704]), (115, 4, [744, 720]),
];

fn describe(ordinal: i32) -> Result<Device> {
    start()?;
    device::with(|machine| machine.describe(ordinal).copied())
}

/// `release` is 0 for CUDA 12, and 1 for 13.
fn properties<const BYTES: usize>(out: &Out<[u8; BYTES]>, ordinal: i32, release: usize) -> Result {
    const UUID: usize = 256;
    const TOTAL_MEMORY: usize = 288;
    let (device, mut total) = (describe(ordinal)?, 0);
    // The hook shows a limit.
    hooked!(devices::cuDeviceTotalMem_v2(Out::to(&mut total), ordinal))?;
    let mut bytes = [0; BYTES];
    let mut put =
        |offset: usize, value: &[u8]| bytes[offset..][..value.len()].copy_from_slice(value);
    put(0, device.name().as_bytes());
    put(UUID, &device.uuid());
    put(TOTAL_MEMORY, &total.to_ne_bytes());
    for &(attribute, size, offsets) in FIELDS.iter().filter(|field| field.2[release] != 0) {
        put(
            offsets[release],
            &i64::from(device::attribute(&device, attribute)?).to_le_bytes()[..size],
        );
    }
    out.set(bytes)
}

fn find_driver_function(
    name: Text,
    out: Out<Handle>,
    version: i32,
    flags: u64,
    reason: Out<i32>,
) -> Result {
    hooked!({ cuGetProcAddress_v2 }(name, out, version, flags, reason))
}

functions! { finish;
    cudaDriverGetVersion(out: Out<i32>) => out.set(DRIVER_VERSION);
    cudaGetDeviceCount(out: Out<i32>) => {
        let started = start();
        out.set(started.is_ok().into()).and(started)
    };
    cudaGetDevice(out: Out<i32>) => start().and_then(|()| out.set(0));
    cudaSetDevice(ordinal: i32) => describe(ordinal).and_then(|_| primary_context()).map(set_context);
    cudaInitDevice(ordinal: i32) => describe(ordinal).and_then(|_| primary_context()).map(drop);
    // The flags say how a thread waits, and nothing here takes time.
    cudaSetDeviceFlags() => start();
    cudaGetDeviceProperties_v2(out: Out<[u8; 1032]>, ordinal: i32) => properties(&out, ordinal, 0);
    cudaGetDeviceProperties(out: Out<[u8; 1008]>, ordinal: i32) => properties(&out, ordinal, 1);
    cudaDeviceGetAttribute(out: Out<i32>, attribute: i32, ordinal: i32) => start().and_then(|()| check(cuDeviceGetAttribute(out, attribute, ordinal)));
    cudaDeviceGetPCIBusId(out: Out<u8>, room: i32, ordinal: i32) => start().and_then(|()| check(cuDeviceGetPCIBusId(out, room, ordinal)));
    cudaDeviceCanAccessPeer(out: Out<i32>, ordinal: i32, peer: i32) => start().and_then(|()| check(cuDeviceCanAccessPeer(out, ordinal, peer)));
    cudaDeviceGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) => enter().and_then(|()| check(cuCtxGetStreamPriorityRange(least, greatest)));
    cudaDeviceSynchronize() => on_device(|| hooked!(devices::cuCtxSynchronize()));
    cudaDeviceReset() => start().and_then(|()| match PRIMARY.load(SeqCst) {
        0 => Ok(()),
        _ => hooked!(devices::cuDevicePrimaryCtxReset_v2(0)),
    });
    cudaGetDriverEntryPointByVersion(name: Text, out: Out<Handle>, version: i32, flags: u64, reason: Out<i32>) => find_driver_function(name, out, version, flags, reason);
    // Only CUDA 12 declares this one.
    cudaGetDriverEntryPoint(name: Text, out: Out<Handle>, flags: u64, reason: Out<i32>) => find_driver_function(name, out, 12090, flags, reason);
    // With no profiler attached, these do nothing on a real device either.
    cudaProfilerStart | cudaProfilerStop() => Ok(());
}
