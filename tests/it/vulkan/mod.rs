//! The Vulkan layer and every verdict of a command, on lavapipe.

mod cards;
mod device_loss;
mod faults;
mod layer;
mod memory;
mod sweeps;

use crate::common::fixtures::{compile, shader, source};
use crate::common::{Ran, Workdir};

const RIGHT: &str = "2.25 6.25 12.25 20.25 30.25 42.25 56.25 72.25\n";
const VALIDATION: &str = "VK_LAYER_KHRONOS_validation";

fn program(name: &str) -> String {
    let program = compile(&format!("vulkan/{name}.c"), name, &["-lvulkan", "-lm"]);
    format!("{program} {}", shader(&source("vulkan/square.comp")))
}

fn planted() -> String {
    program("planted")
}

fn run(options: &str, flaws: &str) -> Ran {
    Workdir::with_lavapipe().sh(&format!(
        "faultsweep run {options} -- {} {flaws}",
        planted()
    ))
}
