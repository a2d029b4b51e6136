//! A program's call of `dlsym`, and the answers that keep our exports from misleading it.

use std::ffi::{CStr, c_void};

use crate::{loaded, real_dlsym};

/// A call of `dlsym`, whose handle is valid.
#[derive(Clone, Copy)]
pub struct LookUp<'a> {
    handle: *mut c_void,
    name: &'a CStr,
}

impl<'a> LookUp<'a> {
    /// The call with these arguments.
    ///
    /// # Safety
    ///
    /// `handle` must be one that `dlsym` takes, for as long as the result is used.
    pub unsafe fn new(handle: *mut c_void, name: &'a CStr) -> Self {
        Self { handle, name }
    }

    /// The name that is asked for.
    pub fn name(self) -> &'a CStr {
        self.name
    }

    /// What the C library answers.
    pub fn real(self) -> *mut c_void {
        // SAFETY: the handle is the program's, or a special one.
        unsafe { real_dlsym(self.handle, self.name) }
    }

    /// Whether the handle is one that depends on the caller, and reaches our exports by itself.
    pub fn is_special(self) -> bool {
        self.handle == libc::RTLD_NEXT || self.handle == libc::RTLD_DEFAULT
    }

    /// The answer for a name that only we define.
    pub fn hide_export(self) -> Option<*const c_void> {
        let ours = self.handle == libc::RTLD_NEXT || loaded::is_ours(self.real());
        // Asked past ourselves, the look-up fails and leaves the usual `dlerror`.
        let handle = libc::RTLD_NEXT;
        ours.then(|| Self { handle, ..self }.real().cast_const())
    }

    /// The answer for a name whose only hook is `export`, which finds the real function by itself.
    pub fn answer_with_export(self, export: *const c_void) -> Option<*const c_void> {
        let Some(first) = loaded::anywhere(self.name) else {
            return self.hide_export();
        };
        // A second copy of the library is left alone, since the hook would call the first.
        (!self.is_special() && self.real() == first).then_some(export)
    }
}
