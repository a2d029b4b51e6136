//! However it is installed, the command works with its source gone.

use crate::common::engines::short;
use crate::common::fixtures::root;
use crate::common::{Desk, Ran, tally};

/// Makes `checkout`, a repository that holds the source as it is now.
fn copy_the_source(desk: &Desk) {
    let script = r#"set -e; mkdir checkout
        git -C "$0" ls-files -z --cached --others --exclude-standard |
            tar -C "$0" --null --ignore-failed-read -T - -cf - | tar -C checkout -xf -
        cd checkout; git init -q; git add .
        git -c user.name=test -c user.email=test@example.invalid commit -qm copy"#;
    Ran::of(desk.command("sh").args(["-c", script]).arg(root())).exits(0);
}

/// Runs `install` beside a copy of the source in `checkout`, removes all but what it installed, and sweeps llama.cpp.
fn sweeps_llama_after(install: &str) {
    // Dependencies are built once for all three, and without optimisation.
    let build = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    // One at a time, or one could install the program that another has just built.
    let turn = std::fs::File::create(build.with_extension("lock")).unwrap();
    turn.lock().unwrap();
    let desk = Desk::with_lavapipe().env("CARGO_TARGET_DIR", &build);
    copy_the_source(&desk);
    desk.sh(&format!("unset FAULTSWEEP_SHIM_BUILD_DIR; INSTALL=\"cargo install --debug --root $PWD/installed\"; {install}")).exits(0);
    desk.sh("rm -rf checkout packages && mkdir elsewhere")
        .exits(0);

    let sweep = "XDG_CACHE_HOME=$PWD/cache ../installed/bin/faultsweep --api vulkan --only vkAllocateMemory --modes once --jobs 2";
    desk.sh(&format!("cd elsewhere && {sweep} -- {} -ngl 99", short()))
        .exits(0);
    assert_eq!(
        tally(desk.report_in("elsewhere/faultsweep.out").trials()),
        "7 recovered"
    );
}

#[test]
#[ignore = "needs micromamba"]
fn from_a_path() {
    sweeps_llama_after("cd checkout && $INSTALL --path .");
}

#[test]
#[ignore = "needs micromamba"]
fn from_git() {
    // Cargo keeps its own clone, which is source too.
    sweeps_llama_after(
        "$INSTALL --git file://$PWD/checkout faultsweep >log 2>&1 || { cat log; exit 1; }
         clone=$(sed -n 's|.*git.*#\\([0-9a-f]\\{7\\}\\).*|\\1|p; s|.*file://.*#\\([0-9a-f]\\{7\\}\\).*|\\1|p' log | head -n 1)
         rm -r \"${CARGO_HOME:-$HOME/.cargo}\"/git/checkouts/checkout-*/\"${clone:?}\"",
    );
}

#[test]
#[ignore = "needs micromamba"]
fn from_packages() {
    sweeps_llama_after(concat!(
        "set -e; version=",
        env!("CARGO_PKG_VERSION"),
        "
         (cd checkout && cargo package --workspace --no-verify)
         rm -rf checkout; mkdir -p packages/.cargo; cd packages
         for package in \"$CARGO_TARGET_DIR\"/package/*-$version.crate; do tar -xf \"$package\"; done
         # This stands in for the registry, which does not have this version yet.
         echo '[patch.crates-io]' >.cargo/config.toml
         for name in classifier ledger inject shim sweep; do
             echo \"faultsweep-$name.path = '$PWD/faultsweep-$name-$version'\" >>.cargo/config.toml
         done
         $INSTALL --path faultsweep-$version"
    ));
}

#[test]
fn a_moved_checkout_builds_the_shim_from_where_it_now_is() {
    let desk = Desk::new().env("CARGO_TARGET_DIR", "target");
    copy_the_source(&desk);
    let check = "cargo check --offline -p faultsweep-shim";
    desk.sh(&format!("cd checkout && {check}")).exits(0);
    let published = desk.sh(&format!(
        "mv checkout moved && cd moved && {check} && grep -h =dir= target/debug/build/faultsweep-*/output"
    ));
    let published = published.exits(0).stdout;
    assert_eq!(published.matches("/moved/").count(), 4, "{published}");
}
