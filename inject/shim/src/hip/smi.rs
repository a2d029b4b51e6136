//! The memory queries of AMD's two management libraries, AMD SMI and the older ROCm SMI.
//!
//! They differ in names, and in that one takes a handle for a device and the other an index.

use std::ffi::{CStr, c_int};

use super::DRIVER;
use crate::device::Limit;
use crate::gpu::{Gpu, Handle, Identity, Library, Memory, SUCCESS, Status, trampolines};
use crate::interpose::Trampoline;

#[rustfmt::skip]
pub(crate) static TRAMPOLINES: &[Trampoline] = trampolines! {
    manage amdsmi_get_gpu_memory_total 0 [amdsmi_get_gpu_memory_total] (device: Handle, kind: c_int, out: *mut u64) => smi_total(&AMD_SMI, (device, kind, out));
    manage amdsmi_get_gpu_memory_usage 0 [amdsmi_get_gpu_memory_usage] (device: Handle, kind: c_int, out: *mut u64) => smi_used(&AMD_SMI, (device, kind, out));
    manage amdsmi_get_gpu_vram_usage 0 [amdsmi_get_gpu_vram_usage] (device: Handle, out: *mut VramUsage) => smi_usage(device, out);
    manage rsmi_dev_memory_total_get 0 [rsmi_dev_memory_total_get] (device: u32, kind: c_int, out: *mut u64) => smi_total(&ROCM_SMI, (device, kind, out));
    manage rsmi_dev_memory_usage_get 0 [rsmi_dev_memory_usage_get] (device: u32, kind: c_int, out: *mut u64) => smi_used(&ROCM_SMI, (device, kind, out));
};

/// One library's names for the functions that the hooks call.
struct FunctionNames {
    pci_address: &'static CStr,
    total: &'static CStr,
}

const AMD_SMI: FunctionNames = FunctionNames {
    pci_address: c"amdsmi_get_gpu_bdf_id",
    total: c"amdsmi_get_gpu_memory_total",
};
const ROCM_SMI: FunctionNames = FunctionNames {
    pci_address: c"rsmi_dev_pci_id_get",
    total: c"rsmi_dev_memory_total_get",
};

/// The kinds of memory that are the device's own: all of it, and the part that the host can map.
const VRAM: [c_int; 2] = [0, 1];

/// The start of an `amdsmi_vram_usage_t`, in MiB.
#[repr(C)]
struct VramUsage {
    total: u32,
    used: u32,
}

/// A PCI address as both libraries pack it, from HIP's form `0000:c1:00.0`.
pub(super) fn pack_pci_address(text: &str) -> Option<Identity> {
    let mut parts = text.split([':', '.']);
    let mut next = |shift: u32| Some(Identity::from_str_radix(parts.next()?, 16).ok()? << shift);
    Some(next(32)? | next(8)? | next(3)? | next(0)?)
}

impl Gpu {
    /// `device` must be valid, and of the type that the library of these names takes.
    unsafe fn smi_limit<D>(&self, smi: Library, names: &FunctionNames, device: D) -> Option<Limit> {
        /// Leaves out the bits between the domain and the bus, which can number a partition.
        const ADDRESS: u64 = 0xffff_ffff_0000_ffff;
        let mut address = 0;
        // SAFETY: that is the function's type, as the caller promises, and it only writes its answer.
        self.limit_of(|| unsafe {
            let get: unsafe extern "C" fn(D, &mut u64) -> Status =
                smi.function(names.pci_address)?;
            (get(device, &mut address) == SUCCESS).then(|| (address & ADDRESS).into())
        })
    }

    /// The arguments must be those of `real`, which is of the library of these names.
    unsafe fn smi_total<D>(
        &self,
        smi: Library,
        names: &FunctionNames,
        (device, kind, out): (D, c_int, *mut u64),
        real: impl FnOnce() -> Status,
    ) -> Status {
        let status = real();
        // SAFETY: a query that succeeds was given a valid device, and has written to `out`.
        unsafe {
            if status == SUCCESS
                && VRAM.contains(&kind)
                && let Some(limit) = self.smi_limit(smi, names, device)
            {
                *out = limit.total.min(*out);
            }
        }
        status
    }

    /// The arguments must be those of `real`, which is of the library of these names.
    unsafe fn smi_used<D: Copy>(
        &self,
        smi: Library,
        names: &FunctionNames,
        (device, kind, out): (D, c_int, *mut u64),
        real: impl FnOnce() -> Status,
    ) -> Status {
        let status = real();
        let mut total = 0;
        // SAFETY: a query that succeeds was given a valid device, and has written to `out`. The
        // query of the total has the same parameters.
        unsafe {
            if status == SUCCESS
                && VRAM.contains(&kind)
                && let Some(limit) = self.smi_limit(smi, names, device)
                && let Some(get) =
                    smi.function::<unsafe extern "C" fn(D, c_int, &mut u64) -> Status>(names.total)
                && get(device, kind, &mut total) == SUCCESS
            {
                *out = Memory::from_used(total, *out).under(limit).used();
            }
        }
        status
    }

    /// The arguments must be those of `real`.
    unsafe fn smi_usage(
        &self,
        smi: Library,
        device: Handle,
        out: *mut VramUsage,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let status = real();
        // SAFETY: a query that succeeds was given a valid device, and has filled `out`.
        unsafe {
            if status == SUCCESS
                && let Some(limit) = self.smi_limit(smi, &AMD_SMI, device)
            {
                let [total, used] = [(*out).total, (*out).used].map(|mib| u64::from(mib) << 20);
                let shown = Memory::from_used(total, used).under(limit);
                // Free memory is rounded down, so that a program can allocate all that it is shown.
                let [total, free] = [shown.total, shown.free].map(|bytes| (bytes >> 20) as u32);
                *out = VramUsage {
                    total,
                    used: total - free,
                };
            }
        }
        status
    }
}
