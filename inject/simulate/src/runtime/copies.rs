//! Copies and fills, and a module's variables.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::{finish, hooked, on_device};
use crate::abi::{Handle, In, Out, functions};
use crate::device::{self, Kind, Place};
use crate::driver::copies::{Address, Copy2d, Copy3d, Side2d, Side3d};
use crate::errors::{INVALID_DEVICE, INVALID_DIRECTION, INVALID_SYMBOL, INVALID_VALUE, Result};
use crate::system::lock;

// The values of `cudaMemcpyKind`.
const HOST_TO_HOST: i32 = 0;
const TO_DEVICE: i32 = 1;
const TO_HOST: i32 = 2;
const WITHIN_DEVICE: i32 = 3;
const BY_ADDRESS: i32 = 4;

/// By the address of the host's stand-in for a variable: its size, and its address on the device or 0.
static VARIABLES: Mutex<BTreeMap<usize, (usize, usize)>> = Mutex::new(BTreeMap::new());

/// One side of a `cudaMemcpy3DParms`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Operand {
    array: Handle,
    corner: [usize; 3],
    start: usize,
    pitch: usize,
    width: usize,
    height: usize,
}

/// A `cudaMemcpy3DParms`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Parameters3d {
    from: Operand,
    to: Operand,
    extent: [usize; 3],
    direction: i32,
}

/// With no stream, the call waits for the copy.
fn copy(to: usize, from: usize, bytes: usize, direction: i32, stream: Option<Handle>) -> Result {
    on_device(|| match (direction, stream) {
        (TO_DEVICE, None) => hooked!(copies::cuMemcpyHtoD_v2(to, from, bytes)),
        (TO_HOST, None) => hooked!(copies::cuMemcpyDtoH_v2(to, from, bytes)),
        (WITHIN_DEVICE, None) => hooked!(copies::cuMemcpyDtoD_v2(to, from, bytes)),
        (HOST_TO_HOST | BY_ADDRESS, None) => hooked!(copies::cuMemcpy(to, from, bytes)),
        (TO_DEVICE, Some(stream)) => hooked!(copies::cuMemcpyHtoDAsync_v2(to, from, bytes, stream)),
        (TO_HOST, Some(stream)) => hooked!(copies::cuMemcpyDtoHAsync_v2(to, from, bytes, stream)),
        (WITHIN_DEVICE, Some(stream)) => {
            hooked!(copies::cuMemcpyDtoDAsync_v2(to, from, bytes, stream))
        }
        (HOST_TO_HOST | BY_ADDRESS, Some(stream)) => {
            hooked!(copies::cuMemcpyAsync(to, from, bytes, stream))
        }
        _ => Err(INVALID_DIRECTION),
    })
}

/// Where a copy goes to, and where it comes from.
fn addresses(to: usize, from: usize, direction: i32) -> Result<[Address; 2]> {
    let kinds = match direction {
        HOST_TO_HOST => [Address::HOST; 2],
        TO_DEVICE => [Address::DEVICE, Address::HOST],
        TO_HOST => [Address::HOST, Address::DEVICE],
        WITHIN_DEVICE => [Address::DEVICE; 2],
        BY_ADDRESS => [Address::UNIFIED; 2],
        _ => return Err(INVALID_DIRECTION),
    };
    Ok(
        [(kinds[0], to), (kinds[1], from)].map(|(kind, start)| Address {
            kind,
            host: start,
            device: start,
            array: 0,
        }),
    )
}

fn copy_2d(
    [to, to_pitch]: [usize; 2],
    [from, from_pitch]: [usize; 2],
    [width, height]: [usize; 2],
    direction: i32,
    stream: Option<Handle>,
) -> Result {
    let [to, from] = addresses(to, from, direction)?;
    let side = |address, pitch| Side2d {
        corner: [0; 2],
        address,
        pitch,
    };
    let shape = Copy2d {
        from: side(from, from_pitch),
        to: side(to, to_pitch),
        width,
        height,
    };
    on_device(|| match stream {
        None => hooked!(copies::cuMemcpy2DUnaligned_v2(In::of(&shape))),
        Some(stream) => hooked!(copies::cuMemcpy2DAsync_v2(In::of(&shape), stream)),
    })
}

fn copy_3d(
    Parameters3d {
        from,
        to,
        extent,
        direction,
    }: Parameters3d,
    stream: Option<Handle>,
) -> Result {
    let [to_address, from_address] = addresses(to.start, from.start, direction)?;
    let side = |address,
                Operand {
                    corner,
                    pitch,
                    height,
                    ..
                }| Side3d {
        corner,
        address,
        pitch,
        height,
        ..Side3d::default()
    };
    let shape = Copy3d {
        from: side(from_address, from),
        to: side(to_address, to),
        extent,
    };
    on_device(|| match stream {
        None => hooked!(copies::cuMemcpy3D_v2(In::of(&shape))),
        Some(stream) => hooked!(copies::cuMemcpy3DAsync_v2(In::of(&shape), stream)),
    })
}

fn copy_between_devices(
    to: usize,
    from: usize,
    devices: [i32; 2],
    bytes: usize,
    stream: Option<Handle>,
) -> Result {
    if devices == [0, 0] {
        copy(to, from, bytes, WITHIN_DEVICE, stream)
    } else {
        Err(INVALID_DEVICE)
    }
}

/// The address of `bytes` bytes at `offset` in a variable. It starts as zeros, since no image is read.
fn variable(symbol: usize, offset: usize, bytes: usize) -> Result<usize> {
    on_device(|| Ok(()))?;
    let mut variables = lock(&VARIABLES);
    let (size, address) = variables.get_mut(&symbol).ok_or(INVALID_SYMBOL)?;
    if offset.saturating_add(bytes) > *size {
        return Err(INVALID_VALUE);
    }
    if *address == 0 {
        *address = device::with(|machine| {
            machine
                .memory
                .allocate((*size).max(1), Place::Device(0), Kind::Variable, 0)
        })?;
    }
    Ok(*address + offset)
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterVar(
    _module: Handle,
    symbol: usize,
    _address: Handle,
    _name: Handle,
    _is_extern: i32,
    bytes: usize,
) {
    lock(&VARIABLES).insert(symbol, (bytes, 0));
}

functions! { finish;
    cudaMemcpy(to: usize, from: usize, bytes: usize, direction: i32) => copy(to, from, bytes, direction, None);
    cudaMemcpyAsync(to: usize, from: usize, bytes: usize, direction: i32, stream: Handle) => copy(to, from, bytes, direction, Some(stream));
    cudaMemcpyPeer(to: usize, to_device: i32, from: usize, from_device: i32, bytes: usize) => copy_between_devices(to, from, [to_device, from_device], bytes, None);
    cudaMemcpyPeerAsync(to: usize, to_device: i32, from: usize, from_device: i32, bytes: usize, stream: Handle) =>
        copy_between_devices(to, from, [to_device, from_device], bytes, Some(stream));
    cudaMemcpy2D(to: usize, to_pitch: usize, from: usize, from_pitch: usize, width: usize, height: usize, direction: i32) =>
        copy_2d([to, to_pitch], [from, from_pitch], [width, height], direction, None);
    cudaMemcpy2DAsync(to: usize, to_pitch: usize, from: usize, from_pitch: usize, width: usize, height: usize, direction: i32, stream: Handle) =>
        copy_2d([to, to_pitch], [from, from_pitch], [width, height], direction, Some(stream));
    cudaMemcpy3D(shape: In<Parameters3d>) => copy_3d(shape.get()?, None);
    cudaMemcpy3DAsync(shape: In<Parameters3d>, stream: Handle) => copy_3d(shape.get()?, Some(stream));

    cudaMemset(to: usize, value: i32, bytes: usize) => on_device(|| hooked!(copies::cuMemsetD8_v2(to, value as u8, bytes)));
    cudaMemsetAsync(to: usize, value: i32, bytes: usize, stream: Handle) => on_device(|| hooked!(copies::cuMemsetD8Async(to, value as u8, bytes, stream)));
    cudaMemset2D(to: usize, pitch: usize, value: i32, width: usize, height: usize) => on_device(|| hooked!(copies::cuMemsetD2D8_v2(to, pitch, value as u8, width, height)));
    cudaMemset2DAsync(to: usize, pitch: usize, value: i32, width: usize, height: usize, stream: Handle) =>
        on_device(|| hooked!(copies::cuMemsetD2D8Async(to, pitch, value as u8, width, height, stream)));

    cudaGetSymbolAddress(out: Out<usize>, symbol: usize) => out.set(variable(symbol, 0, 0)?);
    cudaMemcpyToSymbol(symbol: usize, from: usize, bytes: usize, offset: usize, direction: i32) => copy(variable(symbol, offset, bytes)?, from, bytes, direction, None);
    cudaMemcpyFromSymbol(to: usize, symbol: usize, bytes: usize, offset: usize, direction: i32) => copy(to, variable(symbol, offset, bytes)?, bytes, direction, None);
    cudaMemcpyToSymbolAsync(symbol: usize, from: usize, bytes: usize, offset: usize, direction: i32, stream: Handle) =>
        copy(variable(symbol, offset, bytes)?, from, bytes, direction, Some(stream));
    cudaMemcpyFromSymbolAsync(to: usize, symbol: usize, bytes: usize, offset: usize, direction: i32, stream: Handle) =>
        copy(to, variable(symbol, offset, bytes)?, bytes, direction, Some(stream));
}
