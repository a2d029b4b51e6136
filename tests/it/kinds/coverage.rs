//! What a sweep could miss: it either reaches it, or names it as a gap.

use super::*;
use crate::common::fixtures::shader;
use crate::rig::Simulated;

#[test]
fn a_sweep_that_saw_everything_has_no_gap() {
    let report = sweep(
        &Workdir::new(),
        &format!("-- {}", program("job.c")),
        "reported",
    );
    assert_eq!(report.0["gaps"], serde_json::json!([]));
}

#[test]
fn sites_that_merge_for_lack_of_unwind_tables_are_all_tried() {
    let engine = |flaws| {
        let no_tables = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"];
        program_with("merged.c", &[&no_tables[..], &["-s", flaws]].concat())
    };
    let reports = sweep_each(
        "--modes once -- WORDS",
        [
            (&engine("-DUNCHECKED=2"), "crashed reported"),
            (&engine("-DUNCHECKED=-1"), "reported"),
        ],
    );
    for report in &reports {
        assert_eq!(report.trials().len(), 5);
        assert!(has_gap(report, "incomplete_stack"), "{}", report.0["gaps"]);
    }
}

#[test]
fn the_hooks_follow_an_exec_that_clears_the_environment() {
    let job = program("job.c");
    let reports = sweep_each(
        &format!("{ALLOCATIONS} -- WORDS"),
        [
            (&format!("env -i {job} unchecked"), "crashed"),
            (&format!("env -u LD_PRELOAD {job} unchecked"), "crashed"),
            (&format!("{job} clear-environment unchecked"), "crashed"),
            (&format!("{job} clear-environment"), "reported"),
        ],
    );
    assert!(
        !reports
            .iter()
            .any(|report| has_gap(report, "unhooked_process"))
    );
}

#[test]
fn a_process_without_hooks_is_a_gap_and_no_finding() {
    let tool = compile("kinds/idle.c", "static-tool", &["-DSTATIC", "-static"]);
    let workdir = Workdir::new();
    let ran = workdir
        .sh(&format!(
            "faultsweep -- sh -c '{tool} && {}'",
            program("job.c")
        ))
        .exits(0);
    let gaps = &workdir.report().0["gaps"];
    assert_eq!(each(gaps, "kind"), ["unhooked_process"]);
    assert!(each(gaps, "detail")[0].contains("static-tool"), "{gaps}");
    assert!(ran.stdout.contains("static-tool"), "{ran}");
}

#[test]
fn an_api_that_is_loaded_but_allocates_nothing_is_a_gap() {
    let idle = compile("kinds/idle.c", "idle", &[&Simulated::Cuda.library()]);
    let arguments = format!(
        "--faults out_of_memory -- sh -c '{idle} && {}'",
        program("job.c")
    );
    let report = sweep(&Simulated::Cuda.workdir(), &arguments, "reported");
    let gaps = &report.0["gaps"];
    assert_eq!(each(gaps, "kind"), ["no_allocation_seen"]);
    assert!(
        each(gaps, "detail")[0].to_lowercase().contains("cuda"),
        "{gaps}"
    );
}

#[test]
fn hits_that_were_left_out_are_a_gap() {
    let [some, all] = sweep_each(
        &format!("{COMPUTATIONS} WORDS -- {} layers", program("job.c")),
        [("", "reported"), ("--hits all", "reported")],
    );
    assert!(has_gap(&some, "untried_hits"));
    assert!(!has_gap(&all, "untried_hits"));
}

#[test]
fn depth_2_fails_the_sites_that_only_an_error_path_reaches() {
    let fallbacks = program("fallbacks.c");
    let [shallow, deep, _] = sweep_each(
        &format!("{ALLOCATIONS} WORDS"),
        [
            (&format!("-- {fallbacks} unchecked-chunk"), "recovered"),
            (
                &format!("--depth 2 -- {fallbacks} unchecked-chunk"),
                "crashed recovered",
            ),
            (&format!("--depth 2 -- {fallbacks}"), "recovered reported"),
        ],
    );
    assert!(has_gap(&shallow, "error_path_sites"));
    assert!(!has_gap(&deep, "error_path_sites"));
    for trial in deep.trials().into_iter().filter(|trial| trial.is_finding()) {
        assert!(trial.is_under("work_in_chunks"), "{trial:?}");
        assert_eq!(items(&trial.json["faults"]).len(), 2, "{trial:?}");
    }
}

#[test]
fn a_finding_at_depth_2_can_be_replayed() {
    let workdir = Workdir::new();
    let arguments = format!(
        "{ALLOCATIONS} --depth 2 -- {} unchecked-chunk",
        program("fallbacks.c")
    );
    let report = sweep(&workdir, &arguments, "crashed recovered");
    let finding = report.trials().into_iter().find(|trial| trial.is_finding());
    workdir
        .sh(finding.unwrap().get("replay"))
        .exits(1)
        .says("crashed");
    workdir
        .sh("faultsweep --depth 0 -- true")
        .exits(2)
        .says("--depth");
}

#[test]
fn sites_of_the_systems_vulkan_layers_are_left_out_unless_asked_for() {
    // Mesa's device-select layer lists the devices by calls of its own.
    const LISTING: &str = "vkEnumeratePhysicalDevices";
    let planted = compile("vulkan/planted.c", "planted", &["-lvulkan", "-lm"]);
    let command = format!("{planted} {}", shader(&source("vulkan/square.comp")));
    let [default, by_flag, by_name] =
        ["", "--layers", &format!("--only {LISTING}")].map(|options| {
            let arguments = format!("--faults unavailable --modes once {options} -- {command}");
            sweep(&Workdir::with_lavapipe(), &arguments, "reported")
        });
    let listings = |report: &Report| {
        let trials = report.trials().into_iter();
        trials
            .filter(|trial| trial.get("function") == LISTING)
            .count()
    };
    assert!(has_gap(&default, "layer_sites") && !has_gap(&by_flag, "layer_sites"));
    assert!(listings(&default) < listings(&by_flag));
    assert_eq!(listings(&by_name), listings(&by_flag));
    // The layer only passes this call on, so the site is the program's.
    assert_eq!(
        default
            .select("vkCreateInstance", "unavailable", "once")
            .len(),
        1
    );
}
