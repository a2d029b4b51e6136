//! Stands in front of `dlsym`, and reaches the real one.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use crate::as_function;

fn real_address() -> *mut c_void {
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    if REAL.load(Relaxed).is_null() {
        let versions = [c"GLIBC_2.34", c"GLIBC_2.2.5", c"GLIBC_2.17"].into_iter();
        // SAFETY: both names are C strings.
        let find = |version: &CStr| unsafe {
            libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), version.as_ptr())
        };
        let address = versions.map(find).find(|address| !address.is_null());
        REAL.store(address.expect("faultsweep needs glibc's dlsym"), Relaxed);
    }
    REAL.load(Relaxed)
}

/// The C library's `dlsym`, with this library as its caller.
///
/// # Safety
///
/// `handle` must be `RTLD_NEXT` or `RTLD_DEFAULT`, or come from `dlopen`.
#[inline(never)]
pub unsafe fn real_dlsym(handle: *mut c_void, name: &CStr) -> *mut c_void {
    type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;
    // SAFETY: that is `dlsym`'s type, and the caller vouches for the handle.
    let address = unsafe { as_function::<Dlsym>(real_address())(handle, name.as_ptr()) };
    // Keeps the call from becoming a jump, which would make our caller the one that asks.
    std::hint::black_box(address)
}

/// For [`export_dlsym!`](crate::export_dlsym): an answer, or the function to jump to for one.
/// It is returned in two registers.
#[repr(C)]
pub struct Route {
    answer: *const c_void,
    jump_to: *mut c_void,
}

impl Route {
    /// With no answer, the route leads to the real `dlsym`.
    pub fn to(answer: Option<*const c_void>) -> Self {
        Self {
            answer: answer.unwrap_or_default(),
            jump_to: answer.map_or_else(real_address, |_| std::ptr::null_mut()),
        }
    }
}

/// Exports a `dlsym` that first asks `$answer`, an `unsafe fn(*mut c_void, &CStr) -> Option<*const c_void>`.
///
/// It also exports a `dlclose`, so that [`loaded::may_keep`](crate::loaded::may_keep) knows when one runs.
///
/// The real `dlsym` learns who asks from its return address, so it must be jumped to, not called.
#[macro_export]
macro_rules! export_dlsym {
    ($answer:path) => {
        const _: () = {
            use std::ffi::{CStr, c_char, c_void};

            unsafe extern "C" fn route(handle: *mut c_void, name: *const c_char) -> $crate::Route {
                // SAFETY: `dlsym` requires a valid handle and a C string.
                let answer = || unsafe { $answer(handle, CStr::from_ptr(name)) };
                $crate::Route::to((!name.is_null()).then(answer).flatten())
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn dlclose(handle: *mut c_void) -> std::ffi::c_int {
                // SAFETY: the argument is the caller's.
                unsafe { $crate::loaded::close(handle) }
            }

            #[cfg(target_arch = "x86_64")]
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn dlsym(_handle: *mut c_void, _name: *const c_char) -> *mut c_void {
                std::arch::naked_asm!(
                    "push rdi",
                    "push rsi",
                    "push rax", // aligns the stack for the call
                    "call {route}",
                    "pop rcx",
                    "pop rsi",
                    "pop rdi",
                    "test rdx, rdx",
                    "jz 2f",
                    "jmp rdx",
                    "2: ret",
                    route = sym route,
                )
            }

            #[cfg(target_arch = "aarch64")]
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn dlsym(_handle: *mut c_void, _name: *const c_char) -> *mut c_void {
                std::arch::naked_asm!(
                    "stp x29, x30, [sp, #-32]!",
                    "stp x0, x1, [sp, #16]",
                    "bl {route}",
                    "mov x16, x1",
                    "cbz x16, 2f",
                    "ldp x0, x1, [sp, #16]",
                    "ldp x29, x30, [sp], #32",
                    "br x16",
                    "2: ldp x29, x30, [sp], #32",
                    "ret",
                    route = sym route,
                )
            }
        };
    };
}
