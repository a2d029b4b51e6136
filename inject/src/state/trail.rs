//! The status trail in the shared state.
//!
//! Each outermost call that meets a fault leaves a trail. A run's own is the first that has a failure.

use std::sync::atomic::Ordering::Relaxed;

use super::State;
use super::layout::word;
use super::region::{Kind, Record};

/// A fault that lasts meets every later call, and their trails add nothing.
const TRAILS_KEPT: u64 = 16;

/// The functions whose results make up a status trail, innermost first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::FromRepr,
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[repr(u8)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each has its function's name")]
pub enum Layer {
    #[strum(serialize = "ggml_graph_compute")]
    Cpu,
    #[strum(serialize = "ggml_backend_graph_compute_async")]
    BackendAsync,
    #[strum(serialize = "ggml_backend_graph_compute")]
    Backend,
    #[strum(serialize = "ggml_backend_sched_graph_compute_async")]
    SchedulerAsync,
    #[strum(serialize = "ggml_backend_sched_graph_compute")]
    Scheduler,
    #[strum(serialize = "llama_process")]
    LlamaProcess,
    #[strum(serialize = "llama_decode")]
    LlamaDecode,
    #[strum(serialize = "llama_encode")]
    LlamaEncode,
    #[strum(serialize = "whisper_full")]
    WhisperFull,
}

impl State {
    /// Gives the number of a new trail.
    pub(crate) fn begin_trail(&self) -> u64 {
        self.region.header(word::TRAILS).fetch_add(1, Relaxed)
    }

    /// Notes a layer's result. Of several in one trail, the first failure is kept.
    pub(crate) fn note_return(&self, trail: u64, layer: Layer, returned: i32) {
        if trail < TRAILS_KEPT
            && let Some(record) = self.bare(Kind::Return, trail << u8::BITS | layer as u64)
        {
            let returned = returned.cast_unsigned().into();
            let _ = record
                .counter(0)
                .compare_exchange(0, returned, Relaxed, Relaxed);
        }
    }
}

/// The run's trail, innermost first, from all of its records.
pub(super) fn trail_in(records: &[Record]) -> Vec<(Layer, i32)> {
    let read = |record: &Record| {
        let layer = Layer::from_repr(record.key() as u8)?;
        Some((record.key() >> u8::BITS, layer, record.get(0) as i32))
    };
    let returns = records
        .iter()
        .filter(|record| record.kind() == Some(Kind::Return));
    let mut returns = Vec::from_iter(returns.filter_map(read));
    returns.sort_unstable();
    let first_failure = returns.iter().find(|&&(.., returned)| returned != 0);
    let chosen = first_failure.map_or(0, |&(trail, ..)| trail);
    let own = returns.iter().filter(|&&(trail, ..)| trail == chosen);
    own.map(|&(_, layer, returned)| (layer, returned)).collect()
}
