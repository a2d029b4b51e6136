//! Why a sweep could not give its verdicts.

use std::io;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a sweep could not give its verdicts.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// What was asked for makes no sense.
    #[error("{0}")]
    Usage(String),
    /// Nothing could be tested: a bad baseline, no call seen, or an empty plan.
    #[error("{0}")]
    Untestable(String),
    /// The program or one of its libraries changed while it was being tested.
    #[error("{0}")]
    Changed(String),
    /// The system refused something that we need.
    #[error("cannot {action}: {source}")]
    Io {
        /// What we tried.
        action: String,
        /// What the system said.
        source: io::Error,
    },
    /// A signal asked us to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// The command's exit code for this error.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Usage(_) => 2,
            Self::Untestable(_) | Self::Changed(_) => 3,
            Self::Io { .. } => 70,
            Self::Interrupted => 130,
        }
    }
}

impl From<faultsweep_inject::RuleError> for Error {
    fn from(error: faultsweep_inject::RuleError) -> Self {
        Self::Usage(error.to_string())
    }
}

/// Names the action that an I/O error stopped.
pub trait Context<T> {
    /// `action` completes "cannot …".
    ///
    /// # Errors
    ///
    /// When `self` is one.
    fn context(self, action: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn context(self, action: impl std::fmt::Display) -> Result<T> {
        self.map_err(|source| Error::Io {
            action: action.to_string(),
            source: source.into(),
        })
    }
}
