//! Buffers: each allocation is seen once, and its charge ends when the buffer is freed.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::discovery::wrap_buffer_type;
use super::layout::Object;
use super::{Device, Handle, Hooks, Intercepted, Library, Table, enter, stands_aside};
use crate::fork::Mutex;

/// A request for a buffer that is not empty.
pub struct Allocation<'a> {
    /// The name of the buffer's type.
    pub buffer_type: &'a str,
    /// Whose memory it takes.
    pub device: Device,
    /// Its size.
    pub bytes: u64,
}

struct ChargedBuffer<C> {
    _own: Option<C>,
    /// The charges of the buffers that this one was put together from.
    _parts: Vec<Self>,
    /// The batch in which it was allocated, or 0.
    batch: u64,
}

/// The charges of the live buffers.
pub struct Charges<C>(Mutex<FxHashMap<usize, ChargedBuffer<C>>>);

impl<C> Charges<C> {
    /// With no buffer.
    #[expect(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> Self {
        Self(Mutex::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    /// With no memory to note it in, the buffer goes uncharged.
    fn insert(&self, buffer: Handle, entry: ChargedBuffer<C>) {
        let mut all = self.0.lock();
        if all.try_reserve(1).is_ok() {
            all.insert(buffer.addr(), entry);
        }
    }
}

thread_local!(static BATCH: Cell<u64> = const { Cell::new(0) });

/// Runs an exported function that may allocate several buffers, and return one that owns them.
///
/// ggml frees those parts with calls that a compiler may inline. So their charges go with the whole.
fn batch<H: Hooks>(call: &Intercepted) -> usize {
    struct OuterBatchGuard(u64);
    impl Drop for OuterBatchGuard {
        fn drop(&mut self) {
            BATCH.set(self.0);
        }
    }
    static BATCHES: AtomicU64 = AtomicU64::new(1);
    let number = BATCHES.fetch_add(1, Relaxed);
    let outer = OuterBatchGuard(BATCH.replace(number));
    let whole = call.forward() as Handle;

    let mut all = H::charges().0.lock();
    let made = all.extract_if(|&buffer, entry| entry.batch == number && buffer != whole.addr());
    let parts = Vec::from_iter(made.map(|(_, entry)| entry));
    let is_charged = all.contains_key(&whole.addr());
    drop(all);
    if !whole.is_null() && !is_charged && !parts.is_empty() {
        let entry = ChargedBuffer {
            _own: None,
            _parts: parts,
            batch: outer.0,
        };
        H::charges().insert(whole, entry);
    }
    whole as usize
}

/// Wraps the entries of a buffer that was just made.
pub fn wrap_buffer<H: Hooks>(library: &'static Library, buffer: Handle) -> Option<Table> {
    Table::of::<H>(library, Object::Buffer, buffer).inspect(H::wrap_buffer)
}

/// Whether a buffer of this type still works once its `free_buffer` is replaced.
///
/// Some back ends, CUDA's among them, know their own buffers by that function's address.
fn may_replace_free<H: Hooks>(library: &Library, buffer_type: Handle, name: &str) -> bool {
    const KNOWN_BY_TYPE: [&str; 7] = ["CPU", "AMX", "Vulkan", "SYCL", "CANN", "OpenCL", "WebGPU"];
    library.is_host(buffer_type)
        || KNOWN_BY_TYPE.iter().any(|start| name.starts_with(start))
        || H::may_replace_free(library.registry_of(library.device_of_buffer_type(buffer_type)))
}

/// `by_export` tells that the call came through an export, as the buffer's release then will.
fn allocate<H: Hooks>(call: &Intercepted, bytes: impl FnOnce() -> usize, by_export: bool) -> usize {
    let (library, buffer_type) = (call.library, call.handle(0));
    let Some(inside) = enter::<H>().filter(|_| !stands_aside::<H>(library)) else {
        return call.forward();
    };
    let (bytes, device) = (
        bytes(),
        library.identify(library.device_of_buffer_type(buffer_type)),
    );
    // An empty buffer cannot fail, and llama.cpp asks for many to probe its devices. A meta buffer
    // is made of other devices' buffers, which are the real allocations.
    let Some(device) = device.filter(|_| bytes > 0) else {
        drop(inside);
        return call.forward();
    };
    let name = library.name_of_buffer_type(buffer_type);
    let allocation = Allocation {
        buffer_type: &name,
        device: if library.is_host(buffer_type) {
            Device::HOST
        } else {
            device
        },
        bytes: bytes as u64,
    };
    let (buffer, charge) = H::allocate(&allocation, call);
    let table = wrap_buffer::<H>(library, buffer);
    if charge.is_some() && !buffer.is_null() {
        let hook_free = |table: Table| table.entry("free_buffer").fill::<H>(free::<H>);
        let sees_release = by_export
            || BATCH.get() != 0
            || may_replace_free::<H>(library, buffer_type, &name) && table.is_some_and(hook_free);
        if sees_release {
            let entry = ChargedBuffer {
                _own: charge,
                _parts: Vec::new(),
                batch: BATCH.get(),
            };
            H::charges().insert(buffer, entry);
        } else {
            H::cannot_see(format_args!(
                "this program frees ggml's {name} buffers in a way that cannot be hooked, so they do not count towards a memory limit, and a leak of them is not found"
            ));
        }
    }
    buffer as usize
}

/// `ggml_backend_buft_alloc_buffer(buffer_type, size)`
pub fn allocate_by_export<H: Hooks>(call: &Intercepted) -> usize {
    wrap_buffer_type::<H>(call.library, call.handle(0));
    allocate::<H>(call, || call.size(1), true)
}

pub(super) fn allocate_by_table<H: Hooks>(call: &Intercepted) -> usize {
    allocate::<H>(call, || call.size(1), false)
}

fn size_of_many(call: &Intercepted) -> usize {
    let (buffer_type, tensors, count) = (call.handle(0), call.handle(1), call.size(2) as c_int);
    call.library
        .size_of_tensors(buffer_type, tensors, count)
        .unwrap_or(0)
}

/// `ggml_backend_buft_alloc_buffer_n(buffer_type, tensors, count)`
pub fn allocate_many_by_export<H: Hooks>(call: &Intercepted) -> usize {
    match wrap_buffer_type::<H>(call.library, call.handle(0)) {
        Some(_) => batch::<H>(call),
        None => allocate::<H>(call, || size_of_many(call), true),
    }
}

pub(super) fn allocate_many_by_table<H: Hooks>(call: &Intercepted) -> usize {
    allocate::<H>(call, || size_of_many(call), false)
}

/// `ggml_backend_alloc_ctx_tensors_from_buft(context, buffer_type)`
pub fn allocate_context<H: Hooks>(call: &Intercepted) -> usize {
    wrap_buffer_type::<H>(call.library, call.handle(1));
    batch::<H>(call)
}

/// `ggml_backend_buffer_free(buffer)`, and the table's `free_buffer`.
pub fn free<H: Hooks>(call: &Intercepted) -> usize {
    // Taken out first: once the buffer is freed, another thread can be given its address.
    let _charge = H::charges().0.lock().remove(&call.handle(0).addr());
    call.forward()
}
