//! The hooks' use of the ledger. It has a lock of its own, which must not be held at a `fork`.

use faultsweep_inject::{Api, Call, Decision, Held, Injector, Place};
use faultsweep_interpose::fork::NoFork;

/// The charge for one live allocation. Dropping it gives the bytes back.
pub(crate) struct Charge(Option<Held>);

impl Charge {
    /// Charges the bytes of `call`, before the real allocation. `None` if a limit or a seal refuses.
    #[inline]
    pub fn new(
        injector: &'static Injector,
        call: &Call,
        decision: &Decision,
        place: Place,
    ) -> Option<Self> {
        let _section = NoFork::begin();
        let held = injector.charge(call, decision, place).ok()?;
        Some(Self(Some(held)))
    }

    pub fn bytes(&self) -> u64 {
        self.0.as_ref().map_or(0, Held::bytes)
    }

    /// Notes that the program knows the allocation as `handle`, for the search for lost blocks.
    pub fn track(&mut self, handle: u64) {
        if let Some(held) = self.0.as_mut().filter(|_| crate::run::has_fired()) {
            let _section = NoFork::begin();
            crate::observe::track(held, handle);
        }
    }

    /// Gives the bytes back, but still counts them as leaked: the driver has freed what the program
    /// should have.
    pub fn abandon(mut self) {
        let _section = NoFork::begin();
        if let Some(held) = self.0.take() {
            held.abandon();
        }
    }
}

impl Drop for Charge {
    #[inline]
    fn drop(&mut self) {
        let _section = NoFork::begin();
        self.0 = None;
    }
}

/// What memory queries must show for a device that has a limit.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub total: u64,
    pub free: u64,
}

impl Limit {
    /// The limit that `device` has now, if it has one.
    pub fn of(injector: &Injector, api: Api, device: u64) -> Option<Self> {
        let _section = NoFork::begin();
        let pool = injector.pool(api, Place::Device(device));
        let total = pool.limit();
        (total != u64::MAX).then(|| Self {
            total,
            free: pool.available(),
        })
    }
}
