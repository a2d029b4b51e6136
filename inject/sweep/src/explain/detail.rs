//! Says in a line what happened in a run.

use crate::model::text::{one_line, plural, signal_name};
use crate::model::{
    Answer, Crash, End, Facts, Finding, Hang, Language, Mark, Misreport, Poison, Problem, Verdict,
};

/// The line for `finding`, which is the judge's decision on `run`.
pub(crate) fn detail(finding: &Finding, run: &Facts) -> String {
    let quote = |joint: &str| {
        finding
            .key_line
            .as_ref()
            .map_or_else(String::new, |line| format!("{joint}{line}"))
    };
    let outcome = outcome(&run.first);
    let mut line = match &finding.problem {
        Some(Problem::Hang(hang)) => hang_words(hang) + &quote(" after: "),
        Some(Problem::Crash(crash @ (Crash::Panic(None) | Crash::Sanitizer(_)))) => {
            crash_words(crash) + &quote(": ")
        }
        Some(Problem::Crash(crash)) => crash_words(crash) + &quote(" after: "),
        Some(Problem::WrongResult(difference)) => {
            let nmse = difference
                .nmse
                .map_or_else(String::new, |nmse| format!(" (NMSE {nmse:.3e})"));
            format!(
                "claimed success, but {}{nmse}{}",
                difference.text,
                quote(&format!("; it printed {}: ", finding.class))
            )
        }
        Some(Problem::Poison(poison)) => match poison {
            Poison::WrongAnswer(difference) => format!(
                "with the fault gone, the next answer was wrong: {}",
                difference.text
            ),
            Poison::KeepsFailing { failures: 1 } => format!(
                "with the fault gone, the next request failed too{}",
                quote(": ")
            ),
            Poison::KeepsFailing { failures } => {
                format!(
                    "after {failures} failed requests, one with no fault failed too{}",
                    quote(": ")
                )
            }
            Poison::ReadyWhileFailing => format!(
                "it still says that it is ready, but the next request failed too{}",
                quote(": ")
            ),
            Poison::EndedProcess(end) => {
                format!("with the fault gone, the next call ended the process ({end})")
            }
        },
        Some(Problem::Misreport(misreport)) => match misreport {
            Misreport::Returned {
                right,
                got: Some(_),
            } => format!(
                "{outcome}, not {right:?}: {}",
                one_line(&run.first.said, 160)
            ),
            Misreport::Returned { right, got: None } => {
                format!("{outcome}, in place of returning {right:?}")
            }
            Misreport::Stated { right, got } => {
                format!("{outcome}, and it stated {got}, not {right}{}", quote(": "))
            }
            Misreport::WrongClass { right } => format!(
                "{outcome}, and it reads as {}, not {right}{}",
                finding.class,
                quote(": ")
            ),
            Misreport::NoCause if finding.key_line.is_none() => {
                format!("{outcome}, and it says nothing")
            }
            Misreport::NoCause => format!("{outcome}, and it names no cause{}", quote(": ")),
            Misreport::NoReply => format!(
                "the server dropped the connection and gave no whole reply{}",
                quote(": ")
            ),
            Misreport::BrokeContract(unmet) => format!(
                "{outcome}, and it does not meet --expect {}{}",
                one_line(unmet, 160),
                quote(": ")
            ),
        },
        Some(Problem::Leak) => {
            let bytes = finding
                .leaks
                .iter()
                .map(|leak| leak.bytes)
                .fold(0, u64::saturating_add);
            format!("{} never freed", plural(bytes, "byte"))
        }
        Some(Problem::HostLeak(bytes)) => format!(
            "{} of host memory never freed, as LeakSanitizer reports",
            plural(*bytes, "byte")
        ),
        Some(Problem::Growth { bytes, on_host }) => {
            let place = if *on_host { "host" } else { "device" };
            format!(
                "each failed request keeps {} more of {place} memory",
                plural(*bytes, "byte")
            )
        }
        Some(Problem::NeverFired) => format!("the fault never fired ({})", run.first.end),
        None if finding.verdict == Verdict::Reported => outcome + &quote(": "),
        None if finding.verdict == Verdict::Unchecked => {
            "succeeded; the result was not compared".to_owned()
        }
        None => "succeeded with the right result".to_owned(),
    };
    if finding.marks.contains(&Mark::GaveUpDevice) {
        line += "; it gave up the device and went on without it";
    }
    if finding.marks.contains(&Mark::Deliberate) {
        line += "; the stop was deliberate";
    }
    if let Some(crash) = &finding.worker_crash {
        line += &format!(
            "; the server replaced a worker that ended in {}",
            crash_words(crash)
        );
    }
    line + &super::simulation::remarks(run)
}

fn outcome(answer: &Answer) -> String {
    match (answer.status, answer.end) {
        (Some(status), _) => format!("returned {status:?}"),
        (None, End::Exited(0)) => "an error in the response".to_owned(),
        (None, end) => end.to_string(),
    }
}

fn hang_words(hang: &Hang) -> String {
    match hang {
        Hang::Unfinished {
            end,
            before_ready: true,
        } => format!("not ready and {end}"),
        Hang::Unfinished {
            end,
            before_ready: false,
        } => end.to_string(),
        Hang::AfterFailures { end, failures } => {
            format!("{end}, once {} had failed", plural(*failures, "request"))
        }
        Hang::EndedByWatchdog(signal) => format!(
            "still running when one of its own processes ended it with {}",
            signal_name(*signal)
        ),
        Hang::IgnoredStop => {
            "it did not end on SIGTERM, as it does with no fault, and was killed".to_owned()
        }
    }
}

fn crash_words(crash: &Crash) -> String {
    match crash {
        Crash::Signal(signal) => signal_name(*signal),
        Crash::HandledSignal(signal, Some(code)) => {
            format!("{} (exit {code})", signal_name(*signal))
        }
        Crash::HandledSignal(signal, None) => {
            format!("{} (caught by a handler)", signal_name(*signal))
        }
        Crash::Exception(Some(name)) => format!("uncaught {}", one_line(name, 160)),
        Crash::Exception(None) => "an uncaught exception".to_owned(),
        Crash::Sanitizer(name) => name.clone(),
        Crash::Panic(Some(Language::Go)) => "a Go panic".to_owned(),
        Crash::Panic(Some(_)) => "a Rust panic".to_owned(),
        Crash::Panic(None) => "a panic".to_owned(),
        Crash::Vanished => "death by a signal".to_owned(),
        Crash::ServerEnded(end) => format!("the server ended by itself ({end})"),
    }
}
