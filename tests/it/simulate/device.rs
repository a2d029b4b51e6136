//! What the stand-in answers.

use super::{calls, job, prints};
use crate::common::fixtures::{root, source};
use crate::common::{FAULTSWEEP, Workdir};
use crate::rig::joined;

const SIMULATE: &str = "--simulate cuda";

#[test]
fn the_properties_have_each_headers_layout_and_show_the_size_or_the_limit() {
    for (options, mebibytes) in [
        ("--simulate cuda", 24576),
        ("--simulate=cuda:80GiB", 81920),
        ("--simulate cuda:1GiB --limit 100MiB", 100),
        ("--simulate cuda:1GiB --limit 2GiB", 1024),
    ] {
        let total = format!("MiB in all: {mebibytes}, and {mebibytes}");
        prints(
            options,
            "properties",
            &[
                "fields: 35 set, 0 different",
                "release: that of the headers",
                &total,
            ],
        );
    }
}

#[test]
fn memory_is_counted_as_it_is_taken_and_freed() {
    prints(
        SIMULATE,
        "memory",
        &[
            "bytes that 64 MiB take: 67108864",
            "bytes that 1 more takes: 1",
            "free: cudaSuccess, then cudaSuccess",
            "second free: cudaErrorInvalidValue, then cudaErrorInvalidValue",
            "bytes still taken: 0",
            "empty allocation: cudaSuccess, then cudaSuccess",
            "its pointer: null",
            "free of null: cudaSuccess, then cudaSuccess",
        ],
    );
}

#[test]
fn the_last_error_and_the_free_memory_agree_with_each_kind_of_refusal() {
    let refused = "cudaErrorMemoryAllocation, then cudaErrorMemoryAllocation";
    for (options, first, room, room_later) in [
        (
            "--simulate cuda",
            "cudaSuccess, then cudaSuccess",
            "yes",
            "yes",
        ),
        (
            "--simulate cuda --fault cudaMalloc=out_of_memory,nth=1",
            refused,
            "no",
            "yes",
        ),
        ("--simulate cuda --limit 32MiB", refused, "no", "no"),
        ("--simulate cuda:32MiB", refused, "no", "no"),
    ] {
        prints(
            options,
            "refusal",
            &[
                &format!("64 MiB: {first}"),
                &format!("room for them: {room}"),
                "too much: cudaErrorMemoryAllocation",
                "1 MiB: cudaSuccess",
                &format!("room after that: {room_later}"),
                "peek: cudaErrorMemoryAllocation",
                "get: cudaErrorMemoryAllocation, then cudaSuccess",
            ],
        );
    }
}

#[test]
fn a_loss_stays_in_every_call_that_needs_the_device() {
    for (fault, name) in [
        ("device_lost", "cudaErrorIllegalAddress"),
        ("cudaErrorAssert", "cudaErrorAssert"),
    ] {
        let failed = |what| format!("{what}: {name}, then {name}");
        prints(
            &format!("{SIMULATE} --fault cudaLaunchKernel={fault},deferred"),
            "loss",
            &[
                "launch: cudaSuccess, then cudaSuccess",
                &failed("wait"),
                &format!("last error again: {name}"),
                &failed("allocation"),
                &failed("memory query"),
                &failed("capture query"),
                &format!("device query: cudaSuccess, then {name}"),
                &failed("free"),
            ],
        );
    }
}

#[test]
fn copies_keep_their_bytes() {
    prints(
        SIMULATE,
        "copies",
        &[
            "round trip: --cdefgh",
            "two rows: cd..fg..",
            "two layers: bdfhfg..",
            "kinds of memory: 0 1 2",
        ],
    );
}

#[test]
fn a_programs_own_mistakes_are_refused() {
    let refused = |what, name| format!("{what}: cudaError{name}, then cudaError{name}");
    prints(
        SIMULATE,
        "mistakes",
        &[
            &refused("device 99", "InvalidDevice"),
            &refused("copy past the end", "InvalidValue"),
            &refused("copy in no direction", "InvalidMemcpyDirection"),
            &refused("free of the host's memory", "InvalidValue"),
            &refused("unregister", "HostMemoryNotRegistered"),
            &refused("2048 threads", "InvalidConfiguration"),
            "a sound launch: cudaSuccess, then cudaSuccess",
            &refused("in a forked child", "InitializationError"),
        ],
    );
}

#[test]
fn streams_events_and_graphs_keep_their_order() {
    let invalid = "cudaErrorInvalidResourceHandle, then cudaErrorInvalidResourceHandle";
    prints(
        SIMULATE,
        "streams",
        &[
            "poll of a new event: cudaSuccess, then cudaSuccess",
            &format!("time to a new event: {invalid}"),
            "polls: cudaSuccess, then cudaSuccess",
            "wait: cudaSuccess, then cudaSuccess",
            "calls on the host: 1",
            "time: cudaSuccess, then cudaSuccess",
            &format!("time to an untimed event: {invalid}"),
        ],
    );
    prints(
        SIMULATE,
        "graphs",
        &[
            "before and after the launch: a b",
            "wait in a capture: cudaErrorStreamCaptureUnsupported, then cudaErrorStreamCaptureUnsupported",
            "end of that capture: cudaErrorStreamCaptureInvalidated, then cudaErrorStreamCaptureInvalidated",
        ],
    );
}

#[test]
fn a_large_device_takes_little_of_the_hosts_memory() {
    let ran = Workdir::new()
        .sh(&format!(
            "faultsweep run --simulate cuda:80GiB -- '{}' large",
            job()
        ))
        .exits(0);
    let (copied, peak) = ran.stdout.split_once("\nVmHWM:").unwrap();
    assert_eq!(copied, "bytes, cudaErrorMemoryAllocation");
    let kibibytes: u64 = peak.split_whitespace().next().unwrap().parse().unwrap();
    assert!(kibibytes < 64 << 10, "{ran}");
}

#[test]
fn nvml_shows_the_same_device() {
    for (fault, free, total) in [
        ("", 1016, 1024),
        ("--fault cudaMalloc=out_of_memory", 7, 1024),
        ("--limit 100MiB", 92, 100),
    ] {
        let ran = Workdir::new().sh(&format!(
            "faultsweep run --simulate cuda:1GiB {fault} -- '{}' monitor",
            job()
        ));
        let memory = format!("00000000:01:00.0: {free} of {total} MiB free, and {free} of {total}");
        assert_eq!(
            joined(&ran.exits(0).says("nvmlDeviceGetPowerUsage")),
            format!("{memory} | Not Supported")
        );
    }
}

/// A second stand-in plays the real device, so this shows only that differences are listed.
#[test]
fn the_comparison_with_a_real_device_lists_each_difference() {
    let workdir = Workdir::new();
    let (script, kernels) = (
        root().join("scripts/compare-cuda"),
        source("cuda/kernels.ptx"),
    );
    let compare = |program: &str| {
        let (script, kernels) = (script.display(), kernels.display());
        workdir.sh(&format!(
            "'{script}' '{FAULTSWEEP}' '{program}' '{kernels}'"
        ))
    };
    let device = |rule: &str| {
        let calls = calls(13);
        let lines = format!(
            "#!/bin/sh
            [ -n \"$FAULTSWEEP_STATE\" ] && exec '{calls}' \"$@\"
            [ $1 = loss ] && rule='--fault cuLaunchKernel={rule},deferred'
            exec faultsweep run --simulate cuda:3GiB $rule -- '{calls}' \"$@\""
        );
        workdir.write("device", lines);
        workdir.sh("chmod +x device").exits(0);
        "./device"
    };
    compare(device("device_lost"))
        .exits(0)
        .says("0 of 56 answers differ");
    compare(device("cudaErrorAssert"))
        .exits(1)
        .says("loss, last error again\n    real       cudaErrorAssert\n    simulated  cudaErrorIllegalAddress\n")
        .says("7 of 56 answers differ");
    compare("false")
        .exits(3)
        .says("There is no real device to compare with");
}
