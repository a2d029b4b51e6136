//! The catalog, the rules and the shared state, through the public API.

mod catalog;
mod rules;
mod state;
