//! Memory queries, which must agree with a limit.

use super::{Hooks, Intercepted, enter, stands_aside};

/// A device's limit, and how much of it is left.
#[derive(Clone, Copy, Debug)]
pub struct MemoryBudget {
    /// In bytes.
    pub limit: u64,
    /// In bytes.
    pub available: u64,
}

impl MemoryBudget {
    /// Both pointers must be to sizes that a back end has just written.
    unsafe fn show(self, free: *mut usize, total: *mut usize) {
        // SAFETY: the caller's promise is the same.
        unsafe {
            *total = (*total as u64).min(self.limit) as usize;
            *free = (*free as u64).min(self.available) as usize;
        }
    }
}

/// `ggml_backend_dev_memory(device, free, total)`, and the table's `get_memory`.
pub fn get_memory<H: Hooks>(call: &Intercepted) -> usize {
    call.forward();
    let inside = enter::<H>().filter(|_| !stands_aside::<H>(call.library));
    let device = inside
        .as_ref()
        .and_then(|_| call.library.identify(call.handle(0)));
    if let Some(memory_budget) = device.and_then(H::memory_budget) {
        // SAFETY: the real function has just written both.
        unsafe { memory_budget.show(call.handle(1).cast(), call.handle(2).cast()) };
    }
    0
}

/// `ggml_backend_dev_get_props(device, properties)`, and the table's `get_props`.
pub fn get_properties<H: Hooks>(call: &Intercepted) -> usize {
    let (library, handle) = (call.library, call.handle(0));
    let device = (H::sees_calls() && !stands_aside::<H>(library))
        .then(|| library.identify(handle))
        .flatten();
    let inside = device.and_then(|_| enter::<H>());
    call.forward();
    let Some(memory_budget) = inside.as_ref().and(device).and_then(H::memory_budget) else {
        return 0;
    };
    // Forks add fields to the structure. The right place is the one that holds the device's total.
    let field = |position: usize| call.handle(1).cast::<usize>().wrapping_add(position);
    let real_total = library.total_memory(handle);
    // SAFETY: every version of the structure has more than five pointers' worth of fields.
    let holds_total =
        |&[_, total]: &[usize; 2]| real_total.is_none_or(|real| real == unsafe { *field(total) });
    let layout = library.layout().unwrap_or(library.layout_at(0));
    if let Some([free, total]) = layout.memory_properties().into_iter().find(holds_total) {
        // SAFETY: the real function has just written both.
        unsafe { memory_budget.show(field(free), field(total)) };
    }
    0
}
