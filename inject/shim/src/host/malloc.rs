//! `malloc` and its kin. Each fails as its manual page says.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use faultsweep_inject::{Api, FunctionId};

use super::{allocate, blocks, is_small, resize};
use crate::interpose::{Errno, NextFunction};

type Block = *mut c_void;

pub(super) static MALLOC: NextFunction<unsafe extern "C" fn(usize) -> Block> =
    NextFunction::new(c"malloc");
pub(super) static ALIGNED_ALLOC: NextFunction<unsafe extern "C" fn(usize, usize) -> Block> =
    NextFunction::new(c"aligned_alloc");
pub(super) static FREE: NextFunction<unsafe extern "C" fn(Block)> = NextFunction::new(c"free");
static CALLOC: NextFunction<unsafe extern "C" fn(usize, usize) -> Block> =
    NextFunction::new(c"calloc");
static REALLOC: NextFunction<unsafe extern "C" fn(Block, usize) -> Block> =
    NextFunction::new(c"realloc");
static POSIX_MEMALIGN: NextFunction<unsafe extern "C" fn(*mut Block, usize, usize) -> c_int> =
    NextFunction::new(c"posix_memalign");
static MEMALIGN: NextFunction<unsafe extern "C" fn(usize, usize) -> Block> =
    NextFunction::new(c"memalign");
static VALLOC: NextFunction<unsafe extern "C" fn(usize) -> Block> = NextFunction::new(c"valloc");
static PVALLOC: NextFunction<unsafe extern "C" fn(usize) -> Block> = NextFunction::new(c"pvalloc");

/// Finds all the real functions. That happens at the first request, before the program has a second
/// thread. A look-up can itself allocate or free, and those calls find that one is under way.
pub(super) fn start() {
    static IS_LOOKING: AtomicBool = AtomicBool::new(false);
    if PVALLOC.known().is_none() && !IS_LOOKING.swap(true, Relaxed) {
        let _ = (
            MALLOC.get(),
            CALLOC.get(),
            REALLOC.get(),
            FREE.get(),
            POSIX_MEMALIGN.get(),
        );
        let _ = (
            ALIGNED_ALLOC.get(),
            MEMALIGN.get(),
            VALLOC.get(),
            PVALLOC.get(),
        );
    }
}

/// Defines the hook of a function that returns a new block of `$bytes`, or null.
macro_rules! allocator {
    ($name:literal, $real:ident, |$($argument:ident),*| $bytes:expr) => {
        const _: () = {
            #[inline(never)]
            unsafe extern "C" fn slowly($($argument: usize),*) -> Block {
                start();
                // `dlsym` copes with a refusal while it looks for the allocator.
                let Some(real) = $real.known() else {
                    return null_mut();
                };
                // SAFETY: the arguments are the caller's.
                let real = || unsafe { real($($argument),*) };
                match is_small($bytes) {
                    true => real(),
                    false => allocate(const { FunctionId::of(Api::Host, $name) }, $bytes, real),
                }
            }

            #[unsafe(export_name = concat!("faultsweep_host_", $name))]
            unsafe extern "C" fn hook($($argument: usize),*) -> Block {
                // SAFETY: the arguments are the caller's.
                unsafe { $real.known().filter(|_| is_small($bytes)).unwrap_or(slowly)($($argument),*) }
            }
        };
    };
}

allocator!("malloc", MALLOC, |size| size);
allocator!("calloc", CALLOC, |count, size| count.saturating_mul(size));
allocator!("aligned_alloc", ALIGNED_ALLOC, |alignment, size| size);
allocator!("memalign", MEMALIGN, |alignment, size| size);
allocator!("valloc", VALLOC, |size| size);
allocator!("pvalloc", PVALLOC, |size| size);

/// It returns its error, and leaves both `errno` and `*out` alone.
#[unsafe(no_mangle)]
unsafe extern "C" fn faultsweep_host_posix_memalign(
    out: *mut Block,
    alignment: usize,
    size: usize,
) -> c_int {
    // SAFETY: the arguments are the caller's, and a success has written to `out`.
    unsafe {
        if is_small(size) || !alignment.is_power_of_two() || alignment < size_of::<usize>() {
            return POSIX_MEMALIGN.get()(out, alignment, size);
        }
        let (_errno, mut error) = (Errno::save(), libc::ENOMEM);
        allocate(
            const { FunctionId::of(Api::Host, "posix_memalign") },
            size,
            || {
                error = POSIX_MEMALIGN.get()(out, alignment, size);
                if error == 0 { *out } else { null_mut() }
            },
        );
        error
    }
}

/// A failure leaves the old block as it was. A block that shrinks never fails.
#[unsafe(no_mangle)]
unsafe extern "C" fn faultsweep_host_realloc(old: Block, size: usize) -> Block {
    #[inline(never)]
    unsafe extern "C" fn slowly(old: Block, size: usize) -> Block {
        // A size of zero frees the block.
        let held = blocks::remove(old.addr()).filter(|_| size > 0);
        // SAFETY: the arguments are the caller's.
        let real = || unsafe { REALLOC.get()(old, size) };
        let (block, left) = resize(
            const { FunctionId::of(Api::Host, "realloc") },
            (old.addr(), held),
            size,
            real,
        );
        let _errno = Errno::save();
        left.into_iter()
            .for_each(|(address, held)| blocks::insert(address, held));
        block
    }
    let real = REALLOC
        .known()
        .filter(|_| is_small(size) && !blocks::may_hold(old.addr()));
    // SAFETY: the arguments are the caller's.
    unsafe { real.unwrap_or(slowly)(old, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn faultsweep_host_free(block: Block) {
    #[inline(never)]
    unsafe extern "C" fn slowly(block: Block) {
        start();
        blocks::release(block.addr());
        // SAFETY: the block is the caller's.
        FREE.known().inspect(|real| unsafe { real(block) });
    }
    // SAFETY: the block is the caller's.
    unsafe {
        FREE.known()
            .filter(|_| !blocks::may_hold(block.addr()))
            .unwrap_or(slowly)(block)
    }
}
