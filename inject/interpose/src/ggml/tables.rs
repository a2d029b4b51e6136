//! The table of one object, whose layout is known, and its entries.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::call::bind;
use super::layout::{Layout, Object};
use super::{Handle, Handler, Hooks, Intercepted, Library};

/// One pointer in an object.
#[derive(Clone, Copy)]
pub struct Slot {
    /// `None` if this layout has no such entry.
    address: Option<*mut usize>,
    library: &'static Library,
}

impl Slot {
    #[inline]
    fn cell(&self) -> Option<&AtomicUsize> {
        // SAFETY: the address is aligned and within a live object. Other threads may be calling
        // through the entry, which is why it is written whole.
        self.address
            .map(|address| unsafe { AtomicUsize::from_ptr(address) })
    }

    /// What it holds, or 0.
    #[inline]
    pub fn get(self) -> usize {
        self.cell().map_or(0, |cell| cell.load(Acquire))
    }

    fn set(self, value: usize) {
        self.cell().inspect(|cell| cell.store(value, Release));
    }

    /// Removes an optional function, so that ggml does without it.
    pub fn clear(self) {
        self.set(0);
    }

    /// Has `handler` take the calls of the function here, if there is one.
    pub fn wrap<H: Hooks>(self, handler: Handler) {
        if self.get() != 0 {
            self.fill::<H>(handler);
        }
    }

    /// [`wrap`](Self::wrap), even if there is no function. Says whether it could.
    pub(super) fn fill<H: Hooks>(self, handler: Handler) -> bool {
        let thunk = bind(self.get(), handler, self.library);
        match thunk {
            Some(thunk) => self.set(thunk),
            None => H::cannot_see(format_args!(
                "ggml's back ends have more than 256 different functions to hook, so some calls are not seen"
            )),
        }
        thunk.is_some()
    }

    pub(super) fn address(self) -> usize {
        self.address.unwrap_or_default().addr()
    }
}

/// An object of ggml's, which starts with its table.
#[derive(Clone, Copy)]
pub struct Table {
    /// The object.
    pub handle: Handle,
    /// Its copy of ggml.
    pub library: &'static Library,
    object: Object,
    layout: Layout,
    /// Where the field after the table is.
    end: usize,
}

impl Table {
    /// The table of `handle`, unless its length is not that of a known layout.
    #[inline(always)]
    pub(super) fn of<H: Hooks>(
        library: &'static Library,
        object: Object,
        handle: Handle,
    ) -> Option<Self> {
        let layout = library.layout().filter(|_| !handle.is_null())?;
        let table = Self {
            handle,
            library,
            object,
            layout,
            end: 0,
        };
        let after_table = match object {
            Object::Device => library.registry_of(handle),
            Object::Buffer => library.type_of_buffer(handle),
            Object::Backend => library.device_of_backend(handle),
            // Only their first entries are used, which no layout moves.
            Object::Reg | Object::BufferType => return Some(table),
        };
        let is_end = |&end: &usize| {
            !after_table.is_null() && table.at(Some(end)).get() == after_table.addr()
        };
        let end = layout.ends(object).iter().copied().find(is_end);
        if end.is_none() {
            H::cannot_see(format_args!(
                "a ggml {object:?} table of interface version {} has an unknown layout, so {}",
                layout.version,
                H::WITHOUT_TABLE
            ));
        }
        end.map(|end| Self { end, ..table })
    }

    #[inline]
    fn at(&self, position: Option<usize>) -> Slot {
        Slot {
            address: position.map(|position| self.handle.cast::<usize>().wrapping_add(position)),
            library: self.library,
        }
    }

    /// The entry of this name in `ggml-backend-impl.h`.
    #[inline(always)]
    pub fn entry(&self, name: &str) -> Slot {
        self.at(self.layout.position(self.object, name))
    }

    /// A call, on the object alone, of the function that the entry `name` holds now.
    pub fn call(&self, name: &str) -> Intercepted {
        // SAFETY: callers name only entries that take the object alone, or with optional parameters.
        unsafe { Intercepted::new(self.library, self.entry(name).get(), self.handle) }
    }

    /// Of a back end: the table of its device.
    pub fn device<H: Hooks>(&self) -> Option<Self> {
        Self::of::<H>(
            self.library,
            Object::Device,
            self.library.device_of_backend(self.handle),
        )
    }

    /// Of a back end: exchanges its private state with that of another back end of its device.
    ///
    /// # Safety
    ///
    /// `other` must be such a back end, and no thread may be using either.
    pub unsafe fn swap_context(&self, other: Handle) {
        let context = |handle: Handle| handle.cast::<usize>().wrapping_add(self.end + 1);
        // SAFETY: `context` follows `device` in every layout, and the caller vouches for the rest.
        unsafe { std::ptr::swap(context(self.handle), context(other)) };
    }
}
