//! Rewrites a trial's rule in terms of function names, so that it works on another build.

use faultsweep_inject::Rule;

use crate::model::Site;

/// `rule`, which names `site`, with a function on that site's stack in place of the site's id.
///
/// `earlier` has the calls that each site made up to the fault, the failed one included. `all` are
/// the sites of the plan.
pub(crate) fn portable_rule(
    mut rule: Rule,
    site: &Site,
    earlier: &[(Site, u64)],
    all: &[Site],
) -> Rule {
    let is_under = |site: &Site, name: Option<&str>| {
        name.is_none_or(|name| {
            site.frames
                .iter()
                .any(|frame| frame.symbol.as_deref() == Some(name))
        })
    };
    let calls_under = |name| {
        earlier
            .iter()
            .filter(|(site, _)| is_under(site, name))
            .map(|(_, calls)| calls)
            .sum::<u64>()
    };
    let sites_under = |name| {
        all.iter()
            .filter(|other| other.function == site.function && is_under(other, name))
            .count()
    };
    // The fewer other calls a function leads to, the less a rebuild can shift the count.
    let name = site
        .symbols()
        .min_by_key(|&name| (sites_under(Some(name)), calls_under(Some(name))));
    let count = Some(calls_under(name).max(1));
    (rule.site, rule.within) = (None, name.map(str::to_owned));
    (rule.nth, rule.from) = (rule.nth.and(count), rule.from.and(count));
    rule
}
