//! The C library's functions that `std` lacks. The constants are those of 64-bit Linux.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub const PAGE_READ_WRITE: c_int = 3;
pub const PAGE_NO_ACCESS: c_int = 0;
pub const MAP_SHARED: c_int = 1;
pub const MAP_FIXED: c_int = 0x10;
pub const MAP_FAILED: usize = usize::MAX;
pub const MFD_CLOEXEC: c_uint = 1;
pub const PUNCH_HOLE_KEEP_SIZE: c_int = 3;
pub const SEEK_DATA: c_int = 3;
pub const SEEK_HOLE: c_int = 4;
pub const RTLD_DEFAULT: *mut c_void = std::ptr::null_mut();
pub const RTLD_LAZY_NOLOAD: c_int = 5;

/// A `Dl_info`.
#[repr(C)]
pub struct AddressInfo {
    pub file: *const c_char,
    pub rest: [usize; 3],
}

unsafe extern "C" {
    pub fn mmap(
        start: usize,
        bytes: usize,
        access: c_int,
        flags: c_int,
        file: c_int,
        offset: u64,
    ) -> usize;
    pub fn munmap(start: usize, bytes: usize) -> c_int;
    pub fn memfd_create(name: *const c_char, flags: c_uint) -> c_int;
    pub safe fn fallocate(file: c_int, mode: c_int, offset: u64, bytes: u64) -> c_int;
    pub safe fn lseek(file: c_int, offset: u64, whence: c_int) -> i64;
    pub fn dlopen(file: *const c_char, flags: c_int) -> *mut c_void;
    pub fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    pub safe fn dlerror() -> *const c_char;
    pub fn dladdr(address: usize, info: *mut AddressInfo) -> c_int;
    pub fn backtrace(frames: *mut usize, room: c_int) -> c_int;
    pub safe fn pthread_atfork(
        before: Option<extern "C" fn()>,
        parent: Option<extern "C" fn()>,
        child: Option<extern "C" fn()>,
    ) -> c_int;
}

/// A panic ends the process, so no lock is ever left poisoned.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
