//! What processes do to each other: which met a fault, which sent a signal, and which had no hooks.

use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::Relaxed;

use strum::IntoEnumIterator;

use super::layout::{fault, image, kill, name, word};
use super::region::{Kind, Record};
use super::{Snapshot, State, Watch};
use crate::Api;
use crate::modules::{each_module, module_path, program_path};

/// A signal that comes later than this after a fault is no answer to news of it.
pub const SLOW_REACTION_US: u64 = 750_000;

/// A process in which a fault fired.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Faulted {
    /// Its id.
    pub pid: u32,
    /// Its parent at the time.
    pub parent: u32,
    /// Its process group at the time.
    pub group: u32,
    /// When it had something to report, in microseconds from the start of the run.
    pub time_us: u64,
}

/// The first signal that a process of the run sent in order to end another.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Kill {
    /// A process, or if negative a process group.
    pub target: i32,
    /// Who sent it.
    pub sender: u32,
    /// The signal.
    pub signal: i32,
    /// When, in microseconds from the start of the run.
    pub time_us: u64,
    /// Whether a timer made the sender do it, as in `timeout`.
    pub by_timer: bool,
}

impl Faulted {
    fn read(record: Record) -> Self {
        /// A process that fails more often than this is in a loop, and its last failure is no news.
        const MOST_RETRIES: u64 = 8;
        let gave_up = record.get(fault::COUNT) <= MOST_RETRIES;
        Self {
            pid: record.key() as u32,
            parent: (record.get(fault::FAMILY) >> 32) as u32,
            group: record.get(fault::FAMILY) as u32,
            time_us: record.get(if gave_up {
                fault::LAST_US
            } else {
                fault::FIRST_US
            }),
        }
    }
}

impl Kill {
    /// Whether the signal went to `process`.
    pub fn reaches(&self, process: &Faulted) -> bool {
        self.target == process.pid as i32 || self.target == (process.group as i32).wrapping_neg()
    }

    /// Whether the sender had waited for `process` in vain, and was not answering its report.
    pub fn is_overdue_for(&self, process: &Faulted) -> bool {
        self.by_timer || self.time_us > process.time_us.saturating_add(SLOW_REACTION_US)
    }
}

impl State {
    /// Whether a fault has fired in any process of a run that observes.
    #[inline]
    pub fn has_fired(&self) -> bool {
        self.region.header(word::FAULT_THREAD).load(Relaxed) != 0
    }

    /// The process and the thread in which a fault last fired.
    pub fn fault_thread(&self) -> Option<(u32, u32)> {
        let both = self.region.header(word::FAULT_THREAD).load(Relaxed);
        (both != 0).then_some(((both >> 32) as u32, both as u32))
    }

    pub(crate) fn note_fault(&self, thread: u32) {
        let pid = u64::from(std::process::id());
        let header = |index| self.region.header(index);
        if header(word::FAULT_THREAD).swap(pid << 32 | u64::from(thread), Relaxed) == 0 {
            for api in Api::iter() {
                let uses = header(word::USES + api as usize).load(Relaxed);
                header(word::USES_AT_FAULT + api as usize).store(uses, Relaxed);
            }
        }
        if let Some(record) = self.bare(Kind::Fault, pid) {
            let now = self.elapsed_us();
            if record.counter(fault::COUNT).fetch_add(1, Relaxed) == 0 {
                record.counter(fault::FIRST_US).store(now, Relaxed);
            }
            record.counter(fault::LAST_US).store(now, Relaxed);
            // SAFETY: neither has a precondition.
            let (parent, group) = unsafe { (libc::getppid() as u64, libc::getpgrp() as u64) };
            record
                .counter(fault::FAMILY)
                .store(parent << 32 | group, Relaxed);
        }
    }

    /// Notes that the runner is ending the run, so that the signals which follow show nothing.
    pub fn note_stopping(&self) {
        self.region.header(word::STOPPING).store(1, Relaxed);
    }

    /// Notes that this process is about to send `signal` to `target`, and says whether that ends a
    /// wait for the process which met the fault. Safe in a signal handler.
    pub fn note_kill(&self, target: i32, signal: i32, by_timer: bool) -> bool {
        let stopping = self.region.header(word::STOPPING).load(Relaxed) != 0;
        let record = self.bare(Kind::Kill, target as u64).filter(|_| !stopping);
        let Some(record) = record.filter(|record| record.get(kill::SIGNAL) == 0) else {
            return false;
        };
        for (counter, value) in [
            (kill::SENDER, std::process::id().into()),
            (kill::TIME_US, self.elapsed_us()),
            (kill::BY_TIMER, by_timer.into()),
            (kill::SIGNAL, signal as u64),
        ] {
            record.counter(counter).store(value, Relaxed);
        }
        let faulted = self
            .fault_thread()
            .and_then(|(pid, _)| self.region.find(Kind::Fault, pid.into()));
        faulted.map(Faulted::read).is_some_and(|process| {
            let kill = read_kill(record);
            by_timer || (kill.reaches(&process) && kill.is_overdue_for(&process))
        })
    }

    /// Counts a connection that was closed with a request read and nothing sent.
    pub fn note_unanswered_request(&self) {
        self.region.header(word::UNANSWERED).fetch_add(1, Relaxed);
    }

    /// How many connections have been closed with a request read and nothing sent.
    pub fn unanswered_requests(&self) -> u64 {
        self.region.header(word::UNANSWERED).load(Relaxed)
    }

    /// Whether the run records as much as a baseline does.
    fn is_baseline(&self) -> bool {
        self.observes() && self.region.header(word::WATCH).load(Relaxed) >= Watch::Boundaries as u64
    }

    fn note_image(&self, pid: u32, counter: usize, program: Option<&[u8]>) {
        if let Some(record) = self
            .is_baseline()
            .then(|| self.bare(Kind::Image, pid.into()))
            .flatten()
        {
            let program = program.map_or(0, |path| self.intern(path));
            record.counter(counter).store(program, Relaxed);
        }
    }

    /// Notes that the hooks have started in a new program of this process.
    pub fn note_program_start(&self) {
        self.release_earlier_holdings();
        self.note_exec(None);
        self.note_hooked();
    }

    pub(crate) fn note_hooked(&self) {
        let program = program_path().as_os_str().as_bytes();
        self.note_image(std::process::id(), image::HOOKED, Some(program));
    }

    /// Notes that this process is about to run `program`, or with `None` that it no longer is.
    /// Safe after `vfork`.
    pub fn note_exec(&self, program: Option<&[u8]>) {
        self.note_image(std::process::id(), image::PENDING, program);
    }

    /// Notes that `pid` is a new process that runs `program`.
    pub fn note_spawn(&self, pid: u32, program: &[u8]) {
        self.note_image(pid, image::SPAWNED, Some(program));
    }

    /// In a baseline, notes the libraries that this process has loaded.
    pub fn note_libraries(&self) {
        if !self.is_baseline() {
            return;
        }
        each_module(&mut |module| {
            let key = self.intern(module_path(module.name).as_os_str().as_bytes());
            if let Some(record) = self.region.find(Kind::Name, key) {
                record.counter(name::LOADED).store(1, Relaxed);
            }
        });
    }

    pub(super) fn read_process_record(&self, record: Record, snapshot: &mut Snapshot) {
        let program = |counter| self.interned_path(record.get(counter));
        match record.kind() {
            Some(Kind::Fault) => snapshot.faulted.push(Faulted::read(record)),
            Some(Kind::Kill) if record.get(kill::SIGNAL) != 0 => {
                snapshot.kills.push(read_kill(record))
            }
            Some(Kind::Name) if record.get(name::LOADED) != 0 => {
                snapshot.libraries.extend(self.interned_path(record.key()));
            }
            Some(Kind::Image) => {
                snapshot.unhooked.extend(program(image::PENDING));
                match program(image::HOOKED) {
                    Some(path) => snapshot.hooked.push((record.key() as u32, path)),
                    None => snapshot.unhooked.extend(program(image::SPAWNED)),
                }
            }
            _ => {}
        }
    }
}

fn read_kill(record: Record) -> Kill {
    Kill {
        target: record.key() as i32,
        sender: record.get(kill::SENDER) as u32,
        signal: record.get(kill::SIGNAL) as i32,
        time_us: record.get(kill::TIME_US),
        by_timer: record.get(kill::BY_TIMER) != 0,
    }
}
