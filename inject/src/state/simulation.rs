//! What the stand-in CUDA device tells the runner.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;

use super::State;
use super::layout::word;
use super::region::{Kind, Record};

/// The counter of a name, which is 1 if it was noted after a fault.
const AFTER_FAULT: usize = 0;

/// What the stand-in device could not do in a run. All of it is empty in a run without one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SimulationNotes {
    /// The functions that were called and have no body, in the order of their names.
    pub unsupported: Vec<String>,
    /// Those of them that were called after a fault had fired.
    pub unsupported_after_fault: Vec<String>,
    /// The files that have NVIDIA's own runtime in them, and started it.
    pub static_runtimes: Vec<String>,
    /// See [`State::is_copying_back`].
    pub was_copying_back: bool,
}

impl SimulationNotes {
    /// What the stand-in could not do, in words.
    pub fn gaps(&self) -> Vec<String> {
        let static_runtime = |path: &String| {
            let file = path.rsplit('/').next().unwrap_or(path);
            format!(
                "{file} links the CUDA runtime statically, so it cannot use the simulated CUDA device; if it is yours, build it with `nvcc -cudart shared`"
            )
        };
        let unsupported = (!self.unsupported.is_empty()).then(|| {
            format!(
                "the simulated CUDA device does not support {}, so each such call failed",
                self.unsupported.join(", ")
            )
        });
        self.static_runtimes
            .iter()
            .map(static_runtime)
            .chain(unsupported)
            .collect()
    }
}

impl State {
    fn note_name(&self, kind: Kind, name: &str) {
        let key = fnv::FnvBuildHasher::default().hash_one(name);
        if let Some(record) = self.region.entry(kind, key, || name) {
            record
                .counter(AFTER_FAULT)
                .fetch_or(self.has_fired().into(), Relaxed);
        }
    }

    /// Notes a call of a function for which the stand-in device has no body.
    pub fn note_unsupported(&self, function: &str) {
        self.note_name(Kind::Unsupported, function);
    }

    /// Notes that `file` has NVIDIA's own runtime in it, which cannot use the stand-in device.
    pub fn note_static_runtime(&self, file: &str) {
        self.note_name(Kind::StaticRuntime, file);
    }

    /// Notes a copy from the stand-in device to the host.
    pub fn note_copy_back(&self) {
        self.region
            .header(word::COPIED_BACK_US)
            .store(self.elapsed_us().max(1), Relaxed);
    }

    /// Whether there has been such a copy in the last ten seconds.
    pub fn is_copying_back(&self) -> bool {
        const RECENT_US: u64 = 10_000_000;
        let last = self.region.header(word::COPIED_BACK_US).load(Relaxed);
        last != 0 && self.elapsed_us().saturating_sub(last) < RECENT_US
    }

    pub(super) fn simulation_notes(&self, records: &[Record]) -> SimulationNotes {
        let names = |kind, only_after_fault: bool| {
            let records = records.iter().filter(|record| {
                record.kind() == Some(kind) && (!only_after_fault || record.get(AFTER_FAULT) != 0)
            });
            let mut names = Vec::from_iter(
                records.map(|record| String::from_utf8_lossy(&record.data()).into_owned()),
            );
            names.sort();
            names.dedup();
            names
        };
        SimulationNotes {
            unsupported: names(Kind::Unsupported, false),
            unsupported_after_fault: names(Kind::Unsupported, true),
            static_runtimes: names(Kind::StaticRuntime, false),
            was_copying_back: self.is_copying_back(),
        }
    }
}
