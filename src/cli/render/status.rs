//! The overall status of a sweep or a squeeze, which heads its report.

use faultsweep_sweep::text::plural;
use faultsweep_sweep::{Report, Squeeze, Verdict};
use serde::Serialize;

/// The colour of a headline. Only what ran to its end and checked something is `Passed`.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StatusKind {
    Failed,
    Incomplete,
    Neutral,
    Passed,
}

#[derive(Serialize)]
pub struct ReportStatus {
    pub tone: StatusKind,
    pub headline: String,
}

impl ReportStatus {
    pub fn of_sweep(report: &Report) -> Self {
        let trials = || report.trials.iter();
        let new = trials().filter(|trial| trial.is_new_finding()).count();
        let known = trials().filter(|trial| trial.verdict.is_finding()).count() - new;
        let new_findings = plural(new, "new finding");
        let (tone, headline) = if !report.complete {
            (
                StatusKind::Incomplete,
                format!("Incomplete: {new_findings} so far"),
            )
        } else if new > 0 {
            (StatusKind::Failed, new_findings)
        } else if report.trials.is_empty() {
            (StatusKind::Neutral, "No trial ran".to_owned())
        } else if known > 0 {
            (
                StatusKind::Passed,
                format!("No new findings, {known} known"),
            )
        } else if trials().any(|trial| trial.verdict == Verdict::Unchecked) {
            (
                StatusKind::Neutral,
                "No findings, but some results are unchecked".to_owned(),
            )
        } else {
            (StatusKind::Passed, "Every trial passed".to_owned())
        };
        Self { tone, headline }
    }

    pub fn of_squeeze(squeeze: &Squeeze) -> Self {
        let verdicts = || squeeze.bands.iter().map(|band| band.verdict);
        let findings = verdicts().filter(|verdict| verdict.is_finding()).count();
        let bands = format!("{} with a finding", plural(findings, "band"));
        let (tone, headline) = if !squeeze.complete {
            (
                StatusKind::Incomplete,
                format!("Incomplete: {bands} so far"),
            )
        } else if findings > 0 {
            (StatusKind::Failed, bands)
        } else if verdicts().any(|verdict| verdict == Verdict::Unchecked) {
            (
                StatusKind::Neutral,
                "No findings, but some results are unchecked".to_owned(),
            )
        } else {
            (StatusKind::Passed, "Every limit passed".to_owned())
        };
        Self { tone, headline }
    }
}
