//! The C library's functions that give a process memory.

use faultsweep_classifier::Class;

use super::{Function, Native};

const ENOMEM: &Native = &Native::new("ENOMEM", libc::ENOMEM, Class::OutOfMemory);

const fn allocator(name: &'static str) -> Function {
    Function::new(name, &[ENOMEM])
}

// C++'s `new` counts as the function that the C++ runtime calls for it: `malloc` or `aligned_alloc`.
pub(super) const FUNCTIONS: &[Function] = &[
    allocator("malloc"),
    allocator("calloc"),
    allocator("realloc"),
    allocator("posix_memalign"),
    allocator("aligned_alloc"),
    allocator("memalign"),
    allocator("valloc"),
    allocator("pvalloc"),
    allocator("mmap").alias(&["mmap64"]),
    allocator("mremap"),
];
