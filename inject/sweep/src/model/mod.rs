//! Plain data, which every other part of the sweep shares. It knows none of them.

mod captured;
mod cause;
mod error;
mod facts;
mod finding;
mod identity;
pub(crate) mod json;
mod language;
mod options;
pub(crate) mod os_text;
mod report;
mod simulation;
mod site;
mod squeeze;
pub mod text;
mod trail;
mod trial;

pub(crate) use captured::{Captured, HEAD_BYTES};
pub use cause::{Cause, Gap, GapKind};
pub use error::{Context, Error, Result};
pub use facts::Facts;
pub(crate) use facts::{
    Answer, End, FLOOD_BYTES, FatalSignal, MemoryInUse, Role, RuntimeReport, RuntimeReportKind,
    ServerFacts, Throw, UncaughtException,
};
pub use finding::ProblemKind;
pub(crate) use finding::{
    Crash, Difference, Finding, Hang, HeldMemory, Misreport, Poison, Problem,
};
pub use identity::Identity;
pub(crate) use identity::{code_in, hash_of};
pub(crate) use language::Language;
pub use options::{Hits, Mode, Options, Shard};
pub use report::{Baseline, Report};
pub use simulation::Simulation;
pub use site::{Frame, Site, Stack};
pub use squeeze::{Band, Squeeze};
pub use trail::TrailStep;
pub(crate) use trial::memory_of;
pub use trial::{Excerpt, Fault, Leak, Mark, Memory, Planned, Trial, Verdict};
