//! Waits and polls: where a lost, hung or failing device shows.

#![allow(non_snake_case, reason = "hooks carry Vulkan's names")]

use std::ffi::c_void;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use ash::vk;
use faultsweep_inject::{Ability, Call};

use super::device::{DEVICES, Device};
use super::hook::{Hook, array, function, hooks, result};
use super::pending::{CompletionSignal, PendingSubmits};

pub(super) const HOOKS: &[Hook] = hooks![
    vkQueueWaitIdle: PFN_vkQueueWaitIdle,
    vkDeviceWaitIdle: PFN_vkDeviceWaitIdle,
    vkWaitForFences: PFN_vkWaitForFences,
    vkWaitSemaphores: PFN_vkWaitSemaphores,
    vkGetFenceStatus: PFN_vkGetFenceStatus,
    vkGetEventStatus: PFN_vkGetEventStatus,
    vkGetSemaphoreCounterValue: PFN_vkGetSemaphoreCounterValue,
    vkGetQueryPoolResults: PFN_vkGetQueryPoolResults,
];

/// How long a call waits, in nanoseconds, and what it answers if the work is not done by then.
#[derive(Clone, Copy)]
struct Timeout(u64, vk::Result);

const FOREVER: Timeout = Timeout(u64::MAX, vk::Result::TIMEOUT);

/// Settles the work of `fences`. Where a wait is for any of them, the program may rely on each.
fn settle_fences(fences: &[vk::Fence]) -> impl FnOnce(&mut PendingSubmits) {
    |pending| {
        pending.settle(&Vec::from_iter(
            fences.iter().copied().map(CompletionSignal::Fence),
        ))
    }
}

impl Device {
    /// `settle` notes what the program has learnt, if `real` says that the work is done.
    fn wait(
        &self,
        call: &Call,
        Timeout(timeout, not_yet): Timeout,
        settle: impl FnOnce(&mut PendingSubmits),
        real: impl FnOnce() -> vk::Result,
    ) -> vk::Result {
        let device = self.faulty();
        let decision = match device.admit(call, true) {
            Ok(decision) => decision,
            Err(error) => return result(error),
        };
        let timeout = (timeout != u64::MAX).then(|| Duration::from_nanos(timeout));
        if call.function.get().can(Ability::Stall) && device.times_out(|| call.device, timeout) {
            self.injector.polled(&decision);
            return not_yet;
        }
        let status = real();
        if status != not_yet && status.as_raw() >= 0 && self.can_be_lost && !self.is_lost() {
            settle(&mut self.pending.lock());
        }
        if status == not_yet {
            self.injector.polled(&decision);
        }
        let late_error = || device.conclude(&decision, true, true).map(result);
        self.loss().or_else(late_error).unwrap_or(status)
    }

    /// Waits in slices. Another thread may lose the device, and the submit that was to end this
    /// wait then never reaches the driver.
    fn wait_sliced(
        &self,
        call: &Call,
        timeout: u64,
        settle: impl FnOnce(&mut PendingSubmits),
        real: impl Fn(u64) -> vk::Result,
    ) -> vk::Result {
        const SLICE: u64 = 20_000_000;
        self.wait(call, Timeout(timeout, vk::Result::TIMEOUT), settle, || {
            if !self.can_be_lost {
                return real(timeout);
            }
            let start = Instant::now();
            loop {
                let left = timeout.saturating_sub(start.elapsed().as_nanos() as u64);
                let status = real(left.min(SLICE));
                if status != vk::Result::TIMEOUT || left <= SLICE || self.is_lost() {
                    return status;
                }
            }
        })
    }

    fn wait_idle(&self, call: &Call, real: impl FnOnce() -> vk::Result) -> vk::Result {
        self.wait(call, FOREVER, PendingSubmits::settle_all, || {
            let _in_use = self.queues.read();
            real()
        })
    }
}

unsafe extern "system" fn vkQueueWaitIdle(queue: vk::Queue) -> vk::Result {
    // SAFETY: the argument is the caller's.
    unsafe {
        let device = DEVICES.get(queue);
        let call = device.call(function!(vkQueueWaitIdle));
        device.wait_idle(&call, || (device.next.fp_v1_0().queue_wait_idle)(queue))
    }
}

unsafe extern "system" fn vkDeviceWaitIdle(handle: vk::Device) -> vk::Result {
    // SAFETY: the argument is the caller's.
    unsafe {
        let device = DEVICES.get(handle);
        let call = device.call(function!(vkDeviceWaitIdle));
        device.wait_idle(&call, || (device.next.fp_v1_0().device_wait_idle)(handle))
    }
}

unsafe extern "system" fn vkWaitForFences(
    handle: vk::Device,
    count: u32,
    fences: *const vk::Fence,
    all: vk::Bool32,
    timeout: u64,
) -> vk::Result {
    // SAFETY: the arguments are the caller's, and any timeout is valid.
    unsafe {
        let device = DEVICES.get(handle);
        let call = device.call(function!(vkWaitForFences));
        device.wait_sliced(
            &call,
            timeout,
            settle_fences(array(fences, count)),
            |timeout| (device.next.fp_v1_0().wait_for_fences)(handle, count, fences, all, timeout),
        )
    }
}

unsafe extern "system" fn vkWaitSemaphores(
    handle: vk::Device,
    info: *const vk::SemaphoreWaitInfo,
    timeout: u64,
) -> vk::Result {
    // SAFETY: the arguments are the caller's, and any timeout is valid.
    unsafe {
        let device = DEVICES.get(handle);
        let call = device.call(function!(vkWaitSemaphores));
        let settle = |pending: &mut PendingSubmits| {
            let count = (*info).semaphore_count;
            let awaited = array((*info).p_semaphores, count)
                .iter()
                .zip(array((*info).p_values, count));
            pending.settle(&Vec::from_iter(awaited.map(|(&semaphore, &value)| {
                CompletionSignal::Timeline(semaphore, value)
            })));
        };
        device.wait_sliced(&call, timeout, settle, |timeout| {
            (device.next.fp_v1_2().wait_semaphores)(handle, info, timeout)
        })
    }
}

unsafe extern "system" fn vkGetFenceStatus(handle: vk::Device, fence: vk::Fence) -> vk::Result {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let device = DEVICES.get(handle);
        let call = device.call(function!(vkGetFenceStatus));
        device.wait(
            &call,
            Timeout(0, vk::Result::NOT_READY),
            settle_fences(&[fence]),
            || (device.next.fp_v1_0().get_fence_status)(handle, fence),
        )
    }
}

unsafe extern "system" fn vkGetEventStatus(handle: vk::Device, event: vk::Event) -> vk::Result {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let device = DEVICES.get(handle);
        let call = device.call(function!(vkGetEventStatus));
        device.wait(
            &call,
            Timeout(0, vk::Result::EVENT_RESET),
            PendingSubmits::settle_all,
            || (device.next.fp_v1_0().get_event_status)(handle, event),
        )
    }
}

unsafe extern "system" fn vkGetSemaphoreCounterValue(
    handle: vk::Device,
    semaphore: vk::Semaphore,
    out: *mut u64,
) -> vk::Result {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let device = DEVICES.get(handle);
        let call = device.call(function!(vkGetSemaphoreCounterValue));
        let real = || (device.next.fp_v1_2().get_semaphore_counter_value)(handle, semaphore, out);
        let settle = |pending: &mut PendingSubmits| {
            pending.settle(&[CompletionSignal::Timeline(semaphore, *out)])
        };
        device.wait(&call, Timeout(0, vk::Result::NOT_READY), settle, real)
    }
}

unsafe extern "system" fn vkGetQueryPoolResults(
    handle: vk::Device,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
    size: usize,
    out: *mut c_void,
    stride: u64,
    flags: vk::QueryResultFlags,
) -> vk::Result {
    // SAFETY: the arguments are the caller's, and it is always valid not to wait.
    unsafe {
        let device = DEVICES.get(handle);
        let call = device.call(function!(vkGetQueryPoolResults));
        let real = |flags| {
            (device.next.fp_v1_0().get_query_pool_results)(
                handle, pool, first, count, size, out, stride, flags,
            )
        };
        if !flags.contains(vk::QueryResultFlags::WAIT) {
            return device.wait(
                &call,
                Timeout(0, vk::Result::NOT_READY),
                PendingSubmits::settle_all,
                || real(flags),
            );
        }
        device.wait(&call, FOREVER, PendingSubmits::settle_all, || {
            if !device.dropped_work.load(SeqCst) {
                return real(flags);
            }
            match real(flags & !vk::QueryResultFlags::WAIT) {
                vk::Result::NOT_READY => vk::Result::SUCCESS,
                status => status,
            }
        })
    }
}
