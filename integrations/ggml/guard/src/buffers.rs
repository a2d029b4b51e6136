//! Buffers: their pools, and the copies into and out of them.

use std::sync::Mutex;

use faultsweep_interpose::ggml::{
    Allocation, Device, Handle, Intercepted, MemoryBudget, Table, wrap_buffer,
};
use faultsweep_interpose::lock;
use faultsweep_ledger::{Charge, Phase, Pool};

use crate::Guard;
use crate::exceptions::{attempt, insist};
use crate::messages::say;

static POOLS: Mutex<Vec<(usize, Pool)>> = Mutex::new(Vec::new());

/// The pool of a device, which has its name.
fn pool_of(device: Device) -> Pool {
    let mut pools = lock(&POOLS);
    if let Some((_, pool)) = pools.iter().find(|(id, _)| *id == device.id) {
        return pool.clone();
    }
    let pool = Pool::builder(device.name)
        .env()
        .build()
        .unwrap_or_else(|error| {
            say(format_args!(
                "{error}; until that is corrected, every allocation on {} is refused",
                device.name
            ));
            Pool::new(device.name, 0)
        });
    pools.push((device.id, pool.clone()));
    pool
}

/// From now on, refusals say that they came during a computation.
pub(crate) fn note_computation() {
    static FIRST: std::sync::Once = std::sync::Once::new();
    FIRST.call_once(|| {
        lock(&POOLS)
            .iter()
            .for_each(|(_, pool)| pool.set_phase(Phase::Compute))
    });
}

pub(crate) fn allocate(allocation: &Allocation, call: &Intercepted) -> (Handle, Option<Charge>) {
    let charge = pool_of(allocation.device).charge(allocation.bytes, allocation.buffer_type);
    let charge = charge
        .inspect_err(|refusal| say(format_args!("{refusal}")))
        .ok();
    let buffer = charge
        .as_ref()
        .and_then(|_| attempt("allocating a buffer", call).ok());
    (buffer.unwrap_or(0) as Handle, charge)
}

pub(crate) fn memory_budget(device: Device) -> Option<MemoryBudget> {
    let pool = Some(pool_of(device)).filter(|pool| pool.limit() < u64::MAX)?;
    Some(MemoryBudget {
        limit: pool.limit(),
        available: pool.available(),
    })
}

pub(crate) fn wrap_device(table: &Table) {
    // The pools are made now, while the host has memory for them.
    let devices = [Some(Device::HOST), table.library.identify(table.handle)];
    devices
        .into_iter()
        .flatten()
        .for_each(|device| drop(pool_of(device)));
    table.entry("buffer_from_host_ptr").wrap::<Guard>(|call| {
        let buffer = attempt("mapping host memory", call).unwrap_or(0);
        wrap_buffer::<Guard>(call.library, buffer as Handle);
        buffer
    });
}

/// Each of these copies is complete when it returns, and writes all of its target. So a second try
/// makes up for a failed first.
pub(crate) fn wrap(table: &Table) {
    for name in [
        "set_tensor",
        "set_tensor_2d",
        "set_tensor_n",
        "memset_tensor",
        "clear",
    ] {
        table
            .entry(name)
            .wrap::<Guard>(|call| insist("writing to a buffer", call));
    }
    for name in ["get_tensor", "get_tensor_2d", "get_tensor_n"] {
        table
            .entry(name)
            .wrap::<Guard>(|call| insist("reading a buffer", call));
    }
    for name in ["cpy_tensor", "cpy_tensor_n"] {
        table
            .entry(name)
            .wrap::<Guard>(|call| insist("copying between buffers", call));
    }
    table.entry("init_tensor").wrap::<Guard>(|call| {
        // In version 1 it may return nothing, so that a failure would go unnoticed.
        match call
            .library
            .layout()
            .is_some_and(|layout| layout.version > 1)
        {
            true => attempt("placing a tensor", call).unwrap_or_else(|thrown| thrown.status()),
            false => insist("placing a tensor", call),
        }
    });
}
