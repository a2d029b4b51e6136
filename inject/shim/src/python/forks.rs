//! Imports modules once, and forks each run from there, just before the interpreter starts the program.

use std::ffi::{OsStr, c_int, c_void};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use faultsweep_inject::python::forks::{ANSWER, COMMAND, START, STREAMS, TAKEN_BY};
use faultsweep_inject::{Api, State, reaper};
use faultsweep_interpose::loaded;

use super::script::{OwnedObject, Script, api};
use crate::run::state;

static FORKS: Script = Script::new(concat!(include_str!("forks.py"), "\0"));

fn path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

/// If the runner has asked this interpreter to fork its runs, does so. It then returns only in a run.
///
/// # Safety
///
/// The caller must hold the interpreter's lock.
pub(super) unsafe fn serve_if_asked() {
    let Some((state, start)) = state().and_then(|state| Some((state, state.message(START)?)))
    else {
        return;
    };
    let own = std::process::id().to_ne_bytes();
    state.leave_message(TAKEN_BY, &own);
    if state.message(TAKEN_BY).is_none_or(|taker| taker != own) {
        return;
    }
    let mut fields = start.splitn(2, |&byte| byte == 0);
    let (socket, modules) = (
        fields.next().unwrap_or_default(),
        fields.next().unwrap_or_default(),
    );
    // SAFETY: the caller holds the lock.
    unsafe {
        match prepare(state, path(socket), modules) {
            Ok(listener) => {
                state.leave_message(ANSWER, b"");
                serve(state, listener);
            }
            Err(why) => {
                state.leave_message(ANSWER, why.as_bytes());
                libc::_exit(0)
            }
        }
    }
}

unsafe fn prepare(state: &State, socket: &Path, modules: &[u8]) -> Result<UnixListener, String> {
    // SAFETY: the caller holds the interpreter's lock.
    let obstacle = unsafe {
        FORKS.call(c"before_imports", std::ptr::null_mut());
        let failure = FORKS.call_as_program(c"import_all", OwnedObject::bytes(modules).0);
        failure
            .filter(|why| !why.is_empty())
            .or_else(|| FORKS.call(c"after_imports", std::ptr::null_mut()))
    };
    let obstacle =
        obstacle.ok_or("faultsweep could not check whether the interpreter is safe to fork")?;
    let snapshot = state.snapshot();
    if let Some(api) = snapshot.apis.iter().find(|&&api| api != Api::Host) {
        Err(format!(
            "the imports have already used {api}, and a device does not survive a fork"
        ))
    } else if !obstacle.is_empty() {
        Err(String::from_utf8_lossy(&obstacle).into_owned())
    } else if !snapshot.sites.is_empty() {
        Err("the imports make calls that this sweep must fail, and a fork would skip those, since it starts after the imports".to_owned())
    } else if loaded::global(c"__sanitizer_set_report_path").is_some() {
        Err("a sanitizer is loaded, and all runs would share its log".to_owned())
    } else {
        UnixListener::bind(socket)
            .map_err(|error| format!("cannot listen at {}: {error}", socket.display()))
    }
}

unsafe fn serve(state: &State, listener: UnixListener) {
    type Step = unsafe extern "C" fn();
    // SAFETY: this is how CPython asks to be forked, and the caller holds its lock.
    unsafe {
        let [before, in_parent, in_child] = [
            c"PyOS_BeforeFork",
            c"PyOS_AfterFork_Parent",
            c"PyOS_AfterFork_Child",
        ]
        .map(|name| api::<Step>(name));
        let connection = loop {
            let Ok((connection, _)) = listener.accept() else {
                libc::_exit(1)
            };
            before();
            libc::fflush(std::ptr::null_mut());
            if libc::fork() == 0 {
                break connection;
            }
            in_parent();
            while libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) > 0 {}
        };
        drop(listener);
        // The runner learns of a failure from the end of the connection.
        let Ok(command) = become_run(state, connection) else {
            libc::_exit(1)
        };
        in_child();
        crate::observe::on_exit(skip_shared_destructors, std::ptr::null_mut());
        if FORKS
            .call(c"begin_run", OwnedObject::bytes(&command).0)
            .is_none()
        {
            state.note_problem(
                "a forked interpreter could not be given its arguments; leave out --import",
            );
        }
    }
}

/// Leaves this process behind as a reaper, and returns in the run, with its variables and its command.
unsafe fn become_run(state: &State, mut connection: UnixStream) -> io::Result<Vec<u8>> {
    let mut line = String::new();
    BufReader::new(&connection).read_line(&mut line)?;
    let run_path = PathBuf::from(line.trim_end());
    let run = State::open(&run_path).map_err(io::Error::other)?;
    let streams = run.message(STREAMS).unwrap_or_default();
    for (stream, descriptor) in streams.split(|&byte| byte == 0).zip(0..) {
        let file = File::options()
            .read(descriptor == 0)
            .write(descriptor > 0)
            .open(path(stream))?;
        // SAFETY: both descriptors are this process's own.
        unsafe { libc::dup2(file.as_raw_fd(), descriptor) };
    }
    connection.write_all(&std::process::id().to_ne_bytes())?;
    // SAFETY: this process is a fresh fork. In the run, `split` closes the connection.
    unsafe { reaper::split(connection.into_raw_fd()) }?;
    state.switch_to(&run_path)?;
    crate::run::start_again();
    Ok(run.message(COMMAND).unwrap_or_default())
}

/// Taking the imported libraries apart is most of a short run's time, so a fork leaves that to the system.
/// One that has used a device does not, since what they free then is what tells a leak from a cache.
fn can_end_quickly() -> bool {
    state().is_some_and(|state| state.apis().iter().all(|&api| api == Api::Host))
}

/// Notes that a fork has run all of Python's exit functions.
///
/// # Safety
///
/// The caller must hold the interpreter's lock.
pub(super) unsafe fn python_is_ending() {
    if can_end_quickly() {
        // SAFETY: the caller's promise is the same.
        unsafe { FORKS.call(c"keep_shared_modules", std::ptr::null_mut()) };
    }
}

/// Exit handlers run newest first, so those that are left were registered before the fork.
extern "C" fn skip_shared_destructors(code: c_int, _: *mut c_void) {
    if can_end_quickly() {
        if code != 0 {
            faultsweep_inject::let_other_threads_finish();
        }
        // SAFETY: neither has a precondition. This is the shim's own `_exit`, which notes the code.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(code)
        }
    }
}
