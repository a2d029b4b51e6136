//! The one decision path: site, then rules, then event.

use std::cell::OnceCell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::memory::Pools;
use crate::rule_set::{CompiledRule, CurrentRules};
use crate::site::{SiteHead, mix};
use crate::stack::CallStack;
use crate::state::{RuleCounter, RuleCounts};
use crate::{
    Ability, Action, Api, FunctionId, MAX_RULES, Rule, RuleError, Setup, SiteId, State, Target,
    Watch, events, exit, observe, parse_rules, python, within,
};

/// A call that a hook is about to make. It must be a local variable of the hook, since its
/// address marks where the program's stack ends and ours begins.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The function.
    pub function: FunctionId,
    /// See [`Site::label`](crate::Site::label).
    pub label: &'a str,
    /// The file and line of a charge or point.
    pub location: (&'a str, u32),
    /// The bytes that it allocates or copies.
    pub bytes: Option<u64>,
    /// The device's number within its API.
    pub device: Option<u32>,
    /// Whether the hook will charge memory for it.
    pub allocates: bool,
}

impl<'a> Call<'a> {
    /// A call of `function`, of which nothing else is known.
    pub const fn new(function: FunctionId) -> Self {
        Self {
            function,
            label: "",
            location: ("", 0),
            bytes: None,
            device: None,
            allocates: false,
        }
    }

    /// The call is about this device.
    #[must_use]
    pub const fn on(self, device: u32) -> Self {
        Self {
            device: Some(device),
            ..self
        }
    }

    /// The call maps or copies this many bytes.
    #[must_use]
    pub const fn sized(self, bytes: u64) -> Self {
        Self {
            bytes: Some(bytes),
            ..self
        }
    }

    /// The call allocates this many bytes.
    #[must_use]
    pub const fn allocating(self, bytes: u64) -> Self {
        Self {
            allocates: true,
            ..self.sized(bytes)
        }
    }

    /// The call has this label.
    #[must_use]
    pub const fn labelled(self, label: &'a str) -> Self {
        Self { label, ..self }
    }

    pub(crate) fn stack(&self, setup: &Setup) -> CallStack<'a> {
        let (function, label, (file, line)) = (self.function, self.label, self.location);
        CallStack::above(
            self,
            SiteHead {
                function,
                label,
                file,
                line,
            },
            setup.python_frames,
        )
    }
}

/// One firing of one rule.
#[derive(Clone, Copy, Debug, Default)]
pub struct Firing {
    rule: usize,
    /// A number that is the same on every run, for choices such as which bit to flip.
    pub seed: u64,
}

/// What to do with a call.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Decision {
    /// What the hook must do.
    pub action: Action,
    /// The firing behind any action but [`Action::Proceed`]. After [`Action::Defer`] and
    /// [`Action::Corrupt`], hand it to [`Injector::delivered`] once the fault has had its effect.
    pub firing: Firing,
    pub(crate) site: Option<SiteId>,
}

const PROCEED: Decision = Decision {
    action: Action::Proceed,
    firing: Firing { rule: 0, seed: 0 },
    site: None,
};

/// Applies a run's rules and limits in this process.
pub struct Injector {
    state: State,
    setup: Setup,
    rules: CurrentRules,
    /// If rules can be added later, those that stand for any: hooks must be ready for the worst.
    foreseen: OnceLock<Vec<Rule>>,
    enabled: u64,
    records_every_call: bool,
    seen: AtomicU64,
    pub(crate) pools: Pools,
}

impl Injector {
    /// Reads the rules and limits in `state`.
    ///
    /// # Errors
    ///
    /// When a rule is not valid.
    pub fn new(state: State) -> Result<Self, RuleError> {
        let setup = state.setup();
        let rules = parse_rules(&setup.rules)?;
        let arm = |rule| Some(CompiledRule::new(rule, setup.apis.contains(&Api::Host)));
        let apis = setup
            .apis
            .iter()
            .chain(setup.hooks_host().then_some(&Api::Host));
        crate::ask_the_loader();
        Ok(Self {
            rules: CurrentRules::new(rules.into_iter().map(arm).collect()),
            foreseen: OnceLock::new(),
            enabled: apis.fold(0, |mask, api| mask | api.bit()),
            records_every_call: setup.watch == Watch::Sites || setup.events.is_some(),
            seen: AtomicU64::new(0),
            pools: Pools::default(),
            state,
            setup,
        })
    }

    /// The run's shared state.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// What the run is asked to do.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// The rules, in order, and then some that stand for any which can still be added.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        let in_force = self
            .rules
            .get()
            .slots
            .iter()
            .flatten()
            .map(|armed| &armed.rule);
        in_force.chain(self.foreseen.get().into_iter().flatten())
    }

    /// Makes hooks that start from now on keep what a rule that is added later could need.
    pub fn expect_more_rules(&self) {
        self.foreseen
            .get_or_init(|| parse_rules("*=device_lost;*=corrupt:stale").unwrap_or_default());
    }

    /// Puts one more rule in force in this process, and gives its index.
    ///
    /// # Errors
    ///
    /// When there are too many.
    pub fn add_rule(&self, rule: Rule) -> Result<usize, RuleError> {
        self.rules.change(|slots| {
            slots.resize(MAX_RULES, None);
            let index = slots.iter().position(Option::is_none);
            let index = index.ok_or_else(|| {
                RuleError(format!(
                    "cannot add a rule: {MAX_RULES} rules are in force, which is the limit"
                ))
            })?;
            for counter in [
                RuleCounter::Matched,
                RuleCounter::Fired,
                RuleCounter::Later,
                RuleCounter::Void,
            ] {
                self.state.rule(index, counter).store(0, Relaxed);
            }
            slots[index] = Some(CompiledRule::new(rule, false));
            Ok(index)
        })
    }

    /// Ends the rule at `index`, and says what became of it.
    pub fn remove_rule(&self, index: usize) -> Option<RuleCounts> {
        self.rules.change(|slots| slots.get_mut(index)?.take())?;
        Some(self.state.rule_counts(index))
    }

    /// Does now what a first call would do, and must not do inside the program's allocator.
    pub fn prepare_for_host(&'static self) {
        exit::drain_at_exit();
        within::prepare();
        self.prepare_host_pool();
    }

    /// Notes that the program calls `api`, and says whether the run asked for its hooks.
    #[inline]
    pub fn serves(&self, api: Api) -> bool {
        if self.seen.load(Relaxed) & api.bit() == 0 {
            self.first_call(api);
        }
        self.enabled & api.bit() != 0
    }

    #[cold]
    fn first_call(&self, api: Api) {
        self.seen.fetch_or(api.bit(), Relaxed);
        self.state.note_api(api);
        self.state.note_process(false, exit::is_watched());
        if let Some(version) = python::unreadable_version() {
            self.state.note_unseen(&format!(
                "the frames and exceptions of Python {version} cannot be read, so calls from different Python lines may count as one site; faultsweep supports CPython 3.10 to 3.14"
            ));
        }
        if api != Api::Host {
            self.state.note_libraries();
            exit::drain_at_exit();
        }
    }

    /// A trial records every call after its fault, to find the sites that only error paths reach.
    #[inline]
    fn records_every_call(&self) -> bool {
        self.records_every_call || (self.setup.observe && self.state.has_fired())
    }

    /// Whether a call of `function` may be recorded or meet a rule. If not, a hook need not ask
    /// its driver for the details of the call.
    #[inline]
    pub fn watches(&self, function: FunctionId) -> bool {
        self.records_every_call() || self.rules.get().has_candidates(function)
    }

    /// Whether any call of `function` with this label needs [`decide`](Self::decide).
    pub fn cares(&self, function: FunctionId, label: &str) -> bool {
        self.records_every_call
            || self.setup.observe
            || self.rules.get().armed(function, label).next().is_some()
    }

    /// Decides what happens to `call`. A delay, or a hang of the call itself, is spent in here.
    ///
    /// It waits for no lock. It allocates only for an event log, and for `in=` at a new site.
    #[inline]
    pub fn decide(&self, call: &Call) -> Decision {
        if !self.serves(call.function.api()) {
            return PROCEED;
        }
        let record =
            self.records_every_call() || (call.allocates && self.setup.watch >= Watch::Memory);
        if !record && !self.rules.get().has_candidates(call.function) {
            return PROCEED;
        }
        self.consult(call, record)
    }

    #[inline(never)]
    fn consult(&self, call: &Call, record: bool) -> Decision {
        let stack = OnceCell::new();
        let site = || stack.get_or_init(|| call.stack(&self.setup));
        let mut decision = PROCEED;
        let mut fault = None;
        let lifted = self.state.is_lifted();
        if !lifted {
            // Every rule counts the call, even after another has taken it.
            for (index, armed) in self.rules.get().armed(call.function, call.label) {
                if let Some(firing) = self.fire(index, armed, call, &site, fault.is_none()) {
                    let action = armed.rule.fault.action(call.function.get());
                    decision = Decision {
                        action: action.unwrap_or(Action::Proceed),
                        firing,
                        site: None,
                    };
                    fault = Some(armed.rule.fault);
                }
            }
        }
        if record {
            // A call that no rule can reach any more is no hit to plan a trial for.
            decision.site = Some(self.state.note_site(site(), call, (!lifted).into()));
        }
        if record || fault.is_some() {
            self.state.note_process(fault.is_some(), exit::is_watched());
        }
        if fault.is_some() && self.setup.observe {
            observe::fault_fired(&self.state);
        }
        self.log(if fault.is_some() { "fault" } else { "call" }, || {
            let mut keys = events::describe(call, decision.site);
            keys["fault"] = fault.map(|fault| fault.to_string()).into();
            keys
        });
        match decision.action {
            Action::Delay(delay) => std::thread::sleep(delay),
            Action::Hang if !call.function.get().can(Ability::Stall) => _ = self.hang(None),
            Action::Defer(_) | Action::Corrupt(_) => {
                self.state
                    .rule(decision.firing.rule, RuleCounter::Void)
                    .fetch_add(1, Relaxed);
                return decision;
            }
            _ => return decision,
        }
        Decision {
            action: Action::Proceed,
            ..decision
        }
    }

    /// Counts `call` for one rule, and fires the rule if it is due and the call is still `free`.
    fn fire<'s>(
        &self,
        index: usize,
        CompiledRule { rule, within, .. }: &CompiledRule,
        call: &Call,
        site: &impl Fn() -> &'s CallStack<'s>,
        free: bool,
    ) -> Option<Firing> {
        let counter = |which| self.state.rule(index, which);
        let at = |id| site().is_at(id);
        let min = rule
            .min
            .or((call.function.api() == Api::Host).then_some(self.setup.min_size));
        let targeted = rule.device.is_none_or(|device| call.device == Some(device))
            && min.is_none_or(|min| call.bytes.is_some_and(|bytes| bytes >= min))
            && match rule.target {
                Target::Site(id) => at(id),
                Target::Memory(_) => call.allocates,
                _ => true,
            };
        if !targeted {
            return None;
        }
        let has_fired = counter(RuleCounter::Fired).load(Relaxed) > 0;
        counter(RuleCounter::Later).fetch_add(has_fired.into(), Relaxed);
        if self.setup.observe && !has_fired {
            self.state.note_earlier_call(index, site().id());
        }
        let persists = has_fired && rule.persistent;
        let on_stack = |glob| within::is_on_stack(&self.state, site(), glob);
        if !(persists || rule.site.is_none_or(at) && within.as_ref().is_none_or(on_stack)) {
            return None;
        }
        let number = counter(RuleCounter::Matched)
            .fetch_add(1, Relaxed)
            .wrapping_add(1);
        let seed =
            mix(mix(rule.seed.unwrap_or(0) ^ (index as u64) << 32).wrapping_add(mix(number)));
        let due = rule.nth.is_none_or(|nth| number == nth)
            && rule.from.is_none_or(|from| number >= from)
            && rule
                .probability
                .is_none_or(|p| seed as f64 <= p * u64::MAX as f64);
        let take = |fired: u64| (fired < rule.times.unwrap_or(u64::MAX)).then(|| fired + 1);
        let fires = free
            && (due || persists)
            && counter(RuleCounter::Fired)
                .fetch_update(Relaxed, Relaxed, take)
                .is_ok();
        fires.then_some(Firing { rule: index, seed })
    }

    /// Notes that a deferred error reached the program, or that a corruption changed something.
    pub fn delivered(&self, firing: Firing) {
        self.state
            .rule(firing.rule, RuleCounter::Void)
            .fetch_sub(1, Relaxed);
    }

    /// Notes that the call answered "not yet", so that its site's count depends on timing.
    pub fn polled(&self, decision: &Decision) {
        if let Some(site) = decision.site {
            self.state.note_poll(site);
        }
    }

    /// Blocks until the fault is lifted, and says so, or until `timeout` has passed.
    pub fn hang(&self, timeout: Option<Duration>) -> bool {
        const STEP: Duration = Duration::from_millis(20);
        let start = std::time::Instant::now();
        while !self.state.is_lifted() {
            match timeout.map_or(STEP, |timeout| timeout.saturating_sub(start.elapsed())) {
                Duration::ZERO => return false,
                left => std::thread::sleep(left.min(STEP)),
            }
        }
        true
    }
}
