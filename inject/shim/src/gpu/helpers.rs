//! The calls that the hooks make of their own. None may change the program's state.

use faultsweep_inject::Injector;

use super::{Handle, Identity, NO_DEVICE, SUCCESS, Status};
use crate::interpose::DriverFunction;

/// One API's functions for those calls.
pub(crate) struct DriverFunctions {
    pub get_device: DriverFunction<unsafe extern "C" fn(&mut u32) -> Status>,
    pub wait_for_device: DriverFunction<unsafe extern "C" fn() -> Status>,
    pub wait_for_stream: DriverFunction<unsafe extern "C" fn(Handle) -> Status>,
    pub free_memory: DriverFunction<unsafe extern "C" fn(Handle) -> Status>,
    /// The thread's current context, in an API whose memory belongs to one.
    pub context: fn() -> Handle,
    /// Learns of each status but success, and whether the driver knows nothing of it.
    pub failed: fn(Status, bool),
    /// Runs once, right after the first call that shows that there is a device.
    pub started: fn(&Injector),
    /// What the management library calls this device. It is asked right before an allocation.
    pub identity: fn(u32) -> Option<Identity>,
    /// Whether a loss also fails the calls that need no working device, such as counting devices.
    pub loss_fails_every_call: bool,
}

impl DriverFunctions {
    /// The thread's current device.
    pub fn device(&self) -> Option<u32> {
        let mut device = 0;
        // SAFETY: the call only writes its answer.
        (unsafe { self.get_device.get()?(&mut device) } == SUCCESS).then_some(device)
    }

    /// Waits for a live stream, or for the current device if that is 0.
    pub unsafe fn wait(&self, stream: Handle) -> Status {
        // SAFETY: the caller gives a live stream, or 0.
        let status = unsafe {
            match stream {
                0 => self.wait_for_device.get().map(|wait| wait()),
                _ => self.wait_for_stream.get().map(|wait| wait(stream)),
            }
        };
        status.unwrap_or(NO_DEVICE)
    }

    /// Frees device memory that the program has not been given.
    pub unsafe fn free(&self, address: Handle) {
        // SAFETY: the caller gives device memory that nobody uses.
        self.free_memory.get().map(|free| unsafe { free(address) });
    }
}
