//! Graph computation.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use faultsweep_inject::observe::{Layer, traced};
use faultsweep_inject::{Action, Api, Call, Firing, FunctionId, Injector, Native};
use faultsweep_interpose::ggml::{Intercepted, wrap_backend_argument};
use parking_lot::Mutex;

use super::{Shim, enter};

const SUCCESS: c_int = 0;

/// ggml's wait returns nothing, so a back end reports a late failure from its next computation.
static DEFERRED: Mutex<Option<(&Native, Firing)>> = Mutex::new(None);
/// Spares a run with no such fault the lock.
static EVER_DEFERRED: AtomicBool = AtomicBool::new(false);

fn compute(
    injector: &Injector,
    call: &Call,
    real: impl FnOnce() -> c_int,
    wait: impl FnOnce(),
) -> c_int {
    injector.computing(Api::Ggml);
    if EVER_DEFERRED.load(Relaxed)
        && let Some((error, firing)) = DEFERRED.lock().take()
        && !injector.state().is_lifted()
    {
        injector.delivered(firing);
        return error.code;
    }
    let decision = injector.decide(call);
    let serialize = injector.setup().serialize;
    let late_error = match decision.action {
        Action::Fail(error) => return error.code,
        Action::Drop => return SUCCESS,
        Action::FailAfter(error) => Some(error),
        Action::Defer(error) if serialize => {
            injector.delivered(decision.firing);
            Some(error)
        }
        Action::Defer(error) => {
            *DEFERRED.lock() = Some((error, decision.firing));
            EVER_DEFERRED.store(true, Relaxed);
            None
        }
        Action::Proceed | Action::Delay(_) | Action::Hang | Action::Corrupt(_) => None,
    };
    let status = real();
    if serialize || late_error.is_some() {
        wait();
    }
    late_error.map_or(status, |error| error.code)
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
