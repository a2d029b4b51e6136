//! `squeeze`: the smallest limit that works, and the bands below it.

use faultsweep_sweep::report::Folder;
use faultsweep_sweep::text::{one_line, plural, shell_line};
use faultsweep_sweep::{Band, Result, Simulation, Squeeze, squeeze};

use super::args::SqueezeArgs;
use super::output::{WriteThrottle, log_baseline};
use super::progress::Progress;
use super::terminal::{paint, print};
use super::{exit_code, render, shim, signals};

pub fn main(SqueezeArgs { subject }: &SqueezeArgs) -> Result<u8> {
    let (command, options, jobs) = (&subject.program, subject.options(), subject.jobs);
    options.check()?;
    let program = shim::program(command, &options, jobs)?;
    signals::interrupt_runs()?;
    let folder = Folder::claim(&subject.out.path)?;
    let save = |found: &Squeeze| {
        folder.save_squeeze(found)?;
        render::squeeze_files(found, &folder)
    };

    tracing::info!("running twice with no limit: {}", shell_line(command));
    let (mut progress, mut throttle, mut latest) = (None, WriteThrottle::new(), None);
    let baselines = &mut |number, run: &_| log_baseline(&folder, command, number, run);
    let squeezed = squeeze(&program, &options, jobs, baselines, |band, run, found| {
        let progress = progress.get_or_insert_with(|| Progress::new(0, found.untried));
        progress.step(
            band.verdict,
            &format!("under a limit of {}", plural(band.from, "byte")),
            found.untried,
        );
        let found = latest.insert(found.clone());
        folder.place_bands(found);
        folder.write(
            &band.log(),
            &run.log(&format!(
                "{}  limit {}\n{}",
                band.verdict, band.from, band.detail
            )),
        )?;
        throttle.when_due(|| save(found))
    });
    drop(progress);
    if let Some(found) = &mut latest {
        found.complete = squeezed.is_ok();
        summarise(found);
        save(found)?;
    }
    Ok(exit_code(
        squeezed?
            .bands
            .iter()
            .all(|band| !band.verdict.is_finding()),
    ))
}

fn summarise(found: &Squeeze) {
    for (at, band) in found.bands.iter().enumerate() {
        let range = match found.complete && at + 1 == found.bands.len() {
            true => format!("from {} bytes", band.from),
            false => format!("{} to {} bytes", band.from, band.to),
        };
        print(format_args!("{}  {range}", paint(band.verdict)));
        if band.verdict.is_finding() {
            explain(band);
            print(format_args!("    replay: {}", one_line(&band.replay, 5000)));
        }
    }
    if found.adapts {
        print(
            "the program fits itself to its limit, so some limits were chosen by bisection, which \
             can miss a narrow range with another verdict",
        );
    }
    if found.simulated.is_some() {
        print(Simulation::NOTICE);
    }
    let runs = plural(found.runs, "run");
    match found.smallest_limit {
        _ if !found.complete => print(format_args!(
            "\nthe squeeze did not run to its end ({runs})"
        )),
        Some(limit) => print(format_args!(
            "\nthe smallest limit that works is {} ({runs})",
            plural(limit, "byte")
        )),
        None => print(format_args!("\nno limit works ({runs})")),
    }
}

/// Prints what happened at a band's lowest limit.
pub fn explain(band: &Band) {
    for line in band.refusal.iter().chain([&band.detail]) {
        print(format_args!("    {}", one_line(line, 500)));
    }
}
