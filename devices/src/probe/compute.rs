//! CUDA's driver and HIP's runtime, which describe devices through the same calls under two names.
//!
//! cudarc gives the types, but not the functions. It opens whichever `libcuda.so` comes first, which
//! may be a toolkit's stub, and reads results as an enum that a newer driver's codes do not fit.

use std::ffi::{c_int, c_uint};
use std::path::Path;
use std::ptr::null_mut;

use cudarc::driver::sys::{CUcontext, CUdevice, CUdevice_attribute, CUuuid};
use faultsweep_classifier::Api;
use libloading::Library as LoadedLibrary;

use super::calls::{Result, failure, function, text};
use crate::listing::{CardIdentity, DeviceRecord, Listing};

/// More than any machine has, so that a driver's nonsense is an error and not a long loop.
const MOST_DEVICES: c_int = 1024;

struct EntryPoints {
    codes: Api,
    init: &'static str,
    version: &'static str,
    count: &'static str,
    device: &'static str,
    name: &'static str,
    uuid: &'static str,
    bus_id: &'static str,
    attribute: &'static str,
    total: &'static str,
    integrated: c_int,
    free_bytes: fn(&Driver, CUdevice) -> Result<usize>,
}

const CUDA: EntryPoints = EntryPoints {
    codes: Api::CudaDriver,
    init: "cuInit",
    version: "cuDriverGetVersion",
    count: "cuDeviceGetCount",
    device: "cuDeviceGet",
    name: "cuDeviceGetName",
    uuid: "cuDeviceGetUuid",
    bus_id: "cuDeviceGetPCIBusId",
    attribute: "cuDeviceGetAttribute",
    total: "cuDeviceTotalMem_v2",
    integrated: CUdevice_attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED as c_int,
    free_bytes: cuda_free_bytes,
};

const HIP: EntryPoints = EntryPoints {
    codes: Api::Hip,
    init: "hipInit",
    version: "hipRuntimeGetVersion",
    count: "hipGetDeviceCount",
    device: "hipDeviceGet",
    name: "hipDeviceGetName",
    uuid: "hipDeviceGetUuid",
    bus_id: "hipDeviceGetPCIBusId",
    attribute: "hipDeviceGetAttribute",
    total: "hipDeviceTotalMem",
    // `hipDeviceAttributeIntegrated`, since ROCm 5.
    integrated: 16,
    free_bytes: hip_free_bytes,
};

struct Driver {
    library: &'static LoadedLibrary,
    entry_points: &'static EntryPoints,
}

/// Calls the function `$name`, which takes these types and returns a code.
macro_rules! call {
    ($driver:expr, $name:expr, $($argument:expr => $type:ty),*) => {{
        // SAFETY: each use states the types of the vendor's header, and passes pointers to live
        // places of the size that the function writes.
        let code = unsafe {
            function::<unsafe extern "C" fn($($type),*) -> c_int>($driver.library, $name).map(|f| f($($argument),*))
        };
        code.and_then(|code| match code {
            0 => Ok(()),
            _ => Err(failure($driver.entry_points.codes, $name, code)),
        })
    }};
}

pub(super) fn cuda(library: &'static LoadedLibrary) -> Result<Listing> {
    let driver = Driver {
        library,
        entry_points: &CUDA,
    };
    driver.init()?;
    driver.list()
}

pub(super) fn hip(library: &'static LoadedLibrary) -> Result<Listing> {
    let driver = Driver {
        library,
        entry_points: &HIP,
    };
    let Err(problem) = driver.init() else {
        return driver.list();
    };
    const NO_DEVICE: c_int = 100;
    let none = driver.number(HIP.count) == Err(failure(HIP.codes, HIP.count, NO_DEVICE));
    if none && is_rocm_without_driver() {
        Ok(Listing::default())
    } else {
        Err(problem)
    }
}

/// Other packages bring ROCm to machines with no AMD card, where it is as good as absent. With the
/// kernel's driver there, no device is news: the user may lack the right to open it.
fn is_rocm_without_driver() -> bool {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
    // SAFETY: the name is a C string, and with `RTLD_NOLOAD` nothing is loaded.
    let rocm = unsafe { libc::dlopen(c"libhsa-runtime64.so.1".as_ptr(), flags) };
    !rocm.is_null() && !Path::new("/dev/kfd").exists()
}

impl Driver {
    fn init(&self) -> Result<()> {
        call!(self, self.entry_points.init, 0 => c_uint)
    }

    fn number(&self, name: &str) -> Result<c_int> {
        let mut number = 0;
        call!(self, name, &raw mut number => *mut c_int).map(|()| number)
    }

    fn text(&self, name: &str, device: CUdevice) -> Result<String> {
        const CAPACITY: c_int = 256;
        let mut buffer = [0; CAPACITY as usize];
        call!(self, name, buffer.as_mut_ptr() => *mut u8, CAPACITY => c_int, device => CUdevice)?;
        Ok(text(buffer))
    }

    fn free_on_current(&self, name: &str) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        call!(self, name, &raw mut free => *mut usize, &raw mut total => *mut usize).map(|()| free)
    }

    fn list(&self) -> Result<Listing> {
        let count = self.number(self.entry_points.count)?;
        if !(0..=MOST_DEVICES).contains(&count) {
            return Err(format!(
                "it claims to have {count} devices, which cannot be true, so none is listed"
            ));
        }
        let version = self
            .number(self.entry_points.version)
            .unwrap_or(0)
            .try_into()
            .unwrap_or(0);
        let mut answer = Listing::default();
        for ordinal in 0..count {
            // A device that is full, or in another's exclusive use, is still there.
            let described = self.describe(ordinal).and_then(|(device, record)| {
                let free = (self.entry_points.free_bytes)(self, device);
                let free_bytes = record.total_bytes.min(*free.as_ref().unwrap_or(&0) as u64);
                answer.records.push(DeviceRecord {
                    version,
                    free_bytes,
                    ..record
                });
                free.map_err(|problem| format!("{problem}, so none of its memory counts as free"))
            });
            answer.problems.extend(
                described
                    .err()
                    .map(|problem| format!("device {ordinal}: {problem}")),
            );
        }
        Ok(answer)
    }

    fn describe(&self, ordinal: c_int) -> Result<(CUdevice, DeviceRecord)> {
        let names = self.entry_points;
        let (mut device, mut total, mut integrated) = (0, 0, 0);
        call!(self, names.device, &raw mut device => *mut CUdevice, ordinal => c_int)?;
        call!(self, names.total, &raw mut total => *mut usize, device => CUdevice)?;
        call!(self, names.attribute, &raw mut integrated => *mut c_int, names.integrated => c_int, device => CUdevice)?;
        // Old libraries have no UUID, and a GPU that is part of a chip has no address.
        let mut uuid = CUuuid { bytes: [0; 16] };
        let _ = call!(self, names.uuid, &raw mut uuid => *mut CUuuid, device => CUdevice);
        let pci = self
            .text(names.bus_id, device)
            .ok()
            .and_then(|id| pci_address(&id));
        let record = DeviceRecord {
            ordinal: ordinal as usize,
            card: CardIdentity {
                pci,
                uuid: uuid.bytes.map(|byte| byte as u8),
            },
            name: self.text(names.name, device)?,
            total_bytes: total as u64,
            integrated: integrated != 0,
            ..DeviceRecord::default()
        };
        Ok((device, record))
    }
}

fn cuda_free_bytes(driver: &Driver, device: CUdevice) -> Result<usize> {
    let mut context = null_mut();
    call!(driver, "cuDevicePrimaryCtxRetain", &raw mut context => *mut CUcontext, device => CUdevice)?;
    let free = call!(driver, "cuCtxSetCurrent", context => CUcontext)
        .and_then(|()| driver.free_on_current("cuMemGetInfo_v2"));
    // A context holds memory that a running back end may want.
    let _ = call!(driver, "cuDevicePrimaryCtxRelease_v2", device => CUdevice);
    free
}

fn hip_free_bytes(driver: &Driver, device: CUdevice) -> Result<usize> {
    call!(driver, "hipSetDevice", device => c_int)?;
    driver.free_on_current("hipMemGetInfo")
}

/// Reads `DOMAIN:BUS:DEVICE.FUNCTION`, in hexadecimal.
fn pci_address(id: &str) -> Option<[u32; 4]> {
    let parts: Option<Vec<_>> = id
        .split([':', '.'])
        .map(|part| u32::from_str_radix(part, 16).ok())
        .collect();
    parts?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::pci_address;

    #[test]
    fn an_address_reads_the_same_in_any_case_and_width() {
        assert_eq!(pci_address("0001:c1:00.2"), Some([1, 0xc1, 0, 2]));
        assert_eq!(pci_address("00000001:C1:00.2"), Some([1, 0xc1, 0, 2]));
        assert_eq!(pci_address("c1:00.2"), None);
        assert_eq!(pci_address(""), None);
    }
}
