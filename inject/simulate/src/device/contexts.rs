//! Contexts, and each thread's stack of current ones.

use std::cell::{Cell, RefCell};

use super::{Machine, new_handle};
use crate::abi::Handle;
use crate::errors::{INVALID_CONTEXT, Result};

#[derive(Clone, Copy)]
pub struct Context {
    pub handle: Handle,
    pub device: usize,
}

thread_local! {
    // It has no destructor, so a program's own destructors can still free their memory.
    static CURRENT: Cell<Handle> = const { Cell::new(0) };
    static BELOW: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
}

/// 0 if the thread has none.
pub fn current_context() -> Handle {
    CURRENT.get()
}

pub fn set_context(context: Handle) {
    CURRENT.set(context);
}

pub fn push_context(context: Handle) {
    let below = CURRENT.replace(context);
    let _ = BELOW.try_with(|stack| stack.borrow_mut().push(below));
}

pub fn pop_context() -> Result<Handle> {
    let below = BELOW.try_with(|stack| stack.borrow_mut().pop());
    let popped = CURRENT.replace(below.ok().flatten().unwrap_or(0));
    if popped == 0 {
        Err(INVALID_CONTEXT)
    } else {
        Ok(popped)
    }
}

impl Machine {
    pub fn context(&self, handle: Handle) -> Result<Context> {
        self.contexts.get(&handle).copied().ok_or(INVALID_CONTEXT)
    }

    pub fn create_context(&mut self, device: usize) -> Handle {
        let handle = new_handle();
        self.contexts.insert(handle, Context { handle, device });
        push_context(handle);
        handle
    }

    pub fn destroy_context(&mut self, handle: Handle) -> Result {
        self.contexts.remove(&handle).ok_or(INVALID_CONTEXT)?;
        self.empty_context(handle);
        if current_context() == handle {
            pop_context()?;
        }
        Ok(())
    }

    pub fn retain_primary(&mut self, device: usize) -> Handle {
        let (handle, references) = self.primaries[device];
        self.primaries[device].1 = references + 1;
        self.contexts.insert(handle, Context { handle, device });
        handle
    }

    pub fn release_primary(&mut self, device: usize) -> Result {
        let references = &mut self.primaries[device].1;
        *references = references.checked_sub(1).ok_or(INVALID_CONTEXT)?;
        if *references == 0 {
            self.reset_primary(device);
        }
        Ok(())
    }

    pub fn reset_primary(&mut self, device: usize) {
        self.empty_context(self.primaries[device].0);
    }

    pub fn is_primary_active(&self, device: usize) -> bool {
        self.primaries[device].1 > 0
    }

    fn empty_context(&mut self, handle: Handle) {
        self.drain();
        self.memory.free_all_of(handle);
    }
}
