//! The guard, `libfaultsweep-ggml.so`: a memory limit and honest statuses for stock ggml programs.
//!
//! It wraps the back ends' function tables. Buffers are charged to a pool for each device, and C++
//! exceptions become statuses through the classifier. It never lets a wrong result out: where an
//! entry point cannot return a status and a retry fails, it names the class and aborts.

mod backends;
mod buffers;
mod exceptions;
mod messages;

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::fmt;
use std::sync::Mutex;

use faultsweep_interpose::ggml::{
    Allocation, Charges, Device, Handle, Hooks, Intercepted, Library, MemoryBudget, Table,
    answer_dlsym, wrap_registry,
};
use faultsweep_interpose::{export_dlsym, export_ggml, lock};
use faultsweep_ledger::Charge;

export_dlsym!(answer_dlsym::<Guard>);

export_ggml! {
    Guard;
    ggml_backend_graph_compute => backends::adopt_and_forward,
    ggml_backend_graph_compute_async => backends::adopt_and_forward,
}

/// The registries whose back ends have asked for the guard themselves.
static VOLUNTEERS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// Guards one back end. See `faultsweep_ggml.h`.
///
/// # Safety
///
/// `registry` must be null or a `ggml_backend_reg_t`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn faultsweep_ggml_guard(registry: Handle) -> Handle {
    if !registry.is_null() {
        lock(&VOLUNTEERS).insert(registry.addr());
        // SAFETY: in every version, a registry's second pointer is to one of its back end's functions.
        unsafe {
            let code = *registry.cast::<*const c_void>().add(1);
            wrap_registry::<Guard>(Library::holding(code), registry);
        }
    }
    registry
}

struct Guard;

impl Hooks for Guard {
    type Charge = Charge;

    const WITHOUT_TABLE: &str = "the guard leaves it alone";
    const ACTS_ON_UNKNOWN: bool = false;

    fn charges() -> &'static Charges<Charge> {
        static CHARGES: Charges<Charge> = Charges::new();
        &CHARGES
    }

    fn wraps_tables() -> bool {
        true
    }

    fn sees_calls() -> bool {
        true
    }

    fn allocate(allocation: &Allocation, call: &Intercepted) -> (Handle, Option<Charge>) {
        buffers::allocate(allocation, call)
    }

    fn memory_budget(device: Device) -> Option<MemoryBudget> {
        buffers::memory_budget(device)
    }

    fn wrap_device(table: &Table) {
        exceptions::find_runtime(table);
        buffers::wrap_device(table);
        backends::wrap_device(table);
    }

    fn wrap_backend(table: &Table) {
        backends::wrap(table);
    }

    fn free_backend(call: &Intercepted) {
        backends::free(call);
    }

    fn wrap_buffer(table: &Table) {
        buffers::wrap(table);
    }

    fn may_replace_free(registry: Handle) -> bool {
        lock(&VOLUNTEERS).contains(&registry.addr())
    }

    fn cannot_see(what: fmt::Arguments) {
        static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        if lock(&SAID).insert(what.to_string()) {
            messages::say(format_args!("warning: {what}"));
        }
    }
}
