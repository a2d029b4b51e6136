//! Builds that tests start themselves. Each reuses as much as it can of what is already compiled.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::fixtures::root;
use super::{Ran, Workdir};

/// With these options, `cargo build` finds the libraries that `scripts/test` has compiled. Asking
/// for the examples brings in the development dependencies, and so the same features.
pub const AS_TESTED: [&str; 4] = ["--workspace", "--all-features", "--lib", "--examples"];

/// The folder in which the C libraries are installed, as `scripts/test` has compiled them.
pub fn libraries() -> PathBuf {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libraries");
        fs::create_dir_all(&prefix).unwrap();
        // Under nextest each test is a process. All but the first find nothing to change.
        let lock = File::create(prefix.join("lock")).unwrap();
        lock.lock().unwrap();
        let mut install = Command::new(root().join("capi/install"));
        install.current_dir(root()).arg(&prefix);
        Ran::of(install.args(["--profile", "dev"]).args(AS_TESTED)).exits(0);
        prefix
    });
    PREFIX.clone()
}

/// Makes Cargo at `workdir` share the checkout's compiled crates. Finished programs go to the working directory's
/// own `target`, so that the command under test is never replaced.
pub fn sharing_the_checkouts_build(workdir: Workdir) -> Workdir {
    let build = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let target = workdir.path("target");
    workdir
        .env("CARGO_BUILD_BUILD_DIR", build)
        .env("CARGO_TARGET_DIR", target)
}

/// The right to build a copy of the source, which one test has at a time.
///
/// Cargo gets a home of its own, so the user's is never written to. All copies share one target
/// folder, so their dependencies are compiled once, and nothing is optimised.
pub struct CopyBuild {
    folder: PathBuf,
    _lock: File,
}

impl CopyBuild {
    /// Call this before making the copy, and give its files the current time. Cargo tells two copies
    /// of a workspace apart only by their files' times.
    pub fn wait_for_turn() -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("copy-builds");
        fs::create_dir_all(folder.join("cargo-home")).unwrap();
        let lock = File::create(folder.join("lock")).unwrap();
        lock.lock().unwrap();
        let build = Self {
            folder,
            _lock: lock,
        };
        build.copy_the_users_configuration();
        build
    }

    /// The configuration may name a proxy or a mirror of the registry.
    fn copy_the_users_configuration(&self) {
        let users_home = std::env::var_os("CARGO_HOME").map_or_else(
            || std::env::home_dir().unwrap().join(".cargo"),
            PathBuf::from,
        );
        for name in ["config", "config.toml"] {
            let text = fs::read(users_home.join(name));
            let copy = self.cargo_home().join(name);
            match text {
                Ok(text) => fs::write(copy, text).unwrap(),
                Err(_) => _ = fs::remove_file(copy),
            }
        }
    }

    pub fn cargo_home(&self) -> PathBuf {
        self.folder.join("cargo-home")
    }

    pub fn target(&self) -> PathBuf {
        self.folder.join("target")
    }

    /// Makes Cargo at `workdir` build here.
    pub fn at(&self, workdir: Workdir) -> Workdir {
        workdir
            .env("CARGO_HOME", self.cargo_home())
            .env("CARGO_TARGET_DIR", self.target())
            .env("CARGO_BUILD_BUILD_DIR", self.target())
            .env("CARGO_INCREMENTAL", "0")
            .env("FAULTSWEEP_SHIM_BUILD_DIR", self.folder.join("shim"))
            // The shim is always built with the release profile.
            .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0")
    }
}
