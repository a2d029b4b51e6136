//! The guard, with no faultsweep command involved unless a test says so.

use super::*;
use crate::common::builds::libraries;
use crate::common::{Ran, Workdir, tally};

pub fn guard() -> String {
    libraries()
        .join("lib/libfaultsweep-ggml.so")
        .display()
        .to_string()
}

/// Runs the engine under the guard, with these variables.
fn guarded(build: Build, variables: &str) -> Ran {
    Workdir::new().sh(&format!(
        "{variables} LD_PRELOAD={} {}",
        guard(),
        engine(build)
    ))
}

const ABORTED: i32 = 128 + libc::SIGABRT;

#[test]
fn it_needs_no_cpp_runtime_and_is_silent_where_there_is_no_ggml() {
    let workdir = Workdir::new();
    workdir
        .sh(&format!("readelf -d {} | grep -E 'stdc|gcc_s'", guard()))
        .exits(1);
    let ran = workdir.sh(&format!("GGML_POOL_LIMIT_MB=nonsense LD_PRELOAD={} python3 -c 'import ctypes; print(ctypes.CDLL(None).abs(-3))'", guard()));
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (Some(0), "3\n", ""));
}

#[test]
fn every_build_obeys_the_limit_and_shows_it() {
    for build in BUILDS {
        let ran = guarded(build, "GGML_POOL_LIMIT_MB=2100B").exits(0);
        assert_eq!((&*ran.stdout, &*ran.stderr), (RIGHT, ""));
        guarded(build, "GGML_VULKAN0_POOL_LIMIT_MB=2099B").exits(1).says(
            "faultsweep guard: refused: Vulkan0 needs 100 bytes, but pool Vulkan0 holds 2000 of 2099 \
             (set by GGML_VULKAN0_POOL_LIMIT_MB) during load; largest: Vulkan0 2000 (POOL_EXHAUSTED)\n",
        );
        let shown = guarded(build, "TEST=memory GGML_POOL_LIMIT_MB=5000B").stdout;
        assert_eq!(shown, "5000 5000 5000 5000\n");
    }
    guarded(Build::Shared, "GGML_POOL_LIMIT_MB=lots")
        .exits(1)
        .says("GGML_POOL_LIMIT_MB=\"lots\" is not a valid limit");
}

/// The device computes garbage with a state that has thrown, and loses the work of a wait that has.
#[test]
fn an_exception_in_a_graph_or_its_wait_is_a_status_and_the_next_graph_is_right() {
    for build in BUILDS {
        for entry in ["graph_compute", "synchronize"] {
            let ran = guarded(build, &format!("THROW={entry}:1")).exits(1);
            assert_eq!(ran.stdout, "status -2\nresult 42\n", "{build:?} {entry}");
            ran.says("failed (out_of_memory): submit: ErrorOutOfDeviceMemory\n");
        }
    }
    let printed = |variables| guarded(Build::Shared, variables).exits(1).stdout;
    assert_eq!(printed("THROW=graph_compute:9"), "status -2\nstatus -2\n");
    assert_eq!(
        printed("THROW=graph_compute:1 TEST=not-std"),
        "status -3\nresult 42\n"
    );
    assert_eq!(
        printed("THROW=graph_compute:1 TEST=lost"),
        "status -3\nstatus -3\n"
    );
    assert_eq!(printed("THROW=alloc_buffer:1"), "result 42\n");
}

#[test]
fn an_entry_point_with_no_status_is_tried_again_and_then_aborts_with_the_class() {
    for entry in ["set_tensor", "get_tensor", "idle_synchronize"] {
        let once = guarded(Build::Shared, &format!("THROW={entry}:1")).exits(0);
        assert_eq!(once.says("succeeded when it was tried again").stdout, RIGHT);
        let twice = guarded(Build::Shared, &format!("THROW={entry}:2")).exits(ABORTED);
        assert_eq!(
            twice
                .says("failed with out_of_memory, and ggml has no way")
                .stdout,
            ""
        );
    }
    // After these, a second try could seem to succeed.
    guarded(Build::Shared, "THROW=get_tensor:1 TEST=fence").exits(ABORTED);
    guarded(Build::Shared, "THROW=get_tensor:1 TEST=lost")
        .exits(ABORTED)
        .says("with device_lost");
    assert_eq!(
        guarded(Build::Shared, "THROW=free:1").exits(0).stdout,
        RIGHT
    );
}

#[test]
fn it_leaves_cuda_its_queue_and_its_free_function() {
    let ran = guarded(
        Build::Inlined,
        "DEVICE=CUDA0 GGML_POOL_LIMIT_MB=2100B THROW=get_tensor:9",
    );
    assert_eq!(
        ran.exits(0).stdout,
        RIGHT,
        "a blocking read would have thrown"
    );
}

#[test]
fn with_tables_that_it_does_not_know_it_only_warns() {
    let ran = guarded(Build::Shared, "TEST=future GGML_POOL_LIMIT_MB=0").exits(0);
    assert_eq!((&*ran.stdout, ran.stderr.lines().count()), (RIGHT, 1));
    ran.says("faultsweep guard: warning: a ggml back end has interface version 99")
        .says("so the guard leaves it alone\n");
}

#[test]
fn a_back_end_can_ask_for_it_with_nothing_preloaded() {
    let rpath = format!("-Wl,-rpath,{}", libraries().join("lib").display());
    let engine = engine_with(Build::Shared, &[], &["-DASKS_FOR_GUARD", &guard(), &rpath]);
    let run = |variables| Workdir::new().sh(&format!("DEVICE=Mine0 {variables} {engine}"));
    assert_eq!(run("GGML_POOL_LIMIT_MB=2100B").exits(0).stdout, RIGHT);
    run("GGML_POOL_LIMIT_MB=2099B")
        .exits(1)
        .says("(POOL_EXHAUSTED)");
    assert_eq!(run("THROW=synchronize:1").stdout, "status -2\nresult 42\n");
}

#[test]
fn a_guarded_program_is_swept_with_each_site_seen_once() {
    for build in BUILDS {
        let workdir = Workdir::new();
        let sweep = "faultsweep --api ggml --faults out_of_memory --modes once";
        workdir
            .sh(&format!(
                "{sweep} -- env LD_PRELOAD={} {}",
                guard(),
                engine(build)
            ))
            .exits(0);
        assert_eq!(tally(workdir.report().trials()), "8 reported", "{build:?}");
        let both = format!(
            "LD_PRELOAD={} THROW=synchronize:1 faultsweep run -- {}",
            guard(),
            engine(build)
        );
        assert_eq!(workdir.sh(&both).stdout, "status -2\nresult 42\n");
    }
}
