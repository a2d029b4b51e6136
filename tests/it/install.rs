//! However it is installed, the command works with its source gone.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::common::builds::CopyBuild;
use crate::common::engines::short;
use crate::common::fixtures::root;
use crate::common::{Ran, Workdir, tally};

/// Makes `checkout`, a repository that holds the source as it is now.
fn copy_the_source(workdir: &Workdir) {
    let script = r#"set -e; mkdir checkout
        git -C "$0" ls-files -z --cached --others --exclude-standard |
            tar -C "$0" --null --ignore-failed-read -T - -cf - | tar -C checkout --touch -xf -
        cd checkout; git init -q; git add .
        git -c user.name=test -c user.email=test@example.invalid commit -qm copy"#;
    Ran::of(workdir.command("sh").args(["-c", script]).arg(root())).exits(0);
}

/// Runs `install` beside a copy of the source in `checkout`, removes all but what it installed, and sweeps llama.cpp.
fn sweeps_llama_after(build: &CopyBuild, install: &str) {
    let workdir = build
        .at(Workdir::with_lavapipe())
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    copy_the_source(&workdir);
    workdir
        .sh(&format!(
            "INSTALL=\"cargo install --debug --root $PWD/installed\"; {install}"
        ))
        .exits(0);
    workdir
        .sh("rm -rf checkout packages && mkdir elsewhere")
        .exits(0);

    // The command gets an empty cache. Mesa keeps its own, which takes half a minute to fill.
    let sweep = "MESA_SHADER_CACHE_DIR=${XDG_CACHE_HOME:-$HOME/.cache} XDG_CACHE_HOME=$PWD/cache \
        ../installed/bin/faultsweep --api vulkan --only vkAllocateMemory --modes once --timeout 300";
    workdir
        .sh(&format!("cd elsewhere && {sweep} -- {} -ngl 99", short()))
        .exits(0);
    assert_eq!(
        tally(workdir.report_in("elsewhere/faultsweep.out").trials()),
        "7 recovered"
    );
}

/// This one builds the shim where a user's build does, in Cargo's own output folder.
fn from_a_path(build: &CopyBuild) {
    sweeps_llama_after(
        build,
        "unset FAULTSWEEP_SHIM_BUILD_DIR; cd checkout && $INSTALL --locked --path .",
    );
}

fn from_git(build: &CopyBuild) {
    // Cargo keeps its own clone, which is source too.
    let clones = build.cargo_home().join("git");
    sweeps_llama_after(
        build,
        &format!(
            "$INSTALL --locked --git file://$PWD/checkout faultsweep && rm -rf '{0}/db' && rm -r '{0}/checkouts'",
            clones.display()
        ),
    );
}

/// Offline, Cargo picks the versions that the other installations have downloaded and compiled.
fn from_packages(build: &CopyBuild) {
    let install = concat!(
        "set -e; version=",
        env!("CARGO_PKG_VERSION"),
        "
         (cd checkout && cargo package --workspace --no-verify)
         rm -rf checkout; mkdir -p packages/.cargo; cd packages
         for package in \"$CARGO_TARGET_DIR\"/package/*-$version.crate; do tar --touch -xf \"$package\"; done
         # This stands in for the registry, which does not have this version yet.
         echo '[patch.crates-io]' >.cargo/config.toml
         for name in classifier ledger inject interpose shim simulate sweep; do
             echo \"faultsweep-$name.path = '$PWD/faultsweep-$name-$version'\" >>.cargo/config.toml
         done
         $INSTALL --offline --path faultsweep-$version"
    );
    sweeps_llama_after(build, install);
}

fn with_pip(build: &CopyBuild) {
    for source in ["./checkout", "git+file://$PWD/checkout"] {
        let workdir = build
            .at(Workdir::new())
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .env("MATURIN_PEP517_ARGS", "--profile dev");
        copy_the_source(&workdir);
        workdir
            .sh(&format!(
                "python3 -m venv venv && venv/bin/pip install --quiet {source} && rm -rf checkout"
            ))
            .exits(0);
        crate::python::package::check_installed(&workdir);
    }
}

/// These take turns at one target folder, so as separate tests they would only wait for each other.
#[test]
#[ignore = "needs micromamba"]
fn from_a_path_from_git_with_pip_and_from_packages() {
    let build = CopyBuild::wait_for_turn();
    from_a_path(&build);
    from_git(&build);
    with_pip(&build);
    from_packages(&build);
}

#[test]
#[ignore = "slow: compiles a copy of the source"]
fn a_moved_checkout_builds_the_shim_from_where_it_now_is() {
    let build = CopyBuild::wait_for_turn();
    let workdir = build.at(Workdir::new());
    copy_the_source(&workdir);
    let check = "cargo check --locked -p faultsweep-shim --message-format=json";
    workdir.sh(&format!("cd checkout && {check}")).exits(0);
    let checked = workdir.sh(&format!("mv checkout moved && cd moved && {check}"));

    let messages = checked.exits(0).stdout;
    let printed_by_build_scripts: String = messages
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter_map(|message| {
            Some(Path::new(message["out_dir"].as_str()?).with_file_name("output"))
        })
        .map(|output| fs::read_to_string(output).unwrap())
        .collect();
    let published: Vec<_> = printed_by_build_scripts
        .lines()
        .filter(|line| line.contains("=dir="))
        .collect();
    let moved = published.iter().filter(|line| line.contains("/moved/"));
    assert_eq!(moved.count(), 5, "{published:?}");
}
