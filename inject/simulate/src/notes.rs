//! Talks to the shim: tells the run what the stand-in could not do, and learns of injected refusals.
//!
//! Outside a run, the notes go to standard error.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::io::Write;
use std::sync::{Mutex, OnceLock};

use crate::abi::Text;
use crate::system::{self, AddressInfo, lock};

/// The shim's `faultsweep_note_simulation` takes these numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
enum Kind {
    Unsupported = 1,
    StaticRuntime = 2,
    CopyToHost = 3,
    Problem = 4,
}

/// The shim's functions, which are missing outside a run.
#[derive(Clone, Copy)]
pub struct Shim {
    note: Option<unsafe extern "C" fn(Kind, *const u8, usize) -> bool>,
    take_refused_bytes: Option<extern "C" fn() -> u64>,
}

/// The first call takes the loader's lock, so it must be made with no lock of ours held.
pub fn shim() -> Shim {
    static SHIM: OnceLock<Shim> = OnceLock::new();
    SHIM.get().copied().unwrap_or_else(|| {
        // SAFETY: the names are C strings, and the shim's functions of those names have those types.
        let shim = unsafe {
            let find = |name: &CStr| system::dlsym(system::RTLD_DEFAULT, name.as_ptr());
            Shim {
                note: std::mem::transmute_copy(&find(c"faultsweep_note_simulation")),
                take_refused_bytes: std::mem::transmute_copy(&find(
                    c"faultsweep_take_refused_bytes",
                )),
            }
        };
        system::dlerror();
        *SHIM.get_or_init(|| shim)
    })
}

/// The smallest request for device memory that a rule has refused since the last call of this.
pub fn take_refused_bytes() -> Option<usize> {
    Some(shim().take_refused_bytes?() as usize).filter(|&bytes| bytes != 0)
}

/// Gives the note to the run, and says whether there is one.
fn tell_shim(kind: Kind, text: &str) -> bool {
    // SAFETY: the text has that length, and lasts for the call.
    shim()
        .note
        .is_some_and(|note| unsafe { note(kind, text.as_ptr(), text.len()) })
}

fn tell(kind: Kind, text: &str, rest_of_sentence: &str) {
    static PRINTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if !tell_shim(kind, text) && lock(&PRINTED).insert(text.to_owned()) {
        let _ = writeln!(std::io::stderr(), "faultsweep: {text}{rest_of_sentence}");
    }
}

/// Notes that a function, or one use of it, has no stand-in.
pub fn unsupported(function: &str) {
    tell(
        Kind::Unsupported,
        function,
        " is not supported by the simulated CUDA device",
    );
}

/// The same, for the C code that `build.rs` writes.
pub fn unsupported_export(function: Text) {
    unsupported(&function.get().unwrap_or_default().to_string_lossy());
}

/// Notes something that makes the run worthless.
pub fn problem(text: &str) {
    tell(Kind::Problem, text, "");
}

/// Notes that the program has read from the device, as one does that waits for a kernel's result.
pub fn copy_to_host() {
    tell_shim(Kind::CopyToHost, "");
}

/// Notes that the caller is NVIDIA's own runtime, and which file it is in.
pub fn static_runtime() {
    let file_of = |address: usize| {
        let mut info = AddressInfo {
            file: std::ptr::null(),
            rest: [0; 3],
        };
        // SAFETY: `dladdr` only compares the address. The name that it gives is of a loaded file.
        unsafe {
            (system::dladdr(address, &raw mut info) != 0 && !info.file.is_null())
                .then(|| CStr::from_ptr(info.file).to_string_lossy().into_owned())
        }
    };
    let mut frames = [0; 16];
    // SAFETY: there is room for that many.
    unsafe { system::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    let own = file_of(static_runtime as *const () as usize);
    let mut files = frames.into_iter().filter_map(file_of);
    let caller = files.find(|file| Some(file) != own.as_ref());
    // NVIDIA's compiler library asks for the same tables, and works without them.
    if caller
        .as_ref()
        .is_some_and(|file| file.contains("/libnvrtc"))
    {
        return;
    }
    tell(
        Kind::StaticRuntime,
        caller.as_deref().unwrap_or("the program"),
        " links the CUDA runtime statically, so it cannot use the simulated device",
    );
}

/// Keeps a panic of ours, which aborts, from passing for the program's crash.
pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        problem(&format!(
            "a bug in faultsweep's simulated CUDA device: {panic}"
        ));
    }));
}
