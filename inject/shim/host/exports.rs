//! The library that sends `malloc` and its kin to the shim. The `faultsweep` crate's build script
//! compiles this file by itself.
//!
//! These names are not in the shim, so that they cost nothing in a run that has no host faults.

#![no_std]

/// Exports each name as a jump to the shim's `faultsweep_host_NAME`.
macro_rules! forward {
    ($($name:ident)*) => {$(
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            core::arch::naked_asm!(concat!(
                "jmp qword ptr [rip + faultsweep_host_", stringify!($name), "@GOTPCREL]"
            ));
            #[cfg(target_arch = "aarch64")]
            core::arch::naked_asm!(concat!("b faultsweep_host_", stringify!($name)));
        }
    )*};
}

forward! {
    malloc calloc realloc free posix_memalign aligned_alloc memalign valloc pvalloc
    mmap mmap64 mremap munmap

    // C++'s `new` and `new[]`: plain, `nothrow`, aligned, and both.
    _Znwm _ZnwmRKSt9nothrow_t _ZnwmSt11align_val_t _ZnwmSt11align_val_tRKSt9nothrow_t
    _Znam _ZnamRKSt9nothrow_t _ZnamSt11align_val_t _ZnamSt11align_val_tRKSt9nothrow_t

    // `delete` and `delete[]`: the same four, and then sized, and sized and aligned.
    _ZdlPv _ZdlPvRKSt9nothrow_t _ZdlPvSt11align_val_t _ZdlPvSt11align_val_tRKSt9nothrow_t
    _ZdlPvm _ZdlPvmSt11align_val_t
    _ZdaPv _ZdaPvRKSt9nothrow_t _ZdaPvSt11align_val_t _ZdaPvSt11align_val_tRKSt9nothrow_t
    _ZdaPvm _ZdaPvmSt11align_val_t
}

/// The shim looks for this name to learn that this library is loaded.
#[unsafe(no_mangle)]
static faultsweep_host_is_loaded: u8 = 0;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
