//! The known file: findings that a team has accepted, each with its reason.
//!
//! Entries name functions and symbols, never site ids, so they outlive a rebuild.

mod assign;
mod write;

use std::path::Path;

use faultsweep_inject::{Api, FaultSpec, Target, glob_matches};
use serde::{Deserialize, Serialize};

use super::{check_format, read_text};
use crate::model::text::shell_word;
use crate::model::{Error, Mode, Report, Result, Site, Trial, Verdict};

const FORMAT: u32 = 1;

/// A key that is left out matches anything.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    api: Option<String>,
    function: String,
    label: Option<String>,
    symbol: Option<String>,
    device: Option<u32>,
    fault: Option<String>,
    mode: Option<Mode>,
    verdict: Verdict,
    /// The most findings that it accepts, so that a new one beside them is seen.
    count: Option<usize>,
    reason: String,
    /// The functions that `function` stands for, as a report names them. It may be an alias.
    #[serde(skip)]
    names: Vec<&'static str>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "format")]
    _format: Option<u64>,
    #[serde(default)]
    known: Vec<toml::Spanned<Entry>>,
}

/// The entries of a known file, each with its line.
#[derive(Clone, Debug, Default)]
pub struct Known(Vec<(usize, Entry)>);

impl Entry {
    /// Checks the entry, and puts a report's names for those that it has.
    fn resolve(mut self) -> Result<Self, String> {
        if self.reason.trim().is_empty() {
            return Err("`reason` is empty; say why this finding is accepted".to_owned());
        }
        if !self.verdict.is_finding() {
            return Err(format!(
                "the verdict `{}` is not a finding, so it needs no entry; remove this one",
                self.verdict
            ));
        }
        if let Some(api) = self.api.as_ref().filter(|api| api.parse::<Api>().is_err()) {
            return Err(format!("unknown API `{api}`"));
        }
        if let Some(fault) = &mut self.fault {
            *fault = fault
                .parse::<FaultSpec>()
                .map_err(|error| error.to_string())?
                .to_string();
        }
        let linked = Api::Linked.functions().iter().map(|function| function.name);
        self.names = linked
            .filter(|name| glob_matches(&self.function, name))
            .collect();
        match Target::Function(self.function.clone()).functions() {
            Ok(native) => self.names.extend(native.iter().map(|id| id.get().name)),
            Err(error) if self.names.is_empty() => return Err(error.to_string()),
            Err(_) => {}
        }
        Ok(self)
    }

    /// Whether the entry is about such a trial, wherever its site and whatever its verdict.
    fn is_about(&self, trial: &Trial, site: &Site) -> bool {
        self.mode.is_none_or(|mode| mode == trial.mode)
            && self
                .fault
                .as_ref()
                .is_none_or(|fault| *fault == trial.fault)
            && self.api.as_ref().is_none_or(|api| *api == site.api)
            && self.names.contains(&site.function.as_str())
    }

    fn accepts(&self, trial: &Trial, site: &Site) -> bool {
        // A milder finding is still known, but a fault that no longer fires is another matter.
        let as_bad = self.verdict == trial.verdict
            || (self.verdict < trial.verdict && trial.verdict != Verdict::Unreached);
        let symbols = || {
            site.frames
                .iter()
                .filter_map(|frame| frame.symbol.as_deref())
        };
        as_bad
            && self.is_about(trial, site)
            && self
                .device
                .is_none_or(|device| site.devices.contains(&device))
            && self.label.as_ref().is_none_or(|glob| {
                site.label
                    .as_ref()
                    .is_some_and(|label| matches(glob, label))
            })
            && self
                .symbol
                .as_ref()
                .is_none_or(|glob| symbols().any(|symbol| matches(glob, symbol)))
    }
}

fn matches(glob: &str, text: &str) -> bool {
    glob == text || (glob.contains(['*', '?']) && glob_matches(glob, text))
}

impl Known {
    /// The size of the largest known file.
    pub const MAX_BYTES: u64 = 8 << 20;

    /// Reads a known file.
    ///
    /// # Errors
    ///
    /// When it cannot be read, or is wrong. The message names the line.
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&read_text(path, Self::MAX_BYTES)?)
            .map_err(|why| Error::Usage(format!("{}: {why}", shell_word(path))))
    }

    /// Reads the text of a known file.
    ///
    /// # Errors
    ///
    /// When it is wrong. The message names the line.
    pub fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            format: Option<u64>,
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let starts: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line_of = |at: usize| starts.partition_point(|&end| end < at) + 1;
        let wrong = |error: toml::de::Error| {
            format!(
                "line {}: {}",
                line_of(error.span().map_or(0, |span| span.start)),
                error.message()
            )
        };
        let Versioned { format } = toml::from_str(&text).map_err(wrong)?;
        check_format(format.unwrap_or(1), FORMAT)?;
        let entries = toml::from_str::<File>(&text)
            .map_err(wrong)?
            .known
            .into_iter()
            .map(|entry| {
                let (line, entry) = (line_of(entry.span().start), entry.into_inner());
                entry
                    .resolve()
                    .map(|entry| (line, entry))
                    .map_err(|why| format!("the entry at line {line}: {why}"))
            });
        entries.collect::<Result<_, _>>().map(Self)
    }

    /// Marks the findings of `report` that are known, and lists the entries that match none.
    pub fn apply(&self, report: &mut Report) {
        let findings: Vec<_> = report.findings().collect();
        let accepting = |&(trial, site): &(&Trial, &Site)| {
            let mut entries: Vec<_> = (0..self.0.len())
                .filter(|&at| self.0[at].1.accepts(trial, site))
                .collect();
            // Its own verdict first, so that the entry of a worse finding is left for that one.
            entries.sort_by_key(|&at| std::cmp::Reverse(self.0[at].1.verdict));
            entries
        };
        let capacity: Vec<_> = self
            .0
            .iter()
            .map(|(_, entry)| entry.count.unwrap_or(usize::MAX))
            .collect();
        let assigned = assign::assign(
            &findings.iter().map(accepting).collect::<Vec<_>>(),
            &capacity,
        );

        let options = &report.options;
        let narrowed = !(options.only.is_empty()
            && options.faults.is_empty()
            && options.modes.is_empty()
            && options.apis.is_empty());
        let tried = |entry: &Entry| {
            !narrowed
                || report
                    .trials_with_sites()
                    .any(|(trial, site)| entry.is_about(trial, site))
        };
        let used: std::collections::HashSet<_> = assigned.iter().flatten().collect();
        let unused = self
            .0
            .iter()
            .enumerate()
            .filter(|(at, _)| report.complete && report.shard.is_none() && !used.contains(at));
        let stale = unused
            .filter(|(_, (_, entry))| tried(entry))
            .map(|(_, (line, entry))| {
                let symbol = entry
                    .symbol
                    .as_ref()
                    .map_or_else(String::new, |symbol| format!(" in {symbol}"));
                format!(
                    "at line {line}: {} {}{symbol}",
                    entry.verdict, entry.function
                )
            });
        report.stale_known = stale.collect();

        let mut reasons = assigned
            .iter()
            .map(|entry| entry.map(|at| self.0[at].1.reason.clone()));
        for trial in &mut report.trials {
            trial.known = if trial.verdict.is_finding() {
                reasons.next().flatten()
            } else {
                None
            };
        }
    }
}
