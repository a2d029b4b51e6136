//! Decides which trials to run. A finished trial can add more.

mod limits;
mod plan;
mod queue;
mod scope;
mod sites;

pub(crate) use limits::LimitSearch;
pub(crate) use plan::Plan;
pub(crate) use queue::{ATTEMPTS, FollowUpHints, Queue};
pub(crate) use scope::Scope;
pub(crate) use sites::{SiteNames, Sites};
