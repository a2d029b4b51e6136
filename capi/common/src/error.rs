//! Error codes, their text, and the guard that keeps panics from C.

use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use faultsweep_classifier::Token;
use faultsweep_ledger::Refusal;

use crate::last_error;
use crate::status::{
    FAULTSWEEP_STATUS_ALLOC_FAILED, FAULTSWEEP_STATUS_FAILED, FAULTSWEEP_STATUS_SUCCESS,
    faultsweep_status,
};

/// `FAULTSWEEP_OK` or a `FAULTSWEEP_ERROR_*`. No error has the value of a `ggml_status`.
pub type faultsweep_error = i32;

/// The call did its job.
pub const FAULTSWEEP_OK: faultsweep_error = 0;
/// A pointer that is needed was null.
pub const FAULTSWEEP_ERROR_NULL: faultsweep_error = 10;
/// Text was not UTF-8.
pub const FAULTSWEEP_ERROR_UTF8: faultsweep_error = 11;
/// An argument, or a variable in the environment, has a value that means nothing.
pub const FAULTSWEEP_ERROR_INVALID: faultsweep_error = 12;
/// A bug in faultsweep.
pub const FAULTSWEEP_ERROR_INTERNAL: faultsweep_error = 13;
/// The pool, or one above it, has no room.
pub const FAULTSWEEP_ERROR_POOL_EXHAUSTED: faultsweep_error = 20;
/// The limit in the way is a policy, which a client should not read as out-of-memory.
pub const FAULTSWEEP_ERROR_POOL_POLICY_REFUSED: faultsweep_error = 21;
/// The pool, or one above it, is sealed.
pub const FAULTSWEEP_ERROR_POOL_SEALED: faultsweep_error = 22;
/// A sweep did not pass.
pub const FAULTSWEEP_ERROR_FINDINGS: faultsweep_error = 30;
/// A sweep could test nothing.
pub const FAULTSWEEP_ERROR_UNTESTABLE: faultsweep_error = 31;

/// An error whose text has become the thread's last error.
pub struct Failure(faultsweep_error);

/// What the body of an exported function gives.
pub type Result<T = ()> = std::result::Result<T, Failure>;

impl Failure {
    /// Makes `text` the thread's last error.
    pub fn new(code: faultsweep_error, text: impl Display) -> Self {
        let token = match code {
            FAULTSWEEP_ERROR_POOL_EXHAUSTED => c"refused (POOL_EXHAUSTED)",
            FAULTSWEEP_ERROR_POOL_POLICY_REFUSED => c"refused (POOL_POLICY_REFUSED)",
            FAULTSWEEP_ERROR_POOL_SEALED => c"refused (POOL_SEALED)",
            _ => c"a faultsweep function failed, and there was no room to keep its error text",
        };
        last_error::set(&text, token);
        Self(code)
    }

    /// [`new`](Self::new), with `FAULTSWEEP_ERROR_INVALID`.
    pub fn invalid(text: impl Display) -> Self {
        Self::new(FAULTSWEEP_ERROR_INVALID, text)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal.token() {
            Token::PoolExhausted => FAULTSWEEP_ERROR_POOL_EXHAUSTED,
            Token::PoolPolicyRefused => FAULTSWEEP_ERROR_POOL_POLICY_REFUSED,
            Token::PoolSealed => FAULTSWEEP_ERROR_POOL_SEALED,
            _ => FAULTSWEEP_ERROR_INTERNAL,
        };
        Self::new(code, refusal)
    }
}

/// `text` for C, with any NUL spelt out.
pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', r"\0")).unwrap_or_default()
}

/// Sets the thread's last error, with no failure of the call.
pub fn set_last(text: &str) {
    last_error::set(&text, c"");
}

/// The thread's last error.
pub fn last() -> String {
    // SAFETY: it is a C string that lasts until this thread's next error.
    unsafe { CStr::from_ptr(last_error::get()) }
        .to_string_lossy()
        .into_owned()
}

/// Runs the body of an exported function, and keeps the text of its failure or panic.
pub(crate) fn attempt<T>(
    body: impl FnOnce() -> Result<T>,
) -> std::result::Result<T, faultsweep_error> {
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        let message = owned.or(panic.downcast_ref::<&str>().copied());
        Err(Failure::new(
            FAULTSWEEP_ERROR_INTERNAL,
            format_args!("faultsweep panicked: {}", message.unwrap_or("no message")),
        ))
    });
    result.map_err(|failure| failure.0)
}

/// Runs the body of an exported function that returns an error code. No panic leaves it.
pub fn guard(body: impl FnOnce() -> Result) -> faultsweep_error {
    attempt(body).err().unwrap_or(FAULTSWEEP_OK)
}

/// The text of this thread's last error, refusal or injected fault. It is never null, and lasts
/// until the next one. A refusal's text ends in its token.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_last_error() -> *const c_char {
    last_error::get()
}

/// The status that a back end's caller should get after `error`.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_error_status(error: faultsweep_error) -> faultsweep_status {
    match error {
        FAULTSWEEP_OK => FAULTSWEEP_STATUS_SUCCESS,
        FAULTSWEEP_ERROR_POOL_EXHAUSTED => FAULTSWEEP_STATUS_ALLOC_FAILED,
        _ => FAULTSWEEP_STATUS_FAILED,
    }
}

/// Frees text that this library handed over. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn faultsweep_text_free(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: by the crate's contract, it came from `CString::into_raw`.
        drop(unsafe { CString::from_raw(text) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_with_its_message() {
        let code = guard(|| panic!("slot {} is\0gone", std::hint::black_box(7)));
        assert_eq!(code, FAULTSWEEP_ERROR_INTERNAL);
        assert_eq!(last(), r"faultsweep panicked: slot 7 is\0gone");
    }
}
