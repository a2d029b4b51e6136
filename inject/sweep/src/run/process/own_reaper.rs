//! Runs a tree for a caller that must not be forked, such as a back end with a model loaded.
//!
//! [`Tree::spawn`] makes the reaper from a fork of this process. That runs the process's fork
//! handlers, and needs room for a copy of its memory. Here a new program becomes the reaper.

use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process};

use super::{Tree, spawn_piped};

/// How long killed processes get to go. One that is stuck in a kernel driver may never.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);
/// A century. A longer limit might not fit in an `Instant`.
const LONGEST_LIMIT: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// What [`run_with_own_reaper`] saw.
#[derive(Debug)]
pub struct ReapedOutput {
    /// How the reaper's child ended. There is none if it did not end in time, or never started.
    pub status: Option<ExitStatus>,
    /// Whether the time limit ended the run.
    pub timed_out: bool,
    /// What the processes wrote to standard output. The middle of a long text is left out.
    pub stdout: Vec<u8>,
    /// The same for standard error.
    pub stderr: Vec<u8>,
}

/// Runs `command`, which must call [`split`](faultsweep_inject::reaper::split) on its standard
/// input. When the child of that call has ended, or after `limit`, every process is killed.
///
/// # Errors
///
/// If the command cannot be started or waited for.
pub fn run_with_own_reaper(mut command: Command, limit: Duration) -> io::Result<ReapedOutput> {
    let deadline = Instant::now() + limit.min(LONGEST_LIMIT);
    let (ours, theirs) = UnixStream::pair()?;
    command.stdin(OwnedFd::from(theirs));
    let (reaper, pipes) = spawn_piped(command)?;
    let mut tree = Tree::new(reaper, ours, pipes, None);

    let ended = tree.pump(None, deadline, |tree| tree.status.is_some());
    let status = tree.status.filter(|_| tree.root != 0);
    // This tells the reaper to kill what is left. It closes its end when it has done so.
    let _ = tree.socket.shutdown(Shutdown::Write);
    let _ = tree.pump(None, Instant::now() + KILL_TIMEOUT, Tree::is_over);
    if tree.inhabited {
        let _ = kill_process(reaper, Signal::KILL);
    }
    Ok(ReapedOutput {
        status,
        timed_out: !ended.map_err(io::Error::other)?,
        stdout: tree.stdout.captured.bytes().into_owned(),
        stderr: tree.stderr.captured.bytes().into_owned(),
    })
}
