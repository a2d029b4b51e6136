//! Memory limits and `--no-realloc`.

use super::{RIGHT, planted, run};
use crate::common::Workdir;

#[test]
fn a_limit_refuses_and_shows_in_both_memory_queries() {
    assert_eq!(
        run("--limit 4096", "heap").exits(0).stdout,
        format!("heap 4096 4096\n{RIGHT}")
    );
    run("--limit 4095", "")
        .exits(1)
        .says("VK_ERROR_OUT_OF_DEVICE_MEMORY")
        .says("POOL_EXHAUSTED")
        .says("in allocate <");
    for variable in ["GGML_POOL_LIMIT_MB", "GGML_VULKAN_POOL_LIMIT_MB"] {
        let under = |value| {
            Workdir::with_lavapipe()
                .env(variable, value)
                .sh(&format!("faultsweep run -- {} heap", planted()))
        };
        under("0.5").exits(0).says("heap 524288 524288");
        under("0").exits(1).says(variable);
        under("lots").exits(2).says(variable);
    }
}

#[test]
fn no_realloc_names_an_allocation_after_the_first_submit() {
    assert_eq!(run("--no-realloc", "").exits(0).stderr, "");
    run("--no-realloc", "grow")
        .exits(1)
        .says("POOL_SEALED")
        .says("1000 bytes")
        .says("grow_later");
}
