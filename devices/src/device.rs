//! A device as the caller sees it.

use std::path::PathBuf;

use faultsweep_ledger::{Pool, PoolBuilder};
use serde::Serialize;

use crate::api::Api;
use crate::libraries::Library;
use crate::listing::CardIdentity;

/// One card.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Device {
    /// The API that lists it.
    pub api: Api,
    /// Its number among the listed devices of that API, from 0 and with no gaps.
    pub id: usize,
    /// What selects it in `CUDA_VISIBLE_DEVICES`, `HIP_VISIBLE_DEVICES` or `GGML_VK_VISIBLE_DEVICES`.
    pub filter_id: String,
    /// The driver's name for it.
    pub name: String,
    /// All its memory.
    pub total_bytes: u64,
    /// The memory that was free when it was last probed. It is 0 if the device could not be opened.
    pub free_bytes: u64,
    /// Whether it is a GPU that shares the host's memory.
    pub integrated: bool,
    /// The library that showed it.
    #[serde(skip)]
    pub library: PathBuf,
    #[serde(skip)]
    pub(crate) ordinal: usize,
    #[serde(skip)]
    pub(crate) card: CardIdentity,
}

impl Device {
    /// Starts a pool whose limit is this device's free memory, less `headroom` bytes for what the
    /// ledger does not see, such as kernels and padding.
    pub fn pool(&self, name: &str, headroom: u64) -> PoolBuilder {
        Pool::builder(name).limit(self.free_bytes.saturating_sub(headroom))
    }

    pub(crate) fn source(&self) -> Library {
        Library {
            api: self.api,
            path: self.library.clone(),
        }
    }
}
