//! The full C library: the core's functions, an injector and the sweep.
//!
//! `include/faultsweep.h` is made by cbindgen from this source and that of
//! [`faultsweep_capi_common`], whose contract holds here too.

#![allow(non_camel_case_types, reason = "the names are those of the header")]
#![allow(clippy::missing_safety_doc, reason = "the one contract stands above")]

pub mod injection;
pub mod report;
pub mod sweep;
