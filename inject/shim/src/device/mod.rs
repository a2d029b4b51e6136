//! What a device is to the hooks of every API. It knows none of them.

mod faults;
mod memory;

pub(crate) use faults::{DeviceFaults, FaultyDevice};
pub(crate) use memory::{Charge, Limit};
