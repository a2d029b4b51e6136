//! What a run recorded, as plain data.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;

use super::layout::{RuleCounter, holding, process, refusal, sample, site, text, word};
use super::region::{Kind, Record};
use super::trail::trail_in;
use super::{Faulted, Kill, Layer, MAX_RECORDS, State, ThreadStack, VERSION};
use crate::python::{Exception, Origin};
use crate::{Api, MAX_RULES, Site, SiteId};

/// Everything that a run has recorded so far.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Snapshot {
    /// The APIs that the program called, whether or not they were asked for.
    pub apis: Vec<Api>,
    /// The counts of each rule, in the order given, then zeros.
    pub rules: Vec<RuleCounts>,
    /// Sites in the order of their first call.
    pub sites: Vec<SiteHits>,
    /// Processes that made hooked calls, or died of a signal.
    pub processes: Vec<Process>,
    /// Memory that is still held.
    pub holdings: Vec<Holding>,
    /// Sites whose allocation a limit or a seal refused.
    pub refusals: Vec<Refused>,
    /// Totals at which a limit changes what the run is given.
    pub boundaries: Vec<u64>,
    /// Memory over time.
    pub samples: Vec<Sample>,
    /// Why the record cannot be trusted, if it cannot.
    pub problem: Option<String>,
    /// The stacks of signals, exceptions and hangs.
    pub stacks: Vec<ThreadStack>,
    /// The processes in which a fault fired.
    pub faulted: Vec<Faulted>,
    /// The signals with which processes ended each other.
    pub kills: Vec<Kill>,
    /// The calls that each rule saw before it fired.
    pub earlier_calls: Vec<EarlierCalls>,
    /// How much each API was used.
    pub uses: Vec<Uses>,
    /// In a baseline, the libraries that were loaded.
    pub libraries: Vec<PathBuf>,
    /// In a baseline, the processes that had hooks, each with its program.
    pub hooked: Vec<(u32, PathBuf)>,
    /// In a baseline, the programs that were started and never loaded the hooks.
    pub unhooked: Vec<PathBuf>,
    /// What the hooks found that they cannot see, in words.
    pub unseen: Vec<String>,
    /// The allocators in a process that do not go through the host hooks, in words.
    pub own_allocators: Vec<String>,
    /// What each layer above the fault returned, innermost first.
    pub trail: Vec<(Layer, i32)>,
    /// The Python exceptions that nothing caught, oldest first.
    pub uncaught: Vec<Uncaught>,
    /// Whether a host request could not fail, because Python was starting or importing.
    pub left_out_imports: bool,
    /// What the stand-in CUDA device could not do.
    pub simulation: super::SimulationNotes,
    /// The sites that the run's rules name.
    pub rule_sites: Vec<SiteId>,
}

/// A Python exception that ended a process, a thread or a test.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Uncaught {
    /// The process in which it was raised.
    pub pid: u32,
    /// What it ended.
    pub origin: Origin,
    /// The exception.
    pub exception: Exception,
}

/// The calls of one site that a rule saw before it fired, the failed one included.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EarlierCalls {
    /// The rule's index.
    pub rule: usize,
    /// The site.
    pub site: SiteId,
    /// How many.
    pub calls: u64,
}

/// The allocations and computations of one API.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Uses {
    /// The API.
    pub api: Api,
    /// In the whole run.
    pub total: u64,
    /// After the first fault.
    pub after_fault: u64,
}

/// Whether a process still had a block's handle when it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Nothing leads to it, so it could never have been freed.
    Lost,
    /// A variable leads to it, as to a cache.
    Kept,
    /// It may be in memory that cannot be searched, such as an interpreter's.
    Unknown,
}

/// What became of one rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RuleCounts {
    /// Calls that passed its filters.
    pub matched: u64,
    /// Calls on which it fired.
    pub fired: u64,
    /// Calls of its target after it first fired.
    pub later: u64,
    /// Firings that came to nothing: there was nothing to corrupt, or no wait followed.
    pub void: u64,
}

/// A site, and how it was used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SiteHits {
    /// The id under which it was recorded.
    pub id: SiteId,
    /// The site.
    pub site: Site,
    /// Its calls.
    pub hits: u64,
    /// Whether a call answered "not yet", so that the count depends on timing.
    pub polled: bool,
    /// Whether its stack could not be unwound to its end, so that it may stand for several.
    pub cut_stack: bool,
    /// Whether it was called after start-up.
    pub serving: bool,
    /// Whether it was called after a fault had fired.
    pub after_fault: bool,
    /// The most bytes that one call asked for.
    pub largest: u64,
    /// The devices that its calls were about.
    pub devices: Vec<u32>,
}

/// One process of the run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Process {
    /// Its id.
    pub pid: u32,
    /// Whether a fault fired in it.
    pub fired: bool,
    /// Whether it would have noted a normal exit.
    pub watched: bool,
    /// Whether it did note one.
    pub exit_noted: bool,
    /// How it ended, as its parent saw or as it said itself.
    pub status: Option<ExitStatus>,
}

/// Memory that one process got at one site and has not freed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Holding {
    /// Where it was allocated.
    pub site: SiteId,
    /// Who holds it.
    pub pid: u32,
    /// How much.
    pub bytes: u64,
    /// Whether its device was destroyed first, so that it cannot be a cache still in use.
    pub abandoned: bool,
    /// Of the blocks allocated after a fault, how many have each [`Reach`], which is the index.
    pub blocks: [u64; 3],
}

/// The refusals at one site.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Refused {
    /// Where.
    pub site: SiteId,
    /// The text of the first.
    pub text: String,
    /// How many.
    pub count: u64,
}

/// The memory of one API during a short interval.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// Whose memory.
    pub api: Api,
    /// When the interval began, from the start of the run.
    pub time_us: u64,
    /// The most that was held.
    pub peak: u64,
    /// What was held at its end.
    pub last: u64,
}

impl State {
    /// Reads all that has been recorded.
    pub fn snapshot(&self) -> Snapshot {
        let records = self.region.records();
        let mut snapshot = Snapshot {
            trail: trail_in(&records),
            simulation: self.simulation_notes(&records),
            rule_sites: self.rule_sites(),
            apis: self.apis(),
            rules: (0..MAX_RULES)
                .map(|index| self.rule_counts(index))
                .collect(),
            problem: self.problem(),
            left_out_imports: self.region.header(word::LEFT_OUT_IMPORTS).load(Relaxed) != 0,
            ..Snapshot::default()
        };
        for record in records {
            match record.kind() {
                Some(Kind::Stack) => snapshot.stacks.extend(self.read_stack(record)),
                Some(Kind::Fault | Kind::Kill | Kind::Image | Kind::Name) => {
                    self.read_process_record(record, &mut snapshot);
                }
                _ => snapshot.add(record, self),
            }
        }
        snapshot.unseen.extend(snapshot.simulation.gaps());
        let count = |first, api| self.region.header(first + api as usize).load(Relaxed);
        let uses = snapshot.apis.iter().map(|&api| Uses {
            api,
            total: count(word::USES, api),
            after_fault: count(word::USES, api).saturating_sub(count(word::USES_AT_FAULT, api)),
        });
        snapshot.uses = uses.collect();
        snapshot
    }

    /// The APIs that the program has called, whether or not they were asked for.
    pub fn apis(&self) -> Vec<Api> {
        Api::in_mask(self.region.header(word::SEEN_APIS).load(Relaxed))
    }

    fn rule_sites(&self) -> Vec<SiteId> {
        let site_of = |rule: crate::Rule| match rule.target {
            crate::Target::Site(id) => Some(id),
            _ => rule.site,
        };
        let rules = crate::parse_rules(&self.setup().rules).unwrap_or_default();
        rules.into_iter().filter_map(site_of).collect()
    }

    /// The counts of the rule at `index`.
    pub fn rule_counts(&self, index: usize) -> RuleCounts {
        let count = |counter| self.rule(index, counter).load(Relaxed);
        RuleCounts {
            matched: count(RuleCounter::Matched),
            fired: count(RuleCounter::Fired),
            later: count(RuleCounter::Later),
            void: count(RuleCounter::Void),
        }
    }

    fn problem(&self) -> Option<String> {
        let foreign = self.region.header(word::FOREIGN_VERSION).load(Relaxed);
        if foreign != 0 {
            return Some(format!(
                "the program links a faultsweep that reads trial state version {foreign}, but this \
                 one writes version {VERSION}; use the same release for both"
            ));
        }
        let limited = [
            (Kind::Site, "sites"),
            (Kind::Process, "processes"),
            (
                Kind::Holding,
                "pairs of a process and a site that hold memory",
            ),
            (
                Kind::Boundary,
                "memory boundaries (the limits at which a different allocation is refused)",
            ),
        ];
        if let Some((_, what)) = limited
            .iter()
            .find(|(kind, _)| self.region.overflowed(*kind))
        {
            return Some(format!(
                "the run has more than {MAX_RECORDS} {what}, which is the limit; \
                 give the program a smaller job, or choose one API with --api"
            ));
        }
        self.region.find(Kind::Text, text::PROBLEM).map(text_of)
    }
}

fn text_of(record: Record) -> String {
    String::from_utf8_lossy(&record.data()).into_owned()
}

impl Snapshot {
    /// The site that was recorded under `id`.
    pub fn site(&self, id: SiteId) -> Option<&Site> {
        self.sites
            .iter()
            .find(|seen| seen.id == id)
            .map(|seen| &seen.site)
    }

    fn add(&mut self, record: Record, state: &State) {
        let key = record.key();
        let site_has = |flag| record.get(site::FLAGS) & flag != 0;
        match record.kind() {
            Some(Kind::Site) => self.sites.extend(Site::decode(&record.data()).map(|site| {
                SiteHits {
                    id: SiteId(key),
                    site,
                    hits: record.get(site::HITS),
                    polled: site_has(site::POLLED),
                    cut_stack: site_has(site::CUT_STACK),
                    serving: site_has(site::SERVING),
                    after_fault: site_has(site::AFTER_FAULT),
                    largest: record.get(site::LARGEST),
                    devices: (0..u64::BITS)
                        .filter(|bit| record.get(site::DEVICES) >> bit & 1 != 0)
                        .collect(),
                }
            })),
            Some(Kind::Process) => {
                let known = |index| record.get(index).checked_sub(1).map(|value| value as u16);
                let exited = || known(process::EXIT_CODE).map(|code| code << 8);
                let status = known(process::WAIT_STATUS).or_else(exited);
                let has = |flag| record.get(process::FLAGS) & flag != 0;
                self.processes.push(Process {
                    pid: key as u32,
                    fired: has(process::FIRED),
                    watched: has(process::WATCHED),
                    exit_noted: known(process::EXIT_CODE).is_some(),
                    status: status.map(|status| ExitStatus::from_raw(status.into())),
                });
            }
            Some(Kind::Holding) if record.get(holding::BYTES) != 0 => self.holdings.push(Holding {
                site: SiteId(record.get(holding::SITE)),
                pid: record.get(holding::PID) as u32,
                bytes: record.get(holding::BYTES),
                abandoned: record.get(holding::FLAGS) & holding::ABANDONED != 0,
                blocks: state
                    .region
                    .find(Kind::Blocks, record.at as u64)
                    .map_or([0; 3], |blocks| {
                        std::array::from_fn(|reach| blocks.get(reach))
                    }),
            }),
            Some(Kind::Refusal) => self.refusals.push(Refused {
                site: SiteId(key),
                text: text_of(record),
                count: record.get(refusal::COUNT),
            }),
            Some(Kind::Unseen) => self.unseen.push(text_of(record)),
            Some(Kind::Exception) => {
                let pid = record.get(0) as u32;
                let found = Exception::decode(&record.data());
                self.uncaught
                    .extend(found.map(|(origin, exception)| Uncaught {
                        pid,
                        origin,
                        exception,
                    }));
            }
            Some(Kind::Allocator) => self.own_allocators.push(text_of(record)),
            Some(Kind::Boundary) => self.boundaries.push(key),
            Some(Kind::Sample) => {
                let api = Api::in_mask(1 << (key % 16)).pop();
                self.samples.extend(api.map(|api| Sample {
                    api,
                    time_us: key >> 8,
                    peak: record.get(sample::PEAK),
                    last: record.get(sample::LAST),
                }));
            }
            Some(Kind::Earlier) => self.earlier_calls.push(EarlierCalls {
                rule: (key >> SiteId::BITS) as usize,
                site: SiteId(key % (1 << SiteId::BITS)),
                calls: record.get(0),
            }),
            _ => {}
        }
    }
}
