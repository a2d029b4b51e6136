//! The trial state: memory that a run's whole process tree shares, and that outlives a crash.
//!
//! The runner makes it, and names it in [`STATE_VARIABLE`]. It is on no disk, so a full disk cannot
//! crash the program under test, and a killed sweep leaves nothing behind.

mod layout;
mod processes;
mod record;
mod region;
mod setup;
mod simulation;
mod snapshot;
mod stacks;
mod trail;

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use layout::RuleCounter;
pub use layout::VERSION;
use layout::{MAGIC, word};
pub use processes::{Faulted, Kill, SLOW_REACTION_US};
pub(crate) use record::HoldingId;
pub use region::MAX_RECORDS;
use region::Region;
pub use setup::{Setup, Variable, Watch};
pub use simulation::SimulationNotes;
pub use snapshot::{
    EarlierCalls, Holding, Process, Reach, Refused, RuleCounts, Sample, SiteHits, Snapshot,
    Uncaught, Uses,
};
pub(crate) use stacks::StackRecord;
pub use stacks::{Handling, StackKind, ThreadStack};
pub use trail::Layer;

/// The variable that names a run's state.
pub const STATE_VARIABLE: &str = "FAULTSWEEP_STATE";

/// The variable that names the state to a test that is rerun as a trial of its own sweep.
pub const TRIAL_VARIABLE: &str = "FAULTSWEEP_TRIAL";

/// Why a process could not join a run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// The state could not be made or opened.
    #[error(
        "cannot use the trial state, the memory that this process shares with the faultsweep command: {0}"
    )]
    Io(#[from] io::Error),
    /// The runner is of another release.
    #[error(
        "the trial state has version {0}, but this program reads version {VERSION}; use the same release of faultsweep for the command and for the library that the program links"
    )]
    Version(u64),
}

/// One process's view of a run's state.
#[derive(Clone)]
pub struct State {
    region: Arc<Region>,
    /// Only the maker keeps this open, so the program under test gets no descriptor of ours.
    file: Option<Arc<File>>,
}

impl State {
    /// Makes the state for a new run.
    ///
    /// # Errors
    ///
    /// When the system gives no shared memory.
    pub fn create(setup: &Setup) -> io::Result<Self> {
        // SAFETY: the name is a C string, and a descriptor that is returned is ours alone.
        let file = unsafe {
            match libc::memfd_create(c"faultsweep-state".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        file.set_len(region::BYTES as u64)?;
        let region = Region::map(&file)?;
        region.header(word::MAGIC).store(MAGIC, Relaxed);
        region.header(word::VERSION).store(VERSION, Relaxed);
        region
            .header(word::STARTED_US)
            .store(record::now_us(), Relaxed);
        setup.write(&region);
        Ok(Self {
            region: region.into(),
            file: Some(file.into()),
        })
    }

    /// The path by which other processes open a state that this process made.
    pub fn path(&self) -> Option<PathBuf> {
        let descriptor = self.file.as_ref()?.as_raw_fd();
        Some(format!("/proc/{}/fd/{descriptor}", std::process::id()).into())
    }

    /// Joins the run whose state is at `path`.
    ///
    /// # Errors
    ///
    /// When that is no trial state, or one of another version. The runner learns of the latter.
    pub fn open(path: &Path) -> Result<Self, StateError> {
        let region = Region::map(&File::options().read(true).write(true).open(path)?)?;
        if region.header(word::MAGIC).load(Relaxed) != MAGIC {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "the file is not a trial state",
            )
            .into());
        }
        match region.header(word::VERSION).load(Relaxed) {
            VERSION => Ok(Self {
                region: region.into(),
                file: None,
            }),
            other => {
                region.header(word::FOREIGN_VERSION).store(VERSION, Relaxed);
                Err(StateError::Version(other))
            }
        }
    }

    /// Makes this view, and every clone of it, show the state at `path`. It is for a fork that becomes
    /// a run of its own, and must have no other thread.
    ///
    /// # Errors
    ///
    /// When that is no trial state.
    pub fn switch_to(&self, path: &Path) -> io::Result<()> {
        self.region
            .replace_with(&File::options().read(true).write(true).open(path)?)
    }

    /// Joins the run that started this process, if one did.
    pub fn inherited() -> Option<Result<Self, StateError>> {
        let path = std::env::var_os(STATE_VARIABLE).filter(|path| !path.is_empty())?;
        Some(Self::open(path.as_ref()))
    }

    /// What the run is asked to do.
    pub fn setup(&self) -> Setup {
        Setup::read(&self.region)
    }

    /// Stops every rule from firing again.
    pub fn lift(&self) {
        self.region.header(word::LIFTED).store(1, Relaxed);
    }

    /// Undoes [`lift`](Self::lift), and puts the rules back to when they had these `counts`.
    pub fn rearm(&self, counts: &[RuleCounts]) {
        for (index, counts) in counts.iter().enumerate() {
            self.rule(index, RuleCounter::Matched)
                .store(counts.matched, Relaxed);
            self.rule(index, RuleCounter::Fired)
                .store(counts.fired, Relaxed);
        }
        self.region.header(word::LIFTED).store(0, Relaxed);
    }

    /// Whether the run records what a verdict needs. See [`Setup::observe`].
    pub fn observes(&self) -> bool {
        self.region.header(word::OBSERVE).load(Relaxed) != 0
    }

    /// Notes that start-up is over: a server is ready, or a computation has begun.
    pub fn note_serving(&self) {
        self.region.header(word::SERVING).store(1, Relaxed);
    }

    /// Whether [`lift`](Self::lift) was called, by any process.
    pub fn is_lifted(&self) -> bool {
        self.region.header(word::LIFTED).load(Relaxed) != 0
    }
}
