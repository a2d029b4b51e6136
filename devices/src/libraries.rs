//! Finds libraries where the dynamic loader would look, without loading them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, path};

use crate::api::Api;
use crate::text::one_line;

/// Each API's library, and how many of its copies are probed. All Vulkan loaders reach the same
/// drivers, and only the order of the first is what a program sees.
const DRIVERS: [(Api, &str, usize); 3] = [
    (Api::Cuda, "libcuda.so", usize::MAX),
    (Api::Hip, "libamdhip64.so", usize::MAX),
    (Api::Vulkan, "libvulkan.so", 1),
];
const GGML_BASE: &str = "libggml-base.so";

/// One copy of an API's library.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Library {
    pub api: Api,
    pub path: PathBuf,
}

impl Library {
    pub fn warning(&self, problem: impl Display) -> String {
        one_line(&format!(
            "{} ({}): {problem}",
            self.api,
            self.path.display()
        ))
    }
}

/// The files on the search path, in the order of the search.
pub(crate) struct SearchPath(Vec<PathBuf>);

impl SearchPath {
    pub fn read() -> Self {
        let mut files = listed_in("LD_PRELOAD", b": ");
        let mut folders = listed_in("LD_LIBRARY_PATH", b":;");
        folders.extend(loader_folders());
        files.extend(folders.iter().flat_map(|folder| files_in(folder)));
        files.extend(cached());
        // Programs reach ROCm through their own run paths, so the loader often does not know of it.
        let rocm = env::var_os("ROCM_PATH").filter(|path| !path.is_empty());
        files.extend(files_in(
            &Path::new(&rocm.unwrap_or("/opt/rocm".into())).join("lib"),
        ));
        Self(files)
    }

    pub fn drivers(&self) -> Vec<Library> {
        let copies = |(api, name, most)| {
            self.copies(name)
                .into_iter()
                .take(most)
                .map(move |path| Library { api, path })
        };
        DRIVERS.into_iter().flat_map(copies).collect()
    }

    /// A back end built for one ggml-base misbehaves when the loader hands it another.
    pub fn ggml_conflict(&self) -> Option<String> {
        let mut contents = HashSet::new();
        let mut copies = self.copies(GGML_BASE);
        if copies.len() > 1 {
            copies.retain(|path| fs::read(path).is_ok_and(|bytes| contents.insert(bytes)));
        }
        let paths: Vec<_> = copies.iter().map(|path| path.to_string_lossy()).collect();
        (paths.len() > 1).then(|| {
            one_line(&format!(
                "different ggml-base libraries are on the search path, so a back end may get the wrong one: {}",
                paths.join(", ")
            ))
        })
    }

    /// The files that a program could ask for as `name` or `name.MAJOR`, each under one of its names.
    fn copies(&self, name: &str) -> Vec<PathBuf> {
        let ours = architecture(Path::new("/proc/self/exe"));
        let mut seen = HashSet::new();
        let named = self.0.iter().filter(|path| is_named(path, name));
        named
            .filter(|path| {
                fs::metadata(path)
                    .is_ok_and(|file| file.is_file() && seen.insert((file.dev(), file.ino())))
            })
            // The loader passes over 32-bit copies in silence. A damaged file stays, to earn its warning.
            .filter(|path| {
                architecture(path)
                    .zip(ours)
                    .is_none_or(|(its, ours)| its == ours)
            })
            .filter_map(|path| path::absolute(path).ok())
            .collect()
    }
}

fn is_named(path: &Path, name: &str) -> bool {
    match path
        .file_name()
        .and_then(|file| file.as_bytes().strip_prefix(name.as_bytes()))
    {
        Some([]) => true,
        Some([b'.', major @ ..]) => !major.is_empty() && major.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

/// An ELF file's word size and machine.
fn architecture(path: &Path) -> Option<[u8; 3]> {
    let mut header = [0; 20];
    File::open(path).ok()?.read_exact(&mut header).ok()?;
    header
        .starts_with(b"\x7fELF")
        .then_some([header[4], header[18], header[19]])
}

fn listed_in(variable: &str, separators: &[u8]) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    let entries = list.as_bytes().split(|byte| separators.contains(byte));
    entries
        .map(|entry| OsStr::from_bytes(entry).into())
        .collect()
}

/// In reverse order of name, which puts the name that programs link to before the bare one.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.sort_unstable_by(|a, b| b.as_os_str().cmp(a.as_os_str()));
    files
}

/// The files that `ldconfig` has noted. Every format of its cache holds their paths as C strings.
fn cached() -> Vec<PathBuf> {
    let cache = fs::read("/etc/ld.so.cache").unwrap_or_default();
    let paths = cache
        .split(|&byte| byte == 0)
        .filter(|text| text.starts_with(b"/"));
    paths.map(|path| OsStr::from_bytes(path).into()).collect()
}

/// This program's run path, and the folders that are built into the loader.
#[cfg(target_env = "gnu")]
fn loader_folders() -> Vec<PathBuf> {
    use std::ffi::{CStr, c_char, c_uint};

    /// `Dl_serinfo` of dlinfo(3), which `count` entries and then their names follow.
    #[repr(C)]
    #[derive(Clone, Copy, Default)]
    struct Header {
        size: usize,
        count: c_uint,
    }
    /// `Dl_serpath`.
    #[repr(C)]
    struct Entry {
        name: *const c_char,
        flags: c_uint,
    }

    let program = libloading::os::unix::Library::this().into_raw();
    let mut header = Header::default();
    // SAFETY: the program's own handle is always valid. The first request writes only the header.
    // The second gets an aligned buffer of the size that the first named, starting with that header,
    // and fills it with `count` entries that point to C strings inside it.
    unsafe {
        if libc::dlinfo(program, libc::RTLD_DI_SERINFOSIZE, (&raw mut header).cast()) != 0 {
            return Vec::new();
        }
        let mut buffer = vec![header; header.size / size_of::<Header>() + 1];
        let start = buffer.as_mut_ptr();
        if libc::dlinfo(program, libc::RTLD_DI_SERINFO, start.cast()) != 0 {
            return Vec::new();
        }
        let entries =
            std::slice::from_raw_parts(start.add(1).cast::<Entry>(), header.count as usize);
        entries
            .iter()
            .map(|entry| OsStr::from_bytes(CStr::from_ptr(entry.name).to_bytes()).into())
            .collect()
    }
}

#[cfg(not(target_env = "gnu"))]
fn loader_folders() -> Vec<PathBuf> {
    ["/lib", "/usr/local/lib", "/usr/lib"]
        .map(PathBuf::from)
        .into()
}
