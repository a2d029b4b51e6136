//! Device memory: charged when allocated, released when freed, and followed while mapped.

#![allow(non_snake_case, reason = "hooks carry Vulkan's names")]

use std::ffi::c_void;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk;
use faultsweep_classifier::Class;
use faultsweep_inject::{Action, Call, Effect, FaultSpec, Place};

use super::allocations::{Allocation, HostAccess, Mapping, SLOW_BYTES_SEARCHED, can_search_slow};
use super::device::{DEVICES, Device};
use super::hook::{Hook, chain, fail_or, function, hooks, result};
use crate::device::{Charge, decide, may_meet};

pub(super) const HOOKS: &[Hook] = hooks![
    vkAllocateMemory: PFN_vkAllocateMemory,
    vkFreeMemory: PFN_vkFreeMemory,
    vkMapMemory: PFN_vkMapMemory,
    vkMapMemory2: PFN_vkMapMemory2KHR,
    vkUnmapMemory: PFN_vkUnmapMemory,
    vkUnmapMemory2: PFN_vkUnmapMemory2KHR,
];

/// Whose memory `info` asks for, and how the host reads it. `info` must be a valid structure.
unsafe fn describe(device: &Device, info: &vk::MemoryAllocateInfo) -> (Place, HostAccess) {
    const IMPORTS: [vk::StructureType; 2] = [
        vk::StructureType::IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
        vk::StructureType::IMPORT_MEMORY_FD_INFO_KHR,
    ];
    // SAFETY: as the caller promises.
    let imported = IMPORTS
        .iter()
        .any(|&kind| unsafe { chain::<()>(info.p_next, kind) }.next().is_some());
    let kind = device
        .heaps
        .memory_types
        .get(info.memory_type_index as usize)
        .copied()
        .unwrap_or_default();
    let heap = device
        .heaps
        .memory_heaps
        .get(kind.heap_index as usize)
        .copied()
        .unwrap_or_default();
    let local = heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL) && !imported;
    let place = if local {
        Place::Device(device.number.into())
    } else {
        Place::Host
    };
    (
        place,
        HostAccess::of(kind.property_flags, device.is_discrete),
    )
}

impl Device {
    /// Starts to follow an allocation. The user is told if it is too slow to search for results.
    fn follow(&self, memory: vk::DeviceMemory, charge: Charge, mut access: HostAccess) {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let mut live = self.memory.lock();
        if access == HostAccess::Slow && !can_search_slow(&live, charge.bytes()) {
            access = HostAccess::None;
            let needs_results = |fault: FaultSpec| {
                fault.class() == Some(Class::DeviceLost)
                    || matches!(fault.effect, Effect::Corrupt(_))
            };
            if may_meet(self.injector, needs_results) {
                self.injector.state().note_unseen(&format!(
                    "the program has more than {} KiB of host-visible memory on a discrete card, which is too slow to read; \
                     faultsweep cannot corrupt results in that memory, so a program that wrongly reads them after a lost device may still pass",
                SLOW_BYTES_SEARCHED >> 10
            ));
            }
        }
        let allocation = Allocation {
            charge,
            serial: SERIAL.fetch_add(1, Relaxed),
            access,
            mapping: None,
        };
        live.insert(memory, allocation);
    }
}

unsafe extern "system" fn vkAllocateMemory(
    handle: vk::Device,
    info: *const vk::MemoryAllocateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::DeviceMemory,
) -> vk::Result {
    // SAFETY: the arguments are the caller's, and `out` is written after a success.
    unsafe {
        let device = DEVICES.get(handle);
        let call = device
            .call(function!(vkAllocateMemory))
            .allocating((*info).allocation_size);
        let decision = decide(device.injector, &call);
        if let Action::Fail(error) = decision.action {
            return result(error);
        }
        let (place, access) = describe(&device, &*info);
        let Some(mut charge) = Charge::new(device.injector, &call, &decision, place) else {
            return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
        };
        let status = (device.next.fp_v1_0().allocate_memory)(handle, info, allocator, out);
        if status == vk::Result::SUCCESS {
            charge.track(vk::Handle::as_raw(*out));
            device.follow(*out, charge, access);
        }
        status
    }
}

unsafe extern "system" fn vkFreeMemory(
    handle: vk::Device,
    memory: vk::DeviceMemory,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let device = DEVICES.get(handle);
        // Taken out first: once it is freed, another thread can be given its handle.
        let _allocation = device.memory.lock().remove(&memory);
        (device.next.fp_v1_0().free_memory)(handle, memory, allocator);
    }
}

impl Device {
    /// `real` must map the range of `memory` and, on success, write its address to `out`.
    unsafe fn map(
        &self,
        call: &Call,
        (memory, offset, size): (vk::DeviceMemory, u64, u64),
        out: *mut *mut c_void,
        real: impl FnOnce() -> vk::Result,
    ) -> vk::Result {
        fail_or(self.injector, call, || {
            let mut allocations = self.memory.lock();
            let status = real();
            if let Some(allocation) = allocations
                .get_mut(&memory)
                .filter(|_| status == vk::Result::SUCCESS)
            {
                let size = size.min(allocation.charge.bytes().saturating_sub(offset));
                // SAFETY: as the caller promises.
                let address = unsafe { *out } as usize;
                allocation.mapping = Some(Mapping {
                    address,
                    offset,
                    size,
                });
            }
            status
        })
    }

    fn unmap<T>(&self, memory: vk::DeviceMemory, real: impl FnOnce() -> T) -> T {
        let mut allocations = self.memory.lock();
        if let Some(allocation) = allocations.get_mut(&memory) {
            allocation.mapping = None;
        }
        real()
    }
}

unsafe extern "system" fn vkMapMemory(
    handle: vk::Device,
    memory: vk::DeviceMemory,
    offset: u64,
    size: u64,
    flags: vk::MemoryMapFlags,
    out: *mut *mut c_void,
) -> vk::Result {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let device = DEVICES.get(handle);
        let call = device.call(function!(vkMapMemory));
        let real = || (device.next.fp_v1_0().map_memory)(handle, memory, offset, size, flags, out);
        device.map(&call, (memory, offset, size), out, real)
    }
}

unsafe extern "system" fn vkMapMemory2(
    handle: vk::Device,
    info: *const vk::MemoryMapInfoKHR,
    out: *mut *mut c_void,
) -> vk::Result {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let device = DEVICES.get(handle);
        let call = device.call(function!(vkMapMemory2));
        let real = || (device.next_map2.map_memory2_khr)(handle, info, out);
        device.map(
            &call,
            ((*info).memory, (*info).offset, (*info).size),
            out,
            real,
        )
    }
}

unsafe extern "system" fn vkUnmapMemory(handle: vk::Device, memory: vk::DeviceMemory) {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let device = DEVICES.get(handle);
        device.unmap(memory, || {
            (device.next.fp_v1_0().unmap_memory)(handle, memory)
        });
    }
}

unsafe extern "system" fn vkUnmapMemory2(
    handle: vk::Device,
    info: *const vk::MemoryUnmapInfoKHR,
) -> vk::Result {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let device = DEVICES.get(handle);
        device.unmap((*info).memory, || {
            (device.next_map2.unmap_memory2_khr)(handle, info)
        })
    }
}
