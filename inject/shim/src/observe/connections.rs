//! Records that a server has closed a connection with no reply.

use std::ffi::c_int;

use crate::interpose::{Errno, NextFunction};
use crate::run::{has_fired, state};

static CLOSE: NextFunction<unsafe extern "C-unwind" fn(c_int) -> c_int> =
    NextFunction::new(c"close");
static SHUTDOWN: NextFunction<unsafe extern "C" fn(c_int, c_int) -> c_int> =
    NextFunction::new(c"shutdown");

pub(super) fn start() {
    let _ = (CLOSE.get(), SHUTDOWN.get());
}

/// Asks the kernel whether this is a TCP connection that has received data and sent none.
fn note_if_unanswered(descriptor: c_int) {
    // Places in Linux's `struct tcp_info`, counted in 32-bit words.
    const BYTES_NOT_SENT: usize = 36;
    const DATA_SEGMENTS_IN: usize = 38;
    const DATA_SEGMENTS_OUT: usize = 39;
    if !has_fired() {
        return;
    }
    let _errno = Errno::save();
    let mut info = [0_u32; DATA_SEGMENTS_OUT + 1];
    let mut size = size_of_val(&info) as libc::socklen_t;
    // SAFETY: `size` is that of `info`. For any other kind of descriptor the call fails, and leaves zeros.
    unsafe {
        libc::getsockopt(
            descriptor,
            libc::IPPROTO_TCP,
            libc::TCP_INFO,
            info.as_mut_ptr().cast(),
            &raw mut size,
        );
    }
    if info[DATA_SEGMENTS_IN] > 0 && info[DATA_SEGMENTS_OUT] == 0 && info[BYTES_NOT_SENT] == 0 {
        state().inspect(|state| state.note_unanswered_request());
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn close(descriptor: c_int) -> c_int {
    note_if_unanswered(descriptor);
    // SAFETY: the descriptor is the caller's.
    unsafe { CLOSE.get()(descriptor) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn shutdown(descriptor: c_int, direction: c_int) -> c_int {
    if direction != libc::SHUT_RD {
        note_if_unanswered(descriptor);
    }
    // SAFETY: the descriptor is the caller's.
    unsafe { SHUTDOWN.get()(descriptor, direction) }
}
