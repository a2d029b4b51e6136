//! One cause or trial as Markdown, for a bug report.

use std::ffi::OsString;

use faultsweep_inject::parse_rules;

use super::trail::{self, Caller};
use super::{Group, portable_rule};
use crate::model::text::{one_line, plural, printable, shell_line, shell_word};
use crate::model::{Frame, Report, Simulation, Site, Trial, Verdict};

/// A server needs a port that its probe can name.
const PORT: &str = "8080";

/// `text` as one line of prose in which nothing is markup.
fn escape(text: &str) -> String {
    let (mut escaped, mut last) = (String::new(), ' ');
    for c in one_line(text, 500).chars() {
        // An underscore inside a word is no emphasis, and names read better without the backslash.
        if "\\`*[]<>&~|#!$@".contains(c) || (c == '_' && !last.is_alphanumeric()) {
            escaped.push('\\');
        }
        escaped.push(c);
        last = c;
    }
    escaped
}

/// A section that shows `text` as it is, or nothing if there is none.
fn section(heading: &str, language: &str, text: &str) -> String {
    let text = printable(text);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    match text.trim_end() {
        "" => String::new(),
        text => format!("\n## {heading}\n\n{fence}{language}\n{text}\n{fence}\n"),
    }
}

fn stack(heading: &str, frames: &[Frame]) -> String {
    let lines = frames
        .iter()
        .enumerate()
        .map(|(depth, frame)| format!("#{depth:<2} {}\n", frame.describe()));
    section(heading, "text", &String::from_iter(lines))
}

/// A report of 0.1.0 does not say which calls came before the fault, so only the site's own are counted.
fn rule_for_any_build(report: &Report, trial: &Trial, site: &Site) -> String {
    let estimate = || {
        let rule = parse_rules(&trial.rule)
            .ok()?
            .pop()
            .filter(|_| trial.faults.is_empty())?;
        Some(portable_rule(rule, site, &[(site.clone(), trial.hit)], &report.sites).to_string())
    };
    trial
        .portable_rule
        .clone()
        .or_else(estimate)
        .unwrap_or_else(|| trial.rule.clone())
}

fn commands(report: &Report, trial: &Trial, site: &Site) -> String {
    let options = &report.options;
    let with_port = |text: &str| text.replace("{port}", PORT);
    let mut command = report.plan.command();
    if command.is_empty() {
        command = report.command.iter().map(OsString::from).collect();
    }
    let command = command
        .into_iter()
        .map(|word| word.to_str().map(with_port).map_or(word, OsString::from));
    let mut flags = if options.apis.is_empty() {
        String::new()
    } else {
        format!(" --api {}", shell_word(options.apis.join(",")))
    };
    flags.extend(
        options
            .simulate
            .map(|device| format!(" --simulate {device}")),
    );
    flags.extend(options.min_size.map(|bytes| format!(" --min-size {bytes}")));
    flags.extend(options.limit.map(|bytes| format!(" --limit {bytes}")));
    flags.extend(options.include_imports.then_some(" --include-imports"));
    let input = options
        .stdin
        .as_ref()
        .map_or_else(String::new, |path| format!(" < {}", shell_word(path)));
    let rule = shell_word(rule_for_any_build(report, trial, site));
    let mut lines = Vec::from_iter(options.reset.as_deref().map(with_port));
    lines.push(format!(
        "faultsweep run{flags} --fault {rule} -- {}{input}",
        shell_line(command)
    ));
    if let Some(probe) = &options.probe {
        lines.extend([
            "# Once the server is ready, in another shell:".to_owned(),
            with_port(probe),
        ]);
    }
    lines.join("\n")
}

fn versions(report: &Report) -> String {
    let own = format!(
        "faultsweep {}\n",
        report.version.as_deref().unwrap_or("0.1.0")
    );
    let modules = report.plan.modules().map(|(path, hash)| {
        let file = path.canonicalize().unwrap_or(path);
        format!(
            "{}  (BLAKE3 {hash})\n",
            shell_word(file.file_name().unwrap_or_default())
        )
    });
    own + &String::from_iter(modules)
}

impl Report {
    /// `trial` as a bug report. With its `cause`, the report is about that, and the trial is the example.
    pub fn markdown(&self, (trial, site): (&Trial, &Site), cause: Option<&Group>) -> String {
        let title = cause.map_or_else(
            || format!("{}, {}", site.target(), trial.what()),
            |group| group.cause().title.clone(),
        );
        let mut text = format!("# {}: {}\n\n", trial.verdict, escape(&title));
        text += &format!(
            "faultsweep made {} fail ({}). ",
            escape(&site.target()),
            escape(&trial.what())
        );
        text += &format!(
            "The outcome, in trial {}, was: {}\n",
            escape(&trial.id),
            escape(&trial.detail)
        );
        text.extend(
            self.simulated
                .as_ref()
                .map(|_| format!("\n{}\n", Simulation::NOTICE)),
        );
        if let Some(line) = trail::line(trial, Caller::of(self)) {
            text += &format!("\nWhat each layer returned: {}\n", escape(&line));
        }
        if let Some(group) = cause {
            let cause = group.cause();
            text += &format!(
                "\nThis is cause {}, which has {}.\n",
                escape(&cause.id),
                plural(cause.trials.len(), "trial")
            );
            text += &format!("\n- Where: {}\n", escape(&cause.location.describe()));
            // The advice is our own text, in which backticks mark code, around a function's name.
            text += &format!(
                "- Next step: {}\n",
                escape(&group.next_step()).replace("\\`", "`")
            );
        }
        text += &section(
            "To reproduce it, on this build or another",
            "sh",
            &commands(self, trial, site),
        );
        text += &section(
            "What it printed that a run with no fault does not",
            "text",
            &trial.output.text,
        );
        if let [first, _] = &trial.faults[..]
            && let Some(site) = self.sites.iter().find(|site| site.id == first.site)
        {
            text += &stack(
                &format!("Where the first fault fired: {}", escape(&site.target())),
                &site.frames,
            );
        }
        text += &stack(
            &format!("Where the fault fired: {}", escape(&site.target())),
            &site.frames,
        );
        text += &stack("Where the exception was thrown", &trial.throw_frames);
        text += &stack(
            if trial.verdict == Verdict::Hung {
                "Where it hung"
            } else {
                "Where it crashed"
            },
            &trial.crash_frames,
        );
        if let Some(leak) = trial.largest_leak() {
            text += &stack(
                &format!(
                    "Where the leak of {} was allocated",
                    plural(leak.bytes, "byte")
                ),
                &leak.frames,
            );
        }
        text + &section("Versions", "text", &versions(self))
    }
}
