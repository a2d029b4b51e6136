//! What the hooks share: their lists, and the reading of Vulkan's arguments.

use std::ffi::{CStr, c_char, c_void};

use ash::vk;
use faultsweep_inject::{Action, Call, Injector, Native};

use crate::device::decide;

/// A hook, under its core name. The `KHR` form of the name gets the same one.
pub(super) struct Hook(pub &'static str, pub *const c_void);

/// Lists hooks by Vulkan's names, and has the compiler check each against ash's type.
macro_rules! hooks {
    ($($name:ident: $type:ident),* $(,)?) => {
        &[$($crate::vulkan::hook::Hook(stringify!($name), $name as ash::vk::$type as *const std::ffi::c_void)),*]
    };
}

/// The catalogue's row for a hook.
macro_rules! function {
    ($name:ident) => {
        const { faultsweep_inject::FunctionId::of(faultsweep_inject::Api::Vulkan, stringify!($name)) }
    };
}

pub(super) use {function, hooks};

/// The address of `name` for one of ash's tables, under whichever of its names is enabled.
pub(super) fn load(
    name: &CStr,
    next: impl Fn(*const c_char) -> vk::PFN_vkVoidFunction,
) -> *const c_void {
    let name = name.to_bytes();
    let core = name.strip_suffix(b"KHR").unwrap_or(name);
    let spellings = [[core, b"KHR\0"].concat(), [core, b"\0"].concat()];
    let found = spellings.iter().find_map(|name| next(name.as_ptr().cast()));
    found.map_or(std::ptr::null(), |function| function as *const c_void)
}

/// The elements of an array that a Vulkan call was given.
///
/// # Safety
///
/// `first` must be null or point to `count` elements that outlive the result.
pub(super) unsafe fn array<'a, T>(first: *const T, count: u32) -> &'a [T] {
    if first.is_null() {
        return &[];
    }
    // SAFETY: as the caller promises.
    unsafe { std::slice::from_raw_parts(first, count as usize) }
}

/// The structures of one type in a `pNext` chain.
///
/// # Safety
///
/// `next` must be null or start a valid chain that outlives the result.
pub(super) unsafe fn chain<T>(
    next: *const c_void,
    kind: vk::StructureType,
) -> impl Iterator<Item = *mut T> {
    let link = |next: *const c_void| {
        Some(next.cast::<vk::BaseInStructure>()).filter(|next| !next.is_null())
    };
    // SAFETY: as the caller promises; each structure begins with its type and the next link.
    unsafe {
        let links = std::iter::successors(link(next), move |&at| link((*at).p_next.cast()));
        links
            .filter(move |&at| (*at).s_type == kind)
            .map(|at| at.cast_mut().cast())
    }
}

pub(super) fn result(error: &Native) -> vk::Result {
    vk::Result::from_raw(error.code)
}

/// Fails `call` or makes it, for a function that can do nothing else.
pub(super) fn fail_or(
    injector: &Injector,
    call: &Call,
    real: impl FnOnce() -> vk::Result,
) -> vk::Result {
    match decide(injector, call).action {
        Action::Fail(error) => result(error),
        Action::FailAfter(error) => {
            let _ = real();
            result(error)
        }
        _ => real(),
    }
}
