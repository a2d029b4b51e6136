//! Memory pools that charge and release in pairs and refuse with a token.
//!
//! A back end charges a [`Pool`] before it allocates, and keeps the [`Charge`] for as long as it
//! keeps the memory. When the pool, or one above it, has no room, the back end gets a [`Refusal`].
//! That converts to the [`Status`] to return, and its text ends in a [`Token`], so code that only
//! sees the log reaches the same status.
//!
//! ```
//! use faultsweep_ledger::{Pool, Status};
//!
//! let device = Pool::new("hrx", 2048);
//! let weights = device.child("host_weight", 1024);
//!
//! let charge = weights.charge(1000, "host weight")?;
//! assert_eq!(device.used(), 1000);
//!
//! let refusal = device.charge(4096, "transient arena").unwrap_err();
//! assert_eq!(Status::from(&refusal), Status::AllocFailed);
//! assert!(refusal.to_string().ends_with("(POOL_EXHAUSTED)"));
//!
//! drop(charge);
//! assert_eq!((device.used(), device.peak()), (0, 1000));
//! # Ok::<(), faultsweep_ledger::Refusal>(())
//! ```
//!
//! The ledger counts what it is told. It does not see a driver's own memory, padding or
//! fragmentation, so an allocation can still fail after its charge was admitted.

#![forbid(unsafe_code)]

mod accounts;
mod builder;
mod charge;
mod charged;
mod events;
mod figures;
pub mod hook;
mod label;
#[cfg(all(loom, test))]
mod models;
mod pool;
mod refusal;
mod report;
mod size;
mod sync;
mod tally;
mod text;
mod tree;

pub use builder::{LIMIT_VARIABLE, LimitError, PoolBuilder};
pub use charge::{Charge, Overdraft};
pub use charged::{AllocateError, Charged};
pub use faultsweep_classifier::{Class, Status, Token};
pub use pool::Pool;
pub use refusal::{Phase, Refusal};
pub use report::{Holding, LeakReport, Snapshot};
pub use size::{SizeError, parse_size};
pub use tally::Tally;
