//! Back ends that link faultsweep, under the command: Vulkan on ash, C, and those of docs/linking.md.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::common::builds::{libraries, sharing_the_checkouts_build};
use crate::common::fixtures::{example, root, shader};
use crate::common::{Ran, Workdir, engines, set, tally};

fn vulkan_backend() -> String {
    let shader = shader(&root().join("examples/vulkan_backend/scale.comp"));
    format!("{} {shader}", example("vulkan_backend"))
}

#[test]
fn a_short_limit_ends_the_vulkan_back_end_in_alloc_failed() {
    let (workdir, backend) = (Workdir::with_lavapipe(), vulkan_backend());
    let limited = |limit| workdir.sh(&format!("GGML_POOL_LIMIT_MB={limit} {backend}"));
    let sum: u64 = (0..1 << 18).map(|at| at * (at % 251) + 1).sum();
    assert_eq!(limited("2").exits(0).stdout, format!("{sum}\n"));
    for (limit, refused, phase) in [
        ("0.5", "weights", "load"),
        ("1.5", "transient arena", "compute"),
    ] {
        limited(limit)
            .exits(1)
            .says(&format!(
                "AllocFailed: refused: {refused} needs 1048576 bytes"
            ))
            .says(&format!("(set by GGML_POOL_LIMIT_MB) during {phase}"));
    }
}

#[test]
fn the_vulkan_back_end_gives_a_drivers_error_its_status() {
    let (workdir, backend) = (Workdir::with_lavapipe(), vulkan_backend());
    for (rule, start) in [
        ("vkAllocateMemory=out_of_memory", "AllocFailed: vkAllocate"),
        ("vkQueueSubmit=device_lost", "Failed: vkQueueSubmit"),
    ] {
        let ran = workdir.sh(&format!("faultsweep run --fault {rule} -- {backend}"));
        assert!(ran.stderr.starts_with(start), "{ran}");
    }
}

/// A failed command takes its memory with it, so only the validation layer can see what an error
/// path leaves behind, or destroys while it is in use.
#[test]
fn a_sweep_of_the_vulkan_back_end_is_clean() {
    let backend = vulkan_backend();
    let workdir = Workdir::with_lavapipe().env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");
    workdir
        .sh(&format!("VK_LOADER_DEBUG=layer {backend}"))
        .says("libVkLayer_khronos_validation.so");
    workdir
        .sh(&format!("faultsweep --api linked,vulkan -- {backend}"))
        .exits(0);
    let report = workdir.report();
    for trial in report.trials() {
        let log = workdir.read(Path::new("faultsweep.out").join(trial.get("log")));
        assert!(
            trial.verdict() == "reported" && !log.contains("VUID"),
            "{log}"
        );
    }
    for function in ["charge", "vkAllocateMemory", "vkMapMemory"] {
        let trials = report.select(function, "out_of_memory", "once");
        assert_eq!(tally(trials), "2 reported", "{function}");
    }
    for function in ["vkQueueSubmit", "vkWaitForFences"] {
        report.select(function, "out_of_memory", "once");
        report.select(function, "device_lost", "once");
    }

    // With no way to learn that the work has ended, it must destroy nothing.
    let blind = "vkWaitForFences=out_of_memory;vkDeviceWaitIdle=out_of_memory";
    let ran = workdir.sh(&format!("faultsweep run --fault '{blind}' -- {backend}"));
    assert!(!ran.to_string().contains("VUID"), "{ran}");
    ran.says("AllocFailed: vkWaitForFences");
}

/// A working directory with the C libraries installed where CMake and pkg-config find them.
fn workdir_with_libraries() -> Workdir {
    let prefix = libraries();
    Workdir::new()
        .env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"))
        .env("CMAKE_PREFIX_PATH", prefix)
        .env("PROGRAMS", root().join("capi/tests/programs"))
}

#[test]
fn the_command_sweeps_a_c_program_however_it_is_linked() {
    let workdir = workdir_with_libraries();
    let source = fs::read_to_string(root().join("capi/tests/programs/backend.c")).unwrap();
    for package in [
        "faultsweep",
        "faultsweep-static",
        "faultsweep-core",
        "faultsweep-core-static",
    ] {
        workdir.sh(&format!(
            r#"cc -O2 "$PROGRAMS/main.c" "$PROGRAMS/backend.c" -o main -Wl,-rpath,"$CMAKE_PREFIX_PATH/lib" \
                $(pkg-config --cflags --libs {package})"#
        ))
        .exits(0);
        workdir
            .sh(&format!(
                "ldd main | grep -E 'lib{}.so.0'",
                package.trim_end_matches("-static")
            ))
            .exits(package.ends_with("-static").into());
        workdir
            .sh("faultsweep --api linked -- ./main none")
            .exits(0)
            .says(" at 5 sites: ");

        for (flaw, verdict, label) in [
            ("drop-token", "misreported", "transient arena"),
            ("ignore-status", "swallowed", "graph_compute"),
            ("forget-release", "leaked", "upload"),
            ("abort", "crashed", "host weight"),
        ] {
            let line = source
                .lines()
                .position(|line| line.contains(&format!("\"{label}\"")));
            // With no debug information too, the library's own frames are left out.
            workdir
                .sh(&format!("faultsweep --api linked -- ./main {flaw}"))
                .exits(1)
                .says("\n    in      decode < main\n")
                .says(&format!("backend.c:{}\n    result", line.unwrap() + 1));
            let report = workdir.report();
            let findings = report
                .trials()
                .into_iter()
                .filter(|trial| trial.is_finding());
            let findings =
                findings.map(|trial| format!("{} {}", trial.verdict(), trial.get("label")));
            assert_eq!(
                findings.collect::<BTreeSet<_>>(),
                set([&format!("{verdict} {label}")])
            );
        }
    }
}

#[test]
#[ignore = "needs micromamba"]
fn our_statuses_are_those_of_the_real_ggml_header() {
    let workdir = workdir_with_libraries().env("GGML", engines::llama().join("include"));
    workdir
        .sh(
            r#"cmake -S "$PROGRAMS" -B build -DGGML_INCLUDE_DIR="$GGML" &&
        cmake --build build --target ggml_status && build/ggml_status"#,
        )
        .exits(0);
}

/// The code blocks of docs/linking.md before its part on ggml, and from its part on Rust on.
fn page() -> [Vec<(String, String)>; 2] {
    let page = fs::read_to_string(root().join("docs/linking.md")).unwrap();
    let blocks = |part: &str| {
        let fenced = part.split("```").skip(1).step_by(2);
        let blocks = fenced.map(|block| block.split_once('\n').unwrap());
        blocks
            .map(|(language, code)| (language.into(), code.into()))
            .collect()
    };
    let (cpp, rest) = page.split_once("\n## A ggml back end\n").unwrap();
    [cpp, rest.split_once("\n## Rust\n").unwrap().1].map(blocks)
}

/// Saves each block under the name in its first line, then runs the shell blocks.
fn follow(workdir: &Workdir, blocks: &[(String, String)]) -> Ran {
    let mut script = "set -e\n".to_owned();
    for (language, code) in blocks {
        match language.as_str() {
            "sh" => script += code,
            "text" => {}
            _ => {
                let name = code.split_whitespace().nth(1).unwrap();
                fs::create_dir_all(workdir.path(name).parent().unwrap()).unwrap();
                workdir.write(
                    name,
                    code.replace("../faultsweep", root().to_str().unwrap()),
                );
            }
        }
    }
    workdir.sh(&script).exits(0)
}

const PASSED: &str = "5 trials at 2 sites: 5 reported";

fn follow_the_cpp_part(ggml: PathBuf) {
    let workdir = workdir_with_libraries()
        .env("CMAKE_INCLUDE_PATH", ggml)
        .env("CXXFLAGS", "-Wall -Wextra -Werror");
    let [blocks, _] = page();
    let ran = follow(&workdir, &blocks);
    assert_eq!(ran.stdout.matches(PASSED).count(), 2, "{ran}");

    let main = "int main() { return graph_compute(2, 1) != GGML_STATUS_FAILED; }";
    workdir.write("before.cpp", workdir.read("before.hpp") + main);
    workdir
        .sh(r#"c++ -I"$CMAKE_INCLUDE_PATH" before.cpp && ./a.out"#)
        .exits(0);

    let (before, after) = (workdir.read("before.hpp"), workdir.read("backend.hpp"));
    let (_, old_handler) = before.split_once("} catch").unwrap();
    let (body, _) = after.split_once("} catch").unwrap();
    workdir.write("backend.hpp", format!("{body}}} catch{old_handler}}};\n"));
    let mut failed = workdir
        .sh("cmake --build build --target sweep_test && build/sweep_test")
        .exits(1);
    let (_, shown) = blocks
        .iter()
        .find(|(language, _)| language == "text")
        .unwrap();
    for part in shown.split('…') {
        failed = failed.says(part);
    }
}

#[test]
fn the_cpp_on_the_linking_page_does_what_it_says() {
    let include = Workdir::new();
    include.write(
        "ggml.h",
        "enum ggml_status { GGML_STATUS_ALLOC_FAILED = -2, GGML_STATUS_FAILED, GGML_STATUS_SUCCESS };",
    );
    follow_the_cpp_part(include.path(""));
}

#[test]
#[ignore = "needs micromamba"]
fn the_cpp_on_the_linking_page_builds_with_the_real_ggml_header() {
    follow_the_cpp_part(engines::llama().join("include"));
}

#[test]
#[ignore = "slow: compiles the library with the page's features"]
fn the_rust_on_the_linking_page_does_what_it_says() {
    let workdir = sharing_the_checkouts_build(Workdir::new());
    // With the checkout's versions and no debug information, most dependencies are already compiled.
    fs::copy(root().join("Cargo.lock"), workdir.path("Cargo.lock")).unwrap();
    let workdir = workdir
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env("CARGO_NET_OFFLINE", "true");
    let [_, blocks] = page();
    follow(&workdir, &blocks).says("1 passed").says(PASSED);

    let source = workdir.read("src/main.rs");
    let reworded = source.replace(r#"arena")?"#, r#"arena").map_err(|_| "no room")?"#);
    workdir.write("src/main.rs", reworded);
    workdir
        .sh("cargo test")
        .exits(101)
        .says("misreported: the caller is not told the cause when charge:transient arena");
}
