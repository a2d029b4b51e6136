//! Takes back the results that a lost device would never have given.
//!
//! The real work is done whatever is injected. Without this, a program that ignores the error of
//! its wait would find the right result in its memory, and pass.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use faultsweep_inject::FunctionId;

use super::resources::Resources;
use super::{CallKind, Gpu, Handle, Rows, Status};

/// The most bytes that are kept at one time.
const MOST: usize = 64 << 20;

/// Memory as it was before work that no wait has yet seen through.
struct SavedMemory {
    /// How many were kept before it.
    number: u64,
    stream: Handle,
    rows: Rows,
    before: Vec<u8>,
}

pub(super) struct UndoLog {
    kept: Vec<SavedMemory>,
    /// How many have ever been kept.
    count: u64,
    /// The count when each event was last recorded.
    events: BTreeMap<Handle, u64>,
    /// Whether a stream has waited for another, so that a wait for one can end the other's work.
    joined: bool,
}

impl UndoLog {
    pub const fn new() -> Self {
        Self {
            kept: Vec::new(),
            count: 0,
            events: BTreeMap::new(),
            joined: false,
        }
    }

    fn wants(&self, rows: Rows) -> bool {
        let used: usize = self.kept.iter().map(|kept| kept.before.len()).sum();
        rows.bytes() <= MOST - used && self.kept.iter().all(|kept| kept.rows != rows)
    }

    /// Keeps `rows`, which work on `stream` is about to change.
    pub fn keep(&mut self, resources: &Resources, stream: Handle, rows: Rows) {
        if self.wants(rows) && rows.are_visible(resources) {
            // SAFETY: the host can read the rows, and they cannot be freed while the resources are locked.
            let before = unsafe { Rows::read(&[rows]) };
            self.kept.push(SavedMemory {
                number: self.count,
                stream,
                rows,
                before,
            });
            self.count += 1;
        }
    }
}

impl Gpu {
    /// Whether a loss could have anything to take back.
    #[inline]
    pub(super) fn may_undo(&self) -> bool {
        self.needs.undo && self.driver.had_visible_memory.load(Relaxed)
    }

    /// Keeps the managed memory, to any of which a kernel on `stream` may write.
    #[cold]
    pub(super) fn keep_managed(&self, stream: Handle) {
        let wanted: Vec<_> = {
            let (resources, undo) = (self.driver.resources.lock(), self.driver.undo.lock());
            let managed = resources.blocks.iter().filter(|(_, block)| block.managed);
            let rows = managed.map(|(&start, block)| Rows::one(start, block.bytes()));
            rows.filter(|&rows| undo.wants(rows)).collect()
        };
        if !wanted.is_empty() {
            // SAFETY: 0 is always valid. Some devices let the host in only while no kernel runs.
            unsafe { self.wait_unless_capturing(0) };
            let (resources, mut undo) = (self.driver.resources.lock(), self.driver.undo.lock());
            for rows in wanted {
                undo.keep(&resources, stream, rows);
            }
        }
    }

    /// Makes `stream` wait for an event.
    pub fn join(
        &self,
        function: FunctionId,
        stream: Handle,
        real: impl FnOnce() -> Status,
    ) -> Status {
        if self.needs.undo {
            self.driver.undo.lock().joined = true;
        }
        self.on(function, CallKind::Plain, stream, real)
    }

    pub fn record_event(
        &self,
        function: FunctionId,
        (event, stream): (Handle, Handle),
        real: impl FnOnce() -> Status,
    ) -> Status {
        if self.may_undo() {
            let mut undo = self.driver.undo.lock();
            let count = undo.count;
            // A graph records it at some later launch.
            match self.is_capturing() {
                true => undo.events.remove(&event),
                false => undo.events.insert(event, count),
            };
        }
        self.on(function, CallKind::Plain, stream, real)
    }

    /// A wait or a poll, which shows nothing of the work that was queued after the event.
    #[inline]
    pub fn await_event(
        &self,
        function: FunctionId,
        kind: CallKind,
        event: Handle,
        real: impl FnOnce() -> Status,
    ) -> Status {
        if self.is_clear(function) {
            return self.note_start(real());
        }
        let settle = || {
            let mut undo = self.driver.undo.lock();
            let count = undo.events.get(&event).copied().unwrap_or(u64::MAX);
            undo.kept.retain(|kept| kept.number >= count);
        };
        self.perform_and(&self.call(function, 0), (kind, 0), real, settle)
            .0
    }

    pub fn destroy_event(&self, event: Handle, real: impl FnOnce() -> Status) -> Status {
        if self.may_undo() {
            self.driver.undo.lock().events.remove(&event);
        }
        self.clean_up(real)
    }

    /// Notes that the program may now rely on the work of `stream`, or on all if that is 0.
    pub(super) fn settle_results(&self, stream: Handle) {
        /// Up to here, a handle names a default stream, which other streams' work can hold up.
        const LAST_DEFAULT: Handle = 2;
        let mut undo = self.driver.undo.lock();
        let alone = stream > LAST_DEFAULT && !undo.joined;
        undo.kept.retain(|kept| alone && kept.stream != stream);
    }

    /// Notes that a block is freed. The next one at its address must not be given its bytes.
    pub(super) fn forget_results(&self, start: Handle, bytes: usize) {
        let outside = |kept: &SavedMemory| !(start..start + bytes).contains(&kept.rows.start);
        self.driver.undo.lock().kept.retain(outside);
    }

    /// Undoes the work that the program has not waited for. It must have ended.
    pub(super) fn take_back_results(&self) {
        let resources = self.driver.resources.lock();
        let kept = std::mem::take(&mut self.driver.undo.lock().kept);
        for kept in kept
            .iter()
            .rev()
            .filter(|own| own.rows.are_visible(&resources))
        {
            // SAFETY: the host can write the rows, and they cannot be freed while the resources are locked.
            unsafe { kept.rows.write(&kept.before) };
        }
    }
}
