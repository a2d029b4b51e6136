//! What the guard says on standard error.

use std::fmt;
use std::io::{Cursor, Write};

/// Writes one line, in one piece and with no allocation. The end of a very long one is cut off.
pub(crate) fn say(message: fmt::Arguments) {
    let mut line = [0; 2048];
    let last = line.len() - 1;
    let mut cursor = Cursor::new(&mut line[..last]);
    let _ = write!(cursor, "faultsweep guard: {message}");
    let end = cursor.position() as usize;
    line[end] = b'\n';
    // SAFETY: those bytes are within `line`. With no standard error, there is nobody to tell.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), end + 1) };
}
