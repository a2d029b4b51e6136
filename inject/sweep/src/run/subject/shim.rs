//! The environment that loads the shim into a program.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use faultsweep_inject::state::{STATE_VARIABLE, Variable};
use faultsweep_inject::{HOST_FILE, RULES_VARIABLE, SHIM_FILE, Setup, State};

use crate::model::{Context, Result};

/// The stand-in CUDA device reads its size here.
const SIMULATED_BYTES_VARIABLE: &str = "FAULTSWEEP_SIMULATED_BYTES";

/// A folder that holds the shim, its host library and its Vulkan manifest, and no other manifest.
#[derive(Clone, Debug)]
pub struct Shim {
    folder: PathBuf,
    /// The stand-in CUDA device's libraries, which share a folder.
    stand_in: Vec<PathBuf>,
}

impl Shim {
    /// The layer's name in its manifest.
    pub const LAYER: &str = "VK_LAYER_FAULTSWEEP_inject";

    /// The shim in `folder`, whose path must hold no space or colon.
    pub fn in_folder(folder: PathBuf) -> Self {
        Self {
            folder,
            stand_in: Vec::new(),
        }
    }

    /// The same, with the `libraries` of the stand-in CUDA device for the runs that ask for it.
    pub fn with_stand_in(self, libraries: Vec<PathBuf>) -> Self {
        Self {
            stand_in: libraries,
            ..self
        }
    }

    /// Starts the state of a run, and makes `command` a part of it. The user's own preloads, layers
    /// and options stay. With `sanitizer_log`, sanitizers write to files whose names begin so.
    pub(super) fn load_into(
        &self,
        command: &mut Command,
        setup: &Setup,
        sanitizer_log: Option<&Path>,
    ) -> Result<State> {
        let state = State::create(setup).context("make the trial state")?;
        let first = |name: &str, part: &OsStr| Variable {
            name: name.to_owned(),
            part: part.to_owned(),
            goes_last: false,
        };
        let libraries = setup
            .hooks_host()
            .then_some(HOST_FILE)
            .into_iter()
            .chain([SHIM_FILE]);
        // A program's own search path comes before ours, so the stand-in's libraries are preloaded too.
        let stand_in = self
            .stand_in
            .iter()
            .filter(|_| setup.simulated_bytes.is_some())
            .cloned();
        let libraries = libraries.map(|file| self.folder.join(file)).chain(stand_in);
        let libraries = Vec::from_iter(libraries.map(PathBuf::into_os_string));
        let mut variables = vec![
            first(STATE_VARIABLE, state.path().unwrap_or_default().as_os_str()),
            first("LD_PRELOAD", &libraries.join(OsStr::new(":"))),
            // First in the list is nearest to the program, so validation sees what we let through.
            first("VK_INSTANCE_LAYERS", Self::LAYER.as_ref()),
            first("VK_ADD_LAYER_PATH", self.folder.as_os_str()),
        ];
        // Without a size, a stand-in that is inherited from an outer run refuses to pass for a device.
        command.env_remove(SIMULATED_BYTES_VARIABLE);
        if let Some(bytes) = setup.simulated_bytes {
            variables.push(first(SIMULATED_BYTES_VARIABLE, bytes.to_string().as_ref()));
            let folder = self.stand_in.first().and_then(|library| library.parent());
            variables.extend(folder.map(|folder| first("LD_LIBRARY_PATH", folder.as_os_str())));
        }
        // Where this is set, the loader reads no other path.
        if std::env::var_os("VK_LAYER_PATH").is_some() {
            variables.push(first("VK_LAYER_PATH", self.folder.as_os_str()));
        }
        // AddressSanitizer refuses to start when another library is loaded before it.
        const LINK_ORDER: &str = "verify_asan_link_order=0";
        match sanitizer_log {
            None => variables.push(first("ASAN_OPTIONS", LINK_ORDER.as_ref())),
            Some(prefix) => variables.extend(
                [
                    ("ASAN_OPTIONS", LINK_ORDER),
                    ("UBSAN_OPTIONS", "print_stacktrace=1"),
                    ("TSAN_OPTIONS", ""),
                    ("MSAN_OPTIONS", ""),
                    ("LSAN_OPTIONS", ""),
                ]
                .map(|(name, other)| {
                    let part = format!("{other}:log_path={}", prefix.display());
                    Variable {
                        goes_last: true,
                        ..first(name, part.trim_start_matches(':').as_ref())
                    }
                }),
            ),
        }
        for Variable {
            name,
            part,
            goes_last,
        } in &variables
        {
            let theirs = std::env::var_os(name)
                .filter(|theirs| !theirs.is_empty() && name != STATE_VARIABLE);
            let mut parts: Vec<OsString> = [part.clone()].into_iter().chain(theirs).collect();
            if *goes_last {
                parts.reverse();
            }
            command.env(name, parts.join(OsStr::new(":")));
        }
        command.env_remove(RULES_VARIABLE);
        state.require_environment(&variables);
        Ok(state)
    }
}
