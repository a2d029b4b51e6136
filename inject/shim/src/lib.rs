//! The library that the `faultsweep` command loads into unmodified programs.
//!
//! It is both a preloaded library and a Vulkan layer. It writes nothing to the program's output,
//! and outside a run every hook only forwards. Do not link it into a program: it exports functions
//! of the C library. The `faultsweep` crate's build script makes a shared library of it.

mod cuda;
mod device;
mod dlsym;
mod exec;
mod ggml;
mod gpu;
mod hip;
mod host;
mod interpose;
mod linked;
mod observe;
mod own_heap;
mod python;
mod run;
mod vulkan;
