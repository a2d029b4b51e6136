//! Injection into code that links faultsweep: its charges and its points.

mod point;

use std::sync::{Arc, OnceLock};

use faultsweep_ledger::Refusal;
use faultsweep_ledger::hook::{self, Hook, Request};
use parking_lot::{Mutex, MutexGuard, RwLock};
pub use point::Point;

use crate::catalog::linked::{CHARGE, POINT};
pub use crate::stack::from_here;
use crate::state::{HoldingId, StateError};
use crate::{Action, Api, Call, FunctionId, Injector, RULES_VARIABLE, RuleError, Setup, State};

/// Why injection could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InjectionError {
    /// A rule is not valid.
    #[error(transparent)]
    Rule(#[from] RuleError),
    /// `FAULTSWEEP_RULES` holds a rule that is not valid.
    #[error("{RULES_VARIABLE}: {0}")]
    Variable(RuleError),
    /// The run's shared state cannot be used.
    #[error(transparent)]
    State(#[from] StateError),
}

/// The injector of the run that this process is part of.
static RUN: OnceLock<Injector> = OnceLock::new();
/// The injector of an [`Injection`], while one lives.
static SCOPED: RwLock<Option<Arc<Injector>>> = RwLock::new(None);

/// Lets the `faultsweep` command and `FAULTSWEEP_RULES` fail this program's charges and points.
///
/// Until this is called they have no effect, so a production build cannot be told to fail.
///
/// # Errors
///
/// When a rule is not valid, or the command is of a release that this one cannot work with.
pub fn enable_injection() -> Result<(), InjectionError> {
    if RUN.get().is_some() {
        return Ok(());
    }
    if let Some(state) = State::inherited() {
        return Ok(join(state?).map(drop)?);
    }
    match std::env::var_os(RULES_VARIABLE) {
        Some(rules) => {
            let state = private_state(&rules.to_string_lossy())?;
            join(state).map(drop).map_err(InjectionError::Variable)
        }
        None => Ok(()),
    }
}

/// Makes this process part of the run whose state is `state`, unless it is part of one already.
///
/// # Errors
///
/// When a rule is not valid.
pub fn join(state: State) -> Result<&'static Injector, RuleError> {
    let injector = Injector::new(state)?;
    let injector = RUN.get_or_init(|| injector);
    injector.serves(Api::Linked);
    rearm();
    Ok(injector)
}

/// The injector of the run that this process has joined.
pub fn joined() -> Option<&'static Injector> {
    RUN.get()
}

fn private_state(rules: &str) -> Result<State, StateError> {
    Ok(State::create(&Setup {
        rules: rules.to_owned(),
        ..Setup::default()
    })?)
}

/// Rules that hold for the whole process until this is dropped. See [`inject`].
#[must_use = "the rules end when this is dropped"]
pub struct Injection {
    injector: Arc<Injector>,
    _turn: MutexGuard<'static, ()>,
}

/// Applies `rules` to every thread of this process, until the result is dropped.
///
/// A second call waits for that, but other tests in the process meet the rules too. A sweep has no
/// such limit, since each of its trials is a process.
///
/// # Errors
///
/// When a rule is not valid.
pub fn inject(rules: &str) -> Result<Injection, InjectionError> {
    static TURN: Mutex<()> = Mutex::new(());
    let injector = Arc::new(Injector::new(private_state(rules)?)?);
    let turn = TURN.lock();
    *SCOPED.write() = Some(Arc::clone(&injector));
    rearm();
    Ok(Injection {
        injector,
        _turn: turn,
    })
}

impl Injection {
    /// The rules that have not fired. Dropping the injection logs a warning for each.
    pub fn unfired(&self) -> Vec<String> {
        let rules = self.injector.rules().enumerate();
        let unfired =
            rules.filter(|(index, _)| self.injector.state().rule_counts(*index).fired == 0);
        unfired.map(|(_, rule)| rule.to_string()).collect()
    }
}

impl Drop for Injection {
    fn drop(&mut self) {
        *SCOPED.write() = None;
        // Frees any thread that the rules left hanging.
        self.injector.state().lift();
        rearm();
        for rule in self.unfired() {
            tracing::warn!(rule, "the rule never fired");
        }
    }
}

fn rearm() {
    hook::install(&LedgerHook);
    Point::all().into_iter().for_each(Point::rearm);
}

fn cares(function: FunctionId, label: &str) -> bool {
    let scoped = SCOPED.read();
    scoped
        .as_deref()
        .into_iter()
        .chain(RUN.get())
        .any(|injector| injector.cares(function, label))
}

/// What the rules of an [`Injection`] do to `call`, if they do anything.
fn scoped_action(call: &Call) -> Option<Action> {
    let scoped = SCOPED.read().clone();
    Some(scoped?.decide(call).action).filter(|&action| action != Action::Proceed)
}

/// A charge of `bytes`, at a file and line.
pub fn charge_call<'a>(label: &'a str, bytes: u64, location: (&'a str, u32)) -> Call<'a> {
    let call = Call::new(CHARGE).labelled(label).allocating(bytes);
    Call { location, ..call }
}

/// A hit of the point `name`, at a file and line.
pub fn point_call<'a>(name: &'a str, location: (&'a str, u32)) -> Call<'a> {
    let call = Call::new(POINT).labelled(name);
    Call { location, ..call }
}

impl Injector {
    /// Decides a [`charge_call`], as [`Hook::admit`] does. `root` gives the bytes that the root of
    /// its pool holds, and the most that it has held.
    pub fn admit_charge(&self, call: &Call, root: impl FnOnce() -> (u64, u64)) -> Option<u64> {
        let decision =
            Some(self.decide(call)).filter(|decision| decision.action == Action::Proceed)?;
        let holding = decision.site.and_then(|site| {
            self.note_boundary(root, call.bytes.unwrap_or(0));
            self.state().holding(Api::Linked, site)
        });
        Some(holding.map_or(0, |holding| holding.0))
    }

    /// Notes that a charge with the tag from [`admit_charge`](Self::admit_charge) has changed.
    pub fn change_charge(&self, tag: u64, delta: i64) {
        self.state().change_holding(HoldingId(tag), delta);
    }
}

/// The ledger's hook.
struct LedgerHook;

fn call_of<'a>(request: &Request<'a>) -> Call<'a> {
    charge_call(request.label, request.bytes, (request.file, request.line))
}

impl Hook for LedgerHook {
    #[inline(never)]
    fn admit(&self, request: &Request<'_>) -> Option<u64> {
        let call = call_of(request);
        let figures = || {
            let root = request.pool.root();
            (root.used(), root.peak())
        };
        match (scoped_action(&call), RUN.get()) {
            (Some(_), _) => None,
            (None, Some(injector)) => injector.admit_charge(&call, figures),
            (None, None) => Some(0),
        }
    }

    fn changed(&self, tag: u64, delta: i64) {
        RUN.get()
            .inspect(|injector| injector.change_charge(tag, delta));
    }

    #[inline(never)]
    fn refused(&self, refusal: &Refusal, request: &Request<'_>) {
        if let Some(injector) = RUN.get() {
            injector.note_refusal(&call_of(request), refusal, refusal.token().as_str());
        }
    }
}
