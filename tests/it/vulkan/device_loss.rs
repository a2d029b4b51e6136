//! What a lost device does to results and to other threads.

use super::{VALIDATION, planted, program};
use crate::common::fixtures::compile;
use crate::common::{Workdir, set, tally};

#[test]
fn a_lost_device_takes_its_results_with_it() {
    let workdir = Workdir::with_lavapipe();
    workdir
        .sh(&format!(
            "faultsweep --only vkWaitForFences --faults device_lost -- {} ignore-wait",
            planted()
        ))
        .exits(1);
    assert_eq!(
        workdir.report().findings(),
        set(["swallowed vkWaitForFences device_lost"])
    );
}

#[test]
fn a_loss_keeps_the_results_that_were_waited_for_and_no_later_ones() {
    let pipelined = compile("vulkan/pipelined.c", "pipelined", &["-lvulkan"]);
    for (way, rule, words) in [
        ("fence", "vkWaitForFences=device_lost,nth=1", "1.5 2.5"),
        ("fence", "vkWaitForFences=device_lost,nth=2", "0 2.5"),
        ("fence", "vkWaitForFences=device_lost,nth=2,after", "0 0"),
        ("poll", "vkWaitForFences=device_lost", "0 2.5"),
        ("timeline", "vkWaitSemaphores=device_lost,nth=1", "1.5 2.5"),
        ("timeline", "vkWaitSemaphores=device_lost,nth=2", "0 2.5"),
    ] {
        let workdir = Workdir::with_lavapipe().env("VK_INSTANCE_LAYERS", VALIDATION);
        let ran = workdir
            .sh(&format!(
                "faultsweep run --fault {rule} -- {pipelined} {way}"
            ))
            .exits(0);
        assert_eq!(
            (ran.stdout.trim(), &ran.stderr[..]),
            (words, ""),
            "{way}, {rule}"
        );
    }
}

#[test]
fn threads_lose_only_their_own_device() {
    let workdir = Workdir::with_lavapipe();
    workdir
        .sh(&format!(
            "faultsweep --jobs 2 --only 'vkQueue*,vkWait*,vkAllocateMemory' -- {}",
            program("threads")
        ))
        .exits(0);
    let report = workdir.report();
    assert_eq!(
        tally(report.select("vkQueueSubmit", "device_lost", "once")),
        "2 recovered"
    );
    assert_eq!(
        tally(report.select("vkQueueSubmit", "device_lost", "persistent")),
        "1 reported"
    );
}
