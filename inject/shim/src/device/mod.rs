//! What a device is to the hooks of every API. It knows none of them.

mod faults;

pub(crate) use faults::{DeviceFaults, FaultyDevice};
