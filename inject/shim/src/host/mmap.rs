//! Anonymous mappings.

use std::ffi::{c_int, c_long, c_void};
use std::ptr::null_mut;

use faultsweep_inject::{Api, FunctionId, Module, calling_module, python};

use super::malloc::MALLOC;
use super::{HookGuard, admit, blocks, is_small, resize};
use crate::interpose::{Errno, NextFunction};

type Address = *mut c_void;

static MMAP: NextFunction<
    unsafe extern "C" fn(Address, usize, c_int, c_int, c_int, libc::off_t) -> Address,
> = NextFunction::new(c"mmap");
static MREMAP: NextFunction<unsafe extern "C" fn(Address, usize, usize, c_int, ...) -> Address> =
    NextFunction::new(c"mremap");
static MUNMAP: NextFunction<unsafe extern "C" fn(Address, usize) -> c_int> =
    NextFunction::new(c"munmap");

/// Until this has run, the hooks call the kernel themselves. Their caller may be an allocator, which a
/// look-up would call again.
pub(super) fn start() {
    let _ = (MMAP.get(), MREMAP.get(), MUNMAP.get());
}

/// Whether the caller is the allocator behind `malloc`, or Python's for small objects. Those map room
/// for many requests at once, at times that differ from run to run.
fn is_called_by_an_allocator(flags: c_int) -> bool {
    calling_module().is_some_and(|caller| {
        Module::at(MALLOC.get() as usize).is_some_and(|(allocator, _)| allocator == caller)
            || (python::is_interpreter(caller.file_name()) && flags & libc::MAP_PRIVATE != 0)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn faultsweep_host_mmap(
    hint: Address,
    length: usize,
    access: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: libc::off_t,
) -> Address {
    // A mapping that cannot be touched only reserves addresses.
    let is_request =
        flags & libc::MAP_ANONYMOUS != 0 && access != libc::PROT_NONE && !is_small(length);
    let inside = is_request.then(HookGuard::enter).flatten();
    let mut held = None;
    if let Some(inside) = inside
        .as_ref()
        .filter(|_| !is_called_by_an_allocator(flags))
        && !admit(
            inside,
            const { FunctionId::of(Api::Host, "mmap") },
            length,
            &mut held,
        )
    {
        return libc::MAP_FAILED;
    }
    // SAFETY: the arguments are the caller's.
    let mapped = unsafe {
        match MMAP.known() {
            Some(real) => real(hint, length, access, flags, descriptor, offset),
            None => libc::syscall(
                libc::SYS_mmap,
                hint,
                length,
                c_long::from(access),
                c_long::from(flags),
                c_long::from(descriptor),
                offset,
            ) as Address,
        }
    };
    let _errno = Errno::save();
    if mapped != libc::MAP_FAILED && flags & libc::MAP_FIXED != 0 {
        blocks::unmap(mapped.addr(), length);
    }
    if let Some(held) = held.filter(|_| mapped != libc::MAP_FAILED) {
        blocks::insert_mapping(mapped.addr(), held);
    }
    mapped
}

#[unsafe(no_mangle)]
unsafe extern "C" fn faultsweep_host_mmap64(
    hint: Address,
    length: usize,
    access: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: libc::off_t,
) -> Address {
    // SAFETY: on a 64-bit machine it is the same function.
    unsafe { faultsweep_host_mmap(hint, length, access, flags, descriptor, offset) }
}

/// Only a mapping that is counted is known to be anonymous, so only that can fail to grow.
#[unsafe(no_mangle)]
unsafe extern "C" fn faultsweep_host_mremap(
    old: Address,
    old_length: usize,
    length: usize,
    flags: c_int,
    target: Address,
) -> Address {
    // SAFETY: the arguments are the caller's. The last is read only where the flags say that it was given.
    let real = || unsafe {
        match MREMAP.known() {
            Some(real) => real(old, old_length, length, flags, target),
            None => libc::syscall(
                libc::SYS_mremap,
                old,
                old_length,
                length,
                c_long::from(flags),
                target,
            ) as Address,
        }
    };
    let Some(held) = blocks::remove_mapping(old.addr()) else {
        return real();
    };
    let or_null = || {
        Some(real())
            .filter(|&mapped| mapped != libc::MAP_FAILED)
            .unwrap_or(null_mut())
    };
    let (mapped, left) = resize(
        const { FunctionId::of(Api::Host, "mremap") },
        (old.addr(), Some(held)),
        length,
        or_null,
    );
    let _errno = Errno::save();
    left.into_iter()
        .for_each(|(address, held)| blocks::insert_mapping(address, held));
    if mapped.is_null() {
        libc::MAP_FAILED
    } else {
        mapped
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn faultsweep_host_munmap(start: Address, length: usize) -> c_int {
    // This comes first, since another thread can be given the addresses as soon as they are free.
    blocks::unmap(start.addr(), length);
    // SAFETY: the arguments are the caller's.
    unsafe {
        match MUNMAP.known() {
            Some(real) => real(start, length),
            None => libc::syscall(libc::SYS_munmap, start, length) as c_int,
        }
    }
}
