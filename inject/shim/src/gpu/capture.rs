//! Stream capture. A wait during a capture fails and invalidates it, so the hooks make none then.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use faultsweep_interpose::fork::Mutex;

use super::{Gpu, Handle, SUCCESS, Status};

pub(super) struct Captures {
    open: AtomicUsize,
    /// Held while the hooks wait for the whole device, so that no capture begins meanwhile.
    waiting: Mutex<()>,
}

impl Captures {
    pub const fn new() -> Self {
        Self {
            open: AtomicUsize::new(0),
            waiting: Mutex::new(()),
        }
    }
}

impl Gpu {
    pub(super) fn is_capturing(&self) -> bool {
        self.driver.captures.open.load(SeqCst) > 0
    }

    /// Waits for `stream` and for the current device, unless a capture is open.
    /// The stream must be live, or 0.
    pub(super) unsafe fn wait_unless_capturing(&self, stream: Handle) {
        let _waiting = self.driver.captures.waiting.lock();
        if !self.is_capturing() {
            // SAFETY: as the caller promises, and 0 is always valid.
            unsafe {
                if stream != 0 {
                    self.driver.helpers.wait(stream);
                }
                self.driver.helpers.wait(0);
            }
        }
    }

    pub fn begin_capture(&self, real: impl FnOnce() -> Status) -> Status {
        let captures = &self.driver.captures;
        self.unless_stuck(|| {
            // A loss during the capture cannot wait for the earlier work, so that work ends now.
            if self.needs.undo {
                // SAFETY: 0 is always valid.
                unsafe { self.wait_unless_capturing(0) };
            }
            // Counted before it begins, since another thread may be about to wait.
            let waiting = captures.waiting.lock();
            captures.open.fetch_add(1, SeqCst);
            drop(waiting);
            let status = real();
            if status != SUCCESS {
                captures.open.fetch_sub(1, SeqCst);
            }
            status
        })
    }

    pub fn end_capture(&self, real: impl FnOnce() -> Status) -> Status {
        /// The stream was not capturing, or its capture began in another stream or another thread.
        const NONE_ENDED: [Status; 3] = [401, 903, 908];
        self.clean_up(|| {
            let status = real();
            if !NONE_ENDED.contains(&status) {
                let one_less = |open: usize| open.checked_sub(1);
                let _ = self
                    .driver
                    .captures
                    .open
                    .fetch_update(SeqCst, SeqCst, one_less);
            }
            status
        })
    }
}
