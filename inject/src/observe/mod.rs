//! Records, from inside a process, where it crashed, threw or hung.

mod interrupted;
mod signals;
mod spare_stack;
mod trail;

use std::ffi::CStr;
use std::sync::OnceLock;

pub use signals::{
    FATAL_SIGNALS, around_sigaction, around_signal, is_handling_alarm, request_stack,
};
pub use trail::traced;

use crate::State;
pub use crate::state::Layer;
use crate::state::StackKind;

/// The run that this process reports to.
static STATE: OnceLock<State> = OnceLock::new();

/// Starts to record this process's fatal signals in `state`, if its run observes.
pub fn start(state: &State) {
    extern "C" fn forked() {
        signals::adopt_handlers();
        STATE.get().inspect(|state| state.note_hooked());
    }
    if state.observes() && STATE.set(state.clone()).is_ok() {
        // These allocate when first used, which a signal handler must not.
        crate::ask_the_loader();
        crate::prime_unwinder();
        spare_stack::prepare();
        signals::start();
        // SAFETY: `forked` takes no lock and allocates nothing.
        unsafe { libc::pthread_atfork(None, None, Some(forked)) };
    }
}

/// The kernel's id of the calling thread. Safe in a signal handler.
pub fn thread_id() -> u32 {
    // SAFETY: no precondition.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Notes that the calling thread has met a fault, and makes sure that its stack can be taken later.
pub(crate) fn fault_fired(state: &State) {
    state.note_fault(thread_id());
    signals::prepare_thread();
    trail::fault_fired();
}

/// After a fault, records that the calling thread throws a C++ exception of this mangled type, or
/// with `None` that it begins a Rust panic.
pub fn throwing(mangled_type: Option<&CStr>) {
    let state = STATE.get().filter(|state| state.has_fired());
    if let Some(record) = state.and_then(|state| state.stack_record(thread_id(), StackKind::Throw))
    {
        record.set_thrown(mangled_type.map(CStr::to_bytes));
        record.capture(false);
    }
}

/// Records why this process is ending, where its stack shows that. Safe in a signal handler.
pub fn exiting() {
    signals::exiting();
    let met_fault = |state: &&State| {
        state
            .fault_thread()
            .is_some_and(|(pid, _)| pid == std::process::id())
    };
    let Some(state) = STATE.get().filter(met_fault) else {
        return;
    };
    let capture = |kind, in_handler| {
        state
            .stack_record(thread_id(), kind)
            .inspect(|record| record.capture(in_handler))
    };
    if state.find_stack(thread_id(), StackKind::Throw).is_some() {
        capture(StackKind::Exit, false);
    }
    // A program that exits from its alarm's handler has been its own `timeout`.
    let mut interrupted = false;
    if is_handling_alarm() {
        crate::walk_stack(&mut |frame| {
            interrupted = frame.interrupted;
            !interrupted
        });
    }
    if interrupted && state.note_kill(std::process::id() as i32, libc::SIGALRM, true) {
        capture(StackKind::Hang, true);
    }
}
