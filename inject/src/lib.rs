//! Decides which calls fail, and records what happened where a crash cannot lose it.
//!
//! Every hook, linked in or in the shim, describes its call as a [`Call`] and asks the
//! [`Injector`]. The injector finds the call's [site](SiteId), applies the [rules](Rule), charges
//! the ledger and logs the event. Its counters live in a [`State`] that the whole process tree
//! shares, so "once" means once even if a worker restarts.
//!
//! Back ends use this crate through `faultsweep`, whose interface is the stable one.

#[cfg(not(target_os = "linux"))]
compile_error!(
    "faultsweep's injector, shim and sweep are for Linux; \
     the ledger and classifier are portable: set `default-features = false`"
);

pub mod catalog;
mod corrupt;
mod events;
mod exit;
mod injector;
pub mod linked;
mod memory;
mod modules;
pub mod observe;
pub mod python;
#[cfg(target_arch = "x86_64")]
mod quick_walk;
pub mod reaper;
mod rule;
mod rule_set;
mod site;
mod stack;
pub mod state;
mod symbols;
mod within;

use std::sync::atomic::{AtomicBool, Ordering};

pub use catalog::{Ability, Api, Function, FunctionId, Native};
pub use corrupt::Corruption;
pub use exit::let_other_threads_finish;
pub use injector::{Call, Decision, Firing, Injector};
pub use memory::{Held, Limit, Place, TrackedBlock};
pub use modules::{LoadedModule, Module, each_module};
pub use rule::{
    Action, Effect, FaultSpec, MAX_RULES, Rule, RuleError, Target, Timing, parse_rules,
};
pub use site::{RawFrame, Site, SiteId};
pub use stack::{LiveFrame, calling_module, prime_unwinder, walk_stack};
pub use state::{Setup, Snapshot, State, Watch};
pub use symbols::{Symbol, Symbolizer};

/// The variable that holds rules.
pub const RULES_VARIABLE: &str = "FAULTSWEEP_RULES";

/// The shim's file name. Its frames belong to no site.
pub const SHIM_FILE: &str = "libfaultsweep_shim.so";

/// The library that sends `malloc` and its kin to the shim. It is loaded only for host faults.
pub const HOST_FILE: &str = "libfaultsweep_host.so";

/// Whether `text` matches `glob`, in which `*` is any run of characters and `?` is one.
pub fn glob_matches(glob: &str, text: &str) -> bool {
    wildmatch::WildMatch::new(glob).matches(text)
}

/// Looks up, once, all that an injector needs from the dynamic loader. A hook must not: a library's
/// constructor can call it with the loader's lock held, and an allocator or a signal handler can too.
pub fn ask_the_loader() {
    static HAS_ASKED: AtomicBool = AtomicBool::new(false);
    if !HAS_ASKED.swap(true, Ordering::Relaxed) {
        modules::prepare();
        exit::is_watched();
        // SAFETY: what is in the global scope is the function of that name.
        unsafe { python::attach(modules::global_symbol) };
    }
}
