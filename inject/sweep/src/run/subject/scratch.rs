//! A port and a folder that belong to one run, so that runs can overlap.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use parking_lot::Mutex;

use crate::model::text::shell_word;
use crate::model::{Captured, Context, Result};

/// A port is free from when we pick it until its server binds it, and could be picked again.
static PORTS_GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

const ROOT_PREFIX: &str = "faultsweep-";
const LOCK_FILE: &str = "faultsweep.lock";

/// The folder that holds the scratch folders of one sweep.
///
/// The sweep keeps a file in it locked. So a folder whose file is not locked was left by a sweep
/// that was killed, and the next one removes it.
pub(super) struct ScratchRoot {
    folder: tempfile::TempDir,
    _lock: File,
}

impl ScratchRoot {
    pub fn new() -> Result<Self> {
        // The path goes into shell commands as it is, so it must need no quotes. In a sanitizer's
        // options, a colon or a comma would end it.
        let plain = |path: &PathBuf| {
            let word = shell_word(path);
            path.is_absolute() && OsStr::new(&word) == path && !word.contains([':', ','])
        };
        let parent = Some(std::env::temp_dir())
            .filter(plain)
            .unwrap_or_else(|| "/tmp".into());
        remove_abandoned(&parent);
        let make = || {
            let folder = tempfile::Builder::new()
                .prefix(ROOT_PREFIX)
                .tempdir_in(&parent)?;
            // It is locked before it gets its name. Where files cannot be locked, it never does.
            let draft = tempfile::NamedTempFile::new_in(&folder)?;
            let _lock = match draft.as_file().try_lock() {
                Ok(()) => draft.persist(folder.path().join(LOCK_FILE))?,
                Err(_) => draft.into_file(),
            };
            Ok::<_, std::io::Error>(Self { folder, _lock })
        };
        make().context(format_args!(
            "make a scratch folder in {}",
            parent.display()
        ))
    }
}

fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_ours = |about: fs::Metadata| {
            about.is_dir() && about.uid() == rustix::process::geteuid().as_raw()
        };
        if entry
            .file_name()
            .as_bytes()
            .starts_with(ROOT_PREFIX.as_bytes())
            && entry.metadata().is_ok_and(is_ours)
            && File::open(entry.path().join(LOCK_FILE)).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

pub(super) struct Scratch {
    folder: tempfile::TempDir,
    /// `None` on a machine with no loopback interface, where commands can still be swept.
    port: Option<u16>,
}

fn replace(bytes: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let (mut replaced, mut rest) = (Vec::with_capacity(bytes.len()), bytes);
    while let Some(at) = rest
        .windows(from.len())
        .position(|window| window[0] == from[0] && window == from)
    {
        replaced.extend([&rest[..at], to].concat());
        rest = &rest[at + from.len()..];
    }
    replaced.extend_from_slice(rest);
    replaced
}

impl Scratch {
    pub fn new(root: &ScratchRoot) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("run-")
            .tempdir_in(&root.folder);
        let folder = folder.context(format_args!(
            "make a scratch folder in {}",
            root.folder.path().display()
        ))?;
        let free = || {
            Some(
                TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
                    .ok()?
                    .local_addr()
                    .ok()?
                    .port(),
            )
        };
        let port = std::iter::from_fn(free).find(|&port| PORTS_GIVEN.lock().insert(port));
        Ok(Self { folder, port })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A folder that lasts as long as the sweep.
    pub fn shared_folder(&self) -> &Path {
        self.folder().parent().unwrap_or(self.folder())
    }

    /// What the names of the sanitizers' logs begin with. They are outside `{dir}`, which is the program's.
    pub fn sanitizer_log_prefix(&self) -> PathBuf {
        self.folder().with_extension("sanitizer")
    }

    /// Reads the sanitizers' logs, and removes them.
    pub fn take_sanitizer_logs(&self) -> String {
        let prefix = self.sanitizer_log_prefix();
        let paths = fs::read_dir(self.shared_folder())
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let mut logs = Captured::default();
        for path in paths.filter(|path| {
            path.as_os_str()
                .as_bytes()
                .starts_with(prefix.as_os_str().as_bytes())
        }) {
            let _ = File::open(&path).and_then(|mut log| std::io::copy(&mut log, &mut logs));
            let _ = fs::remove_file(path);
        }
        logs.text()
    }

    fn port(&self) -> String {
        self.port.unwrap_or(0).to_string()
    }

    /// `text` with `{port}` and `{dir}` filled in.
    pub fn fill(&self, text: &OsStr) -> OsString {
        let text = replace(text.as_bytes(), b"{port}", self.port().as_bytes());
        OsString::from_vec(replace(
            &text,
            b"{dir}",
            self.folder().as_os_str().as_bytes(),
        ))
    }

    /// `result` with this run's folder and address put back to `{dir}` and `{port}`, if it has them.
    pub fn generalise(&self, result: &Captured) -> Option<Captured> {
        let whole = result.whole()?;
        let mut bytes = replace(whole, self.folder().as_os_str().as_bytes(), b"{dir}");
        for host in ["127.0.0.1", "localhost"] {
            bytes = replace(
                &bytes,
                format!("{host}:{}", self.port()).as_bytes(),
                format!("{host}:{{port}}").as_bytes(),
            );
        }
        (bytes != whole).then(|| bytes.as_slice().into())
    }

    /// A command that knows this run's port and folder, and has no input.
    pub fn command(&self, words: &[impl AsRef<OsStr>]) -> Command {
        let mut words = words.iter().map(|word| self.fill(word.as_ref()));
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).stdin(Stdio::null());
        command
            .env("FAULTSWEEP_PORT", self.port())
            .env("FAULTSWEEP_DIR", self.folder());
        command
    }

    pub fn shell(&self, script: &str) -> Command {
        self.command(&["sh", "-c", script])
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.port
            .inspect(|port| _ = PORTS_GIVEN.lock().remove(port));
    }
}
