//! How faultsweep's C libraries find and wrap other code in a process.
//!
//! The shim and the ggml guard both export functions under other libraries' names, and both wrap
//! ggml's function tables. The core library finds the shim's injector. This crate has what they
//! share. It exports no symbol itself, and is no part of the stable interface.

mod dlsym;
pub mod fork;
pub mod ggml;
pub mod injector_abi;
pub mod loaded;
mod look_up;

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use dlsym::{Route, real_dlsym};
pub use look_up::LookUp;

/// Reinterprets an address as a function pointer of type `F`.
///
/// # Safety
///
/// `address` must be that of a function of this type.
pub unsafe fn as_function<F: Copy>(address: *mut c_void) -> F {
    const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
    // SAFETY: the sizes are equal, and the caller vouches for the type.
    unsafe { std::mem::transmute_copy(&address) }
}

/// Locks `mutex`, even if an exception has passed through an earlier holder.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Marks this thread as inside a hook, since libraries call their own exports.
pub struct ReentryGuard(&'static std::thread::LocalKey<Cell<bool>>);

impl ReentryGuard {
    /// `None` if the thread is already inside a hook that uses `inside`.
    #[inline]
    pub fn enter(inside: &'static std::thread::LocalKey<Cell<bool>>) -> Option<Self> {
        (!inside.replace(true)).then(|| Self(inside))
    }
}

impl Drop for ReentryGuard {
    #[inline]
    fn drop(&mut self) {
        self.0.set(false);
    }
}
