//! Copies and fills. A copy to the host is where a result can go wrong in silence.

use std::collections::VecDeque;
use std::os::fd::AsRawFd;

use faultsweep_inject::{Action, Call, FunctionId, Place};

use super::{CallKind, Destination, Gpu, Handle, Rows, SUCCESS, Status, Target};

/// The number of sizes whose latest result is kept for a `stale` rule.
const SIZES_KEPT: usize = 8;

/// The latest result of each of a few sizes.
pub(super) struct PreviousResults(VecDeque<Vec<u8>>);

impl PreviousResults {
    pub const fn new() -> Self {
        Self(VecDeque::new())
    }

    /// Swaps `result` for the one of its size that came before it.
    fn exchange(&mut self, result: &[u8]) -> Option<Vec<u8>> {
        let at = self.0.iter().position(|old| old.len() == result.len());
        let previous = at.and_then(|at| self.0.remove(at));
        self.0.truncate(SIZES_KEPT - 1);
        self.0.push_front(result.to_vec());
        previous
    }
}

/// Whether the host can read the byte at `address`. The kernel answers where a load would crash.
fn is_readable(address: Handle) -> bool {
    let _errno = crate::interpose::Errno::save();
    std::io::pipe().is_ok_and(|(_reader, writer)| {
        // SAFETY: `write` checks the address.
        unsafe { libc::write(writer.as_raw_fd(), address as *const _, 1) == 1 }
    })
}

impl Gpu {
    /// A copy or a fill that brings nothing to the host.
    #[inline]
    pub fn transfer(
        &self,
        function: FunctionId,
        bytes: usize,
        (kind, stream): (CallKind, Handle),
        real: impl FnOnce() -> Status,
    ) -> Status {
        if self.is_clear(function) {
            return self.note_start(real());
        }
        // Nothing reaches the device, so nothing can go wrong there.
        if bytes == 0 {
            return self.unless_stuck(real);
        }
        let call = self.call(function, stream).sized(bytes as u64);
        self.perform(&call, (kind, stream), real).0
    }

    /// `real` must fill the target's rows, which are the host's memory if it says so.
    #[inline]
    pub unsafe fn copy(
        &self,
        functions: [FunctionId; 2],
        target: Target,
        how: (CallKind, Handle),
        real: impl FnOnce() -> Status,
    ) -> Status {
        // SAFETY: as the caller promises.
        unsafe { self.copy_many(functions, [target], how, real) }
    }

    /// [`copy`](Self::copy), for a batch. It counts as a copy to the host if any of them is one.
    #[inline]
    pub unsafe fn copy_many(
        &self,
        [elsewhere, to_host]: [FunctionId; 2],
        targets: impl IntoIterator<Item = Target>,
        how: (CallKind, Handle),
        real: impl FnOnce() -> Status,
    ) -> Status {
        if self.is_clear(elsewhere) && !self.injector.watches(to_host) {
            return self.note_start(real());
        }
        let (mut bytes, mut results) = (0_usize, Vec::new());
        for (rows, destination) in targets {
            bytes = bytes.saturating_add(rows.bytes());
            if rows.bytes() > 0 && self.is_on_host(rows.start, destination) {
                results.push(rows);
            }
        }
        if results.is_empty() {
            return self.transfer(elsewhere, bytes, how, real);
        }
        let call = self.call(to_host, how.1).sized(bytes as u64);
        // SAFETY: as the caller promises, or as the look-ups have shown.
        unsafe { self.follow_results(&call, &results, how, real) }
    }

    /// `real` must fill `rows`, which are the host's memory.
    #[inline]
    pub unsafe fn copy_to_host(
        &self,
        function: FunctionId,
        rows: Rows,
        how: (CallKind, Handle),
        real: impl FnOnce() -> Status,
    ) -> Status {
        // SAFETY: as the caller promises.
        unsafe { self.copy([function; 2], (rows, Destination::Host), how, real) }
    }

    fn is_on_host(&self, address: Handle, destination: Destination) -> bool {
        match destination {
            Destination::Host => true,
            Destination::Device => false,
            Destination::Unified => {
                let place = self.driver.resources.lock().place_at(address);
                place.map_or_else(|| is_readable(address), |place| place == Place::Host)
            }
        }
    }

    unsafe fn follow_results(
        &self,
        call: &Call,
        results: &[Rows],
        (mut kind, stream): (CallKind, Handle),
        real: impl FnOnce() -> Status,
    ) -> Status {
        let queued = kind == CallKind::Queue;
        // A captured copy does not happen now, and may not be waited for.
        let captured = queued && self.is_capturing();
        if queued && !captured {
            let resources = self.driver.resources.lock();
            if !results.iter().any(|rows| rows.are_visible(&resources)) {
                // The driver waits for a copy to pageable memory, whatever its name.
                kind = CallKind::Wait;
            } else if self.needs.undo {
                let mut undo = self.driver.undo.lock();
                results
                    .iter()
                    .for_each(|&rows| undo.keep(&resources, stream, rows));
            }
        }
        let (status, decision) = self.perform(call, (kind, stream), real);
        let Some(decision) = decision.filter(|_| status == SUCCESS && !captured) else {
            return status;
        };
        if !self.needs.previous && !matches!(decision.action, Action::Corrupt(_)) {
            return status;
        }
        // SAFETY: the copies to these rows have succeeded, and have ended by the end of the wait.
        // The program has yet to get them back.
        unsafe {
            // A device that can reach pageable memory may not have waited for that either.
            if queued {
                match self.driver.helpers.wait(stream) {
                    SUCCESS => {}
                    status => return status,
                }
            }
            let mut result = Rows::read(results);
            let exchange = || self.driver.previous.lock().exchange(&result);
            let previous = self.needs.previous.then(exchange).flatten();
            if let Action::Corrupt(kind) = decision.action
                && kind.apply(
                    &mut result,
                    &previous.unwrap_or_default(),
                    decision.firing.seed,
                )
            {
                let mut rest = &result[..];
                for rows in results {
                    let own;
                    (own, rest) = rest.split_at(rows.bytes());
                    rows.write(own);
                }
                self.injector.delivered(decision.firing);
            }
        }
        status
    }
}
