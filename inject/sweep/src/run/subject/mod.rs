//! The things that can be swept: a command, a server, or a closure in a test.

mod check;
pub(crate) mod closure;
mod forks;
mod program;
mod scratch;
mod server;
mod shim;

use std::ffi::OsString;
use std::time::Duration;

use faultsweep_inject::Setup;
pub use program::Program;
pub use shim::Shim;

use crate::model::{Facts, Result};

/// What one run is asked to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// Its rules and limits.
    pub setup: Setup,
    /// How long it may take. A server has this long to get ready, and again for each request.
    pub time_limit: Duration,
    /// Whether a server is sent its request repeatedly, to show what each one leaves behind.
    pub repeats: bool,
}

/// Something that can be run again and again, each time with other rules.
pub trait Subject: Sync {
    /// Runs it once.
    ///
    /// # Errors
    ///
    /// When it cannot be started, or we are interrupted.
    fn observe(&self, request: &Request) -> Result<Facts>;

    /// The command that it runs. Empty for a closure.
    fn command(&self) -> &[OsString] {
        &[]
    }
}
