//! `diff`: the causes that a later sweep has fixed, added and kept.

use std::path::Path;

use faultsweep_sweep::report::{Diff, Folder};
use faultsweep_sweep::text::{one_line, shell_word};
use faultsweep_sweep::{Context, Error, Report, Result};

use super::args::DiffArgs;
use super::exit_code;
use super::terminal::{paint, print};

fn read(path: &Path) -> Result<Report> {
    let mut report = Folder::read(path)?;
    report.tally();
    Ok(report)
}

pub fn main(args: &DiffArgs) -> Result<u8> {
    let (old, new) = (read(&args.old)?, read(&args.new)?);
    let diff = Diff::between(&old, &new);
    for (path, _) in [(&args.old, &old), (&args.new, &new)]
        .iter()
        .filter(|(_, report)| !report.complete)
    {
        tracing::warn!(
            "the sweep in {} did not run to its end, so some of its causes may be missing",
            shell_word(path)
        );
    }
    if let Some(difference) = new
        .options
        .difference(&old.options)
        .or_else(|| (old.shard != new.shard).then(|| "--shard differs".to_owned()))
    {
        tracing::warn!("a cause may seem fixed or new only because {difference}");
    }
    if args.json {
        print(serde_json::to_string_pretty(&diff).context("encode the causes")?);
    } else {
        let lists = [
            ("new", &diff.new),
            ("fixed", &diff.fixed),
            ("unchanged", &diff.unchanged),
        ];
        for (name, causes) in lists {
            for cause in causes {
                print(format_args!(
                    "{name:<9}  {}  {}: {}",
                    cause.id,
                    paint(cause.verdict),
                    one_line(&cause.title, 300)
                ));
            }
        }
        print(
            lists
                .map(|(name, causes)| format!("{} {name}", causes.len()))
                .join(", "),
        );
    }
    // Half a sweep can show that a cause is new, but not that none is.
    if diff.new.is_empty() && !new.complete {
        return Err(Error::Untestable(format!(
            "no cause is new so far, but the sweep in {} is not complete; finish it with --resume",
            shell_word(&args.new)
        )));
    }
    Ok(exit_code(diff.new.is_empty()))
}
