//! A charge and its release, beside the least that any exact limiter must do.

mod cases;

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use cases::{LIMIT, Work, bare, ledger, print_ratios, timed};
use criterion::Criterion;
use faultsweep_ledger::Pool;

fn main() {
    let used = AtomicU64::new(0);
    let one = Pool::new("root", LIMIT);
    let three = Pool::new("root", LIMIT)
        .child("device", LIMIT)
        .child("arena", LIMIT);
    let cases: [(&str, Work); 3] = [
        ("bare_cas_pair", &|rounds| bare(&used, rounds)),
        ("one_level", &|rounds| ledger(&one, rounds)),
        ("three_levels", &|rounds| ledger(&three, rounds)),
    ];

    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    let mut group = criterion.benchmark_group("charge_and_release");
    for (name, work) in cases {
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|rounds| timed(work, rounds, 1))
        });
    }
    group.finish();
    criterion.final_summary();

    if std::env::args().any(|argument| argument == "--bench") {
        print_ratios(&cases);
    }
}
