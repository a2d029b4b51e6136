//! A stack on which a thread can still run a signal handler once its own has overflowed.
//!
//! A thread gets one when it meets a fault, which may be inside `malloc`. So this uses a key and the
//! kernel's own `mmap`: a thread-local variable with a destructor would take the loader's lock.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

const BYTES: usize = 256 << 10;

/// Each thread's value is its spare stack.
static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

pub(super) fn prepare() {
    let mut key = 0;
    // SAFETY: `key` is a valid place for the answer, and `remove` takes what `install` stores.
    if unsafe { libc::pthread_key_create(&raw mut key, Some(remove)) } == 0 {
        let _ = KEY.set(key);
    }
}

fn current() -> libc::stack_t {
    // SAFETY: the structure is plain numbers, which the call only fills in.
    unsafe {
        let mut current = std::mem::zeroed();
        libc::sigaltstack(null(), &raw mut current);
        current
    }
}

/// Gives the calling thread one, unless it has its own.
pub(super) fn install() {
    let Some(&key) = KEY
        .get()
        .filter(|_| current().ss_flags & libc::SS_DISABLE != 0)
    else {
        return;
    };
    // SAFETY: the new memory stays mapped until the thread ends.
    unsafe {
        if let Ok(memory) = mmap_anonymous(
            null_mut(),
            BYTES,
            ProtFlags::READ | ProtFlags::WRITE,
            MapFlags::PRIVATE,
        ) {
            let spare = libc::stack_t {
                ss_sp: memory,
                ss_flags: 0,
                ss_size: BYTES,
            };
            libc::sigaltstack(&raw const spare, null_mut());
            libc::pthread_setspecific(key, memory);
        }
    }
}

unsafe extern "C" fn remove(memory: *mut c_void) {
    let off = libc::stack_t {
        ss_flags: libc::SS_DISABLE,
        ..current()
    };
    // SAFETY: `off` is a valid request, which fails if a handler is on this stack. Otherwise nothing
    // uses the memory any more.
    unsafe {
        if off.ss_sp != memory || libc::sigaltstack(&raw const off, null_mut()) == 0 {
            let _ = munmap(memory, BYTES);
        }
    }
}
