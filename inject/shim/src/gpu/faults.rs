//! CUDA's and HIP's part in the device model: their way to wait, and the calls that a loss reaches.

use super::{Gpu, Handle, Status};
use crate::device::FaultyDevice;

impl Gpu {
    /// The device, for a call on `stream`, which must be live or 0.
    #[inline]
    pub(super) fn device(&self, stream: Handle) -> FaultyDevice<'_, impl Fn()> {
        FaultyDevice {
            faults: &self.driver.faults,
            injector: self.injector,
            stop_work: move || {
                // SAFETY: the stream is the one that the program gave for this call.
                unsafe { self.wait_unless_capturing(stream) };
                self.take_back_results();
            },
        }
    }

    /// The error that every call now gives.
    #[inline]
    pub(super) fn sticky(&self) -> Option<Status> {
        let error = self.driver.faults.sticky(self.injector)?;
        Some(self.invent(error.code))
    }

    /// A call that no rule can name, but that a sticky error reaches.
    #[inline]
    pub fn unless_stuck(&self, real: impl FnOnce() -> Status) -> Status {
        self.sticky().unwrap_or_else(real)
    }

    /// The error of a call that needs no working device, in an API where a loss fails those too.
    #[inline]
    pub(super) fn loss_of_every_call(&self) -> Option<Status> {
        let applies =
            self.driver.helpers.loss_fails_every_call && self.driver.faults.loss().is_some();
        applies.then(|| self.sticky())?
    }

    /// A call that needs no working device.
    #[inline]
    pub fn query(&self, real: impl FnOnce() -> Status) -> Status {
        self.loss_of_every_call().unwrap_or_else(real)
    }

    /// A call that gives something back. That happens even though it reports a sticky error.
    #[inline]
    pub fn clean_up(&self, real: impl FnOnce() -> Status) -> Status {
        let status = real();
        self.sticky().unwrap_or(status)
    }
}
