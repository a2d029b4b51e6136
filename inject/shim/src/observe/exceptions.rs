//! Records where a C++ exception is thrown or a Rust panic begins, before unwinding loses the stack.

use std::ffi::{CStr, c_char, c_int, c_void};

use faultsweep_inject::observe::throwing;

use crate::interpose::{Errno, NextFunction, as_function, for_caller};
use crate::run::has_fired;

type Write = unsafe extern "C-unwind" fn(c_int, *const c_void, usize) -> isize;

static WRITE: NextFunction<Write> = NextFunction::new(c"write");

pub(super) fn start() {
    WRITE.get();
}

/// The start of `std::type_info`, as the Itanium C++ ABI lays it out.
#[repr(C)]
struct TypeInfo {
    _methods: *const c_void,
    name: *const c_char,
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn __cxa_throw(
    exception: *mut c_void,
    info: *const TypeInfo,
    destructor: *mut c_void,
) -> ! {
    type Throw = unsafe extern "C-unwind" fn(*mut c_void, *const TypeInfo, *mut c_void) -> !;
    let errno = Errno::save();
    let real = for_caller(c"__cxa_throw").expect("a program that throws has a C++ runtime");
    // SAFETY: that is the function's type, the arguments are the caller's, and a type's name is a C string.
    unsafe {
        if let Some(info) = info.as_ref().filter(|_| has_fired()) {
            throwing(Some(CStr::from_ptr(info.name)));
        }
        drop(errno);
        as_function::<Throw>(real)(exception, info, destructor)
    }
}

/// Rust's runtime is linked into each program, so its message is the only call of a panic that we see.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn write(descriptor: c_int, bytes: *const c_void, length: usize) -> isize {
    const SIGN: &[u8] = b" panicked at ";
    const SEARCHED: usize = 512;
    // SAFETY: the arguments are the caller's, and the kernel has just read the bytes that it wrote.
    unsafe {
        let written = WRITE.get()(descriptor, bytes, length);
        if descriptor == libc::STDERR_FILENO && written > 0 && has_fired() {
            let text =
                std::slice::from_raw_parts(bytes.cast::<u8>(), SEARCHED.min(written as usize));
            if text.windows(SIGN.len()).any(|window| window == SIGN) {
                let _errno = Errno::save();
                throwing(None);
            }
        }
        written
    }
}
