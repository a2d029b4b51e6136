//! Refuses rules that no real driver could obey, and says what would work.

use super::{FaultSpec, Rule, RuleError, Target, Timing};
use crate::{Api, FunctionId};

impl Target {
    /// The functions that the target covers.
    ///
    /// # Errors
    ///
    /// When there is none. The message lists the functions that exist.
    pub fn functions(&self) -> Result<Vec<FunctionId>, RuleError> {
        let covered: Vec<_> = FunctionId::all().filter(|&id| self.covers(id)).collect();
        if !covered.is_empty() {
            return Ok(covered);
        }
        let wanted = self.to_string();
        let native = || FunctionId::all().filter(|id| id.api() != Api::Linked);
        let mut message = format!(
            "unknown function `{wanted}`{}\nA target is point:NAME, charge:LABEL, memory:API, @SITE, \
             or one of these functions:",
            closest(&wanted, native().flat_map(|id| id.get().names()))
        );
        for api in Api::all().into_iter().filter(|&api| api != Api::Linked) {
            let names: Vec<_> = api
                .functions()
                .iter()
                .map(|function| function.name)
                .collect();
            message += &format!("\n  {api}: {}", names.join(", "));
        }
        Err(RuleError(message))
    }
}

impl Rule {
    /// Checks that some function of the target can have the fault.
    ///
    /// # Errors
    ///
    /// When none can. The message lists what is possible.
    pub fn check(&self) -> Result<(), RuleError> {
        if self.nth.is_some() && self.from.is_some() {
            return Err(RuleError("`nth` and `from` exclude each other: `nth=N` fails only call N, and `from=N` fails call N and those after it".to_owned()));
        }
        let functions = self.target.functions()?;
        let can = |fault: FaultSpec, id: &FunctionId| fault.action(id.get()).is_some();
        if functions.iter().any(|id| can(self.fault, id)) {
            return Ok(());
        }
        let (target, FaultSpec { effect, timing }) = (&self.target, self.fault);
        let mut message = if timing == Timing::Before {
            format!("`{target}` cannot give `{effect}`")
        } else {
            format!("`{target}` cannot give `{effect}` with the option `{timing}`")
        };
        if let [only] = functions[..] {
            message += &format!(
                "\nIts faults are: {}",
                FaultSpec::legal_for(only.get()).join(", ")
            );
        }
        let api = functions[0].api();
        let others = FunctionId::in_api(api).filter(|id| can(self.fault, id));
        let others: Vec<_> = others.map(|id| id.get().name).collect();
        if !others.is_empty() {
            message += &format!("\nIn {api}, these can: {}", others.join(", "));
        }
        Err(RuleError(message))
    }
}

/// A suggestion to append to a message, if one of `names` is near `word`.
pub(super) fn closest<'a>(word: &str, names: impl Iterator<Item = &'a str>) -> String {
    const LONGEST_NAME: usize = 100;
    if word.len() > LONGEST_NAME {
        return String::new();
    }
    let distance = |name: &str| strsim::osa_distance(&word.to_lowercase(), &name.to_lowercase());
    match names.map(|name| (distance(name), name)).min() {
        Some((distance, name)) if distance <= word.len().div_ceil(3) => {
            format!("; did you mean `{name}`?")
        }
        _ => String::new(),
    }
}
