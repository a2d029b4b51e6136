//! Semaphores and fences, as far as submits and waits need to know of them.

#![allow(non_snake_case, reason = "hooks carry Vulkan's names")]

use ash::vk;

use super::device::DEVICES;
use super::hook::{Hook, chain, fail_or, function, hooks};
use super::pending::CompletionSignal;

pub(super) const HOOKS: &[Hook] = hooks![
    vkCreateSemaphore: PFN_vkCreateSemaphore,
    vkDestroySemaphore: PFN_vkDestroySemaphore,
    vkSignalSemaphore: PFN_vkSignalSemaphore,
    vkDestroyFence: PFN_vkDestroyFence,
];

unsafe extern "system" fn vkCreateSemaphore(
    handle: vk::Device,
    info: *const vk::SemaphoreCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::Semaphore,
) -> vk::Result {
    // SAFETY: the arguments are the caller's, and `out` is written after a success.
    unsafe {
        let device = DEVICES.get(handle);
        let call = device.call(function!(vkCreateSemaphore));
        let real = || (device.next.fp_v1_0().create_semaphore)(handle, info, allocator, out);
        let status = fail_or(device.injector, &call, real);
        let kinds = chain::<vk::SemaphoreTypeCreateInfo>(
            (*info).p_next,
            vk::StructureType::SEMAPHORE_TYPE_CREATE_INFO,
        );
        for kind in kinds.map(|kind| &*kind) {
            if status == vk::Result::SUCCESS && kind.semaphore_type == vk::SemaphoreType::TIMELINE {
                device.timelines.created(*out, kind.initial_value);
            }
        }
        status
    }
}

unsafe extern "system" fn vkDestroySemaphore(
    handle: vk::Device,
    semaphore: vk::Semaphore,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let device = DEVICES.get(handle);
        device
            .pending
            .lock()
            .settle(&[CompletionSignal::Timeline(semaphore, u64::MAX)]);
        device.timelines.destroyed(semaphore);
        (device.next.fp_v1_0().destroy_semaphore)(handle, semaphore, allocator);
    }
}

unsafe extern "system" fn vkSignalSemaphore(
    handle: vk::Device,
    info: *const vk::SemaphoreSignalInfo,
) -> vk::Result {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let device = DEVICES.get(handle);
        let call = device.call(function!(vkSignalSemaphore));
        fail_or(device.injector, &call, || {
            // Draining a lost device may have signalled past this value already.
            if device.is_lost() {
                return vk::Result::SUCCESS;
            }
            device
                .timelines
                .submitted(Vec::new(), vec![((*info).semaphore, (*info).value)]);
            (device.next.fp_v1_2().signal_semaphore)(handle, info)
        })
    }
}

unsafe extern "system" fn vkDestroyFence(
    handle: vk::Device,
    fence: vk::Fence,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let device = DEVICES.get(handle);
        // The program may have learnt of the work's end in a way that has no hook.
        device
            .pending
            .lock()
            .settle(&[CompletionSignal::Fence(fence)]);
        (device.next.fp_v1_0().destroy_fence)(handle, fence, allocator);
    }
}
