//! Reads the calling thread's Python frames from the interpreter's own structures.
//!
//! The public functions for this allocate, and need the interpreter's lock, which native code often
//! gives up. Reading needs neither: only the thread itself changes its frames, and it is busy with us.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use arrayvec::ArrayVec;

type Pointer = *const u8;

/// A frame's `owner` from which up it only marks an entry into the interpreter's loop (3.12 and later).
const ENTRY_FRAME_OWNER: u8 = 3;
/// Longer names are cut.
const LONGEST_NAME: usize = 1024;

/// The byte offsets of the fields that are read, in one version of CPython on a 64-bit machine.
#[derive(Clone, Copy)]
struct Layout {
    /// In a frame: its code object, its caller's frame, and who owns it.
    code: usize,
    caller: usize,
    owner: usize,
    /// In a code object: its file's name, which its function's name follows.
    file: usize,
    /// In a string: its length, the bits that say how it is stored, and the first of those bits.
    length: usize,
    state: usize,
    kind_bit: u32,
    /// Where the characters of an ASCII string begin, and those of any other.
    characters: [usize; 2],
}

impl Layout {
    fn of(minor: u32, is_free_threaded: bool) -> Option<Self> {
        let (code, caller, owner) = match (minor, is_free_threaded) {
            (10, _) => (32, 24, 0),
            (11, _) => (32, 48, 69),
            (12 | 13, _) => (0, 8, 70),
            (14, false) => (0, 8, 74),
            (14, true) => (0, 8, 78),
            _ => return None,
        };
        // Without the global lock, every object's header is two words longer.
        let header = if is_free_threaded { 16 } else { 0 };
        Some(Self {
            code,
            caller,
            owner,
            file: header + if minor == 10 { 104 } else { 112 },
            length: header + 16,
            state: header + 32,
            kind_bit: if is_free_threaded && minor == 14 {
                8
            } else {
                2
            },
            characters: if minor < 12 { [48, 72] } else { [40, 56] }.map(|at| header + at),
        })
    }
}

struct Interpreter {
    minor: u32,
    is_free_threaded: bool,
    layout: Layout,
    is_initialized: unsafe extern "C" fn() -> c_int,
    thread_state: unsafe extern "C" fn() -> Pointer,
    /// Takes a frame. In 3.11 it takes a code object, and an offset in its instructions.
    line: unsafe extern "C" fn(Pointer, c_int) -> c_int,
}

/// The interpreter in this process, or its version if its frames cannot be read.
static INTERPRETER: OnceLock<Result<Interpreter, String>> = OnceLock::new();

/// Looks for an interpreter with `look_up`, unless one is known, and says whether its frames can be read.
///
/// # Safety
///
/// `look_up` must give the address of the function that it is asked for, in a module that stays loaded.
pub unsafe fn attach(look_up: impl Fn(&CStr) -> Option<*mut c_void>) -> bool {
    /// # Safety
    ///
    /// `F` must be the type of the function at `address`.
    unsafe fn function<F: Copy>(address: Option<*mut c_void>) -> Option<F> {
        // SAFETY: as the caller promises.
        address.map(|address| unsafe { std::mem::transmute_copy(&address) })
    }
    if let Some(known) = INTERPRETER.get() {
        return known.is_ok();
    }
    // SAFETY: each type is that of CPython's function, but for an argument that is ignored. The
    // version is a C string, which can be asked for at any time.
    unsafe {
        let Some(version) =
            function::<unsafe extern "C" fn() -> *const c_char>(look_up(c"Py_GetVersion"))
        else {
            return false;
        };
        let version = CStr::from_ptr(version()).to_string_lossy();
        let interpreter = || {
            let minor = version
                .strip_prefix("3.")?
                .split('.')
                .next()?
                .parse()
                .ok()?;
            let is_free_threaded = version.contains("free-threading");
            // A build that traces references has another header, and only it has this function.
            let layout = Layout::of(minor, is_free_threaded)
                .filter(|_| minor > 12 || look_up(c"_Py_ForgetReference").is_none())?;
            Some(Interpreter {
                minor,
                is_free_threaded,
                layout,
                is_initialized: function(look_up(c"Py_IsInitialized"))?,
                thread_state: function(look_up(c"PyGILState_GetThisThreadState"))?,
                line: function(look_up(match minor {
                    10 => c"PyFrame_GetLineNumber",
                    11 => c"PyCode_Addr2Line",
                    _ => c"PyUnstable_InterpreterFrame_GetLine",
                }))?,
            })
        };
        let number = || version.split(' ').next().unwrap_or_default().to_owned();
        INTERPRETER
            .get_or_init(|| interpreter().ok_or_else(number))
            .is_ok()
    }
}

/// The version of this process's interpreter, if it has one whose frames cannot be read.
pub(crate) fn unreadable_version() -> Option<&'static str> {
    INTERPRETER.get()?.as_ref().err().map(String::as_str)
}

/// Whether this process has an interpreter that was built without the global lock.
pub fn is_free_threaded() -> bool {
    interpreter().is_some_and(|interpreter| interpreter.is_free_threaded)
}

fn interpreter() -> Option<&'static Interpreter> {
    INTERPRETER.get()?.as_ref().ok()
}

/// # Safety
///
/// `base` must point at a structure that has a `T` at `offset`.
unsafe fn read<T>(base: Pointer, offset: usize) -> T {
    // SAFETY: as the caller promises.
    unsafe { base.add(offset).cast::<T>().read() }
}

/// One Python function that the calling thread is in. It is valid until that function returns.
#[derive(Clone, Copy)]
pub struct LiveFrame {
    interpreter: &'static Interpreter,
    frame: Pointer,
}

impl LiveFrame {
    fn code(self) -> Pointer {
        // SAFETY: the frame is live. From 3.14 on, the lowest bits of a reference are flags.
        unsafe { read::<Pointer>(self.frame, self.interpreter.layout.code) }
            .map_addr(|address| address & !3)
    }

    /// The line that it is at, or 0 between lines.
    pub fn line(self) -> u32 {
        const LAST_INSTRUCTION: usize = 56;
        const INSTRUCTIONS: usize = 184;
        let Interpreter { minor, line, .. } = self.interpreter;
        // SAFETY: the frame is live, and these functions only read it and its code object.
        let line = unsafe {
            if *minor == 11 {
                let start = self.code().addr() + INSTRUCTIONS;
                line(
                    self.code(),
                    read::<usize>(self.frame, LAST_INSTRUCTION).wrapping_sub(start) as c_int,
                )
            } else {
                line(self.frame, 0)
            }
        };
        line.max(0) as u32
    }

    /// Gives `with` the names of its file and its function, in UTF-8.
    pub fn with_names<T>(self, with: impl FnOnce(&[u8], &[u8]) -> T) -> T {
        let layout = &self.interpreter.layout;
        let (mut file, mut function) = (ArrayVec::new(), ArrayVec::new());
        // SAFETY: a live frame keeps its code object alive, and that its two names.
        unsafe {
            let [file_name, name] = read::<[Pointer; 2]>(self.code(), layout.file);
            with(
                utf8(file_name, layout, &mut file),
                utf8(name, layout, &mut function),
            )
        }
    }
}

/// The text of a Python string. One that is not ASCII is converted into `buffer`.
///
/// # Safety
///
/// `string` must be a string that outlives the result.
unsafe fn utf8<'a>(
    string: Pointer,
    layout: &Layout,
    buffer: &'a mut ArrayVec<u8, LONGEST_NAME>,
) -> &'a [u8] {
    const COMPACT: u32 = 1 << 3;
    const ASCII: u32 = 1 << 4;
    // SAFETY: a compact string is followed by its characters, each of the width that its state gives.
    unsafe {
        let state = read::<u32>(string, layout.state) >> layout.kind_bit;
        let length = read::<usize>(string, layout.length).min(LONGEST_NAME);
        if state & COMPACT == 0 {
            return b"?";
        } else if state & ASCII != 0 {
            return std::slice::from_raw_parts(string.add(layout.characters[0]), length);
        }
        let (characters, width) = (string.add(layout.characters[1]), state as usize & 7);
        for at in (0..length).map(|index| index * width) {
            let code = match width {
                1 => read::<u8>(characters, at).into(),
                2 => read::<u16>(characters, at).into(),
                _ => read::<u32>(characters, at),
            };
            let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
            let _ = buffer.try_extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }
    buffer
}

/// The calling thread's Python frames, innermost first.
pub struct Frames {
    interpreter: &'static Interpreter,
    next: Pointer,
    /// What the call of the interpreter's loop that runs `next` keeps on the native stack.
    entry: Pointer,
}

/// The calling thread's Python frames, or `None` with no interpreter that can be read. It takes no lock
/// and allocates nothing, so an allocator or a signal handler can use it.
pub fn frames() -> Option<Frames> {
    let interpreter = interpreter()?;
    let (mut next, mut entry) = (std::ptr::null(), std::ptr::null());
    // SAFETY: both functions may be called without the interpreter's lock. While the interpreter is
    // initialised, a thread's state lasts as long as the thread is inside it.
    unsafe {
        let state = ((interpreter.is_initialized)() != 0).then(|| (interpreter.thread_state)());
        if let Some(state) = state.filter(|state| !state.is_null()) {
            (next, entry) = match interpreter.minor {
                10 => (read(state, 24), read(state, 48)),
                11 => (read(read(state, 56), 8), read(state, 56)),
                12 => (read(read(state, 56), 0), entry),
                _ => (read(state, 72), entry),
            };
        }
    }
    let mut frames = Frames {
        interpreter,
        next,
        entry,
    };
    frames.find_entry_frame();
    Some(frames)
}

impl Frames {
    /// An address within the native frame that runs the next Python frame, if there is one.
    pub(crate) fn native_position(&self) -> Option<usize> {
        (!self.next.is_null()).then(|| self.entry.addr().wrapping_sub(1))
    }

    /// From 3.12 on, each call of the interpreter's loop links a frame that is on the native stack.
    /// This passes over any such frames, and finds the next.
    fn find_entry_frame(&mut self) {
        let Interpreter { minor, layout, .. } = self.interpreter;
        if *minor < 12 {
            return;
        }
        // SAFETY: both are used only on the thread's own live frames.
        let is_entry = |frame| unsafe { read::<u8>(frame, layout.owner) } >= ENTRY_FRAME_OWNER;
        // SAFETY: as above.
        let caller = |frame| unsafe { read::<Pointer>(frame, layout.caller) };
        while !self.next.is_null() && is_entry(self.next) {
            self.next = caller(self.next);
        }
        self.entry = self.next;
        while !self.entry.is_null() && !is_entry(self.entry) {
            self.entry = caller(self.entry);
        }
    }
}

impl Iterator for Frames {
    type Item = LiveFrame;

    fn next(&mut self) -> Option<LiveFrame> {
        const IS_ENTRY_IN_3_11: usize = 68;
        let (interpreter, frame) = (self.interpreter, self.next);
        if frame.is_null() {
            return None;
        }
        // SAFETY: the frame is live, and so is the record of the loop that runs it.
        unsafe {
            self.next = read(frame, interpreter.layout.caller);
            match interpreter.minor {
                10 | 11 if self.entry.is_null() => {}
                10 => self.entry = read(self.entry, 8),
                11 if read::<u8>(frame, IS_ENTRY_IN_3_11) != 0 => self.entry = read(self.entry, 16),
                12.. if self.next == self.entry => self.find_entry_frame(),
                _ => {}
            }
        }
        Some(LiveFrame { interpreter, frame })
    }
}
