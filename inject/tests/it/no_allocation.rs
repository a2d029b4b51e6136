//! Deciding on a call allocates nothing, so that it can run inside `malloc`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use faultsweep_inject::{Action, Api, Call, FunctionId, Injector, Place, Setup, State, Watch};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn recording_a_site_firing_a_rule_and_refusing_a_charge_allocate_nothing() {
    let mut setup = Setup::default();
    setup.rules = "@000000000000=out_of_memory;malloc=out_of_memory,nth=2".to_owned();
    (setup.apis, setup.watch, setup.observe) = (vec![Api::Host], Watch::Sites, true);
    setup.limit = Some(3 << 20);
    let injector = &*Box::leak(Box::new(
        Injector::new(State::create(&setup).unwrap()).unwrap(),
    ));
    injector.prepare_for_host();

    let before = ALLOCATIONS.get();
    let outcomes = [1, 1, 4].map(|mebibytes: u64| {
        let call = Call::new(FunctionId::of(Api::Host, "malloc")).allocating(mebibytes << 20);
        let decision = injector.decide(&call);
        (
            decision.action == Action::Proceed,
            injector.charge(&call, &decision, Place::Heap).is_ok(),
        )
    });
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(outcomes, [(true, true), (false, true), (true, false)]);
    let snapshot = injector.state().snapshot();
    assert_eq!(snapshot.sites.iter().map(|seen| seen.hits).sum::<u64>(), 3);
    assert!(snapshot.refusals[0].text.contains("POOL_EXHAUSTED"));
}
