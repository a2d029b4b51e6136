//! `explain`: one cause or trial of a stored sweep, as Markdown for a bug report.

use faultsweep_sweep::report::Folder;
use faultsweep_sweep::text::shell_word;
use faultsweep_sweep::{Error, Result};

use super::PASSED;
use super::args::ExplainArgs;
use super::terminal::print;

pub fn main(args: &ExplainArgs) -> Result<u8> {
    let report = Folder::read(args.out.stored())?;
    let groups = report.all_groups();
    let is_meant = |id: &str| !args.id.is_empty() && id.starts_with(&args.id);
    let causes = groups
        .iter()
        .filter(|group| is_meant(&group.cause().id))
        .map(|group| (group.example(), Some(group)));
    let trials = report
        .trials_with_sites()
        .filter(|(trial, _)| is_meant(&trial.id))
        .map(|(trial, site)| {
            (
                (trial, site),
                groups
                    .iter()
                    .find(|group| group.cause().trials.contains(&trial.id)),
            )
        });
    let id = shell_word(&args.id);
    match Vec::from_iter(causes.chain(trials))[..] {
        [(trial, cause)] => print(report.markdown(trial, cause).trim_end()),
        [] => {
            return Err(Error::Usage(format!(
                "the report has no cause or trial {id}; copy a `more` line from its summary"
            )));
        }
        ref several => {
            return Err(Error::Usage(format!(
                "{} ids start with {id}; give more digits",
                several.len()
            )));
        }
    }
    Ok(PASSED)
}
