//! When an error shows, and how long it stays.

use crate::rig::Simulated::{self, Cuda};
use crate::rig::{both_print, joined};

#[test]
fn a_failed_allocation_never_reaches_the_driver_and_does_not_stay() {
    both_print(
        "--fault {alloc}=out_of_memory,nth=1",
        "print(attempt('alloc', 64), really_used(), attempt('alloc', 64), really_used())",
        "2 0 0 64",
    );
}

#[test]
fn an_empty_allocation_is_never_short_of_memory() {
    let script = "use(0); print(attempt('alloc', 0), attempt('alloc', 1))";
    Cuda.prints("--fault {alloc}=out_of_memory", script, "1 2");
    Simulated::Hip.prints("--fault {alloc}=out_of_memory", script, "0 2");
}

/// What the simulated driver does after a kernel's own fault is what an injected one must do.
#[test]
fn a_loss_stays_as_a_real_one_does() {
    let script = |kernel| {
        format!(
            "
            x = data(1, 2)
            print(double(x, kernel='{kernel}'), call('sync'), call('sync'), fetch(x))
            print(attempt('alloc', 8), attempt('StreamCreate', 0), attempt('ModuleLoadData', b''))
            print(call('info', byref(c_uint64()), byref(c_uint64())), call('free', x), really_used())
            "
        )
    };
    let expected = "0 700 700 (700, [-1.0, -1.0]) | 700 700 700 | 700 700 0";
    both_print("", &script("fault"), expected);
    both_print(
        "--fault {launch}=device_lost,deferred",
        &script("scale"),
        expected,
    );
    both_print(
        "--fault {sync}=device_lost,nth=1",
        &script("scale"),
        expected,
    );
}

#[test]
fn each_sticky_code_stays() {
    let sticky = [
        226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911,
    ];
    for code in sticky {
        let name =
            faultsweep_classifier::Code::by_value(faultsweep_classifier::Api::CudaDriver, code);
        Cuda.prints(
            &format!("--fault cuCtxSynchronize={},nth=1", name.unwrap().name),
            "use(0); print(call('sync'), attempt('alloc', 8), call('sync'))",
            &format!("{code} {code} {code}"),
        );
    }
}

#[test]
fn a_launch_that_fails_for_another_cause_does_no_work_and_does_not_stay() {
    both_print(
        "--fault {launch}=invalid_argument,nth=1 --fault {launch}=out_of_memory,nth=2",
        "x = data(1, 2); print(double(x), double(x), double(x), fetch(x))",
        "701 2 0 (0, [2.0, 4.0])",
    );
}

#[test]
fn a_loss_is_reported_once_the_real_work_has_stopped() {
    both_print(
        "--fault {sync}=device_lost",
        "print(double(data(1, 2)), really_busy(), call('sync'), really_busy())",
        "0 True 700 False",
    );
}

#[test]
fn a_deferred_error_shows_at_any_kind_of_wait_and_not_before() {
    for wait in [
        "call('StreamSynchronize', stream)",
        "call('EventSynchronize', event)",
        "call('StreamQuery', stream)",
        "call('EventQuery', event)",
        "fetch(x)[0]",
        "copy(floats(0, 0), x, stream=stream)",
    ] {
        let script = format!(
            "
            x, stream, event = data(1, 2), new('StreamCreate', 0), new('EventCreate', 0)
            print(double(x, stream), attempt('alloc', 8), call('EventRecord', event, stream), {wait})
            "
        );
        both_print(
            "--fault {launch}=device_lost,deferred",
            &script,
            "0 0 0 700",
        );
    }
}

#[test]
fn only_a_loss_can_be_deferred() {
    for api in Simulated::BOTH {
        api.at(
            &api.workdir(),
            "run --fault {launch}=out_of_memory,deferred",
            "pass",
        )
        .exits(2)
        .says("cannot give `out_of_memory` with the option `deferred`");
    }
}

#[test]
fn serialize_waits_and_brings_an_error_to_its_launch() {
    let script = "print(double(data(1, 2)), really_busy())";
    both_print("", script, "0 True");
    both_print("--serialize", script, "0 False");
    both_print(
        "--serialize --fault {launch}=device_lost,deferred",
        script,
        "700 False",
    );
    both_print("--serialize", "print(double(0, kernel='fault'))", "700");
}

#[test]
fn a_capture_is_not_spoilt_by_a_wait_of_ours() {
    both_print(
        "--serialize --fault {}MemcpyAsync=corrupt:zero",
        "
        x, stream, out = data(1, 2), new('StreamCreate', 0), new('pinned', 8, 0)
        graph = c_uint64()
        print(call('capture', stream, 0), double(x, stream), copy(out, x, stream=stream))
        print(call('StreamEndCapture', stream, byref(graph)))
        print(call('GraphLaunch', new('GraphInstantiateWithFlags', graph, 0), stream), really_busy(), list(at(out)))
        ",
        "0 0 0 | 0 | 0 False [2.0, 4.0]",
    );
}

#[test]
fn a_hang_stops_one_device_and_not_the_launch() {
    both_print(
        "--fault {launch}=hang",
        "
        import os, threading
        print(double(data(1, 2)), [call('StreamQuery', 0) for _ in range(3)])
        waiter = threading.Thread(target=lambda: (use(0), call('sync')))
        waiter.start()
        use(1)
        print(call('sync'))
        waiter.join(0.2)
        print(waiter.is_alive(), flush=True)
        os._exit(0)
        ",
        "0 [600, 600, 600] | 0 | True",
    );
}

#[test]
fn a_rule_can_pick_a_device_and_a_size() {
    both_print(
        "--fault {}M*lloc*=out_of_memory,device=1,min=100",
        "
        print(attempt('alloc', 100))
        use(1)
        stream = new('StreamCreate', 0)
        print(attempt('alloc', 99), attempt('alloc', 100))
        use(0)
        print(attempt('on_stream', 100, 0), attempt('on_stream', 100, stream))
        ",
        "0 | 0 2 | 0 2",
    );
}

#[test]
fn a_driver_that_has_started_cannot_fail_to_start() {
    Cuda.prints(
        "--fault cuInit=unavailable,from=2 --fault cudaSetDevice=out_of_memory,from=2",
        "use(0); use(0); print(attempt('DevicePrimaryCtxRetain', 1))",
        "2",
    )
    .says("`cuInit=unavailable,from=2` never fired");
}

#[test]
fn a_missing_device_stays_missing() {
    for api in Simulated::BOTH {
        api.prints(
            "--fault {}Init=unavailable,nth=1",
            "print(call('Init', 0), call('Init', 0), attempt('alloc', 8))",
            "100 100 100",
        );
    }
}

#[test]
fn an_api_that_is_not_asked_for_is_left_alone() {
    both_print(
        "--api vulkan --limit 1 --fault {alloc}=out_of_memory",
        "print(attempt('alloc', 8), memory()[1])",
        "0 1073741824",
    );
}

#[test]
fn a_poll_is_tried_only_at_its_first_hit() {
    for api in Simulated::BOTH {
        let workdir = api.workdir();
        let script = "
            use(0); double(data(1, 2))
            while (status := call('StreamQuery', 0)) == 600: pass
            sys.exit('an illegal memory access was encountered') if status else print('done')
            ";
        let ran = api
            .at(&workdir, "--only *StreamQuery --modes once", script)
            .exits(0);
        assert_eq!(workdir.report().trials().len(), 1, "{}", joined(&ran));
        assert_eq!(workdir.report().trials()[0].site["hits"], 2);
    }
}
