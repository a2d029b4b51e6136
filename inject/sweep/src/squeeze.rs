//! Finds the smallest memory limit that works, and what happens at each limit below.

use faultsweep_classifier::Class;
use faultsweep_inject::Watch;

use crate::baselines::{Baselines, OnBaseline, check_record};
use crate::explain::{detail, refusals};
use crate::explore::{ATTEMPTS, LimitSearch, Scope};
use crate::jobs::with_jobs;
use crate::judge::InjectedFaults;
use crate::model::{Band, Error, Facts, Options, Result, Squeeze, Verdict};
use crate::run::{FileWatch, Subject, language_of_programs};

/// The most limits that one squeeze tries.
const MAX_RUNS: usize = 2_000;

fn update(found: &mut Squeeze, search: &LimitSearch) {
    found.bands = search.bands();
    found.smallest_limit = found
        .bands
        .iter()
        .find(|band| band.works())
        .map(|band| band.from);
    (found.runs, found.untried, found.adapts) =
        (search.runs(), search.untried.len(), search.adapts);
}

/// Squeezes `subject`, `jobs` runs at a time. `progress` is given each run and all that is known after it.
///
/// # Errors
///
/// When the baselines are unsound, nothing is allocated, the limit has no effect, or the runs change
/// the program or what it does with no limit.
pub fn squeeze(
    subject: &dyn Subject,
    options: &Options,
    jobs: usize,
    on_baseline: OnBaseline,
    mut progress: impl FnMut(&Band, &Facts, &Squeeze) -> Result<()>,
) -> Result<Squeeze> {
    let baselines = &baselines(subject, options, on_baseline)?;
    let mut found = Squeeze::new(subject.command(), options, baselines.identity(options));
    let mut search = LimitSearch::new(
        baselines
            .runs
            .each_ref()
            .map(|run| &run.snapshot.boundaries[..]),
    )
    .ok_or_else(|| {
        Error::Untestable(
            "the program allocates nothing that a limit applies to\nCheck that it \
         uses the GPU. To limit its host memory, give --api host."
                .to_owned(),
        )
    })?;
    with_jobs(jobs, &|&limit| run_under(baselines, limit), |running| {
        while !search.untried.is_empty() {
            if search.runs() + search.untried.len() > MAX_RUNS {
                return Err(Error::Untestable(format!(
                    "the program has more than {MAX_RUNS} memory boundaries (limits at which an \
                     allocation starts to fail), and a squeeze tries at most that \
                     many\nGive it a smaller job, or choose one \
                     API with --api."
                )));
            }
            search
                .untried
                .iter()
                .take(jobs.max(1))
                .for_each(|&limit| running.start(limit));
            // In order, so that the limits that are tried do not depend on which run ends first.
            let mut runs = Vec::from_iter(std::iter::from_fn(|| running.wait()));
            runs.sort_by_key(|(limit, _)| *limit);
            for (_, run) in runs {
                let (band, run) = run?;
                search.add(band.clone(), &run.snapshot.boundaries);
                update(&mut found, &search);
                progress(&band, &run, &found)?;
            }
        }
        Ok(())
    })?;
    match baselines.disagreement()? {
        Some(disagreement) => Err(refusals::damaged_state(
            baselines.runs[0].role,
            &disagreement,
        )),
        None => Ok(Squeeze {
            complete: true,
            ..found
        }),
    }
}

/// Runs the baselines, and then `subject` under one limit, as a squeeze does.
///
/// # Errors
///
/// When the baselines are unsound, or the limit has no effect.
pub fn try_limit(subject: &dyn Subject, options: &Options, limit: u64) -> Result<(Band, Facts)> {
    run_under(&baselines(subject, options, &mut |_, _| Ok(()))?, limit)
}

fn baselines<'a>(
    subject: &'a dyn Subject,
    options: &Options,
    on_baseline: OnBaseline,
) -> Result<Baselines<'a>> {
    Baselines::run(
        subject,
        options,
        &Scope::new(options)?,
        Watch::Boundaries,
        &mut FileWatch::default(),
        on_baseline,
    )
}

fn run_under(baselines: &Baselines, limit: u64) -> Result<(Band, Facts)> {
    let mut request = baselines.request.clone();
    request.setup.limit = Some(limit);
    let injected = InjectedFaults {
        classes: vec![Class::OutOfMemory],
        function: None,
        fired: true,
    };
    let attempt = || {
        let mut run = baselines.subject.observe(&request)?;
        // A limit is never lifted, so a server that fails again is not poisoned.
        run.second
            .take_if(|second| second.failed && !second.end.is_hang());
        check_record(&run)?;
        Ok::<_, Error>((baselines.judge.judge(&run, &injected), run))
    };
    let (mut finding, mut run) = attempt()?;
    // As in a sweep, a last line may have been lost.
    for _ in 1..ATTEMPTS {
        if finding.causeless {
            (finding, run) = attempt()?;
        }
    }
    baselines.check_modules()?;
    let refusal = run
        .snapshot
        .refusals
        .first()
        .map(|refused| refused.text.clone());
    if refusal.is_none() && run.snapshot.boundaries.iter().any(|&total| total > limit) {
        return Err(refusals::limit_without_effect(
            limit,
            language_of_programs(&baselines.runs[0]),
        ));
    }
    // The question is whether the limit is enough, which a leak on the way does not change.
    let verdict = match finding.verdict {
        Verdict::Leaked if run.first.failed => Verdict::Reported,
        Verdict::Leaked if baselines.request.setup.simulated_bytes.is_some() => Verdict::Unchecked,
        Verdict::Leaked => Verdict::Recovered,
        verdict => verdict,
    };
    let detail = detail(&finding, &run);
    Ok((
        Band {
            from: limit,
            to: limit,
            verdict,
            detail,
            refusal,
            replay: String::new(),
        },
        run,
    ))
}
