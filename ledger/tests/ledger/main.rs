//! The ledger through its public API, with no hook installed.

mod charges;
mod limiters;
mod model;
mod pools;
mod refusals;
mod sizes;
mod variables;

use proptest::test_runner::{Config, RngSeed};

const MIB: u64 = 1 << 20;

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(0x1ed6e4),
        failure_persistence: None,
        ..Config::default()
    }
}
