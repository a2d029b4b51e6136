//! Buffers: allocation, release and the memory query.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;

use faultsweep_inject::{Action, Api, Call, FunctionId, Held, Place};
use parking_lot::Mutex;

use super::{Handle, enter, optional, real};

static BUFFERS: Mutex<BTreeMap<usize, Held>> = Mutex::new(BTreeMap::new());

/// To ggml the host is one more device, with a limit of its own.
const HOST: (Place, u32) = (Place::Device(0), 0);

/// The pool of a ggml device, and the number that ends its name, as in `CUDA1`.
unsafe fn identify(device: Handle) -> (Place, u32) {
    const CPU: c_int = 0;
    // SAFETY: the types are those of ggml-backend.h, and the caller gives a device or null.
    unsafe {
        let kind = optional!(ggml_backend_dev_type: fn(Handle) -> c_int);
        if device.is_null() || kind.is_none_or(|kind| kind(device) == CPU) {
            return HOST;
        }
        let name = name_of(
            optional!(ggml_backend_dev_name: fn(Handle) -> *const c_char),
            device,
        );
        let number = name
            .trim_start_matches(|c: char| !c.is_ascii_digit())
            .parse()
            .unwrap_or(0);
        (Place::Device(device as u64), number)
    }
}

type Namer = unsafe extern "C-unwind" fn(Handle) -> *const c_char;

unsafe fn name_of(namer: Option<Namer>, handle: Handle) -> String {
    // SAFETY: the caller gives the handle that `namer` takes, and ggml's names are C strings.
    unsafe {
        let name = namer
            .map(|namer| namer(handle))
            .filter(|name| !name.is_null());
        name.map(|name| CStr::from_ptr(name).to_string_lossy().into_owned())
            .unwrap_or_default()
    }
}

#[unsafe(no_mangle)]
pub(super) unsafe extern "C-unwind" fn ggml_backend_buft_alloc_buffer(
    kind: Handle,
    size: usize,
) -> Handle {
    const FUNCTION: FunctionId = FunctionId::of(Api::Ggml, "ggml_backend_buft_alloc_buffer");
    // SAFETY: the types are those of ggml-backend.h, and `kind` is the caller's buffer type.
    unsafe {
        let real = real!(ggml_backend_buft_alloc_buffer: fn(Handle, usize) -> Handle);
        // An empty buffer cannot fail, and llama.cpp asks for many to probe its devices.
        let Some((injector, _inside)) = enter().filter(|_| size > 0) else {
            return real(kind, size);
        };

        let on_host =
            optional!(ggml_backend_buft_is_host: fn(Handle) -> bool).is_some_and(|is| is(kind));
        let device =
            optional!(ggml_backend_buft_get_device: fn(Handle) -> Handle).filter(|_| !on_host);
        let (place, number) = device.map_or(HOST, |device| identify(device(kind)));
        let label = name_of(
            optional!(ggml_backend_buft_name: fn(Handle) -> *const c_char),
            kind,
        );

        let call = Call::new(FUNCTION)
            .labelled(&label)
            .on(number)
            .allocating(size as u64);
        let decision = injector.decide(&call);
        let held =
            (decision.action == Action::Proceed).then(|| injector.charge(&call, &decision, place));
        let Some(Ok(mut held)) = held else {
            return null_mut();
        };
        let buffer = real(kind, size);
        if !buffer.is_null() {
            crate::observe::track(&mut held, buffer.addr() as u64);
            BUFFERS.lock().insert(buffer.addr(), held);
        }
        buffer
    }
}

/// Mapped weights are a site, but the memory is the file's, so nothing is charged.
#[unsafe(no_mangle)]
pub(super) unsafe extern "C-unwind" fn ggml_backend_dev_buffer_from_host_ptr(
    device: Handle,
    memory: *mut c_void,
    size: usize,
    largest_tensor: usize,
) -> Handle {
    const FUNCTION: FunctionId = FunctionId::of(Api::Ggml, "ggml_backend_dev_buffer_from_host_ptr");
    // SAFETY: the types are those of ggml-backend.h, and the arguments are the caller's.
    unsafe {
        let real = real!(ggml_backend_dev_buffer_from_host_ptr: fn(Handle, *mut c_void, usize, usize) -> Handle);
        let entered = enter().filter(|_| size > 0);
        if let Some((injector, _)) = &entered {
            let call = Call::new(FUNCTION)
                .on(identify(device).1)
                .sized(size as u64);
            if injector.decide(&call).action != Action::Proceed {
                return null_mut();
            }
        }
        real(device, memory, size, largest_tensor)
    }
}

#[unsafe(no_mangle)]
pub(super) unsafe extern "C-unwind" fn ggml_backend_buffer_free(buffer: Handle) {
    // Taken out first: once the buffer is freed, another thread can be given its address.
    let _held = BUFFERS.lock().remove(&buffer.addr());
    // SAFETY: the type is that of ggml-backend.h, and the argument is the caller's.
    unsafe { real!(ggml_backend_buffer_free: fn(Handle))(buffer) }
}

#[unsafe(no_mangle)]
pub(super) unsafe extern "C-unwind" fn ggml_backend_dev_memory(
    device: Handle,
    free: *mut usize,
    total: *mut usize,
) {
    // SAFETY: the type is that of ggml-backend.h, and the real function has just written both.
    unsafe {
        real!(ggml_backend_dev_memory: fn(Handle, *mut usize, *mut usize))(device, free, total);
        if let Some((injector, _inside)) = enter() {
            let pool = injector.pool(Api::Ggml, identify(device).0);
            *total = (*total as u64).min(pool.limit()) as usize;
            *free = (*free as u64).min(pool.available()) as usize;
        }
    }
}

/// The number of the device on which a back end runs.
pub(super) unsafe fn number_of_backend(backend: Handle) -> u32 {
    // SAFETY: the type is that of ggml-backend.h, and the caller gives a back end.
    unsafe {
        let device = optional!(ggml_backend_get_device: fn(Handle) -> Handle);
        device.map_or(HOST, |device| identify(device(backend))).1
    }
}
