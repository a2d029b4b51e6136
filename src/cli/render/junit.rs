//! `junit.xml`: a suite for each function, and a case for each trial.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use faultsweep_sweep::report::{Group, Site};
use faultsweep_sweep::text::{one_line, printable};
use faultsweep_sweep::{Report, Trial, Verdict};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

const MOST_IN_A_LINE: usize = 500;

pub fn xml(report: &Report) -> String {
    let places = places(&report.sites);
    let groups = report.all_groups();
    let stories: Vec<_> = groups.iter().map(cause_lines).collect();
    let members = groups.iter().zip(&stories).flat_map(|(group, story)| {
        group
            .members()
            .iter()
            .map(move |(trial, _)| (&trial.id, story))
    });
    let causes: HashMap<_, _> = members.collect();
    let mut suites = BTreeMap::new();
    for (trial, site) in report.trials_with_sites() {
        let target = line(&site.target());
        let name = format!("{}{}", trial.what(), places[site.id.as_str()]);
        let mut case = TestCase::new(
            line(&name),
            status(trial, site, causes.get(&trial.id).copied()),
        );
        let time = Duration::from_millis(trial.duration_ms);
        case.set_classname(&target).set_time(time);
        let suite = suites
            .entry(target)
            .or_insert_with_key(|name| TestSuite::new(name));
        suite.set_time(suite.time.unwrap_or_default().saturating_add(time));
        suite.add_test_case(case);
    }
    let mut junit = quick_junit::Report::new("faultsweep");
    junit.add_test_suites(about_the_sweep(report));
    junit.add_test_suites(suites.into_values());
    let xml = junit
        .to_string()
        .expect("writing text to memory cannot fail");
    // Jenkins's schema allows this count on a suite, but not on the root, which comes first.
    xml.replacen(&format!(r#" skipped="{}""#, junit.skipped), "", 1)
}

fn line(text: &str) -> String {
    lines(&one_line(text, MOST_IN_A_LINE))
}

/// quick-junit drops a tab, which would join two words, and keeps characters that XML forbids.
fn lines(text: &str) -> String {
    printable(text).replace('\t', "    ")
}

/// The end of each site's case names. CI systems follow a test by its name, so this tells sites
/// apart without their ids, which change with each build.
fn places(sites: &[Site]) -> HashMap<&str, String> {
    let mut seen = HashMap::<_, usize>::new();
    let mut place = |site: &Site| {
        let callers = site.callers(3);
        let twins = seen.entry((site.target(), callers.clone())).or_default();
        *twins += 1;
        let within = if callers.is_empty() { "" } else { " in " };
        match *twins {
            1 => format!("{within}{callers}"),
            nth => format!("{within}{callers} (site {nth})"),
        }
    };
    sites
        .iter()
        .map(|site| (site.id.as_str(), place(site)))
        .collect()
}

/// What a case says of its cause, besides what its own trial shows.
fn cause_lines(group: &Group) -> String {
    let rows = group
        .rows()
        .into_iter()
        .filter(|(label, _)| ["leak", "next", "more"].contains(label));
    let rows = rows.map(|(label, text)| {
        format!(
            "\n{}: {text}",
            if label == "leak" {
                "its largest leak"
            } else {
                label
            }
        )
    });
    format!("cause: {}{}", group.title(), String::from_iter(rows))
}

fn status(trial: &Trial, site: &Site, cause: Option<&String>) -> TestCaseStatus {
    let (verdict, flaky) = (trial.verdict, if trial.flaky { " (flaky)" } else { "" });
    let (mut status, message) = match &trial.known {
        _ if verdict == Verdict::Unchecked => (
            TestCaseStatus::skipped(),
            format!("{verdict}{flaky}: no result was compared"),
        ),
        _ if !verdict.is_finding() => return TestCaseStatus::success(),
        Some(reason) => (
            TestCaseStatus::skipped(),
            format!("known {verdict}{flaky}: {reason}"),
        ),
        None => (
            TestCaseStatus::non_success(NonSuccessKind::Failure),
            format!("{verdict}{flaky}: {}", trial.detail),
        ),
    };
    let mut story = trial.explain(site);
    story.extend(cause.cloned());
    story.push(format!("replay: {}", trial.replay));
    story.push(format!("log: {}", trial.log));
    let output = [
        ("result", &trial.output.result),
        ("new text", &trial.output.text),
    ];
    let output = output.iter().filter(|(_, text)| !text.trim().is_empty());
    story.extend(output.map(|(title, text)| format!("\n--- {title} ---\n{}", text.trim_end())));
    status
        .set_type(verdict.to_string())
        .set_message(line(&message))
        .set_description(lines(&story.join("\n")));
    status
}

/// Cases for what no trial shows. None of them is a pass.
fn about_the_sweep(report: &Report) -> Option<TestSuite> {
    const NAME: &str = "sweep";
    let mut suite = TestSuite::new(NAME);
    let mut add = |name: &str, mut status: TestCaseStatus, message: &str| {
        status.set_message(message);
        let mut case = TestCase::new(line(name), status);
        case.set_classname(NAME);
        suite.add_test_case(case);
    };
    if !report.complete {
        let error = TestCaseStatus::non_success(NonSuccessKind::Error);
        add(
            "runs to its end",
            error,
            "the sweep did not run to its end; finish it with --resume",
        );
    } else if report.trials.is_empty() {
        add("has trials", TestCaseStatus::skipped(), "no trial ran");
    }
    for entry in &report.stale_known {
        let name = format!("known entry {entry}");
        add(
            &name,
            TestCaseStatus::skipped(),
            "stale: no finding matches it",
        );
    }
    (suite.tests > 0).then_some(suite)
}
