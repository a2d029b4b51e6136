//! Reads the calling thread's stack as modules and offsets.

use std::cell::Cell;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::{RawFrame, SHIM_FILE};

/// Stacks that differ only beyond this depth are one site.
pub(crate) const MAX_FRAMES: usize = 64;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        step: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, interrupted: *mut c_int) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn _Unwind_GetRegionStart(context: *mut c_void) -> usize;
}

thread_local!(static CEILING: Cell<usize> = const { Cell::new(usize::MAX) });

/// Runs `body`, leaving the callers of this function out of the sites in it.
#[inline(never)]
pub fn from_here<T>(body: impl FnOnce() -> T) -> T {
    let here = 0_u8;
    let outer = CEILING.replace(std::ptr::from_ref(std::hint::black_box(&here)).addr());
    let result = body();
    CEILING.set(outer);
    result
}

/// One frame of the calling thread.
pub struct LiveFrame {
    /// Where it goes on. Zero past the outermost frame of a stack that unwinds to its end.
    pub address: usize,
    /// Its stack pointer.
    pub stack: usize,
    /// Where its function starts.
    pub function: usize,
    /// Whether a signal interrupted it, so that `address` is no return address.
    pub interrupted: bool,
}

/// Gives `visit` each frame of the calling thread, innermost first, for as long as it returns true.
/// It allocates nothing, so a signal handler can use it.
pub fn walk_stack(mut visit: &mut dyn FnMut(LiveFrame) -> bool) {
    unsafe extern "C" fn step(context: *mut c_void, data: *mut c_void) -> c_int {
        const GO_ON: c_int = 0;
        const STOP: c_int = 5;
        let mut interrupted = 0;
        // SAFETY: `data` is the `visit` below, and `context` is the unwinder's own.
        let go_on = unsafe {
            (*data.cast::<&mut dyn FnMut(LiveFrame) -> bool>())(LiveFrame {
                address: _Unwind_GetIPInfo(context, &raw mut interrupted),
                stack: _Unwind_GetCFA(context),
                function: _Unwind_GetRegionStart(context),
                interrupted: interrupted != 0,
            })
        };
        if go_on { GO_ON } else { STOP }
    }
    // SAFETY: `step` takes `data` for `visit`, and runs only until this call returns.
    unsafe { _Unwind_Backtrace(step, (&raw mut visit).cast()) };
}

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
    /// The offset of `address`, if it is in this module's code.
    pub(crate) fn offset_of(&self, address: usize) -> Option<u64> {
        let offset = (address as u64).wrapping_sub(self.info.dlpi_addr);
        let holds = |segment: &libc::Elf64_Phdr| {
            segment.p_type == libc::PT_LOAD
                && segment.p_flags & libc::PF_X != 0
                && offset.wrapping_sub(segment.p_vaddr) <= segment.p_memsz
        };
        self.headers.iter().any(holds).then_some(offset)
    }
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

/// The callers of the function that owns the local variable `local`, innermost first, and whether
/// the unwinder gave up before the end of the stack.
///
/// Frames from there inwards are ours. They must not count, since a baseline and a trial take
/// different paths through them.
pub(crate) fn callers_of<T>(local: &T) -> (Vec<RawFrame>, bool) {
    let (floor, ceiling) = (std::ptr::from_ref(local).addr(), CEILING.get());
    let (mut frames, mut cut) = (Vec::new(), true);
    walk_stack(&mut |frame| {
        let wanted = frame.address != 0 && frame.stack <= ceiling;
        if wanted && (frame.stack > floor || !frames.is_empty()) {
            frames.push((frame.address, RawFrame::default()));
        }
        // The spare room is for the shim's frames, which are taken out later.
        cut = wanted && frames.len() < 2 * MAX_FRAMES;
        cut
    });
    each_module(&mut |module| {
        for (address, frame) in &mut frames {
            if let Some(offset) = module.offset_of(*address) {
                let module = module_path(module.name);
                *frame = RawFrame { module, offset };
            }
        }
    });
    let frames = frames.into_iter().map(|(_, frame)| frame);
    let own = frames.filter(|frame| frame.module_name() != SHIM_FILE);
    (own.take(MAX_FRAMES).collect(), cut)
}

/// Lets C++ exceptions pass through the shim's frames.
///
/// The shim has its own copy of the unwinder, whose tables are set up by its first walk. A program's
/// exception is thrown by another copy, so that walk would otherwise never have happened.
pub fn prime_unwinder() {
    walk_stack(&mut |_| false);
}

/// The path of this process's program. Only the first call allocates.
pub(crate) fn program_path() -> &'static Path {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    PROGRAM.get_or_init(|| std::env::current_exe().unwrap_or_default())
}

pub(crate) fn module_path(name: &CStr) -> PathBuf {
    let path = Path::new(OsStr::from_bytes(name.to_bytes()));
    if name.is_empty() {
        program_path().to_owned()
    } else if path.is_absolute() {
        path.to_owned()
    } else {
        std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
    }
}
