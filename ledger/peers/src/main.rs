//! A charge and its release, beside DataFusion's memory pools.

#[path = "../../benches/charge/cases.rs"]
mod cases;

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use cases::{BYTES, LABELS, LIMIT, Work, bare, ledger, print_ratios};
use datafusion_execution::memory_pool::{
    GreedyMemoryPool, MemoryConsumer, MemoryPool, TrackConsumersPool,
};
use faultsweep_ledger::Pool;

/// Its consumers are registered beforehand, which is the cheapest way to use it.
#[inline(never)]
fn datafusion(pool: &Arc<dyn MemoryPool>, rounds: u64) {
    let reservations = LABELS.map(|label| MemoryConsumer::new(label).register(pool));
    for round in 0..rounds {
        let reservation = black_box(&reservations[round as usize % LABELS.len()]);
        reservation.try_grow(black_box(BYTES as usize)).unwrap();
        reservation.shrink(BYTES as usize);
    }
}

fn main() {
    let (used, ours) = (AtomicU64::new(0), Pool::new("root", LIMIT));
    let greedy = || GreedyMemoryPool::new(LIMIT as usize);
    // Like ours, this one knows each consumer's bytes, and names the largest in a refusal.
    let tracking: Arc<dyn MemoryPool> = Arc::new(TrackConsumersPool::new(
        greedy(),
        NonZeroUsize::new(3).unwrap(),
    ));
    let counting: Arc<dyn MemoryPool> = Arc::new(greedy());
    let cases: [(&str, Work); 4] = [
        ("bare_cas_pair", &|rounds| bare(&used, rounds)),
        ("faultsweep", &|rounds| ledger(&ours, rounds)),
        ("GreedyMemoryPool", &|rounds| datafusion(&counting, rounds)),
        ("TrackConsumersPool", &|rounds| {
            datafusion(&tracking, rounds)
        }),
    ];
    print_ratios(&cases);
}
