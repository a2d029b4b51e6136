//! What every API's probe needs in order to call a library.

use faultsweep_classifier::{Api, Code};
use libloading::Library as LoadedLibrary;

use crate::text::one_line;

/// The error is the text of a warning.
pub(super) type Result<T> = std::result::Result<T, String>;

/// # Safety
///
/// `F` must be the type of the function `name`.
pub(super) unsafe fn function<F: Copy>(library: &'static LoadedLibrary, name: &str) -> Result<F> {
    // SAFETY: the type is the caller's promise, and the library is never unloaded.
    let symbol = unsafe { library.get::<F>(name) };
    symbol
        .map(|symbol| *symbol)
        .map_err(|_| format!("the library does not export {name}"))
}

pub(super) fn failure(api: Api, function: &str, code: i32) -> String {
    match Code::by_value(api, code.into()) {
        Some(code) => format!("{function} failed with {}", code.name),
        None => format!("{function} failed with error {code}"),
    }
}

/// The text in a C buffer, which a driver may have filled to its end.
pub(super) fn text(buffer: impl IntoIterator<Item = u8>) -> String {
    let bytes: Vec<_> = buffer.into_iter().take_while(|&byte| byte != 0).collect();
    one_line(&String::from_utf8_lossy(&bytes))
}
