//! Records how processes end, so that a wrapper cannot hide a crash.
//!
//! A parent's `wait` gives the exact status. Where the parent is out of reach (`system`, Go, a static
//! program), a process that noted no exit of its own has died of a signal.

use std::ffi::{c_int, c_void};

use libc::{id_t, idtype_t, pid_t, rusage, siginfo_t};

use crate::interpose::{Errno, NextFunction};
use crate::run::state;

/// The injector looks for this name to learn that [`_exit`] is the one that the program calls.
#[unsafe(no_mangle)]
static faultsweep_shim_watches_exit: u8 = 0;

type Wait4 = unsafe extern "C-unwind" fn(pid_t, *mut c_int, c_int, *mut rusage) -> pid_t;
type WaitId = unsafe extern "C-unwind" fn(idtype_t, id_t, *mut siginfo_t, c_int) -> c_int;

static WAIT4: NextFunction<Wait4> = NextFunction::new(c"wait4");
static WAITID: NextFunction<WaitId> = NextFunction::new(c"waitid");
static EXIT: NextFunction<unsafe extern "C" fn(c_int) -> !> = NextFunction::new(c"_exit");
static QUICK_EXIT: NextFunction<unsafe extern "C" fn(c_int) -> !> =
    NextFunction::new(c"quick_exit");

pub(super) fn start() {
    extern "C" fn exited(code: c_int, _: *mut c_void) {
        state().inspect(|state| state.note_libraries());
        note_exit(code);
    }
    let _ = (WAIT4.get(), WAITID.get(), EXIT.get(), QUICK_EXIT.get());
    // SAFETY: the shim is never unloaded, so the handler stays valid. Being registered first, it
    // runs after every destructor that could still crash.
    unsafe { super::on_exit(exited, std::ptr::null_mut()) };
}

fn note_exit(code: c_int) {
    if let Some(state) = state() {
        faultsweep_inject::observe::exiting();
        state.note_exit(code);
    }
}

fn note_wait(pid: pid_t, status: c_int) {
    let _errno = Errno::save();
    if let Some(state) = state().filter(|_| pid > 0) {
        state.note_wait(pid as u32, status);
    }
}

#[unsafe(no_mangle)]
extern "C" fn _exit(code: c_int) -> ! {
    note_exit(code);
    // SAFETY: `_exit` has no precondition.
    unsafe { EXIT.get()(code) }
}

#[unsafe(no_mangle)]
extern "C" fn _Exit(code: c_int) -> ! {
    _exit(code)
}

#[unsafe(no_mangle)]
extern "C" fn quick_exit(code: c_int) -> ! {
    note_exit(code);
    // SAFETY: `quick_exit` has no precondition.
    unsafe { QUICK_EXIT.get()(code) }
}

fn note_end(info: &siginfo_t) {
    // SAFETY: with these codes, the structure describes a child.
    unsafe {
        match info.si_code {
            libc::CLD_EXITED => note_wait(info.si_pid(), info.si_status() << 8),
            libc::CLD_KILLED | libc::CLD_DUMPED => note_wait(info.si_pid(), info.si_status()),
            _ => {}
        }
    }
}

/// Does the blocking part of a wait, and notes its answer without reaping the child. Says whether a
/// signal cut it short.
///
/// A signal that kills a waiting parent lets it reap first, and the status would die with it.
fn peek(kind: idtype_t, id: id_t, options: c_int) -> bool {
    if options & libc::WNOHANG != 0 || state().is_none() {
        return false;
    }
    let errno = Errno::save();
    // SAFETY: the structure is plain numbers, which the call only fills in.
    let (result, info) = unsafe {
        let mut info = std::mem::zeroed();
        (
            WAITID.get()(kind, id, &raw mut info, options | libc::WNOWAIT),
            info,
        )
    };
    if result != 0 && std::io::Error::last_os_error().kind() == std::io::ErrorKind::Interrupted {
        std::mem::forget(errno);
        return true;
    }
    note_end(&info);
    false
}

// The waits are cancellation points, through which a cancelled thread unwinds.

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn wait4(
    pid: pid_t,
    out: *mut c_int,
    options: c_int,
    usage: *mut rusage,
) -> pid_t {
    let kind = match pid {
        -1 => libc::P_ALL,
        ..=0 => libc::P_PGID,
        _ => libc::P_PID,
    };
    if peek(kind, pid.unsigned_abs(), options | libc::WEXITED) {
        return -1;
    }
    let mut own = 0;
    let status = if out.is_null() { &raw mut own } else { out };
    // SAFETY: the arguments are the caller's, and `status` is theirs or ours. It was written if a
    // process is returned.
    unsafe {
        let ended = WAIT4.get()(pid, status, options, usage);
        if ended > 0 {
            note_wait(ended, *status);
        }
        ended
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn wait3(status: *mut c_int, options: c_int, usage: *mut rusage) -> pid_t {
    // SAFETY: this is how POSIX defines it.
    unsafe { wait4(-1, status, options, usage) }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn waitpid(pid: pid_t, status: *mut c_int, options: c_int) -> pid_t {
    // SAFETY: this is how POSIX defines it.
    unsafe { wait4(pid, status, options, std::ptr::null_mut()) }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn wait(status: *mut c_int) -> pid_t {
    // SAFETY: this is how POSIX defines it.
    unsafe { waitpid(-1, status, 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn waitid(
    kind: idtype_t,
    id: id_t,
    info: *mut siginfo_t,
    options: c_int,
) -> c_int {
    if peek(kind, id, options) {
        return -1;
    }
    // SAFETY: the arguments are the caller's. On success `info`, if given, has been written.
    unsafe {
        let result = WAITID.get()(kind, id, info, options);
        info.as_ref()
            .filter(|_| result == 0)
            .inspect(|info| note_end(info));
        result
    }
}
