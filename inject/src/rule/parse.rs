//! Reads rules from text.

use std::str::FromStr;

use faultsweep_ledger::parse_size;

use super::{Rule, RuleError, Target, Timing};
use crate::Api;

/// The most rules that one run can have.
pub const MAX_RULES: usize = 64;
const MAX_BYTES: usize = 64 << 10;

/// Parses rules joined by `;`.
///
/// # Errors
///
/// When one is malformed, names an unknown function, or asks for what its function cannot do.
pub fn parse_rules(text: &str) -> Result<Vec<Rule>, RuleError> {
    if text.len() > MAX_BYTES {
        return Err(RuleError(format!(
            "the text of the rules has more than {MAX_BYTES} bytes, which is the limit"
        )));
    }
    let rules: Vec<_> = split(text, ';')
        .filter(|rule| !rule.trim().is_empty())
        .collect();
    if rules.len() > MAX_RULES {
        return Err(RuleError(format!(
            "{} rules given; the limit is {MAX_RULES}",
            rules.len()
        )));
    }
    let named = |rule: &str, error| RuleError(format!("in the rule `{}`: {error}", rule.trim()));
    rules
        .into_iter()
        .map(|rule| parse_rule(rule).map_err(|error| named(rule, error)))
        .collect()
}

fn parse_rule(text: &str) -> Result<Rule, RuleError> {
    let [target, rest] = split_once(text, '=')
        .ok_or_else(|| RuleError("there is no `=`; write it as TARGET=FAULT[,OPTION...], as in vkAllocateMemory=out_of_memory,nth=2".to_owned()))?;
    let mut parts = split(rest, ',');
    let fault = parts.next().unwrap_or_default().trim().parse()?;
    let mut rule = Rule::new(parse_target(target)?, fault);
    parts.try_for_each(|option| apply(&mut rule, option))?;
    rule.check()?;
    Ok(rule)
}

fn parse_target(text: &str) -> Result<Target, RuleError> {
    let text = text.trim_start();
    let glob = |text| {
        match unescape(text) {
        glob if glob.is_empty() => Err(RuleError("the target has no name; before the `=`, write a function, point:NAME, charge:LABEL, memory:API or @SITE".to_owned())),
        glob => Ok(glob),
    }
    };
    if let Some(name) = text.strip_prefix("point:") {
        glob(name).map(Target::Point)
    } else if let Some(label) = text.strip_prefix("charge:") {
        glob(label).map(Target::Charge)
    } else if let Some(api) = text.strip_prefix("memory:") {
        api.trim()
            .parse()
            .map(Target::Memory)
            .map_err(|_| RuleError(Api::unknown(api.trim())))
    } else if let Some(site) = text.strip_prefix('@') {
        site.trim().parse().map(Target::Site).map_err(RuleError)
    } else {
        glob(text).map(Target::Function)
    }
}

fn apply(rule: &mut Rule, option: &str) -> Result<(), RuleError> {
    let [key, value] = split_once(option, '=').unwrap_or([option, ""]);
    let (key, value) = (key.trim(), unescape(value));
    let wants = |what: &str| RuleError(format!("`{key}` takes {what}, not `{value}`"));
    let count = || number(&value, |&n| n >= 1).ok_or_else(|| wants("a whole number from 1 up"));
    let whole = || wants("a whole number");
    let repeated = match (key, value.is_empty()) {
        ("nth", _) => rule.nth.replace(count()?).is_some(),
        ("from", _) => rule.from.replace(count()?).is_some(),
        ("times", _) => rule.times.replace(count()?).is_some(),
        ("seed", _) => rule
            .seed
            .replace(value.parse().map_err(|_| whole())?)
            .is_some(),
        ("device", _) => rule
            .device
            .replace(value.parse().map_err(|_| whole())?)
            .is_some(),
        ("site", _) => rule
            .site
            .replace(value.parse().map_err(RuleError)?)
            .is_some(),
        ("in", true) => return Err(wants("a glob for a symbol, such as `ggml_*`")),
        ("in", false) => rule.within.replace(value.clone()).is_some(),
        ("min", _) => {
            let size = parse_size(&value).map_err(|error| RuleError(format!("`min`: {error}")))?;
            rule.min.replace(size).is_some()
        }
        ("p", _) => {
            let chance = number(&value, |&p: &f64| p > 0.0 && p <= 1.0);
            let chance =
                chance.ok_or_else(|| wants("a chance above 0 and at most 1, such as 0.25"))?;
            rule.probability.replace(chance).is_some()
        }
        ("persistent", true) => std::mem::replace(&mut rule.persistent, true),
        ("after" | "deferred", true) => {
            let timing = if key == "after" {
                Timing::After
            } else {
                Timing::Deferred
            };
            std::mem::replace(&mut rule.fault.timing, timing) != Timing::Before
        }
        _ => {
            return Err(RuleError(format!(
                "unknown option `{}`\nThe options are nth=N, from=N, times=N, p=CHANCE, seed=N, \
                 min=BYTES, in=SYMBOL_GLOB, device=N, site=SITE, deferred, after and persistent",
                option.trim()
            )));
        }
    };
    if repeated {
        return Err(RuleError(format!(
            "`{key}` repeats or contradicts an earlier option"
        )));
    }
    Ok(())
}

fn number<T: FromStr>(text: &str, valid: impl Fn(&T) -> bool) -> Option<T> {
    text.parse().ok().filter(valid)
}

/// Splits at each `separator` that no backslash escapes.
fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut escaped = false;
    text.split(move |c| {
        let splits = c == separator && !escaped;
        escaped = c == '\\' && !escaped;
        splits
    })
}

fn split_once(text: &str, separator: char) -> Option<[&str; 2]> {
    let head = split(text, separator).next()?;
    Some([head, text.get(head.len() + 1..)?])
}

/// Removes backslashes, and white space at either end that none protects.
fn unescape(text: &str) -> String {
    let (mut plain, mut kept) = (String::new(), 0);
    let mut chars = text.trim_start().chars();
    while let Some(c) = chars.next() {
        plain.push(if c == '\\' {
            chars.next().unwrap_or(c)
        } else {
            c
        });
        if !c.is_whitespace() {
            kept = plain.len();
        }
    }
    plain.truncate(kept);
    plain
}
