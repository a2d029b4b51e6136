//! What reaches the host.

use crate::common::fixtures::compile;
use crate::rig::Simulated::{Cuda, Hip};
use crate::rig::{both_print, runtime};

#[test]
fn each_silent_fault_changes_the_second_result() {
    for (fault, second) in [
        ("{download}=corrupt:nan", "[nan, nan]"),
        ("{download}=corrupt:zero", "[0.0, 0.0]"),
        ("{download}=corrupt:stale", "[2.0, 2.0]"),
        ("{download}=drop", "[-1.0, -1.0]"),
        ("{launch}=drop", "[2.0, 2.0]"),
    ] {
        both_print(
            &format!("--fault {fault},nth=2"),
            "x = data(1, 1); print(double(x), fetch(x), double(x), fetch(x))",
            &format!("0 (0, [2.0, 2.0]) 0 (0, {second})"),
        );
    }
    both_print(
        "--fault {download}=corrupt:bitflip",
        "print(sorted(fetch(data(4, 4))[1]))",
        "[4.0, 6.0]",
    );
}

#[test]
fn a_queued_copy_is_corrupted_after_it_has_happened() {
    both_print(
        "--fault {}MemcpyAsync=corrupt:nan",
        "
        out, stream = new('pinned', 8, 0), new('StreamCreate', 0)
        print(copy(out, data(1, 2), stream=stream), call('StreamSynchronize', stream), list(at(out)))
        ",
        "0 0 [nan, nan]",
    );
}

#[test]
fn only_copies_to_the_host_count_for_corruption() {
    both_print(
        "--fault {copy}=corrupt:zero,nth=1",
        "
        x, y, out = new('alloc', 8), new('alloc', 8), floats(0, 0)
        copy(x, floats(1, 2)), copy(y, x)
        print(copy(out, y), list(out), copy(out, y), list(out))
        ",
        "0 [0.0, 0.0] 0 [1.0, 2.0]",
    );
}

#[test]
fn the_gaps_between_rows_are_left_alone() {
    let script = |copy: &str| {
        format!("use(0); x, out = data(1, 2), floats(9, 9, 9, 9)\n{copy}\nprint(list(out))")
    };
    let cuda = "call('Memcpy2D_v2', (c_uint64 * 16)(0, 0, 2, 0, x, 0, 4, 4, 0, 1, ctypes.addressof(out), 0, 0, 8, 4, 2))";
    let hip = "call('Memcpy2D', byref(out, 4), 8, x, 4, 4, 2, TO_HOST)";
    for (api, copy) in [(Cuda, cuda), (Hip, hip)] {
        api.prints("", &script(copy), "[9.0, 1.0, 9.0, 2.0]");
        api.prints(
            "--fault {}Memcpy2D=corrupt:zero",
            &script(copy),
            "[9.0, 0.0, 9.0, 0.0]",
        );
    }
}

/// The vendors' own structures are filled in, so that their headers decide the layout.
#[test]
fn a_copy_in_three_dimensions_is_corrupted_where_it_writes() {
    let cuda = format!("-I{}", runtime(13).join("include").display());
    for (api, flag, copies) in [
        (Cuda, &cuda[..], &["cuMemcpy3D", "cuMemcpy3DBatchAsync"][..]),
        (Hip, "-D__HIP_PLATFORM_AMD__", &["hipMemcpy3D"]),
    ] {
        let name = format!("boxes-{api:?}");
        let program = compile("cuda/boxes.c", &name, &[flag, "-w", &api.library()]);
        for copy in copies {
            for (fault, [a, b, c, d]) in [
                ("delay:0", [1, 2, 3, 4]),
                ("corrupt:zero", [0; 4]),
                ("drop", [9; 4]),
            ] {
                let ran = api
                    .workdir()
                    .sh(&format!(
                        "faultsweep run --fault {copy}={fault} -- {program} {copy}"
                    ))
                    .exits(0);
                let layers = format!("99 99 99 | 99 9{a} 9{b} | 99 9{c} 9{d} | ");
                assert_eq!(
                    (&ran.stdout[..], &ran.stderr[..]),
                    (&layers[..], ""),
                    "{copy}={fault}"
                );
            }
        }
    }
}

#[test]
fn a_batch_is_a_result_only_where_it_writes_to_the_host() {
    let script = "
        use(0)
        x, other, stream = data(1, 2), new('alloc', 8), new('StreamCreate', 0)
        first, second = new('pinned', 8, 0), new('pinned', 8, 0)
        at(first)[:] = at(second)[:] = 9, 9
        def batch(*to):
            words = c_uint64 * len(to)
            return call('MemcpyBatchAsync_v2', words(*to), words(*[x] * len(to)), words(*[8] * len(to)), len(to), 0, 0, 0, stream)
        print(batch(other), batch(first, other, second), call('sync'), list(at(first)), list(at(second)), list(at(other)))
        ";
    for (rule, statuses, on_host) in [
        (
            "cudaMemcpyBatchAsync=corrupt:nan,nth=1",
            "0 0 0",
            "[nan, nan]",
        ),
        (
            "cuMemcpyBatchAsync=device_lost,min=24",
            "0 700 700",
            "[9.0, 9.0]",
        ),
        ("cuCtxSynchronize=device_lost", "0 0 700", "[9.0, 9.0]"),
    ] {
        Cuda.prints(
            &format!("--fault {rule}"),
            script,
            &format!("{statuses} {on_host} {on_host} [1.0, 2.0]"),
        );
    }
}

/// Else a program that ignores its wait's error would have the right result, and pass.
#[test]
fn a_loss_takes_back_what_was_not_waited_for() {
    let script = "
        x, first, second = data(1, 2), new('StreamCreate', 0), new('StreamCreate', 0)
        seen, unseen, managed = new('pinned', 8, 0), new('pinned', 8, 0), new('managed', 8, 1)
        at(managed)[:] = 3, 4
        copy(seen, x, stream=first), copy(unseen, x, stream=second), double(managed, second)
        print(call('StreamSynchronize', first), call('sync'), *(list(at(own)) for own in (seen, unseen, managed)))
        ";
    let done = "[1.0, 2.0] [1.0, 2.0] [6.0, 8.0]";
    both_print("", script, &format!("0 0 {done}"));
    both_print(
        "--fault {sync}=device_lost",
        script,
        "0 700 [1.0, 2.0] [0.0, 0.0] [3.0, 4.0]",
    );
    both_print(
        "--fault {sync}=device_lost,after",
        script,
        &format!("0 700 {done}"),
    );
}

#[test]
fn a_wait_for_an_event_keeps_only_the_results_before_it() {
    let script = "
        x, stream = data(1, 2), new('StreamCreate', 0)
        outs, events = [new('pinned', 8, 0) for _ in 'ab'], [new('EventCreate', 0) for _ in 'ab']
        for out, event in zip(outs, events):
            copy(out, x, stream=stream), call('EventRecord', event, stream)
        print(*(call('EventSynchronize', event) for event in events), *(list(at(out)) for out in outs))
        ";
    both_print(
        "--fault {}EventSynchronize=device_lost,nth=2",
        script,
        "0 700 [1.0, 2.0] [0.0, 0.0]",
    );
}

#[test]
fn a_loss_does_not_write_to_memory_that_changed_hands() {
    both_print(
        "--fault {sync}=device_lost",
        "
        own = floats(0, 0)
        call('register', own, 8, 0), copy(own, data(1, 2), stream=0), call('unregister', own)
        own[:] = 5, 6
        print(call('register', own, 8, 0), call('sync'), list(own))
        ",
        "0 700 [5.0, 6.0]",
    );
}
