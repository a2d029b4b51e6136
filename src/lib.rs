//! Fault injection and failure classification for inference back ends.
//!
//! A [`Pool`] charges and releases memory in pairs, and refuses with a token. [`classify`] turns that
//! token, a driver's code or a log into the [`Status`] that the caller should get. A [`point!`] marks a
//! place that can fail, and a `Sweep` fails every charge and point in turn to show that the right
//! status comes out.
//!
//! ```
//! use faultsweep::{Pool, Status, classify};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let pool = Pool::new("hrx", 64 << 20);
//! let weights = pool.child("host_weight", 16 << 20); // counts against both limits
//! let charge = weights.charge(1 << 20, "host weight")?; // released on drop
//! assert_eq!(pool.used(), 1 << 20);
//!
//! let refusal = pool.charge(u64::MAX, "transient arena").unwrap_err();
//! assert_eq!(classify(&refusal.to_string()).status(), Status::AllocFailed);
//!
//! faultsweep::point!("graph_compute")?;
//! # Ok(()) }
//! ```
//!
//! # Features
//!
//! With `default-features = false` there is only the ledger and the classifier, which are portable.
//!
//! | Feature | Adds |
//! |---|---|
//! | `inject` | points that can fail, `enable_injection` and `inject` (Linux) |
//! | `sweep` | `Sweep`, for tests (Linux) |
//! | `devices` | `devices`, which lists GPUs and sizes a pool from one (Linux) |
//! | `ash`, `cudarc` | classification of those crates' errors |
//! | `cli` (default) | the `faultsweep` command (Linux) |

/// Lists the GPUs that CUDA, HIP and Vulkan show, without loading a driver into this process.
///
/// ```
/// let mut found = faultsweep::devices::discover();
/// for warning in &found.warnings {
///     eprintln!("warning: {warning}");
/// }
/// if let Err(stale) = found.refresh() {
///     eprintln!("warning: {stale}");
/// }
/// if let Some(device) = found.devices.first() {
///     let pool = device.pool("hrx", 512 << 20).env().build()?;
///     assert!(pool.limit() <= device.free_bytes);
/// }
/// # Ok::<(), faultsweep::LimitError>(())
/// ```
///
/// Each driver's library is probed in a process of its own, all at once. One that hangs or crashes
/// costs its own devices and a warning. That process is this program, started again and diverted
/// before `main`, so there is nothing to install and nothing to call at start-up.
#[cfg(feature = "devices")]
pub mod devices {
    pub use faultsweep_devices::*;
}
mod point;
pub mod reference;

pub use faultsweep_classifier::*;
#[cfg(feature = "inject")]
pub use faultsweep_inject::RuleError;
/// # Examples
///
/// Call it early in `main`, in the builds that may be told to fail:
///
/// ```
/// # fn main() -> Result<(), faultsweep::InjectionError> {
/// faultsweep::enable_injection()?;
/// // Outside the command, and with no FAULTSWEEP_RULES, nothing fails.
/// assert!(faultsweep::point!("graph_compute").is_ok());
/// # Ok(()) }
/// ```
///
#[cfg(feature = "inject")]
pub use faultsweep_inject::linked::enable_injection;
/// # Examples
///
/// ```
/// use faultsweep::{Pool, Status, inject};
///
/// let pool = Pool::new("hrx", 1 << 20);
/// let rules = inject("charge:*arena=out_of_memory").unwrap();
/// let refusal = pool.charge(1, "transient arena").unwrap_err();
/// assert_eq!(Status::from(refusal), Status::AllocFailed);
///
/// drop(rules);
/// assert!(pool.charge(1, "transient arena").is_ok());
/// ```
///
#[cfg(feature = "inject")]
pub use faultsweep_inject::linked::inject;
#[cfg(feature = "inject")]
pub use faultsweep_inject::linked::{Injection, InjectionError};
pub use faultsweep_ledger::{
    AllocateError, Charge, Charged, Holding, LeakReport, LimitError, Overdraft, Phase, Pool,
    PoolBuilder, Refusal, Snapshot, Tally,
};
/// # Examples
///
/// ```standalone_crate
/// use faultsweep::{Pool, Status, Sweep, Verdict, point};
///
/// fn decode(pool: &Pool) -> Result<u32, Status> {
///     let _arena = pool.charge(4096, "transient arena")?;
///     point!("graph_compute")?;
///     Ok(42)
/// }
///
/// // In a #[test]. `run` panics at any finding.
/// let pool = Pool::new("hrx", 1 << 20);
/// Sweep::new().run(|| decode(&pool));
///
/// // `report` leaves the findings to the caller. This closure loses the cause.
/// let report = Sweep::new().only("*arena").report(|| decode(&pool).map_err(|_| Status::Failed));
/// assert_eq!(report.unwrap().trials[0].verdict, Verdict::Misreported);
/// ```
///
#[cfg(feature = "sweep")]
pub use faultsweep_sweep::Sweep;
#[cfg(feature = "sweep")]
pub use faultsweep_sweep::{Hits, Mode, Outcome, Report, SweepError, Trial, Verdict};
pub use point::Fault;

/// The parts of a [`Report`].
#[cfg(feature = "sweep")]
pub mod report {
    pub use faultsweep_sweep::report::{
        Baseline, Cause, Excerpt, Fault, Frame, Gap, GapKind, Leak, Mark, Memory, ProblemKind,
        Site, Stack, TrailStep,
    };
}

/// What [`point!`] expands to. No part of the stable interface.
#[doc(hidden)]
pub mod __private {
    #[cfg(feature = "inject")]
    pub use faultsweep_inject::linked::Point;

    pub use crate::point::fault;
}

/// The Rust in the manual runs as tests. `tests/it/adapters.rs` follows the linking page.
#[cfg(all(doctest, feature = "ash", feature = "devices"))]
mod manual {
    #[doc = include_str!("../docs/classifier.md")]
    struct Classifier;
    #[doc = include_str!("../docs/devices.md")]
    struct Devices;
    #[doc = include_str!("../docs/ledger.md")]
    struct Ledger;
}
