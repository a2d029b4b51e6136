//! The main command: survey, then list the plan or run it.

use std::collections::HashMap;

use faultsweep_inject::RULES_VARIABLE;
use faultsweep_sweep::report::{Folder, GapKind, Mark, Site};
use faultsweep_sweep::text::{plural, shell_line, shell_word};
use faultsweep_sweep::{Error, Finished, Planned, Report, Result, Survey};

use super::args::SweepArgs;
use super::output::{ReportWriter, WriteThrottle, log_baseline, set_aside_earlier_results};
use super::progress::Progress;
use super::terminal::print;
use super::{PASSED, shim, signals};

pub fn main(args: &SweepArgs) -> Result<u8> {
    let (command, options) = (&args.subject.program, args.options());
    options.check()?;
    let known = args.known.load()?;
    let program = shim::program(command, &options, args.subject.jobs)?;
    if std::env::var_os(RULES_VARIABLE).is_some_and(|rules| !rules.is_empty()) {
        tracing::warn!("a sweep makes its own rules, so {RULES_VARIABLE} is not used");
    }
    signals::interrupt_runs()?;
    let folder = (!args.list)
        .then(|| Folder::claim(&args.subject.out.path))
        .transpose()?;
    let earlier = folder
        .as_ref()
        .filter(|folder| args.resume && folder.has_report());
    let earlier = earlier
        .map(|folder| Folder::read(folder.path()))
        .transpose()?
        .filter(|report| !report.sites.is_empty());

    let earlier = earlier.filter(|report| {
        let is_damaged = report
            .gaps
            .iter()
            .any(|gap| gap.kind == GapKind::DamagedState);
        let has_culprit = report
            .trials
            .iter()
            .any(|trial| trial.marks.contains(&Mark::DamagedState));
        if is_damaged && !has_culprit {
            tracing::warn!(
                "the stored trials may have run after an earlier one damaged the files that runs \
                 share, so the sweep starts again"
            );
        }
        !is_damaged || has_culprit
    });

    tracing::info!("running twice with no fault: {}", shell_line(command));
    let fresh = folder.as_ref().filter(|_| earlier.is_none());
    let surveyed = Survey::new(&program, &options, &mut |number, run| {
        fresh.map_or(Ok(()), |folder| log_baseline(folder, command, number, run))
    });
    if let (Err(Error::Interrupted), Some(folder)) = (&surveyed, fresh) {
        set_aside_earlier_results(folder)?;
        ReportWriter {
            folder,
            known: None,
        }
        .save(&mut Report::new(command, &options))?;
    }
    let mut survey = surveyed?;
    args.shard.inspect(|&shard| survey.keep(shard));
    let Some(folder) = &folder else {
        list(&survey);
        return Ok(PASSED);
    };

    let mut report = survey.report();
    if let Some(earlier) = earlier {
        carry_over(earlier, &mut report, &survey, folder)?;
    }
    let output = ReportWriter { folder, known };
    let ran = run(&mut survey, args, &output, &mut report);
    let finished = output.finish(report);
    ran.and(finished)
}

fn carry_over(
    mut earlier: Report,
    report: &mut Report,
    survey: &Survey,
    folder: &Folder,
) -> Result<()> {
    let other_shard = (earlier.shard != report.shard).then(|| "--shard differs".to_owned());
    let lost = earlier
        .sites
        .iter()
        .find(|site| site.steady && !survey.reaches(&site.id));
    let lost =
        lost.map(|site| format!("a run with no fault no longer reaches {}", site.headline()));
    if let Some(difference) = report.plan_difference(&earlier).or(other_shard).or(lost) {
        return Err(Error::Usage(format!(
            "cannot resume the sweep in {}: {difference}\nLeave out --resume to start again.",
            shell_word(folder.path())
        )));
    }
    tracing::info!("resuming after {}", plural(earlier.trials.len(), "trial"));
    earlier.gaps.clear();
    earlier.void_trials = 0;
    earlier
        .trials
        .iter_mut()
        .for_each(|trial| trial.known = None);
    report.absorb(earlier);
    Ok(())
}

fn run(
    survey: &mut Survey,
    args: &SweepArgs,
    output: &ReportWriter,
    report: &mut Report,
) -> Result<()> {
    let planned = survey.planned().count();
    let (sites, limit) = (plural(survey.sites().len(), "site"), report.time_limit_s);
    let deeper = if args.depth > 1 {
        " and then those on error paths"
    } else {
        ""
    };
    tracing::info!(
        "{sites}, up to {}{deeper}, each within {limit:.0} s",
        plural(planned, "trial")
    );
    let (command, done) = (shell_line(&args.subject.program), report.trials.len());
    let (progress, mut throttle) = (
        Progress::new(done, planned.saturating_sub(done)),
        WriteThrottle::new(),
    );
    throttle.when_due(|| output.save(report))?;

    survey.run(args.subject.jobs, report, &mut |report, finished| {
        let Finished {
            mut trial,
            facts,
            left,
            has_new_sites,
            ..
        } = finished;
        let site = report.sites.iter().find(|site| site.id == trial.site);
        let what = format!(
            "{}  {}",
            site.map(Site::target).unwrap_or_default(),
            trial.what()
        );
        progress.step(trial.verdict, &what, left);
        output.folder.place(&mut trial);
        let heading = format!(
            "{}  {what}\n{}\nrule: {}\ncommand: {command}",
            trial.verdict, trial.detail, trial.rule
        );
        let logged = output.folder.write(&trial.log, &facts.log(&heading));
        // The journal has only trials, so the sites that they name must be in the report first.
        let saved = if has_new_sites {
            output.save(report)
        } else {
            Ok(())
        };
        let journalled = output.folder.append(&trial);
        report.trials.push(trial);
        logged.and(saved).and(journalled)?;
        throttle.when_due(|| output.save(report))
    })
}

fn list(survey: &Survey) {
    let mut trials = HashMap::<_, Vec<_>>::new();
    let faults = survey
        .planned()
        .filter_map(|Planned { mut faults, .. }| faults.pop());
    faults.for_each(|fault| trials.entry(fault.site.clone()).or_default().push(fault));
    for site in survey.sites() {
        let Some(trials) = trials.get(site.id.as_str()) else {
            continue;
        };
        let bytes = site.bytes.map_or_else(String::new, |bytes| {
            format!(", up to {}", plural(bytes, "byte"))
        });
        print(format_args!(
            "{}  {}  ({}{bytes})",
            site.id,
            site.headline(),
            plural(site.hits, "hit")
        ));
        for group in trials.chunk_by(|a, b| (&a.fault, a.hit) == (&b.fault, b.hit)) {
            let modes: Vec<_> = group
                .iter()
                .map(|planned| planned.mode.to_string())
                .collect();
            print(format_args!(
                "    {} at hit {}: {}",
                group[0].fault,
                group[0].hit,
                modes.join(", ")
            ));
        }
    }
    print(format_args!(
        "{}, up to {}",
        plural(trials.len(), "site"),
        plural(survey.planned().count(), "trial")
    ));
    survey
        .report()
        .gaps
        .iter()
        .for_each(|gap| tracing::info!("{}", gap.detail));
}
