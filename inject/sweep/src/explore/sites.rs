//! The sites that runs have shown, under the ids that a plan gives them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use faultsweep_inject::state::SiteHits;
use faultsweep_inject::{Api, FunctionId, RawFrame, SiteId, Snapshot};

use crate::model::Site;

/// From a frame of one of these outwards, a stack depends on scheduling and not on the program.
const EXECUTORS: [&str; 4] = [
    "tokio::runtime::task::",
    "async_task::raw::",
    "rayon::iter::plumbing::",
    "rayon_core::",
];

/// The ways to put names on what a run recorded.
#[derive(Clone, Copy)]
pub(crate) struct SiteNames {
    pub describe: fn(&faultsweep_inject::Site) -> Site,
    /// The function that holds a frame.
    pub function_at: fn(&RawFrame) -> Option<String>,
}

/// One site of the baselines.
pub(crate) struct BaselineSite {
    pub function: FunctionId,
    /// The calls in each baseline.
    pub hits: [u64; 2],
    /// Whether its count depends on timing, even if the baselines happen to agree.
    pub polled: bool,
    /// Whether its stack could not be unwound, so that it may stand for several.
    pub cut_stack: bool,
    /// The system's Vulkan layer that makes this call for purposes of its own, if one does.
    pub layer: Option<String>,
    pub site: Site,
}

/// Every site of either baseline.
pub(crate) struct Sites {
    pub by_id: BTreeMap<SiteId, BaselineSite>,
    pub modules: BTreeSet<PathBuf>,
    names: SiteNames,
}

/// The frames of the Vulkan loader and the system's layers with which a stack begins, and the rest.
fn split_at_program(frames: &[RawFrame]) -> (&[RawFrame], &[RawFrame]) {
    let is_between = |frame: &&RawFrame| {
        frame
            .module_name()
            .to_string_lossy()
            .starts_with("libvulkan.so")
            || is_system_layer(frame)
    };
    frames.split_at(frames.iter().take_while(is_between).count())
}

/// A layer that is not installed with the system may be the very code under test.
fn is_system_layer(frame: &RawFrame) -> bool {
    let is_installed = ["/usr", "/lib", "/lib64"]
        .iter()
        .any(|folder| frame.module.starts_with(folder));
    is_installed
        && frame
            .module_name()
            .to_string_lossy()
            .starts_with("libVkLayer")
}

impl Sites {
    pub fn of(baselines: [&Snapshot; 2], names: SiteNames) -> Self {
        let mut sites = Self {
            by_id: BTreeMap::new(),
            modules: BTreeSet::new(),
            names,
        };
        let mut under_layers = HashMap::<_, BTreeMap<_, _>>::new();
        for (run, snapshot) in baselines.iter().enumerate() {
            for recorded in &snapshot.sites {
                let site = sites.without_executor(&recorded.site);
                let modules = site.frames.iter().map(|frame| frame.module.clone());
                sites
                    .modules
                    .extend(modules.filter(|path| path.is_absolute()));
                let seen = sites
                    .by_id
                    .entry(site.id())
                    .or_insert_with(|| BaselineSite {
                        function: site.function,
                        hits: [0; 2],
                        polled: false,
                        cut_stack: false,
                        layer: None,
                        site: (names.describe)(&site),
                    });
                seen.add(
                    run,
                    recorded,
                    site.frames.len() == recorded.site.frames.len(),
                );
                let (between, program) = split_at_program(&site.frames);
                if between.iter().any(is_system_layer) {
                    under_layers
                        .entry((site.function, program.to_vec()))
                        .or_default()
                        .insert(site.id(), between.to_vec());
                }
            }
        }
        for ((function, _), calls) in under_layers {
            for (id, between) in &calls {
                // A layer that makes just the call that the program made is only passing it on.
                let called = between
                    .last()
                    .filter(|frame| !is_system_layer(frame))
                    .and_then(names.function_at);
                let passes_on = calls.len() == 1
                    && called
                        .is_none_or(|called| function.get().names().any(|name| name == called));
                let layer = between.iter().find(|frame| is_system_layer(frame));
                let name = layer.map(|layer| layer.module_name().to_string_lossy().into_owned());
                match sites.by_id.get_mut(id) {
                    Some(seen) if passes_on => seen
                        .site
                        .frames
                        .retain(|frame| Some(&frame.module) != name.as_ref()),
                    Some(seen) => seen.layer = name,
                    None => {}
                }
            }
        }
        sites
    }

    fn without_executor(&self, site: &faultsweep_inject::Site) -> faultsweep_inject::Site {
        let in_executor = |frame: &RawFrame| {
            (self.names.function_at)(frame)
                .is_some_and(|name| EXECUTORS.iter().any(|executor| name.contains(executor)))
        };
        let mut site = site.clone();
        // The first such frame stays, since the task may be inlined into it.
        site.frames.truncate(
            site.frames
                .iter()
                .position(in_executor)
                .map_or(usize::MAX, |at| at + 1),
        );
        site
    }

    pub fn ids(&self) -> HashSet<SiteId> {
        self.by_id.keys().copied().collect()
    }

    /// The baselines' site that a recorded one belongs to.
    pub fn find(&self, recorded: &faultsweep_inject::Site) -> Option<&BaselineSite> {
        recorded.ids().find_map(|id| self.by_id.get(&id))
    }

    /// The site that `run` recorded under `id`, as a report shows it.
    pub fn describe(&self, run: &Snapshot, id: SiteId) -> Option<Site> {
        let recorded = run.site(id);
        let baseline = self.by_id.get(&id).or_else(|| self.find(recorded?));
        baseline
            .map(|seen| seen.site.clone())
            .or_else(|| Some((self.names.describe)(&self.without_executor(recorded?))))
    }

    /// The sites that `trial` reached after its fault and no baseline did, apart from a system layer's.
    pub fn on_error_paths(&self, trial: &Snapshot) -> Vec<(FunctionId, Site)> {
        let is_new = |seen: &&SiteHits| seen.after_fault && self.find(&seen.site).is_none();
        let is_a_layers = |seen: &&SiteHits| {
            let is_layers_function = self.by_id.values().any(|baseline| {
                baseline.layer.is_some() && baseline.function == seen.site.function
            });
            is_layers_function
                && split_at_program(&seen.site.frames)
                    .0
                    .iter()
                    .any(is_system_layer)
        };
        let describe = |seen: &SiteHits| {
            let mut site = (self.names.describe)(&self.without_executor(&seen.site));
            (site.bytes, site.serving) =
                (Some(seen.largest).filter(|&bytes| bytes > 0), seen.serving);
            site.devices.extend(&seen.devices);
            (seen.site.function, site)
        };
        trial
            .sites
            .iter()
            .filter(is_new)
            .filter(|seen| !is_a_layers(seen))
            .map(describe)
            .collect()
    }

    /// Whether `id` is a host request that only one baseline made, as when it filled a cache, or a
    /// buffer happened to grow there. No trial can count on meeting it.
    pub fn is_incidental_host_allocation(&self, id: &str) -> bool {
        let seen = id.parse().ok().and_then(|id| self.by_id.get(&id));
        seen.is_some_and(|seen| seen.function.api() == Api::Host && seen.hits.contains(&0))
    }

    /// A site that both baselines reached equally often, and that `run` does not reach.
    pub fn steady_site_missing_from(&self, run: &Snapshot) -> Option<&Site> {
        let reached: HashSet<_> = run.sites.iter().flat_map(|seen| seen.site.ids()).collect();
        let mut missing = self
            .by_id
            .iter()
            .filter(|(id, seen)| seen.site.steady && !reached.contains(id));
        missing.next().map(|(_, seen)| &seen.site)
    }
}

impl BaselineSite {
    /// Takes in what baseline `run` recorded. `whole` is whether the site has all the recorded frames.
    fn add(&mut self, run: usize, recorded: &SiteHits, whole: bool) {
        self.hits[run] += recorded.hits;
        self.polled |= recorded.polled;
        self.cut_stack |= recorded.cut_stack && whole;
        self.site.hits = self.hits[0].max(self.hits[1]);
        self.site.steady = self.hits[0] == self.hits[1] && self.hits[0] > 0 && !self.polled;
        self.site.serving |= recorded.serving && recorded.hits > 0;
        self.site.bytes = self
            .site
            .bytes
            .max(Some(recorded.largest).filter(|&bytes| bytes > 0));
        self.site.devices.extend(&recorded.devices);
    }
}
