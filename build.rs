//! Builds the shim, which the command carries inside itself.
//!
//! Stable Cargo cannot depend on a shared library, and a published package holds no other package's
//! folder. So each crate of the shim publishes where its source is, and this makes a two-line
//! package that turns them into a shared library.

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
    // Offline, Cargo picks among what is downloaded, and an old choice may no longer be there.
    let _ = fs::remove_file(folder.join("Cargo.lock"));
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
    assert!(status.success(), "the host library did not build");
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
    build_host_library(&out, &target)?;

    // Each profile and feature set has its own OUT_DIR; the test script has them share one build.
    let build = env::var_os("FAULTSWEEP_SHIM_BUILD_DIR")
        .map_or_else(|| package.join("target"), PathBuf::from);
    let status = Command::new(variable("CARGO"))
        .args([
            "rustc",
            "--release",
            "--offline",
            "--target",
            &target,
            "--manifest-path",
        ])
        .arg(package.join("Cargo.toml"))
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
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .stdout(std::io::stderr())
        .status()?;
    assert!(status.success(), "the shim did not build");
    fs::copy(
        build.join(target).join("release").join(LIBRARY),
        out.join(LIBRARY),
    )
    .map(drop)
}
