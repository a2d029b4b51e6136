//! Makes `hipGetLastError` agree with an error that the library never saw.
//!
//! Before ROCm 7 any later call overwrites the last error, and most calls are not hooked. So the
//! library is made to fail for real, in a harmless way, and its own rules decide how long that
//! stand-in lasts. While it does, the program is given the injected error in its place. A loss is
//! different: it is the last error of every thread, and reading it does not clear it.

use std::cell::Cell;
use std::ffi::c_int;

use crate::gpu::{Gpu, Status};
use crate::interpose::DriverFunction;

#[derive(Clone, Copy)]
struct SubstitutedError {
    injected: Status,
    stand_in: Status,
}

thread_local!(static SUBSTITUTED: Cell<Option<SubstitutedError>> = const { Cell::new(None) });

/// Notes that a call on this thread has ended with `status`.
pub(super) fn note(status: Status, injected: bool) {
    static TOTAL: DriverFunction<unsafe extern "C" fn(&mut usize, c_int) -> Status> =
        DriverFunction::new(c"hipDeviceTotalMem");
    if injected {
        SUBSTITUTED.set(TOTAL.get().map(|total| SubstitutedError {
            injected: status,
            // SAFETY: no device has this number, so the call can only fail.
            stand_in: unsafe { total(&mut 0, -1) },
        }));
    } else if SUBSTITUTED
        .get()
        .is_some_and(|substituted| substituted.stand_in == status)
    {
        SUBSTITUTED.set(None);
    }
}

impl Gpu {
    pub(super) fn peek_at_last_error(&self, real: impl FnOnce() -> Status) -> Status {
        let status = self.query(real);
        let substituted = SUBSTITUTED
            .get()
            .filter(|substituted| substituted.stand_in == status);
        substituted.map_or(status, |substituted| substituted.injected)
    }

    pub(super) fn take_last_error(&self, real: impl FnOnce() -> Status) -> Status {
        let status = self.peek_at_last_error(real);
        SUBSTITUTED.set(None);
        status
    }
}
