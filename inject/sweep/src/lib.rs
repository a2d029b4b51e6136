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
    Band, Context, Error, Facts, Hits, Mode, Options, Planned, Report, Result, Shard, Simulation,
    Squeeze, Trial, Verdict, text,
};
pub use run::{
    Program, ReapedOutput, Request, Shim, Subject, crash_stacks, describe_site, interrupt_flag,
    interrupted, run_with_own_reaper,
};
pub use squeeze::{squeeze, try_limit};
pub use survey::{Finished, Survey};

/// The parts of a [`Report`], and the ways to store, accept, join and compare reports.
pub mod report {
    pub use crate::explain::{Group, Paint};
    pub use crate::model::{
        Baseline, Cause, Excerpt, Fault, Frame, Gap, GapKind, Identity, Leak, Mark, Memory,
        ProblemKind, Site, Stack, TrailStep,
    };
    pub use crate::store::{Diff, Folder, Known, merge, read_text};
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    /// Each `crate::NAME` in the source under `folder`, with its file.
    fn imports(folder: &Path) -> Vec<(String, String)> {
        let of_entry = |entry: std::io::Result<std::fs::DirEntry>| {
            let path = entry.unwrap().path();
            if path.is_dir() {
                return imports(&path);
            }
            let text = std::fs::read_to_string(&path).unwrap();
            let name = |rest: &str| {
                rest.split(|c: char| !c.is_alphanumeric())
                    .next()
                    .unwrap_or_default()
                    .to_owned()
            };
            text.split("crate::")
                .skip(1)
                .map(|rest| (name(rest), path.display().to_string()))
                .collect()
        };
        folder.read_dir().unwrap().flat_map(of_entry).collect()
    }

    #[test]
    fn each_part_knows_only_the_model() {
        for part in ["model", "explore", "run", "judge", "explain", "store"] {
            let imports = imports(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(part));
            assert!(
                part == "model" || !imports.is_empty(),
                "{part} uses the model"
            );
            let foreign: Vec<_> = imports
                .iter()
                .filter(|(name, _)| name != "model" && name != part)
                .collect();
            assert!(foreign.is_empty(), "{foreign:?}");
        }
    }
}
