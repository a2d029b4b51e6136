//! Bytes that are released when their owner is dropped.

use std::fmt;
use std::panic::Location;

use crate::hook::{self, Request};
use crate::label::Label;
use crate::tree::Tree;
use crate::{Pool, Refusal, events};

/// Bytes held in a pool, and released exactly once, on drop.
///
/// ```
/// # use faultsweep_ledger::Pool;
/// let pool = Pool::new("hrx", 100);
/// let mut arena = pool.charge(60, "arena")?;
/// arena.grow(40)?;
/// assert!(arena.grow(1).is_err());
/// arena.shrink(10)?;
///
/// let part = arena.split(30)?;
/// drop(arena);
/// assert_eq!((part.bytes(), pool.used()), (30, 30));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "a charge is released as soon as it is dropped"]
pub struct Charge {
    tree: &'static Tree,
    level: usize,
    account: usize,
    bytes: u64,
    /// The hook's tag, unset until the charge first holds bytes.
    tag: Option<u64>,
}

/// A shrink or a split of more bytes than the charge holds. It changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot take {requested} bytes from a charge of {held}")]
#[non_exhaustive]
pub struct Overdraft {
    /// The bytes asked for.
    pub requested: u64,
    /// The bytes that the charge holds.
    pub held: u64,
}

impl Charge {
    /// Takes over bytes that were just added to the tree's figures.
    #[inline]
    pub(crate) fn new(
        tree: &'static Tree,
        level: usize,
        account: usize,
        bytes: u64,
        tag: u64,
    ) -> Self {
        let tag = (bytes > 0).then_some(tag);
        Self {
            tree,
            level,
            account,
            bytes,
            tag,
        }
    }

    /// The bytes held now.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Charges `bytes` more, under the same label.
    ///
    /// # Errors
    ///
    /// Refuses as [`Pool::charge`] does, and the charge keeps what it had.
    #[track_caller]
    pub fn grow(&mut self, bytes: u64) -> Result<(), Refusal> {
        if bytes == 0 {
            return Ok(());
        }
        let tag = match hook::installed() {
            None => self.add(bytes).map(|()| 0)?,
            Some(hook) => {
                let (pool, label) = self.origin();
                let caller = Location::caller();
                let request = Request {
                    pool: &pool,
                    label: label.as_str(),
                    bytes,
                    file: caller.file(),
                    line: caller.line(),
                };
                hook::decide(hook, &request, || self.add(bytes))?.1
            }
        };
        self.tag.get_or_insert(tag);
        self.report(bytes, 1);
        Ok(())
    }

    fn add(&mut self, bytes: u64) -> Result<(), Refusal> {
        let mut figures = self.tree.lock();
        if !figures.add(self.level, bytes) {
            let label = figures.levels[self.level].accounts[self.account]
                .label
                .clone();
            return Err(Refusal::decided(figures, self.level, bytes, label.as_str()));
        }
        figures.levels[self.level].accounts[self.account].bytes += bytes;
        drop(figures);
        self.bytes += bytes;
        if events::traced() {
            events::moved(self, bytes, "charged");
        }
        Ok(())
    }

    /// Releases `bytes` of the charge now.
    ///
    /// # Errors
    ///
    /// Fails if the charge holds fewer. It never clamps, so a wrong release is seen.
    pub fn shrink(&mut self, bytes: u64) -> Result<(), Overdraft> {
        self.split(bytes).map(drop)
    }

    /// Moves `bytes` into a new charge with the same pool and label. No pool's figures change.
    ///
    /// # Errors
    ///
    /// Fails if the charge holds fewer.
    pub fn split(&mut self, bytes: u64) -> Result<Self, Overdraft> {
        self.bytes = self.bytes.checked_sub(bytes).ok_or(Overdraft {
            requested: bytes,
            held: self.bytes,
        })?;
        let mut figures = self.tree.lock();
        figures.hold(self.level);
        figures.levels[self.level].accounts[self.account].charges += 1;
        Ok(Self { bytes, ..*self })
    }

    /// The charge's pool and label.
    pub(crate) fn origin(&self) -> (Pool, Label) {
        let mut figures = self.tree.lock();
        let label = figures.levels[self.level].accounts[self.account]
            .label
            .clone();
        (Pool::handle(self.tree, &mut figures, self.level), label)
    }

    #[inline]
    pub(crate) fn report(&self, bytes: u64, sign: i64) {
        if let Some(tag @ 1..) = self.tag {
            hook::report(tag, bytes, sign);
        }
    }
}

impl Drop for Charge {
    #[inline]
    fn drop(&mut self) {
        // The event comes first because the pool may not outlive the release.
        if events::traced() {
            events::moved(self, self.bytes, "released");
        }
        let mut figures = self.tree.lock();
        let unheld = figures.close(self.level, self.account, self.bytes);
        self.tree.unlock(figures, self.level, unheld);
        self.report(self.bytes, -1);
    }
}

impl fmt::Debug for Charge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (pool, label) = self.origin();
        f.debug_struct("Charge")
            .field("pool", &pool.name())
            .field("label", &label.as_str())
            .field("bytes", &self.bytes)
            .finish()
    }
}
