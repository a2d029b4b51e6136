//! Charging, refusing and classifying, on a thread whose every allocation fails.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::{Cursor, Write};

use faultsweep_classifier::{Api, classify, classify_code, classify_error};
use faultsweep_ledger::{Class, Phase, Pool, Status, Token};

thread_local!(static REFUSED: Cell<Option<u32>> = const { Cell::new(None) });

struct Starving;

// SAFETY: a request is refused with null, or passed on unchanged.
unsafe impl GlobalAlloc for Starving {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match REFUSED.replace(REFUSED.get().map(|count| count + 1)) {
            Some(_) => std::ptr::null_mut(),
            // SAFETY: the caller's promise is the same.
            None => unsafe { System.alloc(layout) },
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static HEAP: Starving = Starving;

/// Runs `body` with no memory, on a new thread with a small stack. Gives its result, and how many
/// requests it made.
fn starved<T: Send>(body: impl FnOnce() -> T + Send) -> (T, u32) {
    let run = || {
        REFUSED.set(Some(0));
        (body(), REFUSED.take().unwrap())
    };
    let small = std::thread::Builder::new().stack_size(128 << 10);
    std::thread::scope(|scope| small.spawn_scoped(scope, run).unwrap().join().unwrap())
}

#[test]
fn a_known_label_is_charged_refused_and_described_with_no_request() {
    let root = Pool::new("device", 100);
    let (pool, long) = (root.child("arena", 1000), "é".repeat(100));
    let _held = root.child("weights", 1000).charge(30, "mapped").unwrap();
    drop([pool.charge(1, "known"), pool.charge(1, &long)]);

    let mut text = Cursor::new([0; 1000]);
    let (status, requests) = starved(|| {
        root.set_phase(Phase::Compute);
        let mut charge = pool.charge(20, "known").unwrap();
        charge.grow(5).unwrap();
        let _part = (
            charge.split(1).unwrap(),
            pool.tally(1, "known").unwrap().release(),
        );
        assert_eq!(charge.grow(99).unwrap_err().token(), Token::PoolExhausted);
        assert_eq!(
            pool.charge(99, "short and new").unwrap_err().label(),
            "short and new"
        );
        let refusal = pool.charge(99, &long).unwrap_err();
        write!(text, "{}", refusal.clone()).unwrap();
        classify_error(&refusal).status()
    });
    assert_eq!((status, requests), (Status::AllocFailed, 0));
    assert_eq!(
        str::from_utf8(&text.get_ref()[..text.position() as usize]).unwrap(),
        format!(
            "refused: {long} needs 99 bytes, but pool device holds 55 of 100 during compute; \
             largest: mapped 30 in weights, known 25 in arena (POOL_EXHAUSTED)"
        )
    );
}

#[test]
fn the_release_that_ends_a_pool_makes_no_request() {
    let charge = Pool::new("device", 100)
        .child("arena", 100)
        .charge(1, "last");
    assert_eq!(starved(|| drop(charge)).1, 0);
}

#[test]
fn a_new_label_that_gets_no_memory_is_cut_and_the_figures_stay_exact() {
    let (pool, long) = (Pool::new("device", 100), "é".repeat(100));
    let ((charge, refusal), requests) = starved(|| {
        (
            pool.charge(60, "new").unwrap(),
            pool.charge(41, &long).unwrap_err(),
        )
    });
    assert!(requests > 0);
    assert_eq!(
        (refusal.label(), refusal.used()),
        (&*("é".repeat(17) + "…"), 60)
    );
    assert_eq!(classify(&refusal.to_string()).status(), Status::AllocFailed);
    assert_eq!((pool.used_by("…"), pool.used_by("new")), (60, 0));
    drop(charge);
    let _again = pool.charge(5, "new").unwrap();
    assert_eq!((pool.used_by("…"), pool.used_by("new")), (0, 5));
}

#[test]
fn tokens_codes_and_messages_are_classified_with_no_request() {
    let buried = format!(
        "{}\x1b[31m(POOL_EXHAUSTED)\x1b[0m",
        "step done\n".repeat(10_000)
    );
    let texts = [
        (buried.as_str(), Class::OutOfMemory),
        ("vk::Queue::submit: ErrorDeviceLost", Class::DeviceLost),
        ("cuMemAlloc failed: 2", Class::OutOfMemory),
        ("std::bad_alloc", Class::OutOfMemory),
        ("failed to allocate a buffer of 5 MiB", Class::OutOfMemory),
        ("429 RESOURCE_EXHAUSTED: Quota exceeded", Class::Failed),
        ("the pool said no", Class::Failed),
    ];
    let all = || {
        (
            texts.map(|(text, _)| classify(text).class()),
            classify_code(Api::Vulkan, -4),
        )
    };
    assert_eq!(
        starved(all),
        ((texts.map(|(_, class)| class), Class::DeviceLost), 0)
    );
}
