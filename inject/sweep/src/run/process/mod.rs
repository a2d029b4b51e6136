//! Runs a process tree under a reaper, reading all that it prints and never blocking on it.

mod deadlock;
mod own_reaper;
pub(super) mod procfs;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use deadlock::DeadlockWatch;
use faultsweep_inject::python::forks::STREAMS;
use faultsweep_inject::reaper::{self, Message};
use faultsweep_inject::{State, Watch};
pub use own_reaper::{ReapedOutput, run_with_own_reaper};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions};

use crate::model::{Answer, Captured, Context, End, Error, FLOOD_BYTES, Result};

/// How often a baseline's processes are listed, to find any that were started behind the hooks' back.
const CENSUS_INTERVAL: Duration = Duration::from_millis(100);

/// Setting this flag ends every run in progress. It is for signal handlers.
pub fn interrupt_flag() -> Arc<AtomicBool> {
    static FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
    Arc::clone(&FLAG)
}

/// Whether the [`interrupt_flag`] is set.
pub fn interrupted() -> bool {
    interrupt_flag().load(Ordering::Relaxed)
}

/// Starts `command`, and gives its process with the pipes of its standard output and error.
fn spawn_piped(mut command: Command) -> io::Result<(Pid, [Option<OwnedFd>; 2])> {
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let pipes = [
        child.stdout.take().map(OwnedFd::from),
        child.stderr.take().map(OwnedFd::from),
    ];
    Ok((Pid::from_child(&child), pipes))
}

pub(crate) struct Stream {
    pipe: Option<File>,
    pub captured: Captured,
}

/// A process and all its descendants. Dropping it kills what is left of them.
pub(crate) struct Tree {
    reaper: Pid,
    /// A reaper that an interpreter has forked is not our child.
    is_reaper_ours: bool,
    socket: UnixStream,
    /// Whether the reaper still has processes to look after.
    inhabited: bool,
    /// The reaper's child, or 0 until the reaper has named it.
    root: i32,
    status: Option<ExitStatus>,
    state: Option<State>,
    deadlock: DeadlockWatch,
    /// In a baseline, when to look at its processes next.
    next_census: Option<Instant>,
    /// The program that each of those processes was last seen to run.
    pub programs_seen: BTreeMap<u32, PathBuf>,
    pub stdout: Stream,
    pub stderr: Stream,
}

impl Tree {
    /// Starts `command`. The ends of its orphans are noted in `state`.
    pub fn spawn(mut command: Command, state: Option<&State>) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let socket = theirs.as_raw_fd();
        // SAFETY: `split` makes only system calls, and runs in the fork.
        unsafe { command.pre_exec(move || reaper::split(socket)) };
        let (reaper, pipes) = spawn_piped(command)?;
        drop(theirs);
        Self::adopt(reaper, ours, pipes, state)
    }

    /// Runs `body` in a fork of this process.
    ///
    /// # Safety
    ///
    /// No other thread may hold a lock that `body` needs.
    pub unsafe fn fork(body: impl FnOnce(), state: &State) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let (input, (out, out_end), (err, err_end)) =
            (File::open("/dev/null")?, io::pipe()?, io::pipe()?);
        // SAFETY: the fork never returns from this block, so nothing of ours is dropped twice. The
        // flush keeps what C has buffered from being printed once more by each fork.
        let reaper = unsafe {
            libc::fflush(std::ptr::null_mut());
            let reaper = libc::fork();
            if reaper == 0 {
                libc::close(ours.as_raw_fd());
                for (from, to) in [input.as_raw_fd(), out_end.as_raw_fd(), err_end.as_raw_fd()]
                    .into_iter()
                    .zip(0..)
                {
                    libc::dup2(from, to);
                }
                let body = std::panic::AssertUnwindSafe(body);
                let ran = reaper::split(theirs.as_raw_fd()).is_ok()
                    && std::panic::catch_unwind(body).is_ok();
                libc::fflush(std::ptr::null_mut());
                libc::_exit(i32::from(!ran));
            }
            reaper
        };
        let reaper = Pid::from_raw(reaper.max(0)).ok_or_else(io::Error::last_os_error)?;
        drop((theirs, out_end, err_end));
        Self::adopt(
            reaper,
            ours,
            [Some(out.into()), Some(err.into())],
            Some(state),
        )
    }

    /// Has the interpreter that listens at `server` fork the run of `state`, which reads `input`.
    pub fn fork_at(server: &Path, input: &Path, state: &State) -> io::Result<Self> {
        let ((out, out_end), (err, err_end)) = (io::pipe()?, io::pipe()?);
        let ends = [&out_end, &err_end]
            .map(|end| format!("/proc/{}/fd/{}", std::process::id(), end.as_raw_fd()));
        state.leave_message(
            STREAMS,
            &[
                input.as_os_str().as_bytes(),
                ends[0].as_bytes(),
                ends[1].as_bytes(),
            ]
            .join(&0),
        );
        let (mut socket, mut reaper) = (UnixStream::connect(server)?, [0; 4]);
        writeln!(socket, "{}", state.path().unwrap_or_default().display())?;
        socket.read_exact(&mut reaper)?;
        let reaper = Pid::from_raw(i32::from_ne_bytes(reaper)).ok_or(io::ErrorKind::InvalidData)?;
        let mut tree = Self::adopt(
            reaper,
            socket,
            [Some(out.into()), Some(err.into())],
            Some(state),
        )?;
        tree.is_reaper_ours = false;
        Ok(tree)
    }

    /// Waits for the reaper to name its child.
    fn adopt(
        reaper: Pid,
        socket: UnixStream,
        pipes: [Option<OwnedFd>; 2],
        state: Option<&State>,
    ) -> io::Result<Self> {
        let mut tree = Self::new(reaper, socket, pipes, state);
        [tree.root, _] = tree.receive()?;
        Ok(tree)
    }

    fn new(
        reaper: Pid,
        socket: UnixStream,
        pipes: [Option<OwnedFd>; 2],
        state: Option<&State>,
    ) -> Self {
        let [stdout, stderr] = pipes.map(|pipe| Stream {
            pipe: pipe.map(File::from),
            captured: Captured::default(),
        });
        Self {
            reaper,
            is_reaper_ours: true,
            socket,
            inhabited: true,
            root: 0,
            status: None,
            state: state.cloned(),
            deadlock: DeadlockWatch::default(),
            next_census: state
                .filter(|state| state.setup().watch == Watch::Sites)
                .map(|_| Instant::now() + CENSUS_INTERVAL),
            programs_seen: BTreeMap::new(),
            stdout,
            stderr,
        }
    }

    fn receive(&mut self) -> io::Result<Message> {
        let mut bytes = [[0; 4]; 2];
        self.socket.read_exact(bytes.as_flattened_mut())?;
        Ok(bytes.map(i32::from_ne_bytes))
    }

    /// Takes in what is ready on the socket and the two pipes, given in that order.
    fn take_in(&mut self, ready: &mut impl Iterator<Item = bool>) {
        if self.inhabited && ready.next() == Some(true) {
            match self.receive() {
                Ok([pid, _]) if self.root == 0 => self.root = pid,
                Ok([pid, status]) => {
                    self.state
                        .iter()
                        .for_each(|state| state.note_wait(pid as u32, status));
                    if pid == self.root {
                        self.status.get_or_insert(ExitStatus::from_raw(status));
                    }
                }
                Err(_) => {
                    self.inhabited = false;
                    // Had the reaper itself been killed, its child went with it.
                    self.status
                        .get_or_insert(ExitStatus::from_raw(libc::SIGKILL));
                }
            }
        }
        let mut buffer = [0; 64 << 10];
        for stream in [&mut self.stdout, &mut self.stderr] {
            if let Some(pipe) = stream.pipe.as_mut().filter(|_| ready.next() == Some(true)) {
                match pipe.read(&mut buffer) {
                    Ok(0) => stream.pipe = None,
                    Ok(length) => stream.captured.push(&buffer[..length]),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(_) => stream.pipe = None,
                }
            }
        }
    }

    fn sources(&self) -> impl Iterator<Item = PollFd<'_>> {
        let pipes = [&self.stdout, &self.stderr]
            .into_iter()
            .filter_map(|stream| stream.pipe.as_ref());
        let socket = self
            .inhabited
            .then(|| PollFd::new(&self.socket, PollFlags::IN));
        socket
            .into_iter()
            .chain(pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)))
    }

    /// Reads from this tree and `beside` until `done` or the deadline, and says whether it was `done`.
    pub fn pump(
        &mut self,
        mut beside: Option<&mut Self>,
        deadline: Instant,
        done: impl Fn(&Self) -> bool,
    ) -> Result<bool> {
        const INTERRUPT_CHECK: Duration = Duration::from_millis(50);
        loop {
            if interrupted() {
                return Err(Error::Interrupted);
            }
            let left = deadline.saturating_duration_since(Instant::now());
            if done(self) || left.is_zero() {
                return Ok(done(self));
            }
            let mut sources: Vec<_> = self
                .sources()
                .chain(beside.iter().flat_map(|tree| tree.sources()))
                .collect();
            match poll(
                &mut sources,
                Timespec::try_from(left.min(INTERRUPT_CHECK)).ok().as_ref(),
            ) {
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(error) => return Err(error).context("wait for the program"),
            }
            let ready: Vec<_> = sources
                .iter()
                .map(|source| !source.revents().is_empty())
                .collect();
            let mut ready = ready.into_iter();
            self.take_in(&mut ready);
            beside.iter_mut().for_each(|tree| tree.take_in(&mut ready));
            // Beside a probe, it is the server that is under test.
            let subject = beside.as_deref_mut().unwrap_or(self);
            subject.inspect();
            if subject.deadlock.is_found() {
                self.deadlock.set_found();
            }
        }
    }

    /// Looks at the processes, if that is due.
    fn inspect(&mut self) {
        if self.next_census.is_some_and(|due| Instant::now() >= due) {
            let processes = self.processes().into_iter();
            self.programs_seen
                .extend(processes.filter_map(|pid| Some((pid, procfs::program_of(pid)?))));
            self.next_census = Some(Instant::now() + CENSUS_INTERVAL);
        }
        if self.deadlock.is_due() {
            let processes = self.processes();
            self.deadlock.look_at(&processes);
        }
    }

    /// Looks for a deadlock from now on, while something is waited for, or stops looking.
    pub fn watch_for_deadlock(&mut self, watch: bool) {
        self.deadlock.enable(watch && self.state.is_some());
    }

    /// The process that we started.
    pub fn root(&self) -> u32 {
        self.root as u32
    }

    /// The processes that are running.
    pub fn processes(&self) -> Vec<u32> {
        match self.inhabited {
            true => procfs::descendants(self.reaper.as_raw_pid() as u32),
            false => Vec::new(),
        }
    }

    /// What it has printed so far, as the answer of a process that so ended.
    pub fn answer(&self, end: End) -> Answer {
        Answer::new(end, &self.stdout.captured, &self.stderr.captured)
    }

    /// Waits for the first process to end, and briefly for others that still hold its output.
    pub fn wait(&mut self, mut beside: Option<&mut Self>, deadline: Instant) -> Result<End> {
        const STRAGGLERS: Duration = Duration::from_secs(1);
        const SETTLE: Duration = Duration::from_millis(100);
        self.watch_for_deadlock(true);
        self.pump(beside.as_deref_mut(), deadline, |tree| tree.end().is_some())?;
        self.watch_for_deadlock(false);
        let end = self.end().unwrap_or(End::TimedOut);
        if self.status.is_some() {
            self.pump(
                beside.as_deref_mut(),
                Instant::now() + STRAGGLERS,
                Self::is_silent,
            )?;
            // A process closes its output just before its end can be seen.
            self.pump(beside, Instant::now() + SETTLE, |tree| !tree.inhabited)?;
        }
        Ok(end)
    }

    /// How the first process ended, if it has.
    pub fn end(&self) -> Option<End> {
        let flooded = self.stdout.captured.total() + self.stderr.captured.total() > FLOOD_BYTES;
        self.status
            .map(End::from)
            .or(flooded.then_some(End::Flooded))
            .or(self.deadlock.is_found().then_some(End::Deadlocked))
    }

    fn is_silent(&self) -> bool {
        self.stdout.pipe.is_none() && self.stderr.pipe.is_none()
    }

    /// Whether every process has ended, and all their output is read.
    pub fn is_over(&self) -> bool {
        !self.inhabited && self.is_silent()
    }

    /// Sends SIGTERM to the first process and those in its group.
    pub fn terminate(&self) {
        self.state.iter().for_each(State::note_stopping);
        // While the reaper has processes, the id is still theirs or nobody's.
        if let Some(group) = Pid::from_raw(self.root).filter(|_| self.inhabited) {
            let _ = rustix::process::kill_process_group(group, Signal::TERM);
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if !self.is_reaper_ours {
            // The reaper keeps its end open until it has killed everything.
            let _ = self.socket.shutdown(std::net::Shutdown::Write);
            let _ = io::copy(&mut self.socket, &mut io::sink());
            return;
        }
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        while let Err(rustix::io::Errno::INTR) =
            rustix::process::waitpid(Some(self.reaper), WaitOptions::empty())
        {}
    }
}
