//! Charges a hooked API's memory to the ledger, so that limits, queries and leak checks agree.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use faultsweep_ledger::{Charge, Phase, Pool, Refusal};
use parking_lot::Mutex;
use serde_json::json;
use strum::EnumCount;

use crate::state::{HoldingId, Reach};
use crate::{Api, Call, Decision, Injector, SiteId, Watch, events};

/// Whose memory an allocation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// A device's, under the limit. The number is any that tells the API's devices apart.
    Device(u64),
    /// The host's, lent to a device. It can leak, but no limit applies.
    Host,
    /// The process's own, from its allocator. A limit applies with `--api host`.
    Heap,
}

/// A limit that a program has set for itself while it runs. It covers only what is allocated under it.
#[derive(Clone, Copy)]
pub struct Limit {
    api: Api,
    /// Tells its pools from those of other limits. The run's own limit has zero.
    generation: u64,
    bytes: u64,
}

#[derive(Default)]
struct CurrentLimit {
    generation: AtomicU64,
    bytes: AtomicU64,
}

type AllocationKey = (Api, Place, u64);

#[derive(Default)]
pub(crate) struct Pools {
    /// A list that only grows. There are few pools, and each allocation must find one with no lock.
    first: OnceLock<Box<Entry>>,
    /// Held to add a pool or to start computing, so that no new pool misses the start.
    changing: Mutex<()>,
    /// The APIs that have started to compute, as bits.
    computing: AtomicU64,
    limits: [CurrentLimit; Api::COUNT],
    generations: AtomicU64,
}

struct Entry {
    key: AllocationKey,
    pool: Pool,
    next: OnceLock<Box<Entry>>,
}

impl Pools {
    #[inline]
    fn entries(&self) -> impl Iterator<Item = &Entry> {
        std::iter::successors(self.first.get(), |entry| entry.next.get()).map(|entry| &**entry)
    }

    #[inline]
    fn find(&self, key: AllocationKey) -> Option<&Pool> {
        self.entries()
            .find(|entry| entry.key == key)
            .map(|entry| &entry.pool)
    }
}

/// One live allocation. Dropping it frees it.
pub struct Held {
    injector: &'static Injector,
    charge: Charge,
    api: Api,
    site: Option<SiteId>,
    holding: Option<HoldingId>,
    tracked: Option<Arc<TrackedBlock>>,
}

/// An allocation made after a fault, to be looked for when its process ends.
pub struct TrackedBlock {
    injector: &'static Injector,
    holding: HoldingId,
}

impl TrackedBlock {
    /// Notes what the search found.
    pub fn note(&self, reach: Reach) {
        self.injector.state().note_reach(self.holding, reach);
    }
}

impl Held {
    /// If this was allocated after a fault, a reference that lasts until it is freed.
    pub fn track(&mut self) -> Option<Weak<TrackedBlock>> {
        let injector = self.injector;
        let holding = self.holding.filter(|_| injector.state().has_fired())?;
        let block = Arc::new(TrackedBlock { injector, holding });
        Some(Arc::downgrade(self.tracked.insert(block)))
    }

    /// Its size.
    pub fn bytes(&self) -> u64 {
        self.charge.bytes()
    }

    /// Gives back `bytes` of it, or all of it if it has no more.
    pub fn shrink(&mut self, bytes: u64) {
        let bytes = bytes.min(self.bytes());
        let _ = self.charge.shrink(bytes);
        self.note_release(bytes);
    }

    /// Makes it as large as `call` asks for, before the real allocation.
    ///
    /// # Errors
    ///
    /// When a limit refuses. It then keeps its size.
    pub fn grow_to(&mut self, call: &Call, place: Place) -> Result<(), Refusal> {
        let (injector, more) = (
            self.injector,
            call.bytes.unwrap_or(0).saturating_sub(self.bytes()),
        );
        let pool = injector.pool(self.api, place);
        injector.note_boundary(|| (pool.used(), pool.peak()), more);
        let grown = self.charge.grow(more);
        grown.inspect_err(|refusal| {
            injector.note_refusal(call, refusal, refusal.token().as_str())
        })?;
        self.holding
            .inspect(|&holding| injector.state().change_holding(holding, more as i64));
        injector.log("charge", || events::describe(&call.sized(more), self.site));
        Ok(())
    }

    fn note_release(&self, bytes: u64) {
        if let Some(holding) = self.holding {
            self.injector
                .state()
                .change_holding(holding, (bytes as i64).wrapping_neg());
        }
        self.injector.log("release", || {
            let site = self.site.map(|site| site.to_string());
            json!({ "api": <&str>::from(self.api), "site": site, "bytes": bytes })
        });
    }

    /// Returns the bytes to their pool, but still counts them as leaked: the driver took back what
    /// the program should have freed.
    pub fn abandon(mut self) {
        if let Some(holding) = self.holding.take() {
            self.injector.state().abandon_holding(holding);
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.note_release(self.bytes());
    }
}

impl Injector {
    /// The pool for one place of one API. Its limit is what memory queries must show.
    #[inline]
    pub fn pool(&self, api: Api, place: Place) -> &Pool {
        let key = (
            api,
            place,
            self.pools.limits[api as usize].generation.load(Relaxed),
        );
        self.pools.find(key).unwrap_or_else(|| self.add_pool(key))
    }

    /// From now on, gives each device of `api` this many bytes for new allocations. Returns the limit
    /// that was in force, for [`restore_limit`](Self::restore_limit).
    pub fn begin_limit(&self, api: Api, bytes: u64) -> Limit {
        let generation = self.pools.generations.fetch_add(1, Relaxed) + 1;
        self.swap_limit(Limit {
            api,
            generation,
            bytes,
        })
    }

    /// Puts `earlier` back in force, and says how many allocations the limit that it replaces has refused.
    pub fn restore_limit(&self, earlier: Limit) -> u64 {
        let Limit {
            api, generation, ..
        } = self.swap_limit(earlier);
        let own = self
            .pools
            .entries()
            .filter(|entry| (entry.key.0, entry.key.2) == (api, generation));
        own.map(|entry| entry.pool.refusals()).sum()
    }

    fn swap_limit(
        &self,
        Limit {
            api,
            generation,
            bytes,
        }: Limit,
    ) -> Limit {
        let current = &self.pools.limits[api as usize];
        Limit {
            api,
            bytes: current.bytes.swap(bytes, Relaxed),
            generation: current.generation.swap(generation, Relaxed),
        }
    }

    /// Gives a new fork a pool of its own for the heap, with the same limit. Another thread of its parent
    /// may have held the old pool's lock.
    pub fn leave_host_pool(&self) {
        self.begin_limit(Api::Host, self.pool(Api::Host, Place::Heap).limit());
    }

    /// Makes the heap's pool and its accounts, so that a charge allocates nothing.
    pub(crate) fn prepare_host_pool(&self) {
        let pool = self.pool(Api::Host, Place::Heap);
        Api::Host
            .functions()
            .iter()
            .for_each(|function| drop(pool.charge(0, function.name)));
    }

    #[cold]
    fn add_pool(&self, key @ (api, ..): AllocationKey) -> &Pool {
        let _changing = self.pools.changing.lock();
        self.pools.find(key).unwrap_or_else(|| {
            let pool = self.new_pool(key);
            if self.pools.computing.load(Relaxed) & api.bit() != 0 {
                self.enter_compute(&pool);
            }
            let end = self
                .pools
                .entries()
                .last()
                .map_or(&self.pools.first, |last| &last.next);
            let entry = Entry {
                key,
                pool,
                next: OnceLock::new(),
            };
            &end.get_or_init(|| Box::new(entry)).pool
        })
    }

    fn new_pool(&self, (api, place, generation): AllocationKey) -> Pool {
        let name: &str = api.into();
        if place == Place::Host || !self.setup().apis.contains(&api) {
            return Pool::new(name, u64::MAX);
        }
        let limit = match generation {
            0 => self.setup().limit.unwrap_or(u64::MAX),
            _ => self.pools.limits[api as usize].bytes.load(Relaxed),
        };
        // The variables of the environment are about devices.
        if place == Place::Heap {
            return Pool::new(name, limit);
        }
        let builder = Pool::builder(name).limit(limit);
        builder.env().build().unwrap_or_else(|error| {
            self.state().note_problem(&error.to_string());
            Pool::new(name, 0)
        })
    }

    fn enter_compute(&self, pool: &Pool) {
        pool.set_phase(Phase::Compute);
        if self.setup().no_realloc {
            pool.seal();
        }
    }

    /// Notes that `api` starts a computation. The first one ends the load phase.
    #[inline]
    pub fn computing(&self, api: Api) {
        if self.setup().observe {
            self.state().note_use(api);
        }
        if self.pools.computing.load(Relaxed) & api.bit() == 0 && self.serves(api) {
            let _changing = self.pools.changing.lock();
            self.pools.computing.fetch_or(api.bit(), Relaxed);
            self.state().note_serving();
            self.state().note_libraries();
            let own = self.pools.entries().filter(|entry| entry.key.0 == api);
            own.for_each(|entry| self.enter_compute(&entry.pool));
        }
    }

    /// Charges the bytes of `call`, before the real allocation. `decision` is the one for `call`.
    ///
    /// # Errors
    ///
    /// When a limit or a seal refuses. The hook then returns its API's out-of-memory error.
    pub fn charge(
        &'static self,
        call: &Call,
        decision: &Decision,
        place: Place,
    ) -> Result<Held, Refusal> {
        let (api, bytes) = (call.function.api(), call.bytes.unwrap_or(0));
        let pool = self.pool(api, place);
        if place != Place::Host && self.serves(api) {
            self.note_boundary(|| (pool.used(), pool.peak()), bytes);
        }
        let charge = pool.charge(bytes, call.function.get().name);
        let charge = charge
            .inspect_err(|refusal| self.note_refusal(call, refusal, refusal.token().as_str()))?;
        let holding = decision
            .site
            .and_then(|site| self.state().holding(api, site));
        if let Some(holding) = holding {
            self.state().change_holding(holding, bytes as i64);
            self.state().note_use(api);
        }
        self.log("charge", || events::describe(call, decision.site));
        Ok(Held {
            injector: self,
            charge,
            api,
            site: decision.site,
            holding,
            tracked: None,
        })
    }

    /// A total that was reached before cannot be the first that a limit refuses. `pool` gives what
    /// it holds, and the most that it has held.
    pub(crate) fn note_boundary(&self, pool: impl FnOnce() -> (u64, u64), bytes: u64) {
        if self.setup().watch == Watch::Boundaries {
            let (used, peak) = pool();
            let total = used.saturating_add(bytes);
            if total > peak {
                self.state().note_boundary(total);
            }
        }
    }

    /// Notes that a pool has refused `call`, in these words and with this token.
    pub fn note_refusal(&self, call: &Call, refusal: &dyn std::fmt::Display, token: &str) {
        let site = self.state().note_site(&call.stack(self.setup()), call, 0);
        self.state().note_refusal(site, refusal);
        self.state().note_process(true, crate::exit::is_watched());
        if self.setup().observe {
            crate::observe::fault_fired(self.state());
        }
        self.log("refusal", || {
            let mut keys = events::describe(call, Some(site));
            keys["token"] = token.into();
            keys
        });
    }
}
