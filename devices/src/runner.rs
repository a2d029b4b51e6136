//! Runs a probe for each library, all at once, on the sweep's process runner.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;
use std::{io, panic, thread};

use faultsweep_sweep::{ReapedOutput, run_with_own_reaper};

use crate::libraries::Library;
use crate::listing::{DeviceRecord, Listing};
use crate::restart;

/// Gives the devices of each library that answered within `limit`, in the order of the libraries.
pub(crate) fn probe_all(
    libraries: Vec<Library>,
    limit: Duration,
    warnings: &mut Vec<String>,
) -> Vec<(Library, Vec<DeviceRecord>)> {
    let outputs: Vec<io::Result<_>> = thread::scope(|scope| {
        let start = |library| {
            let run = move || run_with_own_reaper(restart::reaper_command(library)?, limit);
            thread::Builder::new().spawn_scoped(scope, run)
        };
        let threads: Vec<_> = libraries.iter().map(start).collect();
        let outputs = threads.into_iter().map(|thread| {
            let joined = thread?.join();
            joined.unwrap_or_else(|payload| panic::resume_unwind(payload))
        });
        outputs.collect()
    });
    let mut listings = Vec::new();
    for (library, output) in libraries.into_iter().zip(outputs) {
        let output = output.map_err(|error| format!("cannot start a probe: {error}"));
        match output.and_then(|output| listing_in(&output, limit)) {
            Ok(Listing { records, problems }) => {
                warnings.extend(problems.iter().map(|problem| library.warning(problem)));
                listings.push((library, records));
            }
            Err(problem) => warnings.push(library.warning(problem)),
        }
    }
    listings
}

/// The probe's answer, or why there is none. An answer counts even if the probe then failed to end.
fn listing_in(output: &ReapedOutput, limit: Duration) -> Result<Listing, String> {
    // The constructors of the program's own libraries may have printed other lines.
    let mut lines = output.stdout.split(|&byte| byte == b'\n');
    if let Some(answer) = lines.find_map(|line| serde_json::from_slice(line).ok()) {
        return answer;
    }
    let how = match output.status {
        _ if output.timed_out => {
            return Err(format!("no answer within {} s", limit.as_secs_f64()));
        }
        Some(status) if status.signal().is_some() => format!("crashed ({status})"),
        Some(status) => format!("gave no answer ({status})"),
        None => "did not start".to_owned(),
    };
    const LONGEST_QUOTE: usize = 300;
    let tail = &output.stderr[output.stderr.len().saturating_sub(LONGEST_QUOTE)..];
    Err(match String::from_utf8_lossy(tail).trim().lines().last() {
        Some(line) => format!("the probe {how} after: {line}"),
        None => format!("the probe {how}"),
    })
}
