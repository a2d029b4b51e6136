//! The files of the program under test: whether one changes during a sweep, and their language.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use faultsweep_inject::RawFrame;
use faultsweep_inject::python::Source;

use crate::model::text::shell_word;
use crate::model::{Error, Facts, Language, Result, code_in, hash_of};

/// Changes whenever a file is written or replaced.
type FileStamp = Option<(u64, u64, i64, i64)>;

fn stamp(path: &Path) -> FileStamp {
    let about = path.metadata().ok()?;
    Some((about.ino(), about.size(), about.mtime(), about.mtime_nsec()))
}

struct Module {
    stamp: FileStamp,
    /// For a module that site ids depend on, its contents, so that a mere `touch` is no change.
    hash: Option<String>,
    /// Whether the command seems to write it anew each time, as one that builds first does.
    rewritten: bool,
}

/// The file that a frame's place depends on, unless it is an installed file of Python.
fn file_of(frame: &RawFrame) -> Option<PathBuf> {
    match &frame.python {
        Some(place) => place
            .file
            .as_ref()
            .filter(|file| Source::of(file.as_bytes()) == Source::User)
            .map(PathBuf::from),
        None => Some(frame.module.clone()),
    }
}

/// Notices a change to the program or its libraries. Site ids and the right result are those of one build.
pub(crate) struct ModuleWatch(BTreeMap<PathBuf, Module>);

impl ModuleWatch {
    /// Starts from the modules of the first baseline, which has just ended.
    pub fn new(command: &[OsString], baseline: &Facts) -> Self {
        let frames = baseline
            .snapshot
            .sites
            .iter()
            .flat_map(|seen| &seen.site.frames);
        let mut on_stacks: BTreeSet<_> = frames.filter_map(file_of).collect();
        on_stacks.extend(code_in(command));
        let module = |path: &PathBuf| {
            // A test program can be very large, and nothing rebuilds it while it runs.
            let hashed = on_stacks.contains(path) && !command.is_empty();
            let module = Module {
                stamp: Some(stamp(path)?),
                hash: hashed.then(|| hash_of(path)).flatten(),
                rewritten: false,
            };
            Some((path.clone(), module))
        };
        Self(
            on_stacks
                .union(&baseline.snapshot.libraries.iter().cloned().collect())
                .filter_map(module)
                .collect(),
        )
    }

    /// After the second baseline, notes the files that have been written with no site moving.
    pub fn accept_rewritten(&mut self, baselines: &[Facts; 2]) {
        let [first, second] = baselines
            .each_ref()
            .map(|run| BTreeSet::from_iter(run.snapshot.sites.iter().map(|seen| seen.id)));
        self.0.retain(|path, module| {
            module.rewritten = stamp(path) != module.stamp && first == second;
            module.hash.is_some() || stamp(path) == module.stamp
        });
    }

    /// Refuses to go on if a module is no longer what it was. One that the command rewrites counts
    /// only if a run has `missed_a_site`.
    pub fn check(&mut self, missed_a_site: bool) -> Result<()> {
        for (path, module) in self
            .0
            .iter_mut()
            .filter(|(_, module)| missed_a_site || !module.rewritten)
        {
            let now = stamp(path);
            if now != module.stamp && (module.hash.is_none() || hash_of(path) != module.hash) {
                return Err(Error::Changed(format!(
                    "{} changed while the program was being tested, so further verdicts would be false\n\
                     Let the build finish, or test a copy of it, and sweep again.",
                    shell_word(path)
                )));
            }
            module.stamp = now;
        }
        Ok(())
    }
}

/// The language in which the programs of a run are written, as far as it matters for linking faultsweep.
pub(crate) fn language_of_programs(run: &Facts) -> Language {
    let signs =
        regex::bytes::RegexSet::new(["faultsweep_pool_|libfaultsweep(-core)?\\.so", "/rustc/"])
            .expect("valid patterns");
    let is_rust = |path: &PathBuf| {
        // The C library is written in Rust, so a program that links it has Rust's traces too.
        let found = signs.matches(&std::fs::read(path).unwrap_or_default());
        found.matched(1) && !found.matched(0)
    };
    let programs: BTreeSet<_> = run
        .snapshot
        .hooked
        .iter()
        .map(|(_, program)| program)
        .collect();
    if programs.into_iter().any(is_rust) {
        Language::Rust
    } else {
        Language::C
    }
}
