//! The classifier through its public API.

mod codes;
mod errors;
mod messages;
mod refusals;
mod saved_logs;
mod whole_logs;
mod wordings;
