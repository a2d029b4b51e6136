//! Submits: where work is failed, dropped or corrupted.

#![allow(non_snake_case, reason = "hooks carry Vulkan's names")]

use std::sync::atomic::Ordering::SeqCst;

use ash::vk;
use faultsweep_classifier::Class;
use faultsweep_inject::{Action, Api, Call};

use super::contents::Contents;
use super::device::{DEVICES, Device};
use super::hook::{Hook, array, chain, function, hooks, result};
use super::pending::{CompletionSignal, PendingSubmits};
use super::timelines::SemaphoreValues;

pub(super) const HOOKS: &[Hook] = hooks![
    vkQueueSubmit: PFN_vkQueueSubmit,
    vkQueueSubmit2: PFN_vkQueueSubmit2,
    vkQueueBindSparse: PFN_vkQueueBindSparse,
];

/// The largest allocation in which results are corrupted.
const LARGEST_CORRUPTED: usize = 1 << 30;

/// What goes to the driver.
#[derive(PartialEq)]
enum Batches {
    Whole,
    /// Only the semaphores and the fence, so that all seems to have been done.
    Emptied,
}

impl Device {
    /// `real` makes the submit.
    fn submit(
        &self,
        call: &Call,
        (queue, fence): (vk::Queue, vk::Fence),
        orders: impl Iterator<Item = BatchSemaphores>,
        real: impl FnOnce(Batches) -> vk::Result,
    ) -> vk::Result {
        if let Some(lost) = self.loss() {
            return lost;
        }
        let decision = match self.faulty().admit(call, false) {
            Ok(decision) => decision,
            Err(error) => return result(error),
        };
        let serialize = self.injector.setup().serialize;
        let (mut batches, mut corruption, mut fails_at_end) = (Batches::Whole, None, false);
        match decision.action {
            Action::FailAfter(_) => fails_at_end = true,
            // A submit that lacks memory does no work, so only a loss can show at its end.
            Action::Defer(error) => fails_at_end = serialize && error.class == Class::DeviceLost,
            Action::Drop => {
                self.dropped_work.store(true, SeqCst);
                batches = Batches::Emptied;
            }
            Action::Corrupt(kind) => corruption = Some(kind),
            _ => {}
        }

        let in_use = self.queues.read();
        if self.is_lost() {
            drop(in_use);
            return self.loss().unwrap_or(vk::Result::ERROR_DEVICE_LOST);
        }
        // SAFETY: the caller of a submit has the queue to itself.
        let idle =
            || (!self.timelines.blocked()).then(|| unsafe { self.next.queue_wait_idle(queue) });
        let before = corruption
            .and_then(|_| idle())
            .map(|_| Contents::of(self.host_memory(), LARGEST_CORRUPTED));
        // Locked across the submit, so that no other thread sees its end before it has its completion signals.
        let mut pending = (self.can_be_lost && !fails_at_end).then(|| self.pending.lock());
        if let Some(pending) = &mut pending {
            // A fence is used again only once its last work has ended.
            pending.settle(&[CompletionSignal::Fence(fence)]);
            pending.open(self.host_memory(), &self.timelines);
        }
        let status = real(batches);
        if status == vk::Result::SUCCESS {
            self.note_submit(fence, orders, pending.as_deref_mut());
        }
        drop(pending);
        let ended = (status == vk::Result::SUCCESS && (serialize || before.is_some()))
            .then(idle)
            .flatten();
        drop(in_use);

        if let (Some(Ok(())), Some(before), Some(kind)) = (ended, before, corruption)
            && before.corrupt_changes(self.host_memory(), kind, decision.firing.seed)
        {
            self.injector.delivered(decision.firing);
        }
        let succeeded = status == vk::Result::SUCCESS;
        match (
            self.faulty().conclude(&decision, succeeded, fails_at_end),
            ended,
        ) {
            (Some(error), _) => result(error),
            (None, Some(Err(vk::Result::ERROR_DEVICE_LOST))) => vk::Result::ERROR_DEVICE_LOST,
            _ => status,
        }
    }

    fn note_submit(
        &self,
        fence: vk::Fence,
        orders: impl Iterator<Item = BatchSemaphores>,
        mut pending: Option<&mut PendingSubmits>,
    ) {
        for BatchSemaphores { waits, signals } in orders {
            if let Some(pending) = &mut pending {
                let timelines = signals
                    .iter()
                    .filter(|signal| self.timelines.holds(signal.0));
                pending.completion(
                    timelines
                        .map(|&(semaphore, value)| CompletionSignal::Timeline(semaphore, value)),
                );
            }
            self.timelines.submitted(waits, signals);
        }
        if let Some(pending) = pending.filter(|_| fence != vk::Fence::null()) {
            pending.completion([CompletionSignal::Fence(fence)]);
        }
    }
}

/// The semaphores that one batch waits for and signals, with their values.
struct BatchSemaphores {
    waits: SemaphoreValues,
    signals: SemaphoreValues,
}

impl BatchSemaphores {
    /// The order of a batch whose values are in its chain, which must be valid.
    unsafe fn chained(
        next: *const std::ffi::c_void,
        waits: &[vk::Semaphore],
        signals: &[vk::Semaphore],
    ) -> Option<Self> {
        const VALUES: vk::StructureType = vk::StructureType::TIMELINE_SEMAPHORE_SUBMIT_INFO;
        let pair = |semaphores: &[_], values: &[_]| {
            semaphores
                .iter()
                .copied()
                .zip(values.iter().copied())
                .collect()
        };
        // SAFETY: as the caller promises.
        unsafe {
            let values = &*chain::<vk::TimelineSemaphoreSubmitInfo>(next, VALUES).next()?;
            Some(Self {
                waits: pair(
                    waits,
                    array(
                        values.p_wait_semaphore_values,
                        values.wait_semaphore_value_count,
                    ),
                ),
                signals: pair(
                    signals,
                    array(
                        values.p_signal_semaphore_values,
                        values.signal_semaphore_value_count,
                    ),
                ),
            })
        }
    }
}

unsafe extern "system" fn vkQueueSubmit(
    queue: vk::Queue,
    count: u32,
    first: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the arguments are the caller's, or copies of them that list no command buffer.
    unsafe {
        let (device, given) = (DEVICES.get(queue), array(first, count));
        device.injector.computing(Api::Vulkan);
        let call = device.call(function!(vkQueueSubmit));
        let orders = given.iter().filter_map(|batch| {
            let waits = array(batch.p_wait_semaphores, batch.wait_semaphore_count);
            let signals = array(batch.p_signal_semaphores, batch.signal_semaphore_count);
            BatchSemaphores::chained(batch.p_next, waits, signals)
        });
        device.submit(&call, (queue, fence), orders, |batches| {
            let empty = |&batch| vk::SubmitInfo {
                command_buffer_count: 0,
                ..batch
            };
            let emptied: Option<Vec<_>> =
                (batches == Batches::Emptied).then(|| given.iter().map(empty).collect());
            let first = emptied.as_ref().map_or(first, Vec::as_ptr);
            (device.next.fp_v1_0().queue_submit)(queue, count, first, fence)
        })
    }
}

unsafe extern "system" fn vkQueueSubmit2(
    queue: vk::Queue,
    count: u32,
    first: *const vk::SubmitInfo2,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the arguments are the caller's, or copies of them that list no command buffer.
    unsafe {
        let (device, given) = (DEVICES.get(queue), array(first, count));
        device.injector.computing(Api::Vulkan);
        let call = device.call(function!(vkQueueSubmit2));
        let values = |first, count| {
            let infos = array::<vk::SemaphoreSubmitInfo>(first, count).iter();
            infos.map(|info| (info.semaphore, info.value)).collect()
        };
        let orders = given.iter().map(|batch| BatchSemaphores {
            waits: values(
                batch.p_wait_semaphore_infos,
                batch.wait_semaphore_info_count,
            ),
            signals: values(
                batch.p_signal_semaphore_infos,
                batch.signal_semaphore_info_count,
            ),
        });
        device.submit(&call, (queue, fence), orders, |batches| {
            let empty = |&batch| vk::SubmitInfo2 {
                command_buffer_info_count: 0,
                ..batch
            };
            let emptied: Option<Vec<_>> =
                (batches == Batches::Emptied).then(|| given.iter().map(empty).collect());
            let first = emptied.as_ref().map_or(first, Vec::as_ptr);
            (device.next.fp_v1_3().queue_submit2)(queue, count, first, fence)
        })
    }
}

unsafe extern "system" fn vkQueueBindSparse(
    queue: vk::Queue,
    count: u32,
    first: *const vk::BindSparseInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let device = DEVICES.get(queue);
        let call = device.call(function!(vkQueueBindSparse));
        let orders = array(first, count).iter().filter_map(|bind| {
            let waits = array(bind.p_wait_semaphores, bind.wait_semaphore_count);
            let signals = array(bind.p_signal_semaphores, bind.signal_semaphore_count);
            BatchSemaphores::chained(bind.p_next, waits, signals)
        });
        device.submit(&call, (queue, fence), orders, |_| {
            (device.next.fp_v1_0().queue_bind_sparse)(queue, count, first, fence)
        })
    }
}
