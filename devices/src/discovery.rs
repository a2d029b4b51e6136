//! Lists the devices, and reads their free memory again.

use std::time::Duration;

use serde::Serialize;

use crate::device::Device;
use crate::libraries::SearchPath;
use crate::{merge, runner, variables};

/// How long [`discover`] waits for a driver. A sleeping card can take many seconds to wake.
pub const DISCOVERY_LIMIT: Duration = Duration::from_secs(30);
/// How long [`Discovery::refresh`] waits for a driver.
pub const REFRESH_LIMIT: Duration = Duration::from_secs(3);

/// What [`discover`] found. It serialises as `faultsweep devices --json` prints it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Discovery {
    /// Each card once, in order of API and id.
    pub devices: Vec<Device>,
    /// Why the list may be incomplete, or a back end may not see the same. Each is one line.
    pub warnings: Vec<String>,
}

/// Some device's free memory could not be read again.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot refresh free memory: {}", warnings.join("; "))]
#[non_exhaustive]
pub struct RefreshError {
    /// What went wrong, as in [`Discovery::warnings`].
    pub warnings: Vec<String>,
}

/// Lists the devices. It blocks for up to [`DISCOVERY_LIMIT`].
pub fn discover() -> Discovery {
    discover_within(DISCOVERY_LIMIT)
}

/// [`discover`], with another time limit.
pub fn discover_within(limit: Duration) -> Discovery {
    let path = SearchPath::read();
    let mut warnings = variables::warnings();
    warnings.extend(path.ggml_conflict());
    let listings = runner::probe_all(path.drivers(), limit, &mut warnings);
    Discovery {
        devices: merge::merge(listings, variables::filter),
        warnings,
    }
}

impl Discovery {
    /// Reads each device's free memory again. It blocks for up to [`REFRESH_LIMIT`], and neither
    /// adds nor removes a device.
    ///
    /// # Errors
    ///
    /// If a driver does not answer, or no longer shows a device. Those devices keep their old
    /// figure, one that cannot be opened gets 0, and all others are refreshed.
    pub fn refresh(&mut self) -> Result<(), RefreshError> {
        self.refresh_within(REFRESH_LIMIT)
    }

    /// [`Discovery::refresh`], with another time limit.
    ///
    /// # Errors
    ///
    /// As for [`Discovery::refresh`].
    pub fn refresh_within(&mut self, limit: Duration) -> Result<(), RefreshError> {
        let mut libraries: Vec<_> = self.devices.iter().map(Device::source).collect();
        libraries.sort();
        libraries.dedup();
        let mut warnings = Vec::new();
        for (library, records) in runner::probe_all(libraries, limit, &mut warnings) {
            for device in self
                .devices
                .iter_mut()
                .filter(|device| device.source() == library)
            {
                match merge::find_again(device, &records) {
                    Some(record) => device.free_bytes = record.free_bytes,
                    None => warnings.push(library.warning(format_args!(
                        "{} is gone: the driver no longer lists it",
                        device.name
                    ))),
                }
            }
        }
        if warnings.is_empty() {
            Ok(())
        } else {
            Err(RefreshError { warnings })
        }
    }
}
