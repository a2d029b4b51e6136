//! GitHub's job summary. Whatever came from the program stands in one-line HTML blocks, within
//! which Markdown has no meaning.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use faultsweep_sweep::Report;
use faultsweep_sweep::report::Group;
use faultsweep_sweep::text::{one_line, plural, shell_line};

use super::escape_html;
use super::status::{ReportStatus, StatusKind};

/// GitHub shows nothing of a step's summary that is larger.
const MAX_BYTES: u64 = 1 << 20;
/// Enough for the line that says what was left out.
const LAST_LINE_BYTES: usize = 100;
const MOST_IN_A_LINE: usize = 500;
const MOST_NOTES: usize = 50;
const GROUPS_OPEN: usize = 5;

/// Adds to the file, which other commands of the step may have written to.
pub fn append(report: &Report, path: &Path) -> io::Result<()> {
    let mut file = File::options().append(true).create(true).open(path)?;
    let room = MAX_BYTES.saturating_sub(file.metadata()?.len());
    let text = markdown(report, room as usize)
        .ok_or_else(|| io::Error::other("it would pass GitHub's limit of 1 MiB"))?;
    file.write_all(text.as_bytes())
}

/// As many groups of findings as fit into `room` bytes, or nothing if not even the counts do.
fn markdown(report: &Report, room: usize) -> Option<String> {
    let mut text = overview(report);
    let room = room
        .checked_sub(LAST_LINE_BYTES)
        .filter(|&room| text.len() <= room)?;
    let groups = report.groups();
    for (at, group) in groups.iter().enumerate() {
        let block = finding(group, at < GROUPS_OPEN);
        if text.len() + block.len() > room {
            let more = plural(groups.len() - at, "more cause");
            return Some(text + &format!("{more} of new findings: see `report.html`.\n\n"));
        }
        text += &block;
    }
    Some(text)
}

fn overview(report: &Report) -> String {
    let ReportStatus { tone, headline } = ReportStatus::of_sweep(report);
    let sign = match tone {
        StatusKind::Failed => "❌",
        StatusKind::Incomplete => "⚠️",
        StatusKind::Neutral => "➖",
        StatusKind::Passed => "✅",
    };
    let mut text = format!(
        "\n\n## {sign} faultsweep: {headline}\n\n<pre>{}</pre>\n\n{}\n\n",
        line(&shell_line(&report.command)),
        report.counts(&|verdict| format!("**{verdict}**")),
    );
    let notes = report.notes();
    if !notes.is_empty() {
        let shown = notes.iter().take(MOST_NOTES).map(|note| line(note));
        let more =
            (notes.len() > MOST_NOTES).then(|| format!("and {} more", notes.len() - MOST_NOTES));
        let lines: Vec<_> = shown.chain(more).collect();
        text += &format!("<pre>{}</pre>\n\n", lines.join("&#10;"));
    }
    text
}

fn finding(group: &Group, open: bool) -> String {
    format!(
        "<details{}><summary><b>{}</b> <code>{}</code></summary><pre>{}</pre></details>\n\n",
        if open { " open" } else { "" },
        group.example().0.verdict,
        line(&group.title()),
        escape_html(&group.lines().join("\n")),
    )
}

fn line(text: &str) -> String {
    escape_html(&one_line(text, MOST_IN_A_LINE))
}
