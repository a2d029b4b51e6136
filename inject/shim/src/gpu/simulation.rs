//! What the hooks do only for the stand-in CUDA device, which finds the exports here by name.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use faultsweep_inject::{Api, Call};
use faultsweep_interpose::loaded;

use super::Gpu;
use crate::interpose::as_function;
use crate::run::state;

/// The smallest request for device memory that a rule has refused since the stand-in last asked.
static REFUSED_BYTES: AtomicU64 = AtomicU64::new(u64::MAX);

/// CPython's `Py_IsFinalizing`, once a Python process has allocated on the stand-in.
static IS_FINALIZING: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// The type of `Py_IsInitialized` and `Py_IsFinalizing`.
type PythonFlag = unsafe extern "C" fn() -> c_int;

/// Records a note, whose kinds are those of `notes.rs` in `inject/simulate`. Says whether there is a run.
///
/// # Safety
///
/// `text` must point to `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn faultsweep_note_simulation(kind: u32, text: *const u8, length: usize) -> bool {
    // SAFETY: as the caller promises.
    let text = String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(text, length) });
    let note = state().map(|state| match kind {
        1 => state.note_unsupported(&text),
        2 => state.note_static_runtime(&text),
        3 => state.note_copy_back(),
        _ => state.note_problem(&text),
    });
    note.is_some()
}

/// Takes [`REFUSED_BYTES`], with 0 for none. Such a request never reaches the stand-in, whose memory
/// queries must still agree with its refusal.
#[unsafe(no_mangle)]
extern "C" fn faultsweep_take_refused_bytes() -> u64 {
    match REFUSED_BYTES.swap(u64::MAX, Relaxed) {
        u64::MAX => 0,
        bytes => bytes,
    }
}

/// Has Python collect its garbage as the script ends, so that a dead cycle does not count as kept.
extern "C" fn collect_at_exit(_: *mut c_void) -> c_int {
    type Run = unsafe extern "C" fn(*const c_char, *mut c_void) -> c_int;
    let code = c"__import__('atexit').register(__import__('gc').collect)";
    if let Some(run) = loaded::global(c"PyRun_SimpleStringFlags") {
        // SAFETY: that is its type, and the interpreter holds its lock during a pending call.
        unsafe { as_function::<Run>(run)(code.as_ptr(), std::ptr::null_mut()) };
    }
    0
}

impl Gpu {
    #[inline]
    fn is_simulated(&self) -> bool {
        self.driver.api == Api::Cuda && self.injector.setup().simulated_bytes.is_some()
    }

    /// Whether the run looks for leaks on the stand-in.
    #[inline]
    fn looks_for_kept_memory(&self) -> bool {
        self.is_simulated() && self.injector.setup().observe
    }

    /// Notes that a rule has refused `call` for lack of memory.
    #[cold]
    pub(super) fn note_refusal(&self, call: &Call) {
        if self.is_simulated() && !call.function.get().name.contains("Host") {
            REFUSED_BYTES.fetch_min(call.bytes.unwrap_or(u64::MAX), Relaxed);
        }
    }

    /// At a Python process's first allocation, prepares for [`is_kept_by_script`](Self::is_kept_by_script).
    #[inline]
    pub(super) fn watch_for_script_end(&self) {
        type AddCall =
            unsafe extern "C" fn(extern "C" fn(*mut c_void) -> c_int, *mut c_void) -> c_int;
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);
        if self.looks_for_kept_memory()
            && !IS_WATCHING.swap(true, Relaxed)
            && let Some(is_initialized) = loaded::global(c"Py_IsInitialized")
            && let Some(add_call) = loaded::global(c"Py_AddPendingCall")
        {
            // The name has no underscore from CPython 3.13 on.
            let names = [c"_Py_IsFinalizing", c"Py_IsFinalizing"];
            if let Some(is_finalizing) = names.into_iter().find_map(loaded::global) {
                loaded::pin(is_finalizing);
                IS_FINALIZING.store(is_finalizing, Relaxed);
            }
            // SAFETY: those are their types, and any thread may call them without the interpreter's lock.
            unsafe {
                if as_function::<PythonFlag>(is_initialized)() != 0 {
                    as_function::<AddCall>(add_call)(collect_at_exit, std::ptr::null_mut());
                }
            }
        }
    }

    /// Whether this free comes as Python destroys what a finished script has left alive. Such a
    /// tensor was kept to the end, and must show as held.
    #[inline]
    pub(super) fn is_kept_by_script(&self) -> bool {
        let is_finalizing = IS_FINALIZING.load(Relaxed);
        // SAFETY: that is its type, and its library is pinned. It only reads a flag, and needs no lock.
        self.looks_for_kept_memory()
            && !is_finalizing.is_null()
            && unsafe { as_function::<PythonFlag>(is_finalizing)() } != 0
    }
}
