//! The loader's side of a layer: the few types of `vk_layer.h`, which ash lacks.

use std::ffi::c_void;
use std::sync::Arc;

use ash::vk::{self, Handle};
use faultsweep_interpose::fork::Mutex;

use super::hook::chain;

/// The way to the next layer.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Link {
    next: *const Link,
    pub instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// In an instance's link this is another function, which the layer does not use.
    pub device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
}

#[repr(C)]
struct LayerCreateInfo {
    kind: vk::StructureType,
    next: *const c_void,
    function: u32,
    link: *const Link,
}

/// Takes our link out of a create-info's chain, leaving the next layer's in its place.
///
/// # Safety
///
/// `next` must be the chain that the loader gave to `vkCreateInstance` or `vkCreateDevice`.
pub(super) unsafe fn take_link(next: *const c_void, kind: vk::StructureType) -> Option<Link> {
    const LINK_INFO: u32 = 0;
    // SAFETY: as the caller promises. The loader expects each layer to advance the link.
    unsafe {
        let info =
            chain::<LayerCreateInfo>(next, kind).find(|&info| (*info).function == LINK_INFO)?;
        let link = *(*info).link.as_ref()?;
        (*info).link = link.next;
        Some(link)
    }
}

/// Our data for instances or devices, found from any of their dispatchable handles.
pub(super) struct Registry<T>(Mutex<Vec<(usize, Arc<T>)>>);

/// A dispatchable handle points to its owner's dispatch table, which so names the owner.
unsafe fn key(handle: impl Handle) -> usize {
    // SAFETY: the caller gives a live dispatchable handle.
    unsafe { *(handle.as_raw() as *const usize) }
}

/// Every method needs a live dispatchable handle.
impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub unsafe fn insert(&self, handle: impl Handle, data: T) {
        // SAFETY: as the caller promises.
        self.0.lock().push((unsafe { key(handle) }, Arc::new(data)));
    }

    pub unsafe fn get(&self, handle: impl Handle) -> Arc<T> {
        // SAFETY: as the caller promises.
        let key = unsafe { key(handle) };
        let entries = self.0.lock();
        let entry = entries.iter().rfind(|entry| entry.0 == key);
        // A real driver would crash on such a handle, so the crash is the program's.
        entry.map_or_else(|| std::process::abort(), |entry| Arc::clone(&entry.1))
    }

    pub unsafe fn remove(&self, handle: impl Handle + Copy) -> Arc<T> {
        // SAFETY: as the caller promises.
        let data = unsafe { self.get(handle) };
        self.0.lock().retain(|entry| !Arc::ptr_eq(&entry.1, &data));
        data
    }
}
