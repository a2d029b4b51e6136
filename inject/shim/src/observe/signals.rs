//! Keeps our signal handler in front of the program's, and records who ends whom.

use std::ffi::{CStr, c_char, c_int};
use std::fs::File;
use std::io::{Read, Write};

use faultsweep_inject::observe::{
    around_sigaction, around_signal, is_handling_alarm, request_stack,
};
use libc::{pid_t, sighandler_t};

use crate::interpose::{Errno, NextFunction};
use crate::run::state;

type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
type Signal = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;

static SIGACTION: NextFunction<Sigaction> = NextFunction::new(c"sigaction");
static SIGNAL: NextFunction<Signal> = NextFunction::new(c"signal");
static SYSV_SIGNAL: NextFunction<Signal> = NextFunction::new(c"__sysv_signal");
static KILL: NextFunction<unsafe extern "C" fn(pid_t, c_int) -> c_int> = NextFunction::new(c"kill");

pub(super) fn start() {
    let _ = (SIGACTION.get(), SIGNAL.get(), SYSV_SIGNAL.get(), KILL.get());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    number: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    if !new.is_null() {
        crate::python::signal_changed(number);
    }
    // SAFETY: the arguments are the caller's.
    unsafe {
        around_sigaction(number, !new.is_null(), old, || {
            SIGACTION.get()(number, new, old)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the arguments are the caller's.
    around_signal(number, || unsafe { SIGNAL.get()(number, handler) })
}

/// What `signal` is in a program compiled as strict ISO C.
#[unsafe(no_mangle)]
unsafe extern "C" fn __sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the arguments are the caller's.
    around_signal(number, || unsafe { SYSV_SIGNAL.get()(number, handler) })
}

/// Whether this is the `timeout` command, or a handler of SIGALRM.
fn is_timer_driven() -> bool {
    unsafe extern "C" {
        static program_invocation_short_name: *const c_char;
    }
    // SAFETY: the C library sets the name to a string before any code runs.
    is_handling_alarm() || unsafe { CStr::from_ptr(program_invocation_short_name) } == c"timeout"
}

/// Whether the process has already begun to end, so that a signal to it is not what ends it.
fn is_dying(pid: pid_t) -> bool {
    /// The kernel sets this flag before it closes the process's files, from which a parent learns of the end.
    const EXITING: u64 = 4;
    const FLAGS_FIELD: usize = 6;
    let flags = || {
        let (mut path, mut stat) = ([0; 32], [0; 256]);
        write!(&mut path[..], "/proc/{pid}/stat").ok()?;
        let path = CStr::from_bytes_until_nul(&path).ok()?.to_str().ok()?;
        let length = File::open(path)
            .and_then(|mut file| file.read(&mut stat))
            .ok()?;
        let fields = str::from_utf8(stat[..length].rsplit(|&byte| byte == b')').next()?).ok()?;
        fields
            .split_whitespace()
            .nth(FLAGS_FIELD)?
            .parse::<u64>()
            .ok()
    };
    pid > 0 && flags().is_some_and(|flags| flags & EXITING != 0)
}

#[unsafe(no_mangle)]
extern "C" fn kill(pid: pid_t, signal: c_int) -> c_int {
    const ENDING: [c_int; 5] = [
        libc::SIGTERM,
        libc::SIGKILL,
        libc::SIGINT,
        libc::SIGHUP,
        libc::SIGQUIT,
    ];
    if ENDING.contains(&signal)
        && pid as u32 != std::process::id()
        && let Some(state) = state().filter(|state| state.observes())
    {
        let _errno = Errno::save();
        // SAFETY: no precondition.
        let own_group = unsafe { libc::getpgrp() };
        let target = if pid == 0 { -own_group } else { pid };
        if !is_dying(target)
            && state.note_kill(target, signal, is_timer_driven())
            && let Some((process, thread)) = state.fault_thread()
            && process != std::process::id()
        {
            request_stack(state, process, thread);
        }
    }
    // SAFETY: `kill` has no precondition.
    unsafe { KILL.get()(pid, signal) }
}

#[unsafe(no_mangle)]
extern "C" fn killpg(group: pid_t, signal: c_int) -> c_int {
    if group < 0 {
        // SAFETY: the location is this thread's, and always valid.
        unsafe { *libc::__errno_location() = libc::EINVAL };
        return -1;
    }
    kill(-group, signal)
}
