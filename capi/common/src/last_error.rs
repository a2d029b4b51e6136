//! The text of each thread's last error, kept so that writing it needs no memory.
//!
//! A thread takes a slot in static memory, under its id from the kernel. Nothing runs when the thread
//! ends: a slot is free again once the kernel no longer knows its owner.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::cell::UnsafeCell;
use std::ffi::{CStr, c_char};
use std::fmt::{self, Display, Write};
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicI32, AtomicPtr};

/// A longer text goes on the heap, or loses its middle if there is no memory.
const SHORT: usize = 2032;
/// What such a text keeps of its end, where the token is.
const KEPT_END: usize = 128;
const ELLIPSIS: &str = "…";

/// All zeros is a slot that has never been used.
struct Slot {
    owner: AtomicI32,
    text: UnsafeCell<Text>,
}

struct Text {
    /// Null, or a block from `malloc` that holds the text in place of `short`.
    long: *mut u8,
    short: [u8; SHORT],
}

/// Only the pages in use take memory.
struct Chunk {
    slots: [Slot; 1024],
    next: AtomicPtr<Chunk>,
}

// SAFETY: only a slot's owner touches its text.
unsafe impl Sync for Chunk {}

// SAFETY: zeros are valid for every field.
static FIRST: Chunk = unsafe { std::mem::zeroed() };

/// The last token of any thread that found no slot and no memory for more.
static UNPLACED: AtomicPtr<c_char> = AtomicPtr::new(c"".as_ptr().cast_mut());

impl Chunk {
    fn next(&self) -> Option<&'static Self> {
        // SAFETY: the pointer is null, or to a chunk that is never freed.
        unsafe { self.next.load(Acquire).as_ref() }
    }

    fn next_or_new(&self) -> Option<&'static Self> {
        self.next().or_else(|| {
            let layout = Layout::new::<Self>();
            // SAFETY: the layout is not empty. A chunk that lost the race was never shared.
            unsafe {
                let fresh = Some(alloc_zeroed(layout)).filter(|fresh| !fresh.is_null())?;
                let linked =
                    self.next
                        .compare_exchange(std::ptr::null_mut(), fresh.cast(), AcqRel, Acquire);
                linked.inspect_err(|_| dealloc(fresh, layout)).ok();
            }
            self.next()
        })
    }
}

fn thread_id() -> i32 {
    // SAFETY: no precondition.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

fn has_ended(thread: i32) -> bool {
    // SAFETY: signal 0 is not sent, and `errno` is this thread's.
    unsafe {
        let errno = *libc::__errno_location();
        let failed = libc::syscall(libc::SYS_tgkill, std::process::id(), thread, 0) != 0;
        std::mem::replace(&mut *libc::__errno_location(), errno) == libc::ESRCH && failed
    }
}

fn slot_of(thread: i32) -> Option<&'static Slot> {
    let slots =
        std::iter::successors(Some(&FIRST), |chunk| chunk.next()).flat_map(|chunk| &chunk.slots);
    // Slots are taken in order.
    let mut used = slots.take_while(|slot| slot.owner.load(Relaxed) != 0);
    used.find(|slot| slot.owner.load(Relaxed) == thread)
}

fn take_slot(thread: i32) -> Option<&'static Slot> {
    let take = |slot: &&Slot| {
        let owner = slot.owner.load(Acquire);
        (owner == 0 || has_ended(owner))
            && slot
                .owner
                .compare_exchange(owner, thread, AcqRel, Acquire)
                .is_ok()
    };
    let mut chunk = &FIRST;
    loop {
        if let Some(slot) = chunk.slots.iter().find(take) {
            return Some(slot);
        }
        chunk = chunk.next_or_new()?;
    }
}

/// Writes as much of a text as fits, with an ellipsis for the characters that start in `left_out`.
struct Writer<'a> {
    room: &'a mut [u8],
    written: usize,
    /// The bytes of the whole text so far.
    seen: usize,
    left_out: Range<usize>,
    has_cut: bool,
}

impl Writer<'_> {
    fn put(&mut self, text: &str) {
        if let Some(room) = self.room.get_mut(self.written..self.written + text.len()) {
            room.copy_from_slice(text.as_bytes());
            self.written += text.len();
        }
    }
}

impl Write for Writer<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.split_inclusive(|_| true) {
            let character = if character == "\0" { r"\0" } else { character };
            if !self.left_out.contains(&self.seen) {
                self.put(character);
            } else if !std::mem::replace(&mut self.has_cut, true) {
                self.put(ELLIPSIS);
            }
            self.seen += character.len();
        }
        Ok(())
    }
}

/// Writes `text` and a NUL to `room`, and gives the length that the whole text has.
fn write_to(room: &mut [u8], text: &dyn Display, left_out: Range<usize>) -> usize {
    let last = room.len() - 1;
    let mut writer = Writer {
        room: &mut room[..last],
        written: 0,
        seen: 0,
        left_out,
        has_cut: false,
    };
    // A `Display` that fails leaves what it wrote.
    let _ = write!(writer, "{text}");
    let (written, length) = (writer.written, writer.seen);
    room[written] = 0;
    length
}

/// Sets this thread's text. `token` stands for it if not even a slot can be had.
pub(crate) fn set(text: &dyn Display, token: &'static CStr) {
    let thread = thread_id();
    let Some(slot) = slot_of(thread).or_else(|| take_slot(thread)) else {
        return UNPLACED.store(token.as_ptr().cast_mut(), Relaxed);
    };
    // SAFETY: this thread owns the slot. `long` is null or ours to free, and a new block has room for
    // the text and its NUL.
    unsafe {
        let Text { long, short } = &mut *slot.text.get();
        libc::free(std::mem::take(long).cast());
        let length = write_to(short, text, 0..0);
        if length < SHORT {
            return;
        }
        *long = libc::calloc(length + 1, 1).cast();
        match long.is_null() {
            true => write_to(short, text, SHORT - 2 * KEPT_END..length - KEPT_END),
            false => write_to(
                std::slice::from_raw_parts_mut(*long, length + 1),
                text,
                0..0,
            ),
        };
    }
}

/// This thread's text, which lasts until its next [`set`].
pub(crate) fn get() -> *const c_char {
    slot_of(thread_id()).map_or(UNPLACED.load(Relaxed), |slot| {
        // SAFETY: this thread owns the slot.
        let Text { long, short } = unsafe { &*slot.text.get() };
        if long.is_null() {
            short.as_ptr().cast()
        } else {
            long.cast_const().cast()
        }
    })
}
