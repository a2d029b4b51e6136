//! What a pool holds, as plain data.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt;

use crate::Phase;
use crate::accounts::Account;
use crate::figures::TreeFigures;
use crate::text::{Count, Escaped};

/// A pool's figures at one instant. Byte counts and refusals include the pools below it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The pool's name.
    pub name: String,
    /// Its own limit, or `u64::MAX` if it has none.
    pub limit: u64,
    /// The bytes charged.
    pub used: u64,
    /// The most that `used` has been.
    pub peak: u64,
    /// How many charges and grows were refused, whichever pool refused them.
    pub refusals: u64,
    /// Whether this pool itself is sealed.
    pub sealed: bool,
    /// Its phase.
    pub phase: Phase,
    /// Live bytes by label. They add up to `used`.
    pub labels: BTreeMap<String, u64>,
    /// The pools directly below it, oldest first.
    pub children: Vec<Snapshot>,
}

impl Snapshot {
    pub(crate) fn of(figures: &TreeFigures, level: usize) -> Self {
        let level = &figures.levels[level];
        let children: Vec<_> = level
            .children
            .iter()
            .map(|&c| Self::of(figures, c))
            .collect();
        let own = level.accounts.live();
        let mut labels: BTreeMap<_, _> = own
            .map(|a| (a.label.as_str().to_owned(), a.bytes))
            .collect();
        for (label, bytes) in children.iter().flat_map(|child| &child.labels) {
            *labels.entry(label.clone()).or_default() += bytes;
        }
        Self {
            name: level.config.name.clone(),
            limit: level.limit,
            used: level.used,
            peak: level.peak,
            refusals: level.refusals,
            sealed: level.sealed,
            phase: level.phase,
            labels,
            children,
        }
    }
}

/// The live bytes of one label in one pool.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holding {
    /// The name of the pool that was charged.
    pub pool: String,
    /// The label.
    pub label: String,
    /// The bytes, never 0.
    pub bytes: u64,
    /// How many charges and tallies share them.
    pub charges: u64,
}

/// The order of holdings: largest first.
pub(crate) fn rank(account: &Account) -> impl Ord + use<'_> {
    let label = &account.label;
    (Reverse(account.bytes), label.as_bytes(), &label.pool().name)
}

/// The holdings in and below a level, largest first.
fn holdings(figures: &TreeFigures, level: usize) -> Vec<Holding> {
    let live = Vec::from_iter(figures.live_accounts(level));
    // A slice's sort would add 6 KB to the core library.
    let ranks = BinaryHeap::from_iter(live.iter().map(|&account| rank(account)).zip(0..));
    let holding = |account: &Account| Holding {
        pool: account.label.pool().name.clone(),
        label: account.label.as_str().to_owned(),
        bytes: account.bytes,
        charges: account.charges as u64,
    };
    let sorted = ranks.into_sorted_vec().into_iter();
    sorted.map(|(_, index)| holding(live[index])).collect()
}

/// What a pool and those below it still hold. Its text has a line for each holding.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeakReport {
    /// The name of the pool that was asked.
    pub pool: String,
    /// The bytes of all the holdings.
    pub bytes: u64,
    /// The holdings, largest first.
    pub holdings: Vec<Holding>,
}

impl LeakReport {
    pub(crate) fn of(figures: &TreeFigures, level: usize) -> Self {
        Self {
            pool: figures.levels[level].config.name.clone(),
            bytes: figures.levels[level].used,
            holdings: holdings(figures, level),
        }
    }

    /// Whether every byte was released.
    pub fn is_empty(&self) -> bool {
        self.holdings.is_empty()
    }
}

impl fmt::Display for LeakReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pool = Escaped(&self.pool);
        if self.is_empty() {
            return write!(f, "pool {pool} holds nothing");
        }
        write!(f, "pool {pool} still holds {}", Count(self.bytes, "byte"))?;
        self.holdings.iter().try_for_each(|holding| {
            write!(
                f,
                "\n  {}: {} in {} to {}",
                Escaped(&holding.label),
                Count(holding.bytes, "byte"),
                Count(holding.charges, "charge"),
                Escaped(&holding.pool)
            )
        })
    }
}
