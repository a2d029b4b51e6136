//! Programs that the tests build, and the tools that they find on the machine.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Ran;

/// Makes hooked calls, prints a result, and needs no driver.
pub const BACKEND: &str = "faultsweep demo-backend";
/// The options that sweep a test server.
pub const READY: &str = "--ready 'curl -sf http://127.0.0.1:{port}/health'";
pub const PROBE: &str =
    "--probe 'curl -sS --fail-with-body --data hello http://127.0.0.1:{port}/completion'";

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn source(name: &str) -> PathBuf {
    root().join("tests/fixtures").join(name)
}

/// A folder under `target/tmp` that `make` fills once, however many tests ask at a time.
pub fn cached(name: &str, make: impl FnOnce(&Path)) -> PathBuf {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (folder, done) = (cache.join(name), cache.join(format!("{name}.done")));
    fs::create_dir_all(cache).unwrap();
    let lock = File::create(cache.join(format!("{name}.lock"))).unwrap();
    lock.lock().unwrap();
    if !done.exists() || !folder.exists() {
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).unwrap();
        make(&folder);
        fs::write(done, "").unwrap();
    }
    folder
}

/// A name that changes with `flags` and with any file in `folder`.
fn versioned(name: &str, folder: &Path, flags: &[&str]) -> String {
    let mut files: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.sort();
    let mut hasher = DefaultHasher::new();
    (
        files
            .iter()
            .map(|file| fs::read(file).ok())
            .collect::<Vec<_>>(),
        flags,
    )
        .hash(&mut hasher);
    format!("{name}-{:016x}", hasher.finish())
}

/// Compiles the C file `tests/fixtures/{name}` into a file called `output`, and gives its path.
pub fn compile(name: &str, output: &str, flags: &[&str]) -> String {
    let source = source(name);
    let folder = cached(
        &versioned(output, source.parent().unwrap(), flags),
        |folder| {
            let mut cc = Command::new("cc");
            cc.args(["-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-o"])
                .arg(folder.join(output))
                .arg(&source)
                .args(flags);
            Ran::of(&mut cc).exits(0);
        },
    );
    folder.join(output).to_str().unwrap().to_owned()
}

/// Compiles the compute shader at `source` to SPIR-V, and gives its path.
pub fn shader(source: &Path) -> String {
    let folder = cached(
        &versioned("shader", source.parent().unwrap(), &[]),
        |folder| {
            Ran::of(
                Command::new("glslc")
                    .arg(source)
                    .arg("-o")
                    .arg(folder.join("shader.spv")),
            )
            .exits(0);
        },
    );
    folder.join("shader.spv").to_str().unwrap().to_owned()
}

/// Builds the example `name`, and gives the program's path.
pub fn example(name: &str) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(root())
        .args(["build", "--message-format=json", "--example", name]);
    // As scripts/test builds, so that nothing has to be built again.
    cargo.args(["--workspace", "--all-features"]);
    let messages = Ran::of(&mut cargo).exits(0).stdout;
    let mut messages = messages
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    messages
        .find_map(|message| message["executable"].as_str().map(str::to_owned))
        .unwrap()
}

/// The manifest of Mesa's Vulkan driver for the CPU.
pub fn lavapipe() -> PathBuf {
    let manifests = fs::read_dir("/usr/share/vulkan/icd.d")
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let names = [
        "lvp_icd.json".to_owned(),
        format!("lvp_icd.{}.json", std::env::consts::ARCH),
    ];
    let found = { manifests }.find(|path| names.iter().any(|name| path.ends_with(name)));
    found.expect("lavapipe is not installed; scripts/test installs it")
}

/// A Python environment with these packages from PyPI. Gives its folder.
pub fn python_with(name: &str, packages: &[&str]) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    packages.hash(&mut hasher);
    cached(
        &format!("python-{name}-{:08x}", hasher.finish() as u32),
        |folder| {
            Ran::of(Command::new("python3").args(["-m", "venv"]).arg(folder)).exits(0);
            Ran::of(
                Command::new(folder.join("bin/pip"))
                    .args(["install", "--quiet"])
                    .args(packages),
            )
            .exits(0);
        },
    )
}
