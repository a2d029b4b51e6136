//! What a report concludes: the causes of its findings, and the gaps in its coverage.

use serde::{Deserialize, Serialize};

use super::{Frame, Verdict};

/// Findings that about one edit to the program would fix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cause {
    /// Made from names, so that it outlives a rebuild.
    pub id: String,
    /// The verdict of its trials.
    pub verdict: Verdict,
    /// What is wrong, and where, in a line.
    pub title: String,
    /// Where the edit belongs.
    pub location: Frame,
    /// The ids of its trials, the best example first.
    pub trials: Vec<String>,
}

/// Something that a sweep could not see. A gap alone fails no sweep.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gap {
    /// What kind of thing.
    pub kind: GapKind,
    /// Which, and what to do about it, in a line.
    pub detail: String,
}

/// The kinds of [`Gap`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GapKind {
    /// Runs changed the files that later runs depend on.
    DamagedState,
    /// A program ran without hooks.
    UnhookedProcess,
    /// A library's interface is of a version or a layout that the hooks do not know, or cannot wrap.
    UnknownInterface,
    /// A stack could not be unwound, so that a site may stand for several.
    IncompleteStack,
    /// An API's library is loaded, but no allocation went through it.
    NoAllocationSeen,
    /// A program has an allocator of its own, so that its host requests are seen only in part.
    UnseenAllocator,
    /// The host requests of Python's start-up and imports were left out.
    ImportSites,
    /// A server could not be asked repeatedly, so that slow leaks would not show.
    NoRepeats,
    /// Sites of the system's own Vulkan layers were left out.
    LayerSites,
    /// Sites that only an error path reaches were not failed.
    ErrorPathSites,
    /// Calls at which no trial began.
    UntriedHits,
    /// A kind of a later release.
    #[serde(other)]
    Other,
}
