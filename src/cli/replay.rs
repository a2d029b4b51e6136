//! `replay`: one trial of a stored sweep, or one limit of a stored squeeze, again.

use std::ffi::OsString;
use std::path::Path;

use faultsweep_inject::{Setup, State};
use faultsweep_sweep::report::{Folder, Identity};
use faultsweep_sweep::text::{one_line, plural, shell_word};
use faultsweep_sweep::{
    Band, Error, Facts, Options, Planned, Program, Report, Result, Simulation, Subject, Survey,
    Trial, try_limit,
};

use super::args::ReplayArgs;
use super::terminal::{paint, print};
use super::{exit_code, run, shim, signals, squeeze};

pub fn main(args: &ReplayArgs) -> Result<u8> {
    let replayed = match args.trial.strip_prefix(Band::ID_PREFIX) {
        Some(size) => limit(args, size),
        None => trial(args),
    };
    // A change during the replay is refused as one before it is.
    replayed.map_err(|error| {
        if let Error::Changed(why) = error {
            Error::Usage(why)
        } else {
            error
        }
    })
}

/// Goes to where the stored command ran, and makes it ready to run.
fn stored_program(plan: &Identity, options: &Options) -> Result<Program> {
    // A report from another machine names a folder that is not here; its paths are then taken from ours.
    let elsewhere = std::env::set_current_dir(plan.directory()).is_err();
    let here = |word: OsString| match Path::new(&word).strip_prefix(plan.directory()) {
        Ok(within) if elsewhere && Path::new(&word).is_absolute() => {
            Path::new(".").join(within).into()
        }
        _ => word,
    };
    if plan.command().is_empty() {
        return Err(Error::Usage(
            "the report does not hold the command that was run, so it cannot be replayed; run the \
             sweep or the squeeze again"
                .to_owned(),
        ));
    }
    if options.simulate.is_some() {
        print(Simulation::NOTICE);
    }
    shim::program(
        &Vec::from_iter(plan.command().into_iter().map(here)),
        options,
        1,
    )
}

fn show_log(run: &Facts, heading: &str) {
    let _ = std::io::Write::write_all(
        &mut std::io::stderr(),
        &[&run.log(heading)[..], b"\n"].concat(),
    );
}

/// A limit names no site, so the program may have changed since, as it has after a fix.
fn limit(args: &ReplayArgs, size: &str) -> Result<u8> {
    let limit = faultsweep_ledger::parse_size(size)
        .map_err(|error| Error::Usage(format!("{}: {error}", shell_word(&args.trial))))?;
    let stored = Folder::read_squeeze(args.out.stored())?;
    let program = stored_program(&stored.plan, &stored.options)?;
    if let Some(debugger) = &args.debugger {
        let mut setup = stored.options.setup()?;
        setup.limit = Some(limit);
        return debug(&program, &setup, debugger, |state| {
            let sites = state.snapshot().refusals.len();
            format!("memory was refused at {}", plural(sites, "site"))
        });
    }

    signals::interrupt_runs()?;
    let bytes = plural(limit, "byte");
    tracing::info!("running twice with no limit, and then under {bytes}");
    let (band, run) = try_limit(&program, &stored.options, limit)?;
    show_log(&run, &format!("limit: {bytes}"));
    print(format_args!(
        "{}  under a limit of {bytes}",
        paint(band.verdict)
    ));
    squeeze::explain(&band);
    if let Some(before) = stored
        .verdict_at(limit)
        .filter(|&before| before != band.verdict)
    {
        print(format_args!("in the squeeze it was {before}"));
    }
    Ok(exit_code(!band.verdict.is_finding()))
}

fn trial(args: &ReplayArgs) -> Result<u8> {
    let mut report = Folder::read(args.out.stored())?;
    let before = find(&report, &args.trial)?.clone();
    let program = stored_program(&report.plan, &report.options)?;
    let changed = |what: String| {
        Error::Usage(format!(
            "{what}\nA trial names its site by an id that is \
         valid for only one build, so sweep again."
        ))
    };
    if let Some(module) = report.plan.changed_module() {
        return Err(changed(format!(
            "the program has changed since the sweep ({})",
            shell_word(module)
        )));
    }
    if let Some(debugger) = &args.debugger {
        let mut setup = report.options.setup()?;
        setup.rules.clone_from(&before.rule);
        return debug(&program, &setup, debugger, |state| {
            let fired = plural(state.rule_counts(0).fired, "time");
            format!(
                "the fault fired {fired}; in the sweep this trial was {}",
                paint(before.verdict)
            )
        });
    }

    signals::interrupt_runs()?;
    tracing::info!(
        "running twice with no fault, and then with {}",
        one_line(&before.rule, 200)
    );
    let survey = Survey::new(&program, &report.options, &mut |_, _| Ok(()))?;
    let planned = Planned::again(&before);
    if !survey.reaches(&planned.faults[0].site) {
        let difference = report
            .plan
            .difference(&survey.report().plan)
            .filter(|_| program.command() == report.plan.command());
        return Err(changed(difference.unwrap_or_else(|| {
            "the program no longer reaches the trial's site: it or a library has changed".to_owned()
        })));
    }
    let Some((trial, run)) = survey.trial(&planned)? else {
        return Err(Error::Untestable(
            "this time the fault had nothing to act on, such as no result to corrupt or no wait \
             after a deferred error, so there is no verdict"
                .to_owned(),
        ));
    };
    show_log(&run, &format!("rule: {}", trial.rule));
    let verdict = trial.verdict;
    report.trials = vec![trial];
    for (trial, site) in report.trials_with_sites() {
        print(format_args!(
            "{}  {}  {}",
            paint(verdict),
            site.target(),
            trial.what()
        ));
        trial
            .explain(site)
            .iter()
            .for_each(|line| print(format_args!("    {line}")));
    }
    if verdict != before.verdict {
        print(format_args!("in the sweep it was {}", before.verdict));
    }
    Ok(exit_code(!verdict.is_finding()))
}

fn find<'a>(report: &'a Report, id: &str) -> Result<&'a Trial> {
    let found: Vec<_> = report
        .trials
        .iter()
        .filter(|trial| !id.is_empty() && trial.id.starts_with(id))
        .collect();
    let id = shell_word(id);
    match found[..] {
        [trial] => Ok(trial),
        [] => Err(Error::Usage(format!(
            "the report has no trial {id}; copy a `replay:` line from its summary"
        ))),
        _ => Err(Error::Usage(format!(
            "the ids of {} start with {id}; give more digits",
            plural(found.len(), "trial")
        ))),
    }
}

/// The debugger has the streams and the exit status, so there is nothing for the judge to see.
fn debug(
    program: &Program,
    setup: &Setup,
    debugger: &str,
    outcome: impl FnOnce(&State) -> String,
) -> Result<u8> {
    let words: Vec<OsString> = debugger.split_whitespace().map(Into::into).collect();
    let (status, state) = program.run_attached(&words, setup, signals::wait_forwarding)?;
    print(outcome(&state));
    Ok(run::shell_code(status))
}
