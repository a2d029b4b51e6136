//! Logical devices, and what it means to lose one.

#![allow(non_snake_case, reason = "hooks carry Vulkan's names")]

use std::ffi::CStr;
use std::sync::Once;
use std::sync::atomic::AtomicBool;

use ash::vk;
use faultsweep_classifier::Class;
use faultsweep_inject::{Call, FunctionId, Injector};
use faultsweep_interpose::fork::Mutex;
use parking_lot::RwLock;

use super::allocations::Allocations;
use super::contents::HostMemory;
use super::hook::{Hook, fail_or, function, hooks, load, result};
use super::instance::INSTANCES;
use super::loader::{Registry, take_link};
use super::pending::PendingSubmits;
use super::timelines::Timelines;
use crate::device::{DeviceFaults, FaultyDevice};
use crate::interpose::as_function;

/// The hook that the loader asks an instance for.
pub(super) const CREATION: &[Hook] = hooks![vkCreateDevice: PFN_vkCreateDevice];
pub(super) const HOOKS: &[Hook] = hooks![vkDestroyDevice: PFN_vkDestroyDevice];

pub(super) static DEVICES: Registry<Device> = Registry::new();

pub(super) struct Device {
    pub injector: &'static Injector,
    pub next: ash::Device,
    pub next_map2: ash::khr::map_memory2::DeviceFn,
    pub next_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    /// The number of its physical device.
    pub number: u32,
    pub heaps: vk::PhysicalDeviceMemoryProperties,
    /// Whether its own memory is across a bus from the host.
    pub is_discrete: bool,
    pub memory: Allocations,
    /// Whether some rule can lose the device. If none can, waits go straight through.
    pub can_be_lost: bool,
    faults: DeviceFaults,
    drained: Once,
    /// Shared by the program's uses of its queues, and taken whole to drain them.
    pub queues: RwLock<()>,
    pub timelines: Timelines,
    /// Empty unless the device can be lost.
    pub pending: Mutex<PendingSubmits>,
    /// Whether a submit was emptied, so that its queries will never be written.
    pub dropped_work: AtomicBool,
}

impl Device {
    pub fn call(&self, function: FunctionId) -> Call<'static> {
        Call::new(function).on(self.number)
    }

    pub fn host_memory(&self) -> HostMemory<'_> {
        HostMemory {
            device: &self.next,
            allocations: &self.memory,
        }
    }

    pub fn is_lost(&self) -> bool {
        self.faults.loss().is_some()
    }

    /// The device model's view of it. Its user must not hold `queues`.
    pub fn faulty(&self) -> FaultyDevice<'_, impl Fn()> {
        FaultyDevice {
            faults: &self.faults,
            injector: self.injector,
            stop_work: || self.drained.call_once(|| self.drain()),
        }
    }

    /// The result of every submit and wait once a loss has begun. It comes when the real work has
    /// ended, so the caller must not hold `queues`.
    pub fn loss(&self) -> Option<vk::Result> {
        Some(result(self.faulty().fail(self.faults.loss()?)))
    }

    fn drain(&self) {
        self.timelines.unblock(&self.next);
        let _queues = self.queues.write();
        // A submit may have slipped in before the lock was ours.
        self.timelines.unblock(&self.next);
        // SAFETY: the device lives while the program is in a call on it, and no queue is in use.
        let _ = unsafe { self.next.device_wait_idle() };
        self.pending.lock().take_back(self.host_memory());
    }
}

unsafe extern "system" fn vkCreateDevice(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::Device,
) -> vk::Result {
    // SAFETY: the arguments are the loader's, and `out` holds a live device after a success.
    unsafe {
        let instance = INSTANCES.get(physical);
        let link = take_link((*info).p_next, vk::StructureType::LOADER_DEVICE_CREATE_INFO);
        let next = link.and_then(|link| link.device_proc_addr);
        let create = link.and_then(|link| {
            (link.instance_proc_addr)(instance.next.handle(), c"vkCreateDevice".as_ptr())
        });
        let (Some(next), Some(create)) = (next, create) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let create = as_function::<vk::PFN_vkCreateDevice>(create as _);
        let (injector, number) = (instance.injector, instance.number_of(physical));
        let call = Call::new(function!(vkCreateDevice)).on(number);
        let status = fail_or(injector, &call, || create(physical, info, allocator, out));
        if status == vk::Result::SUCCESS {
            let load = |name: &CStr| load(name, |name| next(*out, name));
            let kind = instance
                .next
                .get_physical_device_properties(physical)
                .device_type;
            let device = Device {
                injector,
                next: ash::Device::load_with(load, *out),
                next_map2: ash::khr::map_memory2::DeviceFn::load(load),
                next_proc_addr: next,
                number,
                heaps: instance
                    .next
                    .get_physical_device_memory_properties(physical),
                is_discrete: kind == vk::PhysicalDeviceType::DISCRETE_GPU,
                memory: Mutex::default(),
                can_be_lost: injector
                    .rules()
                    .any(|rule| rule.fault.class() == Some(Class::DeviceLost)),
                faults: DeviceFaults::new(),
                drained: Once::new(),
                queues: RwLock::new(()),
                timelines: Timelines::default(),
                pending: Mutex::default(),
                dropped_work: AtomicBool::new(false),
            };
            DEVICES.insert(*out, device);
        }
        status
    }
}

unsafe extern "system" fn vkDestroyDevice(
    handle: vk::Device,
    allocator: *const vk::AllocationCallbacks,
) {
    if handle != vk::Device::null() {
        // SAFETY: the arguments are the caller's.
        unsafe {
            let device = DEVICES.remove(handle);
            (device.next.fp_v1_0().destroy_device)(handle, allocator);
            std::mem::take(&mut *device.memory.lock())
                .into_values()
                .for_each(|allocation| allocation.charge.abandon());
        }
    }
}
