//! Our `dlsym`: it hands out hooks for functions that a program looks up by name, and hides our
//! exports where the real function does not exist.

use std::ffi::{CStr, c_void};

use faultsweep_interpose::ggml::answer_dlsym;
use faultsweep_interpose::{export_dlsym, loaded, real_dlsym};

use super::Relay;

export_dlsym!(answer);

/// A call of `dlsym`, whose handle is valid.
#[derive(Clone, Copy)]
struct LookUp<'a> {
    handle: *mut c_void,
    name: &'a CStr,
}

/// What `dlsym` must return, if the real one would not do. `handle` must be one that it takes.
unsafe fn answer(handle: *mut c_void, name: &CStr) -> Option<*const c_void> {
    let look_up = LookUp { handle, name };
    let relays = match name.to_bytes() {
        [b'c', b'u', b'A'..=b'Z', ..] => crate::cuda::RELAYS,
        [b'h', b'i', b'p', b'A'..=b'Z', ..] | [b'_', b'Z', _, _, b'h', b'i', b'p', ..] => {
            crate::hip::RELAYS
        }
        // SAFETY: the caller's promise is the same.
        b"ggml_backend_init" => return unsafe { answer_dlsym::<crate::ggml::Shim>(handle, name) },
        [b'g' | b'l' | b'w', ..] => return look_up.exported(crate::ggml::hook_named(name)?),
        _ => return None,
    };
    look_up.relayed(Relay::exporting(relays, name)?)
}

impl LookUp<'_> {
    fn real(self) -> *mut c_void {
        // SAFETY: the handle is the program's, or a special one.
        unsafe { real_dlsym(self.handle, self.name) }
    }

    /// These handles depend on the caller, and reach our exports by themselves.
    fn is_special(self) -> bool {
        self.handle == libc::RTLD_NEXT || self.handle == libc::RTLD_DEFAULT
    }

    /// The answer for a name that only we define.
    fn hidden(self) -> Option<*const c_void> {
        let ours = self.handle == libc::RTLD_NEXT || loaded::is_ours(self.real());
        // Asked past ourselves, the look-up fails and leaves the usual `dlerror`.
        let handle = libc::RTLD_NEXT;
        ours.then(|| Self { handle, ..self }.real().cast_const())
    }

    fn exported(self, hook: *const c_void) -> Option<*const c_void> {
        let Some(first) = loaded::anywhere(self.name) else {
            return self.hidden();
        };
        // A second copy of the library is left alone, since the hook would call the first.
        (!self.is_special() && self.real() == first).then_some(hook)
    }

    fn relayed(self, relay: &Relay) -> Option<*const c_void> {
        if !self.is_special() {
            let found = self.real();
            if !loaded::is_ours(found) {
                let wanted = !found.is_null() && crate::run::state().is_some();
                return wanted.then(|| relay.hook_for(found).cast_const());
            }
        }
        match loaded::anywhere(self.name) {
            Some(_) => None,
            None => self.hidden(),
        }
    }
}
