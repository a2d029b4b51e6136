//! Builds the shim, which the command carries inside itself.
//!
//! Stable Cargo cannot depend on a shared library, and a published package holds no other package's
//! folder. So each crate of the shim publishes where its source is, and this makes a two-line
//! package that turns them into a shared library.
//!
//! That package gets a copy of our `Cargo.lock`, so `--locked` covers the shim too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const CRATES: [&str; 5] = ["classifier", "ledger", "inject", "interpose", "shim"];
const LIBRARY: &str = "libfaultsweep_shim.so";

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn write_package(folder: &Path) -> std::io::Result<()> {
    let mut manifest = format!(
        r#"[package]
name = "faultsweep-shim-library"
version = "0.0.0"
edition = "2024"

[lib]
name = "faultsweep_shim"
path = "lib.rs"
crate-type = ["cdylib"]

[dependencies]
shim = {{ package = "faultsweep-shim", version = "={}" }}

[profile.release]
strip = true

[workspace]

[patch.crates-io]
"#,
        variable("CARGO_PKG_VERSION")
    );
    for name in CRATES {
        let source = variable(&format!("DEP_FAULTSWEEP_{}_DIR", name.to_uppercase()));
        println!(
            "cargo::rerun-if-changed={source}/src\ncargo::rerun-if-changed={source}/Cargo.toml"
        );
        let source = source.replace('\\', r"\\").replace('"', r#"\""#);
        manifest += &format!("faultsweep-{name} = {{ path = \"{source}\" }}\n");
    }
    fs::create_dir_all(folder)?;
    fs::write(folder.join("Cargo.toml"), manifest)?;
    // An unwinder of its own. Preloading the system's libgcc_s would displace a newer one that
    // the program brings, as conda's do.
    let unwinder =
        r#"#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")] unsafe extern "C" {}"#;
    fs::write(
        folder.join("lib.rs"),
        format!("extern crate shim;\n{unwinder}\n"),
    )
}

/// Cargo, for the package in `folder`. It downloads nothing, since the outer build already has.
fn cargo(subcommand: &str, folder: &Path, target: &str) -> Command {
    let mut command = Command::new(variable("CARGO"));
    command
        .args([
            subcommand,
            "--offline",
            "--target",
            target,
            "--manifest-path",
        ])
        .arg(folder.join("Cargo.toml"))
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    command
}

/// Gives the package in `folder` a lock file with the versions and checksums of ours.
///
/// A build that follows our lock file has downloaded those versions. One that does not, such as
/// `cargo install` without `--locked` or a workspace that depends on us, may have downloaded only
/// others. The shim is then built from those, with a warning that names them.
fn lock_dependencies(folder: &Path, target: &str) -> std::io::Result<()> {
    let ours = Path::new(&variable("CARGO_MANIFEST_DIR")).join("Cargo.lock");
    let theirs = folder.join("Cargo.lock");
    let mut locked = String::new();
    if ours.exists() {
        println!("cargo::rerun-if-changed={}", ours.display());
        locked = fs::read_to_string(ours)?;
    }
    // This needs the same downloads as a build, and drops from the file what the shim does not use.
    let resolve = |lock_file: &str| {
        fs::write(&theirs, lock_file)?;
        cargo("tree", folder, target)
            .args(["--prefix=none", "--color=never"])
            .output()
    };
    let mut tree = resolve(&locked)?;
    if !tree.status.success() {
        tree = resolve("")?;
    }
    assert!(
        tree.status.success(),
        "Cargo cannot find the shim's dependencies among the crates that are downloaded or vendored:\n{}",
        String::from_utf8_lossy(&tree.stderr)
    );

    // Each line starts with `NAME vVERSION`.
    let tree = String::from_utf8_lossy(&tree.stdout);
    let unlocked: BTreeSet<_> = tree
        .lines()
        .filter(|line| !line.starts_with("faultsweep-"))
        .filter_map(|line| {
            let (name, rest) = line.split_once(" v")?;
            let version = rest.split(' ').next()?;
            let entry = format!("name = \"{name}\"\nversion = \"{version}\"");
            (!locked.contains(&entry)).then(|| format!("{name} {version}"))
        })
        .collect();
    if !unlocked.is_empty() {
        println!(
            "cargo::warning=The shim is built with {}, which faultsweep's Cargo.lock does not list. \
             The listed versions are not all downloaded; `cargo install --locked` gets them.",
            Vec::from_iter(unlocked).join(", ")
        );
    }
    Ok(())
}

/// Builds the few jumps that send `malloc` and its kin to the shim.
fn build_host_library(out: &Path, target: &str) -> std::io::Result<()> {
    let source = variable("DEP_FAULTSWEEP_SHIM_DIR") + "/host/exports.rs";
    println!("cargo::rerun-if-changed={source}");
    let status = Command::new(variable("RUSTC"))
        .args([
            &source,
            "--target",
            target,
            "--edition=2024",
            "--crate-type=cdylib",
        ])
        .args(["-Copt-level=2", "-Cpanic=abort", "-Cstrip=symbols", "-o"])
        .arg(out.join("libfaultsweep_host.so"))
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .status()?;
    assert!(
        status.success(),
        "libfaultsweep_host.so did not build; rustc's errors are above"
    );
    Ok(())
}

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CLI").is_none() || variable("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }
    let stand_in = variable("DEP_FAULTSWEEP_SIMULATE_BUILT");
    println!("cargo::rustc-env=FAULTSWEEP_SIMULATE_BUILT={stand_in}");
    let (out, target) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"));
    let package = out.join("shim");
    write_package(&package)?;
    lock_dependencies(&package, &target)?;
    build_host_library(&out, &target)?;

    // Each profile and feature set has its own OUT_DIR; the test script has them share one build.
    let build = env::var_os("FAULTSWEEP_SHIM_BUILD_DIR")
        .map_or_else(|| package.join("target"), PathBuf::from);
    let status = cargo("rustc", &package, &target)
        .args(["--release", "--locked"])
        // The Vulkan loader unloads layers, but our exit handlers must stay. A hook that is handed
        // out must be ours, even where the program exports the same name.
        .args([
            "--",
            "-Clink-arg=-Wl,-z,nodelete",
            "-Clink-arg=-Wl,-Bsymbolic-functions",
        ])
        .env("CARGO_TARGET_DIR", &build)
        .env("CARGO_BUILD_BUILD_DIR", &build)
        // Back ends throw C++ exceptions through the hooks.
        .env("CARGO_PROFILE_RELEASE_PANIC", "unwind")
        // After an edit, a debug build compiles only the parts of the shim that have changed.
        .env(
            "CARGO_PROFILE_RELEASE_INCREMENTAL",
            (variable("PROFILE") == "debug").to_string(),
        )
        .stdout(std::io::stderr())
        .status()?;
    assert!(
        status.success(),
        "{LIBRARY} did not build; Cargo's errors are above"
    );
    fs::copy(
        build.join(target).join("release").join(LIBRARY),
        out.join(LIBRARY),
    )
    .map(drop)
}
