//! Hooks that each remember the real function that they stand in for.
//!
//! A driver can give several functions for one name: by version, by default stream, and by the way
//! it is asked. A hook that called the wrong one would change the program.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::{as_function, loaded};

/// Two default streams by two ways of asking, and room for a second copy of the library.
pub(crate) const SLOTS: usize = 6;

/// The hooks for one signature of one function.
pub(crate) struct Trampoline {
    /// The name without the suffix of a version or stream.
    pub name: &'static str,
    /// The version of the API that brought this signature.
    pub since: i32,
    /// The names under which the driver exports it, as the shim does.
    pub exports: &'static [&'static str],
    pub reals: &'static [AtomicPtr<c_void>; SLOTS],
    /// Each calls the function that has its place in `reals`.
    pub hooks: [*mut c_void; SLOTS],
    /// Tells the user that a function cannot be hooked.
    pub report_problem: fn(&str),
}

// SAFETY: the raw pointers are to code.
unsafe impl Sync for Trampoline {}

impl Trampoline {
    /// The one that is exported as `name`.
    pub fn exporting(trampolines: &'static [Self], name: &CStr) -> Option<&'static Self> {
        let named = |export: &&str| export.as_bytes() == name.to_bytes();
        trampolines
            .iter()
            .find(|trampoline| trampoline.exports.iter().any(named))
    }

    /// A hook that calls `real`, which must have this signature.
    pub fn hook_for(&self, real: *mut c_void) -> *mut c_void {
        if loaded::is_ours(real) {
            return real;
        }
        loaded::pin(real);
        let claim = |slot: &AtomicPtr<c_void>| {
            let taken = slot.compare_exchange(null_mut(), real, AcqRel, Acquire);
            taken.err().is_none_or(|other| other == real)
        };
        if let Some(slot) = self.reals.iter().position(claim) {
            return self.hooks[slot];
        }
        let name = self.name;
        (self.report_problem)(&format!(
            "the program has loaded more than {SLOTS} versions of {name}, and faultsweep cannot hook more than that"
        ));
        real
    }
}

/// A driver's export, found at its first use. `F` must be its type.
pub(crate) struct DriverFunction<F> {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
    function: PhantomData<F>,
}

impl<F: Copy> DriverFunction<F> {
    pub const fn new(name: &'static CStr) -> Self {
        Self {
            name,
            address: AtomicPtr::new(null_mut()),
            function: PhantomData,
        }
    }

    /// `None` while no loaded library defines it.
    #[inline]
    pub fn get(&self) -> Option<F> {
        let known = Some(self.address.load(Acquire)).filter(|address| !address.is_null());
        let address = known.or_else(|| find(self.name, &self.address))?;
        // SAFETY: each `DriverFunction` is declared with the type of the function that it names.
        Some(unsafe { as_function(address) })
    }

    /// The definition that this call's caller would have got, for a name that several libraries have.
    pub fn for_caller(&self) -> Option<F> {
        // SAFETY: each `DriverFunction` is declared with the type of the function that it names.
        loaded::for_caller(self.name).map(|address| unsafe { as_function(address) })
    }
}

#[cold]
fn find(name: &'static CStr, known: &AtomicPtr<c_void>) -> Option<*mut c_void> {
    let address = loaded::for_caller(name)?;
    loaded::pin(address);
    if loaded::may_keep() {
        known.store(address, Release);
    }
    Some(address)
}
