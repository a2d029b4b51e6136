//! The core library, as a back end's build gets it.

use crate::common::Workdir;
use crate::common::builds::libraries;
use crate::common::fixtures::root;

/// A back end's project, which gets faultsweep by `method`, links `library`, and is swept.
fn build_and_sweep(workdir: &Workdir, method: &str, library: &str) {
    let programs = root().join("capi/tests/programs");
    let lists = format!(
        "cmake_minimum_required(VERSION 3.16)\nproject(backend C)\n{method}\n\
         add_executable(main {0}/main.c {0}/backend.c)\ntarget_link_libraries(main faultsweep::{library})\n",
        programs.display()
    );
    workdir.write("CMakeLists.txt", lists);
    let cargo_builds = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("core-build");
    workdir.sh(&format!(
        "rm -rf build && cmake -B build -DFAULTSWEEP_CARGO_TARGET_DIR='{}' && cmake --build build",
        cargo_builds.display()
    ))
    .exits(0);
    workdir
        .sh("faultsweep -- build/main none")
        .exits(0)
        .says(" at 5 sites: ");
}

#[test]
#[ignore = "slow: makes an optimised build"]
fn cmake_builds_it_from_source_and_it_is_small() {
    let (workdir, source) = (Workdir::new(), root().display());
    build_and_sweep(
        &workdir,
        &format!("add_subdirectory({source} faultsweep)"),
        "core",
    );
    workdir
        .sh("strip -o core.so build/faultsweep/capi/prefix/lib/libfaultsweep-core.so")
        .exits(0);
    let bytes = workdir.path("core.so").metadata().unwrap().len();
    assert!(bytes <= 500_000, "the stripped core has {bytes} bytes");

    let fetch = format!(
        "include(FetchContent)\nFetchContent_Declare(faultsweep SOURCE_DIR {source})\nFetchContent_MakeAvailable(faultsweep)"
    );
    build_and_sweep(&workdir, &fetch, "core_static");
}

#[test]
fn find_package_finds_it_and_only_the_command_can_make_it_fail() {
    let workdir = Workdir::new().env("CMAKE_PREFIX_PATH", libraries());
    build_and_sweep(&workdir, "find_package(faultsweep REQUIRED)", "core");
    let rule = "charge:*arena=out_of_memory";
    workdir.sh("build/main none").exits(0);
    workdir
        .sh(&format!(
            "FAULTSWEEP_RULES='{rule}' faultsweep run -- build/main none"
        ))
        .exits(1)
        .says("(POOL_EXHAUSTED)");
    workdir
        .sh(&format!("FAULTSWEEP_RULES='{rule}' build/main none"))
        .says("FAULTSWEEP_RULES is set, but libfaultsweep-core has no injector");
}
