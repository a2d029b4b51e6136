//! Records the status trail: what each layer above a fault returned.

use std::cell::Cell;

use super::{Layer, STATE};

/// The calls of the layers that one thread is in.
struct LayerCalls {
    depth: Cell<u32>,
    /// The faults that it has met, and the failures that its layers have returned since the first.
    events: Cell<u64>,
    /// The number of the trail that these calls add to.
    trail: Cell<Option<u64>>,
}

thread_local! {
    static CALLS: LayerCalls = const {
        LayerCalls {
            depth: Cell::new(0),
            events: Cell::new(0),
            trail: Cell::new(None),
        }
    };
}

pub(super) fn fault_fired() {
    CALLS.with(|calls| calls.events.set(calls.events.get() + 1));
}

/// Leaves a layer, even if an exception does it.
struct LayerGuard<'a>(&'a LayerCalls);

impl Drop for LayerGuard<'_> {
    fn drop(&mut self) {
        self.0.depth.set(self.0.depth.get() - 1);
        if self.0.depth.get() == 0 {
            self.0.trail.set(None);
        }
    }
}

/// Runs `call`, a function of `layer`, and records its result if that follows from a fault: it was
/// under way when the fault fired or a layer below it failed, or it fails while the fault lasts.
#[inline]
pub fn traced(layer: Layer, call: impl FnOnce() -> i32) -> i32 {
    let Some(state) = STATE.get() else {
        return call();
    };
    CALLS.with(|calls| {
        calls.depth.set(calls.depth.get() + 1);
        let (_inside, events) = (LayerGuard(calls), calls.events.get());
        let returned = call();
        let fails_after_fault = returned < 0 && state.has_fired() && !state.is_lifted();
        if fails_after_fault || calls.events.get() != events {
            calls.events.set(calls.events.get() + 1);
            let trail = calls.trail.get().unwrap_or_else(|| state.begin_trail());
            calls.trail.set(Some(trail));
            state.note_return(trail, layer, returned);
        }
        returned
    })
}
