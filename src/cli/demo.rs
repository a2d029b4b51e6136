//! `demo`: a sweep of the reference back end with all its flaws.

use std::process::ExitCode;

use clap::Parser;
use faultsweep::reference::{Backend, Flaw};
use faultsweep_sweep::{Context, Result};

use super::args::{Cli, OutputFolder};
use super::terminal::print;
use super::{PASSED, sweep};

pub fn main(out: OutputFolder) -> Result<u8> {
    let this = std::env::current_exe().context("find the faultsweep program")?;
    let words = ["faultsweep", "--api", "linked", "--"].map(Into::into);
    let mut cli = Cli::parse_from(
        words
            .into_iter()
            .chain([this.into_os_string(), "demo-backend".into()]),
    );
    cli.sweep.subject.out = out;
    sweep::main(&cli.sweep)?;
    print(
        "\nThese findings are flaws planted in the reference back end. Sweep your own program with `faultsweep -- COMMAND`.",
    );
    Ok(PASSED)
}

/// The program that the demo sweeps.
pub fn backend() -> ExitCode {
    let run = || -> std::result::Result<_, Box<dyn std::error::Error>> {
        faultsweep::enable_injection()?;
        Ok(Backend::load(Flaw::ALL)?.decode("hello")?)
    };
    match run() {
        Ok(tokens) => print(format_args!("{tokens:?}")),
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
