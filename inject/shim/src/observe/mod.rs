//! Hooks on the C library that record the facts of a run, so that a verdict need not rest on text.

mod connections;
mod ends;
mod exceptions;
mod reachability;
mod signals;

use std::ffi::{c_int, c_void};

pub(crate) use reachability::{can_search, track};

use crate::run::state;

unsafe extern "C" {
    pub(crate) fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
}

/// Finds the real functions now, since signal handlers call them and a look-up is not safe there.
pub(crate) fn start() {
    connections::start();
    ends::start();
    exceptions::start();
    signals::start();
    if let Some(state) = state() {
        state.note_program_start();
        faultsweep_inject::observe::start(state);
    }
}
