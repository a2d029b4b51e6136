//! Joins the reports of shards into the report of one sweep.

use std::collections::HashSet;
use std::path::Path;

use crate::model::text::shell_word;
use crate::model::{Error, Report, Result, Shard};

/// Joins `shards`, each with the folder that it came from.
///
/// # Errors
///
/// Unless they are all the shards of one plan, each once and each complete.
pub fn merge(shards: Vec<(&Path, Report)>) -> Result<Report> {
    let refuse = |path: &Path, why: String| {
        Err(Error::Usage(format!(
            "cannot merge {}: {why}",
            shell_word(path)
        )))
    };
    let Some((first_path, first)) = shards.first() else {
        return Err(Error::Usage("no shard to merge".to_owned()));
    };
    let count = first.shard.map_or(1, |shard| shard.count).min(Shard::MAX);
    let mut present = HashSet::new();
    for (path, report) in &shards {
        let (index, own_count) = report
            .shard
            .map_or((0, 1), |shard| (shard.index, shard.count));
        if let Some(difference) = report.plan_difference(first) {
            return refuse(
                path,
                format!(
                    "it ran another plan than {}: {difference}\nRun every shard with the same \
                     command, options and build.",
                    shell_word(first_path)
                ),
            );
        } else if own_count != count {
            return refuse(
                path,
                format!(
                    "it is one of {own_count} shards, but {} is one of {count}",
                    shell_word(first_path)
                ),
            );
        } else if !present.insert(index) {
            return refuse(path, format!("shard {index}/{count} is given twice"));
        } else if !report.complete {
            return refuse(
                path,
                format!("shard {index}/{count} did not run to its end; finish it with --resume"),
            );
        }
    }
    let missing: Vec<_> = (0..count)
        .filter(|index| !present.contains(index))
        .map(|index| format!("{index}/{count}"))
        .collect();
    if !missing.is_empty() {
        return Err(Error::Usage(format!(
            "cannot merge: shards are missing: {}\nName the output folder of every shard.",
            missing.join(", ")
        )));
    }

    let mut merged = Report {
        shard: None,
        void_trials: 0,
        sites: Vec::new(),
        trials: Vec::new(),
        ..first.clone()
    };
    shards
        .into_iter()
        .for_each(|(_, report)| merged.absorb(report));
    merged.stale_known.clear();
    merged.count();
    Ok(merged)
}
