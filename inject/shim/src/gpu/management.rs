//! Shows a limit in the vendors' management libraries, from which some programs read free memory.
//!
//! Those libraries number devices in their own way, and ignore `CUDA_VISIBLE_DEVICES`. So a device
//! is matched by its identity, which is noted at the process's first allocation on it.

use std::ffi::{CStr, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use faultsweep_interpose::fork::Mutex;
use faultsweep_interpose::{as_function, loaded};

use super::Gpu;
use crate::device::Limit;

/// What a driver and its management library both call a device: its UUID, or its PCI address.
pub(crate) type Identity = u128;

/// The devices on which this process has allocated.
pub(super) struct Identities {
    /// The devices that have been asked for theirs, as bits.
    asked: AtomicU64,
    numbers: Mutex<Vec<(Identity, u32)>>,
}

impl Identities {
    pub const fn new() -> Self {
        Self {
            asked: AtomicU64::new(0),
            numbers: Mutex::new(Vec::new()),
        }
    }
}

/// The copy of a management library that a call is for. A process can have two that define the
/// same names, since AMD SMI contains ROCm SMI.
#[derive(Clone, Copy)]
pub(crate) struct Library(pub *const c_void);

impl Library {
    /// `F` must be the type of its function `name`.
    pub unsafe fn function<F: Copy>(self, name: &CStr) -> Option<F> {
        let address = loaded::in_module(loaded::module_of(self.0)?, name)?;
        // SAFETY: as the caller promises.
        Some(unsafe { as_function(address) })
    }
}

/// A device's memory in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Memory {
    pub total: u64,
    pub free: u64,
}

impl Memory {
    pub fn from_used(total: u64, used: u64) -> Self {
        let free = total.saturating_sub(used);
        Self { total, free }
    }

    pub fn used(self) -> u64 {
        self.total.saturating_sub(self.free)
    }

    /// These figures under `limit`, which never raises them.
    pub fn under(self, limit: Limit) -> Self {
        Self {
            total: self.total.min(limit.total),
            free: self.free.min(limit.free),
        }
    }
}

impl Gpu {
    /// Notes the identity of a device on which the program is about to allocate.
    #[inline]
    pub(super) fn identify(&self, device: u32) {
        let (known, bit) = (
            &self.driver.identities,
            1_u64.checked_shl(device).unwrap_or(0),
        );
        if known.asked.load(Relaxed) & bit != bit && known.asked.fetch_or(bit, Relaxed) & bit == 0 {
            let identity = (self.driver.helpers.identity)(device);
            known.numbers.lock().extend(identity.zip(Some(device)));
        }
    }

    /// The limit of the device that `identity` gives, if the run has one.
    pub fn limit_of(&self, identity: impl FnOnce() -> Option<Identity>) -> Option<Limit> {
        let total = self.limit(0)?.total;
        let number = identity().and_then(|identity| {
            let numbers = self.driver.identities.numbers.lock();
            Some(numbers.iter().find(|own| own.0 == identity)?.1)
        });
        // Every device has the same limit, and this process holds nothing on one that it has not met.
        number.map_or(Some(Limit { total, free: total }), |number| {
            self.limit(number)
        })
    }
}
