//! Gets between ggml and its back ends.
//!
//! ggml reaches a back end through function tables: a registry has devices, a device has buffer
//! types and makes back ends, and a buffer type makes buffers. Its exported functions only call
//! those tables, and a compiler may inline them, so hooks on the exports alone miss calls. The
//! exports are hooked all the same: they show where the tables are, and some programs have no tables.
//!
//! A call that passes both an export and a table counts once, at the export.
//!
//! Any handle here is trusted to be what ggml passed, and any table to have the layout that
//! [`layout`] found for it. That is what each `unsafe` block in this module rests on.

mod buffers;
mod call;
mod discovery;
pub mod layout;
mod library;
mod memory;
mod tables;

use std::cell::Cell;
use std::ffi::c_void;
use std::fmt;

pub use buffers::{Allocation, Charges, wrap_buffer};
pub use call::{Export, Handler, Intercepted};
pub use discovery::{FoundIn, answer_dlsym, wrap_backend_argument, wrap_registry};
pub use library::{Device, Library};
pub use memory::MemoryBudget;
pub use tables::{Slot, Table};

use crate::ReentryGuard;

/// What [`export_ggml!`](crate::export_ggml) refers to.
#[doc(hidden)]
pub mod handlers {
    pub use super::buffers::{allocate_by_export, allocate_context, allocate_many_by_export, free};
    pub use super::discovery::{new_allocator, new_allocators, new_scheduler, registry_device};
    pub use super::memory::{get_memory, get_properties};
}

/// Any of ggml's opaque handles.
pub type Handle = *mut c_void;

/// What the shim or the guard does with ggml's calls.
pub trait Hooks: Sized + 'static {
    /// What is kept for a buffer until it is freed.
    type Charge: Send;

    /// What it means for the user that a table is left alone. It ends a sentence, after "so".
    const WITHOUT_TABLE: &str;

    /// Whether the exports still act in a copy of ggml whose interface is not known.
    const ACTS_ON_UNKNOWN: bool;

    /// The charges of the live buffers.
    fn charges() -> &'static Charges<Self::Charge>;

    /// Whether tables are to be wrapped at all.
    fn wraps_tables() -> bool;

    /// Whether calls are to be acted on. Each hooked call asks.
    fn sees_calls() -> bool;

    /// Decides an allocation, and makes it by forwarding `call`.
    fn allocate(allocation: &Allocation, call: &Intercepted) -> (Handle, Option<Self::Charge>);

    /// What memory queries must show for a device, if it has a limit.
    fn memory_budget(device: Device) -> Option<MemoryBudget>;

    /// Wraps any further entries of a device.
    fn wrap_device(table: &Table);

    /// Whether to wrap a back end that was found in this way.
    fn wants_backend(_device: Device, _found_in: FoundIn) -> bool {
        true
    }

    /// Wraps entries of a back end.
    fn wrap_backend(table: &Table);

    /// Frees a wrapped back end, by forwarding `call`.
    fn free_backend(call: &Intercepted) {
        call.forward();
    }

    /// Wraps entries of a new buffer.
    fn wrap_buffer(table: &Table);

    /// Whether this registry's back end is known to work with its buffers' `free_buffer` replaced.
    fn may_replace_free(_registry: Handle) -> bool {
        false
    }

    /// Tells the user of something that cannot be hooked. The same text may come many times.
    fn cannot_see(what: fmt::Arguments);
}

/// `None` if the hooks stand aside, or if this call is made by another hooked one.
#[inline]
pub fn enter<H: Hooks>() -> Option<ReentryGuard> {
    thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });
    H::sees_calls().then(|| ReentryGuard::enter(&INSIDE))?
}

/// Whether the hooks leave this copy of ggml alone.
#[inline]
fn stands_aside<H: Hooks>(library: &Library) -> bool {
    !H::ACTS_ON_UNKNOWN && library.is_unknown()
}

/// Exports the hooks that find tables, buffers and memory queries for `$hooks`, and each further
/// `name => handler`. It also defines `EXPORTS`, which lists them all.
#[macro_export]
macro_rules! export_ggml {
    ($hooks:ty; $($name:ident => $handler:expr,)*) => {
        $crate::export_ggml! {
            @each
            ggml_backend_reg_dev_get => $crate::ggml::handlers::registry_device::<$hooks>,
            ggml_backend_sched_new => $crate::ggml::handlers::new_scheduler::<$hooks>,
            ggml_gallocr_new => $crate::ggml::handlers::new_allocator::<$hooks>,
            ggml_gallocr_new_n => $crate::ggml::handlers::new_allocators::<$hooks>,
            ggml_backend_alloc_ctx_tensors_from_buft => $crate::ggml::handlers::allocate_context::<$hooks>,
            ggml_backend_buft_alloc_buffer => $crate::ggml::handlers::allocate_by_export::<$hooks>,
            ggml_backend_buft_alloc_buffer_n => $crate::ggml::handlers::allocate_many_by_export::<$hooks>,
            ggml_backend_buffer_free => $crate::ggml::handlers::free::<$hooks>,
            ggml_backend_dev_memory => $crate::ggml::handlers::get_memory::<$hooks>,
            ggml_backend_dev_get_props => $crate::ggml::handlers::get_properties::<$hooks>,
            $($name => $handler,)*
        }
    };
    (@each $($name:ident => $handler:expr,)*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $name(
                a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize,
            ) -> usize {
                static EXPORT: $crate::ggml::Export = $crate::ggml::Export::new(concat!(stringify!($name), "\0"));
                let handler: $crate::ggml::Handler = $handler;
                // SAFETY: the arguments are those of the function of this name.
                handler(&unsafe { EXPORT.intercept([a, b, c, d, e, f, g, h]) })
            }
        )*

        /// The name and the address of each exported hook.
        #[allow(dead_code, reason = "only the shim hands its hooks out")]
        pub(crate) const EXPORTS: &[(&str, *const std::ffi::c_void)] =
            &[$((stringify!($name), $name as *const std::ffi::c_void)),*];
    };
}
