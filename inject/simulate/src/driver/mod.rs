//! The driver's functions. The shim's hooks stand in front of these, as of a real driver's.

pub mod copies;
pub mod devices;
pub mod kernels;
pub mod memory;
pub mod streams;

use std::ffi::CStr;

use crate::abi::{Handle, Out, Text, functions};
use crate::device::{self, DRIVER_VERSION};
use crate::errors::{self, INVALID_VALUE, NOT_FOUND, NOT_SUPPORTED, Result, status};
use crate::notes;

/// One signature of one function, and the release that brought it.
#[repr(C)]
struct Entry {
    name: Text,
    since: i32,
    function: Handle,
}

unsafe extern "C" {
    /// In the C code that `build.rs` writes.
    safe fn simulate_driver_entries(count: &mut usize) -> *const Entry;
}

/// Gives the newest signature that `version` has, or null and the reason why there is none.
fn look_up(name: Text, out: &Out<Handle>, version: i32, reason: &Out<i32>) -> Result {
    const UNKNOWN_NAME: i32 = 1;
    const VERSION_TOO_OLD: i32 = 2;
    if version > DRIVER_VERSION {
        return Err(INVALID_VALUE);
    }
    let (name, mut count) = (name.get()?, 0);
    let first = simulate_driver_entries(&mut count);
    // SAFETY: it is a static array of that length.
    let entries = unsafe { std::slice::from_raw_parts(first, count) };
    let named = || entries.iter().filter(|entry| entry.name.get() == Ok(name));
    let best = named()
        .filter(|entry| entry.since <= version)
        .max_by_key(|entry| entry.since);
    reason.set_optional(match (best, named().next()) {
        (Some(_), _) => 0,
        (None, Some(_)) => VERSION_TOO_OLD,
        (None, None) => UNKNOWN_NAME,
    });
    out.set(best.map_or(0, |entry| entry.function))
}

fn describe(
    code: i32,
    out: &Out<Text>,
    text: fn(&errors::Description) -> Option<&'static CStr>,
) -> Result {
    let known = errors::describe(code).filter(|description| description.driver_name.is_some());
    let text = known.as_ref().and_then(text);
    out.set(text.map_or(Text::NULL, Text::of))?;
    text.map(drop).ok_or(INVALID_VALUE)
}

functions! { status;
    cuInit(flags: u32) => if flags == 0 { device::start() } else { Err(INVALID_VALUE) };
    cuDriverGetVersion(out: Out<i32>) => out.set(DRIVER_VERSION);
    cuGetErrorName(code: i32, out: Out<Text>) => describe(code, &out, |description| description.driver_name);
    cuGetErrorString(code: i32, out: Out<Text>) => describe(code, &out, |description| Some(description.message));
    cuGetProcAddress_v2(name: Text, out: Out<Handle>, version: i32, _flags: u64, reason: Out<i32>) => look_up(name, &out, version, &reason);
    cuGetProcAddress(name: Text, out: Out<Handle>, version: i32) => {
        look_up(name, &out, version, &Out::to(&mut 0))?;
        if out.get()? == 0 { Err(NOT_FOUND) } else { Ok(()) }
    };
    // This driver logs nothing, so the callback is never called.
    cuLogsRegisterCallback(_callback: Handle, _data: Handle, out: Out<Handle>) => Ok(device::new_handle()).map(|handle| out.set_optional(handle));
    cuLogsUnregisterCallback() => Ok(());
    // NVIDIA's runtime asks for these private tables as it starts, and cannot work without them.
    cuGetExportTable() => {
        notes::static_runtime();
        Err(NOT_SUPPORTED)
    };
}

#[unsafe(no_mangle)]
extern "C" fn simulate_unsupported_driver(function: Text) -> i32 {
    notes::unsupported_export(function);
    NOT_SUPPORTED
}
