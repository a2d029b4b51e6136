//! Catches what a back end throws, and decides what an entry point with no status does about it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Mutex;

use faultsweep_classifier::{Class, classify_bytes};
use faultsweep_interpose::ggml::{Intercepted, Table};
use faultsweep_interpose::{loaded, lock};

use crate::messages::say;

unsafe extern "C-unwind" {
    fn faultsweep_try(
        body: unsafe extern "C-unwind" fn(*mut c_void),
        body_data: *mut c_void,
        caught: unsafe extern "C" fn(*mut c_void, *const c_char),
        caught_data: *mut c_void,
    ) -> bool;
}

unsafe extern "C" {
    fn faultsweep_find_runtime(
        find: unsafe extern "C" fn(*const c_void, *const c_char) -> *mut c_void,
        code: *const c_void,
    ) -> bool;
    fn _Unwind_Backtrace(
        step: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
}

/// Finds the C++ runtime that this device's back end uses, unless one has been found.
pub(crate) fn find_runtime(device: &Table) {
    static FOUND: Mutex<bool> = Mutex::new(false);
    unsafe extern "C" fn find(code: *const c_void, name: *const c_char) -> *mut c_void {
        // SAFETY: runtime.c passes string literals.
        let name = unsafe { CStr::from_ptr(name) };
        let in_own_scope = || loaded::in_module(loaded::module_of(code)?, name);
        // The shim stands in for none of these names, so the first is the program's.
        loaded::global(name)
            .or_else(in_own_scope)
            .unwrap_or_default()
    }
    extern "C" fn stop(_: *mut c_void, _: *mut c_void) -> c_int {
        const END_OF_STACK: c_int = 5;
        END_OF_STACK
    }
    let mut found = lock(&FOUND);
    if !*found {
        // SAFETY: the lock keeps the calls apart. Our copy of the unwinder sets up its tables in its
        // first walk, which must come before an exception of another copy's passes our frames.
        *found = unsafe {
            _Unwind_Backtrace(stop, std::ptr::null_mut());
            faultsweep_find_runtime(find, device.entry("get_name").get() as *const c_void)
        };
    }
}

/// An exception that has been caught and reported.
#[derive(Clone, Copy)]
pub(crate) struct CaughtException {
    pub class: Class,
    /// Whether a fence failed. It may then be left signalled, so that a later wait ends too early.
    spoils_waits: bool,
}

impl CaughtException {
    /// The `ggml_status` for it.
    pub fn status(self) -> usize {
        self.class.status().to_ggml() as usize
    }
}

/// Makes `call`. If it throws, says so on standard error. `action` is what was being done.
pub(crate) fn attempt(action: &str, call: &Intercepted) -> Result<usize, CaughtException> {
    unsafe extern "C-unwind" fn body(data: *mut c_void) {
        // SAFETY: `data` is the `outcome` below.
        let (call, result) = unsafe { &mut *data.cast::<(&Intercepted, usize)>() };
        *result = call.forward();
    }
    unsafe extern "C" fn caught(data: *mut c_void, what: *const c_char) {
        // SAFETY: `data` is the `failure` below, and `what` is an exception's message.
        let ((action, thrown), what) = unsafe {
            (
                &mut *data.cast::<(&str, CaughtException)>(),
                CStr::from_ptr(what).to_bytes(),
            )
        };
        thrown.class = classify_bytes(what).class();
        thrown.spoils_waits = what.windows("Fence".len()).any(|part| part == b"Fence");
        let what = what.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        say(format_args!("{action} failed ({}): {what}", thrown.class));
    }
    let thrown = CaughtException {
        class: Class::Failed,
        spoils_waits: false,
    };
    let (mut outcome, mut failure) = ((call, 0_usize), (action, thrown));
    // SAFETY: each function takes its data for what it is, and runs only until this call returns.
    match unsafe {
        faultsweep_try(
            body,
            (&raw mut outcome).cast(),
            caught,
            (&raw mut failure).cast(),
        )
    } {
        true => Ok(outcome.1),
        false => Err(failure.1),
    }
}

/// Makes a call that can be repeated, and once more if it throws.
pub(crate) fn attempt_twice(action: &str, call: &Intercepted) -> Result<usize, CaughtException> {
    attempt(action, call).or_else(|thrown| {
        match thrown.spoils_waits || thrown.class == Class::DeviceLost {
            true => Err(thrown),
            false => attempt(action, call)
                .inspect(|_| say(format_args!("{action} succeeded when it was tried again"))),
        }
    })
}

/// Ends the process, since the caller would otherwise go on with wrong data.
pub(crate) fn give_up(action: &str, thrown: CaughtException) -> ! {
    let (class, code) = (thrown.class, thrown.class.code_name());
    say(format_args!(
        "aborting: {action} failed with {class}, and ggml has no way to return that status ({code})"
    ));
    std::process::abort()
}

/// For an entry point that returns no status: makes the call, or else aborts.
pub(crate) fn insist(action: &str, call: &Intercepted) -> usize {
    attempt_twice(action, call).unwrap_or_else(|thrown| give_up(action, thrown))
}
