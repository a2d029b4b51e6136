//! A pool's "no", as data and as a sentence.

use std::fmt;
use std::sync::Arc;

use crate::accounts::Account;
use crate::figures::{NO_LIMIT, PoolConfig, TreeFigures};
use crate::label::{Label, RequestLabel};
use crate::report::rank;
use crate::sync::MutexGuard;
use crate::text::{Count, Escaped};
use crate::{Class, Status, Token, events};

const HOLDINGS_NAMED: usize = 3;

/// What a back end was doing when it was refused. Both phases give the same status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Loading a model and reserving its buffers. A root pool starts here.
    #[default]
    Load,
    /// Running a graph.
    Compute,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Load => "load",
            Self::Compute => "compute",
        })
    }
}

/// A charge that a pool turned down. Its text is one line that ends in its token.
///
/// Making one, cloning it and writing its text allocate nothing, so it works when the host is out
/// of memory too. The exception is the first use of a long label, which is then cut short.
///
/// ```
/// # use faultsweep_ledger::{Pool, Status};
/// let pool = Pool::new("hrx", 2048);
/// let _weights = pool.charge(1000, "weights")?;
/// let refusal = pool.charge(4096, "transient arena").unwrap_err();
/// assert_eq!(
///     refusal.to_string(),
///     "refused: transient arena needs 4096 bytes, but pool hrx holds 1000 of 2048 \
///      during load; largest: weights 1000 (POOL_EXHAUSTED)"
/// );
/// assert_eq!(Status::from(refusal), Status::AllocFailed);
/// # Ok::<(), faultsweep_ledger::Refusal>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Refusal {
    cause: Cause,
    config: Arc<PoolConfig>,
    label: RequestLabel,
    requested: u64,
    used: u64,
    phase: Phase,
    largest: [Option<(Label, u64)>; HOLDINGS_NAMED],
}

// From 128 bytes up, Clippy warns of every function in a user's code that returns the error.
const _: () = assert!(size_of::<Refusal>() < 128);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Full,
    Policy,
    Sealed,
    Forced,
}

/// The level that answers for a request that did not fit: a sealed one, since no room would have
/// helped, or else the nearest whose limit is in the way.
fn blame(figures: &TreeFigures, asked: usize, bytes: u64) -> (usize, Cause) {
    if let Some((sealed, _)) = figures.path(asked).find(|(_, level)| level.sealed) {
        return (sealed, Cause::Sealed);
    }
    let short = || {
        figures
            .path(asked)
            .filter(|(_, level)| bytes > level.room())
    };
    match short().find(|(_, level)| level.limit != NO_LIMIT) {
        Some((full, level)) if level.config.policy => (full, Cause::Policy),
        Some((full, _)) => (full, Cause::Full),
        // No limit is in the way, but the sum would not fit in 64 bits.
        None => (short().next().map_or(asked, |(full, _)| full), Cause::Full),
    }
}

/// The largest holdings in and below a level, largest first.
fn largest(figures: &TreeFigures, level: usize) -> [Option<(Label, u64)>; HOLDINGS_NAMED] {
    let mut top: [Option<&Account>; HOLDINGS_NAMED] = [None; _];
    for account in figures.live_accounts(level) {
        let beats =
            |other: &Option<&Account>| other.is_none_or(|other| rank(account) < rank(other));
        if let Some(place) = top.iter().position(beats) {
            top[place..].rotate_right(1);
            top[place] = Some(account);
        }
    }
    top.map(|account| account.map(|account| (account.label.clone(), account.bytes)))
}

impl Refusal {
    /// The refusal of a request that did not fit.
    #[cold]
    pub(crate) fn decided(
        figures: MutexGuard<'_, TreeFigures>,
        asked: usize,
        bytes: u64,
        label: &str,
    ) -> Self {
        let blamed = blame(&figures, asked, bytes);
        Self::record(figures, asked, blamed, bytes, label)
    }

    /// The refusal that the hook asked for.
    pub(crate) fn forced(
        figures: MutexGuard<'_, TreeFigures>,
        asked: usize,
        bytes: u64,
        label: &str,
    ) -> Self {
        Self::record(figures, asked, (asked, Cause::Forced), bytes, label)
    }

    fn record(
        mut figures: MutexGuard<'_, TreeFigures>,
        asked: usize,
        (blamed, cause): (usize, Cause),
        requested: u64,
        label: &str,
    ) -> Self {
        figures.update_path(asked, |level| level.refusals += 1);
        let refusal = Self {
            cause,
            config: figures.levels[blamed].config.clone(),
            label: RequestLabel::new(label, || figures.levels[asked].accounts.share(label)),
            requested,
            used: figures.levels[blamed].used,
            phase: figures.levels[asked].phase,
            largest: largest(&figures, blamed),
        };
        drop(figures);
        events::refused(&refusal);
        refusal
    }

    /// The token that ends the text.
    pub fn token(&self) -> Token {
        match self.cause {
            Cause::Full | Cause::Forced => Token::PoolExhausted,
            Cause::Policy => Token::PoolPolicyRefused,
            Cause::Sealed => Token::PoolSealed,
        }
    }

    /// The name of the pool that refused, which may be above the one that was asked.
    pub fn pool(&self) -> &str {
        &self.config.name
    }

    /// What the bytes were for.
    pub fn label(&self) -> &str {
        self.label.as_str()
    }

    /// The bytes asked for. For a grow, only the added ones.
    pub fn requested(&self) -> u64 {
        self.requested
    }

    /// The bytes that the refusing pool held.
    pub fn used(&self) -> u64 {
        self.used
    }

    /// The refusing pool's limit, or `u64::MAX` if it has none.
    pub fn limit(&self) -> u64 {
        self.config.limit
    }

    /// The environment variable that set that limit, if one did.
    pub fn variable(&self) -> Option<&str> {
        self.config.variable.as_deref()
    }

    /// The phase of the pool that was asked.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// The token's class.
    pub fn class(&self) -> Class {
        self.token().class()
    }

    /// The status to give the caller.
    pub fn status(&self) -> Status {
        self.class().status()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (label, pool) = (Escaped(self.label()), Escaped(self.pool()));
        let requested = Count(self.requested(), "byte");
        let state = match self.cause {
            Cause::Full => "",
            Cause::Policy => "is a policy and ",
            Cause::Sealed => "is sealed and ",
            Cause::Forced => "was told to refuse it and ",
        };
        write!(f, "refused: {label} needs {requested}, ")?;
        write!(f, "but pool {pool} {state}holds {}", self.used())?;
        match self.limit() {
            NO_LIMIT => f.write_str(" with no limit")?,
            limit => write!(f, " of {limit}")?,
        }
        if let Some(variable) = self.variable() {
            write!(f, " (set by {})", Escaped(variable))?;
        }
        write!(f, " during {}", self.phase())?;
        for (index, (label, bytes)) in self.largest.iter().flatten().enumerate() {
            let lead = if index == 0 { "; largest:" } else { "," };
            write!(f, "{lead} {} {bytes}", Escaped(label.as_str()))?;
            if label.pool().name != self.pool() {
                write!(f, " in {}", Escaped(&label.pool().name))?;
            }
        }
        write!(f, " ({})", self.token())
    }
}

/// `unwrap` and a `main` that returns an error print this form, so it carries the token too.
impl fmt::Debug for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Refusal {}

impl From<&Refusal> for Status {
    fn from(refusal: &Refusal) -> Self {
        refusal.status()
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        refusal.status()
    }
}
