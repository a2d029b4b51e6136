//! The APIs that show devices.

use serde::{Deserialize, Serialize};

/// The API through which a device is reached. Of two that show one card, the lesser lists it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Api {
    /// NVIDIA's driver API.
    Cuda,
    /// AMD's HIP runtime.
    Hip,
    /// Any driver behind the Vulkan loader.
    Vulkan,
}
