//! An audit hook, through which the interpreter tells us that it starts a program or shows an exception.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;

use faultsweep_inject::{calling_module, python};
use faultsweep_interpose::loaded;

use super::script::{Object, Script, api};
use crate::interpose::{Errno, ReentryGuard};
use crate::run::state;

pub(super) static DESCRIBE: Script = Script::new(concat!(include_str!("describe.py"), "\0"));

/// The functions in which an exception that ended a thread, a worker process or a test is shown.
/// `describe.py` makes sure of which it is.
const SHOWING: [&[u8]; 4] = [
    b"invoke_excepthook",
    b"print_exc",
    b"_exc_info_to_string",
    b"_repr_failure_py",
];

/// Notes that the program has changed what `signal` does.
///
/// Every CPython ignores SIGXFSZ as it starts, before it runs any code of the program's, and that is
/// when the hook is added. Any earlier, the interpreter has not chosen the allocator that will free it.
pub(crate) fn signal_changed(signal: c_int) {
    type Hook = unsafe extern "C" fn(*const c_char, Object, *mut c_void) -> c_int;
    let Some(state) = (signal == libc::SIGXFSZ).then(state).flatten() else {
        return;
    };
    let _errno = Errno::save();
    // The look-up is not safe in a signal handler or after `vfork`, where other code resets signals.
    let is_interpreter =
        calling_module().is_some_and(|module| python::is_interpreter(module.file_name()));
    let has_frames = || python::frames().is_some_and(|mut frames| frames.next().is_some());
    // SAFETY: the look-up gives functions by name, and keeps their library loaded. The types are those
    // of the functions, and the thread that starts the interpreter holds its lock.
    unsafe {
        if is_interpreter
            && !has_frames()
            && python::attach(|name| loaded::global(name).or_else(|| loaded::anywhere(name)))
            && state.observes()
            && api::<unsafe extern "C" fn() -> c_int>(c"Py_IsInitialized")() == 0
            && !api::<unsafe extern "C" fn() -> Object>(c"PyGILState_GetThisThreadState")()
                .is_null()
        {
            DESCRIBE.reset();
            api::<unsafe extern "C" fn(Hook, *mut c_void) -> c_int>(c"PySys_AddAuditHook")(
                on_event,
                null_mut(),
            );
        }
    }
}

/// Whether a frame near the top of the stack is one of [`SHOWING`].
fn is_showing_exception() -> bool {
    const DEPTH: usize = 16;
    let mut frames = python::frames().into_iter().flatten().take(DEPTH);
    frames.any(|frame| frame.with_names(|_, function| SHOWING.contains(&function)))
}

unsafe extern "C" fn on_event(event: *const c_char, arguments: Object, _: *mut c_void) -> c_int {
    thread_local!(static IS_DESCRIBING: Cell<bool> = const { Cell::new(false) });
    // SAFETY: the interpreter gives a C string and a tuple, and holds its lock.
    unsafe {
        let record = |function, argument| {
            let _errno = Errno::save();
            let description = ReentryGuard::enter(&IS_DESCRIBING)
                .and_then(|_inside| DESCRIBE.call(function, argument));
            state()
                .zip(description)
                .inspect(|(state, description)| state.note_exception(description));
        };
        match CStr::from_ptr(event).to_bytes() {
            b"sys.excepthook" => record(c"ending_the_process", arguments),
            // To show a traceback is to read its frames, and to open its files.
            b"object.__getattr__" | b"open" if is_showing_exception() => {
                record(c"being_shown", null_mut())
            }
            b"cpython.run_file" | b"cpython.run_module" | b"cpython.run_command" => {
                super::forks::serve_if_asked()
            }
            b"faultsweep.exit" => super::forks::python_is_ending(),
            _ => {}
        }
    }
    0
}
