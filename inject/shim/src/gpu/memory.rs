//! Allocations, the contexts that own them, and the queries that must agree with a limit.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

use faultsweep_inject::{Action, Call, Decision, FunctionId, Place};

use super::resources::{Block, Owner};
use super::{Gpu, Handle, OUT_OF_MEMORY, SUCCESS, Status};
use crate::device::{Charge, Limit, decide};

/// A `CUmemLocation` or a `hipMemLocation`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Location {
    kind: c_int,
    id: c_int,
}

impl Location {
    /// The location in the properties of an allocation or a pool, after `skip` other words.
    pub unsafe fn within(properties: *const c_int, skip: usize) -> Option<Self> {
        // SAFETY: the caller gives null, or properties that have a location there.
        (!properties.is_null()).then(|| unsafe { *properties.add(skip).cast() })
    }

    pub fn device(id: c_int) -> Option<Self> {
        Some(Self { kind: 1, id })
    }

    pub(super) fn place(self) -> Place {
        const DEVICE: c_int = 1;
        const PART_OF_DEVICE: c_int = 6;
        match self.kind {
            DEVICE => Place::Device(self.id as u64),
            PART_OF_DEVICE => Place::Device(self.id.to_ne_bytes()[0].into()),
            _ => Place::Host,
        }
    }
}

/// Where an allocation comes from.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// The current device.
    Device,
    /// The current device, in a form that the host can read.
    Managed,
    /// Pinned host memory.
    Host,
    /// The current pool of this stream's device.
    Stream(Handle),
    /// This pool.
    Pool(Handle),
}

impl Gpu {
    /// Applies the rules to an allocation, and charges it if the run follows memory.
    #[inline]
    pub(super) fn admit(
        &self,
        call: &Call,
        place: Place,
    ) -> Result<Option<(Charge, Decision)>, Status> {
        self.sticky().map_or(Ok(()), Err)?;
        // An empty allocation is a mistake or a probe, and never short of memory.
        if call.bytes == Some(0) {
            return Ok(None);
        }
        let decision = decide(self.injector, call);
        self.watch_for_script_end();
        if let Action::Fail(error) = decision.action {
            if error.code == OUT_OF_MEMORY {
                self.note_refusal(call);
            }
            return Err(self.invent(error.code));
        }
        if !self.needs.resources {
            return Ok(None);
        }
        if let Place::Device(device) = place {
            self.identify(device as u32);
        }
        match Charge::new(self.injector, call, &decision, place) {
            Some(charge) => Ok(Some((charge, decision))),
            None => Err(self.invent(OUT_OF_MEMORY)),
        }
    }

    #[inline]
    fn describe(&self, call: &mut Call, source: Source) -> (Place, Option<Owner>) {
        if !self.needs.resources {
            return (Place::Host, None);
        }
        let helpers = &self.driver.helpers;
        let (stream, pool) = match source {
            Source::Device | Source::Managed | Source::Host => (0, None),
            Source::Stream(stream) => (stream, None),
            Source::Pool(pool) => (0, self.driver.resources.lock().pools.get(&pool).copied()),
        };
        let device = match pool {
            Some(Place::Device(device)) => Some(device as u32),
            _ => self.device_of(stream),
        };
        call.device = device;
        let owner = || {
            let context = (helpers.context)();
            Some(Owner { context, device })
        };
        let on_device = Place::Device(device.unwrap_or(0).into());
        match source {
            Source::Device | Source::Managed => (on_device, owner()),
            Source::Host => (Place::Host, owner()),
            Source::Stream(_) | Source::Pool(_) => (pool.unwrap_or(on_device), None),
        }
    }

    /// `real` must write the address to `out` when it succeeds.
    #[inline]
    pub unsafe fn allocate(
        &self,
        function: FunctionId,
        (out, bytes): (*const Handle, usize),
        source: Source,
        real: impl FnOnce() -> Status,
    ) -> Status {
        if !self.needs.resources && self.is_clear(function) {
            return self.note_start(real());
        }
        let mut call = Call::new(function).allocating(bytes as u64);
        let (place, owner) = self.describe(&mut call, source);
        let admitted = match self.admit(&call, place) {
            Ok(admitted) => admitted,
            Err(status) => return status,
        };
        let status = self.note_start(real());
        if let Some((charge, _)) = admitted.filter(|_| status == SUCCESS) {
            let block = Block {
                place,
                owner,
                managed: matches!(source, Source::Managed),
                charge,
                padding: None,
            };
            // SAFETY: as the caller promises.
            self.enter_block(unsafe { *out }, block);
        }
        status
    }

    /// Only the driver knows the pitch, so the padding is charged afterwards. `real` must write
    /// to `out` and `pitch` when it succeeds.
    pub unsafe fn allocate_pitched(
        &self,
        function: FunctionId,
        (out, pitch): (*mut Handle, *mut usize),
        (width, rows): (usize, usize),
        real: impl FnOnce() -> Status,
    ) -> Status {
        if out.is_null() || pitch.is_null() {
            return self.unless_stuck(real);
        }
        let bytes = |width: usize| width.saturating_mul(rows) as u64;
        let mut call = Call::new(function).allocating(bytes(width));
        let (place, owner) = self.describe(&mut call, Source::Device);
        let (charge, decision) = match self.admit(&call, place) {
            Ok(Some(admitted)) => admitted,
            Ok(None) => return real(),
            Err(status) => return status,
        };
        let outputs = [out, pitch].map(|output| output.cast::<MaybeUninit<usize>>());
        // SAFETY: as the caller promises. The memory that is freed has reached nobody.
        unsafe {
            let before = outputs.map(|output| *output);
            let status = self.note_start(real());
            if status != SUCCESS {
                return status;
            }
            let call = call.allocating(bytes((*pitch).saturating_sub(width)));
            let padding = (*pitch > width)
                .then(|| Charge::new(self.injector, &call, &decision, place).ok_or(()));
            let Ok(padding) = padding.transpose() else {
                self.driver.helpers.free(*out);
                [*outputs[0], *outputs[1]] = before;
                return self.invent(OUT_OF_MEMORY);
            };
            let block = Block {
                place,
                owner,
                managed: false,
                charge,
                padding,
            };
            self.enter_block(*out, block);
        }
        SUCCESS
    }

    fn enter_block(&self, address: Handle, mut block: Block) {
        block.charge.track(address as u64);
        if block.is_visible() {
            self.driver.had_visible_memory.store(true, Relaxed);
        }
        self.driver.resources.lock().blocks.insert(address, block);
    }

    #[inline]
    pub fn free(&self, address: Handle, real: impl FnOnce() -> Status) -> Status {
        if !self.needs.resources {
            return self.clean_up(real);
        }
        // Taken out first: once it is freed, another thread can be given its address.
        let block = self.driver.resources.lock().blocks.remove(&address);
        if let Some(block) = block.as_ref().filter(|block| block.is_visible()) {
            self.forget_results(address, block.bytes());
        }
        if self.is_kept_by_script() {
            std::mem::forget(block);
            return self.clean_up(real);
        }
        self.clean_up(|| {
            const INVALID_VALUE: Status = 1;
            let status = real();
            // Any other error is of earlier work, and the program has done what it could.
            if let Some(block) = block.filter(|_| status == INVALID_VALUE) {
                self.enter_block(address, block);
            }
            status
        })
    }

    /// `real` must write a pool to `out` when it succeeds.
    pub unsafe fn find_pool(
        &self,
        out: *mut Handle,
        location: Option<Location>,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let status = self.query(real);
        if let Some(location) = location.filter(|_| status == SUCCESS) {
            // SAFETY: as the caller promises.
            let pool = unsafe { *out };
            self.driver
                .resources
                .lock()
                .pools
                .insert(pool, location.place());
        }
        status
    }

    /// `real` must write a pool to `out` when it succeeds.
    pub unsafe fn create_pool(
        &self,
        function: FunctionId,
        out: *mut Handle,
        location: Option<Location>,
        real: impl FnOnce() -> Status,
    ) -> Status {
        // SAFETY: as the caller promises.
        unsafe { self.find_pool(out, location, || self.plain(function, real)) }
    }

    /// `real` must write a context to `out` when it succeeds.
    pub unsafe fn create_context(
        &self,
        function: FunctionId,
        out: *mut Handle,
        device: c_int,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let status = self.plain_on(function, device, real);
        if status == SUCCESS {
            // SAFETY: as the caller promises.
            self.driver
                .resources
                .lock()
                .contexts
                .insert(unsafe { *out });
        }
        status
    }

    pub fn destroy_context(&self, context: Handle, real: impl FnOnce() -> Status) -> Status {
        self.settle_results(0);
        let status = real();
        if status == SUCCESS {
            let mut resources = self.driver.resources.lock();
            resources.abandon(|owner, _| owner.context == context);
            resources.contexts.remove(&context);
        }
        status
    }

    /// A call that ends the primary context of the device that `ended` gives afterwards, if any.
    pub fn end_primary(
        &self,
        ended: impl FnOnce() -> Option<u32>,
        real: impl FnOnce() -> Status,
    ) -> Status {
        self.settle_results(0);
        let status = real();
        if let Some(device) = (status == SUCCESS && self.needs.resources)
            .then(ended)
            .flatten()
        {
            self.driver.resources.lock().abandon(|owner, created| {
                owner.device == Some(device) && !created.contains(&owner.context)
            });
        }
        self.loss_of_every_call().unwrap_or(status)
    }

    pub(super) fn limit(&self, device: u32) -> Option<Limit> {
        Limit::of(self.injector, self.driver.api, device.into())
    }

    /// The query of the current device. `real` must write to each that is not null.
    pub unsafe fn memory_info(
        &self,
        (free, total): (*mut usize, *mut usize),
        real: impl FnOnce() -> Status,
    ) -> Status {
        let device = self
            .needs
            .resources
            .then(|| self.driver.helpers.device())
            .flatten();
        let status = self.note_start(self.unless_stuck(real));
        let device = device.filter(|_| status == SUCCESS);
        if let Some(limit) = device.and_then(|device| self.limit(device)) {
            // SAFETY: as the caller promises.
            unsafe {
                lower(free, limit.free);
                lower(total, limit.total);
            }
        }
        status
    }

    /// `real` must write to `total` when it succeeds.
    pub unsafe fn total_memory(
        &self,
        total: *mut usize,
        device: c_int,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let status = self.note_start(self.query(real));
        if status == SUCCESS
            && let Some(limit) = self.limit(device as u32)
        {
            // SAFETY: as the caller promises.
            unsafe { lower(total, limit.total) };
        }
        status
    }
}

unsafe fn lower(figure: *mut usize, most: u64) {
    // SAFETY: the caller gives null, or a figure that the driver has written.
    if let Some(figure) = unsafe { figure.as_mut() } {
        *figure = (*figure as u64).min(most) as usize;
    }
}
