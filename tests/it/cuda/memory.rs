//! Limits, queries and what is charged.

use serde_json::Value;

use crate::rig::Simulated::{self, Cuda, Hip};
use crate::rig::{both_print, joined};

#[test]
fn every_allocator_is_charged_and_released() {
    both_print(
        "--limit 4096",
        "
        pool, pitch = new('DeviceGetDefaultMemPool', 0), byref(c_uint64())
        for kind, arguments, free in [
            ('alloc', [4096], 'free'),
            ('managed', [4096, 1], 'free'),
            ('pitched', [pitch, 100, 8, 4], 'free'),
            ('on_stream', [4096, 0], 'free_async'),
            ('from_pool', [4096, pool, 0], 'free'),
        ]:
            address = new(kind, *arguments)
            print(memory()[0], attempt(kind, *arguments), call(free, address, 0), memory()[0])
        ",
        &["0 2 0 4096"; 5].join(" | "),
    );
}

#[test]
fn padding_that_breaks_the_limit_leaves_nothing_behind() {
    both_print(
        "--limit 4095",
        "
        pitch = c_uint64(UNTOUCHED)
        print(attempt('pitched', byref(pitch), 100, 8, 4), pitch.value, memory()[0], really_used())
        ",
        "2 7 4095 0",
    );
}

#[test]
fn host_memory_is_under_no_limit_but_can_fail() {
    let script = "
        own = (c_int * 4096)()
        print(attempt('pinned', MIB, 0), call('register', own, 16384, 0), memory()[0])
        print(attempt('MemCreate', 2 * MIB, located(None), 0), memory()[0])
        ";
    both_print("--limit 100", script, "0 0 100 | 0 100");
    both_print(
        "--limit 100 --fault {}*Host*=out_of_memory --fault {}MemCreate=out_of_memory",
        script,
        "2 2 100 | 2 100",
    );
}

#[test]
fn each_device_has_its_own_limit() {
    both_print(
        "--limit 1000",
        "
        first = new('alloc', 1000)
        print(attempt('from_pool', 600, new('DeviceGetDefaultMemPool', 1), 0))
        use(1)
        print(memory(), attempt('alloc', 401), call('free', first), memory())
        use(0)
        print(memory())
        ",
        "0 | (400, 1000) 2 0 (400, 1000) | (1000, 1000)",
    );
}

#[test]
fn a_pool_is_charged_where_it_is_located() {
    Cuda.prints(
        "--limit 1000",
        "
        use(0)
        print([attempt('from_pool', 1001, new('MemPoolCreate', located(place)), 0) for place in (None, 1)])
        ",
        "[0, 2]",
    );
}

#[test]
fn a_query_never_shows_more_than_there_is() {
    let script = "new('alloc', MIB); print(memory(), new('total', 0), new('total', 1))";
    let real = "(1072693248, 1073741824) 1073741824 536870912";
    both_print("", script, real);
    both_print("--limit 2GiB", script, real);
    both_print(
        "--limit 768MiB",
        script,
        "(804257792, 805306368) 805306368 536870912",
    );
}

#[test]
fn the_ledgers_variable_sets_the_limit() {
    for (api, variable) in [
        (Cuda, "GGML_CUDA_POOL_LIMIT_MB"),
        (Hip, "GGML_POOL_LIMIT_MB"),
    ] {
        let script = "use(0); print(attempt('alloc', MIB + 1), memory())";
        let ran = api
            .at(&api.workdir().env(variable, "1"), "run", script)
            .exits(0);
        assert_eq!(joined(&ran), "2 (1048576, 1048576)");
        ran.says("POOL_EXHAUSTED");
    }
}

#[test]
fn a_real_failure_charges_nothing_and_a_wrong_free_releases_nothing() {
    both_print(
        "--limit 768MiB",
        "
        use(1)
        print(attempt('alloc', 600 * MIB), attempt('alloc', 2 ** 64 - 1))
        use(0)
        print(attempt('alloc', 2 ** 64 - 1), call('free', new('alloc', MIB) + 1), memory()[0] // MIB)
        use(1)
        print(attempt('alloc', 500 * MIB))
        ",
        "2 2 | 2 1 767 | 0",
    );
}

#[test]
fn threads_cannot_break_the_limit_together() {
    both_print(
        "--limit 1000",
        "
        import threading
        admitted = []
        def work():
            use(0)
            admitted.extend(attempt('alloc', 10) == 0 for _ in range(50))
        threads = [threading.Thread(target=work) for _ in range(4)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        print(sum(admitted), really_used())
        ",
        "100 1000",
    );
}

#[test]
fn a_contexts_end_frees_its_own_memory_and_no_pools() {
    both_print(
        "--limit 1000",
        "new('alloc', 100); print(memory()[0], call('reset', 0), memory()[0])",
        "900 0 1000",
    );
    Cuda.prints(
        "--limit 1000",
        "
        use(0); use(0)
        new('alloc', 1), new('on_stream', 10, 0)
        other = new('CtxCreate_v2', 0, 0)
        new('alloc', 100)
        for _ in range(2):
            print(call('DevicePrimaryCtxRelease_v2', 0), memory()[0], really_used())
        call('CtxDestroy_v2', other); use(0)
        print(memory()[0], really_used())
        ",
        "0 889 111 | 0 890 110 | 990 10",
    );
}

/// ggml grows its pool by creating, mapping and releasing at once, and unmaps all of it in one call.
#[test]
fn ggmls_virtual_memory_is_charged_exactly() {
    let script = "
        use(0)
        start, size = new('MemAddressReserve', 1 << 35, 0, 0, 0), 0
        for step in (2 * MIB, 4 * MIB, 2 * MIB):
            handle = new('MemCreate', step, located(0), 0)
            call('MemMap', start + size, step, 0, handle, 0), call('MemRelease', handle)
            call('MemSetAccess', start + size, step, 0, 1)
            size += step
            print(memory()[0] // MIB, really_used() // MIB)
        print(attempt('MemCreate', 2 * MIB, located(0), 0))
        call('MemUnmap', start, size), call('MemAddressFree', start, 1 << 35)
        print(memory()[0] // MIB, really_used())
        ";
    for api in Simulated::BOTH {
        let workdir = api.workdir();
        let ran = api
            .at(&workdir, "run --limit 9MiB --events events", script)
            .exits(0);
        assert_eq!(joined(&ran), "7 2 | 3 6 | 1 8 | 2 | 9 0");
        let events = workdir.read("events");
        let changes: Vec<_> = events
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|event| event["event"] != "call")
            .map(|event| {
                format!(
                    "{} {}",
                    event["event"].as_str().unwrap(),
                    event["bytes"].as_u64().unwrap() >> 20
                )
            })
            .collect();
        assert_eq!(
            changes.join(", "),
            "charge 2, charge 4, charge 2, refusal 2, release 2, release 4, release 2"
        );
    }
}

#[test]
fn virtual_memory_lasts_until_its_last_handle_and_mapping() {
    both_print(
        "--limit 2MiB",
        "
        size = 2 * MIB
        start, handle = new('MemAddressReserve', 2 * size, 0, 0, 0), new('MemCreate', size, located(0), 0)
        call('MemMap', start, size, 0, handle, 0), call('MemMap', start + size, size, 0, handle, 0)
        again = new('MemRetainAllocationHandle', start + 5)
        for step in [('MemRelease', handle), ('MemUnmap', start, size), ('MemUnmap', start + size, size), ('MemRelease', again)]:
            print(call(*step), memory()[0] // MIB, really_used() // MIB)
        ",
        "0 0 2 | 0 0 2 | 0 0 2 | 0 2 0",
    );
}

#[test]
fn no_realloc_seals_at_the_first_launch() {
    both_print(
        "--no-realloc",
        "x = data(1, 2); print(attempt('alloc', 8), double(x), attempt('alloc', 8))",
        "0 0 2",
    );
}
