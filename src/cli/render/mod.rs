//! A report in the forms that people and CI systems read. Each writer reads only the report.

mod annotations;
mod html;
mod job_summary;
mod junit;
mod status;

use std::path::Path;

use faultsweep_sweep::report::{Folder, Group};
use faultsweep_sweep::text::shell_word;
use faultsweep_sweep::{Report, Result, Squeeze};

use super::terminal::print;

/// Writes the files that go beside `report.json`. `report` must have just been tallied.
pub fn files(report: &Report, folder: &Folder) -> Result<()> {
    let all = Group::of_tallied(report);
    let new = Group::with_new_findings(&all);
    folder.write_with("report.html", |file| html::sweep(report, &new, file))?;
    folder.write_with("junit.xml", |file| junit::write(report, &all, file))
}

/// Writes the files that go beside `squeeze.json`.
pub fn squeeze_files(squeeze: &Squeeze, folder: &Folder) -> Result<()> {
    folder.write_with("report.html", |file| html::squeeze(squeeze, file))
}

/// Tells the CI system that we run in, if any, of the findings.
pub fn for_ci(report: &Report) {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    if variable("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        let workspace = variable("GITHUB_WORKSPACE");
        annotations::commands(report, workspace.as_deref().map(Path::new))
            .iter()
            .for_each(print);
    }
    // The exit code is the gate, and a summary that cannot be written must not change it.
    if let Some(path) = variable("GITHUB_STEP_SUMMARY")
        && let Err(error) = job_summary::append(report, Path::new(&path))
    {
        tracing::warn!(
            "cannot write the job summary to {}: {error}",
            shell_word(path)
        );
    }
}

/// `text` as the content of an HTML element. It stays on one line, so Markdown cannot resume in it.
fn escape_html(text: &str) -> String {
    const ENTITIES: [(char, &str); 4] = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('\n', "&#10;"),
    ];
    let text = faultsweep_sweep::text::printable(text);
    ENTITIES
        .iter()
        .fold(text, |text, (sign, entity)| text.replace(*sign, entity))
}
