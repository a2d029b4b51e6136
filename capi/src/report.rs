//! What a sweep found.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use faultsweep_sweep::{Report, Verdict};

use faultsweep_capi_common::argument::{choice, free_handle, needed, output};
use faultsweep_capi_common::error::{c_text, faultsweep_error, guard};

/// What reached the caller in one trial: a `FAULTSWEEP_VERDICT_*`.
pub type faultsweep_verdict = i32;

/// Past the time limit.
pub const FAULTSWEEP_VERDICT_HUNG: faultsweep_verdict = 1;
/// Died of a signal.
pub const FAULTSWEEP_VERDICT_CRASHED: faultsweep_verdict = 2;
/// Claimed success with a wrong result.
pub const FAULTSWEEP_VERDICT_SWALLOWED: faultsweep_verdict = 3;
/// Answered wrongly, or kept failing, after the fault had gone.
pub const FAULTSWEEP_VERDICT_POISONED: faultsweep_verdict = 4;
/// Failed with another status than the fault's.
pub const FAULTSWEEP_VERDICT_MISREPORTED: faultsweep_verdict = 5;
/// Kept a charge that a run with no fault releases.
pub const FAULTSWEEP_VERDICT_LEAKED: faultsweep_verdict = 6;
/// The fault never fired.
pub const FAULTSWEEP_VERDICT_UNREACHED: faultsweep_verdict = 7;
/// Failed with the fault's status: a pass.
pub const FAULTSWEEP_VERDICT_REPORTED: faultsweep_verdict = 8;
/// Succeeded with the right result: a pass.
pub const FAULTSWEEP_VERDICT_RECOVERED: faultsweep_verdict = 9;
/// Succeeded, and no result was compared: neither a finding nor a pass.
pub const FAULTSWEEP_VERDICT_UNCHECKED: faultsweep_verdict = 10;

const VERDICTS: &[(faultsweep_verdict, Verdict)] = &[
    (FAULTSWEEP_VERDICT_HUNG, Verdict::Hung),
    (FAULTSWEEP_VERDICT_CRASHED, Verdict::Crashed),
    (FAULTSWEEP_VERDICT_SWALLOWED, Verdict::Swallowed),
    (FAULTSWEEP_VERDICT_POISONED, Verdict::Poisoned),
    (FAULTSWEEP_VERDICT_MISREPORTED, Verdict::Misreported),
    (FAULTSWEEP_VERDICT_LEAKED, Verdict::Leaked),
    (FAULTSWEEP_VERDICT_UNREACHED, Verdict::Unreached),
    (FAULTSWEEP_VERDICT_REPORTED, Verdict::Reported),
    (FAULTSWEEP_VERDICT_RECOVERED, Verdict::Recovered),
    (FAULTSWEEP_VERDICT_UNCHECKED, Verdict::Unchecked),
];

/// The trials of a sweep.
pub struct faultsweep_report {
    report: Report,
    summary: CString,
}

impl faultsweep_report {
    pub(crate) fn new(report: Report) -> Self {
        let summary = c_text(&report.to_string());
        Self { report, summary }
    }
}

/// The findings with their files and lines, the counts, and the points that no run reached.
/// It lasts as long as the report. A null report gives empty text.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_report_summary(report: Option<&faultsweep_report>) -> *const c_char {
    report.map_or(c"", |report| &report.summary).as_ptr()
}

/// Counts the trials with `verdict`.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_report_count(
    report: Option<&faultsweep_report>,
    verdict: faultsweep_verdict,
    count: Option<&mut MaybeUninit<u64>>,
) -> faultsweep_error {
    guard(|| {
        let count = output(count, "count", 0)?;
        let counts = &needed(report, "report")?.report.summary;
        let verdict = choice(VERDICTS, verdict, "FAULTSWEEP_VERDICT")?;
        *count = counts.get(&verdict).copied().unwrap_or(0);
        Ok(())
    })
}

/// Frees a report. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn faultsweep_report_free(report: *mut faultsweep_report) {
    // SAFETY: the crate's contract.
    unsafe { free_handle(report) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_verdict_has_one_number() {
        let verdicts = (1..).map_while(|number| choice(VERDICTS, number, "").ok());
        assert_eq!(verdicts.collect::<Vec<_>>(), Verdict::ALL);
    }
}
