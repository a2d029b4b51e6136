//! What faultsweep's own tests add to the stand-in: a second card, and kernels that compute.
//!
//! The shipped library exports none of this. The tests link it into drivers of their own.

use std::sync::OnceLock;

use crate::abi::{In, Text};
use crate::device::{self, CardSpec};

/// A kernel that runs on the host.
#[repr(C)]
pub struct Kernel {
    /// The size of each argument, at most 8 bytes. The rest are 0.
    pub sizes: [usize; 4],
    /// Is given each argument in a word of its own, and returns 0 or the device's error.
    pub run: extern "C" fn(&[u64; 4]) -> i32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct TestSetup {
    pub cards: [CardSpec; 2],
    /// Gives the text of `CUDA_VISIBLE_DEVICES`, or of what stands for it.
    pub visible_devices: extern "C" fn() -> Text,
    pub find_kernel: extern "C" fn(Text) -> Option<&'static Kernel>,
}

pub static SETUP: OnceLock<TestSetup> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn simulate_set_up(setup: In<TestSetup>) {
    let _ = setup.get().map(|setup| SETUP.set(setup));
}

#[unsafe(no_mangle)]
extern "C" fn simulate_used(device: i32) -> usize {
    device::with(|machine| Ok(machine.memory.used(machine.device(device)?))).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn simulate_is_busy() -> bool {
    device::with(|machine| Ok(machine.is_busy())).unwrap_or(false)
}

/// The error of a kernel that has faulted, or 0.
#[unsafe(no_mangle)]
extern "C" fn simulate_error() -> i32 {
    crate::errors::status(device::with(|machine| machine.healthy()))
}
