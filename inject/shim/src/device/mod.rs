//! What a device is to the hooks of every API. It knows none of them.

mod decision;
mod faults;
mod memory;

pub(crate) use decision::{decide, may_meet};
pub(crate) use faults::{DeviceFaults, FaultyDevice};
pub(crate) use memory::{Charge, Limit};
