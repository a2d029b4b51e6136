//! The words for what the stand-in CUDA device could not do.

use std::collections::BTreeSet;

use faultsweep_inject::Api;

use crate::model::text::{one_line, plural, quoted_tail};
use crate::model::{End, Error, Facts, Options, Report, Result, Simulation};

const WAITS_FOR_KERNEL: &str =
    "it probably waits for a kernel's result, and the simulated device computes none";
/// In a trial's detail, the names of the functions stand between these two.
const UNSUPPORTED: [&str; 2] = [
    "; the simulated CUDA device does not support ",
    ", which it called after the fault",
];

fn waits_for_kernel(run: &Facts) -> bool {
    let timed_out =
        run.end == End::TimedOut || run.answers().any(|answer| answer.end == End::TimedOut);
    timed_out && run.snapshot.simulation.was_copying_back
}

/// What a trial's detail says of the stand-in.
pub(super) fn remarks(run: &Facts) -> String {
    let functions = &run.snapshot.simulation.unsupported_after_fault;
    let mut remarks = String::new();
    remarks.extend(
        (!functions.is_empty()).then(|| UNSUPPORTED.join(&one_line(&functions.join(", "), 400))),
    );
    remarks.extend(waits_for_kernel(run).then(|| format!("; {WAITS_FOR_KERNEL}")));
    remarks
}

/// What the summary says of the stand-in. It shows no detail of a trial that passed, so the
/// functions that those name are repeated here.
pub(super) fn notes(report: &Report) -> Vec<String> {
    let [before, after] = UNSUPPORTED;
    let details = report.trials.iter().map(|trial| &trial.detail);
    let lists = Vec::from_iter(
        details.filter_map(|detail| Some(detail.split_once(before)?.1.split_once(after)?.0)),
    );
    let functions = Vec::from_iter(BTreeSet::from_iter(
        lists.iter().flat_map(|list| list.split(", ")),
    ));
    let unsupported = (!lists.is_empty()).then(|| {
        format!(
            "{} may end otherwise on a real device: the simulated CUDA device does not support {}",
            plural(lists.len(), "trial"),
            one_line(&functions.join(", "), 400)
        )
    });
    match report.simulated {
        Some(_) => [Simulation::NOTICE.to_owned()]
            .into_iter()
            .chain(unsupported)
            .collect(),
        None => Vec::new(),
    }
}

/// Refuses a baseline that the stand-in could not serve.
pub(crate) fn check_served(run: &Facts, options: &Options) -> Result<()> {
    if waits_for_kernel(run) {
        let seconds = options
            .timeout
            .unwrap_or(Simulation::COPY_BACK_LIMIT.as_secs_f64());
        return Err(Error::Untestable(format!(
            "a run with no fault was still copying results back from the device after {seconds} s: {WAITS_FOR_KERNEL}{}\n\
             Give it a job with a fixed number of steps. If the job is only long, give --timeout.",
            quoted_tail(&run.printed())
        )));
    }
    let allocates = run
        .snapshot
        .samples
        .iter()
        .any(|sample| sample.api == Api::Cuda);
    if !allocates && !run.snapshot.simulation.static_runtimes.is_empty() {
        return Err(Error::Untestable(
            "the program did not get to use the device: it allocated no memory on the simulated CUDA device".to_owned(),
        ));
    }
    Ok(())
}
