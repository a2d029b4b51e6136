//! Starts this program again as a reaper, and from there as a probe. Both take over before `main`.
//!
//! A library has no program of its own to run. A bare fork would inherit the locks of other threads,
//! and a CUDA that cannot be used again.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use faultsweep_inject::reaper;
use rustix::process::{getegid, geteuid, getgid, getuid};
use serde::{Deserialize, Serialize};

use crate::api::Api;
use crate::libraries::Library;
use crate::probe;

const PROGRAM: &str = "/proc/self/exe";
const TASK: &str = "FAULTSWEEP_DEVICE_PROBE";
const LIBRARY: &str = "FAULTSWEEP_DEVICE_PROBE_LIBRARY";
const OUR_FAILURE: i32 = 70;

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Role {
    /// Loads no driver, and ends every process that the driver starts.
    Reaper,
    Probe,
}

/// The lowest number that programs may use puts this before their own constructors.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static CONSTRUCTOR: extern "C" fn() = divert;

/// This program in `role`.
fn command(role: Role, library: &Library) -> io::Result<Command> {
    let mut command = Command::new(PROGRAM);
    // The argument tells a reader of `ps` what this is. Should `main` ever run, it would refuse it.
    command
        .arg0("faultsweep-probe")
        .arg(format!("--faultsweep-probe={}", library.api))
        .env(TASK, serde_json::to_string(&(role, library.api))?)
        .env(LIBRARY, &library.path);
    Ok(command)
}

/// The command that becomes a reaper, whose child probes `library`.
pub(crate) fn reaper_command(library: &Library) -> io::Result<Command> {
    if is_privileged() {
        return Err(io::Error::other(
            "this program is set-user-id or otherwise privileged, so it must not load a library that its environment names",
        ));
    }
    // A driver that itself asks for the devices would start probes without end.
    if env::var_os(LIBRARY).is_some() {
        return Err(io::Error::other(format!(
            "{LIBRARY} is set, which means that this process is itself part of a probe"
        )));
    }
    let mut command = command(Role::Reaper, library)?;
    if let Some(list) = preloads()? {
        command.env("LD_PRELOAD", list);
    }
    Ok(command)
}

/// Becomes the sweep's reaper, whose socket is standard input. It returns only if that fails.
fn become_reaper(library: &Library) -> io::Result<()> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let mut probe = command(Role::Probe, library)?;
    // SAFETY: this process was started only to be the reaper, and `split` makes only system calls.
    unsafe { probe.pre_exec(move || reaper::split(socket.as_raw_fd())) };
    Err(probe.stdin(Stdio::null()).exec())
}

/// Such a program must not load a library that its environment names.
fn is_privileged() -> bool {
    // SAFETY: `getauxval` has no precondition.
    let secure = unsafe { libc::getauxval(libc::AT_SECURE) };
    secure != 0 || getuid() != geteuid() || getgid() != getegid()
}

/// Where we are part of a plug-in, the program would not load us before its `main` unless told to.
fn preloads() -> io::Result<Option<OsString>> {
    let home = mapped_file((&raw const CONSTRUCTOR).addr())?;
    if home == fs::read_link(PROGRAM)? {
        return Ok(None);
    }
    // The loader would skip such a path, and run `main`. A replaced file's ends in " (deleted)".
    if home
        .as_os_str()
        .as_bytes()
        .iter()
        .any(|byte| b" :$".contains(byte))
    {
        return Err(io::Error::other(format!(
            "LD_PRELOAD cannot name {}, since the path has a space, `:` or `$`, or the file was replaced after it was loaded",
            home.display()
        )));
    }
    fs::File::open(&home)?;
    let mut list = env::var_os("LD_PRELOAD").unwrap_or_default();
    list.extend([OsStr::new(":"), home.as_os_str()]);
    Ok(Some(list))
}

/// The file that is mapped at `address`.
fn mapped_file(address: usize) -> io::Result<PathBuf> {
    let file = |line: &[u8]| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let path = fields.nth(4).filter(|_| range.contains(&address))?;
        Some(OsStr::from_bytes(path.trim_ascii_start()).into())
    };
    let maps = fs::read("/proc/self/maps")?;
    let found = maps.split(|&byte| byte == b'\n').find_map(file);
    found.ok_or_else(|| {
        io::Error::other("/proc/self/maps does not show which file holds faultsweep's code")
    })
}

extern "C" fn divert() {
    let Some(task) = env::var_os(TASK) else {
        return;
    };
    let code = match std::panic::catch_unwind(|| perform(&task)) {
        Ok(Ok(())) => 0,
        Ok(Err(error)) => {
            let _ = writeln!(
                io::stderr(),
                "faultsweep: {TASK} is set, but this process cannot run as a device probe: {error}"
            );
            OUR_FAILURE
        }
        Err(_) => OUR_FAILURE,
    };
    // SAFETY: `_exit` has no precondition. It skips a driver's destructors, which can hang too.
    unsafe { libc::_exit(code) }
}

fn perform(task: &OsStr) -> io::Result<()> {
    if is_privileged() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let (role, api): (Role, Api) = serde_json::from_slice(task.as_bytes())?;
    let library = Library {
        api,
        path: env::var_os(LIBRARY).unwrap_or_default().into(),
    };
    // SAFETY: neither `main` nor the program's constructors have run, so it has no other thread. The
    // variable must go, or it would divert any copy of this code that the driver loads or runs.
    unsafe { env::remove_var(TASK) };
    match role {
        Role::Reaper => become_reaper(&library),
        Role::Probe => probe::main(&library),
    }
}
