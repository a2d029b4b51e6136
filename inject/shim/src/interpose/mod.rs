//! Finds the real functions behind our exports, and puts our hooks in their place.

mod dlsym;
mod relay;

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use faultsweep_interpose::loaded;
pub(crate) use faultsweep_interpose::loaded::{for_caller, symbol_at};
pub(crate) use faultsweep_interpose::{Outermost, as_function};
pub(crate) use relay::{Real, Relay, SLOTS};

/// A function of the C library that one of ours stands in front of. `F` must be its type.
pub(crate) struct Next<F> {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
    function: PhantomData<F>,
}

impl<F: Copy> Next<F> {
    pub const fn new(name: &'static CStr) -> Self {
        Self {
            name,
            address: AtomicPtr::new(std::ptr::null_mut()),
            function: PhantomData,
        }
    }

    pub fn get(&self) -> F {
        let mut address = self.address.load(Acquire);
        if address.is_null() {
            // SAFETY: the handle is a special one.
            address = unsafe { faultsweep_interpose::real_dlsym(libc::RTLD_NEXT, self.name) };
            assert!(!address.is_null(), "the C library has no {:?}", self.name);
            self.address.store(address, Release);
        }
        // SAFETY: each `Next` is declared with the type of the function that it names.
        unsafe { as_function(address) }
    }
}

/// Puts `errno` back when dropped.
pub(crate) struct Errno(c_int);

impl Errno {
    pub fn save() -> Self {
        // SAFETY: the location is this thread's, and always valid.
        Self(unsafe { *libc::__errno_location() })
    }
}

impl Drop for Errno {
    fn drop(&mut self) {
        // SAFETY: the location is this thread's, and always valid.
        unsafe { *libc::__errno_location() = self.0 };
    }
}
