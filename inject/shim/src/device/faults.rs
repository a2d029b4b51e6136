//! Faults that outlast the call that met them: a device can be lost, hung, or about to fail.
//!
//! A hook calls [`FaultyDevice::admit`] before the real call and [`FaultyDevice::conclude`] after
//! it. Each gives the error to return, if there is one. A loss is for good. Every other fault ends
//! when the run lifts its faults.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use faultsweep_classifier::Class;
use faultsweep_inject::{Action, Call, Decision, Firing, Injector, Native};
use faultsweep_interpose::fork::Mutex;

use super::decision::decide;

/// The faults of whatever an API loses as a whole: a `VkDevice`, or all of a process's CUDA devices.
pub(crate) struct DeviceFaults {
    /// Whether there has ever been a fault, which is all that a healthy call reads.
    any: AtomicBool,
    state: Mutex<State>,
}

struct State {
    /// The error of a loss, from the moment at which the loss begins.
    loss: Option<&'static Native>,
    /// The error that every call gives. A loss is here only once the real work has ended.
    sticky: Option<&'static Native>,
    /// An error of queued work, which no call has reported yet.
    deferred: Option<(&'static Native, Firing)>,
    /// The numbers of the devices whose work never ends.
    hung: Vec<Option<u32>>,
}

impl DeviceFaults {
    pub const fn new() -> Self {
        Self {
            any: AtomicBool::new(false),
            state: Mutex::new(State {
                loss: None,
                sticky: None,
                deferred: None,
                hung: Vec::new(),
            }),
        }
    }

    /// Whether there has ever been a fault.
    #[inline]
    pub fn any(&self) -> bool {
        self.any.load(SeqCst)
    }

    /// The error of a loss that has begun. Its real work may still be running.
    #[inline]
    pub fn loss(&self) -> Option<&'static Native> {
        self.any().then(|| self.state.lock().loss)?
    }

    /// Has every later call give `error`.
    pub fn stick(&self, error: &'static Native) {
        self.add(|state| state.sticky = Some(error));
    }

    fn add(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.any.store(true, SeqCst);
    }

    /// Gives `look` the faults that are still in force.
    #[cold]
    fn in_force<T>(&self, injector: &Injector, look: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        if injector.state().is_lifted() {
            state.sticky = state.sticky.filter(|error| is_loss(error));
            state.deferred = None;
            state.hung.clear();
        }
        look(&mut state)
    }

    /// The error that every call now gives.
    #[inline]
    pub fn sticky(&self, injector: &Injector) -> Option<&'static Native> {
        self.any()
            .then(|| self.in_force(injector, |state| state.sticky))?
    }

    /// The error of earlier work, for a call that would learn of it.
    #[cold]
    fn take_deferred(&self, injector: &Injector) -> Option<&'static Native> {
        self.in_force(injector, |state| {
            let Some((error, firing)) = state.deferred.take() else {
                return state.loss;
            };
            // Set under the same lock, so that no other thread's wait finds neither.
            state.loss = state.loss.or(is_loss(error).then_some(error));
            injector.delivered(firing);
            state.loss.or(Some(error))
        })
    }
}

fn is_loss(error: &Native) -> bool {
    error.class == Class::DeviceLost
}

/// A device as one call sees it. An API supplies its way to wait, and turns errors into its codes.
pub(crate) struct FaultyDevice<'a, F> {
    pub faults: &'a DeviceFaults,
    pub injector: &'a Injector,
    /// Waits for the real work to end, and takes back the results that the program has not seen.
    ///
    /// A program may free everything once it hears of a loss, so the work must have ended by then.
    /// With the results left in place, a program that ignores the loss would pass.
    pub stop_work: F,
}

impl<F: Fn()> FaultyDevice<'_, F> {
    /// Makes `error` true of the device, and gives it back.
    #[cold]
    pub fn fail(&self, error: &'static Native) -> &'static Native {
        if !is_loss(error) {
            return error;
        }
        let mut first = error;
        self.faults
            .add(|state| first = *state.loss.get_or_insert(error));
        (self.stop_work)();
        self.faults.stick(first);
        first
    }

    /// Decides whether the real call is made. With [`Action::Drop`] the hook leaves its work out.
    ///
    /// `reports_earlier_work` is for a call at which a deferred error shows, such as a wait.
    #[inline]
    pub fn admit(
        &self,
        call: &Call,
        reports_earlier_work: bool,
    ) -> Result<Decision, &'static Native> {
        if self.faults.any() {
            self.faults.sticky(self.injector).map_or(Ok(()), Err)?;
            let deferred = reports_earlier_work.then(|| self.faults.take_deferred(self.injector));
            if let Some(error) = deferred.flatten() {
                return Err(self.fail(error));
            }
        }
        let decision = decide(self.injector, call);
        match decision.action {
            Action::Fail(error) => return Err(self.fail(error)),
            Action::Hang => self.faults.add(|state| {
                if !state.hung.contains(&call.device) {
                    state.hung.push(call.device);
                }
            }),
            _ => {}
        }
        Ok(decision)
    }

    /// For a wait: blocks while the device that `number` gives is hung, for at most `timeout`.
    /// Says whether the time ran out, so that the hook must answer "not yet".
    #[inline]
    pub fn times_out(
        &self,
        number: impl FnOnce() -> Option<u32>,
        timeout: Option<Duration>,
    ) -> bool {
        self.faults.any() && {
            let number = number();
            let is_hung = |state: &mut State| state.hung.contains(&number);
            self.faults.in_force(self.injector, is_hung) && !self.injector.hang(timeout)
        }
    }

    /// The error to return in place of the real call's status.
    ///
    /// `succeeded` is about the real call. `waited` says that the hook has waited for the call's
    /// work, so that an error of that work shows now instead of at the next wait.
    #[inline]
    pub fn conclude(
        &self,
        decision: &Decision,
        succeeded: bool,
        waited: bool,
    ) -> Option<&'static Native> {
        match decision.action {
            Action::FailAfter(error) => Some(self.fail(error)),
            Action::Defer(error) if succeeded && waited => {
                self.injector.delivered(decision.firing);
                Some(self.fail(error))
            }
            Action::Defer(error) if succeeded => {
                self.faults
                    .add(|state| _ = state.deferred.get_or_insert((error, decision.firing)));
                None
            }
            _ => None,
        }
    }
}
