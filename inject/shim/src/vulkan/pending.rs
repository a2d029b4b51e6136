//! Work that the program has not yet seen end, and whose results a lost device takes back.
//!
//! The real work is done whatever is injected. Without this, a program that ignores the error of
//! its wait would find the right result in its memory, and pass.

use std::collections::VecDeque;
use std::time::Duration;

use ash::vk;

use super::contents::{Contents, HostMemory};
use super::timelines::Timelines;

/// The largest allocation whose results are taken back. Each is copied for every group.
const LARGEST: usize = 16 << 20;
/// The most groups that are kept apart.
const ROUNDS: usize = 8;
/// Work can depend on something that we do not follow, so we never wait for it without end.
const PATIENCE: Duration = Duration::from_secs(2);

/// Something by which the program can learn that a submit has ended.
#[derive(Clone, Copy)]
pub(super) enum CompletionSignal {
    Fence(vk::Fence),
    Timeline(vk::Semaphore, u64),
}

impl CompletionSignal {
    fn implies(self, other: Self) -> bool {
        match (self, other) {
            (Self::Fence(own), Self::Fence(other)) => own == other,
            (Self::Timeline(own, reached), Self::Timeline(other, value)) => {
                own == other && reached >= value
            }
            _ => false,
        }
    }

    /// The handle must be live.
    unsafe fn comes(self, device: &ash::Device) -> bool {
        let patience = PATIENCE.as_nanos() as u64;
        // SAFETY: as the caller promises. A device with timelines has the wait for them.
        let waited = unsafe {
            match self {
                Self::Fence(fence) => device.wait_for_fences(&[fence], true, patience),
                Self::Timeline(semaphore, value) => {
                    let (semaphores, values) = ([semaphore], [value]);
                    let info = vk::SemaphoreWaitInfo::default()
                        .semaphores(&semaphores)
                        .values(&values);
                    device.wait_semaphores(&info, patience)
                }
            }
        };
        waited.is_ok()
    }
}

/// Submits whose results cannot be told apart. Seeing any of their completion signals keeps them all.
struct SubmitGroup {
    before: Contents,
    completions: Vec<CompletionSignal>,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct PendingSubmits(VecDeque<SubmitGroup>);

impl PendingSubmits {
    /// Makes ready for a submit. A new group starts only once the last has ended, so that what is
    /// put back holds all the results that the program may go on to wait for.
    pub fn open(&mut self, memory: HostMemory, timelines: &Timelines) {
        // SAFETY: a completion signal is settled before its handle is destroyed, under the lock that lends `self`.
        let comes = |completion: &CompletionSignal| unsafe { completion.comes(memory.device) };
        let has_ended = |last: &SubmitGroup| {
            !last.completions.is_empty()
                && !timelines.blocked()
                && last.completions.iter().all(comes)
        };
        if self.0.len() < ROUNDS && self.0.back().is_none_or(has_ended) {
            self.0.push_back(SubmitGroup {
                before: Contents::of(memory, LARGEST),
                completions: Vec::new(),
            });
        }
    }

    /// Notes the completion signals of a submit that has been made.
    pub fn completion(&mut self, completions: impl IntoIterator<Item = CompletionSignal>) {
        if let Some(last) = self.0.back_mut() {
            last.completions.extend(completions);
        }
    }

    /// Notes that the program may now rely on the work of these completion signals, and on all before it.
    pub fn settle(&mut self, seen: &[CompletionSignal]) {
        let is_seen =
            |completion: &CompletionSignal| seen.iter().any(|seen| seen.implies(*completion));
        if let Some(last) = self
            .0
            .iter()
            .rposition(|group| group.completions.iter().any(is_seen))
        {
            self.0.drain(..=last);
        }
    }

    pub fn settle_all(&mut self) {
        self.0.clear();
    }

    /// Undoes all the work. It must have ended.
    pub fn take_back(&mut self, memory: HostMemory) {
        if let Some(oldest) = std::mem::take(&mut self.0).front() {
            oldest.before.restore(memory);
        }
    }
}
