//! Checks on what C passes in. Each error names its argument.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use crate::error::{FAULTSWEEP_ERROR_NULL, FAULTSWEEP_ERROR_UTF8, Failure, Result, guard};

/// The pointer, unless it is null.
pub fn needed<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| Failure::new(FAULTSWEEP_ERROR_NULL, format_args!("`{name}` is null")))
}

/// Sets an out-parameter to what it holds after a failure. C may have left it uninitialised.
pub fn output<'a, T>(
    out: Option<&'a mut MaybeUninit<T>>,
    name: &str,
    empty: T,
) -> Result<&'a mut T> {
    Ok(needed(out, name)?.write(empty))
}

/// `pointer` must be null, or C text that outlives the result.
pub unsafe fn c_str<'a>(pointer: *const c_char, name: &str) -> Result<&'a CStr> {
    // SAFETY: it is not null, and the caller vouches for the rest.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) });
    needed(text, name)
}

pub(crate) fn utf8<'a>(text: &'a CStr, name: &str) -> Result<&'a str> {
    text.to_str().map_err(|error| {
        let at = error.valid_up_to();
        let text = format_args!("`{name}` is not UTF-8 from byte {at}");
        Failure::new(FAULTSWEEP_ERROR_UTF8, text)
    })
}

/// [`c_str`], which must be UTF-8.
pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the caller's promise is the same.
    utf8(unsafe { c_str(pointer, name) }?, name)
}

/// [`c_str`], for what the compiler wrote: a folder's name must not fail every charge under it.
pub(crate) unsafe fn lossy<'a>(pointer: *const c_char, name: &str) -> Result<Cow<'a, str>> {
    // SAFETY: the caller's promise is the same.
    Ok(unsafe { c_str(pointer, name) }?.to_string_lossy())
}

/// What `value` stands for in `table`, whose constants begin with `prefix`.
pub fn choice<T: Copy>(table: &[(i32, T)], value: i32, prefix: &str) -> Result<T> {
    let row = table.iter().find(|(number, _)| *number == value);
    row.map(|&(_, meaning)| meaning).ok_or_else(|| {
        Failure::invalid(format_args!(
            "{value} is no {prefix}_* constant; faultsweep.h lists them"
        ))
    })
}

/// Refuses any bit of `flags` beyond `known`, so that a later release's flag is never ignored.
pub fn known_flags(flags: u32, known: u32) -> Result {
    match flags & !known {
        0 => Ok(()),
        rest => Err(Failure::invalid(format_args!(
            "unknown flags {rest:#x}; faultsweep.h lists the flags that this release has"
        ))),
    }
}

/// Moves `value` to the heap, for C to hold.
pub fn into_handle<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

/// `handle` must be null, or come from [`into_handle`] and not be used again.
pub unsafe fn free_handle<T>(handle: *mut T) {
    guard(|| {
        // SAFETY: it is not null, and the caller vouches for the rest.
        drop((!handle.is_null()).then(|| unsafe { Box::from_raw(handle) }));
        Ok(())
    });
}
