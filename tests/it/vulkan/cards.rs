//! Discrete cards and reordered devices, which a test layer simulates over lavapipe.

use super::{RIGHT, planted, program};
use crate::common::fixtures::{compile, lavapipe};
use crate::common::{Workdir, set};

/// Writes the manifest of `layer.c`, built with `flags`, into `folder` of the working directory.
fn install_layer(workdir: &Workdir, folder: &str, flags: &[&str]) {
    let flags = [&["-shared", "-fPIC"], flags].concat();
    let manifest = serde_json::json!({
        "file_format_version": "1.1.2",
        "layer": {
            "name": "VK_LAYER_TEST_machine",
            "type": "GLOBAL",
            "library_path": compile("vulkan/layer.c", "libmachine.so", &flags),
            "api_version": "1.3.0",
            "implementation_version": "1",
            "description": "Makes lavapipe look like another machine",
            "disable_environment": { "NO_TEST_LAYER": "1" },
        },
    });
    std::fs::create_dir_all(workdir.path(folder)).unwrap();
    workdir.write(&format!("{folder}/machine.json"), manifest.to_string());
}

/// A working directory in which lavapipe looks like a discrete card, with heaps of 768 and 256 MiB.
fn with_simulated_card() -> Workdir {
    let workdir = Workdir::with_lavapipe();
    install_layer(&workdir, "layers", &[]);
    let layers = workdir.path("layers");
    workdir
        .env("VK_ADD_LAYER_PATH", layers)
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_TEST_machine")
}

#[test]
fn the_heaps_of_a_card_add_up_to_the_limit() {
    for (options, memory) in [
        ("", "total 1024, free 1024"),
        ("--limit 100MiB", "total 100, free 95"),
        ("--limit 5MiB", "total 5, free 0"),
    ] {
        let line = format!("faultsweep run {options} -- {}", program("weights"));
        let ran = with_simulated_card().sh(&line).exits(0);
        assert_eq!(ran.stdout, format!("{RIGHT}{memory}\n"));
    }
}

/// A read of the weights would crash. The small buffer of results is in the same kind of memory.
#[test]
fn slow_memory_is_searched_for_results_only_while_there_is_little_of_it() {
    let workdir = with_simulated_card();
    let options = "--only vkQueueSubmit,vkWaitForFences --faults device_lost,corrupt:zero";
    workdir
        .sh(&format!("faultsweep {options} -- {}", program("weights")))
        .exits(1)
        .says("more than 64 KiB of host-visible memory on a discrete card");
    let expected = set([
        "swallowed vkQueueSubmit corrupt:zero",
        "swallowed vkWaitForFences device_lost",
    ]);
    assert_eq!(workdir.report().findings(), expected);
}

/// The program takes the first device that it is given, which is the last of the driver's.
#[test]
fn a_device_has_the_number_that_the_program_sees() {
    let workdir = Workdir::new();
    install_layer(&workdir, "data/vulkan/implicit_layer.d", &["-DREVERSED"]);
    let mut manifest = workdir.json(lavapipe());
    let library = &mut manifest["ICD"]["library_path"];
    std::fs::copy(library.as_str().unwrap(), workdir.path("second.so")).unwrap();
    *library = "./second.so".into();
    let second = workdir.write("second.json", manifest.to_string());
    let (drivers, data) = (
        std::env::join_paths([lavapipe(), second]),
        workdir.path("data"),
    );
    let workdir = workdir
        .env("VK_DRIVER_FILES", drivers.unwrap())
        .env("XDG_DATA_HOME", data)
        .env("NODEVICE_SELECT", "1");
    let run =
        |options: &str| workdir.sh(&format!("faultsweep run {options} -- {} heap", planted()));
    run("--fault vkCreateBuffer=out_of_memory,device=0")
        .exits(1)
        .says("vkCreateBuffer failed");
    run("--fault vkCreateBuffer=out_of_memory,device=1")
        .exits(0)
        .says("never fired");
    run("--limit 4096").exits(0).says("heap 4096 4096");
    // The listing by which the devices are numbered is no call of the program's.
    run("--fault vkEnumeratePhysicalDevices=out_of_memory,in=vkCreateDevice")
        .exits(0)
        .says("never fired");
}
