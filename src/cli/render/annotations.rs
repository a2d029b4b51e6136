//! GitHub's annotations: a workflow command for each cause of new findings.

use std::path::{Component, Path, PathBuf};

use faultsweep_sweep::Report;
use faultsweep_sweep::report::Group;
use faultsweep_sweep::text::{one_line, plural, printable};

/// GitHub shows this many errors of a step, and drops the rest in silence.
const MOST_ERRORS: usize = 10;
const MOST_IN_A_TITLE: usize = 200;

/// The lines to print. `workspace` is the checkout, to which a file's name must be relative.
pub fn commands(report: &Report, workspace: Option<&Path>) -> Vec<String> {
    let titled =
        |level, message: &str| command(level, &[("title", "faultsweep".to_owned())], message);
    let mut commands = Vec::new();
    if !report.complete {
        commands.push(titled("error", "the sweep did not run to its end"));
    }
    let groups = report.groups();
    let (shown, rest) = groups.split_at(groups.len().min(MOST_ERRORS - commands.len()));
    commands.extend(shown.iter().map(|group| finding(report, group, workspace)));
    if !rest.is_empty() {
        let more = plural(rest.len(), "more cause");
        commands.push(titled(
            "warning",
            &format!("{more} of new findings: see report.html"),
        ));
    }
    commands
}

fn finding(report: &Report, group: &Group, workspace: Option<&Path>) -> String {
    let (trial, _) = group.example();
    let mut properties = Vec::new();
    if let Some((file, line)) = group.location()
        // A Python file is named from the folder in which the sweep ran.
        && let folder = if file.ends_with(".py") { report.plan.directory() } else { PathBuf::new() }
        && let Some(file) = in_checkout(&folder.join(file), workspace)
    {
        properties.push(("file", file.to_string_lossy().into_owned()));
        properties.push(("line", line.to_string()));
    }
    let title = format!("{}: {}", trial.verdict, group.title());
    properties.push(("title", one_line(&title, MOST_IN_A_TITLE)));
    command("error", &properties, &group.lines().join("\n"))
}

/// The name that the repository has for `file`, if it can be one of its own.
fn in_checkout(file: &Path, workspace: Option<&Path>) -> Option<PathBuf> {
    // Debug information often goes by way of the build folder, which a merging job does not have.
    let mut direct = PathBuf::new();
    for part in file.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => direct.pop().then_some(())?,
            part => direct.push(part),
        }
    }
    if direct.is_relative() {
        return Some(direct);
    }
    direct.strip_prefix(workspace?).ok().map(Path::to_owned)
}

fn command(level: &str, properties: &[(&str, String)], message: &str) -> String {
    let data = |text: &str| printable(text).replace('%', "%25").replace('\n', "%0A");
    let property = |(key, value): &(&str, String)| {
        format!(
            "{key}={}",
            data(value).replace(':', "%3A").replace(',', "%2C")
        )
    };
    let properties: Vec<_> = properties.iter().map(property).collect();
    format!("::{level} {}::{}", properties.join(","), data(message))
}
