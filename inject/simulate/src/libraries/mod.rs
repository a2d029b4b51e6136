//! The libraries above the runtime. Each piece of work is one launch that computes nothing.
//!
//! Like the real ones, cuBLAS and cuDNN turn a driver's error into a status of their own, and leave
//! the program's `cudaGetLastError` alone unless the device is lost.

mod cublas;
mod cudnn;
mod nvml;

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::abi::{Handle, Out};
use crate::device::new_handle;
use crate::errors::{Code, Result};
use crate::system::lock;

/// A library's live handles or descriptors, of one kind.
struct Objects<T> {
    live: Mutex<BTreeMap<Handle, T>>,
    /// The library's status for one that is not among them.
    unknown: Code,
}

impl<T> Objects<T> {
    const fn new(unknown: Code) -> Self {
        Self {
            live: Mutex::new(BTreeMap::new()),
            unknown,
        }
    }

    fn create(&self, out: &Out<Handle>, object: T) -> Result {
        let handle = new_handle();
        out.set(handle).or(Err(self.unknown))?;
        lock(&self.live).insert(handle, object);
        Ok(())
    }

    fn destroy(&self, handle: Handle) -> Result<T> {
        lock(&self.live).remove(&handle).ok_or(self.unknown)
    }

    /// `access` must not call a hook, which may never return.
    fn with<R>(&self, handle: Handle, access: impl FnOnce(&mut T) -> R) -> Result<R> {
        lock(&self.live)
            .get_mut(&handle)
            .map(access)
            .ok_or(self.unknown)
    }
}
