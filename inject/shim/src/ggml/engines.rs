//! The entry points of llama.cpp and whisper.cpp. They are no sites: only their results are noted.

use std::ffi::{c_int, c_void};

use faultsweep_inject::observe::{Layer, traced};
use faultsweep_interpose::as_function;
use faultsweep_interpose::ggml::{Export, Handle};

/// Stands for a structure that is passed by value, and that has grown from release to release.
///
/// It is larger than any of them. The surplus is read from the caller's stack, and no callee uses it.
#[repr(C)]
#[derive(Clone, Copy)]
struct ByValue<const WORDS: usize>([std::mem::MaybeUninit<usize>; WORDS]);

type Batch = ByValue<16>;
type WhisperParameters = ByValue<64>;

macro_rules! engines {
    ($($layer:ident: fn $name:ident($($argument:ident: $kind:ty),*);)*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $name($($argument: $kind),*) -> c_int {
                type Function = unsafe extern "C-unwind" fn($($kind),*) -> c_int;
                static EXPORT: Export = Export::new(concat!(stringify!($name), "\0"));
                // SAFETY: that is the function's type in the engine's header, and the arguments are the caller's.
                let real = || unsafe { as_function::<Function>(EXPORT.real().0 as *mut c_void)($($argument),*) };
                traced(Layer::$layer, real)
            }
        )*

        pub(super) const EXPORTS: &[(&str, *const c_void)] = &[$((stringify!($name), $name as *const c_void)),*];
    };
}

engines! {
    LlamaDecode: fn llama_decode(context: Handle, batch: Batch);
    LlamaEncode: fn llama_encode(context: Handle, batch: Batch);
    LlamaProcess: fn llama_process(context: Handle, kind: usize, batch: Handle);
    WhisperFull: fn whisper_full(context: Handle, parameters: WhisperParameters, samples: Handle, count: c_int);
}
