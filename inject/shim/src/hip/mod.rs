//! Hooks on the HIP runtime, which has no driver interface beneath it.

mod copies;
mod last_error;
mod smi;
mod table;

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_uint, c_void};

use faultsweep_classifier::Class;
use faultsweep_inject::{Api, FunctionId, Injector};

use crate::device::may_meet;
use crate::gpu::{
    Driver, DriverFunctions, Gpu, Handle, Identity, Location, NO_DEVICE, SUCCESS, Status,
};
use crate::interpose::{DriverFunction, Trampoline, symbol_at};

pub(crate) use smi::TRAMPOLINES as SMI_TRAMPOLINES;
pub(crate) use table::TRAMPOLINES;

const API: Api = Api::Hip;

thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });

static DRIVER: Driver = Driver::new(
    API,
    &INSIDE,
    DriverFunctions {
        get_device: DriverFunction::new(c"hipGetDevice"),
        wait_for_device: DriverFunction::new(c"hipDeviceSynchronize"),
        wait_for_stream: DriverFunction::new(c"hipStreamSynchronize"),
        free_memory: DriverFunction::new(c"hipFree"),
        context: || 0,
        failed: last_error::note,
        started: note_if_faults_abort,
        identity,
        loss_fails_every_call: true,
    },
);

/// A loss is injected as ROCm 7 reports one. An earlier runtime ends the process instead, which no
/// program can handle, so its user is told what the trials do not show.
fn note_if_faults_abort(injector: &Injector) {
    static GET: DriverFunction<unsafe extern "C" fn(&mut c_int) -> Status> =
        DriverFunction::new(c"hipRuntimeGetVersion");
    if !may_meet(injector, |fault| fault.class() == Some(Class::DeviceLost)) {
        return;
    }
    let mut version = 0;
    // SAFETY: the call only writes its answer.
    let status = GET.get().map(|get| unsafe { get(&mut version) });
    let (major, minor) = (version / 10_000_000, version / 100_000 % 100);
    if status == Some(SUCCESS) && major < 7 {
        injector.state().note_unseen(&format!(
            "on HIP {major}.{minor} a real device fault aborts the process, so `device_lost` trials \
             show what the program would do on ROCm 7 or later, not on this version"
        ));
    }
}

/// The PCI address of `device`.
fn identity(device: u32) -> Option<Identity> {
    static GET: DriverFunction<unsafe extern "C" fn(*mut u8, c_int, u32) -> Status> =
        DriverFunction::new(c"hipDeviceGetPCIBusId");
    let mut text = [0; 32];
    // SAFETY: `text` has the room that is stated.
    let status = unsafe { GET.get()?(text.as_mut_ptr(), text.len() as c_int, device) };
    let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?;
    smi::pack_pci_address(text).filter(|_| status == SUCCESS)
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Dim3([c_uint; 3]);

/// The start of a `hipLaunchConfig_t` or a `HIP_LAUNCH_CONFIG`. Both have their stream at byte 32.
#[repr(C)]
struct LaunchConfig {
    grid_block_and_shared_bytes: [c_uint; 8],
    stream: Handle,
}

/// The location in a `hipMemAllocationProp`, which must be null or valid.
///
/// Early releases of ROCm 5 put it after one word, and have the allocation's type, which is never
/// zero, in the fifth. Later ones put it after two, and have a pointer there that is null on Linux.
unsafe fn location_of(properties: *const c_int) -> Option<Location> {
    // SAFETY: both layouts have more than five words.
    unsafe {
        let early = !properties.is_null() && *properties.add(4) != 0;
        Location::within(properties, if early { 1 } else { 2 })
    }
}

impl Gpu {
    /// The library writes a count of 0 along with its error. `out` must be null or valid.
    unsafe fn count_devices(
        &self,
        function: FunctionId,
        out: *mut c_int,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let status = self.start(function, real);
        if status == NO_DEVICE && !out.is_null() {
            // SAFETY: as the caller promises.
            unsafe { out.write(0) };
        }
        status
    }

    /// Puts a hook in place of the function that `real` writes to `out` when it succeeds.
    ///
    /// The library answers with one of its exports, whose name tells the version and the stream.
    unsafe fn hip_look_up(&self, out: *mut *mut c_void, real: impl FnOnce() -> Status) -> Status {
        let status = real();
        // SAFETY: as the caller promises.
        if let Some(found) = (status == SUCCESS).then(|| unsafe { &mut *out })
            && let Some(trampoline) =
                symbol_at(*found).and_then(|name| Trampoline::exporting(TRAMPOLINES, name))
        {
            *found = trampoline.hook_for(*found);
        }
        status
    }
}
