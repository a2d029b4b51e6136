//! Unpacks the shim that the command carries, where only this user can change it.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use faultsweep::Pool;
use faultsweep_inject::{Api, HOST_FILE, SHIM_FILE};
use faultsweep_sweep::{Context, Error, Options, Program, Result, Shim};
use rustix::fs::StatVfsMountFlags;
use serde_json::json;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libfaultsweep_shim.so"));
const HOST_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libfaultsweep_host.so"));
/// The stand-in CUDA device's libraries, each with its name.
const STAND_IN: &[(&str, &[u8])] =
    include!(concat!(env!("FAULTSWEEP_SIMULATE_BUILT"), "/libraries.rs"));

/// `command`, ready to be run with the shim.
pub fn program(command: &[OsString], options: &Options, jobs: usize) -> Result<Program> {
    // The shim cannot print, so a limit that it would refuse is refused here.
    for api in Api::defaults()
        .into_iter()
        .filter(|&api| api != Api::Linked)
    {
        Pool::builder(<&str>::from(api))
            .env()
            .build()
            .map_err(|error| Error::Usage(error.to_string()))?;
    }
    let folder = unpack()?;
    let stand_in = options
        .simulate
        .map(|_| unpack_stand_in(&folder))
        .transpose();
    let stand_in = stand_in.context("unpack the simulated CUDA device")?;
    let shim = Shim::in_folder(folder).with_stand_in(stand_in.unwrap_or_default());
    Program::new(command.to_vec(), options, shim, jobs)
}

/// The path of the shim, which the Python module loads.
pub fn path() -> Result<PathBuf> {
    Ok(unpack()?.join(SHIM_FILE))
}

fn unpack() -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let own = format!("faultsweep-{}", rustix::process::geteuid().as_raw());
    let caches = [
        variable("XDG_CACHE_HOME"),
        variable("HOME").map(|home| home.join(".cache")),
        variable("XDG_RUNTIME_DIR"),
    ];
    let shared = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
    let places = caches
        .into_iter()
        .flatten()
        .map(|cache| cache.join("faultsweep"))
        .chain(shared.map(|tmp| tmp.join(&own)));

    let version = blake3::Hasher::new()
        .update(LIBRARY)
        .update(HOST_LIBRARY)
        .finalize()
        .to_hex();
    let mut refusals = String::new();
    for place in places.filter(|place| place.is_absolute()) {
        match unpack_into(&place.join(&version[..16])) {
            Ok(folder) => return Ok(folder),
            Err(error) => refusals += &format!("\n  {}: {error}", place.display()),
        }
    }
    Err(io::Error::other(format!(
        "none of these folders can hold the library that faultsweep loads into the program; set XDG_CACHE_HOME to one that can{refusals}"
    )))
    .context("unpack the shim")
}

fn unpack_into(folder: &Path) -> io::Result<PathBuf> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o755)
        .create(folder)?;
    let folder = folder.canonicalize()?;
    check(&folder)?;
    // Of two commands that start together, the second must not replace what the first has put in
    // use: that would be taken for a change to the program under test.
    let turn = fs::File::open(&folder)?;
    // Some network file systems cannot lock a folder, and the race is no reason to refuse them.
    let _ = turn.lock();
    let library = folder.join(SHIM_FILE);
    let manifest = json!({
        "file_format_version": "1.1.2",
        "layer": {
            "name": Shim::LAYER,
            "type": "GLOBAL",
            "library_path": library.to_string_lossy(),
            "api_version": "1.4.0",
            "implementation_version": "1",
            "description": "faultsweep's fault injection",
            "functions": { "vkNegotiateLoaderLayerInterfaceVersion": "faultsweep_negotiate_layer" },
        },
    });
    put(&library, LIBRARY)?;
    put(&folder.join(HOST_FILE), HOST_LIBRARY)?;
    put(&folder.join("layer.json"), manifest.to_string().as_bytes())?;
    Ok(folder)
}

/// Unpacks the stand-in below the shim's folder, and gives the paths of its libraries.
fn unpack_stand_in(shim: &Path) -> io::Result<Vec<PathBuf>> {
    let mut version = blake3::Hasher::new();
    STAND_IN
        .iter()
        .for_each(|(_, bytes)| _ = version.update(bytes));
    let folder = shim.join(format!("cuda-{}", &version.finalize().to_hex()[..16]));
    DirBuilder::new()
        .recursive(true)
        .mode(0o755)
        .create(&folder)?;
    check(&folder)?;
    let turn = fs::File::open(&folder)?;
    let _ = turn.lock();
    // Bindings also try a name with no version, such as `libcuda.so`. It leads to the newest.
    for (name, bytes) in STAND_IN.iter().rev() {
        put(&folder.join(name), bytes)?;
        match std::os::unix::fs::symlink(name, folder.join(name).with_extension("")) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    Ok(STAND_IN.iter().map(|(name, _)| folder.join(name)).collect())
}

/// Whoever can change the shim can run code in the user's programs.
fn check(folder: &Path) -> io::Result<()> {
    const OTHERS_WRITE: u32 = 0o022;
    const STICKY: u32 = 0o1000;
    if folder
        .to_str()
        .is_none_or(|path| path.contains([' ', ':', '$']))
    {
        return Err(io::Error::other(
            "LD_PRELOAD cannot name a path with a space, colon or dollar sign",
        ));
    }
    if rustix::fs::statvfs(folder)?
        .f_flag
        .contains(StatVfsMountFlags::NOEXEC)
    {
        return Err(io::Error::other(
            "its file system is mounted noexec, so a library cannot be loaded from it",
        ));
    }
    for ancestor in folder.ancestors() {
        let metadata = ancestor.metadata()?;
        let owned = [0, rustix::process::geteuid().as_raw()].contains(&metadata.uid());
        let closed = metadata.mode() & OTHERS_WRITE == 0
            || (ancestor != folder && metadata.mode() & STICKY != 0);
        if !owned || !closed {
            return Err(io::Error::other(format!(
                "another user can write to {}, and so could replace the library",
                ancestor.display()
            )));
        }
    }
    Ok(())
}

/// Never writes in place, since a running program may have the old file mapped.
fn put(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|present| present == bytes) {
        return Ok(());
    }
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(bytes)?;
    draft
        .as_file()
        .set_permissions(Permissions::from_mode(0o644))?;
    draft.persist(path).map(drop).map_err(|error| error.error)
}
