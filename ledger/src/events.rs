//! The tracing events. Each is emitted outside the lock, since a subscriber may use the ledger.

use tracing::Level;
use tracing::level_filters::{LevelFilter, STATIC_MAX_LEVEL};

use crate::{Charge, Pool, Refusal};

const TARGET: &str = "faultsweep_ledger";

/// Whether any subscriber may want an event for each charge and release.
#[inline]
pub(crate) fn traced() -> bool {
    Level::TRACE <= STATIC_MAX_LEVEL && Level::TRACE <= LevelFilter::current()
}

#[cold]
pub(crate) fn moved(charge: &Charge, bytes: u64, what: &str) {
    if bytes > 0 && tracing::event_enabled!(target: TARGET, Level::TRACE) {
        let (pool, label) = charge.origin();
        entered(&pool, label.as_str(), bytes, what);
    }
}

#[cold]
pub(crate) fn entered(pool: &Pool, label: &str, bytes: u64, what: &str) {
    tracing::trace!(target: TARGET, pool = pool.name(), label, bytes, "{what}");
}

/// Not a warning: a caller that can fall back has nothing to warn of.
pub(crate) fn refused(refusal: &Refusal) {
    tracing::info!(
        target: TARGET,
        token = refusal.token().as_str(),
        pool = refusal.pool(),
        label = refusal.label(),
        requested = refusal.requested(),
        used = refusal.used(),
        limit = refusal.limit(),
        "{refusal}"
    );
}

pub(crate) fn abandoned(charge: &Charge) {
    let (pool, label) = charge.origin();
    tracing::warn!(
        target: TARGET,
        pool = pool.name(),
        label = label.as_str(),
        bytes = charge.bytes(),
        "a tally was dropped without a release, so its bytes stay charged"
    );
}

pub(crate) fn limited(pool: &str, variable: &str, limit: u64) {
    tracing::debug!(target: TARGET, pool, variable, limit, "limit set by a variable");
}
