//! Finds the real functions behind our exports, and puts our hooks in their place.

mod dlsym;
mod loaded;
mod relay;

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

pub(crate) use dlsym::Export;
pub(crate) use loaded::{for_caller, is_defined, symbol_at};
pub(crate) use relay::{Real, Relay, SLOTS};

/// Reinterprets an address as a function pointer of type `F`.
///
/// # Safety
///
/// `address` must be that of a function of this type.
pub(crate) unsafe fn as_function<F: Copy>(address: *mut c_void) -> F {
    const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
    // SAFETY: the sizes are equal, and the caller vouches for the type.
    unsafe { std::mem::transmute_copy(&address) }
}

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
            address = dlsym::real(libc::RTLD_NEXT, self.name);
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

/// Marks this thread as inside a hook, since libraries call their own exports.
pub(crate) struct Outermost(&'static std::thread::LocalKey<Cell<bool>>);

impl Outermost {
    /// `None` if the thread is already inside a hook that uses `inside`.
    pub fn enter(inside: &'static std::thread::LocalKey<Cell<bool>>) -> Option<Self> {
        (!inside.replace(true)).then(|| Self(inside))
    }
}

impl Drop for Outermost {
    fn drop(&mut self) {
        self.0.set(false);
    }
}
