//! The release archive, unpacked outside the checkout.

use std::path::Path;

use crate::common::builds::{AS_TESTED, sharing_the_checkouts_build};
use crate::common::fixtures::{compile, root, shader, source};
use crate::common::{Ran, Workdir};

const CONTENTS: &[&str] = &[
    "include/faultsweep.h",
    "include/faultsweep.hpp",
    "include/faultsweep_ggml.h",
    "lib/libfaultsweep-ggml.so",
    "share/bash-completion/completions/faultsweep",
    "share/doc/faultsweep/LICENSE-APACHE",
    "share/doc/faultsweep/LICENSE-MIT",
    "share/doc/faultsweep/README.md",
    "share/doc/faultsweep/docs/linking.md",
    "share/fish/vendor_completions.d/faultsweep.fish",
    "share/man/man1/faultsweep.1",
    "share/zsh/site-functions/_faultsweep",
];

/// A working directory with the archive's folder, renamed to `kit`, and copies of the C programs.
fn unpacked(options: &[&str]) -> Workdir {
    let workdir = sharing_the_checkouts_build(Workdir::with_lavapipe());
    assert!(!workdir.path("").starts_with(root()));
    let mut release = workdir.command(root().join("scripts/release"));
    let made = Ran::of(release.args(["--out", "dist"]).args(options)).exits(0);

    let (version, machine) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let name = format!("faultsweep-{version}-{machine}-linux");
    assert!(
        made.stdout.ends_with(&format!("/dist/{name}.tar.gz\n")),
        "{made}"
    );
    let kit = workdir.path("kit");
    let workdir = workdir
        .env("CHECKOUT", root())
        .env("CMAKE_PREFIX_PATH", &kit)
        .env("PKG_CONFIG_PATH", kit.join("lib/pkgconfig"));
    workdir.sh(&format!(
        r#"(cd dist && sha256sum -c ./*.sha256) && tar -xf dist/{name}.tar.gz && mv {name} kit &&
            cp -R "$CHECKOUT/capi/tests/programs" ."#
    ))
    .exits(0);
    workdir
}

fn it_is_whole_and_names_no_place_of_the_build(workdir: &Workdir) {
    for file in CONTENTS {
        assert!(
            !workdir.read(Path::new("kit").join(file)).is_empty(),
            "{file}"
        );
    }
    assert!(
        workdir
            .read("kit/share/man/man1/faultsweep.1")
            .contains(".TH faultsweep 1")
    );
    workdir
        .sh("grep -q Copyright kit/share/doc/faultsweep/third-party/regex-1.*/LICENSE-MIT")
        .exits(0);
    workdir.sh(
        "bash -c '. kit/share/bash-completion/completions/faultsweep && complete -p faultsweep'",
    )
    .exits(0);
    workdir.sh(
        r#"grep -rIF -e "$CHECKOUT/" -e "$PWD" -e "${CARGO_HOME:-$HOME/.cargo}" -e @VERSION@ kit"#,
    )
    .exits(1);
}

/// Only the shim that the command carries can see the calls of an unmodified program.
fn it_runs_the_main_job(workdir: &Workdir) {
    workdir
        .sh("kit/bin/faultsweep demo")
        .exits(0)
        .says("misreported");
    let program = compile("vulkan/planted.c", "planted", &["-lvulkan", "-lm"]);
    let program = format!("{program} {}", shader(&source("vulkan/square.comp")));
    workdir
        .sh(&format!(
            "kit/bin/faultsweep --only vkAllocateMemory -- {program}"
        ))
        .exits(0);
    workdir
        .report()
        .select("vkAllocateMemory", "out_of_memory", "once");
}

fn cmake_links_against_it(workdir: &Workdir) {
    workdir
        .sh("cmake -S programs -B build && cmake --build build --parallel 2")
        .exits(0);
    for program in ["ledger", "arguments", "options", "owners"] {
        workdir.sh(&format!("build/{program}")).exits(0);
    }
    for program in ["build/sweep_static", "build/sweep_shared"] {
        workdir.sh(&format!("{program} none")).exits(0);
        workdir
            .sh(&format!("{program} abort"))
            .exits(1)
            .says("crashed");
    }
}

fn pkg_config_links_against_it(workdir: &Workdir) {
    for package in [
        "faultsweep",
        "faultsweep-static",
        "faultsweep-core",
        "faultsweep-core-static",
    ] {
        workdir.sh(&format!(
            r#"cc programs/main.c programs/backend.c -o main $(pkg-config --cflags --libs {package}) \
                -Wl,-rpath,"$(pkg-config --variable=libdir {package})""#
        ))
        .exits(0);
        workdir.sh("kit/bin/faultsweep -- ./main none").exits(0);
        workdir
            .sh("kit/bin/faultsweep -- ./main drop-token")
            .exits(1)
            .says("misreported: the caller is not told the cause when charge:transient arena fails")
            .says("in      compute < run < decode < main");
    }
}

/// Checks the archive that `scripts/release` makes with these options.
pub fn check_the_archive(options: &[&str]) {
    let workdir = unpacked(options);
    it_is_whole_and_names_no_place_of_the_build(&workdir);
    it_runs_the_main_job(&workdir);
    cmake_links_against_it(&workdir);
    pkg_config_links_against_it(&workdir);
    let files = workdir
        .path("dist")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let wheel = { files }.find(|path| path.extension().is_some_and(|ending| ending == "whl"));
    crate::python::package::check_wheel(&Workdir::new(), &wheel.expect("there is a wheel"));
}

#[test]
#[ignore = "slow: packs the archive, and builds the C programs against it"]
fn the_archive_works_outside_the_checkout() {
    check_the_archive(&[&["--profile", "dev", "--", "--bins"], &AS_TESTED[..]].concat());
}

#[test]
fn the_scripts_refuse_what_they_do_not_understand() {
    let workdir = Workdir::new().env("CHECKOUT", root());
    for line in [
        "scripts/release --profile",
        "scripts/release --fast yes",
        "capi/install",
        "capi/install --release",
        "capi/install --core",
        "integrations/ggml/fetch-headers --help",
    ] {
        workdir
            .sh(&format!(r#""$CHECKOUT"/{line}"#))
            .exits(2)
            .says("usage: ");
    }
}
