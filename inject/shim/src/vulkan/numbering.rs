//! Numbers physical devices in the order in which the program sees them.
//!
//! Implicit layers are between the program and this one, and can reorder or hide devices, as Mesa's
//! device-select layer does. So the list is asked of the topmost layer. The loader's own function
//! cannot be used for that: it needs a lock that the loader holds while it creates a device.

use std::cell::Cell;
use std::ptr::null_mut;

use ash::vk::{self, Handle};
use faultsweep_interpose::ReentryGuard;
use faultsweep_interpose::fork::Mutex;

thread_local!(static LISTING: Cell<bool> = const { Cell::new(false) });

/// Whether the call in hand comes from our own listing, and not from the program.
pub(super) fn is_own_call() -> bool {
    LISTING.get()
}

/// The start of the loader's `VkLayerInstanceDispatchTable`, to which an instance's first word points.
/// Each entry is the function of the topmost layer that has one.
#[repr(C)]
struct DispatchTable {
    _earlier: [usize; 3],
    enumerate_physical_devices: Option<vk::PFN_vkEnumeratePhysicalDevices>,
    /// The queries of features, of a format, and of an image format.
    queries: [usize; 3],
}

/// The devices that the program is given, if the loader's table is as expected. `next` must be live.
unsafe fn list_as_the_program(next: &ash::Instance) -> Option<Vec<vk::PhysicalDevice>> {
    let (instance, below) = (next.handle(), next.fp_v1_0());
    // SAFETY: an instance starts with its table, which is far longer than this in any loader.
    let table = unsafe { &**(instance.as_raw() as *const *const DispatchTable) };
    // Few layers hook all of these, so one that is the next layer's own confirms the layout.
    let queries = [
        below.get_physical_device_features as usize,
        below.get_physical_device_format_properties as usize,
        below.get_physical_device_image_format_properties as usize,
    ];
    let is_known = queries.iter().zip(&table.queries).any(|(a, b)| a == b);
    let enumerate = table.enumerate_physical_devices.filter(|_| is_known)?;
    let _listing = ReentryGuard::enter(&LISTING)?;
    let mut count = 0;
    // SAFETY: the instance is live, and the list has room for `count` devices.
    unsafe {
        enumerate(instance, &mut count, null_mut()).result().ok()?;
        let mut list = vec![vk::PhysicalDevice::null(); count as usize];
        enumerate(instance, &mut count, list.as_mut_ptr())
            .result()
            .ok()?;
        list.truncate(count as usize);
        Some(list)
    }
}

/// One instance's physical devices, by number. Those that the program cannot see come last.
#[derive(Default)]
pub(super) struct Numbering(Mutex<Vec<vk::PhysicalDevice>>);

impl Numbering {
    /// `next` must be the live instance that this belongs to.
    pub unsafe fn number_of(&self, next: &ash::Instance, physical: vk::PhysicalDevice) -> u32 {
        let place = |order: &[_], device| order.iter().position(|&own| own == device);
        if let Some(number) = place(&self.0.lock(), physical) {
            return number as u32;
        }
        // SAFETY: as the caller promises.
        let mut order = unsafe { next.enumerate_physical_devices() }.unwrap_or_default();
        let seen = match order.len() {
            0 | 1 => Some(Vec::new()),
            // SAFETY: as the caller promises.
            _ => unsafe { list_as_the_program(next) },
        };
        if let Some(seen) = seen {
            order.sort_by_key(|&device| place(&seen, device).unwrap_or(usize::MAX));
            self.0.lock().clone_from(&order);
        }
        place(&order, physical).unwrap_or(0) as u32
    }
}
