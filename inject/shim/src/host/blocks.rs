//! The blocks and the mappings that are charged to the ledger, by address.
//!
//! Each is in a list that only grows, and whose places are used again. Nothing here waits.

use std::cell::UnsafeCell;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use faultsweep_inject::Held;

use crate::interpose::Errno;

const LISTS: usize = 4096;
/// The `start` of a place that is empty, and of one that a thread has claimed. No block begins at either.
const EMPTY: usize = 0;
const CLAIMED: usize = 1;

static BLOCKS: [List; LISTS] = [const { List(AtomicPtr::new(null_mut())) }; _];
/// How many blocks each of those lists has. Most calls of `free` read nothing else.
static COUNTS: [AtomicU32; LISTS] = [const { AtomicU32::new(0) }; _];
/// Any part of a mapping can be unmapped, so these are searched by range.
static MAPPINGS: List = List(AtomicPtr::new(null_mut()));

struct List(AtomicPtr<Place>);

struct Place {
    start: AtomicUsize,
    end: AtomicUsize,
    /// Only the thread that has claimed the place may touch this.
    held: UnsafeCell<Option<Held>>,
    next: AtomicPtr<Place>,
}

impl Place {
    fn claim(&self, start: usize) -> bool {
        self.start.load(Relaxed) == start
            && self
                .start
                .compare_exchange(start, CLAIMED, Acquire, Relaxed)
                .is_ok()
    }

    /// If it holds the block at `start`, gives `change` that, and then holds what `change` leaves, at the
    /// address that it returns.
    fn change(&self, start: usize, change: impl FnOnce(&mut Option<Held>) -> usize) -> bool {
        let is_claimed = self.claim(start);
        if is_claimed {
            // SAFETY: this thread has claimed the place.
            let held = unsafe { &mut *self.held.get() };
            let start = change(held);
            self.start
                .store(if held.is_some() { start } else { EMPTY }, Release);
        }
        is_claimed
    }
}

impl List {
    fn places(&self) -> impl Iterator<Item = &Place> {
        // SAFETY: a place is whole before it is linked, and is never freed.
        let follow = |link: &AtomicPtr<Place>| unsafe { link.load(Acquire).as_ref() };
        std::iter::successors(follow(&self.0), move |place| follow(&place.next))
    }

    fn insert(&self, start: usize, held: Held) {
        let (end, mut new) = (start + held.bytes() as usize, Some(held));
        let mut fill = |place: &Place| {
            place.change(EMPTY, |held| {
                place.end.store(end, Relaxed);
                *held = new.take();
                start
            })
        };
        while !self.places().any(&mut fill) {
            let place: &Place = Box::leak(Box::new(Place {
                start: AtomicUsize::new(EMPTY),
                end: AtomicUsize::new(0),
                held: UnsafeCell::new(None),
                next: AtomicPtr::default(),
            }));
            let _ = self.0.fetch_update(Release, Relaxed, |first| {
                place.next.store(first, Relaxed);
                Some(std::ptr::from_ref(place).cast_mut())
            });
        }
    }

    fn remove(&self, start: usize) -> Option<Held> {
        let mut removed = None;
        let mut take = |place: &Place| {
            place.change(start, |held| {
                removed = held.take();
                EMPTY
            })
        };
        let _ = start > CLAIMED && self.places().any(&mut take);
        removed
    }
}

#[inline(always)]
fn list_of(address: usize) -> usize {
    address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - LISTS.ilog2())
}

/// If this is false, the block at `address` is not charged.
#[inline(always)]
pub(super) fn may_hold(address: usize) -> bool {
    COUNTS[list_of(address)].load(Relaxed) != 0
}

pub(super) fn insert(address: usize, held: Held) {
    // An earlier block at this address was freed by a function that has no hook.
    release(address);
    COUNTS[list_of(address)].fetch_add(1, Relaxed);
    BLOCKS[list_of(address)].insert(address, held);
}

pub(super) fn remove(address: usize) -> Option<Held> {
    let held = BLOCKS[list_of(address)].remove(address)?;
    COUNTS[list_of(address)].fetch_sub(1, Relaxed);
    Some(held)
}

/// Releases the charge of the block at `address`, if it has one.
#[inline]
pub(super) fn release(address: usize) {
    if let Some(held) = may_hold(address).then(|| remove(address)).flatten() {
        let _errno = Errno::save();
        drop(held);
    }
}

pub(super) fn insert_mapping(start: usize, held: Held) {
    MAPPINGS.insert(start, held);
}

pub(super) fn remove_mapping(start: usize) -> Option<Held> {
    MAPPINGS.remove(start)
}

/// Releases the charges of all that is mapped in these `length` bytes.
pub(super) fn unmap(from: usize, length: usize) {
    const SMALLEST_PAGE: usize = 4096;
    let (_errno, to) = (
        Errno::save(),
        from.saturating_add(length)
            .saturating_add(SMALLEST_PAGE - 1)
            & !(SMALLEST_PAGE - 1),
    );
    for place in MAPPINGS.places() {
        let (start, end) = (place.start.load(Acquire), place.end.load(Relaxed));
        if start <= CLAIMED || end <= from || to <= start {
            continue;
        }
        place.change(start, |held| {
            let unmapped = (end.min(to) - start.max(from)) as u64;
            held.take_if(|held| held.bytes() <= unmapped);
            held.iter_mut().for_each(|held| held.shrink(unmapped));
            // A hole in the middle leaves both ends where they are.
            place.end.store(if to >= end { from } else { end }, Relaxed);
            if from <= start { to } else { start }
        });
    }
}

/// Gives `visit` each block and mapping, with its address.
pub(super) fn each(mut visit: impl FnMut(usize, &mut Held)) {
    for place in BLOCKS.iter().chain([&MAPPINGS]).flat_map(List::places) {
        let start = place.start.load(Relaxed);
        if start > CLAIMED {
            place.change(start, |held| {
                held.iter_mut().for_each(|held| visit(start, held));
                start
            });
        }
    }
}

/// In a new fork, forgets what the parent was charged for.
pub(super) fn forget_all() {
    for (list, count) in BLOCKS
        .iter()
        .zip(&COUNTS)
        .filter(|(list, _)| !list.0.load(Relaxed).is_null())
    {
        list.0.store(null_mut(), Relaxed);
        count.store(0, Relaxed);
    }
    MAPPINGS.0.store(null_mut(), Relaxed);
}
