//! Hooks on ggml's exported functions and on its back ends' tables.
//!
//! A site has the name of the exported function, whichever of the two it was reached through.

mod buffers;
mod compute;
mod engines;
mod results;

use std::ffi::{CStr, c_void};
use std::fmt;

use faultsweep_inject::{Api, Injector};
use faultsweep_interpose::ggml::{
    self, Allocation, Charges, Device, FoundIn, Handle, Hooks, Intercepted, MemoryBudget, Table,
};
use faultsweep_interpose::{ReentryGuard, export_ggml};

use crate::device::Charge;
use crate::run::injector;

export_ggml! {
    Shim;
    ggml_backend_dev_buffer_from_host_ptr => buffers::from_host_memory,
    ggml_graph_compute => compute::on_cpu,
    ggml_backend_graph_compute_async => compute::on_backend,
    ggml_backend_graph_compute => compute::on_backend_and_wait,
    ggml_backend_sched_graph_compute_async => compute::scheduled,
    ggml_backend_sched_graph_compute => compute::scheduled_and_wait,
    ggml_backend_tensor_get => results::get,
    ggml_backend_tensor_get_2d => results::get_2d,
    ggml_backend_tensor_get_n => results::get_many,
    ggml_backend_tensor_get_async => results::get_async,
    ggml_backend_tensor_get_2d_async => results::get_2d_async,
}

/// The hook that is exported as `name`, for a function of ggml or of an engine on it.
pub(crate) fn hook_named(name: &CStr) -> Option<*const c_void> {
    let mut exports = EXPORTS.iter().chain(engines::EXPORTS);
    exports.find_map(|&(own, hook)| (own.as_bytes() == name.to_bytes()).then_some(hook))
}

/// What the shim does with ggml's calls.
pub(crate) struct Shim;

/// The injector, unless the run leaves ggml alone or this call is made by another hooked one.
#[inline]
fn enter() -> Option<(&'static Injector, ReentryGuard)> {
    ggml::enter::<Shim>().and_then(|inside| Some((injector()?, inside)))
}

impl Hooks for Shim {
    type Charge = Charge;

    const WITHOUT_TABLE: &str = "calls that bypass ggml's exported functions are not seen";
    const ACTS_ON_UNKNOWN: bool = true;

    fn charges() -> &'static Charges<Charge> {
        static CHARGES: Charges<Charge> = Charges::new();
        &CHARGES
    }

    fn wraps_tables() -> bool {
        injector().is_some_and(|injector| injector.setup().apis.contains(&Api::Ggml))
    }

    #[inline]
    fn sees_calls() -> bool {
        injector().is_some_and(|injector| injector.serves(Api::Ggml))
    }

    fn allocate(allocation: &Allocation, call: &Intercepted) -> (Handle, Option<Charge>) {
        match injector() {
            Some(injector) => buffers::allocate(injector, allocation, call),
            None => (call.forward() as Handle, None),
        }
    }

    fn memory_budget(device: Device) -> Option<MemoryBudget> {
        buffers::memory_budget(injector()?, device)
    }

    fn wrap_device(table: &Table) {
        let entry = table.entry("buffer_from_host_ptr");
        entry.wrap::<Self>(buffers::from_host_memory);
    }

    /// Where ggml is private, the CPU's computations have always been sites of `ggml_graph_compute`,
    /// and users' rules and known files say so.
    fn wants_backend(device: Device, found_in: FoundIn) -> bool {
        device != Device::HOST || found_in == FoundIn::Export
    }

    fn wrap_backend(table: &Table) {
        table
            .entry("graph_compute")
            .wrap::<Self>(compute::on_backend);
        table
            .entry("get_tensor_async")
            .wrap::<Self>(results::get_async);
        table
            .entry("get_tensor_2d_async")
            .wrap::<Self>(results::get_2d_async);
    }

    fn wrap_buffer(table: &Table) {
        table
            .entry("get_tensor")
            .wrap::<Self>(results::get_from_buffer);
        table
            .entry("get_tensor_2d")
            .wrap::<Self>(results::get_2d_from_buffer);
        table
            .entry("get_tensor_n")
            .wrap::<Self>(results::get_many_from_buffer);
    }

    fn cannot_see(what: fmt::Arguments) {
        crate::run::state().inspect(|state| state.note_unseen(&what.to_string()));
    }
}
