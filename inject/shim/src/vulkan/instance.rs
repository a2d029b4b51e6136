//! Instances and physical devices.

#![allow(non_snake_case, reason = "hooks carry Vulkan's names")]

use ash::vk;
use faultsweep_inject::{Call, Injector};

use super::hook::{Hook, fail_or, function, hooks, load};
use super::loader::{Registry, take_link};
use super::numbering::{Numbering, is_own_call};
use crate::interpose::as_function;

pub(super) const HOOKS: &[Hook] = hooks![
    vkCreateInstance: PFN_vkCreateInstance,
    vkDestroyInstance: PFN_vkDestroyInstance,
    vkEnumeratePhysicalDevices: PFN_vkEnumeratePhysicalDevices,
    vkEnumeratePhysicalDeviceGroups: PFN_vkEnumeratePhysicalDeviceGroups,
];

pub(super) static INSTANCES: Registry<Instance> = Registry::new();

pub(super) struct Instance {
    pub injector: &'static Injector,
    pub next: ash::Instance,
    pub next_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    numbering: Numbering,
}

impl Instance {
    /// The place of `physical` in the program's list of devices, which is its number in rules.
    pub fn number_of(&self, physical: vk::PhysicalDevice) -> u32 {
        // SAFETY: the instance lives while it is registered.
        unsafe { self.numbering.number_of(&self.next, physical) }
    }

    /// Lists devices. No rule applies to the listing by which we number them.
    fn list(&self, call: &Call, real: impl FnOnce() -> vk::Result) -> vk::Result {
        match is_own_call() {
            true => real(),
            false => fail_or(self.injector, call, real),
        }
    }
}

unsafe extern "system" fn vkCreateInstance(
    info: *const vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: the arguments are the loader's, and `out` holds a live instance after a success.
    unsafe {
        let link = take_link(
            (*info).p_next,
            vk::StructureType::LOADER_INSTANCE_CREATE_INFO,
        );
        let next = link.map(|link| link.instance_proc_addr);
        let create = next.and_then(|next| next(vk::Instance::null(), c"vkCreateInstance".as_ptr()));
        let (Some(injector), Some(next), Some(create)) = (crate::run::injector(), next, create)
        else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let create = as_function::<vk::PFN_vkCreateInstance>(create as _);
        let call = Call::new(function!(vkCreateInstance));
        let status = fail_or(injector, &call, || create(info, allocator, out));
        if status == vk::Result::SUCCESS {
            let table = ash::Instance::load_with(|name| load(name, |name| next(*out, name)), *out);
            INSTANCES.insert(
                *out,
                Instance {
                    injector,
                    next: table,
                    next_proc_addr: next,
                    numbering: Numbering::default(),
                },
            );
        }
        status
    }
}

unsafe extern "system" fn vkDestroyInstance(
    instance: vk::Instance,
    allocator: *const vk::AllocationCallbacks,
) {
    if instance != vk::Instance::null() {
        // SAFETY: the arguments are the caller's.
        unsafe { (INSTANCES.remove(instance).next.fp_v1_0().destroy_instance)(instance, allocator) }
    }
}

unsafe extern "system" fn vkEnumeratePhysicalDevices(
    instance: vk::Instance,
    count: *mut u32,
    out: *mut vk::PhysicalDevice,
) -> vk::Result {
    let call = Call::new(function!(vkEnumeratePhysicalDevices));
    // SAFETY: the arguments are the caller's.
    unsafe {
        let own = INSTANCES.get(instance);
        own.list(&call, || {
            (own.next.fp_v1_0().enumerate_physical_devices)(instance, count, out)
        })
    }
}

unsafe extern "system" fn vkEnumeratePhysicalDeviceGroups(
    instance: vk::Instance,
    count: *mut u32,
    out: *mut vk::PhysicalDeviceGroupProperties,
) -> vk::Result {
    let call = Call::new(function!(vkEnumeratePhysicalDeviceGroups));
    // SAFETY: the arguments are the caller's.
    unsafe {
        let own = INSTANCES.get(instance);
        own.list(&call, || {
            (own.next.fp_v1_1().enumerate_physical_device_groups)(instance, count, out)
        })
    }
}
