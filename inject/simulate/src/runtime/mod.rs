//! The runtime's functions, for CUDA 12 and 13.
//!
//! Like NVIDIA's runtime, this looks up the driver's functions by name, and so gets the shim's
//! hooks. That is how its calls meet rules, sites and the ledger. It serves one device.

mod copies;
mod devices;
mod kernels;
mod memory;
mod streams;

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicUsize};

use crate::abi::{Out, Text};
use crate::device::{self, current_context, set_context};
use crate::errors::{self, NOT_READY, NOT_SUPPORTED, Result, check, status};
use crate::{notes, system};

pub use kernels::launch_nothing;
pub use memory::allocate;

thread_local!(static LAST_ERROR: Cell<i32> = const { Cell::new(0) });

/// A kernel's fault, once any call has met it.
static STICKY_ERROR: AtomicI32 = AtomicI32::new(0);
/// What `cuInit` returned. It is asked only once.
static INIT_STATUS: AtomicI32 = AtomicI32::new(NOT_ASKED);
const NOT_ASKED: i32 = -1;
/// The primary context, once the runtime holds a reference to it.
static PRIMARY: AtomicUsize = AtomicUsize::new(0);

/// What the look-up of `name` gives: a hook, or `own` if the run has none for it.
///
/// `F` must be a pointer to the driver's function of that name.
pub unsafe fn hook_for<F: Copy>(own: F, name: &str, known: &AtomicPtr<c_void>) -> F {
    if known.load(Relaxed).is_null() {
        // SAFETY: both names end in a zero, and with `RTLD_NOLOAD` no code runs.
        let found = unsafe {
            let driver = system::dlopen(c"libcuda.so.1".as_ptr(), system::RTLD_LAZY_NOLOAD);
            system::dlsym(driver, name.as_ptr().cast())
        };
        known.store(found, Relaxed);
    }
    match known.load(Relaxed) {
        found if found.is_null() => own,
        // SAFETY: a hook has the type of the function that it stands in front of.
        found => unsafe { std::mem::transmute_copy(&found) },
    }
}

/// The result of a hooked call. An injected loss is the shim's, so it is noted here for the calls
/// that have no hook.
pub fn note_status(status: i32) -> Result {
    if errors::is_sticky(status) {
        let _ = STICKY_ERROR.compare_exchange(0, status, SeqCst, SeqCst);
    }
    check(status)
}

/// Calls a function of `crate::driver` through its hook. The function must list all its parameters.
macro_rules! hooked {
    ($($module:ident::)? {$name:ident}($($argument:expr),*)) => {{
        static KNOWN: std::sync::atomic::AtomicPtr<std::ffi::c_void> = std::sync::atomic::AtomicPtr::new(std::ptr::null_mut());
        let own: extern "C" fn($($crate::runtime::hooked!(@any $argument)),*) -> i32 = $crate::driver::$($module::)?$name;
        // SAFETY: `own` is the function of that name.
        let function = unsafe { $crate::runtime::hook_for(own, concat!(stringify!($name), "\0"), &KNOWN) };
        $crate::runtime::note_status(function($($argument),*))
    }};
    ($module:ident::$name:ident $arguments:tt) => { $crate::runtime::hooked!($module::{$name} $arguments) };
    (@any $argument:expr) => { _ };
}
pub(crate) use hooked;

/// Starts the driver.
fn start() -> Result {
    device::refuse_forked_child()?;
    if INIT_STATUS.load(SeqCst) == NOT_ASKED {
        let _ =
            INIT_STATUS.compare_exchange(NOT_ASKED, status(hooked!({ cuInit }(0))), SeqCst, SeqCst);
    }
    check(INIT_STATUS.load(SeqCst))
}

/// The primary context, which the first call makes.
fn primary_context() -> Result<usize> {
    start()?;
    if PRIMARY.load(SeqCst) == 0 {
        let mut context = 0;
        hooked!(devices::cuDevicePrimaryCtxRetain(Out::to(&mut context), 0))?;
        // Another thread may have got there first, and the runtime holds only one reference.
        if PRIMARY.swap(context, SeqCst) != 0 {
            hooked!(devices::cuDevicePrimaryCtxRelease_v2(0))?;
        }
    }
    Ok(PRIMARY.load(SeqCst))
}

/// Gives the thread a context, unless it has one.
fn enter() -> Result {
    start()?;
    if current_context() == 0 {
        set_context(primary_context()?);
    }
    Ok(())
}

/// Runs a call that needs the device, and that a lost device refuses.
pub fn on_device(call: impl FnOnce() -> Result) -> Result {
    enter()?;
    check(STICKY_ERROR.load(SeqCst))?;
    call()
}

/// Runs a call that gives something back. That happens even though a lost device makes it fail.
pub fn giving_back(call: impl FnOnce() -> Result) -> Result {
    enter()?;
    call().and(check(STICKY_ERROR.load(SeqCst)))
}

/// Ends a call of the runtime, which keeps its error for `cudaGetLastError`.
fn finish(result: Result) -> i32 {
    if let Err(code) = result.or_else(|code| if code == NOT_READY { Ok(()) } else { Err(code) }) {
        LAST_ERROR.set(code);
    }
    status(result)
}

/// Neither a failed start nor a kernel's fault is cleared by reading it.
fn last_error(own: i32) -> i32 {
    let lasting = [STICKY_ERROR.load(SeqCst), own, INIT_STATUS.load(SeqCst)];
    lasting.into_iter().find(|&code| code > 0).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetLastError() -> i32 {
    last_error(LAST_ERROR.replace(0))
}

#[unsafe(no_mangle)]
extern "C" fn cudaPeekAtLastError() -> i32 {
    last_error(LAST_ERROR.get())
}

const UNRECOGNIZED: &std::ffi::CStr = c"unrecognized error code";

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorName(code: i32) -> Text {
    Text::of(errors::describe(code).map_or(UNRECOGNIZED, |description| description.runtime_name))
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorString(code: i32) -> Text {
    Text::of(errors::describe(code).map_or(UNRECOGNIZED, |description| description.message))
}

#[unsafe(no_mangle)]
extern "C" fn simulate_unsupported_runtime(function: Text) -> i32 {
    notes::unsupported_export(function);
    finish(Err(NOT_SUPPORTED))
}
