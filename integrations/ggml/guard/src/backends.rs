//! Computation, and what becomes of a back end that has thrown in the middle of one.
//!
//! ggml's wait and its queued copies return nothing, and by the time that one fails the caller has
//! been told that the graph succeeded. So the guard waits for each graph before it returns the
//! status, and has ggml use blocking copies, which can be tried again. Nothing is then in flight
//! when a function with no status runs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use faultsweep_classifier::Class;
use faultsweep_interpose::ggml::{Handle, Intercepted, Table, wrap_backend_argument};
use faultsweep_interpose::lock;

use crate::Guard;
use crate::exceptions::{CaughtException, attempt, attempt_twice, give_up, insist};

const COMPUTING: &str = "computing a graph";
const WAITING: &str = "waiting for the device";

/// These back ends abort on a driver's error and never throw, so waiting for them would gain nothing.
const NEVER_THROW: [&str; 3] = ["CUDA", "ROCm", "MUSA"];

/// A back end that queues its work.
struct AsyncBackend {
    table: Table,
    /// Its own `synchronize`.
    wait: Intercepted,
    /// The exception after which it has not been given a fresh state yet.
    broken_by: Mutex<Option<CaughtException>>,
}

// SAFETY: the table is only used in calls about its back end, which ggml makes one at a time.
unsafe impl Send for AsyncBackend {}
// SAFETY: as above.
unsafe impl Sync for AsyncBackend {}

static QUEUED: Mutex<BTreeMap<usize, Arc<AsyncBackend>>> = Mutex::new(BTreeMap::new());

fn queued(backend: Handle) -> Option<Arc<AsyncBackend>> {
    lock(&QUEUED).get(&backend.addr()).cloned()
}

impl AsyncBackend {
    /// Waits for what is left of the failed work, and then replaces the back end's state, of which an
    /// exception may have left any part half made. Gives an error if that work may still be running.
    fn recover(&self, thrown: CaughtException) -> Result<(), CaughtException> {
        *lock(&self.broken_by) = Some(thrown);
        attempt(WAITING, &self.wait).or_else(|_| attempt(WAITING, &self.wait))?;
        // A lost device stays lost, and what its buffers held is gone.
        let device = self
            .table
            .device::<Guard>()
            .filter(|_| thrown.class != Class::DeviceLost);
        let fresh = device.map_or(0, |device| device.call("init_backend").forward()) as Handle;
        if let Some(spare) = queued(fresh).filter(|_| fresh != self.table.handle) {
            // SAFETY: `fresh` was just made by the same device, and this thread is the user of both.
            unsafe { self.table.swap_context(fresh) };
            spare.table.call("free").forward();
            *lock(&self.broken_by) = None;
        }
        Ok(())
    }

    fn compute(&self, call: &Intercepted) -> usize {
        // Failed work may have overwritten this graph's inputs, so it fails even if recovery succeeds.
        let broken_by = *lock(&self.broken_by);
        let outcome = broken_by.map_or_else(|| attempt(COMPUTING, call), Err);
        let outcome = outcome.and_then(|status| attempt(WAITING, &self.wait).map(|_| status));
        outcome.unwrap_or_else(|thrown| {
            let _ = self.recover(thrown);
            thrown.status()
        })
    }

    fn synchronize(&self) {
        let broken_by = *lock(&self.broken_by);
        let outcome = match broken_by {
            Some(thrown) => self.recover(thrown),
            None => attempt_twice(WAITING, &self.wait).map(drop),
        };
        match outcome {
            // Nothing runs on a lost device, and the next graph reports it.
            Err(thrown) if thrown.class == Class::DeviceLost => {
                *lock(&self.broken_by) = Some(thrown)
            }
            Err(thrown) => give_up(WAITING, thrown),
            Ok(()) => {}
        }
    }
}

/// A back end that was made directly is first seen when it is given a graph.
pub(crate) fn adopt_and_forward(call: &Intercepted) -> usize {
    wrap_backend_argument::<Guard>(call);
    call.forward()
}

pub(crate) fn wrap_device(table: &Table) {
    table
        .entry("init_backend")
        .wrap::<Guard>(|call| attempt("starting a back end", call).unwrap_or(0));
    table
        .entry("event_synchronize")
        .wrap::<Guard>(|call| insist("waiting for an event", call));
}

pub(crate) fn wrap(table: &Table) {
    let library = table.library;
    let name = library
        .identify_backend(table.handle)
        .map_or("", |device| device.name);
    let may_throw = !NEVER_THROW.iter().any(|start| name.starts_with(start));
    if may_throw && table.entry("synchronize").get() != 0 {
        let backend = AsyncBackend {
            table: *table,
            wait: table.call("synchronize"),
            broken_by: Mutex::new(None),
        };
        lock(&QUEUED).insert(table.handle.addr(), Arc::new(backend));
        for copy in [
            "set_tensor_async",
            "get_tensor_async",
            "set_tensor_2d_async",
            "get_tensor_2d_async",
            "cpy_tensor_async",
        ] {
            table.entry(copy).clear();
        }
        table.entry("synchronize").wrap::<Guard>(|call| {
            queued(call.handle(0))
                .map_or_else(|| _ = call.forward(), |backend| backend.synchronize());
            0
        });
    }
    table.entry("graph_compute").wrap::<Guard>(|call| {
        crate::buffers::note_computation();
        match queued(call.handle(0)) {
            Some(backend) => backend.compute(call),
            None => attempt(COMPUTING, call).unwrap_or_else(|thrown| thrown.status()),
        }
    });
    for name in ["event_record", "event_wait"] {
        table
            .entry(name)
            .wrap::<Guard>(|call| insist("ordering work by an event", call));
    }
}

/// A back end that throws as it is freed is left as it is. It has no work in flight.
pub(crate) fn free(call: &Intercepted) {
    lock(&QUEUED).remove(&call.handle(0).addr());
    let _ = attempt("freeing a back end", call);
}
