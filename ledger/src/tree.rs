//! The one lock that a root pool shares with every pool below it.
//!
//! A charge must keep its tree alive. An `Arc` would add two atomic operations to the two that
//! the lock costs for a charge and its release, so trees are `'static` instead, and their holders
//! are counted under the lock. A tree that loses its last holder is emptied and used again.

use crate::book::Book;
use crate::sync::{Mutex, MutexGuard};

/// Aligned so that two trees never share a cache line.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Tree(Mutex<Book>);

// No caller's code runs under the lock, so its panic cannot leave the figures half changed.
impl std::panic::RefUnwindSafe for Tree {}

/// The emptied trees. There is room for every tree, so that a release never allocates.
struct Spare {
    trees: Vec<&'static Tree>,
    made: usize,
}

const NO_SPARE: Spare = Spare {
    trees: Vec::new(),
    made: 0,
};

#[cfg(not(all(loom, test)))]
static SPARE: Mutex<Spare> = Mutex::new(NO_SPARE);

#[cfg(all(loom, test))]
loom::lazy_static! {
    static ref SPARE: Mutex<Spare> = Mutex::new(NO_SPARE);
}

impl Tree {
    pub(crate) fn empty() -> &'static Self {
        let spare = &mut *SPARE.lock();
        spare.trees.pop().unwrap_or_else(|| {
            spare.made += 1;
            spare.trees.reserve(spare.made);
            Box::leak(Box::default())
        })
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, Book> {
        self.0.lock()
    }

    /// Unlocks, after removing the level if nothing holds it any more.
    #[inline]
    pub(crate) fn unlock(&'static self, book: MutexGuard<'_, Book>, level: usize, unheld: bool) {
        if unheld {
            self.retire(book, level);
        }
    }

    #[cold]
    fn retire(&'static self, mut book: MutexGuard<'_, Book>, level: usize) {
        let emptied = book.remove(level);
        drop(book);
        if emptied {
            SPARE.lock().trees.push(self);
        }
    }
}
