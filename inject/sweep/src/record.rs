//! Runs one planned trial, has it judged, and records it as a report holds it.

use faultsweep_inject::{FunctionId, Setup, Watch, parse_rules};

use crate::baselines::{Baselines, check_record};
use crate::explain::{detail, lost_status, portable_rule};
use crate::explore::{ATTEMPTS, Plan};
use crate::judge::InjectedFaults;
use crate::model::{
    Crash, Excerpt, Facts, Finding, Frame, Mode, Planned, Problem, Result, Role, Site, Throw,
    TrailStep, Trial, Verdict, memory_of,
};
use crate::run::Request;

/// A trial that has run.
pub(crate) struct RecordedTrial {
    pub trial: Trial,
    pub facts: Facts,
    /// The sites that `trial.error_path_sites` names.
    pub error_paths: Vec<Site>,
}

/// Runs one trial, again if an attempt shows nothing. `None` if its fault had nothing to act on.
pub(crate) fn run_trial(
    baselines: &Baselines,
    plan: &Plan,
    planned: &Planned,
) -> Result<Option<RecordedTrial>> {
    let mut setup = Setup::clone(&baselines.request.setup);
    setup.rules.clone_from(&planned.rule);
    // A test also lists the points that no run reached, so its trials record them all.
    if baselines.runs[0].role != Role::Closure {
        setup.watch = Watch::Memory;
    }
    let request = Request {
        setup,
        ..baselines.request.clone()
    };
    let mut injected = InjectedFaults {
        classes: planned.classes()?,
        function: function_of(baselines, planned),
        fired: false,
    };

    let mut kept: Option<(Finding, Facts)> = None;
    let (mut attempts, mut flaky) = (0, false);
    while attempts < ATTEMPTS
        && kept
            .as_ref()
            .is_none_or(|(kept, _)| kept.verdict == Verdict::Unreached || kept.causeless)
    {
        attempts += 1;
        let run = baselines.subject.observe(&request)?;
        check_record(&run)?;
        let counts = run.snapshot.rules[planned.faults.len() - 1];
        if counts.fired > 0 && counts.void == counts.fired && kept.is_none() {
            return Ok(None);
        }
        injected.fired = counts.fired > counts.void;
        let finding = baselines.judge.judge(&run, &injected);
        tracing::debug!(trial = planned.id, attempts, verdict = %finding.verdict, detail = detail(&finding, &run));
        flaky |= kept
            .as_ref()
            .is_some_and(|(kept, _)| kept.verdict != finding.verdict);
        if kept.is_none() || finding.verdict != Verdict::Unreached {
            kept = Some((finding, run));
        }
    }
    let (finding, facts) = kept.expect("there is at least one attempt");
    if finding.verdict == Verdict::Unreached
        && baselines
            .sites
            .is_incidental_host_allocation(&planned.fault().site)
    {
        return Ok(None);
    } else if finding.verdict == Verdict::Unreached {
        baselines.check_all_modules()?;
    } else if finding.verdict.is_finding() {
        baselines.check_modules()?;
    }
    let can_fail = |(function, site): &(FunctionId, Site)| {
        plan.scope.faults_at(*function, site).next().is_some()
    };
    let on_error_paths = baselines.sites.on_error_paths(&facts.snapshot).into_iter();
    let error_paths: Vec<_> = on_error_paths
        .filter(can_fail)
        .map(|(_, site)| site)
        .collect();
    let trial = Trial {
        attempts,
        flaky,
        error_path_sites: error_paths.iter().map(|site| site.id.clone()).collect(),
        portable_rule: finding
            .verdict
            .is_finding()
            .then(|| rules_for_any_build(baselines, plan, planned, &facts))
            .flatten(),
        ..trial_of(baselines, planned, finding, &facts)
    };
    Ok(Some(RecordedTrial {
        trial,
        facts,
        error_paths,
    }))
}

fn function_of(baselines: &Baselines, planned: &Planned) -> Option<FunctionId> {
    Some(
        baselines
            .sites
            .by_id
            .get(&planned.faults[0].site.parse().ok()?)?
            .function,
    )
}

fn rules_for_any_build(
    baselines: &Baselines,
    plan: &Plan,
    planned: &Planned,
    run: &Facts,
) -> Option<String> {
    let describe = |id| baselines.sites.describe(&run.snapshot, id);
    let rules = parse_rules(&planned.rule)
        .ok()?
        .into_iter()
        .enumerate()
        .map(|(index, rule)| {
            let earlier = run
                .snapshot
                .earlier_calls
                .iter()
                .filter(|earlier| earlier.rule == index);
            // A call under an executor is counted under its whole stack, which only a baseline has recorded.
            let known = |id| {
                describe(id).or_else(|| {
                    baselines
                        .runs
                        .iter()
                        .find_map(|run| baselines.sites.describe(&run.snapshot, id))
                })
            };
            let earlier: Vec<_> = earlier
                .filter_map(|earlier| Some((known(earlier.site)?, earlier.calls)))
                .collect();
            let site = describe(rule.site?).filter(|_| !earlier.is_empty())?;
            Some(portable_rule(rule, &site, &earlier, &plan.sites).to_string())
        });
    Some(rules.collect::<Option<Vec<_>>>()?.join(";"))
}

fn trial_of(baselines: &Baselines, planned: &Planned, finding: Finding, run: &Facts) -> Trial {
    let (fault, counts) = (
        planned.fault(),
        run.snapshot.rules[planned.faults.len() - 1],
    );
    let leaks: Vec<_> = finding
        .leaks
        .iter()
        .map(|leak| baselines.describe_leak(leak, run))
        .collect();
    let later_hits = if fault.mode == Mode::Once {
        counts.matched.saturating_sub(fault.hit)
    } else {
        0
    };
    let trail = Vec::from_iter(run.snapshot.trail.iter().map(TrailStep::of));
    let is_finding = finding.verdict.is_finding();
    let (mut nmse, mut exception, mut host_bytes) = (None, None, 0);
    match &finding.problem {
        Some(Problem::WrongResult(difference)) => {
            nmse = difference.nmse.filter(|nmse| nmse.is_finite())
        }
        Some(Problem::Crash(Crash::Exception(name))) => exception.clone_from(name),
        Some(
            Problem::Growth {
                bytes,
                on_host: true,
            }
            | Problem::HostLeak(bytes),
        ) => host_bytes = *bytes,
        _ => {}
    }
    // This shows that a wrong result is not from native code that said nothing.
    let is_under_python = |throw: &&Throw| throw.frames.iter().any(Frame::is_python);
    let thrown_to_python = run
        .throws
        .iter()
        .find(is_under_python)
        .filter(|_| finding.verdict == Verdict::Swallowed);
    Trial {
        id: planned.id.clone(),
        site: fault.site.clone(),
        fault: fault.fault.clone(),
        mode: fault.mode,
        hit: fault.hit,
        rule: planned.rule.clone(),
        portable_rule: None,
        faults: if planned.faults.len() > 1 {
            planned.faults.clone()
        } else {
            Vec::new()
        },
        verdict: finding.verdict,
        problem: finding.problem.as_ref().map(Problem::kind),
        detail: detail(&finding, run) + &lost_status(&trail),
        flaky: false,
        attempts: 1,
        exit_code: if run.role == Role::Server {
            run.first.end
        } else {
            run.end
        }
        .code(),
        signal: finding.signal,
        class: finding.class,
        nmse,
        exception,
        leaked_bytes: leaks
            .iter()
            .map(|leak| leak.bytes)
            .fold(host_bytes, u64::saturating_add),
        leaks,
        later_hits,
        // Another thread's hit can begin before the fault fires, and be numbered after it.
        later_calls: counts.later.max(later_hits),
        duration_ms: run.duration.as_millis() as u64,
        output: if is_finding {
            Excerpt::of(&run.first, &finding.novel)
        } else {
            Excerpt::default()
        },
        memory: if is_finding {
            memory_of(run)
        } else {
            Vec::new()
        },
        marks: finding.marks,
        key_line: finding.key_line.filter(|_| is_finding),
        crash_frames: finding.crash_frames,
        throw_frames: thrown_to_python.map_or(finding.throw_frames, |throw| throw.frames.clone()),
        trail,
        error_path_sites: Vec::new(),
        known: None,
        log: String::new(),
        replay: String::new(),
    }
}
