//! A CUDA device that is not there, for `faultsweep --simulate cuda`.
//!
//! Memory, streams, events and errors behave as NVIDIA documents them. Kernels compute nothing.
//!
//! | Module | Job |
//! |---|---|
//! | `device` | The model: memory, contexts, and a queue of work |
//! | `driver` | The driver's functions, on that model |
//! | `runtime` | The runtime's functions. They call the driver through the shim's hooks |
//! | `libraries` | cuBLAS and cuDNN, which do the same, and NVML |
//!
//! `names` lists every function of the real libraries. One that has no body here fails as
//! unsupported, and the run names it. Nothing links this crate: `build.rs` makes its libraries.

#![cfg(target_os = "linux")]

mod abi;
mod device;
mod driver;
mod errors;
mod libraries;
mod notes;
mod runtime;
mod system;
mod testing;
