//! The live allocations of a device, and which of them are searched for results.

use std::collections::BTreeMap;

use ash::vk;
use faultsweep_interpose::fork::Mutex;

use crate::device::Charge;

/// The most bytes of [`HostAccess::Slow`] memory that are searched for results, on each device.
/// Each read of it crosses the bus, so a search of a model's weights would look like a hang.
pub(super) const SLOW_BYTES_SEARCHED: u64 = 64 << 10;

pub(super) type Allocations = Mutex<BTreeMap<vk::DeviceMemory, Allocation>>;

pub(super) struct Allocation {
    pub charge: Charge,
    /// Tells this allocation from an earlier one that had the same handle.
    pub serial: u64,
    /// [`HostAccess::None`] if it is not searched for results.
    pub access: HostAccess,
    pub mapping: Option<Mapping>,
}

#[derive(Clone, Copy)]
pub(super) struct Mapping {
    pub address: usize,
    pub offset: u64,
    pub size: u64,
}

/// How the host can read what the device writes, with no further call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum HostAccess {
    None,
    Fast,
    /// The memory is on a discrete card, and the host does not cache it.
    Slow,
}

impl HostAccess {
    pub fn of(memory: vk::MemoryPropertyFlags, is_discrete: bool) -> Self {
        use vk::MemoryPropertyFlags as Flags;
        let is_on_card = is_discrete && memory.contains(Flags::DEVICE_LOCAL);
        if !memory.contains(Flags::HOST_VISIBLE | Flags::HOST_COHERENT) {
            Self::None
        } else if is_on_card && !memory.contains(Flags::HOST_CACHED) {
            Self::Slow
        } else {
            Self::Fast
        }
    }
}

/// Whether `bytes` more of slow memory can be searched, beside that of `live`.
pub(super) fn can_search_slow(live: &BTreeMap<vk::DeviceMemory, Allocation>, bytes: u64) -> bool {
    let slow = live.values().filter(|own| own.access == HostAccess::Slow);
    bytes <= SLOW_BYTES_SEARCHED - slow.map(|own| own.charge.bytes()).sum::<u64>()
}
