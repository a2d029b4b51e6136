//! The process that stands between us and a run, and ends all of it when we go.
//!
//! It is a subreaper, so every orphan of the run becomes its child. It holds one end of a socket;
//! when the other end closes, which even SIGKILL brings about, it kills them all. It is forked from
//! a process with threads and never execs, so it only makes system calls: no allocation, no lock.

use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::RawFd;
use std::ptr::null_mut;

use rustix::fs::{Mode, OFlags, RawDir};

/// What the reaper sends: a process and its wait status. The first has the run's own process and
/// no status.
pub type Message = [i32; 2];

/// Forks. The child returns, to become the run; this process stays behind as its reaper.
///
/// # Errors
///
/// When the system refuses.
///
/// # Safety
///
/// This process must exist only for this, as a fresh fork does, since all its descriptors but
/// `socket` are closed.
pub unsafe fn split(socket: RawFd) -> io::Result<()> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: these are plain system calls, and each set is filled before it is read.
    unsafe {
        // Its own session keeps the terminal's Ctrl-C, and the terminal itself, from the run.
        libc::setsid();
        libc::sigfillset(all.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        if libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) != 0 {
            return Err(io::Error::last_os_error());
        }
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::close(socket);
                libc::setpgid(0, 0);
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                libc::setrlimit(
                    libc::RLIMIT_CORE,
                    &libc::rlimit {
                        rlim_cur: 0,
                        rlim_max: 0,
                    },
                );
                libc::sigprocmask(libc::SIG_SETMASK, before.as_ptr(), null_mut());
                Ok(())
            }
            run => {
                libc::setpgid(run, run);
                // A name of its own, or `pkill faultsweep` would take the reapers too.
                libc::prctl(libc::PR_SET_NAME, c"trial-reaper".as_ptr());
                libc::dup2(socket, SOCKET);
                close_from(SOCKET + 1);
                send([run, 0]);
                watch();
                libc::_exit(0)
            }
        }
    }
}

const SOCKET: RawFd = 0;

unsafe fn close_from(first: RawFd) {
    // SAFETY: the caller has no further use for these descriptors.
    unsafe {
        if libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) != 0 {
            let end = libc::sysconf(libc::_SC_OPEN_MAX).clamp(1024, 65_536) as RawFd;
            (first..end).for_each(|descriptor| _ = libc::close(descriptor));
        }
    }
}

fn send(message: Message) {
    // SAFETY: the length is that of `message`.
    unsafe {
        libc::send(
            SOCKET,
            message.as_ptr().cast(),
            size_of::<Message>(),
            libc::MSG_NOSIGNAL,
        )
    };
}

/// Reaps every child that has ended, and says whether any is left.
fn reap(report: bool) -> bool {
    loop {
        let mut status = 0;
        // SAFETY: `status` is a valid place for the answer.
        match unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::__WALL) } {
            -1 => return false,
            0 => return true,
            pid if report => send([pid, status]),
            _ => {}
        }
    }
}

fn watch() {
    let mut child_ended = MaybeUninit::uninit();
    let mut info = MaybeUninit::<libc::signalfd_siginfo>::uninit();
    // SAFETY: plain system calls, on a set that is filled first and buffers of the stated sizes.
    unsafe {
        libc::sigemptyset(child_ended.as_mut_ptr());
        libc::sigaddset(child_ended.as_mut_ptr(), libc::SIGCHLD);
        let signals = libc::signalfd(-1, child_ended.as_ptr(), libc::SFD_NONBLOCK);
        let mut watched = [signals, SOCKET].map(|fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        });
        while watched[1].revents == 0 && reap(true) {
            libc::poll(watched.as_mut_ptr(), 2, 1000);
            libc::read(signals, info.as_mut_ptr().cast(), size_of_val(&info));
        }
        // Each round orphans the next generation, which so becomes ours to kill.
        while reap(false) {
            kill_children();
            libc::poll(watched.as_mut_ptr(), 1, 10);
            libc::read(signals, info.as_mut_ptr().cast(), size_of_val(&info));
        }
    }
}

fn kill_children() {
    let Ok(proc) = rustix::fs::open(c"/proc", OFlags::RDONLY | OFlags::DIRECTORY, Mode::empty())
    else {
        return;
    };
    let mut buffer = [MaybeUninit::uninit(); 8192];
    let mut entries = RawDir::new(&proc, &mut buffer);
    while let Some(Ok(entry)) = entries.next() {
        let pid = entry
            .file_name()
            .to_str()
            .ok()
            .and_then(|name| name.parse().ok());
        if let Some(pid) = pid.filter(|&pid| parent_of(pid) == Some(std::process::id())) {
            // SAFETY: no precondition. The process is our child, so its id cannot have been reused.
            unsafe { libc::kill(pid, libc::SIGKILL) };
        }
    }
}

fn parent_of(pid: i32) -> Option<u32> {
    let mut path = [0; 32];
    write!(&mut path[..], "/proc/{pid}/stat").ok()?;
    let path = std::ffi::CStr::from_bytes_until_nul(&path).ok()?;
    let mut stat = [0; 256];
    let length = rustix::io::read(
        rustix::fs::open(path, OFlags::RDONLY, Mode::empty()).ok()?,
        &mut stat,
    )
    .ok()?;
    // The line is `PID (NAME) STATE PARENT …`, and a name can hold anything.
    let fields = stat[..length].rsplit(|&byte| byte == b')').next()?;
    std::str::from_utf8(fields)
        .ok()?
        .split_whitespace()
        .nth(1)?
        .parse()
        .ok()
}
