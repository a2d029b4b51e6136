//! Which cards there are, and which of them the program may see.

use crate::errors::{NO_DEVICE, Result};
use crate::{notes, testing};

/// The newest CUDA release whose functions `names` lists.
pub const DRIVER_VERSION: i32 = 13050;

/// The command puts the device's size here, in bytes. The sizes of any outer runs follow, after colons.
const SIZE_VARIABLE: &str = "FAULTSWEEP_SIMULATED_BYTES";

#[repr(C)]
#[derive(Clone, Copy)]
pub struct CardSpec {
    pub bytes: usize,
    pub integrated: bool,
}

/// A card, with its number on the machine. `CUDA_VISIBLE_DEVICES` does not change that.
#[derive(Clone, Copy)]
pub struct Device {
    pub number: u8,
    pub card: CardSpec,
}

impl Device {
    pub fn name(&self) -> String {
        format!("Simulated CUDA device {}", self.number)
    }

    pub fn uuid(&self) -> [u8; 16] {
        [0xc0 + self.number; 16]
    }

    /// The form in which NVML gives it.
    pub fn uuid_text(&self) -> String {
        let byte = format!("{:02x}", self.uuid()[0]);
        format!(
            "GPU-{}",
            [4, 2, 2, 2, 6].map(|bytes| byte.repeat(bytes)).join("-")
        )
    }

    pub fn bus(&self) -> u8 {
        self.number + 1
    }

    pub fn bus_id(&self) -> String {
        format!("0000:{:02x}:00.0", self.bus())
    }
}

/// Every card of the machine.
pub fn installed() -> Result<Vec<Device>> {
    let cards = match testing::SETUP.get() {
        Some(setup) => setup.cards.to_vec(),
        None => {
            let size = std::env::var(SIZE_VARIABLE).ok();
            let Some(bytes) = size.and_then(|size| size.split(':').next()?.parse().ok()) else {
                notes::problem(&format!(
                    "the simulated CUDA device is loaded, but this run did not ask for it ({SIZE_VARIABLE} has no size); give --simulate cuda here too"
                ));
                return Err(NO_DEVICE);
            };
            vec![CardSpec {
                bytes,
                integrated: false,
            }]
        }
    };
    Ok((0..)
        .zip(cards)
        .map(|(number, card)| Device { number, card })
        .collect())
}

/// The cards that `CUDA_VISIBLE_DEVICES` lists. The list ends at its first entry that is no card.
pub fn visible() -> Result<Vec<Device>> {
    let mut left = installed()?;
    let list = match testing::SETUP.get() {
        Some(setup) => (setup.visible_devices)()
            .get()
            .ok()
            .map(|list| list.to_string_lossy().into_owned()),
        None => {
            std::env::var_os("CUDA_VISIBLE_DEVICES").map(|list| list.to_string_lossy().into_owned())
        }
    };
    let Some(list) = list else {
        return Ok(left);
    };
    let take = |entry: &str| {
        let is_named = |device: &Device| {
            entry.parse() == Ok(device.number)
                || (entry.starts_with("GPU-") && device.uuid_text().starts_with(entry))
        };
        Some(left.remove(left.iter().position(is_named)?))
    };
    Ok(list.split(',').map(str::trim).map_while(take).collect())
}
