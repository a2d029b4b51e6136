//! Our `dlsym`: it hands out hooks for functions that a program looks up by name, and hides our
//! exports where the real function does not exist.

use std::ffi::{CStr, c_void};

use faultsweep_interpose::ggml::answer_dlsym;
use faultsweep_interpose::{LookUp, export_dlsym};

use crate::interpose::Trampoline;
use crate::{cuda, ggml, hip, host, run};

export_dlsym!(answer);

/// Each family of relayed functions, by the start of its names. To hook another, add a row.
static FAMILIES: &[(&str, &[Trampoline])] = &[
    ("cu", cuda::TRAMPOLINES),
    ("hip", hip::TRAMPOLINES),
    ("_Z24hip", hip::TRAMPOLINES),
    ("nvml", cuda::NVML_TRAMPOLINES),
    ("amdsmi_", hip::SMI_TRAMPOLINES),
    ("rsmi_", hip::SMI_TRAMPOLINES),
];

/// What `dlsym` must return, if the real one would not do. `handle` must be one that it takes.
unsafe fn answer(handle: *mut c_void, name: &CStr) -> Option<*const c_void> {
    // SAFETY: the caller's promise is the same.
    let look_up = unsafe { LookUp::new(handle, name) };
    match name.to_bytes() {
        // SAFETY: the caller's promise is the same.
        b"ggml_backend_init" => unsafe { answer_dlsym::<ggml::Shim>(handle, name) },
        [b'g' | b'l' | b'w', ..] => look_up.answer_with_export(ggml::hook_named(name)?),
        _ if !look_up.is_special()
            && let Some(hook) = host::hook_named(name) =>
        {
            look_up.answer_with_export(hook)
        }
        bytes => {
            let trampoline = FAMILIES
                .iter()
                .filter(|(start, _)| bytes.starts_with(start.as_bytes()))
                .find_map(|(_, trampolines)| Trampoline::exporting(trampolines, name))?;
            trampoline.answer(look_up, run::state().is_some())
        }
    }
}
