//! Starting the driver, making objects, queueing work and waiting for it.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use faultsweep_classifier::Class;
use faultsweep_inject::{Action, Call, Decision, FunctionId};

use super::{Gpu, Handle, NOT_READY, SUCCESS, Status};
use crate::device::decide;

/// What a call does about the device's work.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CallKind {
    /// It starts none and waits for none.
    Plain,
    /// It starts work on a stream and returns.
    Queue,
    /// It returns when a stream's work is done.
    Wait,
    /// It says whether the work is done.
    Poll,
}

impl Gpu {
    /// The one path of every call but an allocation. The decision is there if rules were asked.
    pub(super) fn perform(
        &self,
        call: &Call,
        how: (CallKind, Handle),
        real: impl FnOnce() -> Status,
    ) -> (Status, Option<Decision>) {
        self.perform_and(call, how, real, || self.settle_results(how.1))
    }

    /// `settle` notes which results the program may rely on, if the call waits and succeeds.
    pub(super) fn perform_and(
        &self,
        call: &Call,
        (kind, stream): (CallKind, Handle),
        real: impl FnOnce() -> Status,
        settle: impl FnOnce(),
    ) -> (Status, Option<Decision>) {
        let waits = matches!(kind, CallKind::Wait | CallKind::Poll);
        let device = self.device(stream);
        let decision = match device.admit(call, waits) {
            Ok(decision) if decision.action == Action::Drop => return (SUCCESS, None),
            Ok(decision) => decision,
            Err(error) => return (self.invent(error.code), None),
        };
        let serialized =
            kind == CallKind::Queue && self.injector.setup().serialize && !self.is_capturing();
        let timeout = (kind == CallKind::Poll).then_some(Duration::ZERO);
        if (waits || serialized) && device.times_out(|| self.device_of(stream), timeout) {
            self.injector.polled(&decision);
            return (NOT_READY, None);
        }

        let mut status = self.note_start(real());
        if status == SUCCESS && serialized {
            // SAFETY: the stream is the one on which the real call has just queued work.
            status = unsafe { self.driver.helpers.wait(stream) };
        }
        if status == SUCCESS && (waits || serialized) && self.may_undo() {
            settle();
        }
        if status == NOT_READY {
            self.injector.polled(&decision);
        }
        if matches!(decision.action, Action::FailAfter(_)) {
            self.settle_results(0);
        }
        if let Some(error) = device.conclude(&decision, status == SUCCESS, serialized) {
            status = self.invent(error.code);
        }
        (status, Some(decision))
    }

    /// A call that finds the devices. Once one has, no later one can find none.
    pub fn start(&self, function: FunctionId, real: impl FnOnce() -> Status) -> Status {
        if self.driver.started.load(Relaxed) {
            return self.query(real);
        }
        if let Some(status) = self.sticky() {
            return status;
        }
        let call = Call::new(function);
        if let Action::Fail(error) = decide(self.injector, &call).action {
            // HIP starts at any call, so a program that ignores this would else find its device.
            if error.class == Class::Unavailable {
                self.driver.faults.stick(error);
            }
            return self.invent(error.code);
        }
        self.note_start(real())
    }

    /// Passes on the status of a call that can succeed only where there is a device.
    #[inline]
    pub(super) fn note_start(&self, status: Status) -> Status {
        let started = &self.driver.started;
        if status == SUCCESS && !started.load(Relaxed) && !started.swap(true, Relaxed) {
            (self.driver.helpers.started)(self.injector);
        }
        status
    }

    /// A call about the current device that starts no work.
    #[inline]
    pub fn plain(&self, function: FunctionId, real: impl FnOnce() -> Status) -> Status {
        self.on(function, CallKind::Plain, 0, real)
    }

    /// A call about `device` that starts no work.
    pub fn plain_on(
        &self,
        function: FunctionId,
        device: c_int,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let call = Call::new(function).on(device as u32);
        self.perform(&call, (CallKind::Plain, 0), real).0
    }

    /// A call on `stream`, which is 0 for a default stream and for the whole device.
    #[inline]
    pub fn on(
        &self,
        function: FunctionId,
        kind: CallKind,
        stream: Handle,
        real: impl FnOnce() -> Status,
    ) -> Status {
        if self.is_clear(function) {
            return self.note_start(real());
        }
        let call = self.call(function, stream);
        self.perform(&call, (kind, stream), real).0
    }

    /// A kernel or a graph.
    #[inline]
    pub fn launch(
        &self,
        function: FunctionId,
        stream: Handle,
        real: impl FnOnce() -> Status,
    ) -> Status {
        self.injector.computing(self.driver.api);
        if self.may_undo() && !self.is_capturing() {
            self.keep_managed(stream);
        }
        self.on(function, CallKind::Queue, stream, real)
    }

    /// `real` must write a stream to `out` when it succeeds.
    pub unsafe fn create_stream(
        &self,
        function: FunctionId,
        out: *mut Handle,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let device = self
            .needs
            .resources
            .then(|| self.driver.helpers.device())
            .flatten();
        let status = self.plain(function, real);
        if let Some(device) = device.filter(|_| status == SUCCESS) {
            // SAFETY: as the caller promises.
            let stream = unsafe { *out };
            self.driver.resources.lock().streams.insert(stream, device);
        }
        status
    }

    pub fn destroy_stream(&self, stream: Handle, real: impl FnOnce() -> Status) -> Status {
        self.driver.resources.lock().streams.remove(&stream);
        self.clean_up(real)
    }
}
