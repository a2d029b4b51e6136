//! Reads the calling thread's stack, with its native and its Python frames. Nothing here allocates,
//! but for the conversion of frames into [`RawFrame`]s.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use arrayvec::ArrayVec;

#[cfg(not(target_arch = "x86_64"))]
use self::walk_stack as quick_walk;
#[cfg(target_arch = "x86_64")]
use crate::quick_walk::walk_stack as quick_walk;
use crate::site::{self, FrameRef, SiteHead};
use crate::{Module, RawFrame, SHIM_FILE, SiteId, python};

/// Stacks that differ only beyond these depths are one site.
const MAX_NATIVE_FRAMES: usize = 64;
const MAX_PYTHON_FRAMES: usize = 128;
pub(crate) const MAX_FRAMES: usize = MAX_NATIVE_FRAMES + MAX_PYTHON_FRAMES;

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

/// The module whose code has called the shim.
pub fn calling_module() -> Option<Module> {
    let mut caller = None;
    walk_stack(&mut |frame| {
        caller = Module::at(frame.address.wrapping_sub(1)).map(|(module, _)| module);
        caller.is_some_and(|module| module.file_name() == SHIM_FILE.as_bytes())
    });
    caller
}

/// A frame of the calling thread that is the program's, and not the shim's.
#[derive(Clone, Copy)]
pub(crate) enum Caller {
    /// A module, and the return address within it.
    Native(Module, u64),
    /// A Python frame, and its line.
    Python(python::LiveFrame, u32),
}

impl Caller {
    pub fn with<T>(&self, with: impl FnOnce(FrameRef) -> T) -> T {
        match *self {
            Self::Native(module, offset) => with(FrameRef::Native {
                path: module.path(),
                offset,
            }),
            Self::Python(frame, line) => frame.with_names(|file, function| {
                with(FrameRef::Python {
                    file,
                    function,
                    line,
                })
            }),
        }
    }
}

/// Gives `visit` the calling thread's frames from the first for which `is_first` holds, and the Python
/// frames, if any are given, in their places between them. Says whether the unwinder gave up before
/// the end of the stack, or the address `ceiling` on it.
pub(crate) fn each_caller(
    is_first: impl Fn(&LiveFrame) -> bool,
    ceiling: usize,
    python: Option<python::Frames>,
    visit: &mut dyn FnMut(Caller),
) -> bool {
    each_caller_by(walk_stack, is_first, ceiling, python, visit)
}

/// [`walk_stack`], or a function that does the same.
pub(crate) type Walk = fn(&mut dyn FnMut(LiveFrame) -> bool);

fn each_caller_by(
    walk: Walk,
    is_first: impl Fn(&LiveFrame) -> bool,
    ceiling: usize,
    python: Option<python::Frames>,
    visit: &mut dyn FnMut(Caller),
) -> bool {
    let mut python = python.map(|frames| (frames, MAX_PYTHON_FRAMES));
    let mut visit_python_below = |stack: usize, visit: &mut dyn FnMut(Caller)| {
        while let Some((frames, room @ 1..)) = &mut python
            && frames
                .native_position()
                .is_some_and(|position| position <= stack)
            && let Some(frame) = frames.next()
        {
            *room -= 1;
            visit(Caller::Python(frame, frame.line()));
        }
    };
    let (mut has_started, mut room, mut is_cut) = (false, MAX_NATIVE_FRAMES, true);
    walk(&mut |frame| {
        is_cut = frame.address != 0 && frame.stack <= ceiling;
        has_started |= is_first(&frame);
        if is_cut && has_started {
            visit_python_below(frame.stack.wrapping_sub(2), visit);
            // Offsets are those of return addresses, which lie just past the instruction in question.
            let instruction = frame.address - usize::from(!frame.interrupted);
            let (module, offset) = Module::at(instruction)
                .map_or((Module::NONE, 0), |(module, offset)| (module, offset + 1));
            if module.file_name() != SHIM_FILE.as_bytes() {
                visit(Caller::Native(module, offset));
                room -= 1;
                is_cut = room > 0;
            }
        }
        is_cut
    });
    visit_python_below(ceiling, visit);
    is_cut
}

/// The stack of a call that a hook is about to make.
pub(crate) struct CallStack<'a> {
    head: SiteHead<'a>,
    callers: ArrayVec<Caller, MAX_FRAMES>,
    id: SiteId,
    /// Whether the unwinder gave up before the end of the stack.
    pub is_cut: bool,
}

impl<'a> CallStack<'a> {
    /// The callers of the function that owns the local variable `local`.
    ///
    /// Frames from there inwards are ours. They must not count, since a baseline and a trial take
    /// different paths through them.
    pub fn above<T>(local: &T, head: SiteHead<'a>, with_python: bool) -> Self {
        let (floor, mut callers) = (std::ptr::from_ref(local).addr(), ArrayVec::new());
        let python = with_python.then(python::frames).flatten();
        let is_cut = each_caller_by(
            quick_walk,
            |frame| frame.stack > floor,
            CEILING.get(),
            python,
            &mut |caller| callers.push(caller),
        );
        let id = site::id(head, &|visit| {
            callers
                .iter()
                .for_each(|caller: &Caller| caller.with(&mut *visit))
        });
        Self {
            head,
            callers,
            id,
            is_cut,
        }
    }

    fn each_frame(&self, visit: &mut dyn FnMut(FrameRef)) {
        self.callers
            .iter()
            .for_each(|caller| caller.with(&mut *visit));
    }

    pub fn id(&self) -> SiteId {
        self.id
    }

    /// Whether the call belongs to the site that a plan or a rule calls `id`.
    pub fn is_at(&self, id: SiteId) -> bool {
        let mut is_at = self.id == id;
        if !is_at {
            site::each_id(self.head, &|visit| self.each_frame(visit), &mut |own| {
                is_at |= own == id
            });
        }
        is_at
    }

    /// Gives `write` the pieces of what [`Site::decode`](crate::Site::decode) reads.
    pub fn encode(&self, write: &mut dyn FnMut(&[u8])) {
        site::encode(self.head, &|visit| self.each_frame(visit), write);
    }

    pub fn raw_frames(&self) -> impl Iterator<Item = RawFrame> {
        self.callers.iter().map(|caller| caller.with(RawFrame::of))
    }
}

/// Lets C++ exceptions pass through the shim's frames.
///
/// The shim has its own copy of the unwinder, whose tables are set up by its first walk. A program's
/// exception is thrown by another copy, so that walk would otherwise never have happened.
pub fn prime_unwinder() {
    walk_stack(&mut |_| false);
}
