//! Hooks on the CUDA driver.
//!
//! The runtime is left alone. It reaches the driver through `cuGetProcAddress`, even when linked
//! statically, so each call counts once and `cudaGetLastError` stays the runtime's own.

mod copies;
mod nvml;
mod table;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;

use faultsweep_inject::{Api, FunctionId};

use crate::gpu::{Driver, DriverFunctions, Gpu, Handle, Identity, SUCCESS, Status};
use crate::interpose::DriverFunction;

pub(crate) use nvml::TRAMPOLINES as NVML_TRAMPOLINES;
pub(crate) use table::TRAMPOLINES;

const API: Api = Api::Cuda;

/// The newest version whose signatures the table was checked against.
const NEWEST: c_int = 13050;

thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });

static DRIVER: Driver = Driver::new(
    API,
    &INSIDE,
    DriverFunctions {
        get_device: DriverFunction::new(c"cuCtxGetDevice"),
        wait_for_device: DriverFunction::new(c"cuCtxSynchronize"),
        wait_for_stream: DriverFunction::new(c"cuStreamSynchronize"),
        free_memory: DriverFunction::new(c"cuMemFree_v2"),
        context,
        failed: |_, _| (),
        started: |_| (),
        identity,
        loss_fails_every_call: false,
    },
);

fn context() -> Handle {
    static GET: DriverFunction<unsafe extern "C" fn(&mut Handle) -> Status> =
        DriverFunction::new(c"cuCtxGetCurrent");
    let mut context = 0;
    // SAFETY: the call only writes its answer.
    GET.get().map(|get| unsafe { get(&mut context) });
    context
}

/// The UUID of `device`. The second version tells the parts of a partitioned card apart.
fn identity(device: u32) -> Option<Identity> {
    type GetUuid = unsafe extern "C" fn(&mut [u8; 16], u32) -> Status;
    static VERSIONS: [DriverFunction<GetUuid>; 2] = [
        DriverFunction::new(c"cuDeviceGetUuid_v2"),
        DriverFunction::new(c"cuDeviceGetUuid"),
    ];
    let (get, mut uuid) = (VERSIONS.iter().find_map(DriverFunction::get)?, [0; 16]);
    // SAFETY: the call only writes its answer.
    (unsafe { get(&mut uuid, device) } == SUCCESS).then(|| Identity::from_be_bytes(uuid))
}

/// Whether the primary context of `device` exists, if the driver says.
fn is_active(device: c_int) -> Option<bool> {
    static GET: DriverFunction<unsafe extern "C" fn(c_int, &mut c_uint, &mut c_int) -> Status> =
        DriverFunction::new(c"cuDevicePrimaryCtxGetState");
    let mut active = 0;
    // SAFETY: the call only writes its answers.
    (unsafe { GET.get()?(device, &mut 0, &mut active) } == SUCCESS).then_some(active != 0)
}

/// The start of a `CUlaunchConfig`.
#[repr(C)]
struct LaunchConfig {
    grid_block_and_shared_bytes: [c_uint; 7],
    stream: Handle,
}

impl Gpu {
    /// Only the call that makes the context can fail. Later ones add a reference.
    fn retain_primary(
        &self,
        function: FunctionId,
        device: c_int,
        real: impl FnOnce() -> Status,
    ) -> Status {
        match is_active(device) {
            Some(true) => real(),
            _ => self.plain_on(function, device, real),
        }
    }

    /// Puts a hook in place of the function that `real` finds. The arguments must be those of `real`.
    unsafe fn cuda_look_up(
        &self,
        (name, out): (*const c_char, *mut *mut c_void),
        (version, flags): (c_int, u64),
        real: impl FnOnce() -> Status,
    ) -> Status {
        type LookUp = unsafe extern "C" fn(*const c_char, &mut *mut c_void, c_int, u64) -> Status;
        static LOOK_UP: DriverFunction<LookUp> = DriverFunction::new(c"cuGetProcAddress");
        let status = real();
        // SAFETY: a look-up that succeeds was given a C string, and has written to `out`.
        unsafe {
            if status != SUCCESS || (*out).is_null() {
                return status;
            }
            let wanted = CStr::from_ptr(name).to_bytes();
            let named = TRAMPOLINES
                .iter()
                .filter(|own| own.name.as_bytes() == wanted);
            let trampoline = named
                .filter(|trampoline| trampoline.since <= version)
                .max_by_key(|trampoline| trampoline.since);
            // A later version may have another signature, unless it is the very same function.
            let is_known = || {
                let mut known = null_mut();
                LOOK_UP
                    .get()
                    .map(|find| find(name, &mut known, NEWEST, flags));
                known == *out
            };
            if let Some(trampoline) = trampoline.filter(|_| version <= NEWEST || is_known()) {
                *out = trampoline.hook_for(*out);
            }
        }
        status
    }
}
