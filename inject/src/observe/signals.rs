//! Sees each fatal signal before the program's own handler does, and what that handler makes of it.
//!
//! The kernel calls [`relay`], which takes the stack and then does what the program asked for. The
//! program is still shown its own handler when it asks.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use libc::{SIG_DFL, SIG_IGN, sigaction, sighandler_t, siginfo_t};

use super::{STATE, thread_id};
use crate::State;
use crate::stack::walk_stack;
use crate::state::{Handling, StackKind, StackRecord};

/// The signals that a process brings on itself.
pub const FATAL_SIGNALS: [c_int; 7] = [
    libc::SIGSEGV,
    libc::SIGABRT,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
    libc::SIGSYS,
];

/// With this value attached, `STACK_SIGNAL` asks a thread for its stack and is not passed on.
const STACK_REQUEST: usize = 0x6661_756c;
const STACK_SIGNAL: c_int = libc::SIGSYS;

unsafe extern "C" {
    /// Under this name, neither the shim nor a sanitizer stands in front of it.
    #[cfg_attr(target_env = "gnu", link_name = "__sigaction")]
    #[cfg_attr(not(target_env = "gnu"), link_name = "sigaction")]
    fn real_sigaction(signal: c_int, new: *const sigaction, old: *mut sigaction) -> c_int;
}

/// What the program asked to happen on one signal.
struct Disposition {
    handler: AtomicUsize,
    flags: AtomicI32,
}

static PROGRAM: [Disposition; FATAL_SIGNALS.len()] = [const {
    Disposition {
        handler: AtomicUsize::new(SIG_DFL),
        flags: AtomicI32::new(0),
    }
}; _];

/// The process whose handlers those are. A child of `vfork` shares our memory, but not our handlers.
static OWNER: AtomicU32 = AtomicU32::new(0);

fn disposition(signal: c_int) -> Option<&'static Disposition> {
    Some(&PROGRAM[FATAL_SIGNALS.iter().position(|&fatal| fatal == signal)?])
}

fn relay_address() -> usize {
    relay as *const () as usize
}

pub(super) fn adopt_handlers() {
    OWNER.store(std::process::id(), Relaxed);
}

pub(super) fn start() {
    adopt_handlers();
    FATAL_SIGNALS.into_iter().for_each(stand_in_front);
}

/// Puts [`relay`] in the place of whatever handles `signal` now.
fn stand_in_front(signal: c_int) {
    let Some(program) = disposition(signal).filter(|_| OWNER.load(Relaxed) == std::process::id())
    else {
        return;
    };
    // SAFETY: the structure is plain numbers, and `relay` takes what `SA_SIGINFO` passes.
    unsafe {
        let mut action: sigaction = std::mem::zeroed();
        real_sigaction(signal, null(), &raw mut action);
        // An ignored signal stays ignored across `exec`, which a handler would undo.
        if [SIG_IGN, relay_address()].contains(&action.sa_sigaction) {
            return;
        }
        program.handler.store(action.sa_sigaction, Relaxed);
        program.flags.store(action.sa_flags, Relaxed);
        if action.sa_sigaction == SIG_DFL {
            action.sa_flags = libc::SA_ONSTACK | libc::SA_RESTART;
        }
        action.sa_flags |= libc::SA_SIGINFO;
        action.sa_sigaction = relay_address();
        real_sigaction(signal, &raw const action, null_mut());
    }
}

/// Runs `real`, the program's own call of `sigaction`, so that its handler stays behind ours.
///
/// # Safety
///
/// `old` must be null, or the place that `real` fills when it succeeds.
pub unsafe fn around_sigaction(
    signal: c_int,
    changes: bool,
    old: *mut sigaction,
    real: impl FnOnce() -> c_int,
) -> c_int {
    let result = real();
    if let Some(program) = disposition(signal).filter(|_| result == 0) {
        // SAFETY: as the caller promises.
        if let Some(old) = unsafe { old.as_mut() }.filter(|old| old.sa_sigaction == relay_address())
        {
            old.sa_sigaction = program.handler.load(Relaxed);
            old.sa_flags = program.flags.load(Relaxed);
        }
        if changes {
            stand_in_front(signal);
        }
    }
    result
}

/// The same for `signal` and its variants, which return the old handler.
pub fn around_signal(signal: c_int, real: impl FnOnce() -> sighandler_t) -> sighandler_t {
    let mut old = real();
    if let Some(program) = disposition(signal).filter(|_| old != libc::SIG_ERR) {
        if old == relay_address() {
            old = program.handler.load(Relaxed);
        }
        stand_in_front(signal);
    }
    old
}

/// How many calls of [`relay`] the calling thread is inside.
fn relays_on_stack() -> usize {
    const DEEPEST: usize = 256;
    let (mut relays, mut depth) = (0, 0);
    walk_stack(&mut |frame| {
        relays += usize::from(frame.function == relay_address());
        depth += 1;
        depth < DEEPEST
    });
    relays
}

/// The calling thread's latest signal whose handler has not returned.
fn unfinished_signal(state: &State) -> Option<StackRecord<'_>> {
    let records =
        [StackKind::LaterSignal, StackKind::Signal].map(|kind| state.find_stack(thread_id(), kind));
    records
        .into_iter()
        .flatten()
        .find(|record| record.handling() == Some(Handling::Entered))
}

/// Notes that this process is ending, which from inside a handler means that its signal was fatal.
pub(super) fn exiting() {
    if let Some(record) = STATE
        .get()
        .and_then(unfinished_signal)
        .filter(|_| relays_on_stack() > 0)
    {
        record.set_handling(Handling::Ended);
    }
}

/// Whether the calling thread has SIGALRM blocked, as its handler has. A thread that blocks every
/// signal is in no handler.
pub fn is_handling_alarm() -> bool {
    // SAFETY: the set is plain numbers, which the first call fills in.
    unsafe {
        let mut blocked = std::mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, null(), &raw mut blocked);
        let is_blocked = |signal| libc::sigismember(&raw const blocked, signal) == 1;
        is_blocked(libc::SIGALRM) && !is_blocked(libc::SIGWINCH)
    }
}

/// A handler may leave by an exception, as with `-fnon-call-exceptions`.
unsafe extern "C-unwind" fn relay(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    /// A collector that handles page faults as a matter of course must not pay for a stack each time.
    const MOST_STACKS: u64 = 4096;
    let (Some(state), Some(program)) = (STATE.get(), disposition(signal)) else {
        return;
    };
    // SAFETY: the kernel passes its own structures, and the program vouches for its handler. One
    // that takes only the signal's number ignores the other two arguments.
    unsafe {
        let errno = *libc::__errno_location();
        if signal == STACK_SIGNAL && info.as_ref().is_some_and(is_stack_request) {
            answer_stack_request(state);
            *libc::__errno_location() = errno;
            return;
        }
        let handler = program.handler.load(Relaxed);
        // When a handler aborts, the signal that it was handling is the crash. Where the stack does not
        // show that handler, as under a JVM's generated code, both signals are kept.
        let unfinished = unfinished_signal(state);
        let nested = unfinished.is_some() && relays_on_stack() > 1;
        let record = match unfinished {
            Some(record) if nested => Some(record),
            Some(_) => state.stack_record(thread_id(), StackKind::LaterSignal),
            None => state.stack_record(thread_id(), StackKind::Signal),
        };
        if let Some(record) = record {
            record.set_handling(if handler == SIG_DFL {
                Handling::Ended
            } else {
                Handling::Entered
            });
            if !nested {
                record.set_signal(signal);
                if handler == SIG_DFL || record.times() < MOST_STACKS {
                    super::interrupted::capture(record, info, context.cast(), handler == SIG_DFL);
                }
            }
        }
        *libc::__errno_location() = errno;
        if handler == SIG_DFL {
            // The signal is blocked until we return, and then it ends the process.
            real_sigaction(signal, &std::mem::zeroed(), null_mut());
            libc::syscall(libc::SYS_tgkill, std::process::id(), thread_id(), signal);
            return;
        }
        type Handler = unsafe extern "C-unwind" fn(c_int, *mut siginfo_t, *mut c_void);
        std::mem::transmute::<usize, Handler>(handler)(signal, info, context);
        if let Some(record) = record.filter(|_| !nested) {
            record.set_handling(Handling::Returned);
        }
    }
}

fn is_stack_request(info: &siginfo_t) -> bool {
    // SAFETY: a queued signal carries a value.
    info.si_code == libc::SI_QUEUE && unsafe { info.si_value() }.sival_ptr.addr() == STACK_REQUEST
}

fn answer_stack_request(state: &State) {
    if let Some(record) = state.stack_record(thread_id(), StackKind::Hang) {
        record.capture(true);
    }
    // The process is about to be ended. Returning first could end a wait, and let it run on.
    let patience = libc::timespec {
        tv_sec: 0,
        tv_nsec: 200_000_000,
    };
    // SAFETY: the time is valid, and no remainder is asked for.
    unsafe { libc::syscall(libc::SYS_nanosleep, &raw const patience, 0_usize) };
}

/// Asks `thread` of process `pid`, which must observe and be about to be ended, to record its stack.
/// Waits briefly, and says whether it did. Safe in a signal handler.
pub fn request_stack(state: &State, pid: u32, thread: u32) -> bool {
    const PATIENCE: Duration = Duration::from_millis(300);
    /// The kernel's `siginfo_t` for a queued signal.
    #[repr(C)]
    struct QueuedSignalInfo {
        number_errno_code: [c_int; 3],
        sender: usize,
        value: usize,
        rest: [usize; 12],
    }
    let info = QueuedSignalInfo {
        number_errno_code: [STACK_SIGNAL, 0, libc::SI_QUEUE],
        sender: 0,
        value: STACK_REQUEST,
        rest: [0; _],
    };
    // SAFETY: `info` has the size and the layout that the call reads.
    let sent = unsafe {
        libc::syscall(
            libc::SYS_rt_tgsigqueueinfo,
            pid,
            thread,
            STACK_SIGNAL,
            &raw const info,
        ) == 0
    };
    let answered = || {
        state
            .find_stack(thread, StackKind::Hang)
            .is_some_and(|record| record.times() > 0)
    };
    let start = Instant::now();
    while sent && !answered() && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
    answered()
}

/// Lets the calling thread answer [`request_stack`], and survive long enough to record a stack overflow.
pub(super) fn prepare_thread() {
    if STATE.get().is_none() {
        return;
    }
    super::spare_stack::install();
    // SAFETY: the set is plain numbers.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigaddset(&raw mut signals, STACK_SIGNAL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const signals, null_mut());
    }
}
