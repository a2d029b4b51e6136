//! Says what a sweep could not see.

use std::collections::BTreeSet;
use std::path::Path;

use faultsweep_inject::Api;

use crate::model::text::{one_line, plural, shell_word};
use crate::model::{Facts, Gap, GapKind, Report, Site};

/// The start of the file name of each API's library.
const LIBRARIES: [(Api, &str); 5] = [
    (Api::Vulkan, "libvulkan.so"),
    (Api::Ggml, "libggml-base"),
    (Api::Cuda, "libcuda.so"),
    (Api::Cuda, "libcudart"),
    (Api::Hip, "libamdhip64"),
];

fn file_name(path: &Path) -> String {
    shell_word(path.file_name().unwrap_or_default())
}

/// The gaps that two runs with no fault show, in a sweep of `apis`.
pub(crate) fn baseline_gaps(baselines: [&Facts; 2], apis: &[Api], repeats: bool) -> Vec<Gap> {
    // A process that is seen only once may just have been caught before its hooks started.
    let [first, second] = baselines
        .map(|run| BTreeSet::from_iter(run.unhooked.iter().map(|program| file_name(program))));
    let mut gaps = Vec::from_iter(first.intersection(&second).map(|program| Gap {
        kind: GapKind::UnhookedProcess,
        detail: format!(
            "{} ran without hooks, so none of its calls was tried; the hooks cannot load into a \
             static or set-uid program, or into one that such a program starts with a cleared \
             environment",
            one_line(program, 200)
        ),
    }));
    let snapshot = &baselines[1].snapshot;
    gaps.extend(snapshot.unseen.iter().map(|what| Gap {
        kind: GapKind::UnknownInterface,
        detail: one_line(what, 400),
    }));
    gaps.extend(snapshot.left_out_imports.then(|| {
        Gap {
            kind: GapKind::ImportSites,
            detail: "the host allocations that Python makes while it starts and imports libraries \
         were left out (--include-imports tries them)"
                .to_owned(),
        }
    }));
    let is_loaded = |library: &str| {
        snapshot
            .libraries
            .iter()
            .any(|path| file_name(path).starts_with(library))
    };
    let allocates = |api| snapshot.samples.iter().any(|sample| sample.api == api);
    let idle = LIBRARIES
        .iter()
        .filter(|&&(api, library)| apis.contains(&api) && is_loaded(library) && !allocates(api));
    gaps.extend(idle.map(|(api, _)| Gap {
        kind: GapKind::NoAllocationSeen,
        detail: format!("{api} is loaded but showed no allocation: the program does not use it, or reaches it in a way that the hooks miss"),
    }));
    gaps.extend((!repeats).then(|| {
        Gap {
            kind: GapKind::NoRepeats,
            detail:
                "the server fails when its request is repeated with no fault, so the sweep did \
         not check whether its memory grows with each failed request"
                    .to_owned(),
        }
    }));
    gaps
}

/// The gap for an allocator that serves requests from mappings of its own, if `sites` or `baseline` show one.
pub(crate) fn allocator_gap(sites: &[Site], baseline: &Facts, apis: &[Api]) -> Option<Gap> {
    /// The start of the names of each allocator's functions, when it is linked in under a prefix.
    const ALLOCATORS: [(&str, &[&str]); 3] = [
        ("jemalloc", &["_rjem_", "je_"]),
        ("mimalloc", &["mi_", "_mi_"]),
        ("tcmalloc", &["tcmalloc::"]),
    ];
    let mappings = sites.iter().filter(|site| site.function == "mmap");
    let by_name = mappings
        .filter_map(|site| site.frames.first())
        .find_map(|frame| {
            let is_its = |prefix: &&str| {
                frame
                    .symbol
                    .as_ref()
                    .is_some_and(|name| name.starts_with(prefix))
            };
            let (name, _) = ALLOCATORS
                .iter()
                .find(|(_, prefixes)| prefixes.iter().any(is_its))?;
            Some(format!(
                "{} has its own {name}",
                one_line(&frame.module, 200)
            ))
        });
    let own = by_name.or_else(|| {
        baseline
            .snapshot
            .own_allocators
            .first()
            .map(|what| one_line(what, 300))
    });
    Some(Gap {
        kind: GapKind::UnseenAllocator,
        detail: format!(
            "{}, whose requests the hooks cannot see; only that allocator's calls of mmap can be made to fail",
            own.filter(|_| apis.contains(&Api::Host))?
        ),
    })
}

/// The gap for a run with no fault that no longer agrees with the baselines, as `disagreement` says.
/// If one trial did it, `left_out` trials were not run or not kept.
pub(crate) fn damaged_state_gap(disagreement: &str, culprit: Option<(&str, usize)>) -> Gap {
    let detail = match culprit {
        Some((trial, left_out)) => format!(
            "{} left out, because trial {trial} damaged the files or other state that runs share; \
             repair that, and give --reset CMD to run the rest",
            plural(left_out, "trial")
        ),
        None => format!(
            "after some trials, a run with no fault {disagreement}; any verdict here may be false"
        ),
    };
    Gap {
        kind: GapKind::DamagedState,
        detail,
    }
}

/// Brings the gaps that follow from the report's trials up to date.
pub(super) fn update(report: &mut Report) {
    report
        .gaps
        .retain(|gap| !matches!(gap.kind, GapKind::UntriedHits | GapKind::ErrorPathSites));
    if report.complete && report.shard.is_none() && report.untried_hits > 0 {
        let detail = format!(
            "{} untried (--hits all tries each steady one)",
            plural(report.untried_hits, "hit")
        );
        report.gaps.push(Gap {
            kind: GapKind::UntriedHits,
            detail,
        });
    }
    let mut untried = BTreeSet::from_iter(
        report
            .trials
            .iter()
            .flat_map(|trial| &trial.error_path_sites),
    );
    report
        .trials
        .iter()
        .for_each(|trial| _ = untried.remove(&trial.site));
    if !untried.is_empty() {
        let why = match report.options.depth {
            Some(2..) => {
                "they are reached only after a finding or a second fault, or the options leave them out"
            }
            _ if report.command.is_empty() => "a depth of 2 tries them",
            _ => "--depth 2 tries them",
        };
        let detail = format!(
            "{} that only an error path reaches went untried ({why})",
            plural(untried.len(), "site")
        );
        report.gaps.push(Gap {
            kind: GapKind::ErrorPathSites,
            detail,
        });
    }
    report.gaps.sort();
    report.gaps.dedup();
}
