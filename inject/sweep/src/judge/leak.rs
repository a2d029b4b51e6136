//! Compares the memory that a run holds with what the baselines held.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use faultsweep_inject::state::{Reach, SiteHits};
use faultsweep_inject::{Api, RawFrame, SiteId};

use super::ends::BaselineEnds;
use crate::model::{Facts, HeldMemory, MemoryInUse, Role};

/// On an error path, this many blocks from one site are no cache: of those that the program can still
/// reach, and of those for which that is not known.
const MANY_KEPT: u64 = 8;
const MANY_UNKNOWN: u64 = 2;
/// A server's host memory counts as growing from this many bytes for each request.
const LEAST_HOST_GROWTH: u64 = 64 << 10;
/// The fewest repeated requests that can show a trend.
const FEWEST_REPEATS: usize = 4;

/// What one site holds at the end of a run.
struct HeldAtSite {
    memory: HeldMemory,
    abandoned: bool,
    /// Programs leave much of their own heap to the system, so there only a lost block is a leak.
    is_on_host: bool,
    /// Indexed by [`Reach`].
    blocks: [u64; 3],
}

/// What the baselines did with memory.
#[derive(Default)]
pub(crate) struct BaselineMemory {
    sites: HashSet<SiteId>,
    /// What each site held at the end.
    held: BTreeMap<SiteId, u64>,
    /// The calling instruction and the size of each allocation that was freed.
    freed: HashSet<(RawFrame, u64)>,
    /// For a server, the bytes that each request adds: at each site, and to each measure of the host.
    device_growth: BTreeMap<SiteId, u64>,
    host_growth: [u64; 2],
}

/// The bytes that each request adds, if every quarter of the requests adds some. A cache that fills, or a
/// heap that is collected, has a quarter that adds none. Each quarter's lowest value counts, since a
/// server may free after it has replied.
fn steady_growth(samples: &[MemoryInUse], measure: impl Fn(&MemoryInUse) -> u64) -> u64 {
    let after_requests: Vec<_> = samples.iter().skip(1).map(measure).collect();
    let quarter = after_requests.len() / FEWEST_REPEATS;
    if quarter == 0 {
        return 0;
    }
    let lowest: Vec<_> = after_requests
        .rchunks_exact(quarter)
        .take(4)
        .filter_map(|part| part.iter().min())
        .collect();
    let steps = lowest
        .windows(2)
        .map(|later_then_earlier| later_then_earlier[0].saturating_sub(*later_then_earlier[1]));
    steps.min().unwrap_or(0).div_ceil(quarter as u64)
}

fn call_and_size(seen: &SiteHits) -> Option<(RawFrame, u64)> {
    Some((seen.site.frames.first()?.clone(), seen.largest))
}

impl BaselineMemory {
    /// `sites` are the ids of all the baselines' sites, as the plan names them.
    pub fn of(baselines: [&Facts; 2], sites: HashSet<SiteId>) -> Self {
        let mut baseline = Self {
            sites,
            ..Self::default()
        };
        for run in baselines {
            let held = baseline.held_at_end(run);
            raise(&mut baseline.held, held);
            let growth = baseline.growth_by_site(run);
            raise(&mut baseline.device_growth, growth);
            for (measure, most) in baseline.host_growth.iter_mut().enumerate() {
                *most = steady_growth(&run.server.memory, |sample| sample.host[measure]).max(*most);
            }
            let is_freed = |seen: &&SiteHits| {
                run.snapshot
                    .holdings
                    .iter()
                    .all(|holding| holding.site != seen.id)
            };
            baseline.freed.extend(
                run.snapshot
                    .sites
                    .iter()
                    .filter(is_freed)
                    .filter_map(call_and_size),
            );
        }
        baseline
    }

    fn planned_id(&self, run: &Facts, recorded: SiteId) -> SiteId {
        let planned = run
            .snapshot
            .site(recorded)
            .and_then(|site| site.ids().find(|id| self.sites.contains(id)));
        planned.unwrap_or(recorded)
    }

    /// All that `run` holds at its end.
    pub fn held_at_end(&self, run: &Facts) -> Vec<HeldMemory> {
        self.held_by(run, |_| true)
            .into_iter()
            .map(|held| held.memory)
            .collect()
    }

    fn held_by(&self, run: &Facts, counts: impl Fn(u32) -> bool) -> Vec<HeldAtSite> {
        let mut by_site = BTreeMap::new();
        for holding in run
            .snapshot
            .holdings
            .iter()
            .filter(|holding| counts(holding.pid))
        {
            let site = self.planned_id(run, holding.site);
            let memory = HeldMemory {
                site,
                recorded: holding.site,
                bytes: 0,
            };
            let held = by_site.entry(site).or_insert(HeldAtSite {
                memory,
                abandoned: false,
                is_on_host: run
                    .snapshot
                    .site(holding.site)
                    .is_some_and(|site| site.function.api() == Api::Host),
                blocks: [0; 3],
            });
            held.abandoned |= holding.abandoned;
            held.memory.bytes = held.memory.bytes.saturating_add(holding.bytes);
            held.blocks = std::array::from_fn(|reach| {
                held.blocks[reach].saturating_add(holding.blocks[reach])
            });
        }
        by_site.into_values().collect()
    }

    fn growth_by_site(&self, run: &Facts) -> Vec<HeldMemory> {
        let samples = &run.server.memory;
        let sites: BTreeSet<_> = samples
            .iter()
            .flat_map(|sample| &sample.device)
            .map(|(site, _)| *site)
            .collect();
        let growth = |recorded| {
            let held = |sample: &MemoryInUse| {
                sample
                    .device
                    .iter()
                    .find(|(site, _)| *site == recorded)
                    .map_or(0, |(_, bytes)| *bytes)
            };
            HeldMemory {
                site: self.planned_id(run, recorded),
                recorded,
                bytes: steady_growth(samples, held),
            }
        };
        sites
            .into_iter()
            .map(growth)
            .filter(|growth| growth.bytes > 0)
            .collect()
    }

    /// The device memory that a server keeps after each failed request, and not after a good one.
    pub(super) fn device_growth(&self, run: &Facts) -> Vec<HeldMemory> {
        let mut growth = self.growth_by_site(run);
        growth.retain(|own| own.bytes > self.device_growth.get(&own.site).copied().unwrap_or(0));
        growth
    }

    /// The same for host memory, which is noisier.
    pub(super) fn host_growth(&self, run: &Facts) -> Option<u64> {
        (0..self.host_growth.len()).find_map(|measure| {
            let growth = steady_growth(&run.server.memory, |sample| sample.host[measure]);
            (growth >= LEAST_HOST_GROWTH && growth / 2 > self.host_growth[measure])
                .then_some(growth)
        })
    }

    /// Whether what is left at a site that no baseline reaches is a leak. A fallback may instead fill a
    /// cache that lasts as long as the process, as llama.cpp's does.
    fn is_error_path_leak(&self, run: &Facts, held: &HeldAtSite) -> bool {
        let seen = run
            .snapshot
            .sites
            .iter()
            .find(|seen| seen.id == held.memory.recorded);
        let is_second_copy = seen
            .and_then(call_and_size)
            .is_some_and(|call| self.freed.contains(&call));
        let is_many = held.blocks[Reach::Kept as usize] >= MANY_KEPT
            || held.blocks[Reach::Unknown as usize] >= MANY_UNKNOWN;
        let is_lost = held.abandoned || held.blocks[Reach::Lost as usize] > 0;
        is_lost
            || run.role == Role::Closure
            || (run.role == Role::Command && (is_second_copy || is_many))
    }

    /// What the run never freed, and a run with no fault would have.
    ///
    /// `worker_crashed` is needed for a worker whose end shows only in its report, as Go's does.
    pub(super) fn leaks(
        &self,
        run: &Facts,
        ends: &BaselineEnds,
        worker_crashed: bool,
    ) -> Vec<HeldMemory> {
        let cut_short = |pid| {
            run.snapshot.processes.iter().any(|process| {
                let crashed = worker_crashed && process.fired && !run.survivors.contains(&pid);
                process.pid == pid && (crashed || ends.cut_short(run, process))
            })
        };
        let mut held = self.held_by(run, |pid| !cut_short(pid));
        // A buffer that is kept for good may come from a fallback's site in place of its usual one.
        let bytes_at = |site| {
            held.iter()
                .find(|held| held.memory.site == site)
                .map_or(0, |held| held.memory.bytes)
        };
        let replaced = self
            .held
            .iter()
            .any(|(&site, &baseline)| bytes_at(site) < baseline);
        // Where repeated failures have shown no growth, what a server holds is a cache that filled once.
        let is_bounded = run.server.repeats.len() >= FEWEST_REPEATS;
        held.retain_mut(|held| {
            let baseline = self.held.get(&held.memory.site).copied();
            held.memory.bytes = held.memory.bytes.saturating_sub(baseline.unwrap_or(0));
            let counts = match (self.sites.contains(&held.memory.site), baseline) {
                _ if held.is_on_host && held.blocks[Reach::Lost as usize] == 0 => false,
                _ if is_bounded && !held.abandoned => false,
                (true, None) => true,
                (true, Some(_)) => !replaced,
                (false, _) => !replaced && self.is_error_path_leak(run, held),
            };
            counts && held.memory.bytes > 0
        });
        held.into_iter().map(|held| held.memory).collect()
    }
}

/// Makes each site's entry in `most` at least what `seen` has.
fn raise(most: &mut BTreeMap<SiteId, u64>, seen: Vec<HeldMemory>) {
    for memory in seen {
        let bytes = most.entry(memory.site).or_default();
        *bytes = memory.bytes.max(*bytes);
    }
}
