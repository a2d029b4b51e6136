//! The handle through which a back end charges.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use crate::figures::{PoolConfig, TreeFigures};
use crate::hook::{self, Hook, Request};
use crate::tree::Tree;
use crate::{Charge, LeakReport, Phase, PoolBuilder, Refusal, Snapshot, Tally, events};

/// A named limit, and the bytes charged against it.
///
/// A clone is another handle to the same pool, and compares equal to it. A pool lasts until its
/// handles, charges and children are all gone.
pub struct Pool {
    tree: &'static Tree,
    level: usize,
    config: Arc<PoolConfig>,
}

impl Pool {
    /// Makes a root pool of `limit` bytes. It never reads the environment.
    pub fn new(name: impl AsRef<str>, limit: u64) -> Self {
        Self::builder(name).limit(limit).finish(None)
    }

    /// Starts a pool that may have a parent, be a policy, or take its limit from a variable.
    pub fn builder(name: impl AsRef<str>) -> PoolBuilder {
        PoolBuilder::new(name.as_ref())
    }

    /// Makes a pool whose charges count against its own limit and this pool's.
    ///
    /// ```
    /// # use faultsweep_ledger::Pool;
    /// let shared = Pool::new("unified", 100);
    /// let (host, device) = (shared.child("host", 80), shared.child("device", 80));
    /// let _weights = host.charge(70, "weights")?;
    /// assert_eq!(device.available(), 30);
    /// assert_eq!(device.charge(31, "arena").unwrap_err().pool(), "unified");
    /// # Ok::<(), faultsweep_ledger::Refusal>(())
    /// ```
    pub fn child(&self, name: impl AsRef<str>, limit: u64) -> Self {
        Self::builder(name).limit(limit).parent(self).finish(None)
    }

    pub(crate) fn create(config: PoolConfig, parent: Option<&Self>) -> Self {
        let tree = parent.map_or_else(Tree::empty, |parent| parent.tree);
        let mut figures = tree.lock();
        let level = figures.insert(config, parent.map(|parent| parent.level));
        Self::handle(tree, &mut figures, level)
    }

    pub(crate) fn handle(tree: &'static Tree, figures: &mut TreeFigures, level: usize) -> Self {
        figures.hold(level);
        let config = figures.levels[level].config.clone();
        Self {
            tree,
            level,
            config,
        }
    }

    /// Charges `bytes` to this pool and each one above it, until the charge is dropped.
    ///
    /// The label says what the bytes are for, in refusals, snapshots and leak reports. Only a
    /// label's first use allocates. If the host has no memory for it, the bytes are charged under `…`.
    ///
    /// # Errors
    ///
    /// Refuses, and charges nothing, if any of those pools is sealed or has no room. A charge of
    /// 0 bytes is never refused.
    #[inline]
    #[track_caller]
    pub fn charge(&self, bytes: u64, label: &str) -> Result<Charge, Refusal> {
        let caller = Location::caller();
        self.charge_at(bytes, label, caller.file(), caller.line())
    }

    /// [`Pool::charge`], for a caller in another language, which gives its own file and line.
    #[inline]
    pub fn charge_at(
        &self,
        bytes: u64,
        label: &str,
        file: &str,
        line: u32,
    ) -> Result<Charge, Refusal> {
        // The charge is built once, from scalars: copying one just written stalls the processor.
        let (account, tag) = match hook::installed() {
            Some(hook) if bytes > 0 => self.charge_hooked(hook, bytes, label, file, line)?,
            _ => (self.open(bytes, label)?, 0),
        };
        Ok(Charge::new(self.tree, self.level, account, bytes, tag))
    }

    /// Adds a new charge to the tree's figures, and gives its account.
    #[inline]
    fn open(&self, bytes: u64, label: &str) -> Result<usize, Refusal> {
        let mut figures = self.tree.lock();
        let Some(account) = figures.open(self.level, bytes, label) else {
            return Err(Refusal::decided(figures, self.level, bytes, label));
        };
        drop(figures);
        if bytes > 0 && events::traced() {
            events::entered(self, label, bytes, "charged");
        }
        Ok(account)
    }

    #[cold]
    fn charge_hooked(
        &self,
        hook: &dyn Hook,
        bytes: u64,
        label: &str,
        file: &str,
        line: u32,
    ) -> Result<(usize, u64), Refusal> {
        let request = Request {
            pool: self,
            label,
            bytes,
            file,
            line,
        };
        let (account, tag) = hook::decide(hook, &request, || self.open(bytes, label))?;
        // If the hook panics, this releases the bytes.
        let guard = Charge::new(self.tree, self.level, account, bytes, tag);
        guard.report(bytes, 1);
        std::mem::forget(guard);
        Ok((account, tag))
    }

    pub(crate) fn force_refusal(&self, bytes: u64, label: &str) -> Refusal {
        Refusal::forced(self.tree.lock(), self.level, bytes, label)
    }

    /// [`Pool::charge`], for bytes that stay charged until [`Tally::release`].
    #[track_caller]
    pub fn tally(&self, bytes: u64, label: &str) -> Result<Tally, Refusal> {
        self.charge(bytes, label).map(Tally::new)
    }

    /// [`Pool::tally`], for a caller in another language, which gives its own file and line.
    pub fn tally_at(
        &self,
        bytes: u64,
        label: &str,
        file: &str,
        line: u32,
    ) -> Result<Tally, Refusal> {
        self.charge_at(bytes, label, file, line).map(Tally::new)
    }

    /// The name that the pool was made with.
    pub fn name(&self) -> &str {
        &self.config.name
    }

    pub(crate) fn stem(&self) -> &str {
        &self.config.stem
    }

    /// This pool's own limit in bytes, or `u64::MAX` if it has none.
    pub fn limit(&self) -> u64 {
        self.config.limit
    }

    /// The bytes now charged to this pool and those below it.
    pub fn used(&self) -> u64 {
        self.tree.lock().levels[self.level].used
    }

    /// The most that [`Pool::used`] has been.
    pub fn peak(&self) -> u64 {
        self.tree.lock().levels[self.level].peak
    }

    /// How many charges and grows were refused, here and below.
    pub fn refusals(&self) -> u64 {
        self.tree.lock().levels[self.level].refusals
    }

    /// The bytes now charged under `label`, here and below.
    pub fn used_by(&self, label: &str) -> u64 {
        let figures = self.tree.lock();
        let accounts = figures.live_accounts(self.level);
        let own = accounts.filter(|account| account.label.as_bytes() == label.as_bytes());
        own.map(|account| account.bytes).sum()
    }

    /// The least room in this pool or any above it. A seal does not change it.
    pub fn available(&self) -> u64 {
        let figures = self.tree.lock();
        let rooms = figures.path(self.level).map(|(_, level)| level.room());
        rooms.fold(u64::MAX, u64::min)
    }

    /// The topmost pool above this one, or this one if it has no parent.
    pub fn root(&self) -> Self {
        let mut figures = self.tree.lock();
        let root = figures.path(self.level).last().map(|(level, _)| level);
        Self::handle(self.tree, &mut figures, root.unwrap_or(self.level))
    }

    /// Refuses every later non-empty charge or grow, here and below, with `POOL_SEALED`.
    ///
    /// Seal a pool once the plan has reserved what it needs, to prove that it did.
    ///
    /// ```
    /// # use faultsweep_ledger::{Pool, Token};
    /// let pool = Pool::new("hrx", 1024);
    /// pool.seal();
    /// assert_eq!(pool.charge(1, "scratch").unwrap_err().token(), Token::PoolSealed);
    /// pool.unseal();
    /// assert!(pool.charge(1, "scratch").is_ok());
    /// ```
    pub fn seal(&self) {
        self.tree.lock().levels[self.level].sealed = true;
    }

    /// Lifts this pool's own seal. One above or below it stays.
    pub fn unseal(&self) {
        self.tree.lock().levels[self.level].sealed = false;
    }

    /// Sets the phase that refusals name, here and below. A new child starts in its parent's.
    pub fn set_phase(&self, phase: Phase) {
        let mut figures = self.tree.lock();
        let mut next = Some(self.level);
        while let Some(level) = next {
            figures.levels[level].phase = phase;
            next = figures.next_below(self.level, level);
        }
    }

    /// The figures of this pool and those below it, all from one instant.
    ///
    /// ```
    /// # use faultsweep_ledger::Pool;
    /// let pool = Pool::new("hrx", 1024);
    /// let _cache = pool.charge(300, "kv cache")?;
    /// assert!(pool.charge(800, "arena").is_err());
    /// let snapshot = pool.snapshot();
    /// assert_eq!((snapshot.used, snapshot.refusals), (300, 1));
    /// assert_eq!(snapshot.labels["kv cache"], 300);
    /// # Ok::<(), faultsweep_ledger::Refusal>(())
    /// ```
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of(&self.tree.lock(), self.level)
    }

    /// What this pool and those below it still hold. Ask once all should have been released.
    ///
    /// ```
    /// # use faultsweep_ledger::Pool;
    /// let pool = Pool::new("hrx", 1024);
    /// let staging = pool.tally(64, "staging")?;
    /// assert_eq!(pool.leaks().holdings[0].label, "staging");
    /// staging.release();
    /// assert!(pool.leaks().is_empty());
    /// # Ok::<(), faultsweep_ledger::Refusal>(())
    /// ```
    pub fn leaks(&self) -> LeakReport {
        LeakReport::of(&self.tree.lock(), self.level)
    }
}

impl Clone for Pool {
    fn clone(&self) -> Self {
        Self::handle(self.tree, &mut self.tree.lock(), self.level)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let mut figures = self.tree.lock();
        let unheld = figures.let_go(self.level);
        self.tree.unlock(figures, self.level, unheld);
    }
}

impl PartialEq for Pool {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.config, &other.config)
    }
}

impl Eq for Pool {}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("name", &self.name())
            .field("used", &self.used())
            .field("limit", &self.limit())
            .finish()
    }
}
