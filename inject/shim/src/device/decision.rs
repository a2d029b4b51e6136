//! The hooks' questions to the injector about what happens to calls.

use faultsweep_inject::{Call, Decision, Effect, FaultSpec, Injector, Rule, Watch};
use faultsweep_interpose::fork::NoFork;

/// [`Injector::decide`]. Before glibc 2.35, finding a call's site takes the loader's lock. So forks wait
/// for it, unless a rule may put the call to sleep there.
///
/// `call` must be a local variable of the hook.
#[inline]
pub(crate) fn decide(injector: &Injector, call: &Call) -> Decision {
    let sleeps = |rule: &Rule| matches!(rule.fault.effect, Effect::Delay(_) | Effect::Hang);
    let may_find_site = injector.watches(call.function)
        || (call.allocates && injector.setup().watch >= Watch::Memory);
    let _section = (may_find_site && !injector.rules().any(sleeps)).then(NoFork::begin);
    injector.decide(call)
}

/// Whether a warning about some faults concerns this run: it has one, or a sweep is planned from it.
pub(crate) fn may_meet(injector: &Injector, is_one: impl Fn(FaultSpec) -> bool) -> bool {
    injector.setup().watch == Watch::Sites || injector.rules().any(|rule| is_one(rule.fault))
}
