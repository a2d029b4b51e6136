//! The calls that a rule picks, and when their errors show.

use super::{RIGHT, planted, program, run};
use crate::common::{Workdir, eventually, tally};

#[test]
fn once_means_once_in_the_whole_process_tree() {
    let line = format!(
        "faultsweep run --fault vkCreateBuffer=out_of_memory,nth=2 -- sh -c '{0}; {0}; {0}'",
        planted()
    );
    assert_eq!(
        Workdir::with_lavapipe().sh(&line).exits(0).stdout,
        RIGHT.repeat(2)
    );
}

#[test]
fn rules_pick_calls_by_their_options() {
    let fails = |rule: &str| run(&format!("--fault '{rule}'"), "grow").code == Some(1);
    for (rule, expected) in [
        ("vkAllocateMemory=out_of_memory,times=1", false),
        ("vkAllocateMemory=out_of_memory,times=2", true),
        ("vkAllocateMemory=out_of_memory,from=2", true),
        ("vkAllocateMemory=out_of_memory,from=3", false),
        ("vkAllocateMemory=out_of_memory,min=4096", true),
        ("vkAllocateMemory=out_of_memory,min=4097", false),
        ("vkAllocateMemory=out_of_memory,in=grow_*", true),
        ("vkAllocateMemory=out_of_memory,in=compute", false),
        ("vkAllocateMemory=out_of_memory,device=0", true),
        ("vkAllocateMemory=out_of_memory,device=1", false),
        ("vkQueueSubmit=delay:10", false),
    ] {
        assert_eq!(fails(rule), expected, "{rule}");
    }
    run("--fault vkAllocateMemory=VK_ERROR_OUT_OF_HOST_MEMORY", "")
        .exits(1)
        .says("VK_ERROR_OUT_OF_HOST_MEMORY");
    run("--fault vkCreateImage=out_of_memory", "")
        .exits(0)
        .says("the rule `vkCreateImage=out_of_memory` never fired");

    let workdir = Workdir::with_lavapipe();
    let listed = workdir
        .sh(&format!(
            "faultsweep --list --only vkCreateFence -- {}",
            planted()
        ))
        .exits(0)
        .stdout;
    let line = format!(
        "FAULTSWEEP_RULES=@{}=out_of_memory faultsweep run -- {}",
        &listed[..12],
        planted()
    );
    workdir.sh(&line).exits(1).says("vkCreateFence failed");
}

#[test]
fn a_late_error_shows_where_its_timing_says() {
    run("--fault vkQueueSubmit=device_lost,after", "")
        .exits(1)
        .says("vkQueueSubmit failed: VK_ERROR_DEVICE_LOST");
    run("--fault vkQueueSubmit=device_lost,deferred", "")
        .exits(1)
        .says("vkWaitForFences failed: VK_ERROR_DEVICE_LOST");
    run("--serialize --fault vkQueueSubmit=device_lost,deferred", "")
        .exits(1)
        .says("vkQueueSubmit failed: VK_ERROR_DEVICE_LOST");
    // With the work done by the submit itself, a program that skips its wait gets the right result.
    assert_eq!(
        run(
            "--serialize --fault vkWaitForFences=out_of_memory",
            "ignore-wait"
        )
        .exits(0)
        .stdout,
        RIGHT
    );
    let line = format!("faultsweep run --serialize -- {}", program("everything"));
    assert_eq!(
        Workdir::with_lavapipe().sh(&line).exits(0).stdout,
        RIGHT,
        "work that waits for the host is not waited for"
    );
}

/// A server's second request comes after the lift. An error there would make it `poisoned`.
#[test]
fn a_fault_that_has_not_shown_ends_when_it_is_lifted() {
    let run = |fault: &str, lifts: bool| {
        let workdir = Workdir::with_lavapipe();
        let paused = program("paused");
        let line = format!("faultsweep run --fault vkQueueSubmit={fault} -- {paused}");
        std::thread::scope(|scope| {
            let running = scope.spawn(|| workdir.sh(&line));
            eventually("the program submitted", || workdir.path("state").exists());
            if lifts {
                let state = faultsweep_inject::State::open(workdir.read("state").as_ref());
                state.unwrap().lift();
            }
            workdir.write("go", "");
            running.join().unwrap()
        })
    };
    run("device_lost,deferred", false)
        .exits(1)
        .says("vkWaitForFences failed: VK_ERROR_DEVICE_LOST");
    for fault in ["device_lost,deferred", "out_of_memory,deferred", "hang"] {
        assert_eq!(run(fault, true).exits(0).stdout, RIGHT, "{fault}");
    }
}

#[test]
fn a_hung_device_times_out_only_a_wait_that_has_a_limit() {
    let sweep = |workdir: Workdir, timeout| {
        workdir.sh(&format!(
            "faultsweep --timeout {timeout} --only vkQueueSubmit --faults hang -- {}",
            planted()
        ));
        tally(workdir.report().trials())
    };
    assert_eq!(sweep(Workdir::with_lavapipe(), 5), "1 hung");
    assert_eq!(
        sweep(Workdir::with_lavapipe().env("WATCHDOG", "1"), 60),
        "1 reported"
    );
}
