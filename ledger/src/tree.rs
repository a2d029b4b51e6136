//! The one lock that a root pool shares with every pool below it.
//!
//! A charge must keep its tree alive. An `Arc` would add two atomic operations to the two that
//! the lock costs for a charge and its release, so trees are `'static` instead, and their holders
//! are counted under the lock. A tree that loses its last holder is emptied and used again.

use crate::figures::TreeFigures;
use crate::sync::{Mutex, MutexGuard};

/// Aligned so that two trees never share a cache line.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Tree(Mutex<TreeFigures>);

// No caller's code runs under the lock, so its panic cannot leave the figures half changed.
impl std::panic::RefUnwindSafe for Tree {}

/// The emptied trees. There is room for every tree, so that a release never allocates.
struct FreeTrees {
    trees: Vec<&'static Tree>,
    made: usize,
}

const NO_FREE_TREES: FreeTrees = FreeTrees {
    trees: Vec::new(),
    made: 0,
};

#[cfg(not(all(loom, test)))]
static FREE_TREES: Mutex<FreeTrees> = Mutex::new(NO_FREE_TREES);

#[cfg(all(loom, test))]
loom::lazy_static! {
    static ref FREE_TREES: Mutex<FreeTrees> = Mutex::new(NO_FREE_TREES);
}

impl Tree {
    pub(crate) fn empty() -> &'static Self {
        let free = &mut *FREE_TREES.lock();
        free.trees.pop().unwrap_or_else(|| {
            free.made += 1;
            free.trees.reserve(free.made);
            Box::leak(Box::default())
        })
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, TreeFigures> {
        self.0.lock()
    }

    /// Unlocks, after removing the level if nothing holds it any more.
    #[inline]
    pub(crate) fn unlock(
        &'static self,
        figures: MutexGuard<'_, TreeFigures>,
        level: usize,
        unheld: bool,
    ) {
        if unheld {
            self.retire(figures, level);
        }
    }

    #[cold]
    fn retire(&'static self, mut figures: MutexGuard<'_, TreeFigures>, level: usize) {
        let emptied = figures.remove(level);
        drop(figures);
        if emptied {
            FREE_TREES.lock().trees.push(self);
        }
    }
}
