//! What a probe learns from one library, and sends back as JSON.

use serde::{Deserialize, Serialize};

/// What tells one card from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CardIdentity {
    /// Domain, bus, device and function.
    pub pci: Option<[u32; 4]>,
    /// All zeros where the driver has none.
    pub uuid: [u8; 16],
}

impl CardIdentity {
    /// The address decides where both have one. HIP and Vulkan give one AMD card different UUIDs,
    /// and HIP gives all cards without a serial number the same.
    pub fn is(self, other: Self) -> bool {
        match self.pci.zip(other.pci) {
            Some((ours, theirs)) => ours == theirs,
            None => self.uuid == other.uuid && self.uuid != [0; 16],
        }
    }
}

/// A device as one library shows it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct DeviceRecord {
    /// Its place in the library's own list.
    pub ordinal: usize,
    /// Of the library, or of the Vulkan driver. It compares only within an API.
    pub version: u32,
    pub card: CardIdentity,
    pub name: String,
    pub total_bytes: u64,
    pub free_bytes: u64,
    pub integrated: bool,
}

/// All that one library shows.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub records: Vec<DeviceRecord>,
    /// What went wrong with single devices.
    pub problems: Vec<String>,
}
