//! The shared state: its version, its limits, and what a program that scribbles on it can do.

use std::fs::File;
use std::os::unix::fs::FileExt;

use faultsweep_inject::catalog::linked::POINT;
use faultsweep_inject::state::{MAX_RECORDS, StateError};
use faultsweep_inject::{Call, Injector, Setup, State, Watch};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn watching() -> (State, Injector, File) {
    let mut setup = Setup::default();
    setup.watch = Watch::Sites;
    let state = State::create(&setup).unwrap();
    let file = File::options()
        .write(true)
        .open(state.path().unwrap())
        .unwrap();
    let injector = Injector::new(State::open(&state.path().unwrap()).unwrap()).unwrap();
    (state, injector, file)
}

fn hit(injector: &Injector, label: &str) {
    let call = Call::new(POINT).labelled(label);
    // With no frames, so that twenty thousand sites are quick.
    let _ = faultsweep_inject::linked::from_here(|| injector.decide(&call));
}

#[test]
fn threads_that_meet_a_site_together_share_one_record() {
    let (state, injector, _) = watching();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..200).for_each(|label| hit(&injector, &label.to_string())));
        }
    });
    let sites = state.snapshot().sites;
    assert_eq!(
        (sites.len(), sites.iter().all(|site| site.hits == 4)),
        (200, true)
    );
}

#[test]
fn too_many_sites_make_the_run_worthless_and_say_so() {
    let (state, injector, _) = watching();
    (0..MAX_RECORDS).for_each(|label| hit(&injector, &label.to_string()));
    assert_eq!(state.snapshot().problem, None);
    hit(&injector, "one more");
    assert!(
        state
            .snapshot()
            .problem
            .unwrap()
            .contains("more than 20000 sites")
    );
}

#[test]
fn another_version_is_refused_and_its_runner_is_told() {
    let (state, _, file) = watching();
    file.write_all_at(&7_u64.to_ne_bytes(), 8).unwrap();
    assert!(matches!(
        State::open(&state.path().unwrap()),
        Err(StateError::Version(7))
    ));
    assert!(
        state
            .snapshot()
            .problem
            .unwrap()
            .contains("use the same release")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// The words are those of the header, the index and the first records; small values are valid offsets.
    #[test]
    fn scribbles_cannot_crash_or_hang_the_reader(
        scribbles in prop::collection::vec((prop_oneof![0..2600_u64, 2590..2800_u64], prop_oneof![any::<u64>(), 0..9_u64, 2590..2800_u64]), 1..60),
    ) {
        let (state, injector, file) = watching();
        ["a", "b", "c"].iter().for_each(|label| hit(&injector, label));
        prop_assert_eq!(state.snapshot().sites.len(), 3);
        for (word, value) in scribbles {
            file.write_all_at(&value.to_ne_bytes(), 8 * word).unwrap();
        }
        hit(&injector, "d");
        let _ = state.setup();
        prop_assert!(state.snapshot().sites.len() < 1000);
    }
}
