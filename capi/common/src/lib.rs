//! The C functions that both `libfaultsweep-core` and `libfaultsweep` export.
//!
//! Charging, refusing and mapping to a status must work when the host has no memory left, on any
//! thread. So nothing on those paths may allocate in a way that aborts, or use `thread_local!`: in
//! a library that was opened at run time, a thread's first use of it allocates.
//!
//! # Safety
//!
//! Every function has one contract. A pointer is null, or valid for its type during the call: text
//! ends in a NUL, and a handle came from this library and has not been freed.
//!
//! Choices cross the boundary as integers, since a Rust enum cannot hold a C caller's mistake.

#![allow(non_camel_case_types, reason = "the names are those of the header")]
#![allow(clippy::missing_safety_doc, reason = "the one contract stands above")]

pub mod argument;
pub mod classify;
pub mod error;
mod last_error;
pub mod point;
pub mod pool;
pub mod status;
pub mod tally;
mod tally_table;
