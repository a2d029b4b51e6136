//! The work that is timed, and how two cases are compared. `ledger/peers` uses this too.

use std::hint::black_box;
use std::sync::Barrier;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::{Duration, Instant};

use faultsweep_ledger::Pool;

pub const LIMIT: u64 = 1 << 30;
pub const BYTES: u64 = 4096;

/// Several labels in turn, so that remembering only the last one would not help.
pub const LABELS: [&str; 4] = [
    "transient arena",
    "host staging buffer",
    "host weight",
    "kv cache",
];

/// Charges and releases this many times.
pub type Work<'a> = &'a (dyn Fn(u64) + Sync);

/// A limit check and two compare-and-swaps, with no label and no peak.
#[inline(never)]
pub fn bare(used: &AtomicU64, rounds: u64) {
    for _ in 0..rounds {
        let bytes = black_box(BYTES);
        let add = |used: u64| used.checked_add(bytes).filter(|&sum| sum <= LIMIT);
        used.fetch_update(AcqRel, Relaxed, add).unwrap();
        used.fetch_update(AcqRel, Relaxed, |used| used.checked_sub(bytes))
            .unwrap();
    }
}

#[inline(never)]
pub fn ledger(pool: &Pool, rounds: u64) {
    for round in 0..rounds {
        let label = black_box(LABELS[round as usize % LABELS.len()]);
        let charge = pool.charge(black_box(BYTES), label).unwrap();
        black_box(&charge);
    }
}

/// The time until each of `threads` has done `rounds`, all on one pool.
pub fn timed(work: Work, rounds: u64, threads: usize) -> Duration {
    let together = Barrier::new(threads);
    let run = || {
        together.wait();
        let start = Instant::now();
        work(rounds);
        start.elapsed()
    };
    std::thread::scope(|scope| {
        let others = Vec::from_iter((1..threads).map(|_| scope.spawn(run)));
        let own = run();
        others
            .into_iter()
            .map(|other| other.join().unwrap())
            .fold(own, Duration::max)
    })
}

/// Prints each case's time over the first's, on one thread and then on several.
///
/// Timing one case after another would let a change in the machine's load skew their ratio. Here
/// they take turns in short bursts, and each ratio is the median over the turns.
pub fn print_ratios(cases: &[(&str, Work)]) {
    for (threads, rounds, turns) in [(1, 10_000, 1001), (2, 100_000, 101), (8, 100_000, 31)] {
        let turn = |_| Vec::from_iter(cases.iter().map(|&(_, work)| timed(work, rounds, threads)));
        let turns = Vec::from_iter((0..turns).map(turn));
        for (index, (name, _)) in cases.iter().enumerate().skip(1) {
            let mut ratios = Vec::from_iter(
                turns
                    .iter()
                    .map(|turn| turn[index].div_duration_f64(turn[0])),
            );
            ratios.sort_by(f64::total_cmp);
            let median = ratios[ratios.len() / 2];
            println!("threads: {threads}; {name} / {}: {median:.2}x", cases[0].0);
        }
    }
}
