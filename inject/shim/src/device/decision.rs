//! The hooks' way to ask the injector what happens to a call.

use faultsweep_inject::{Call, Decision, Effect, Injector, Rule};
use faultsweep_interpose::fork::NoFork;

/// [`Injector::decide`]. Finding a call's site takes the loader's lock, so forks wait for it, unless
/// a rule may put the call to sleep there.
///
/// `call` must be a local variable of the hook.
#[inline]
pub(crate) fn decide(injector: &Injector, call: &Call) -> Decision {
    let sleeps = |rule: &Rule| matches!(rule.fault.effect, Effect::Delay(_) | Effect::Hang);
    let may_find_site = call.allocates || injector.watches(call.function);
    let _section = (may_find_site && !injector.rules().any(sleeps)).then(NoFork::begin);
    injector.decide(call)
}
