//! The functions through which the loader finds the hooks.

#![allow(non_snake_case, reason = "hooks carry Vulkan's names")]

use std::ffi::{CStr, c_char, c_void};

use ash::vk;

use super::device::DEVICES;
use super::hook::{Hook, hooks};
use super::instance::INSTANCES;
use super::{device, heaps, instance, memory, objects, semaphores, submit, waits};
use crate::interpose::as_function;

const INSTANCE_HOOKS: &[&[Hook]] = &[
    hooks![vkGetInstanceProcAddr: PFN_vkGetInstanceProcAddr],
    instance::HOOKS,
    device::CREATION,
    heaps::HOOKS,
];
const DEVICE_HOOKS: &[&[Hook]] = &[
    hooks![vkGetDeviceProcAddr: PFN_vkGetDeviceProcAddr],
    device::HOOKS,
    memory::HOOKS,
    objects::HOOKS,
    objects::COMMANDS,
    semaphores::HOOKS,
    submit::HOOKS,
    waits::HOOKS,
];

fn find(tables: &[&[Hook]], name: &CStr) -> vk::PFN_vkVoidFunction {
    let name = name.to_str().ok()?;
    let name = name.strip_suffix("KHR").unwrap_or(name);
    let Hook(_, hook) = tables
        .iter()
        .copied()
        .flatten()
        .find(|hook| hook.0 == name)?;
    // SAFETY: Vulkan hands out every function under this one type.
    Some(unsafe { as_function(hook.cast_mut()) })
}

#[repr(C)]
struct Negotiation {
    kind: u32,
    next: *mut c_void,
    version: u32,
    instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
    device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
    physical_device_proc_addr: *const c_void,
}

/// The manifest names this, so the preloaded library exports no name of Vulkan's.
#[unsafe(no_mangle)]
unsafe extern "system" fn faultsweep_negotiate_layer(negotiation: *mut Negotiation) -> vk::Result {
    const VERSION: u32 = 2;
    // SAFETY: the loader gives a `VkNegotiateLayerInterface`.
    let negotiation = unsafe { &mut *negotiation };
    if negotiation.version < VERSION || crate::run::injector().is_none() {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    negotiation.version = VERSION;
    negotiation.instance_proc_addr = Some(vkGetInstanceProcAddr);
    negotiation.device_proc_addr = Some(vkGetDeviceProcAddr);
    negotiation.physical_device_proc_addr = std::ptr::null();
    vk::Result::SUCCESS
}

unsafe extern "system" fn vkGetInstanceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the name is a C string, and the instance is null or live.
    unsafe {
        let name = CStr::from_ptr(name);
        let hook = find(INSTANCE_HOOKS, name).or_else(|| find(DEVICE_HOOKS, name));
        // The loader asks for the two that create things before there is anything to ask with.
        if instance == vk::Instance::null()
            || name == c"vkCreateInstance"
            || name == c"vkCreateDevice"
        {
            return hook;
        }
        let next = (INSTANCES.get(instance).next_proc_addr)(instance, name.as_ptr())?;
        hook.or(Some(next))
    }
}

unsafe extern "system" fn vkGetDeviceProcAddr(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the device is live, and the name is a C string.
    unsafe {
        let next = (DEVICES.get(device).next_proc_addr)(device, name)?;
        find(DEVICE_HOOKS, CStr::from_ptr(name)).or(Some(next))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_in_the_catalogue_has_a_hook() {
        for name in faultsweep_inject::Api::Vulkan
            .functions()
            .iter()
            .flat_map(|function| function.names())
        {
            let c_name = std::ffi::CString::new(name).unwrap();
            assert!(
                find(INSTANCE_HOOKS, &c_name)
                    .or(find(DEVICE_HOOKS, &c_name))
                    .is_some(),
                "{name}"
            );
        }
    }
}
