//! Joins the run that started this process.

use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use faultsweep_inject::{Injector, State};

/// Runs as the library loads, before the program can change its environment.
#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = {
    extern "C" fn start() {
        set_up();
        wipe_stack();
    }
    start
};

#[inline(never)]
fn set_up() {
    // A panic of ours must neither unwind into the program nor pass for its crash.
    std::panic::set_hook(Box::new(|panic| {
        if let Some(state) = state() {
            state.note_problem(&format!("a bug in faultsweep's shim: {panic}"));
        }
        std::process::abort();
    }));
    let _errno = crate::interpose::Errno::save();
    faultsweep_inject::prime_unwinder();
    state().inspect(|_| faultsweep_inject::ask_the_loader());
    crate::exec::start();
    crate::observe::start();
    crate::host::start();
}

/// The program's outermost frames will lie where those of [`set_up`] did. A pointer of ours that stayed in
/// a gap there would lead the search for leaks to our own records, in which every block is kept.
#[inline(never)]
fn wipe_stack() {
    std::hint::black_box(&mut [0_u8; 4096]);
}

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

/// A value that is made once for each run. A fork that becomes a run of its own makes it again.
pub(crate) struct PerRun<T>(AtomicPtr<T>);

impl<T: Sync> PerRun<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: it is null, or a value that is never freed or changed.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub fn set(&self, value: T) {
        self.0.store(Box::into_raw(Box::new(value)), Release);
    }
}

static INJECTOR: PerRun<Injector> = PerRun::new();

fn make_injector() {
    match state().map(|state| (state, Injector::new(state.clone()))) {
        Some((_, Ok(injector))) => INJECTOR.set(injector),
        Some((state, Err(error))) => state.note_problem(&error.to_string()),
        None => {}
    }
}

/// The run's injector, made at the first hooked call.
#[inline]
pub(crate) fn injector() -> Option<&'static Injector> {
    static MADE: std::sync::Once = std::sync::Once::new();
    INJECTOR.get().or_else(|| {
        MADE.call_once(make_injector);
        INJECTOR.get()
    })
}

/// Starts over in a fork whose state has become that of a new run. No device may have been used.
pub(crate) fn start_again() {
    make_injector();
    state().inspect(|state| state.note_program_start());
    crate::exec::start();
    crate::host::start();
}
