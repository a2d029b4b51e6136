//! Follows timeline semaphores, since work can wait for a value that nothing has promised yet.
//! Waiting for such work to end would block for ever.

use std::collections::BTreeMap;
use std::time::Duration;

use ash::vk;
use faultsweep_interpose::fork::Mutex;

pub(super) type SemaphoreValues = Vec<(vk::Semaphore, u64)>;

#[derive(Default)]
struct TimelineState {
    /// The value that each timeline will reach with no further call. Binary semaphores are not here.
    promised: BTreeMap<vk::Semaphore, u64>,
    /// The waits and signals of each batch that cannot start yet.
    stuck: Vec<(SemaphoreValues, SemaphoreValues)>,
}

impl TimelineState {
    fn is_unmet(&self, &(semaphore, value): &(vk::Semaphore, u64)) -> bool {
        self.promised
            .get(&semaphore)
            .is_some_and(|&promised| promised < value)
    }

    /// Notes a batch, and promises the signals of every batch that can now start.
    fn add(&mut self, waits: SemaphoreValues, signals: SemaphoreValues) {
        self.stuck.push((waits, signals));
        while let Some(free) = self
            .stuck
            .iter()
            .position(|(waits, _)| !waits.iter().any(|wait| self.is_unmet(wait)))
        {
            for (semaphore, value) in self.stuck.remove(free).1 {
                self.promised
                    .entry(semaphore)
                    .and_modify(|promised| *promised = value.max(*promised));
            }
        }
    }

    /// A value that only the host can give: it may not signal at or past one that work will signal.
    fn awaited_from_host(&self) -> Option<(vk::Semaphore, u64)> {
        let unmet = || {
            self.stuck
                .iter()
                .flat_map(|(waits, _)| waits)
                .filter(|wait| self.is_unmet(wait))
        };
        let signals = || self.stuck.iter().flat_map(|(_, signals)| signals);
        let from_host =
            |wait: &&(_, u64)| !signals().any(|signal| signal.0 == wait.0 && signal.1 <= wait.1);
        unmet()
            .filter(from_host)
            .min_by_key(|wait| wait.1)
            .or(unmet().next())
            .copied()
    }
}

#[derive(Default)]
pub(super) struct Timelines(Mutex<TimelineState>);

impl Timelines {
    pub fn created(&self, semaphore: vk::Semaphore, value: u64) {
        self.0.lock().promised.insert(semaphore, value);
    }

    pub fn destroyed(&self, semaphore: vk::Semaphore) {
        self.0.lock().promised.remove(&semaphore);
    }

    pub fn holds(&self, semaphore: vk::Semaphore) -> bool {
        self.0.lock().promised.contains_key(&semaphore)
    }

    /// Notes a submitted batch, or with no waits a signal from the host.
    pub fn submitted(&self, waits: SemaphoreValues, signals: SemaphoreValues) {
        self.0.lock().add(waits, signals);
    }

    /// Whether some work waits for the program to do more.
    pub fn blocked(&self) -> bool {
        !self.0.lock().stuck.is_empty()
    }

    /// Signals every value that work waits for in vain.
    pub fn unblock(&self, device: &ash::Device) {
        const PATIENCE: Duration = Duration::from_secs(1);
        let mut state = self.0.lock();
        while let Some((semaphore, value)) = state.awaited_from_host() {
            let (semaphores, values) = ([semaphore], [state.promised[&semaphore]]);
            let earlier_work = vk::SemaphoreWaitInfo::default()
                .semaphores(&semaphores)
                .values(&values);
            // SAFETY: the semaphore is a timeline, so both functions exist, and the lock keeps it alive.
            unsafe {
                let _ = device.wait_semaphores(&earlier_work, PATIENCE.as_nanos() as u64);
                let _ = device.signal_semaphore(
                    &vk::SemaphoreSignalInfo::default()
                        .semaphore(semaphore)
                        .value(value),
                );
            }
            state.add(Vec::new(), vec![(semaphore, value)]);
        }
    }
}
