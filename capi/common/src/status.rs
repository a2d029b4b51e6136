//! What a back end's caller is told.

/// A `FAULTSWEEP_STATUS_*`. The values are those of `enum ggml_status`.
pub type faultsweep_status = i32;

/// Memory ran out.
pub const FAULTSWEEP_STATUS_ALLOC_FAILED: faultsweep_status = -2;
/// Any other failure.
pub const FAULTSWEEP_STATUS_FAILED: faultsweep_status = -1;
/// The work was done.
pub const FAULTSWEEP_STATUS_SUCCESS: faultsweep_status = 0;
/// The caller asked to stop.
pub const FAULTSWEEP_STATUS_ABORTED: faultsweep_status = 1;
