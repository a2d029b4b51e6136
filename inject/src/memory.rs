//! Charges a hooked API's memory to the ledger, so that limits, queries and leak checks agree.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use faultsweep_ledger::{Charge, Phase, Pool, Refusal};
use parking_lot::Mutex;
use serde_json::json;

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
}

#[derive(Default)]
pub(crate) struct Pools {
    /// A list that only grows. There are few pools, and each allocation must find one with no lock.
    first: OnceLock<Box<Entry>>,
    /// Held to add a pool or to start computing, so that no new pool misses the start.
    changing: Mutex<()>,
    /// The APIs that have started to compute, as bits.
    computing: AtomicU64,
}

struct Entry {
    key: (Api, Place),
    pool: Pool,
    next: OnceLock<Box<Entry>>,
}

impl Pools {
    #[inline]
    fn entries(&self) -> impl Iterator<Item = &Entry> {
        std::iter::successors(self.first.get(), |entry| entry.next.get()).map(|entry| &**entry)
    }

    #[inline]
    fn find(&self, key: (Api, Place)) -> Option<&Pool> {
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
        if let Some(holding) = self.holding {
            self.injector
                .state()
                .change_holding(holding, (self.bytes() as i64).wrapping_neg());
        }
        self.injector.log("release", || {
            let site = self.site.map(|site| site.to_string());
            json!({ "api": <&str>::from(self.api), "site": site, "bytes": self.bytes() })
        });
    }
}

impl Injector {
    /// The pool for one place of one API. Its limit is what memory queries must show.
    #[inline]
    pub fn pool(&self, api: Api, place: Place) -> &Pool {
        self.pools
            .find((api, place))
            .unwrap_or_else(|| self.add_pool(api, place))
    }

    #[cold]
    fn add_pool(&self, api: Api, place: Place) -> &Pool {
        let _changing = self.pools.changing.lock();
        self.pools.find((api, place)).unwrap_or_else(|| {
            let pool = self.new_pool(api, place);
            if self.pools.computing.load(Relaxed) & api.bit() != 0 {
                self.enter_compute(&pool);
            }
            let end = self
                .pools
                .entries()
                .last()
                .map_or(&self.pools.first, |last| &last.next);
            let entry = Entry {
                key: (api, place),
                pool,
                next: OnceLock::new(),
            };
            &end.get_or_init(|| Box::new(entry)).pool
        })
    }

    fn new_pool(&self, api: Api, place: Place) -> Pool {
        let name: &str = api.into();
        if place == Place::Host || !self.serves(api) {
            return Pool::new(name, u64::MAX);
        }
        let builder = Pool::builder(name).limit(self.setup().limit.unwrap_or(u64::MAX));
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
        let site = self.state().note_site(&call.site(), call, 0);
        self.state().note_refusal(site, || refusal.to_string());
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
