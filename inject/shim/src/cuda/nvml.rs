//! The memory queries of NVML, NVIDIA's management library.

use std::ffi::{CStr, c_uint};

use super::DRIVER;
use crate::gpu::{Gpu, Handle, Identity, Library, Memory, SUCCESS, Status, trampolines};
use crate::interpose::Trampoline;

#[rustfmt::skip]
pub(crate) static TRAMPOLINES: &[Trampoline] = trampolines! {
    manage nvmlDeviceGetMemoryInfo 0 [nvmlDeviceGetMemoryInfo] (device: Handle, out: *mut MemoryInfo) => nvml_memory(device, out);
    manage nvmlDeviceGetMemoryInfo 0 [nvmlDeviceGetMemoryInfo_v2] (device: Handle, out: *mut MemoryInfoV2) => nvml_memory_2(device, out);
};

/// An `nvmlMemory_t`. What is not free counts as used.
#[repr(C)]
struct MemoryInfo {
    total: u64,
    free: u64,
    used: u64,
}

/// An `nvmlMemory_v2_t`. What is not free is used, or reserved by the driver.
#[repr(C)]
struct MemoryInfoV2 {
    version: c_uint,
    total: u64,
    reserved: u64,
    free: u64,
    used: u64,
}

/// The UUID of `device`, which must be a valid handle. NVML gives it as `GPU-` and hexadecimal groups.
unsafe fn identity(nvml: Library, device: Handle) -> Option<Identity> {
    type GetUuid = unsafe extern "C" fn(Handle, *mut u8, c_uint) -> Status;
    let mut text = [0; 96];
    // SAFETY: that is the function's type, and `text` has the room that is stated.
    let status = unsafe {
        nvml.function::<GetUuid>(c"nvmlDeviceGetUUID")?(
            device,
            text.as_mut_ptr(),
            text.len() as c_uint,
        )
    };
    let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?;
    let (_, groups) = text.split_once('-').filter(|_| status == SUCCESS)?;
    Identity::from_str_radix(&groups.replace('-', ""), 16).ok()
}

impl Gpu {
    /// The arguments must be those of `real`.
    unsafe fn nvml_memory(
        &self,
        nvml: Library,
        device: Handle,
        out: *mut MemoryInfo,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let status = real();
        // SAFETY: a query that succeeds was given a valid handle, and has filled `out`.
        unsafe {
            if status == SUCCESS
                && let Some(limit) = self.limit_of(|| identity(nvml, device))
            {
                let MemoryInfo { total, free, .. } = *out;
                let shown = Memory { total, free }.under(limit);
                *out = MemoryInfo {
                    total: shown.total,
                    free: shown.free,
                    used: shown.used(),
                };
            }
        }
        status
    }

    /// The arguments must be those of `real`.
    unsafe fn nvml_memory_2(
        &self,
        nvml: Library,
        device: Handle,
        out: *mut MemoryInfoV2,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let status = real();
        // SAFETY: a query that succeeds was given a valid handle, and has filled `out`.
        unsafe {
            if status == SUCCESS
                && let Some(limit) = self.limit_of(|| identity(nvml, device))
            {
                let MemoryInfoV2 {
                    version,
                    total,
                    reserved,
                    free,
                    ..
                } = *out;
                let shown = Memory { total, free }.under(limit);
                // The driver's part is the first to go, since a limit counts only the program's.
                let reserved = reserved
                    .saturating_sub(total - shown.total)
                    .min(shown.used());
                *out = MemoryInfoV2 {
                    version,
                    total: shown.total,
                    reserved,
                    free: shown.free,
                    used: shown.used() - reserved,
                };
            }
        }
        status
    }
}
