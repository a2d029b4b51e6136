//! Our two streams: results on standard output, and everything else, through tracing, on standard error.

use std::fmt::{self, Display};
use std::io::Write;

use console::{Style, style};
use faultsweep_sweep::Verdict;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

const LOG_VARIABLE: &str = "FAULTSWEEP_LOG";

/// Prints a result. A reader that has gone away is no reason to stop a sweep, or to panic.
pub fn print(text: impl Display) {
    let _ = writeln!(std::io::stdout().lock(), "{text}");
}

/// A verdict's word, in colour where standard output is a terminal.
pub fn paint(verdict: Verdict) -> String {
    let style = match verdict {
        Verdict::Reported | Verdict::Recovered => Style::new().green(),
        Verdict::Unchecked => Style::new().dim(),
        Verdict::Misreported | Verdict::Leaked | Verdict::Unreached => Style::new().yellow().bold(),
        _ => Style::new().red().bold(),
    };
    style.apply_to(verdict).to_string()
}

pub fn start_logging() {
    // The classifier warns a back end of its own wording, which means nothing when it reads a log for us.
    let default_targets = || {
        Targets::new()
            .with_default(Level::INFO)
            .with_target("faultsweep_classifier", LevelFilter::OFF)
    };
    let asked = std::env::var(LOG_VARIABLE)
        .ok()
        .filter(|text| !text.is_empty())
        .map(|text| text.parse::<Targets>());
    let lines = tracing_subscriber::fmt::layer()
        .event_format(Plain)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    let (targets, wrong) = match asked {
        Some(Ok(targets)) => (
            targets.with_target(env!("CARGO_CRATE_NAME").to_owned() + "::cli", Level::INFO),
            None,
        ),
        other => (default_targets(), other.and_then(Result::err)),
    };
    tracing_subscriber::registry()
        .with(lines)
        .with(targets)
        .init();
    if let Some(error) = wrong {
        tracing::warn!("{LOG_VARIABLE} is not used: {error}; set it to a level, such as `debug`");
    }
}

/// Lines as a compiler prints them, with no time or module.
struct Plain;

impl<S, N> FormatEvent<S, N> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<S, N>,
        mut line: Writer,
        event: &Event,
    ) -> fmt::Result {
        match *event.metadata().level() {
            Level::ERROR => write!(
                line,
                "faultsweep: {} ",
                style("error:").for_stderr().red().bold()
            )?,
            Level::WARN => write!(
                line,
                "faultsweep: {} ",
                style("warning:").for_stderr().yellow().bold()
            )?,
            Level::INFO => {}
            level => write!(line, "faultsweep: {level}: ")?,
        }
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}
