//! Joins the run that started this process.

use std::sync::OnceLock;

use faultsweep_inject::{Injector, State};

/// Runs as the library loads, before the program can change its environment.
#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = {
    extern "C" fn start() {
        // A panic of ours must neither unwind into the program nor pass for its crash.
        std::panic::set_hook(Box::new(|panic| {
            if let Some(state) = state() {
                state.note_problem(&format!("a bug in faultsweep's shim: {panic}"));
            }
            std::process::abort();
        }));
        let errno = crate::interpose::Errno::save();
        faultsweep_inject::prime_unwinder();
        crate::exec::start();
        crate::observe::start();
        drop(errno);
    }
    start
};

static STATE: OnceLock<Option<State>> = OnceLock::new();

/// The run's state. This is all that a process with no GPU code pays for.
pub(crate) fn state() -> Option<&'static State> {
    STATE.get_or_init(|| State::inherited()?.ok()).as_ref()
}

/// Whether a fault has fired in a run that observes. Hooks that joining the run itself calls can ask.
#[inline]
pub(crate) fn has_fired() -> bool {
    STATE
        .get()
        .is_some_and(|state| state.as_ref().is_some_and(State::has_fired))
}

/// The run's injector, made at the first hooked call.
#[inline]
pub(crate) fn injector() -> Option<&'static Injector> {
    static INJECTOR: OnceLock<Option<Injector>> = OnceLock::new();
    let make = || {
        let state = state()?;
        Injector::new(state.clone())
            .inspect_err(|error| state.note_problem(&error.to_string()))
            .ok()
    };
    INJECTOR.get_or_init(make).as_ref()
}
