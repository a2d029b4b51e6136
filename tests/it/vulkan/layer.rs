//! The layer changes nothing but the fault, and works beside other layers.

use std::collections::BTreeSet;

use super::{VALIDATION, planted, program};
use crate::common::Workdir;

#[test]
fn with_no_rule_the_output_is_the_same_byte_for_byte() {
    let workdir = Workdir::with_lavapipe();
    for command in [
        format!("{} heap", planted()),
        program("everything"),
        "sh -c 'echo out; echo err >&2; exit 7'".to_owned(),
    ] {
        let (plain, under) = (
            workdir.sh(&command),
            workdir.sh(&format!("faultsweep run -- {command}")),
        );
        assert!(!plain.stdout.is_empty());
        assert_eq!(
            (plain.code, plain.stdout, plain.stderr),
            (under.code, under.stdout, under.stderr)
        );
    }
}

#[test]
fn validation_below_the_layer_reports_nothing_under_any_fault() {
    let workdir = Workdir::with_lavapipe().env("VK_INSTANCE_LAYERS", VALIDATION);
    // It is on, and it is below: it sees a bad call only if the layer lets that through.
    workdir
        .sh(&format!("faultsweep run -- {} invalid", planted()))
        .says("VUID-VkBufferCreateInfo-size");
    let hidden = workdir
        .sh(&format!(
            "faultsweep run --fault vkCreateBuffer=out_of_memory -- {} invalid",
            planted()
        ))
        .exits(1);
    assert!(!hidden.stdout.contains("VUID"), "{hidden}");

    let faults = "out_of_memory,device_lost,unavailable,unsupported,device_lost+after,device_lost+deferred,out_of_memory+after";
    let mut swept = BTreeSet::new();
    for name in ["planted", "everything"] {
        workdir
            .sh(&format!(
                "faultsweep --layers --jobs 2 --out {name} --faults {faults} -- {}",
                program(name)
            ))
            .exits(0);
        for trial in workdir.report_in(name).trials() {
            let log = workdir.read(format!("{name}/{}", trial.get("log")));
            assert!(
                !log.contains("Validation") && !log.contains("VUID"),
                "{log}"
            );
            swept.insert(trial.get("function").to_owned());
        }
    }
    let fallible = faultsweep_inject::Api::Vulkan
        .functions()
        .iter()
        .filter(|function| !function.errors.is_empty());
    let missed: Vec<_> = fallible
        .map(|function| function.name)
        .filter(|name| !swept.contains(*name))
        .collect();
    assert_eq!(
        missed,
        ["vkMapMemory2", "vkQueueBindSparse"],
        "only these need more than Debian's lavapipe has"
    );
}

#[test]
fn the_layer_loads_beside_the_users_own_search_path() {
    let workdir =
        Workdir::with_lavapipe().env("VK_LAYER_PATH", "/usr/share/vulkan/explicit_layer.d");
    workdir
        .sh(&format!(
            "faultsweep run --fault vkCreateFence=out_of_memory -- {}",
            planted()
        ))
        .exits(1);
}
