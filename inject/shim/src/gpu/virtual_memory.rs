//! Memory that is made, mapped and released in separate steps.
//!
//! It is free once it is both released and unmapped. A handle or a mapping leaves `Resources` before
//! the real call that ends it, since another thread can be given the same one at once. That table is
//! never locked during a real call, in which the driver may need the loader's lock.

use std::sync::Arc;

use faultsweep_inject::{Call, FunctionId, Place};

use super::resources::{Mapping, PhysicalMemory};
use super::{Gpu, Handle, Location, SUCCESS, Status};

impl Gpu {
    /// `real` must write a handle to `out` when it succeeds.
    pub unsafe fn create_physical(
        &self,
        function: FunctionId,
        (out, bytes): (*mut Handle, usize),
        location: Option<Location>,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let Some(place) = location.map(Location::place) else {
            return self.unless_stuck(real);
        };
        let mut call = Call::new(function).allocating(bytes as u64);
        if let Place::Device(device) = place {
            call = call.on(device as u32);
        }
        let admitted = match self.admit(&call, place) {
            Ok(admitted) => admitted,
            Err(status) => return status,
        };
        let status = real();
        if let Some((_charge, _)) = admitted.filter(|_| status == SUCCESS) {
            let physical = vec![Arc::new(PhysicalMemory { place, _charge })];
            // SAFETY: as the caller promises.
            let handle = unsafe { *out };
            self.driver
                .resources
                .lock()
                .handles
                .insert(handle, physical);
        }
        status
    }

    /// `real` must write a handle to `out` when it succeeds.
    pub unsafe fn retain_physical(
        &self,
        out: *mut Handle,
        address: Handle,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let status = self.query(real);
        let mut resources = self.driver.resources.lock();
        if let Some(mapping) = resources.mapping_at(address).filter(|_| status == SUCCESS) {
            let physical = Arc::clone(&mapping.physical);
            // SAFETY: as the caller promises.
            let handle = unsafe { *out };
            resources.handles.entry(handle).or_default().push(physical);
        }
        status
    }

    pub fn release_physical(&self, handle: Handle, real: impl FnOnce() -> Status) -> Status {
        self.clean_up(|| {
            let physical = self.driver.resources.lock().take_handle(handle);
            let status = real();
            if let Some(physical) = physical.filter(|_| status != SUCCESS) {
                let mut resources = self.driver.resources.lock();
                resources.handles.entry(handle).or_default().push(physical);
            }
            status
        })
    }

    pub fn map(
        &self,
        function: FunctionId,
        (address, bytes): (Handle, usize),
        handle: Handle,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let status = self.plain(function, real);
        let mut resources = self.driver.resources.lock();
        let physical = resources.handles.get(&handle).and_then(|held| held.first());
        if let Some(physical) = physical.filter(|_| status == SUCCESS).cloned() {
            resources
                .mappings
                .insert(address, Mapping { bytes, physical });
        }
        status
    }

    /// One call can end many mappings, as ggml's does.
    pub fn unmap(&self, address: Handle, bytes: usize, real: impl FnOnce() -> Status) -> Status {
        self.clean_up(|| {
            let mut resources = self.driver.resources.lock();
            let range = address..address.saturating_add(bytes);
            let ended = Vec::from_iter(resources.mappings.extract_if(range, |_, _| true));
            drop(resources);
            let status = real();
            if status != SUCCESS {
                self.driver.resources.lock().mappings.extend(ended);
            }
            status
        })
    }
}
