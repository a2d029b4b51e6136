//! Lists the GPUs that CUDA, HIP and Vulkan show, without loading a driver into this process.
//!
//! Back ends use this crate as `faultsweep::devices`, whose interface is the stable one.

mod api;
mod device;
mod discovery;
mod libraries;
mod listing;
mod merge;
mod probe;
mod restart;
mod runner;
mod text;
mod variables;

pub use api::Api;
pub use device::Device;
pub use discovery::{
    DISCOVERY_LIMIT, Discovery, REFRESH_LIMIT, RefreshError, discover, discover_within,
};
