//! What the shim does inside CPython: it records uncaught exceptions, forks runs after the imports, and
//! answers the `faultsweep` module. The reading of frames is in `faultsweep_inject::python`.

mod audit;
mod forks;
mod requests;
mod script;

pub(crate) use audit::signal_changed;
