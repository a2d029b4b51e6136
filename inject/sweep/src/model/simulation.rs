//! The stand-in device that `--simulate` asks for.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use faultsweep_inject::Effect;
use serde::{Deserialize, Serialize};

use super::{Error, Options, Result};

/// A stand-in CUDA device. As text it is `cuda`, or `cuda:SIZE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub struct Simulation {
    /// The device's memory.
    pub bytes: u64,
}

impl Simulation {
    /// The API that it stands in for.
    pub const API: &str = "cuda";
    /// What every report of a simulated device says.
    pub const NOTICE: &str =
        "The CUDA device was simulated: its kernels compute nothing, so no result was checked.";
    /// How long a baseline may go on copying results back, unless `--timeout` is given.
    pub(crate) const COPY_BACK_LIMIT: Duration = Duration::from_secs(60);
}

impl FromStr for Simulation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const DEFAULT_BYTES: u64 = 24 << 30;
        /// All of a device must fit among a process's addresses.
        const MOST_BYTES: u64 = 16 << 40;
        let bytes = match text.split_once(':') {
            None if text == Self::API => DEFAULT_BYTES,
            Some((Self::API, size)) => {
                faultsweep_ledger::parse_size(size).map_err(|error| error.to_string())?
            }
            _ => {
                return Err(
                    "only `cuda` can be simulated; write cuda or cuda:SIZE, as in cuda:80GiB"
                        .to_owned(),
                );
            }
        };
        match bytes {
            1..=MOST_BYTES => Ok(Self { bytes }),
            _ => Err("write a size from 1 byte to 16 TiB".to_owned()),
        }
    }
}

impl fmt::Display for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", Self::API, self.bytes)
    }
}

impl From<Simulation> for String {
    fn from(simulation: Simulation) -> Self {
        simulation.to_string()
    }
}

impl TryFrom<String> for Simulation {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Options {
    /// Whether a success can be told from a wrong result.
    pub(crate) fn compares_results(&self) -> bool {
        !self.exit_only && self.simulate.is_none()
    }

    /// The API whose device is simulated, as a report names it.
    pub(crate) fn simulated_api(&self) -> Option<String> {
        self.simulate.map(|_| Simulation::API.to_owned())
    }

    /// On a simulated device, refuses each option and fault that only a result can give a meaning.
    pub(crate) fn check_simulation(&self) -> Result<()> {
        if self.simulate.is_none() {
            return Ok(());
        }
        let flags = [
            ("--output", self.output.is_some()),
            ("--ignore", !self.ignore.is_empty()),
            ("--ignore-key", !self.ignore_keys.is_empty()),
            ("--nmse", self.nmse.is_some()),
            ("--check", self.check.is_some()),
        ];
        let flag = flags
            .into_iter()
            .find(|(_, is_given)| *is_given)
            .map(|(flag, _)| flag.to_owned());
        let silent = self
            .parsed_faults()?
            .into_iter()
            .find(|fault| matches!(fault.effect, Effect::Drop | Effect::Corrupt(_)));
        match flag.or(silent.map(|fault| format!("--faults {fault}"))) {
            Some(option) => Err(Error::Usage(format!(
                "{option} cannot go with --simulate: the simulated device's kernels compute \
                 nothing, so no result is compared; leave out one of the two"
            ))),
            None => Ok(()),
        }
    }
}
