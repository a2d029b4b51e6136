//! Finds ggml's tables, and wraps each once.
//!
//! A registry is seen when ggml asks it for a device, or when a plug-in hands it over. From there
//! each wrapped function leads to the next table. Objects that a program makes directly are seen
//! when it passes them to an exported function. Nothing is asked of a back end before the program
//! asks it, so its driver calls come from the same places as without us.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;

use super::call::{bind, is_thunk};
use super::layout::{Object, VERSIONS};
use super::{Handle, Hooks, Intercepted, Library, Slot, Table, buffers, memory};
use crate::fork::Mutex;
use crate::{as_function, loaded, real_dlsym};

/// Where a back end was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoundIn {
    /// As the result of its device's `init_backend`.
    Table,
    /// As an argument of an exported function, so the program uses a shared ggml.
    Export,
}

/// For one entry of each wrapped object, what it held before. With both the shim and the guard at
/// work, an entry's value alone cannot show whether one of them has been there.
static WRAPPED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// Runs `wrap` unless that has been done. It must replace `key`.
#[inline(always)]
fn once<H: Hooks>(key: Slot, wrap: impl FnOnce()) {
    if !is_thunk(key.get()) {
        wrap_unless_recorded::<H>(key, wrap);
    }
}

#[inline(never)]
fn wrap_unless_recorded<H: Hooks>(key: Slot, wrap: impl FnOnce()) {
    static TURN: Mutex<()> = Mutex::new(());
    // A plug-in that is loaded anew has its own functions back.
    let is_done = || {
        WRAPPED
            .lock()
            .get(&key.address())
            .is_some_and(|&before| before != key.get())
    };
    if is_done() || key.get() == 0 {
        return;
    }
    if loaded::is_constant(key.address()) {
        return H::cannot_see(format_args!(
            "a ggml back end keeps a table in read-only memory, so {}",
            H::WITHOUT_TABLE
        ));
    }
    let _turn = TURN.lock();
    if !is_done() {
        let before = key.get();
        wrap();
        WRAPPED.lock().insert(key.address(), before);
    }
}

/// Wraps a registry, and in time all that it leads to.
///
/// # Safety
///
/// `registry` must be null or a `ggml_backend_reg_t`, of any version.
pub unsafe fn wrap_registry<H: Hooks>(library: &'static Library, registry: Handle) {
    if registry.is_null() || !H::wraps_tables() {
        return;
    }
    // SAFETY: a registry starts with its version, or before there were versions with a pointer.
    let version = unsafe { *registry.cast::<c_int>() };
    let is_known = library.can_measure_tables() && library.layout_at(version).is_known();
    if !is_known || *library.version.get_or_init(|| version) != version {
        library.met_unknown.store(true, Relaxed);
        let known = format_args!(
            "and faultsweep knows {} to {}",
            VERSIONS.start(),
            VERSIONS.end()
        );
        let why = match VERSIONS.contains(&version) {
            true => format_args!("but its ggml does not export the functions of that version"),
            false => known,
        };
        return H::cannot_see(format_args!(
            "a ggml back end has interface version {version}, {why}, so {}",
            H::WITHOUT_TABLE
        ));
    }
    if let Some(table) = Table::of::<H>(library, Object::Reg, registry) {
        once::<H>(table.entry("get_device"), || {
            table.entry("get_device").wrap::<H>(|call| {
                let device = call.forward();
                wrap_device::<H>(call.library, device as Handle);
                device
            });
        });
    }
}

fn wrap_device<H: Hooks>(library: &'static Library, device: Handle) {
    let Some(table) = Table::of::<H>(library, Object::Device, device) else {
        return;
    };
    once::<H>(table.entry("init_backend"), || {
        H::wrap_device(&table);
        table.entry("get_memory").wrap::<H>(memory::get_memory::<H>);
        table
            .entry("get_props")
            .wrap::<H>(memory::get_properties::<H>);
        for name in ["get_buffer_type", "get_host_buffer_type"] {
            table.entry(name).wrap::<H>(|call| {
                let buffer_type = call.forward();
                wrap_buffer_type::<H>(call.library, buffer_type as Handle);
                buffer_type
            });
        }
        table.entry("init_backend").wrap::<H>(|call| {
            let backend = call.forward();
            wrap_backend::<H>(call.library, backend as Handle, FoundIn::Table);
            backend
        });
    });
}

/// Gives the buffer type's table, if its layout is known.
pub(super) fn wrap_buffer_type<H: Hooks>(
    library: &'static Library,
    buffer_type: Handle,
) -> Option<Table> {
    let table = Table::of::<H>(library, Object::BufferType, buffer_type)?;
    once::<H>(table.entry("alloc_buffer"), || {
        table
            .entry("alloc_buffer_n")
            .wrap::<H>(buffers::allocate_many_by_table::<H>);
        table
            .entry("alloc_buffer")
            .wrap::<H>(buffers::allocate_by_table::<H>);
    });
    Some(table)
}

fn wrap_backend<H: Hooks>(library: &'static Library, backend: Handle, found_in: FoundIn) {
    if library.layout().is_none() || backend.is_null() {
        return;
    }
    // A meta back end only calls those of other devices, which are wrapped.
    let device = library.identify_backend(backend);
    let wanted = device.filter(|&device| H::wants_backend(device, found_in));
    let Some(table) = wanted.and_then(|_| Table::of::<H>(library, Object::Backend, backend)) else {
        return;
    };
    once::<H>(table.entry("free"), || {
        H::wrap_backend(&table);
        table.entry("free").wrap::<H>(|call| {
            if let Some(table) = Table::of::<H>(call.library, Object::Backend, call.handle(0)) {
                WRAPPED.lock().remove(&table.entry("free").address());
            }
            H::free_backend(call);
            0
        });
    });
}

/// Wraps the back end that is the first argument of an exported function.
pub fn wrap_backend_argument<H: Hooks>(call: &Intercepted) {
    wrap_backend::<H>(call.library, call.handle(0), FoundIn::Export);
}

/// The array of handles that is the argument at `index`, whose length is the `int` at `count`.
fn handles(call: &Intercepted, index: usize, count: usize) -> &[Handle] {
    let (start, count) = (call.handle(index), (call.size(count) as c_int).max(0));
    if start.is_null() || call.library.layout().is_none() {
        return &[];
    }
    // SAFETY: each caller names such a pair of arguments.
    unsafe { std::slice::from_raw_parts(start.cast(), count as usize) }
}

/// `ggml_backend_reg_dev_get(registry, index)`
pub fn registry_device<H: Hooks>(call: &Intercepted) -> usize {
    // SAFETY: the argument is a registry.
    unsafe { wrap_registry::<H>(call.library, call.handle(0)) };
    call.forward()
}

/// `ggml_backend_sched_new(backends, buffer_types, count, …)`
pub fn new_scheduler<H: Hooks>(call: &Intercepted) -> usize {
    for &backend in handles(call, 0, 2) {
        wrap_backend::<H>(call.library, backend, FoundIn::Export);
    }
    for &buffer_type in handles(call, 1, 2) {
        wrap_buffer_type::<H>(call.library, buffer_type);
    }
    call.forward()
}

/// `ggml_gallocr_new(buffer_type)`
pub fn new_allocator<H: Hooks>(call: &Intercepted) -> usize {
    wrap_buffer_type::<H>(call.library, call.handle(0));
    call.forward()
}

/// `ggml_gallocr_new_n(buffer_types, count)`
pub fn new_allocators<H: Hooks>(call: &Intercepted) -> usize {
    for &buffer_type in handles(call, 0, 1) {
        wrap_buffer_type::<H>(call.library, buffer_type);
    }
    call.forward()
}

/// For a program that asks a plug-in for its entry point, one that wraps the plug-in's registry.
/// A program with a private copy of ggml, such as Ollama, shows its tables in no other way.
///
/// # Safety
///
/// `handle` must be one that `dlsym` takes.
pub unsafe fn answer_dlsym<H: Hooks>(handle: *mut c_void, name: &CStr) -> Option<*const c_void> {
    let is_plug_in = handle != libc::RTLD_NEXT && handle != libc::RTLD_DEFAULT;
    if name != c"ggml_backend_init" || !is_plug_in {
        return None;
    }
    type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;
    // The next `dlsym` may be the guard's, which wraps the entry point too.
    let next = loaded::next(c"dlsym")?;
    // SAFETY: that is `dlsym`'s type, and the caller vouches for the handle.
    let (own, wrapped) = unsafe {
        (
            real_dlsym(handle, name),
            as_function::<Dlsym>(next)(handle, name.as_ptr()),
        )
    };
    if own.is_null() || !H::wraps_tables() {
        return Some(wrapped);
    }
    let initialise = |call: &Intercepted| {
        let registry = call.forward();
        // SAFETY: an entry point returns a registry or null.
        unsafe { wrap_registry::<H>(call.library, registry as Handle) };
        registry
    };
    bind(wrapped.addr(), initialise, Library::holding(own)).map(|thunk| thunk as *const c_void)
}
