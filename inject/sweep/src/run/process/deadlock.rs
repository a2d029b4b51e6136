//! Finds that a run can never go on, so that it need not be waited for until its time limit.
//!
//! The kernel shows the system call in which each thread sleeps. A lock, a condition and a join are
//! all futex waits. If every thread of every process is in one with no time limit, or waits for a
//! child, and none has woken between two looks, no thread is left to wake another.

use std::time::{Duration, Instant};

use super::procfs::{self, field};

const FIRST_LOOK: Duration = Duration::from_secs(1);
const LOOK_INTERVAL: Duration = Duration::from_millis(500);

/// Each thread, with how often it has been switched out.
type WaitingThreads = Vec<(u32, String)>;

#[derive(Default)]
pub(super) struct DeadlockWatch {
    next_look: Option<Instant>,
    last_look: Option<WaitingThreads>,
    found: bool,
}

impl DeadlockWatch {
    pub fn enable(&mut self, enabled: bool) {
        self.next_look = enabled.then(|| Instant::now() + FIRST_LOOK);
        self.last_look = None;
    }

    pub fn is_due(&self) -> bool {
        !self.found && self.next_look.is_some_and(|due| Instant::now() >= due)
    }

    pub fn is_found(&self) -> bool {
        self.found
    }

    pub fn set_found(&mut self) {
        self.found = true;
    }

    pub fn look_at(&mut self, processes: &[u32]) {
        let sleepers: Option<Vec<_>> = processes.iter().map(|&pid| sleepers_of(pid)).collect();
        let sleepers = sleepers
            .map(|each| each.concat())
            .filter(|all| !all.is_empty());
        self.found = sleepers.is_some() && sleepers == self.last_look;
        self.last_look = sleepers;
        self.next_look = Some(Instant::now() + LOOK_INTERVAL);
    }
}

/// The threads of a process, if only another thread of the run could wake any of them.
fn sleepers_of(pid: u32) -> Option<WaitingThreads> {
    let mut sleepers = Vec::new();
    for thread in procfs::ids_in(&format!("/proc/{pid}/task")) {
        let read = |file| procfs::read(format!("/proc/{pid}/task/{thread}/{file}"));
        let status = read("status")?;
        if field(&status, "State")? == "Z" {
            continue;
        }
        // A timer's signal could end the wait.
        if procfs::handles(&status, libc::SIGALRM) || !waits_for_ever(pid, &read("syscall")?)? {
            return None;
        }
        sleepers.push((
            thread,
            field(&status, "voluntary_ctxt_switches")?.to_owned(),
        ));
    }
    let timers = procfs::read(format!("/proc/{pid}/timers")).unwrap_or_default();
    timers.is_empty().then_some(sleepers)
}

/// `call` is a system call's number, and then its arguments in hexadecimal.
fn waits_for_ever(pid: u32, call: &str) -> Option<bool> {
    const WAITS: [i32; 4] = [
        libc::FUTEX_WAIT,
        libc::FUTEX_WAIT_BITSET,
        libc::FUTEX_LOCK_PI,
        libc::FUTEX_WAIT_REQUEUE_PI,
    ];
    let words: Vec<_> = call.split_whitespace().collect();
    let argument =
        |index: usize| u64::from_str_radix(words.get(index + 1)?.strip_prefix("0x")?, 16).ok();
    Some(match words.first()?.parse().ok()? {
        libc::SYS_wait4 | libc::SYS_waitid => true,
        libc::SYS_futex => {
            let (address, operation, timeout) = (argument(0)?, argument(1)? as i32, argument(3)?);
            let is_private = operation & libc::FUTEX_PRIVATE_FLAG != 0;
            WAITS.contains(&(operation & libc::FUTEX_CMD_MASK))
                && timeout == 0
                && (is_private || !is_in_shared_file(pid, address)?)
        }
        _ => false,
    })
}

/// Whether a process outside the run could map this address too, as it can a named semaphore.
fn is_in_shared_file(pid: u32, address: u64) -> Option<bool> {
    let maps = procfs::read(format!("/proc/{pid}/maps"))?;
    maps.lines().find_map(|line| {
        let (start, rest) = line.split_once('-')?;
        let (end, rest) = rest.split_once(' ')?;
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        let is_shared = rest.as_bytes().get(3) == Some(&b's');
        range
            .contains(&address)
            .then(|| is_shared && !rest.contains("/dev/zero"))
    })
}
