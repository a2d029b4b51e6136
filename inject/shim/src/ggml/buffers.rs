//! Buffers: allocation, and the limit that memory queries show.

use std::ptr::null_mut;

use faultsweep_inject::{Action, Api, Call, FunctionId, Injector, Place};
use faultsweep_interpose::ggml::{
    Allocation, Device, Handle, Intercepted, MemoryBudget, wrap_buffer,
};

use super::{Shim, enter};
use crate::device::{Charge, Limit, decide};

pub(super) fn allocate(
    injector: &'static Injector,
    allocation: &Allocation,
    real: &Intercepted,
) -> (Handle, Option<Charge>) {
    const FUNCTION: FunctionId = FunctionId::of(Api::Ggml, "ggml_backend_buft_alloc_buffer");
    let call = Call::new(FUNCTION)
        .labelled(allocation.buffer_type)
        .on(allocation.device.number())
        .allocating(allocation.bytes);
    let decision = decide(injector, &call);
    let place = Place::Device(allocation.device.id as u64);
    let charge = || Charge::new(injector, &call, &decision, place);
    let Some(Some(mut charge)) = (decision.action == Action::Proceed).then(charge) else {
        return (null_mut(), None);
    };
    let buffer = real.forward();
    if buffer != 0 {
        charge.track(buffer as u64);
    }
    (buffer as Handle, Some(charge))
}

/// `ggml_backend_dev_buffer_from_host_ptr(device, memory, size, largest_tensor)`
///
/// Mapped weights are a site, but the memory is the file's, so nothing is charged.
pub(super) fn from_host_memory(real: &Intercepted) -> usize {
    const FUNCTION: FunctionId = FunctionId::of(Api::Ggml, "ggml_backend_dev_buffer_from_host_ptr");
    let Some((injector, _inside)) = enter().filter(|_| real.size(2) > 0) else {
        return real.forward();
    };
    let device = real.library.identify(real.handle(0));
    let call = Call::new(FUNCTION)
        .on(device.map_or(0, Device::number))
        .sized(real.size(2) as u64);
    if decide(injector, &call).action != Action::Proceed {
        return 0;
    }
    let buffer = real.forward();
    wrap_buffer::<Shim>(real.library, buffer as Handle);
    buffer
}

pub(super) fn memory_budget(injector: &Injector, device: Device) -> Option<MemoryBudget> {
    Limit::of(injector, Api::Ggml, device.id as u64).map(|limit| MemoryBudget {
        limit: limit.total,
        available: limit.free,
    })
}
