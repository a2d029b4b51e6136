//! `report.html`: one file that holds its data as JSON, and the script that draws it.
//!
//! A sweep writes the page again and again, so all the layout is left to the browser. The script
//! makes text nodes only, which is what keeps a program's output from becoming markup.

use std::collections::HashSet;
use std::io::{self, Write};

use faultsweep_sweep::report::{Baseline, Group, Site};
use faultsweep_sweep::text::{plural, shell_line};
use faultsweep_sweep::{Band, Report, Simulation, Squeeze, Trial, Verdict};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::escape_html;
use super::status::ReportStatus;

const TEMPLATE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
const SWEEP_SCRIPT: &str = concat!(
    include_str!("page/common.js"),
    include_str!("page/commands.js"),
    include_str!("page/address.js"),
    include_str!("page/filters.js"),
    include_str!("page/causes.js"),
    include_str!("page/memory.js"),
    include_str!("page/trial.js"),
    include_str!("page/map.js"),
    include_str!("page/sweep.js"),
);
const SQUEEZE_SCRIPT: &str = concat!(
    include_str!("page/common.js"),
    include_str!("page/commands.js"),
    include_str!("page/squeeze.js"),
);

/// What the script is given. `page/data.d.ts` describes the same for its type checker.
#[derive(Serialize)]
struct Page<Body> {
    #[serde(flatten)]
    status: ReportStatus,
    command: String,
    /// Worst first, each with whether it is a finding.
    verdicts: Vec<(Verdict, bool)>,
    #[serde(flatten)]
    body: Body,
}

#[derive(Serialize)]
struct SweepBody<'a> {
    complete: bool,
    notes: Vec<String>,
    causes: Vec<CauseView<'a>>,
    baseline: &'a Baseline,
    sites: Vec<SiteView<'a>>,
    trials: &'a [Trial],
}

#[derive(Serialize)]
struct CauseView<'a> {
    id: &'a str,
    verdict: Verdict,
    title: &'a str,
    example: &'a str,
    trials: Vec<&'a str>,
    rows: Vec<(&'static str, String)>,
}

#[derive(Serialize)]
struct SiteView<'a> {
    #[serde(flatten)]
    site: &'a Site,
    target: String,
    callers: String,
    location: Option<(&'a str, u32)>,
    /// For each frame, whether it is a named function of the program's own.
    own: Vec<bool>,
}

#[derive(Serialize)]
struct SqueezeBody<'a> {
    complete: bool,
    adapts: bool,
    /// What the page must say of a simulated device.
    notice: Option<&'static str>,
    runs: usize,
    untried: usize,
    smallest_limit: Option<u64>,
    bands: Vec<BandView<'a>>,
}

#[derive(Serialize)]
struct BandView<'a> {
    #[serde(flatten)]
    band: &'a Band,
    log: String,
}

impl<'a> SiteView<'a> {
    fn of(site: &'a Site) -> Self {
        let own: HashSet<_> = site.symbols().collect();
        let symbols = site.frames.iter().map(|frame| frame.symbol.as_deref());
        Self {
            site,
            target: site.target(),
            callers: site.callers(4),
            location: site.location(),
            own: symbols
                .map(|symbol| symbol.is_some_and(|symbol| own.contains(symbol)))
                .collect(),
        }
    }
}

/// `groups` are those of the new findings.
pub fn sweep(report: &Report, groups: &[Group], file: &mut impl Write) -> io::Result<()> {
    let causes = groups.iter().map(|group| CauseView {
        id: &group.cause().id,
        verdict: group.cause().verdict,
        title: &group.cause().title,
        example: &group.example().0.id,
        trials: group
            .members()
            .iter()
            .map(|(trial, _)| trial.id.as_str())
            .collect(),
        rows: group.rows(),
    });
    let body = SweepBody {
        complete: report.complete,
        notes: report.notes(),
        causes: causes.collect(),
        baseline: &report.baseline,
        sites: report.sites.iter().map(SiteView::of).collect(),
        trials: &report.trials,
    };
    let page = Page::new(ReportStatus::of_sweep(report), &report.command, body);
    let summary = Group::summarise(groups, report, &|verdict| verdict.to_string());
    page.fill(SWEEP_SCRIPT, &summary, file)
}

pub fn squeeze(squeeze: &Squeeze, file: &mut impl Write) -> io::Result<()> {
    let bands = || squeeze.bands.iter();
    let body = SqueezeBody {
        complete: squeeze.complete,
        adapts: squeeze.adapts,
        notice: squeeze.simulated.as_ref().map(|_| Simulation::NOTICE),
        runs: squeeze.runs,
        untried: squeeze.untried,
        smallest_limit: squeeze.smallest_limit,
        bands: bands()
            .map(|band| BandView {
                band,
                log: band.log(),
            })
            .collect(),
    };
    let line = |band: &Band| {
        format!(
            "{}  {} to {}\n",
            band.verdict,
            band.from,
            plural(band.to, "byte")
        )
    };
    let page = Page::new(ReportStatus::of_squeeze(squeeze), &squeeze.command, body);
    page.fill(SQUEEZE_SCRIPT, &bands().map(line).collect::<String>(), file)
}

impl<Body: Serialize> Page<Body> {
    fn new(status: ReportStatus, command: &[String], body: Body) -> Self {
        let verdicts = Verdict::ALL.iter();
        Self {
            status,
            command: shell_line(command),
            verdicts: verdicts
                .map(|&verdict| (verdict, verdict.is_finding()))
                .collect(),
            body,
        }
    }

    /// `plain` is shown where no script may run, as in the artifact viewers of some CI systems.
    fn fill(&self, script: &str, plain: &str, file: &mut impl Write) -> io::Result<()> {
        let (headline, plain) = (escape_html(&self.status.headline), escape_html(plain));
        // One pass, so that a placeholder in the data is left alone.
        TEMPLATE.split("@@").try_for_each(|part| {
            let text = match part {
                "data" => {
                    return Ok(
                        self.serialize(&mut Serializer::with_formatter(&mut *file, InScript))?
                    );
                }
                "headline" => &headline,
                "style" => STYLE,
                "plain" => &plain,
                "script" => script,
                markup => markup,
            };
            file.write_all(text.as_bytes())
        })
    }
}

/// Writes JSON for a `script` element, where both `</script` and `<!--` would change where that ends.
struct InScript;

impl Formatter for InScript {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        writer: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        writer.write_all(fragment.replace('<', r"\u003c").as_bytes())
    }
}
