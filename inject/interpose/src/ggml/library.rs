//! One loaded copy of ggml, and what its own functions tell of its objects.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Handle;
use super::layout::Layout;
use crate::fork::Mutex;
use crate::{as_function, loaded};

/// The values of `ggml_backend_dev_type`.
const CPU: c_int = 0;
const META: c_int = 4;

/// A function of ggml's that may be missing, and that takes one handle.
type Query<T> = Option<unsafe extern "C-unwind" fn(Handle) -> T>;

/// The device whose memory is meant. To ggml the host is one more device, with a limit of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    /// Its address, or 0 for the host.
    pub id: usize,
    /// Its name, such as `CUDA1`.
    pub name: &'static str,
}

impl Device {
    /// The CPU, and any memory that a device takes from the host.
    pub const HOST: Self = Self { id: 0, name: "CPU" };

    /// The number that ends its name.
    #[inline]
    pub fn number(self) -> u32 {
        let digits = self.name.trim_start_matches(|c: char| !c.is_ascii_digit());
        digits.parse().unwrap_or(0)
    }
}

/// A copy of ggml's base library. Each of its functions is looked up once, found or not.
pub struct Library {
    base: Option<usize>,
    /// A registry has to show the version, since no function gives it.
    pub(super) version: OnceLock<i32>,
    /// Whether a registry has shown a version that is not known.
    pub(super) met_unknown: AtomicBool,
    exports_2d_copies: bool,
    exports_batched_copies: bool,
    buffer_type_name: Query<*const c_char>,
    buffer_type_is_host: Query<bool>,
    buffer_type_device: Query<Handle>,
    device_name: Query<*const c_char>,
    device_type: Query<c_int>,
    device_registry: Query<Handle>,
    backend_device: Query<Handle>,
    buffer_type: Query<Handle>,
    synchronize: Query<()>,
    device_memory: Option<unsafe extern "C-unwind" fn(Handle, *mut usize, *mut usize)>,
    size_of_tensors: Option<unsafe extern "C-unwind" fn(Handle, Handle, c_int) -> usize>,
}

/// `name` as the code at `address` sees it, never as one of our exports.
fn seen_from(address: *const c_void, name: &CStr) -> Option<*mut c_void> {
    let in_own_scope =
        loaded::module_of(address).and_then(|module| loaded::in_module(module, name));
    let global = || loaded::global(name).filter(|&found| !loaded::is_ours(found));
    in_own_scope.or_else(|| global().inspect(|&found| loaded::pin(found)))
}

/// `F` must be the type of the function `name`.
unsafe fn function<F: Copy>(address: *const c_void, name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise is the same.
    seen_from(address, name).map(|found| unsafe { as_function(found) })
}

/// Asks `query`, if it exists, about a handle that ggml has passed, if that is not null.
#[inline]
fn ask<T>(query: Query<T>, handle: Handle) -> Option<T> {
    // SAFETY: each caller gives the kind of handle that its query takes.
    query
        .filter(|_| !handle.is_null())
        .map(|query| unsafe { query(handle) })
}

/// The name lasts as long as the object that has it, which outlives any call about that object.
fn name<'a>(query: Query<*const c_char>, handle: Handle) -> Option<&'a CStr> {
    // SAFETY: ggml's names are C strings.
    ask(query, handle)
        .filter(|name| !name.is_null())
        .map(|name| unsafe { CStr::from_ptr(name) })
}

impl Library {
    /// The copy that the code at `address` is part of, or is linked to.
    pub fn holding(address: *const c_void) -> &'static Self {
        static KNOWN: Mutex<Vec<&Library>> = Mutex::new(Vec::new());
        let in_base = seen_from(address, c"ggml_backend_buffer_init");
        let base = loaded::base_of(in_base.map_or(address, <*mut c_void>::cast_const));
        let find = |known: &[&'static Self]| known.iter().copied().find(|known| known.base == base);
        let earlier = find(&KNOWN.lock());
        earlier.unwrap_or_else(|| {
            // The loader is asked with no lock held, since it may be running a back end's constructor.
            let fresh = Self::new(address, base);
            if !loaded::may_keep() {
                return Box::leak(Box::new(fresh));
            }
            let mut known = KNOWN.lock();
            find(&known).unwrap_or_else(|| known.push_mut(Box::leak(Box::new(fresh))))
        })
    }

    fn new(address: *const c_void, base: Option<usize>) -> Self {
        // SAFETY: the types are those of ggml-backend.h.
        unsafe {
            Self {
                base,
                version: OnceLock::new(),
                met_unknown: AtomicBool::new(false),
                exports_2d_copies: seen_from(address, c"ggml_backend_tensor_set_2d").is_some(),
                exports_batched_copies: seen_from(address, c"ggml_backend_tensor_set_n").is_some(),
                buffer_type_name: function(address, c"ggml_backend_buft_name"),
                buffer_type_is_host: function(address, c"ggml_backend_buft_is_host"),
                buffer_type_device: function(address, c"ggml_backend_buft_get_device"),
                device_name: function(address, c"ggml_backend_dev_name"),
                device_type: function(address, c"ggml_backend_dev_type"),
                device_registry: function(address, c"ggml_backend_dev_backend_reg"),
                backend_device: function(address, c"ggml_backend_get_device"),
                buffer_type: function(address, c"ggml_backend_buffer_get_type"),
                synchronize: function(address, c"ggml_backend_synchronize"),
                device_memory: function(address, c"ggml_backend_dev_memory"),
                size_of_tensors: function(address, c"ggml_backend_buft_get_alloc_size_n"),
            }
        }
    }

    /// The layout that this copy has, if it is of this version.
    #[inline]
    pub(super) fn layout_at(&self, version: i32) -> Layout {
        Layout {
            version,
            has_2d_copies: self.exports_2d_copies,
            has_batched_allocation: self.size_of_tensors.is_some(),
            has_batched_copies: self.exports_batched_copies,
        }
    }

    /// Whether it exports the functions by which a table's length is measured.
    pub(super) fn can_measure_tables(&self) -> bool {
        [self.device_registry, self.backend_device, self.buffer_type]
            .iter()
            .all(Option::is_some)
    }

    /// The layout of its tables, once a registry has shown a known one.
    #[inline]
    pub fn layout(&self) -> Option<Layout> {
        self.version.get().map(|&version| self.layout_at(version))
    }

    /// Whether it has tables, and none of a known layout.
    #[inline]
    pub(super) fn is_unknown(&self) -> bool {
        self.version.get().is_none() && self.met_unknown.load(Relaxed)
    }

    /// Whose memory a device's is. `None` for a meta device, which has only that of others.
    #[inline]
    pub fn identify(&self, device: Handle) -> Option<Device> {
        match ask(self.device_type, device) {
            Some(META) => None,
            None | Some(CPU) => Some(Device::HOST),
            Some(_) => Some(Device {
                id: device.addr(),
                name: name(self.device_name, device)
                    .and_then(|name| name.to_str().ok())
                    .unwrap_or(""),
            }),
        }
    }

    /// Whose memory a back end computes in. `None` for a meta back end.
    #[inline]
    pub fn identify_backend(&self, backend: Handle) -> Option<Device> {
        self.identify(self.device_of_backend(backend))
    }

    /// The device on which a back end runs, or null.
    #[inline]
    pub(super) fn device_of_backend(&self, backend: Handle) -> Handle {
        ask(self.backend_device, backend).unwrap_or(null_mut())
    }

    /// The device that a buffer type belongs to, or null.
    #[inline]
    pub(super) fn device_of_buffer_type(&self, buffer_type: Handle) -> Handle {
        ask(self.buffer_type_device, buffer_type).unwrap_or(null_mut())
    }

    /// The registry that a device belongs to, or null.
    pub(super) fn registry_of(&self, device: Handle) -> Handle {
        ask(self.device_registry, device).unwrap_or(null_mut())
    }

    /// The type of a buffer, or null.
    #[inline]
    pub(super) fn type_of_buffer(&self, buffer: Handle) -> Handle {
        ask(self.buffer_type, buffer).unwrap_or(null_mut())
    }

    #[inline]
    pub(super) fn is_host(&self, buffer_type: Handle) -> bool {
        ask(self.buffer_type_is_host, buffer_type).unwrap_or(false)
    }

    pub(super) fn name_of_buffer_type<'a>(&self, buffer_type: Handle) -> Cow<'a, str> {
        let name = name(self.buffer_type_name, buffer_type).unwrap_or_default();
        name.to_str()
            .map_or_else(|_| name.to_string_lossy(), Cow::Borrowed)
    }

    /// Waits for a back end's work.
    pub fn synchronize(&self, backend: Handle) {
        ask(self.synchronize, backend);
    }

    pub(super) fn total_memory(&self, device: Handle) -> Option<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the caller gives a device, and both places can be written.
        unsafe { self.device_memory?(device, &raw mut free, &raw mut total) };
        Some(total)
    }

    /// The bytes that `alloc_buffer_n` allocates for the same arguments.
    pub(super) fn size_of_tensors(
        &self,
        buffer_type: Handle,
        tensors: Handle,
        count: c_int,
    ) -> Option<usize> {
        // SAFETY: the caller gives the arguments of such a call.
        self.size_of_tensors
            .map(|size| unsafe { size(buffer_type, tensors, count) })
    }
}
