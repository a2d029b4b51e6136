//! Writes entries for the findings of a report.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Entry, FORMAT, Known};
use crate::model::{Report, Site};

/// For each site, the symbol that the fewest other sites of its function share, innermost first.
fn distinctive_symbols(sites: &[Site]) -> HashMap<&str, Option<&str>> {
    let mut sharers = HashMap::<_, usize>::new();
    for site in sites {
        site.symbols()
            .collect::<HashSet<_>>()
            .into_iter()
            .for_each(|symbol| *sharers.entry((&site.function, symbol)).or_default() += 1);
    }
    let rarest =
        |site| Site::symbols(site).min_by_key(|symbol| sharers[&(&site.function, *symbol)]);
    sites
        .iter()
        .map(|site| (site.id.as_str(), rarest(site)))
        .collect()
}

impl Known {
    /// The first lines of a known file.
    pub fn header() -> String {
        format!(
            "# Findings that are accepted for now. Give this file to `faultsweep --known`.\nformat = {FORMAT}\n"
        )
    }

    /// The text of entries for the findings of `report` that these entries do not accept, and
    /// how many entries that is.
    pub fn missing_entries(&self, report: &Report, reason: &str) -> (String, usize) {
        let mut report = report.clone();
        self.apply(&mut report);
        let symbols = distinctive_symbols(&report.sites);
        let mut counts = BTreeMap::<_, usize>::new();
        for (trial, site) in report.findings().filter(|(trial, _)| trial.known.is_none()) {
            let entry = Entry {
                api: None,
                function: site.function.clone(),
                label: site.label.clone(),
                symbol: symbols[site.id.as_str()].map(str::to_owned),
                device: None,
                fault: Some(trial.fault.clone()),
                mode: Some(trial.mode),
                verdict: trial.verdict,
                count: None,
                reason: reason.to_owned(),
                names: Vec::new(),
            };
            *counts.entry(entry).or_default() += 1;
        }
        let text = counts.iter().map(|(entry, &count)| {
            let keys = toml::to_string(&Entry {
                count: Some(count),
                ..entry.clone()
            });
            format!(
                "\n[[known]]\n{}",
                keys.expect("an entry is a table of plain values")
            )
        });
        (text.collect(), counts.len())
    }
}
