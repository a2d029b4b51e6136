//! Keeps an output folder up to date, and ends a sweep with its summary.

use std::time::{Duration, Instant};

use faultsweep_sweep::report::{Folder, Known};
use faultsweep_sweep::text::{shell_line, shell_word};
use faultsweep_sweep::{Error, Facts, Report, Result, Trial};

use super::args::KnownFile;
use super::terminal::{paint, print};
use super::{exit_code, render};

impl KnownFile {
    pub fn load(&self) -> Result<Option<Known>> {
        self.path.as_deref().map(Known::load).transpose()
    }
}

/// Moves the results of an earlier sweep out of the way, and says so.
pub fn set_aside_earlier_results(folder: &Folder) -> Result<()> {
    if let Some(place) = folder.set_aside()? {
        tracing::info!("the earlier results are now in {}", shell_word(place));
    }
    Ok(())
}

/// The first baseline starts a new set of results.
pub fn log_baseline(
    folder: &Folder,
    command: &[std::ffi::OsString],
    number: usize,
    run: &Facts,
) -> Result<()> {
    if number == 1 {
        set_aside_earlier_results(folder)?;
    }
    folder.write(
        &Trial::log_name(&format!("baseline-{number}")),
        &run.log(&format!("command: {}", shell_line(command))),
    )
}

/// Spaces out the rewriting of reports, so that it takes at most 2% of the time however large they grow.
pub struct WriteThrottle(Instant);

impl WriteThrottle {
    const WORK_PER_WRITE: u32 = 50;
    const SHORTEST: Duration = Duration::from_millis(20);

    pub fn new() -> Self {
        Self(Instant::now())
    }

    pub fn when_due(&mut self, write: impl FnOnce() -> Result<()>) -> Result<()> {
        let start = Instant::now();
        if start >= self.0 {
            write()?;
            self.0 = Instant::now() + (start.elapsed() * Self::WORK_PER_WRITE).max(Self::SHORTEST);
        }
        Ok(())
    }
}

/// The folder that a report goes to, and the known file that applies to it.
pub struct ReportWriter<'a> {
    pub folder: &'a Folder,
    pub known: Option<Known>,
}

impl ReportWriter<'_> {
    /// Writes every report file.
    pub fn save(&self, report: &mut Report) -> Result<()> {
        report.tally();
        if let Some(known) = &self.known {
            known.apply(report);
        }
        self.folder.save(report)?;
        render::files(report, self.folder)
    }

    /// Saves and prints the report, and gives the exit code. The summary is printed even if nothing
    /// can be saved.
    pub fn finish(self, mut report: Report) -> Result<u8> {
        let saved = self.save(&mut report);
        print(report.summarise(&paint));
        render::for_ci(&report);
        saved?;
        print(format_args!(
            "report: {}",
            shell_word(self.folder.path().join("report.html"))
        ));
        if report.judged_nothing() {
            return Err(Error::Untestable(
                "no trial was judged: each fault had nothing to act on, such as no result to \
                 corrupt or no wait after a deferred error\nChoose more functions with --only, or \
                 other faults with --faults."
                    .to_owned(),
            ));
        }
        Ok(exit_code(report.passed()))
    }
}
