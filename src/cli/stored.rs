//! The commands that work on stored sweeps: `known`, `merge` and `report`.

use std::path::Path;

use faultsweep_sweep::report::{Folder, Known, read_text};
use faultsweep_sweep::text::{plural, shell_word};
use faultsweep_sweep::{Context, Error, Report, Result};

use super::PASSED;
use super::args::{KnownArgs, MergeArgs, ReportArgs};
use super::output::{ReportWriter, set_aside_earlier_results};
use super::terminal::print;

pub fn known(args: &KnownArgs) -> Result<u8> {
    if args.reason.trim().is_empty() {
        return Err(Error::Usage(
            "--reason is empty; say why the findings are accepted".to_owned(),
        ));
    }
    let report = Folder::read(&args.out.path)?;
    if !report.complete {
        tracing::warn!("the sweep did not run to its end, so some findings will be missing");
    }
    let present = args.file.as_deref().filter(|path| path.exists());
    let known = present.map(Known::load).transpose()?.unwrap_or_default();
    let (entries, count) = known.missing_entries(&report, &args.reason);
    // What is there stays as it is, comments and all.
    let start = present
        .map(|path| read_text(path, Known::MAX_BYTES))
        .transpose()?
        .filter(|text| !text.trim().is_empty());
    let start = start.unwrap_or_else(Known::header);
    let line_end = if start.contains("\r\n") { "\r\n" } else { "\n" };
    let text = format!(
        "{}{line_end}{}",
        start.trim_end(),
        entries.replace('\n', line_end)
    );
    let Some(path) = &args.file else {
        print(text.trim_end());
        return Ok(PASSED);
    };
    if count > 0 || present.is_none() {
        Known::parse(&text).map_err(|why| {
            Error::Usage(format!(
                "entries cannot be added to {}: {why}",
                shell_word(path)
            ))
        })?;
        replace(path, &text).context(format_args!("write {}", shell_word(path)))?;
    }
    tracing::info!(
        "{} now accepts every finding: {} added",
        shell_word(path),
        plural(count, "entry")
    );
    Ok(PASSED)
}

/// A full disk must not cost the reasons that people have written.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let Ok(real) = path.canonicalize() else {
        return std::fs::write(path, text);
    };
    let draft = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
    std::fs::write(&draft, text)?;
    draft
        .as_file()
        .set_permissions(real.metadata()?.permissions())?;
    draft.persist(real).map(drop).map_err(|error| error.error)
}

pub fn merge(args: &MergeArgs) -> Result<u8> {
    let known = args.known.load()?;
    let shards = args
        .shards
        .iter()
        .map(|path| Ok((path.as_path(), Folder::read(path)?)))
        .collect::<Result<Vec<_>>>()?;
    let out = args.out.path.canonicalize().ok();
    if args
        .shards
        .iter()
        .any(|shard| shard.canonicalize().ok() == out)
    {
        return Err(Error::Usage(
            "--out is one of the shards; give the merged report a folder of its own".to_owned(),
        ));
    }
    let report = faultsweep_sweep::report::merge(shards)?;
    let folder = Folder::claim(&args.out.path)?;
    set_aside_earlier_results(&folder)?;
    args.shards
        .iter()
        .try_for_each(|shard| folder.copy_logs(shard))?;
    finish_in(&folder, known, report)
}

pub fn report(args: &ReportArgs) -> Result<u8> {
    let known = args.known.load()?;
    // Read before the claim too, which would make a folder whose name is misspelt.
    let path = args.folder.as_ref().unwrap_or(&args.out.path);
    Folder::read(path)?;
    let folder = Folder::claim(path)?;
    let report = Folder::read(folder.path())?;
    finish_in(&folder, known, report)
}

/// Ends as a sweep in `folder` would, with logs and replay lines that lead there.
fn finish_in(folder: &Folder, known: Option<Known>, mut report: Report) -> Result<u8> {
    report
        .trials
        .iter_mut()
        .for_each(|trial| folder.place(trial));
    ReportWriter { folder, known }.finish(report)
}
