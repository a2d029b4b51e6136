//! The program and the libraries that are loaded in this process.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// A program or library in this process.
pub struct LoadedModule<'a> {
    /// Its path as the loader was given it. Empty for the program.
    pub name: &'a CStr,
    /// What the loader knows of it.
    pub info: &'a libc::dl_phdr_info,
    /// Its segments.
    pub headers: &'a [libc::Elf64_Phdr],
}

impl LoadedModule<'_> {
    fn offset_in_code(&self, address: usize) -> Option<u64> {
        let offset = (address as u64).wrapping_sub(self.info.dlpi_addr);
        let holds = |segment: &libc::Elf64_Phdr| {
            segment.p_type == libc::PT_LOAD
                && segment.p_flags & libc::PF_X != 0
                && offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz
        };
        self.headers.iter().any(holds).then_some(offset)
    }
}

/// Whether `address` is in the code of any module.
#[cfg(target_arch = "x86_64")]
pub(crate) fn is_code(address: usize) -> bool {
    Module::at(address).is_some() && Module::search_for(address).is_some()
}

/// Gives `visit` each module of this process. It allocates nothing.
pub fn each_module(mut visit: &mut dyn FnMut(&LoadedModule)) {
    unsafe extern "C" fn step(info: *mut libc::dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: `data` is the `visit` below. The loader keeps `info`, its headers and its name
        // valid during this call.
        unsafe {
            let info = &*info;
            if !info.dlpi_phdr.is_null() && !info.dlpi_name.is_null() {
                (*data.cast::<&mut dyn FnMut(&LoadedModule)>())(&LoadedModule {
                    name: CStr::from_ptr(info.dlpi_name),
                    info,
                    headers: std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
                });
            }
        }
        0
    }
    // SAFETY: `step` takes `data` for `visit`, and runs only until this call returns.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
}

/// A module that has code on the calling thread's stack, and so stays loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Module {
    name: *const c_char,
}

impl Module {
    /// Stands for code that was made at run time. Its path is empty.
    pub(crate) const NONE: Self = Self {
        name: std::ptr::null(),
    };

    /// The module that holds the code at `address`, and the address within it.
    ///
    /// With glibc 2.35 or later this takes no lock, and its time does not grow with the number of modules.
    pub fn at(address: usize) -> Option<(Self, u64)> {
        if find_object().is_none() {
            return Self::search_for(address);
        }
        // SAFETY: this points at the loader's record of the module.
        let map = unsafe { &*object_at(address)?.link_map };
        Some((
            Self { name: map.name },
            address.wrapping_sub(map.base) as u64,
        ))
    }

    fn search_for(address: usize) -> Option<(Self, u64)> {
        let mut found = None;
        each_module(&mut |module| {
            if let Some(offset) = module.offset_in_code(address) {
                let name = module.name.as_ptr();
                found = Some((Self { name }, offset));
            }
        });
        found
    }

    /// Its path, which is relative if the loader was given a relative one.
    pub fn path(&self) -> &[u8] {
        if self.name.is_null() {
            return b"";
        }
        // SAFETY: the loader keeps a module's name for as long as the module is loaded.
        match unsafe { CStr::from_ptr(self.name) }.to_bytes() {
            [] => program_path().as_os_str().as_bytes(),
            path => path,
        }
    }

    /// Its path without the folders.
    pub fn file_name(&self) -> &[u8] {
        file_name(self.path())
    }
}

pub(crate) fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// The start of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: *const c_char,
}

/// glibc's `struct dl_find_object`.
#[repr(C)]
struct FoundObject {
    flags: u64,
    mapping: [usize; 2],
    link_map: *const LinkMap,
    unwind_table: usize,
    rest: [usize; 11],
}

fn object_at(address: usize) -> Option<FoundObject> {
    // SAFETY: the structure is plain numbers, and at least as large as glibc's.
    unsafe {
        let mut found: FoundObject = std::mem::zeroed();
        (find_object()?(address, &raw mut found) == 0).then_some(found)
    }
}

/// A number made from where the parts of the module at `address` are, if that can be learnt with no lock.
#[cfg(target_arch = "x86_64")]
pub(crate) fn layout_at(address: usize) -> Option<u64> {
    let FoundObject {
        mapping: [_, end],
        unwind_table,
        ..
    } = object_at(address)?;
    Some((end.rotate_left(32) ^ unwind_table) as u64)
}

type FindObject = unsafe extern "C" fn(usize, *mut FoundObject) -> c_int;

fn find_object() -> Option<FindObject> {
    static FUNCTION: OnceLock<Option<FindObject>> = OnceLock::new();
    // SAFETY: that is the type of glibc's function of this name.
    let as_function = |address| unsafe { std::mem::transmute::<*mut c_void, FindObject>(address) };
    *FUNCTION.get_or_init(|| global_symbol(c"_dl_find_object").map(as_function))
}

/// Does now what the first use of a [`Module`] would do, and a signal handler or an allocator must not.
pub(crate) fn prepare() {
    program_path();
    find_object();
}

/// The address of `name` in the program, or in a library of its global scope.
pub(crate) fn global_symbol(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is a C string, and the handle of the program itself is always valid.
    unsafe {
        let program = libc::dlopen(std::ptr::null(), libc::RTLD_LAZY);
        let address = libc::dlsym(program, name.as_ptr());
        // A failed look-up must not show in the program's next `dlerror`.
        libc::dlerror();
        Some(address).filter(|address| !address.is_null())
    }
}

/// The path of this process's program. Only the first call allocates.
pub(crate) fn program_path() -> &'static Path {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    PROGRAM.get_or_init(|| std::env::current_exe().unwrap_or_default())
}

/// Gives `write` the pieces of `path`, after the working folder if it is relative. It allocates nothing.
pub(crate) fn write_absolute(path: &[u8], write: &mut dyn FnMut(&[u8])) {
    #[inline(never)]
    fn write_working_folder(write: &mut dyn FnMut(&[u8])) {
        let mut folder = [0_u8; libc::PATH_MAX as usize];
        // SAFETY: the length is that of `folder`.
        if !unsafe { libc::getcwd(folder.as_mut_ptr().cast(), folder.len()) }.is_null() {
            write(CStr::from_bytes_until_nul(&folder).map_or(b"", CStr::to_bytes));
            write(b"/");
        }
    }
    if !path.is_empty() && !path.starts_with(b"/") {
        write_working_folder(write);
    }
    write(path.strip_prefix(b"./").unwrap_or(path));
}

pub(crate) fn module_path(name: &CStr) -> PathBuf {
    let (module, mut path) = (
        Module {
            name: name.as_ptr(),
        },
        Vec::new(),
    );
    write_absolute(module.path(), &mut |piece| path.extend(piece));
    OsStr::from_bytes(&path).into()
}

#[cfg(test)]
mod tests {
    use super::Module;

    #[test]
    fn both_ways_to_find_a_module_agree() {
        let own = both_ways_to_find_a_module_agree as *const () as usize;
        let of_libc = libc::getppid as *const () as usize;
        for address in [own, of_libc] {
            assert!(Module::at(address).is_some());
            assert!(Module::at(address) == Module::search_for(address));
        }
        assert!(Module::at(8).is_none() && Module::search_for(8).is_none());
    }
}
