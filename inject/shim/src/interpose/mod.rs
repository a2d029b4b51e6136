//! Finds the real functions behind our exports, and puts our hooks in their place.

mod dlsym;
mod trampoline;

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use faultsweep_interpose::loaded;
pub(crate) use faultsweep_interpose::loaded::{for_caller, symbol_at};
pub(crate) use faultsweep_interpose::{ReentryGuard, as_function};
pub(crate) use trampoline::{DriverFunction, SLOTS, Trampoline};

/// A function of the C library that one of ours stands in front of. `F` must be its type.
pub(crate) struct NextFunction<F> {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
    is_missing: AtomicBool,
    function: PhantomData<F>,
}

impl<F: Copy> NextFunction<F> {
    pub const fn new(name: &'static CStr) -> Self {
        Self {
            name,
            address: AtomicPtr::new(std::ptr::null_mut()),
            is_missing: AtomicBool::new(false),
            function: PhantomData,
        }
    }

    /// The function, if it has been found before.
    #[inline(always)]
    pub fn known(&self) -> Option<F> {
        let address = self.address.load(Acquire);
        // SAFETY: each `NextFunction` is declared with the type of the function that it names.
        (!address.is_null()).then(|| unsafe { as_function(address) })
    }

    /// The function, if it was in the global scope when it was first asked for.
    #[inline]
    pub fn find(&self) -> Option<F> {
        if self.known().is_none() && !self.is_missing.load(Relaxed) {
            self.look_up();
        }
        self.known()
    }

    #[cold]
    fn look_up(&self) {
        // SAFETY: the handle is a special one.
        let address = unsafe { faultsweep_interpose::real_dlsym(libc::RTLD_NEXT, self.name) };
        if address.is_null() {
            self.is_missing.store(true, Relaxed);
            // SAFETY: no precondition. The failure must not show in the program's next `dlerror`.
            unsafe { libc::dlerror() };
        }
        self.address.store(address, Release);
    }

    #[inline]
    pub fn get(&self) -> F {
        self.find().unwrap_or_else(|| {
            panic!(
                "the C library does not define {:?}, which faultsweep hooks",
                self.name
            )
        })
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
