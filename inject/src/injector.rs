//! The one decision path: site, then rules, then event.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use wildmatch::WildMatch;

use crate::memory::Pools;
use crate::site::mix;
use crate::state::RuleCounter;
use crate::{
    Ability, Action, Api, FunctionId, Rule, RuleError, Setup, Site, SiteId, State, Symbolizer,
    Target, Watch, events, exit, observe, parse_rules, stack,
};

/// A call that a hook is about to make. It must be a local variable of the hook, since its
/// address marks where the program's stack ends and ours begins.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The function.
    pub function: FunctionId,
    /// See [`Site::label`].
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

    pub(crate) fn site(&self) -> Site {
        let (frames, cut_stack) = stack::callers_of(self);
        Site {
            function: self.function,
            label: self.label.replace('\0', ""),
            file: self.location.0.to_owned(),
            line: self.location.1,
            frames,
            cut_stack,
        }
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

struct Armed {
    rule: Rule,
    label: Option<WildMatch>,
    within: Option<WildMatch>,
}

/// Applies a run's rules and limits in this process.
pub struct Injector {
    state: State,
    setup: Setup,
    rules: Vec<Armed>,
    /// For each API and function, the rules that could fire, as bits.
    candidates: Vec<Vec<u64>>,
    enabled: u64,
    records_every_call: bool,
    seen: AtomicU64,
    /// The names on each site's stack, for `in=`.
    symbols: Mutex<HashMap<SiteId, Vec<String>>>,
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
        let candidates = |id: FunctionId| {
            let fits =
                |rule: &Rule| rule.target.covers(id) && rule.fault.action(id.get()).is_some();
            rules
                .iter()
                .enumerate()
                .filter(|(_, rule)| fits(rule))
                .map(|(at, _)| 1 << at)
                .sum()
        };
        let table = |api| FunctionId::in_api(api).map(candidates).collect();
        let arm = |rule: &Rule| Armed {
            label: rule.target.label().map(WildMatch::new),
            within: rule.within.as_deref().map(WildMatch::new),
            rule: rule.clone(),
        };
        Ok(Self {
            candidates: Api::all().into_iter().map(table).collect(),
            rules: rules.iter().map(arm).collect(),
            enabled: setup.apis.iter().fold(0, |mask, api| mask | api.bit()),
            records_every_call: setup.watch == Watch::Sites || setup.events.is_some(),
            seen: AtomicU64::new(0),
            symbols: Mutex::default(),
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

    /// The rules, in order.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(|armed| &armed.rule)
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
        self.state.note_libraries();
        exit::drain_at_exit();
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
        self.records_every_call() || self.candidates(function) != 0
    }

    /// Whether any call of `function` with this label needs [`decide`](Self::decide).
    pub fn cares(&self, function: FunctionId, label: &str) -> bool {
        self.records_every_call
            || self.setup.observe
            || self.armed(function, label).next().is_some()
    }

    #[inline]
    fn candidates(&self, function: FunctionId) -> u64 {
        self.candidates[function.api() as usize][function.index()]
    }

    fn armed(&self, function: FunctionId, label: &str) -> impl Iterator<Item = (usize, &Armed)> {
        let candidates = self.candidates(function);
        self.rules.iter().enumerate().filter(move |(index, armed)| {
            candidates >> index & 1 != 0 && armed.label.as_ref().is_none_or(|l| l.matches(label))
        })
    }

    /// Decides what happens to `call`. A delay, or a hang of the call itself, is spent in here.
    #[inline]
    pub fn decide(&self, call: &Call) -> Decision {
        if !self.serves(call.function.api()) {
            return PROCEED;
        }
        let record =
            self.records_every_call() || (call.allocates && self.setup.watch >= Watch::Memory);
        if !record && self.candidates(call.function) == 0 {
            return PROCEED;
        }
        self.consult(call, record)
    }

    #[inline(never)]
    fn consult(&self, call: &Call, record: bool) -> Decision {
        let stack = OnceCell::new();
        let site = || stack.get_or_init(|| call.site());
        let mut decision = PROCEED;
        let mut fault = None;
        let lifted = self.state.is_lifted();
        if !lifted {
            // Every rule counts the call, even after another has taken it.
            for (index, armed) in self.armed(call.function, call.label) {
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
        Armed { rule, within, .. }: &Armed,
        call: &Call,
        site: &impl Fn() -> &'s Site,
        free: bool,
    ) -> Option<Firing> {
        let counter = |which| self.state.rule(index, which);
        let at = |id| site().ids().any(|own| own == id);
        let targeted = rule.device.is_none_or(|device| call.device == Some(device))
            && rule
                .min
                .is_none_or(|min| call.bytes.is_some_and(|bytes| bytes >= min))
            && !matches!(rule.target, Target::Site(id) if !at(id));
        if !targeted {
            return None;
        }
        let has_fired = counter(RuleCounter::Fired).load(Relaxed) > 0;
        counter(RuleCounter::Later).fetch_add(has_fired.into(), Relaxed);
        if self.setup.observe && !has_fired {
            self.state.note_earlier_call(index, site().id());
        }
        let persists = has_fired && rule.persistent;
        let on_stack = |glob: &WildMatch| self.on_stack(site(), glob);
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

    fn on_stack(&self, site: &Site, glob: &WildMatch) -> bool {
        thread_local!(static SYMBOLIZER: std::cell::RefCell<Symbolizer> = Default::default());
        let names = |symbolizer: &mut Symbolizer| {
            let symbols = site
                .frames
                .iter()
                .flat_map(|frame| symbolizer.resolve(frame).to_vec());
            symbols.filter_map(|symbol| symbol.name).collect()
        };
        let mut known = self.symbols.lock();
        let names = known.entry(site.id()).or_insert_with(|| {
            // A thread's own storage is gone while its destructors run.
            let cached = SYMBOLIZER.try_with(|symbolizer| names(&mut symbolizer.borrow_mut()));
            cached.unwrap_or_else(|_| names(&mut Symbolizer::default()))
        });
        names.iter().any(|name| glob.matches(name))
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
