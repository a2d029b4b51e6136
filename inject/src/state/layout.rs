//! Where each value lives in the shared memory.
//!
//! Programs that link an earlier release read it too. So values may be added in free places, but
//! moving one or changing its meaning needs a new [`VERSION`].

use crate::MAX_RULES;

/// The version of this layout and of the rule syntax.
pub const VERSION: u64 = 1;
pub(super) const MAGIC: u64 = u64::from_le_bytes(*b"faultswp");

/// Header words. The first three keep their places in every version.
pub(super) mod word {
    pub const MAGIC: usize = 0;
    pub const VERSION: usize = 1;
    /// Set by a process that reads another version.
    pub const FOREIGN_VERSION: usize = 2;
    pub const APIS: usize = 3;
    pub const WATCH: usize = 4;
    pub const LIMIT: usize = 5;
    pub const NO_REALLOC: usize = 6;
    pub const SERIALIZE: usize = 7;
    pub const STARTED_US: usize = 8;
    pub const SEEN_APIS: usize = 9;
    pub const LIFTED: usize = 10;
    pub const OBSERVE: usize = 11;
    /// The process in which a fault last fired in the high half, and its thread in the low half.
    pub const FAULT_THREAD: usize = 12;
    pub const SERVING: usize = 13;
    pub const STOPPING: usize = 14;
    pub const UNANSWERED: usize = 15;
    /// One for each API.
    pub const LIVE_BYTES: usize = 16;
    /// `RULE_WORDS` for each rule.
    pub const RULES: usize = 32;
    pub const RULE_WORDS: usize = 4;
    /// For each API, its allocations and computations so far, and when the first fault fired.
    pub const USES: usize = 288;
    pub const USES_AT_FAULT: usize = 304;
    /// How many status trails have begun.
    pub const TRAILS: usize = 320;
    pub const PYTHON_FRAMES: usize = 321;
    pub const MIN_SIZE: usize = 322;
    pub const INCLUDE_IMPORTS: usize = 323;
    /// Whether a host request was left out because Python was starting or importing.
    pub const LEFT_OUT_IMPORTS: usize = 324;
    /// The size of the stand-in CUDA device, or 0 if there is none.
    pub const SIMULATED_BYTES: usize = 330;
    /// When the run last copied from that device to the host.
    pub const COPIED_BACK_US: usize = 331;
}

const _: () = assert!(word::RULES + MAX_RULES * word::RULE_WORDS <= word::USES);

/// The counters of one rule.
#[derive(Clone, Copy)]
pub(crate) enum RuleCounter {
    Matched,
    Fired,
    Later,
    Void,
}

/// The keys of text records.
pub(super) mod text {
    pub const RULES: u64 = 0;
    pub const EVENTS: u64 = 1;
    pub const PROBLEM: u64 = 2;
    pub const ENVIRONMENT: u64 = 3;
    /// The first of the messages.
    pub const MESSAGES: u64 = 16;
}

pub(super) mod site {
    pub const HITS: usize = 0;
    /// `POLLED`, `CUT_STACK`, `SERVING` and `AFTER_FAULT`.
    pub const FLAGS: usize = 1;
    pub const LARGEST: usize = 2;
    /// A bit for each of the first 64 devices.
    pub const DEVICES: usize = 3;
    pub const POLLED: u64 = 1;
    pub const CUT_STACK: u64 = 1 << 1;
    pub const SERVING: u64 = 1 << 2;
    pub const AFTER_FAULT: u64 = 1 << 3;
}

/// An exit code or a wait status is stored plus one, so that zero means unknown.
pub(super) mod process {
    /// `FIRED` and `WATCHED`.
    pub const FLAGS: usize = 0;
    pub const EXIT_CODE: usize = 1;
    pub const WAIT_STATUS: usize = 2;
    pub const FIRED: u64 = 1;
    pub const WATCHED: u64 = 1 << 1;
}

pub(super) mod holding {
    pub const BYTES: usize = 0;
    pub const SITE: usize = 1;
    pub const PID: usize = 2;
    /// The API in the low four bits, and `ABANDONED`.
    pub const FLAGS: usize = 3;
    pub const ABANDONED: u64 = 1 << 4;
}

pub(super) mod refusal {
    pub const COUNT: usize = 0;
}

/// A sample's key is its time in microseconds, shifted up to leave a byte for the API.
pub(super) mod sample {
    pub const PEAK: usize = 0;
    pub const LAST: usize = 1;
}

/// The key is a thread's id, shifted up to leave three bits for the kind of stack.
pub(super) mod stack {
    pub const PID: usize = 0;
    pub const SIGNAL: usize = 1;
    pub const HANDLING: usize = 2;
    pub const DEPTH: usize = 3;
    /// Data words: how often it was taken, the name of what was thrown, and then for each frame
    /// the name of its module, its offset and a zero, or in Python its file, line and function.
    pub const TIMES: usize = 0;
    pub const THROWN: usize = 1;
    pub const FRAMES: usize = 2;
    pub const FRAME_WORDS: usize = 3;
}

/// A name's key is the hash of its text.
pub(super) mod name {
    /// Whether it is the path of a module that a process has loaded.
    pub const LOADED: usize = 0;
}

/// The key is a process in which a fault fired.
pub(super) mod fault {
    pub const FIRST_US: usize = 0;
    pub const LAST_US: usize = 1;
    pub const COUNT: usize = 2;
    /// Its parent in the high half, and its process group in the low half.
    pub const FAMILY: usize = 3;
}

/// The key is the first argument of `kill`.
pub(super) mod kill {
    pub const SENDER: usize = 0;
    pub const SIGNAL: usize = 1;
    pub const TIME_US: usize = 2;
    pub const BY_TIMER: usize = 3;
}

/// The key is a process. Programs are the keys of names.
pub(super) mod image {
    /// The program that it last ran with hooks.
    pub const HOOKED: usize = 0;
    /// The program that its parent started it with.
    pub const SPAWNED: usize = 1;
    /// The program of an `exec` after which no hooks have started.
    pub const PENDING: usize = 2;
}
