//! `run`: one run, on the program's own streams and with its own exit status.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use faultsweep_inject::{Api, RULES_VARIABLE, Rule, Setup, Snapshot, parse_rules};
use faultsweep_sweep::text::{one_line, plural, shell_word, signal_name};
use faultsweep_sweep::{Error, Result, crash_stacks, describe_site};

use super::args::RunArgs;
use super::{shim, signals};

pub fn main(args: &RunArgs) -> Result<u8> {
    let options = args.apis.options();
    let rules = rules(args)?;
    let mut setup = options.setup()?;
    setup.rules = rules
        .iter()
        .map(Rule::to_string)
        .collect::<Vec<_>>()
        .join(";");
    parse_rules(&setup.rules)?;
    options.check_host(&setup)?;
    check_globs(&rules, &setup)?;
    let has_limit = args.limit.is_some() || args.no_realloc;
    if args.must_fire && rules.is_empty() && !has_limit {
        return Err(Error::Usage(
            "--must-fire needs something that can fire: --fault, --limit or --no-realloc"
                .to_owned(),
        ));
    }
    setup.observe = args.crash_stack;
    (setup.limit, setup.no_realloc, setup.serialize) =
        (args.limit, args.no_realloc, args.serialize);
    let program = shim::program(&args.program, &options, 1)?;
    if let Some(path) = &args.events {
        let made = std::fs::File::create(path).and_then(|_| std::path::absolute(path));
        setup.events = Some(made.map_err(|error| {
            Error::Usage(format!(
                "cannot write --events {}: {error}",
                shell_word(path)
            ))
        })?);
    }

    let (status, state) = program.run_attached(&[], &setup, signals::wait_forwarding)?;
    let snapshot = state.snapshot();
    if let Some(problem) = snapshot.problem {
        return Err(Error::Untestable(problem));
    }
    let asked = !rules.is_empty() || has_limit || args.serialize;
    let is_hooked = |api: &Api| setup.apis.contains(api) || *api == Api::Host;
    if asked && !snapshot.apis.iter().any(is_hooked) {
        tracing::warn!(
            "no call seen, so no fault or limit was applied; `faultsweep --list -- COMMAND` names the likely causes"
        );
    }
    for what in snapshot
        .unseen
        .iter()
        .filter(|_| asked || options.simulate.is_some())
    {
        tracing::warn!("{}", one_line(what, 400));
    }
    for what in snapshot.own_allocators.iter().filter(|_| asked) {
        tracing::warn!(
            "{}, whose requests the hooks cannot see",
            one_line(what, 400)
        );
    }
    let mut unfired = unfired_rules(&rules, &snapshot);
    unfired
        .iter()
        .filter(|_| !args.must_fire)
        .for_each(|why| tracing::warn!("{why}"));
    report_refusals(&snapshot);
    report_crashes(&snapshot);
    unfired.extend(
        (has_limit && snapshot.refusals.is_empty()).then(|| "no allocation was refused".to_owned()),
    );
    if args.must_fire && !unfired.is_empty() {
        return Err(Error::Untestable(format!(
            "--must-fire: {}",
            unfired.join("\n")
        )));
    }
    Ok(shell_code(status))
}

/// Refuses a glob that could match only host functions, in a run in which globs do not match those.
fn check_globs(rules: &[Rule], setup: &Setup) -> Result<()> {
    let is_in_vain = |rule: &&Rule| {
        let functions = rule.target.functions().unwrap_or_default();
        functions.iter().all(|function| function.api() == Api::Host) && !rule.target.names_host()
    };
    match rules
        .iter()
        .find(is_in_vain)
        .filter(|_| !setup.apis.contains(&Api::Host))
    {
        Some(rule) => Err(Error::Usage(format!(
            "`{}` matches only host functions, which a glob can choose only with --api host; add \
             that flag, or name the function exactly",
            rule.target
        ))),
        None => Ok(()),
    }
}

fn rules(args: &RunArgs) -> Result<Vec<Rule>> {
    let inherited = std::env::var_os(RULES_VARIABLE).unwrap_or_default();
    let inherited = parse_rules(&inherited.to_string_lossy())
        .map_err(|error| Error::Usage(format!("{RULES_VARIABLE}: {error}")))?;
    let given = args
        .fault
        .iter()
        .map(|text| parse_rules(text))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(given.into_iter().flatten().chain(inherited).collect())
}

/// The status as a shell reports it.
pub fn shell_code(status: ExitStatus) -> u8 {
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(0) as u8
}

/// A line for each rule that had no effect.
fn unfired_rules(rules: &[Rule], snapshot: &Snapshot) -> Vec<String> {
    let unfired = rules
        .iter()
        .zip(&snapshot.rules)
        .filter(|(_, counts)| counts.fired == counts.void);
    Vec::from_iter(unfired.map(|(rule, counts)| {
        let rule = one_line(&rule.to_string(), 200);
        match counts.fired {
            0 => format!(
                "the rule `{rule}` never fired; {} matched it",
                plural(counts.matched, "call")
            ),
            _ => format!("the rule `{rule}` fired, but had nothing to act on"),
        }
    }))
}

fn report_crashes(snapshot: &Snapshot) {
    const SHOWN: usize = 20;
    for (signal, frames) in crash_stacks(snapshot) {
        let own = frames.iter().filter(|frame| frame.is_own()).take(SHOWN);
        let lines = String::from_iter(own.map(|frame| format!("\n    {}", frame.describe())));
        tracing::warn!("crashed with {}{lines}", signal_name(signal));
    }
}

fn report_refusals(snapshot: &Snapshot) {
    const SHOWN: usize = 10;
    for refused in snapshot.refusals.iter().take(SHOWN) {
        let site = snapshot
            .site(refused.site)
            .map(describe_site)
            .unwrap_or_default();
        let times = if refused.count > 1 {
            format!(", {} times", refused.count)
        } else {
            String::new()
        };
        tracing::warn!(
            "{}\n    at site {}{times}: {}\n    in {}",
            one_line(&refused.text, 500),
            refused.site,
            site.target(),
            site.callers(8)
        );
    }
    if let Some(more @ 1..) = snapshot.refusals.len().checked_sub(SHOWN) {
        tracing::warn!(
            "allocations were also refused at {}; --events FILE logs them all",
            plural(more, "more site")
        );
    }
}
