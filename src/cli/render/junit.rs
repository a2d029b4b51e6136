//! `junit.xml`: a suite for each function, and a case for each trial. It is written case by case,
//! so that a large sweep's is never in memory.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use faultsweep_sweep::report::{Group, Site};
use faultsweep_sweep::text::{one_line, printable};
use faultsweep_sweep::{Report, Simulation, Trial, Verdict};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

const MOST_IN_A_LINE: usize = 500;
const OWN_SUITE: &str = "sweep";

/// How a case did not pass. Each is the name of its element.
const FAILURE: &str = "failure";
const ERROR: &str = "error";
const SKIPPED: &str = "skipped";

enum Case<'a> {
    Trial(&'a Trial, &'a Site),
    /// Something that no trial shows, with its element and its message. It is never a pass.
    AboutTheSweep(String, &'static str, &'static str),
}

impl Case<'_> {
    /// `None` for a pass.
    fn element(&self) -> Option<&'static str> {
        match self {
            Self::Trial(trial, _) if trial.is_new_finding() => Some(FAILURE),
            Self::Trial(trial, _) => (trial.verdict.is_finding()
                || trial.verdict == Verdict::Unchecked)
                .then_some(SKIPPED),
            Self::AboutTheSweep(_, element, _) => Some(element),
        }
    }

    fn milliseconds(&self) -> u64 {
        if let Self::Trial(trial, _) = self {
            trial.duration_ms
        } else {
            0
        }
    }
}

fn seconds(milliseconds: u64) -> String {
    format!("{}.{:03}", milliseconds / 1000, milliseconds % 1000)
}

fn count<'a>(cases: impl IntoIterator<Item = &'a Case<'a>>, element: &str) -> String {
    cases
        .into_iter()
        .filter(|case| case.element() == Some(element))
        .count()
        .to_string()
}

/// `groups` are those of all findings, known or not.
pub fn write(report: &Report, groups: &[Group], file: impl Write) -> io::Result<()> {
    let cause_texts: Vec<_> = groups.iter().map(cause_lines).collect();
    let members = groups
        .iter()
        .zip(&cause_texts)
        .flat_map(|(group, case_text)| {
            group
                .members()
                .iter()
                .map(move |(trial, _)| (&trial.id, case_text))
        });
    let (causes, places) = (HashMap::<_, _>::from_iter(members), places(&report.sites));
    let mut of_functions = BTreeMap::<_, Vec<_>>::new();
    for (trial, site) in report.trials_with_sites() {
        of_functions
            .entry(line(&site.target()))
            .or_default()
            .push(Case::Trial(trial, site));
    }
    let own = Some((OWN_SUITE.to_owned(), about_the_sweep(report)))
        .filter(|(_, cases)| !cases.is_empty());
    let suites: Vec<_> = own.into_iter().chain(of_functions).collect();

    let write_case = |xml: &mut Writer<_>, suite: &str, case: &Case| {
        let name = match case {
            Case::Trial(trial, site) => {
                line(&format!("{}{}", trial.what(), places[site.id.as_str()]))
            }
            Case::AboutTheSweep(name, ..) => line(name),
        };
        let time = seconds(case.milliseconds());
        let start = xml.create_element("testcase").with_attributes([
            ("name", &*name),
            ("classname", suite),
            ("time", &time),
        ]);
        let Some(element) = case.element() else {
            return start.write_empty().map(drop);
        };
        let write_outcome = |xml: &mut Writer<_>| match case {
            Case::Trial(trial, site) => {
                let attributes = [
                    ("message", &*line(&message(trial))),
                    ("type", &*trial.verdict.to_string()),
                ];
                let case_text = lines(&case_text(trial, site, causes.get(&trial.id).copied()));
                xml.create_element(element)
                    .with_attributes(attributes)
                    .write_text_content(BytesText::new(&case_text))
                    .map(drop)
            }
            Case::AboutTheSweep(.., message) => xml
                .create_element(element)
                .with_attribute(("message", *message))
                .write_empty()
                .map(drop),
        };
        start.write_inner_content(write_outcome).map(drop)
    };
    let write_suite = |xml: &mut Writer<_>, (name, cases): &(String, Vec<Case>)| {
        let time = seconds(
            cases
                .iter()
                .map(Case::milliseconds)
                .fold(0, u64::saturating_add),
        );
        xml.create_element("testsuite")
            .with_attributes([
                ("name", &**name),
                ("tests", &cases.len().to_string()),
                ("time", &time),
            ])
            .with_attributes([
                ("skipped", &*count(cases, SKIPPED)),
                ("errors", &count(cases, ERROR)),
                ("failures", &count(cases, FAILURE)),
            ])
            .write_inner_content(|xml| {
                cases
                    .iter()
                    .try_for_each(|case| write_case(xml, name, case))
            })
            .map(drop)
    };
    let all = || suites.iter().flat_map(|(_, cases)| cases);
    let mut xml = Writer::new_with_indent(file, b' ', 4);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    // Jenkins's schema allows a count of skipped cases on a suite, but not on the root.
    xml.create_element("testsuites")
        .with_attributes([
            ("name", "faultsweep"),
            ("tests", &all().count().to_string()),
        ])
        .with_attributes([
            ("failures", &*count(all(), FAILURE)),
            ("errors", &count(all(), ERROR)),
        ])
        .write_inner_content(|xml| suites.iter().try_for_each(|suite| write_suite(xml, suite)))?;
    xml.into_inner().write_all(b"\n")
}

fn line(text: &str) -> String {
    lines(&one_line(text, MOST_IN_A_LINE))
}

/// XML forbids most control characters, and in an attribute it reads a tab as one space.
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

fn message(trial: &Trial) -> String {
    let (verdict, flaky) = (trial.verdict, if trial.flaky { " (flaky)" } else { "" });
    match &trial.known {
        _ if verdict == Verdict::Unchecked => format!("{verdict}{flaky}: no result was compared"),
        Some(reason) => format!("known {verdict}{flaky}: {reason}"),
        None => format!("{verdict}{flaky}: {}", trial.detail),
    }
}

fn case_text(trial: &Trial, site: &Site, cause: Option<&String>) -> String {
    let mut case_text = trial.explain(site);
    case_text.extend(cause.cloned());
    case_text.push(format!("replay: {}", trial.replay));
    case_text.push(format!("log: {}", trial.log));
    let output = [
        ("result", &trial.output.result),
        ("new text", &trial.output.text),
    ];
    let output = output.iter().filter(|(_, text)| !text.trim().is_empty());
    case_text.extend(output.map(|(title, text)| format!("\n--- {title} ---\n{}", text.trim_end())));
    case_text.join("\n")
}

fn about_the_sweep(report: &Report) -> Vec<Case<'_>> {
    let whole = match (report.complete, report.trials.is_empty()) {
        (false, _) => Some((
            "runs to its end",
            ERROR,
            "the sweep did not run to its end; finish it with --resume",
        )),
        (true, true) => Some(("has trials", SKIPPED, "no trial ran")),
        (true, false) => None,
    };
    let whole = whole
        .map(|(name, element, message)| Case::AboutTheSweep(name.to_owned(), element, message));
    let stale = |entry| {
        Case::AboutTheSweep(
            format!("known entry {entry}"),
            SKIPPED,
            "stale: no finding matches it",
        )
    };
    let simulated = report.simulated.as_ref();
    let simulated = simulated.map(|_| {
        Case::AboutTheSweep(
            "runs on a real device".to_owned(),
            SKIPPED,
            Simulation::NOTICE,
        )
    });
    whole
        .into_iter()
        .chain(simulated)
        .chain(report.stale_known.iter().map(stale))
        .collect()
}
