//! Fails each site of a [`Subject`] in turn, and says what its caller saw.
//!
//! The work is split into five parts, each of which knows only the plain data in `model`:
//!
//! - `explore` decides which trials to run.
//! - `run` runs one, and returns its [`Facts`].
//! - `judge` is a pure function from those facts, and the baselines', to a finding.
//! - `explain` groups findings into ranked causes, and has the words for them.
//! - `store` keeps reports, and joins and compares them.
//!
//! The modules beside this file put the parts together: a [`Survey`] runs a sweep, [`squeeze`]
//! searches memory limits, and [`Sweep`] is the survey inside a test.
//!
//! Back ends use this crate through `faultsweep`, whose interface is the stable one.

mod explain;
mod explore;
mod judge;
mod model;
mod run;
mod store;

mod baselines;
mod damage;
mod harness;
mod jobs;
mod record;
mod squeeze;
mod survey;

pub use harness::{Outcome, Sweep, SweepError};
pub use model::{
    Band, Context, Error, Facts, Hits, Mode, Options, Planned, Report, Result, Shard, Squeeze,
    Trial, Verdict, text,
};
pub use run::{Program, Request, Shim, Subject, describe_site, interrupt_flag, interrupted};
pub use squeeze::{squeeze, try_limit};
pub use survey::{Finished, Survey};

/// The parts of a [`Report`], and the ways to store, accept, join and compare reports.
pub mod report {
    pub use crate::explain::{Group, Paint};
    pub use crate::model::{
        Baseline, Cause, Excerpt, Fault, Frame, Gap, GapKind, Identity, Leak, Mark, Memory,
        ProblemKind, Site, Stack,
    };
    pub use crate::store::{Diff, Folder, Known, merge, read_text};
}
