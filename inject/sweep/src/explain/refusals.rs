//! Why runs with no fault cannot be trusted, and what the user can do about it.

use std::time::Duration;

use faultsweep_classifier::Status;
use faultsweep_inject::Api;

use crate::model::text::{one_line, quoted_tail, shell_word};
use crate::model::{
    Answer, Captured, Difference, End, Error, Facts, Language, Options, Result, Role,
};

/// Refuses a baseline that did not succeed within `limit`.
pub fn check_success(run: &Facts, limit: Duration) -> Result<()> {
    let output = || quoted_tail(&run.printed());
    let seconds = limit.as_secs_f64();
    let message = if let Some(last_try) = &run.last_ready_try {
        unready(run, last_try, seconds, &output())
    } else if let Some(panic) = &run.panic {
        format!("the closure panics with no fault: {panic}\nMake it succeed without a fault first.")
    } else if run.role == Role::Closure && run.first.status.is_none() {
        format!(
            "the closure gave no answer with no fault ({}){}\nEach trial reruns the test, so the \
             test must reach this sweep every time, on the test's own thread.",
            run.end,
            output()
        )
    } else if let Some(answer) = run.answers().find(|answer| answer.failed) {
        let reports = run.reports.iter().filter(|_| !run.sanitizer_log.is_empty());
        let server_end = match run.server.ended_by_itself {
            true => format!("\nThe server itself ended ({}){}", run.end, output()),
            false => String::new(),
        };
        failed(run.role, answer, seconds)
            + &server_end
            + &String::from_iter(
                reports
                    .take(1)
                    .map(|report| format!("\nA sanitizer reports: {}", report.message)),
            )
    } else {
        return Ok(());
    };
    Err(Error::Untestable(message))
}

fn unready(run: &Facts, last_try: &str, seconds: f64, output: &str) -> String {
    let said = run.first.said.to_lowercase();
    let taken = ["address already in use", "couldn't bind", "failed to bind"]
        .iter()
        .any(|sign| said.contains(sign));
    let advice = if taken {
        "Its port is taken. Write {port} in place of the port number in the command, --ready and \
         --probe, and each run will get a free port."
    } else {
        "Check that --ready succeeds against the server by hand, and that both use the same port. If it is only slow, raise --timeout."
    };
    match run.end {
        End::TimedOut => format!(
            "the server never got ready in {seconds} s. It printed:{output}\nThe last try of --ready gave:{}\n{advice}",
            quoted_tail(last_try)
        ),
        end => format!("the server ended before it was ready ({end}){output}\n{advice}"),
    }
}

fn failed(role: Role, answer: &Answer, seconds: f64) -> String {
    let who = match role {
        Role::Command => "the command",
        Role::Server => "the probe",
        Role::Closure => "the closure",
    };
    let said = quoted_tail(&answer.said);
    match (answer.end, answer.status) {
        (_, Some(status)) => format!(
            "{who} returns {status:?} with no fault{said}\nMake it return {:?} without a fault first.",
            Status::Success
        ),
        (End::TimedOut, _) => format!(
            "{who} did not end in {seconds} s with no fault{said}\nRaise --timeout if it is only \
             slow. A server needs --ready and --probe, and a program that reads input needs \
             --stdin FILE."
        ),
        (End::Deadlocked, _) => format!(
            "{who} is {}, with no fault{said}\nMake it finish by itself first.",
            answer.end
        ),
        (End::Flooded, _) => format!(
            "{who} was {} with no fault{said}\nGive it a job that ends, since a sweep runs it many times.",
            answer.end
        ),
        (End::Exited(0), _) => format!(
            "{who} got a response with an error, with no fault{said}\nMake the request succeed without faultsweep first."
        ),
        (end, _)
            if role == Role::Server && answer.result().is_none_or(|result| result.total() == 0) =>
        {
            format!(
                "{who} fails with no fault ({end}), and shows no response{said}\nThe probe must \
                 print the server's response. With curl, use `curl -sS --fail-with-body`."
            )
        }
        (end, _) => format!(
            "{who} fails with no fault ({end}){said}\nA sweep needs a command that exits with 0 \
             when nothing is injected, so make it succeed by itself first. It gets no input \
             unless you give --stdin FILE."
        ),
    }
}

/// Refuses a baseline that made no call in the `wanted` APIs.
pub fn check_calls(run: &Facts, wanted: &[Api], language: impl FnOnce() -> Language) -> Result<()> {
    if run.snapshot.sites.iter().any(|seen| seen.hits > 0) {
        return Ok(());
    }
    if run.role == Role::Closure {
        return Err(Error::Untestable(
            "no call seen: the closure makes no charge and passes no point, so there is nothing \
             to fail\nCharge its allocations to a pool, or declare a fault point where it can \
             fail."
                .to_owned(),
        ));
    }
    let names = |apis: &[Api]| {
        apis.iter()
            .map(Api::to_string)
            .collect::<Vec<_>>()
            .join(",")
    };
    let mut message = format!(
        "no call seen: the program made no call that can fail, in {}",
        names(wanted)
    );
    let others: Vec<_> = run
        .snapshot
        .apis
        .iter()
        .copied()
        .filter(|api| !wanted.contains(api))
        .collect();
    if !others.is_empty() {
        message += &format!("\n  It does use other APIs: try --api {}.", names(&others));
    }
    message += if !wanted.contains(&Api::Host) {
        "\n  If the program computes on the CPU, try --api host, which fails its large allocations of host memory."
    } else if run.snapshot.left_out_imports {
        "\n  Host: allocations smaller than --min-size are left out, and so are those of Python's \
         start-up and imports. Lower --min-size, or give --include-imports."
    } else {
        "\n  Host: allocations smaller than --min-size are left out. Lower --min-size."
    };
    for what in run
        .snapshot
        .unseen
        .iter()
        .chain(&run.snapshot.own_allocators)
    {
        message += &format!("\n  A gap in coverage: {}.", one_line(what, 400));
    }
    let causes = [
        (
            Api::Vulkan,
            "Vulkan: a program that finds no device may use the CPU; llama.cpp needs GGML_VK_VISIBLE_DEVICES=0 to use lavapipe.",
        ),
        (
            Api::Vulkan,
            "Vulkan: some programs open the driver directly when VK_DRIVER_FILES is set, which bypasses layers; unset it.",
        ),
        (
            Api::Ggml,
            "ggml: it must be a shared library (BUILD_SHARED_LIBS=ON), or load its back ends as plug-ins.",
        ),
        (
            Api::Linked,
            match language() {
                Language::Rust => {
                    "Linked code: it must call faultsweep::enable_injection(), and be built with the feature `inject`."
                }
                _ => {
                    "Linked code: it must call faultsweep_enable_injection() before its first charge or point."
                }
            },
        ),
    ];
    for (_, cause) in causes.iter().filter(|(api, _)| wanted.contains(api)) {
        message += &format!("\n  {cause}");
    }
    message += "\n  Any API: the hooks are loaded with LD_PRELOAD, so the program must be neither static nor set-uid.";
    Err(Error::Untestable(message))
}

const RESULT_ADVICE: &str = "Name the file that holds the result with --output FILE, or give --exit-only if the program checks itself.";

/// Refuses a baseline that did not write one of its `--output` files.
pub fn check_outputs(run: &Facts, options: &Options) -> Result<()> {
    let mut files = options.output_files().iter().zip(&run.first.results);
    match files.find(|(_, result)| result.is_none()) {
        Some((path, _)) => Err(Error::Untestable(format!(
            "the run did not write --output {}\nCheck that the program writes this file. A \
             relative path starts at the working folder.",
            path.display()
        ))),
        None => Ok(()),
    }
}

/// For a baseline whose result has nothing to compare.
pub fn empty_result(run: &Facts) -> Error {
    let has_text = |result: &Captured| {
        result
            .whole()
            .is_some_and(|bytes| !bytes.trim_ascii().is_empty())
    };
    Error::Untestable(match run.first.results.iter().flatten().any(has_text) {
        true => format!(
            "the result is empty once ignored text and keys are left out, so a wrong one could \
             not be seen\nMake --ignore and --ignore-key match less. {RESULT_ADVICE}"
        ),
        false => format!(
            "the result is empty, so a wrong one could not be seen\nEach trial's \
         result is compared with that of a run with no fault. By default, the result is standard \
         output. {RESULT_ADVICE}"
        ),
    })
}

/// For two baselines whose results differ so.
pub fn disagreement(role: Role, difference: &Difference) -> Error {
    let advice = match role {
        Role::Closure => "Return only what is the same on every run.".to_owned(),
        Role::Command | Role::Server => format!(
            "Fix the program's seed, or leave out what varies with --ignore REGEX or --ignore-key \
             KEY. If only numbers vary, give them a tolerance with --nmse TOL{}. Or judge the \
             result with your own --check CMD, or compare no result with --exit-only.",
            difference
                .nmse
                .map_or_else(String::new, |nmse| format!(" (these differ by {nmse:.1e})"))
        ),
    };
    Error::Untestable(format!(
        "two runs with no fault disagree: {}\n{advice}",
        difference.text
    ))
}

/// A hint for a command that returned while processes of its own were still running, if it did.
pub fn background_hint(run: &Facts) -> Option<String> {
    let program = run
        .left_running
        .first()
        .filter(|_| run.role == Role::Command && run.end == End::Exited(0))?;
    Some(format!(
        "The command returned while {} was still running in the background, and a run ends when its command does. \
         Keep the program in the foreground or `wait` for it. For a server, give --ready and --probe.",
        shell_word(program.file_name()?)
    ))
}

/// For a limit that the program's pools did not read.
pub fn limit_without_effect(limit: u64, language: Language) -> Error {
    let advice = match language {
        Language::Rust => "build the root pool with `.env()`",
        _ => "create the root pool with the flag FAULTSWEEP_POOL_ENV",
    };
    Error::Untestable(format!(
        "a limit of {limit} bytes has no effect on the program, which allocated more and was not \
         refused\nIf the program links faultsweep, its pools must read the limit from the \
         environment: {advice}."
    ))
}

/// For a run with no fault that no longer does what the baselines did, when no one trial is to blame.
pub fn damaged_state(role: Role, disagreement: &str) -> Error {
    let advice = match role {
        Role::Closure => {
            "Have the closure make the files that it needs, in a new folder each time."
        }
        Role::Command | Role::Server => {
            "Restore the files that the trials changed, and give --reset CMD to restore them \
             before each run. Runs that overlap (--jobs) must keep their files in {dir}."
        }
    };
    Error::Untestable(format!(
        "the trials have left something behind that changes later runs, so their verdicts cannot be trusted: \
         a run with no fault now {disagreement}\n{advice}"
    ))
}
