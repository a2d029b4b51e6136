//! The model of the devices. It is one value behind one lock, which is never held across a hook.

mod attributes;
mod backing;
mod cards;
mod contexts;
mod memory;
mod streams;
mod virtual_memory;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::abi::Handle;
use crate::errors::{Code, INVALID_DEVICE, NO_DEVICE, NOT_INITIALIZED, Result};
use crate::system::{self, lock};
use crate::testing::Kernel;

pub use attributes::{
    COMPUTE_CAPABILITY, MAX_THREADS, attribute, function_attribute, resident_blocks,
};
pub use cards::{CardSpec, DRIVER_VERSION, Device, installed};
pub use contexts::{Context, current_context, pop_context, push_context, set_context};
pub use memory::{Kind, Memory, Place};
pub use virtual_memory::GRANULARITY;
pub use work::{Job, Region};

/// The devices of this process, once `cuInit` has found them.
pub struct Machine {
    pub devices: Vec<Device>,
    pub memory: Memory,
    contexts: BTreeMap<Handle, Context>,
    /// For each device, its primary context and the references to that.
    primaries: Vec<(Handle, usize)>,
    pub pools: BTreeMap<Handle, Place>,
    pub default_pools: Vec<Handle>,
    pub modules: BTreeSet<Handle>,
    pub test_kernels: BTreeMap<Handle, &'static Kernel>,
    streams: streams::Streams,
    queue: work::Queue,
    /// A kernel's fault. Injected ones are the shim's to keep.
    error: Option<Code>,
}

static MACHINE: Mutex<Option<Machine>> = Mutex::new(None);
static FORKED: AtomicBool = AtomicBool::new(false);

/// A handle that nothing else has had, and that is no small number.
pub fn new_handle() -> Handle {
    static NEXT: AtomicUsize = AtomicUsize::new(0xfa << 40);
    NEXT.fetch_add(0x100, Relaxed)
}

/// As with a real driver, a child that is forked after `cuInit` cannot use the device.
pub fn refuse_forked_child() -> Result {
    if FORKED.load(Relaxed) {
        Err(NOT_INITIALIZED)
    } else {
        Ok(())
    }
}

/// Finds the devices, unless that has been done.
pub fn start() -> Result {
    extern "C" fn note_fork() {
        FORKED.store(true, Relaxed);
    }
    refuse_forked_child()?;
    crate::notes::shim();
    let mut machine = lock(&MACHINE);
    if machine.is_some() {
        return Ok(());
    }
    crate::notes::report_panics();
    let devices = cards::visible()?;
    if devices.is_empty() {
        return Err(NO_DEVICE);
    }
    let default_pools = Vec::from_iter(devices.iter().map(|_| new_handle()));
    let places = (0..devices.len()).map(Place::Device);
    *machine = Some(Machine {
        memory: Memory::new(devices.iter().map(|device| device.card.bytes))?,
        contexts: BTreeMap::new(),
        primaries: devices.iter().map(|_| (new_handle(), 0)).collect(),
        pools: default_pools.iter().copied().zip(places).collect(),
        default_pools,
        modules: BTreeSet::new(),
        test_kernels: BTreeMap::new(),
        streams: streams::Streams::default(),
        queue: work::Queue::default(),
        error: None,
        devices,
    });
    system::pthread_atfork(None, None, Some(note_fork));
    Ok(())
}

/// Runs a call that needs `cuInit` to have succeeded.
pub fn with<T>(call: impl FnOnce(&mut Machine) -> Result<T>) -> Result<T> {
    refuse_forked_child()?;
    call(lock(&MACHINE).as_mut().ok_or(NOT_INITIALIZED)?)
}

/// Runs a call that also needs a current context, on a device that has not faulted.
pub fn in_context<T>(call: impl FnOnce(&mut Machine, Context) -> Result<T>) -> Result<T> {
    with(|machine| {
        let context = machine.context(current_context())?;
        machine.healthy()?;
        call(machine, context)
    })
}

impl Machine {
    /// The index of the device that the program knows as `ordinal`.
    pub fn device(&self, ordinal: i32) -> Result<usize> {
        let index = usize::try_from(ordinal).ok();
        index
            .filter(|&index| index < self.devices.len())
            .ok_or(INVALID_DEVICE)
    }

    pub fn describe(&self, ordinal: i32) -> Result<&Device> {
        Ok(&self.devices[self.device(ordinal)?])
    }

    pub fn healthy(&self) -> Result {
        self.error.map_or(Ok(()), Err)
    }
}
