//! Host faults: hooks on `malloc` and its kin, on C++'s `new`, and on anonymous `mmap`.
//!
//! A program reaches them through the library in `host/exports.rs`. They can run inside its allocator,
//! so they never call that for themselves, and wait for no lock that the program could hold.

mod blocks;
mod malloc;
mod mmap;
mod new;

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use faultsweep_inject::{Action, Api, Call, FunctionId, Held, Place, Rule, python};
use faultsweep_interpose::loaded;

use crate::interpose::Errno;
use crate::run::{has_fired, injector, state};

/// Smaller requests go straight to the allocator. Until the hooks start, all do.
static SMALLEST: AtomicUsize = AtomicUsize::new(usize::MAX);
/// A key whose value is set while a thread is inside a hook. Reading a thread-local variable can call `malloc`.
static INSIDE: OnceLock<libc::pthread_key_t> = OnceLock::new();
/// Whether any request of at least the smallest size has come.
static IS_REACHED: AtomicBool = AtomicBool::new(false);

/// Starts the hooks, if the run has host faults.
pub(crate) fn start() {
    let Some(injector) = state()
        .filter(|state| state.setup().hooks_host())
        .and_then(|_| injector())
    else {
        return;
    };
    INSIDE.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` is a valid place for the answer. The shim is never unloaded, so its handlers stay valid.
        unsafe {
            libc::pthread_key_create(&raw mut key, None);
            libc::pthread_atfork(None, None, Some(forked));
            crate::observe::on_exit(look_for_lost_blocks, null_mut());
        }
        key
    });
    malloc::start();
    mmap::start();
    new::start();
    injector.prepare_for_host();
    let own_allocator = match is_first_allocator() {
        false => Some("has a malloc of its own"),
        true if python::is_free_threaded() => Some("has its own mimalloc for objects"),
        // Only a Go program exports this.
        true => loaded::global(c"_cgo_topofstack").map(|_| "has Go's allocator"),
    };
    if let Some(what) = own_allocator {
        let program = std::env::current_exe().unwrap_or_default();
        injector.state().note_own_allocator(&format!(
            "{} {what}",
            program.file_name().unwrap_or_default().display()
        ));
    }
    SMALLEST.store(injector.setup().min_size.max(1) as usize, Relaxed);
    injector.rules().for_each(make_room_for);
}

/// Lets requests as small as `rule` asks for reach the injector.
pub(crate) fn make_room_for(rule: &Rule) {
    let is_about_host = |injector: &faultsweep_inject::Injector| {
        let covers_host =
            FunctionId::in_api(Api::Host).any(|function| rule.target.covers(function));
        rule.target.names_host() || (covers_host && injector.setup().apis.contains(&Api::Host))
    };
    if let Some(min) = rule
        .min
        .filter(|_| INSIDE.get().is_some() && injector().is_some_and(is_about_host))
    {
        SMALLEST.fetch_min(min.max(1) as usize, Relaxed);
    }
}

/// The hook of a host function that a program looks up by name, as `ctypes` does, once the hooks have started.
pub(crate) fn hook_named(name: &CStr) -> Option<*const c_void> {
    let name = INSIDE.get().and(name.to_str().ok())?;
    let is_hooked =
        FunctionId::find(Api::Host, name).is_some() || ["free", "munmap"].contains(&name);
    let hook = is_hooked.then(|| CString::new(format!("faultsweep_host_{name}")).ok())??;
    loaded::global(&hook).map(<*mut _>::cast_const)
}

/// Whether the program's `malloc` is ours.
fn is_first_allocator() -> bool {
    let _inside = HookGuard::enter();
    IS_REACHED.store(false, Relaxed);
    SMALLEST.store(0, Relaxed);
    // SAFETY: the block is freed at once.
    unsafe { libc::free(std::hint::black_box(libc::malloc(1))) };
    SMALLEST.store(usize::MAX, Relaxed);
    IS_REACHED.load(Relaxed)
}

extern "C" fn forked() {
    blocks::forget_all();
    injector().inspect(|injector| injector.leave_host_pool());
}

/// After a fault, has each block that is still held looked for, to tell a leak from a cache.
extern "C" fn look_for_lost_blocks(code: c_int, _: *mut c_void) {
    if code == 0 && has_fired() && crate::observe::can_search() {
        let _inside = HookGuard::enter();
        blocks::each(|address, held| crate::observe::track(held, address as u64));
    }
}

#[inline(always)]
fn is_small(bytes: usize) -> bool {
    bytes < SMALLEST.load(Relaxed)
}

/// While this lives, the thread's requests are not the program's, or are parts of one that is counted.
pub(crate) struct HookGuard(libc::pthread_key_t);

impl HookGuard {
    /// `None` if the thread is already inside, or the hooks have not started.
    pub fn enter() -> Option<Self> {
        let key = *INSIDE.get()?;
        // SAFETY: the key is valid, and the value is never read through.
        unsafe {
            let is_outside = libc::pthread_getspecific(key).is_null();
            (is_outside && libc::pthread_setspecific(key, std::ptr::dangling()) == 0)
                .then(|| Self(key))
        }
    }
}

impl Drop for HookGuard {
    fn drop(&mut self) {
        // SAFETY: the key is valid.
        unsafe { libc::pthread_setspecific(self.0, null()) };
    }
}

/// Decides on a request for `bytes` and charges it, to `held` if that holds a block which is to grow.
/// Says whether the request may go on to the allocator. If not, `errno` is `ENOMEM`.
fn admit(_: &HookGuard, function: FunctionId, bytes: usize, held: &mut Option<Held>) -> bool {
    let Some(injector) = injector() else {
        return true;
    };
    let errno = Errno::save();
    if !injector.setup().include_imports && python::is_starting_or_importing() {
        injector.state().note_left_out_import();
        return true;
    }
    let call = Call::new(function).allocating(bytes as u64);
    let decision = injector.decide(&call);
    let is_admitted = decision.action == Action::Proceed
        && match held {
            Some(held) => held.grow_to(&call, Place::Heap).is_ok(),
            None => injector
                .charge(&call, &decision, Place::Heap)
                .map(|new| *held = Some(new))
                .is_ok(),
        };
    drop(errno);
    if !is_admitted {
        // SAFETY: the location is this thread's, and always valid.
        unsafe { *libc::__errno_location() = libc::ENOMEM };
    }
    is_admitted
}

/// Makes a request for a new block that is not small. `real` asks the allocator, and gives null if that fails.
#[inline(never)]
fn allocate(function: FunctionId, bytes: usize, real: impl FnOnce() -> *mut c_void) -> *mut c_void {
    IS_REACHED.store(true, Relaxed);
    // No allocator can give this much, so the real one refuses it.
    let Some(inside) = HookGuard::enter().filter(|_| bytes <= isize::MAX as usize) else {
        return real();
    };
    let mut held = None;
    if !admit(&inside, function, bytes, &mut held) {
        return null_mut();
    }
    let block = real();
    let _errno = Errno::save();
    if let Some(held) = held.filter(|_| !block.is_null()) {
        blocks::insert(block.addr(), held);
    }
    block
}

/// Makes a request to resize the block at `old`, which `held` accounts for if it is counted. `real` gives
/// null if it fails. Returns that, and the address and the account of the block that is left.
fn resize(
    function: FunctionId,
    (old, mut held): (usize, Option<Held>),
    bytes: usize,
    real: impl FnOnce() -> *mut c_void,
) -> (*mut c_void, Option<(usize, Held)>) {
    let before = held.as_ref().map(Held::bytes);
    let grows = !is_small(bytes) && bytes <= isize::MAX as usize && Some(bytes as u64) > before;
    let inside = HookGuard::enter();
    let is_admitted = inside
        .as_ref()
        .filter(|_| grows)
        .is_none_or(|inside| admit(inside, function, bytes, &mut held));
    let block = if is_admitted { real() } else { null_mut() };
    let _errno = Errno::save();
    let (address, size) = match block.is_null() {
        true => (old, before.unwrap_or(0)),
        false => (block.addr(), bytes as u64),
    };
    let mut held = held.filter(|_| !is_small(size as usize));
    if let Some(held) = held.as_mut().filter(|held| held.bytes() > size) {
        held.shrink(held.bytes() - size);
    }
    (block, held.map(|held| (address, held)))
}
