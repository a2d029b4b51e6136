//! Looks for a function among the loaded libraries, including those outside the global scope.
//!
//! A look-up that fails never shows in the program's next `dlerror`.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_int, c_void};
use std::mem::MaybeUninit;

use crate::fork::{Mutex, NoFork};
use crate::real_dlsym;

/// The segments of a module.
fn segments(module: &libc::dl_phdr_info) -> &[libc::Elf64_Phdr] {
    // SAFETY: the loader gives each module's headers with their number.
    unsafe { std::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into()) }
}

fn holds(module: &libc::dl_phdr_info, segment: &libc::Elf64_Phdr, address: usize) -> bool {
    (address as u64).wrapping_sub(module.dlpi_addr.wrapping_add(segment.p_vaddr)) < segment.p_memsz
}

/// What tells the module that holds `address` from others, and its file, which is empty for the
/// program. `dladdr` would also search all of its symbols.
fn locate(address: *const c_void) -> Option<(usize, &'static CStr)> {
    let mut found = None;
    any_module(&mut |module| {
        let is_here = |segment: &_| holds(module, segment, address.addr());
        if segments(module).iter().any(is_here) && !module.dlpi_name.is_null() {
            // SAFETY: the name lasts while the module is loaded, and each address that comes here is
            // of code that is running or pinned.
            found = Some((module.dlpi_phdr.addr(), unsafe {
                CStr::from_ptr(module.dlpi_name)
            }));
        }
        found.is_some()
    });
    found
}

/// The file of the library that holds `address`. `None` for the program itself.
pub fn module_of(address: *const c_void) -> Option<&'static CStr> {
    Some(locate(address)?.1).filter(|file| !file.is_empty())
}

/// What tells the module that holds `address` from others.
pub(crate) fn base_of(address: *const c_void) -> Option<usize> {
    Some(locate(address)?.0)
}

/// Whether `address` is in this library, or in another of faultsweep's that stands in for functions.
pub fn is_ours(address: *const c_void) -> bool {
    let file = |module: &'static CStr| module.to_bytes().rsplit(|&byte| byte == b'/').next();
    base_of(address) == base_of(is_ours as *const c_void)
        || module_of(address)
            .and_then(file)
            .is_some_and(|file| file.starts_with(b"libfaultsweep"))
}

/// The exported name of the function that starts at `address`, in a library that stays loaded.
#[expect(clippy::not_unsafe_ptr_arg_deref, reason = "`address` is never read")]
pub fn symbol_at(address: *const c_void) -> Option<&'static CStr> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` only compares `address`. It fills `info` when it succeeds, and gives a name
    // with every symbol's address.
    unsafe {
        let info = (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init())?;
        let starts_here = info.dli_saddr.cast_const() == address && !address.is_null();
        starts_here.then(|| CStr::from_ptr(info.dli_sname))
    }
}

fn forget_error() {
    // SAFETY: no precondition.
    unsafe { libc::dlerror() };
}

/// A handle of `module`, unless it is no longer loaded.
fn open(module: &CStr) -> Option<*mut c_void> {
    // SAFETY: with `RTLD_NOLOAD` no code runs.
    let handle = unsafe { libc::dlopen(module.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    forget_error();
    Some(handle).filter(|handle| !handle.is_null())
}

thread_local!(static UNLOADING: Cell<bool> = const { Cell::new(false) });

/// For [`export_dlsym!`](crate::export_dlsym): the next `dlclose`, during which nothing may be kept.
///
/// # Safety
///
/// `handle` must be one that `dlclose` takes.
pub unsafe fn close(handle: *mut c_void) -> c_int {
    type Dlclose = unsafe extern "C" fn(*mut c_void) -> c_int;
    let Some(real) = next(c"dlclose") else {
        return -1;
    };
    let outer = UNLOADING.replace(true);
    // SAFETY: that is `dlclose`'s type, and the caller vouches for the handle.
    let status = unsafe { crate::as_function::<Dlclose>(real)(handle) };
    UNLOADING.set(outer);
    status
}

/// Whether an address that this thread pins now may be kept for later calls.
///
/// It may not in a destructor that `dlclose` runs. The loader has by then chosen the libraries to
/// unload, and unloads them even if they are opened again.
pub fn may_keep() -> bool {
    !UNLOADING.get()
}

/// Keeps the library that holds `address` loaded for good, if [`may_keep`] says so.
pub fn pin(address: *const c_void) {
    module_of(address).filter(|_| may_keep()).map(open);
}

/// `handle` must be one that `dlsym` takes.
unsafe fn look_up(handle: *mut c_void, name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the caller's promise is the same.
    let address = unsafe { real_dlsym(handle, name) };
    forget_error();
    Some(address).filter(|address| !address.is_null())
}

/// `name` as `module` or one of its dependencies defines it. The library that does then stays
/// loaded, since the address is kept.
pub fn in_module(module: &CStr, name: &CStr) -> Option<*mut c_void> {
    let handle = open(module)?;
    // SAFETY: the handle is open until it is closed here.
    unsafe {
        let address = look_up(handle, name).filter(|&address| !is_ours(address));
        address.inspect(|&address| pin(address));
        libc::dlclose(handle);
        address
    }
}

/// The definition of `name` that follows this library's in the global scope.
pub fn next(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the handle is a special one.
    unsafe { look_up(libc::RTLD_NEXT, name) }
}

/// The first definition of `name` in the program or the global scope.
pub fn global(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the handle is a special one.
    unsafe { look_up(libc::RTLD_DEFAULT, name) }
}

/// Gives `visit` each module of this process, until it returns true. Says whether it did.
fn any_module(mut visit: &mut dyn FnMut(&libc::dl_phdr_info) -> bool) -> bool {
    unsafe extern "C" fn step(info: *mut libc::dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: `data` is the `visit` below, and the loader keeps `info` valid during this call.
        unsafe { (*data.cast::<&mut dyn FnMut(&libc::dl_phdr_info) -> bool>())(&*info).into() }
    }
    // The loader holds a lock meanwhile, which glibc does not release in a forked child.
    let _section = NoFork::begin();
    // SAFETY: `step` takes `data` for `visit`, and runs only until this call returns.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) != 0 }
}

/// How many modules this process has ever loaded.
pub(crate) fn loads() -> u64 {
    let mut loads = 0;
    any_module(&mut |module| {
        loads = module.dlpi_adds;
        true
    });
    loads
}

/// Whether `address` is in a part of a module that cannot be written, as a constant is.
pub(crate) fn is_constant(address: usize) -> bool {
    any_module(&mut |module| {
        segments(module).iter().any(|segment| {
            let is_read_only = segment.p_type == libc::PT_GNU_RELRO
                || segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_W == 0;
            is_read_only && holds(module, segment, address)
        })
    })
}

/// The definition of `name` that each loaded library has or depends on, apart from ours.
pub fn definitions(name: &CStr) -> impl Iterator<Item = *mut c_void> {
    let mut modules = Vec::<CString>::new();
    any_module(&mut |module| {
        // SAFETY: a module's name is null or a C string.
        let name =
            (!module.dlpi_name.is_null()).then(|| unsafe { CStr::from_ptr(module.dlpi_name) });
        modules.extend(name.filter(|name| !name.is_empty()).map(CString::from));
        false
    });
    modules
        .into_iter()
        .filter_map(move |module| in_module(&module, name))
}

/// The first definition of `name` in any loaded library but this one.
pub fn anywhere(name: &CStr) -> Option<*mut c_void> {
    next(name).or_else(|| definitions(name).next())
}

/// The definition of `name` that the calling library would have got without us.
///
/// Two plug-ins can each bring a copy of a library, and each must go on calling its own.
pub fn for_caller(name: &'static CStr) -> Option<*mut c_void> {
    /// Enough to get past our own frames.
    const DEPTH: usize = 8;
    type Stack = [usize; DEPTH];
    /// An address, and for one that depends on the stack the count of [`loads`] when it was found.
    /// A library that is loaded later can lie where the caller did.
    type Found = (usize, Option<u64>);
    static FOUND: Mutex<BTreeMap<(&CStr, Stack), Found>> = Mutex::new(BTreeMap::new());

    let mut stack: Stack = [0; DEPTH];
    let known = |stack, loads| {
        let (address, then) = *FOUND.lock().get(&(name, stack))?;
        (then == loads).then_some(address as *mut c_void)
    };
    // What is in the global scope is the same for every caller, and is kept under the empty stack.
    if let Some(address) = known(stack, None) {
        return Some(address);
    }
    // SAFETY: `stack` has room for `DEPTH` addresses.
    unsafe { libc::backtrace(stack.as_mut_ptr().cast(), DEPTH as c_int) };
    let loads = Some(loads());
    if let Some(address) = known(stack, loads) {
        return Some(address);
    }
    let (key, loads, address) = match next(name) {
        Some(address) => ([0; DEPTH], None, address),
        None => {
            let mut callers = stack
                .iter()
                .filter_map(|&at| module_of(at as *const c_void));
            let callers_own = callers.find_map(|module| in_module(module, name));
            (stack, loads, callers_own.or_else(|| anywhere(name))?)
        }
    };
    pin(address);
    if may_keep() {
        FOUND.lock().insert((name, key), (address as usize, loads));
    }
    Some(address)
}
