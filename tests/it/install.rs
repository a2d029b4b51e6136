//! However it is installed, the command works with its source gone.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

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
         for name in classifier ledger devices inject interpose shim simulate sweep; do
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

/// The name, version, source and checksum of each package that a lock file takes from a registry.
fn registry_packages(folder: &Path) -> Vec<String> {
    let text = fs::read_to_string(folder.join("Cargo.lock")).unwrap();
    text.split("[[package]]")
        .filter(|package| package.contains("\nchecksum = "))
        .map(|package| package.trim().lines().take(4).collect::<Vec<_>>().join(" "))
        .collect()
}

#[test]
fn every_dependency_of_the_shim_is_in_the_workspaces_lock_file() {
    let workspace = registry_packages(Path::new(env!("CARGO_MANIFEST_DIR")));
    let mut shim = registry_packages(&Path::new(env!("OUT_DIR")).join("shim"));
    assert!(shim.iter().any(|package| package.contains("\"libc\"")));
    shim.retain(|package| !workspace.contains(package));
    assert_eq!(shim, [""; 0]);
}

/// Runs the real build script on a tiny shim, which holds the version of its one dependency.
#[test]
fn the_shim_gets_the_locked_version_or_else_a_downloaded_one_and_a_warning() {
    let workdir = Workdir::new();
    let package = |folder: &str, name: &str, version: &str, dependencies: &str, code: &str| {
        fs::create_dir_all(workdir.path(format!("{folder}/src"))).unwrap();
        let manifest = format!(
            "[package]\nname = '{name}'\nversion = '{version}'\nedition = '2024'\n[dependencies]\n{dependencies}"
        );
        workdir.write(&format!("{folder}/Cargo.toml"), manifest);
        workdir.write(&format!("{folder}/src/lib.rs"), code);
    };
    let vendor = |version: &str| {
        let folder = format!("vendor/mark-{version}");
        let code = format!("pub const MARK: &str = \"mark {version}\";");
        package(&folder, "mark", version, "", &code);
        let checksums = json!({"files": {}, "package": version.replace('.', "0")});
        workdir.write(
            &format!("{folder}/.cargo-checksum.json"),
            checksums.to_string(),
        );
    };
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    let shim = "#[unsafe(no_mangle)] pub static MARK: &str = mark::MARK;";
    package("outer/shim", "faultsweep-shim", VERSION, "mark = '1'", shim);
    package(
        "outer",
        "faultsweep",
        VERSION,
        "faultsweep-shim.path = 'shim'",
        "",
    );
    for name in ["classifier", "ledger", "inject", "interpose"] {
        package(name, &format!("faultsweep-{name}"), VERSION, "", "");
    }
    workdir
        .sh("mkdir .cargo outer/shim/host && touch outer/shim/host/exports.rs")
        .exits(0);
    workdir.write(
        ".cargo/config.toml",
        "source.crates-io.replace-with = 'vendored'\nsource.vendored.directory = 'vendor'",
    );

    let sh = |line: &str| {
        let mut command = workdir.command("sh");
        command
            .args(["-ec", line])
            .env("CHECKOUT", root())
            .env("CARGO", env!("CARGO"))
            .env("CARGO_PKG_VERSION", VERSION)
            .env("RUSTC", Path::new(env!("CARGO")).with_file_name("rustc"))
            .env("CARGO_HOME", workdir.path("cargo-home"))
            .env_remove("FAULTSWEEP_SHIM_BUILD_DIR");
        Ran::of(&mut command).exits(0)
    };
    let build = || {
        sh(
            r#"export CARGO_FEATURE_CLI=1 CARGO_CFG_TARGET_OS=linux PROFILE=release \
                TARGET=$("$RUSTC" --print host-tuple) CARGO_MANIFEST_DIR=$PWD/outer OUT_DIR=$PWD/out \
                DEP_FAULTSWEEP_CLASSIFIER_DIR=$PWD/classifier DEP_FAULTSWEEP_LEDGER_DIR=$PWD/ledger \
                DEP_FAULTSWEEP_INJECT_DIR=$PWD/inject DEP_FAULTSWEEP_INTERPOSE_DIR=$PWD/interpose \
                DEP_FAULTSWEEP_SHIM_DIR=$PWD/outer/shim DEP_FAULTSWEEP_SIMULATE_BUILT=unused
            cd outer; ../build; grep -ao 'mark 1\.[0-9]\.0' ../out/libfaultsweep_shim.so"#,
        )
    };
    sh(r#""$RUSTC" --edition=2024 "$CHECKOUT/build.rs""#);
    vendor("1.0.0");
    sh(r#"cd outer; "$CARGO" generate-lockfile --offline"#);
    vendor("1.1.0");

    let locked = build().says("\nmark 1.0.0\n");
    assert!(!locked.stdout.contains("cargo::warning"), "{locked}");
    let locked_packages = registry_packages(&workdir.path("outer"));
    assert_eq!(
        registry_packages(&workdir.path("out/shim")),
        locked_packages
    );

    // In a published package's lock file, our own crates come from the registry too.
    let shim_entry = format!("name = \"faultsweep-shim\"\nversion = \"{VERSION}\"\n");
    let source =
        "source = \"registry+https://github.com/rust-lang/crates.io-index\"\nchecksum = \"0\"\n";
    let lock_file = workdir.read("outer/Cargo.lock");
    assert!(lock_file.contains(&shim_entry));
    let published = lock_file.replace(&shim_entry, &format!("{shim_entry}{source}"));
    workdir.write("outer/Cargo.lock", published);
    build().says("\nmark 1.0.0\n");
    assert_eq!(
        registry_packages(&workdir.path("out/shim")),
        locked_packages
    );

    // An outer build that ignores the lock file downloads only the newest version.
    workdir.write("outer/Cargo.lock", lock_file);
    for change in ["rm -r vendor/mark-1.0.0", "rm outer/Cargo.lock"] {
        sh(change);
        build()
            .says("\nmark 1.1.0\n")
            .says("cargo::warning=The shim is built with mark 1.1.0,");
    }
}
