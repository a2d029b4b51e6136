//! Turns findings into ranked causes, and has the words that describe them.

mod advice;
mod blame;
mod causes;
mod detail;
mod gaps;
mod markdown;
mod portable;
pub(crate) mod refusals;
pub(crate) mod simulation;
mod summary;
mod trail;

pub(crate) use detail::detail;
pub(crate) use gaps::{allocator_gap, baseline_gaps, damaged_state_gap};
pub(crate) use portable::portable_rule;
pub use summary::{Group, Paint};
pub(crate) use trail::lost_status;

use crate::model::Report;

impl Report {
    /// Puts the trials in order, counts them, and works out their causes and the gaps that they show.
    pub fn tally(&mut self) {
        self.count();
        self.causes = causes::of(self);
        gaps::update(self);
    }
}
