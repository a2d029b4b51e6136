//! Graph computation.

use std::ffi::c_int;

use faultsweep_inject::observe::{Layer, traced};
use faultsweep_inject::{Action, Api, Call, FunctionId, Injector};
use faultsweep_interpose::ggml::{Intercepted, wrap_backend_argument};

use super::{Shim, enter};
use crate::device::{DeviceFaults, FaultyDevice};

const SUCCESS: c_int = 0;

static FAULTS: DeviceFaults = DeviceFaults::new();

fn compute(
    injector: &Injector,
    call: &Call,
    real: impl FnOnce() -> c_int,
    wait: impl Fn(),
) -> c_int {
    injector.computing(Api::Ggml);
    let device = FaultyDevice {
        faults: &FAULTS,
        injector,
        stop_work: &wait,
    };
    // ggml's wait returns nothing, so a back end reports a late failure from its next computation.
    let decision = match device.admit(call, true) {
        Ok(decision) if decision.action == Action::Drop => return SUCCESS,
        Ok(decision) => decision,
        Err(error) => return error.code,
    };
    let status = real();
    let waits = injector.setup().serialize || matches!(decision.action, Action::FailAfter(_));
    if waits {
        wait();
    }
    let error = device.conclude(&decision, status == SUCCESS, waits);
    error.map_or(status, |error| error.code)
}

/// `ggml_backend_graph_compute_async(backend, graph)`, and the table's `graph_compute`.
pub(super) fn on_backend(real: &Intercepted) -> usize {
    const FUNCTION: FunctionId = FunctionId::of(Api::Ggml, "ggml_backend_graph_compute_async");
    let (library, backend) = (real.library, real.handle(0));
    let forward = || real.forward() as c_int;
    traced(Layer::BackendAsync, || {
        // A meta back end's graph runs on other back ends, whose computations are the sites.
        let identify = |entered| Some((entered, library.identify_backend(backend)?));
        let Some(((injector, _inside), device)) = enter().and_then(identify) else {
            return forward();
        };
        let call = Call::new(FUNCTION).on(device.number());
        compute(injector, &call, forward, || library.synchronize(backend))
    }) as usize
}

/// `ggml_graph_compute(graph, plan)`: the CPU back end's own entry.
pub(super) fn on_cpu(real: &Intercepted) -> usize {
    const FUNCTION: FunctionId = FunctionId::of(Api::Ggml, "ggml_graph_compute");
    let forward = || real.forward() as c_int;
    traced(Layer::Cpu, || match enter() {
        Some((injector, _inside)) => compute(injector, &Call::new(FUNCTION).on(0), forward, || ()),
        None => forward(),
    }) as usize
}

/// `ggml_backend_graph_compute(backend, graph)`, into which a compiler may inline the above.
pub(super) fn on_backend_and_wait(real: &Intercepted) -> usize {
    wrap_backend_argument::<Shim>(real);
    traced(Layer::Backend, || real.forward() as c_int) as usize
}

/// `ggml_backend_sched_graph_compute_async(scheduler, graph)`
pub(super) fn scheduled(real: &Intercepted) -> usize {
    traced(Layer::SchedulerAsync, || real.forward() as c_int) as usize
}

/// `ggml_backend_sched_graph_compute(scheduler, graph)`
pub(super) fn scheduled_and_wait(real: &Intercepted) -> usize {
    traced(Layer::Scheduler, || real.forward() as c_int) as usize
}
