//! The rules that are in force, arranged so that a call finds its own at once.

use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use wildmatch::WildMatch;

use crate::{Api, FunctionId, Rule};

#[derive(Clone)]
pub(crate) struct CompiledRule {
    pub rule: Rule,
    label: Option<WildMatch>,
    pub within: Option<WildMatch>,
    /// Whether a glob in its target matches host functions too.
    globs_match_host: bool,
}

impl CompiledRule {
    pub fn new(rule: Rule, globs_match_host: bool) -> Self {
        Self {
            label: rule.target.label().map(WildMatch::new),
            within: rule.within.as_deref().map(WildMatch::new),
            rule,
            globs_match_host,
        }
    }

    fn fits(&self, function: FunctionId) -> bool {
        let Rule { target, fault, .. } = &self.rule;
        target.covers(function)
            && fault.action(function.get()).is_some()
            && (function.api() != Api::Host || self.globs_match_host || target.names_host())
    }
}

pub(crate) struct RuleSet {
    /// A rule's index is that of its counters. A rule that was removed leaves a gap.
    pub slots: Vec<Option<CompiledRule>>,
    /// For each API and function, the rules that could fire, as bits.
    candidates: Vec<Vec<u64>>,
}

impl RuleSet {
    fn new(slots: Vec<Option<CompiledRule>>) -> Self {
        let candidates = |function| {
            let fits = |at: &usize| {
                slots[*at]
                    .as_ref()
                    .is_some_and(|armed| armed.fits(function))
            };
            (0..slots.len()).filter(fits).map(|at| 1 << at).sum()
        };
        let table = |api| FunctionId::in_api(api).map(candidates).collect();
        Self {
            candidates: Api::all().into_iter().map(table).collect(),
            slots,
        }
    }

    #[inline]
    pub fn has_candidates(&self, function: FunctionId) -> bool {
        self.candidates[function.api() as usize][function.index()] != 0
    }

    /// The rules that could fire on a call of `function` with this label, each with its index.
    pub fn armed(
        &self,
        function: FunctionId,
        label: &str,
    ) -> impl Iterator<Item = (usize, &CompiledRule)> {
        let candidates = self.candidates[function.api() as usize][function.index()];
        let slots = self.slots.iter().enumerate();
        slots.filter_map(move |(index, slot)| {
            let armed = slot.as_ref().filter(|_| candidates >> index & 1 != 0)?;
            let has_label = armed.label.as_ref().is_none_or(|glob| glob.matches(label));
            has_label.then_some((index, armed))
        })
    }
}

/// A set of rules that can be replaced while other threads read it with no lock.
pub(crate) struct CurrentRules {
    current: AtomicPtr<RuleSet>,
    /// Every set that was ever current, since a call may still be reading any of them.
    all: Mutex<Vec<Arc<RuleSet>>>,
}

impl CurrentRules {
    pub fn new(slots: Vec<Option<CompiledRule>>) -> Self {
        let set = Arc::new(RuleSet::new(slots));
        Self {
            current: AtomicPtr::new(Arc::as_ptr(&set).cast_mut()),
            all: Mutex::new(vec![set]),
        }
    }

    #[inline]
    pub fn get(&self) -> &RuleSet {
        // SAFETY: it points at one of `all`, which are never changed and live as long as `self`.
        unsafe { &*self.current.load(Acquire) }
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Vec<Option<CompiledRule>>) -> T) -> T {
        let mut all = self.all.lock();
        let mut slots = self.get().slots.clone();
        let result = change(&mut slots);
        let set = Arc::new(RuleSet::new(slots));
        self.current.store(Arc::as_ptr(&set).cast_mut(), Release);
        all.push(set);
        result
    }
}
