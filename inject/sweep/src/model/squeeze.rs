//! The results of a squeeze.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use super::text::readable_words;
use super::{Identity, Options, Trial, Verdict};

/// A range of limits with one verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Band {
    /// The lowest limit, in bytes.
    pub from: u64,
    /// The highest, which is part of the band.
    pub to: u64,
    /// What happens under these limits.
    pub verdict: Verdict,
    /// What happened at `from`, in a line.
    #[serde(default)]
    pub detail: String,
    /// The first refusal at `from`.
    #[serde(default)]
    pub refusal: Option<String>,
    /// The command that repeats the run at `from`.
    #[serde(default)]
    pub replay: String,
}

impl Band {
    /// What the name of a limit's run starts with. The limit follows.
    pub const ID_PREFIX: &str = "limit-";

    pub(crate) fn works(&self) -> bool {
        matches!(self.verdict, Verdict::Recovered | Verdict::Unchecked)
    }

    /// The name of the run at `from`.
    pub fn id(&self) -> String {
        format!("{}{}", Self::ID_PREFIX, self.from)
    }

    /// Where the log of the run at `from` is, within the output folder.
    pub fn log(&self) -> String {
        Trial::log_name(&self.id())
    }
}

/// The contents of `squeeze.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Squeeze {
    /// The version of this format.
    pub format: u32,
    /// The command.
    #[serde(default)]
    pub command: Vec<String>,
    /// The API whose device was a stand-in that computes nothing, if one was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub simulated: Option<String>,
    /// The options of the squeeze.
    #[serde(default)]
    pub options: Options,
    /// What was run, and where.
    #[serde(default)]
    pub plan: Identity,
    /// Whether every boundary was tried.
    #[serde(default)]
    pub complete: bool,
    /// Whether the program reads its limit and takes less, so that a narrow band may be missed.
    #[serde(default)]
    pub adapts: bool,
    /// How many limits were tried.
    #[serde(default)]
    pub runs: usize,
    /// How many boundaries were still to be tried.
    #[serde(default)]
    pub untried: usize,
    /// The lowest limit that gives the right result.
    pub smallest_limit: Option<u64>,
    /// From 0 upwards. The last ends at the highest boundary, above which nothing is refused.
    pub bands: Vec<Band>,
}

impl Squeeze {
    /// The version that this release writes.
    pub const FORMAT: u32 = 1;

    pub(crate) fn new(command: &[OsString], options: &Options, plan: Identity) -> Self {
        Self {
            format: Self::FORMAT,
            command: readable_words(command),
            simulated: options.simulated_api(),
            options: options.clone(),
            plan,
            complete: false,
            adapts: false,
            runs: 0,
            untried: 0,
            smallest_limit: None,
            bands: Vec::new(),
        }
    }

    /// The verdict under `limit`, if the squeeze came to know it.
    pub fn verdict_at(&self, limit: u64) -> Option<Verdict> {
        let band = self.bands.iter().rfind(|band| band.from <= limit)?;
        (limit <= band.to || self.complete).then_some(band.verdict)
    }
}
