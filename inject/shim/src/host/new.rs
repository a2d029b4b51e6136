//! C++'s `new` and `delete`.
//!
//! The C++ runtime's own `new` calls `malloc`, but that of jemalloc, mimalloc or a sanitizer does not.
//! Where the global scope has no C++ runtime, as in Python, these do what the runtime's would.

use std::ffi::{CStr, c_void};

use faultsweep_inject::{Api, FunctionId};

use super::malloc::{ALIGNED_ALLOC, FREE, MALLOC};
use super::{allocate, blocks, is_small};
use crate::interpose::{NextFunction, as_function, for_caller};

type Block = *mut c_void;

// Each form takes up to three words, and ignores those that it does not have.
type New = unsafe extern "C-unwind" fn(usize, usize, usize) -> Block;
type Delete = unsafe extern "C" fn(Block, usize, usize);

/// Calls the program's `std::new_handler`, which may free memory, or throws `std::bad_alloc` if it has none.
fn handle_failure() {
    type Handler = unsafe extern "C-unwind" fn();
    let runtime = |name| for_caller(name).expect("a program that calls `new` has a C++ runtime");
    // SAFETY: these are the types of `std::get_new_handler` and of `std::__throw_bad_alloc`.
    unsafe {
        let handler = as_function::<unsafe extern "C" fn() -> Option<Handler>>(runtime(
            c"_ZSt15get_new_handlerv",
        ))();
        handler.unwrap_or_else(|| as_function(runtime(c"_ZSt17__throw_bad_allocv")))();
    }
}

/// The form with `nothrow` does not call the program's handler, since we could not catch what that throws.
#[inline(never)]
unsafe fn new(
    real: &NextFunction<New>,
    [size, second, third]: [usize; 3],
    is_aligned: bool,
    throws: bool,
) -> Block {
    let function = match is_aligned {
        true => const { FunctionId::of(Api::Host, "aligned_alloc") },
        false => const { FunctionId::of(Api::Host, "malloc") },
    };
    let real = real.find();
    // SAFETY: the arguments are the caller's, and in an aligned form the second is the alignment.
    let real = || unsafe {
        match real {
            Some(real) => real(size, second, third),
            None if is_aligned => ALIGNED_ALLOC.get()(
                second,
                size.max(1).checked_next_multiple_of(second).unwrap_or(size),
            ),
            None => MALLOC.get()(size.max(1)),
        }
    };
    loop {
        let block = if is_small(size) {
            real()
        } else {
            allocate(function, size, real)
        };
        if !block.is_null() || !throws {
            return block;
        }
        handle_failure();
    }
}

#[inline(never)]
unsafe fn delete(real: &NextFunction<Delete>, block: Block, second: usize, third: usize) {
    blocks::release(block.addr());
    // SAFETY: the arguments are the caller's. With no real `delete`, the block came from `malloc`.
    unsafe {
        match real.find() {
            Some(real) => real(block, second, third),
            None => FREE.get()(block),
        }
    }
}

const fn c_name(name: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => panic!("the name ends in its only zero"),
    }
}

/// Defines a hook for each name. Each form of `new` comes with whether it is aligned, and whether it throws.
macro_rules! operators {
    ($($new:ident $is_aligned:literal $throws:literal),*; $($delete:ident)*) => {
        $(
            #[expect(non_upper_case_globals, reason = "it has the function's name")]
            static $new: NextFunction<New> = NextFunction::new(c_name(concat!(stringify!($new), "\0")));
            const _: () = {
                #[unsafe(export_name = concat!("faultsweep_host_", stringify!($new)))]
                unsafe extern "C-unwind" fn hook(size: usize, second: usize, third: usize) -> Block {
                    // SAFETY: the arguments are the caller's.
                    unsafe {
                        match $new.known().filter(|_| is_small(size)) {
                            Some(real) => real(size, second, third),
                            None => new(&$new, [size, second, third], $is_aligned, $throws),
                        }
                    }
                }
            };
        )*
        $(
            #[expect(non_upper_case_globals, reason = "it has the function's name")]
            static $delete: NextFunction<Delete> = NextFunction::new(c_name(concat!(stringify!($delete), "\0")));
            const _: () = {
                #[unsafe(export_name = concat!("faultsweep_host_", stringify!($delete)))]
                unsafe extern "C" fn hook(block: Block, second: usize, third: usize) {
                    // SAFETY: the arguments are the caller's.
                    unsafe {
                        match $delete.known().filter(|_| !blocks::may_hold(block.addr())) {
                            Some(real) => real(block, second, third),
                            None => delete(&$delete, block, second, third),
                        }
                    }
                }
            };
        )*

        /// Finds all the real functions at one time, so that every `delete` is the match of every `new`.
        pub(super) fn start() {
            $($new.find();)*
            $($delete.find();)*
        }
    };
}

operators! {
    _Znwm false true,
    _Znam false true,
    _ZnwmRKSt9nothrow_t false false,
    _ZnamRKSt9nothrow_t false false,
    _ZnwmSt11align_val_t true true,
    _ZnamSt11align_val_t true true,
    _ZnwmSt11align_val_tRKSt9nothrow_t true false,
    _ZnamSt11align_val_tRKSt9nothrow_t true false;

    _ZdlPv _ZdlPvRKSt9nothrow_t _ZdlPvSt11align_val_t _ZdlPvSt11align_val_tRKSt9nothrow_t
    _ZdlPvm _ZdlPvmSt11align_val_t
    _ZdaPv _ZdaPvRKSt9nothrow_t _ZdaPvSt11align_val_t _ZdaPvSt11align_val_tRKSt9nothrow_t
    _ZdaPvm _ZdaPvmSt11align_val_t
}
