//! The catalog, the rules and the shared state, through the public API.

mod catalog;
mod no_allocation;
mod rules;
mod state;
