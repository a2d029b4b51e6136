//! The figures of a tree of pools. All of this runs under the tree's lock.

use std::iter::successors;
use std::sync::Arc;

use slab::Slab;

use crate::Phase;
use crate::accounts::{Account, Accounts};

/// The limit of a pool that has none.
pub(crate) const NO_LIMIT: u64 = u64::MAX;

/// What never changes about a pool, and so can be read without the lock.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct PoolConfig {
    pub(crate) name: String,
    /// The names from the root down to this pool, as they stand in a variable's name.
    pub(crate) stem: String,
    pub(crate) limit: u64,
    pub(crate) variable: Option<String>,
    pub(crate) policy: bool,
}

/// One pool's figures. `used`, `peak` and `refusals` include the pools below it.
pub(crate) struct PoolFigures {
    pub(crate) config: Arc<PoolConfig>,
    pub(crate) parent: Option<usize>,
    pub(crate) children: Vec<usize>,
    /// The next of its parent's children, so that a walk of the tree needs no stack.
    next_sibling: Option<usize>,
    pub(crate) accounts: Accounts,
    /// A copy of the configured limit, which saves a charge one pointer at each level.
    pub(crate) limit: u64,
    pub(crate) used: u64,
    pub(crate) peak: u64,
    pub(crate) refusals: u64,
    pub(crate) sealed: bool,
    pub(crate) phase: Phase,
    /// The handles, charges and children that refer to this level.
    holders: usize,
}

impl PoolFigures {
    /// Cannot underflow, since `used` only grows by what fits.
    #[inline]
    pub(crate) fn room(&self) -> u64 {
        self.limit - self.used
    }
}

#[derive(Default)]
pub(crate) struct TreeFigures {
    pub(crate) levels: Slab<PoolFigures>,
}

impl TreeFigures {
    /// Adds a level that nothing holds yet.
    pub(crate) fn insert(&mut self, config: PoolConfig, parent: Option<usize>) -> usize {
        let phase = parent.map_or(Phase::Load, |parent| self.levels[parent].phase);
        let config = Arc::new(config);
        let level = self.levels.insert(PoolFigures {
            limit: config.limit,
            accounts: Accounts::new(&config),
            config,
            parent,
            children: Vec::new(),
            next_sibling: None,
            used: 0,
            peak: 0,
            refusals: 0,
            sealed: false,
            phase,
            holders: 0,
        });
        if let Some(parent) = parent {
            if let Some(&elder) = self.levels[parent].children.last() {
                self.levels[elder].next_sibling = Some(level);
            }
            self.levels[parent].children.push(level);
            self.hold(parent);
        }
        level
    }

    #[inline]
    pub(crate) fn hold(&mut self, level: usize) {
        self.levels[level].holders += 1;
    }

    /// Says whether that was the level's last holder.
    #[inline]
    pub(crate) fn let_go(&mut self, level: usize) -> bool {
        let holders = &mut self.levels[level].holders;
        *holders -= 1;
        *holders == 0
    }

    /// Removes a level that nothing holds, and those that only it held. Says whether none is left.
    pub(crate) fn remove(&mut self, mut level: usize) -> bool {
        while let PoolFigures {
            parent: Some(parent),
            next_sibling,
            ..
        } = self.levels.remove(level)
        {
            let children = &mut self.levels[parent].children;
            let elder = children.iter().copied().take_while(|&c| c != level).last();
            children.retain(|&child| child != level);
            if let Some(elder) = elder {
                self.levels[elder].next_sibling = next_sibling;
            }
            if !self.let_go(parent) {
                return false;
            }
            level = parent;
        }
        *self = Self::default();
        true
    }

    /// A level and those above it, nearest first.
    #[inline]
    pub(crate) fn path(&self, level: usize) -> impl Iterator<Item = (usize, &PoolFigures)> {
        let entry = |level| (level, &self.levels[level]);
        successors(Some(entry(level)), move |(_, level)| {
            level.parent.map(entry)
        })
    }

    /// The level after `level`, in a walk of `top` and all the levels below it.
    pub(crate) fn next_below(&self, top: usize, level: usize) -> Option<usize> {
        let first_child = self.levels[level].children.first().copied();
        first_child.or_else(|| {
            let mut upwards = self.path(level).take_while(|&(level, _)| level != top);
            upwards.find_map(|(_, level)| level.next_sibling)
        })
    }

    /// The accounts that hold bytes, in `top` and below it.
    pub(crate) fn live_accounts(&self, top: usize) -> impl Iterator<Item = &Account> {
        successors(Some(top), move |&level| self.next_below(top, level))
            .flat_map(|level| self.levels[level].accounts.live())
    }

    #[inline]
    pub(crate) fn update_path(&mut self, level: usize, update: impl Fn(&mut PoolFigures)) {
        let mut next = Some(level);
        while let Some(level) = next {
            let level = &mut self.levels[level];
            update(level);
            next = level.parent;
        }
    }

    /// Adds the bytes at every level, or at none.
    #[inline]
    #[must_use]
    pub(crate) fn add(&mut self, level: usize, bytes: u64) -> bool {
        let open = |(_, level): (_, &PoolFigures)| !level.sealed && bytes <= level.room();
        let fits = bytes == 0 || self.path(level).all(open);
        if fits {
            self.update_path(level, |level| {
                level.used += bytes;
                level.peak = level.peak.max(level.used);
            });
        }
        fits
    }

    /// Adds a charge's bytes and its hold, and gives its account, unless they do not fit.
    #[inline]
    pub(crate) fn open(&mut self, level: usize, bytes: u64, label: &str) -> Option<usize> {
        let own = &self.levels[level];
        let (parent, fits) = (own.parent, !own.sealed && bytes <= own.room());
        if !(fits || bytes == 0) || parent.is_some_and(|parent| !self.add(parent, bytes)) {
            return None;
        }
        let level = &mut self.levels[level];
        level.used += bytes;
        level.peak = level.peak.max(level.used);
        level.holders += 1;
        let account = level.accounts.open(label);
        let entry = &mut level.accounts[account];
        entry.bytes += bytes;
        entry.charges += 1;
        Some(account)
    }

    /// Takes out a charge's bytes and its hold. Says whether that was the level's last holder.
    #[inline]
    pub(crate) fn close(&mut self, level: usize, account: usize, bytes: u64) -> bool {
        let level = &mut self.levels[level];
        level.used -= bytes;
        level.holders -= 1;
        let entry = &mut level.accounts[account];
        entry.bytes -= bytes;
        entry.charges -= 1;
        let unheld = level.holders == 0;
        if let Some(parent) = level.parent {
            self.update_path(parent, |level| level.used -= bytes);
        }
        unheld
    }
}
