//! `run`: one run, on the program's own streams and with its own exit status.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use faultsweep_inject::{RULES_VARIABLE, Rule, Setup, Snapshot, parse_rules};
use faultsweep_sweep::text::{one_line, plural, shell_word};
use faultsweep_sweep::{Error, Options, Result, describe_site};

use super::args::RunArgs;
use super::{shim, signals};

pub fn main(args: &RunArgs) -> Result<u8> {
    let mut options = Options::default();
    options.apis.clone_from(&args.apis.names);
    let rules = rules(args)?;
    let mut setup = Setup::default();
    setup.rules = rules
        .iter()
        .map(Rule::to_string)
        .collect::<Vec<_>>()
        .join(";");
    parse_rules(&setup.rules)?;
    setup.apis = options.parsed_apis()?;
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
    let asked = !rules.is_empty() || args.limit.is_some() || args.no_realloc || args.serialize;
    if asked && !snapshot.apis.iter().any(|api| setup.apis.contains(api)) {
        tracing::warn!(
            "no call seen, so nothing was changed; `faultsweep --list -- COMMAND` names the likely causes"
        );
    }
    for what in snapshot.unseen.iter().filter(|_| asked) {
        tracing::warn!("{}", one_line(what, 400));
    }
    report_rules(&rules, &snapshot);
    report_refusals(&snapshot);
    Ok(shell_code(status))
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

fn report_rules(rules: &[Rule], snapshot: &Snapshot) {
    for (rule, counts) in rules.iter().zip(&snapshot.rules) {
        let rule = one_line(&rule.to_string(), 200);
        if counts.fired == 0 {
            tracing::warn!(
                "the rule `{rule}` never fired; {} matched it",
                plural(counts.matched, "call")
            );
        } else if counts.fired == counts.void {
            tracing::warn!("the rule `{rule}` fired, but had nothing to act on");
        }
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
            "refusals at {} more; --events FILE logs them all",
            plural(more, "site")
        );
    }
}
