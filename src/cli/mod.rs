//! Reads the command line, hands it to a command, and turns the outcome into an exit code.

mod args;
mod classify;
mod demo;
mod devices;
mod diff;
mod explain;
mod manual;
mod output;
mod progress;
mod render;
mod replay;
mod run;
mod shim;
mod signals;
mod squeeze;
mod stored;
mod sweep;
mod terminal;

use std::process::ExitCode;

use args::{Cli, Command};
use faultsweep_sweep::Result;

/// The exit code when every trial passed or is known, and when some did not.
const PASSED: u8 = 0;
const FINDINGS: u8 = 1;
const OUR_FAILURE: u8 = 70;

fn exit_code(passed: bool) -> u8 {
    if passed { PASSED } else { FINDINGS }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse_or_exit();
    // The demo's back end plays a user's program, whose panic must look like one.
    if let Some(Command::DemoBackend) = cli.command {
        return demo::backend();
    }
    terminal::start_logging();
    match std::panic::catch_unwind(|| dispatch(cli)) {
        Ok(Ok(code)) => code.into(),
        Ok(Err(error)) => {
            tracing::error!("{error}");
            error.exit_code().into()
        }
        Err(_) => OUR_FAILURE.into(),
    }
}

fn dispatch(cli: Cli) -> Result<u8> {
    match cli.command {
        None => sweep::main(&cli.sweep),
        Some(Command::Run(args)) => run::main(&args),
        Some(Command::Replay(args)) => replay::main(&args),
        Some(Command::Explain(args)) => explain::main(&args),
        Some(Command::Diff(args)) => diff::main(&args),
        Some(Command::Squeeze(args)) => squeeze::main(&args),
        Some(Command::Classify(args)) => classify::main(&args),
        Some(Command::Devices(args)) => Ok(devices::main(&args)),
        Some(Command::Known(args)) => stored::known(&args),
        Some(Command::Merge(args)) => stored::merge(&args),
        Some(Command::Report(args)) => stored::report(&args),
        Some(Command::Demo(out)) => demo::main(out),
        Some(Command::Completions { shell }) => Ok(manual::completions(shell)),
        Some(Command::Man) => manual::man(),
        Some(Command::ShimPath) => {
            terminal::print(shim::path()?.display());
            Ok(PASSED)
        }
        Some(Command::DemoBackend) => unreachable!("it is handled before logging starts"),
    }
}
