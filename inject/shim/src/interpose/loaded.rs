//! Looks for a function among the loaded libraries, including those outside the global scope.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_int, c_void};
use std::mem::MaybeUninit;

use parking_lot::RwLock;

use super::dlsym;

/// The file of the module that holds `address`.
fn module_of(address: *const c_void) -> Option<&'static CStr> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills `info` when it succeeds. The name lasts while the module is loaded,
    // and each address that comes here is of code that is running or pinned.
    unsafe {
        let found = libc::dladdr(address, info.as_mut_ptr()) != 0;
        let name = found
            .then(|| info.assume_init().dli_fname)
            .filter(|name| !name.is_null())?;
        Some(CStr::from_ptr(name))
    }
}

pub(super) fn is_ours(address: *const c_void) -> bool {
    module_of(address) == module_of(is_ours as *const c_void)
}

/// The exported name of the function that starts at `address`, in a library that stays loaded.
pub(crate) fn symbol_at(address: *mut c_void) -> Option<&'static CStr> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills `info` when it succeeds, and gives a name with every symbol's address.
    unsafe {
        let found = libc::dladdr(address, info.as_mut_ptr()) != 0;
        let info = found.then(|| info.assume_init())?;
        (info.dli_saddr == address && !address.is_null()).then(|| CStr::from_ptr(info.dli_sname))
    }
}

/// Keeps the library that holds `address` loaded for good.
pub(super) fn pin(address: *mut c_void) {
    if let Some(module) = module_of(address) {
        // SAFETY: with `RTLD_NOLOAD` no code runs. The program itself cannot be opened by name, and
        // that failure must not show in its next `dlerror`.
        unsafe {
            libc::dlopen(module.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            libc::dlerror();
        }
    }
}

/// `name` as `module` or one of its dependencies defines it. That module then stays loaded, since
/// the address is kept.
fn in_module(module: &CStr, name: &CStr) -> Option<*mut c_void> {
    // SAFETY: with `RTLD_NOLOAD` no code runs; the handle is closed only if it was opened.
    unsafe {
        let handle = libc::dlopen(module.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if !handle.is_null() {
            let address = dlsym::real(handle, name);
            if !address.is_null() && !is_ours(address) {
                return Some(address);
            }
            libc::dlclose(handle);
        }
        libc::dlerror();
    }
    None
}

fn in_global_scope(name: &CStr) -> Option<*mut c_void> {
    let address = dlsym::real(libc::RTLD_NEXT, name);
    // SAFETY: no precondition. Our failed look-up must not show in the program's next `dlerror`.
    unsafe { libc::dlerror() };
    Some(address).filter(|address| !address.is_null())
}

/// Whether the program, or a library in its global scope, defines `name`.
pub(crate) fn is_defined(name: &CStr) -> bool {
    let found = !dlsym::real(libc::RTLD_DEFAULT, name).is_null();
    // SAFETY: no precondition. Our failed look-up must not show in the program's next `dlerror`.
    unsafe { libc::dlerror() };
    found
}

/// The first definition of `name` in any loaded library but ours.
pub(crate) fn anywhere(name: &CStr) -> Option<*mut c_void> {
    in_global_scope(name).or_else(|| {
        let mut modules = Vec::<CString>::new();
        faultsweep_inject::each_module(&mut |module| modules.push(module.name.into()));
        modules
            .iter()
            .filter(|module| !module.is_empty())
            .find_map(|module| in_module(module, name))
    })
}

/// The definition of `name` that the calling library would have got without us.
///
/// Two plug-ins can each bring a copy of a library, and each must go on calling its own.
pub(crate) fn for_caller(name: &'static CStr) -> Option<*mut c_void> {
    /// Enough to get past our own frames.
    const DEPTH: usize = 6;
    type Stack = [usize; DEPTH];
    static FOUND: RwLock<BTreeMap<(&CStr, Stack), usize>> = RwLock::new(BTreeMap::new());

    let mut stack: Stack = [0; DEPTH];
    let known = |stack| {
        FOUND
            .read()
            .get(&(name, stack))
            .map(|&address| address as *mut c_void)
    };
    // What is in the global scope is the same for every caller, and is kept under the empty stack.
    if let Some(address) = known(stack) {
        return Some(address);
    }
    // SAFETY: `stack` has room for `DEPTH` addresses.
    unsafe { libc::backtrace(stack.as_mut_ptr().cast(), DEPTH as c_int) };
    if let Some(address) = known(stack) {
        return Some(address);
    }
    let (key, address) = match in_global_scope(name) {
        Some(address) => ([0; DEPTH], address),
        None => {
            let mut callers = stack
                .iter()
                .filter_map(|&at| module_of(at as *const c_void));
            (
                stack,
                callers
                    .find_map(|module| in_module(module, name))
                    .or_else(|| anywhere(name))?,
            )
        }
    };
    FOUND.write().insert((name, key), address as usize);
    Some(address)
}
