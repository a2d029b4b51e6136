//! Runs a command, a server or a closure once, and returns the facts of that run.

mod collect;
mod files;
mod modules;
mod process;
mod python_source;
mod reports;
mod stacks;
mod subject;

pub(crate) use files::{FileChange, FileWatch};
pub(crate) use modules::{ModuleWatch, language_of_programs};
pub use process::{ReapedOutput, interrupt_flag, interrupted, run_with_own_reaper};
pub use stacks::{crash_stacks, describe_site};
pub(crate) use stacks::{frames_of, outermost_symbol};
pub(crate) use subject::closure;
pub use subject::{Program, Request, Shim, Subject};
