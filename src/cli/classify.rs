//! `classify`: the failure that ended each log's run, and what to do about it.

use std::fs::File;
use std::path::{Path, PathBuf};

use faultsweep::{Class, Diagnosis, Level, Memory, diagnose};
use faultsweep_sweep::text::{one_line, printable, shell_word};
use faultsweep_sweep::{Error, Result};
use indicatif::HumanBytes;
use serde_json::json;

use super::PASSED;
use super::args::ClassifyArgs;
use super::terminal::print;

/// A longer line is shown from near its evidence, for this many characters.
const LONGEST_LINE: usize = 4096;

pub fn main(args: &ClassifyArgs) -> Result<u8> {
    let standard_input = [PathBuf::from("-")];
    let mut unread = Vec::new();
    for path in if args.files.is_empty() {
        &standard_input[..]
    } else {
        &args.files
    } {
        let (name, found) = if *path == standard_input[0] {
            ("standard input".into(), diagnose(std::io::stdin().lock()))
        } else {
            (shell_word(path), File::open(path).and_then(diagnose))
        };
        if found.as_ref().is_ok_and(|found| found.is_empty) {
            tracing::warn!(
                "{name} is empty, so it shows nothing of the run; \
                 if the program logs to standard error, capture that with 2>&1"
            );
        }
        match found {
            Ok(found) if args.json => print(as_json(path, &found)),
            Ok(found) => print(as_text(path, &found)),
            Err(error) => unread.push(format!("cannot read {name}: {error}")),
        }
    }
    if unread.is_empty() {
        Ok(PASSED)
    } else {
        Err(Error::Usage(unread.join("\n")))
    }
}

fn next_step(found: &Diagnosis) -> Option<&'static str> {
    let classification = &found.classification;
    let by_token = (classification.evidence()).is_some_and(|it| it.level == Level::Token);
    Some(match (classification.class(), found.memory) {
        (Class::None, _) => return None,
        (Class::OutOfMemory, _) if by_token => {
            "ask for less, release other charges first, or raise the pool's limit"
        }
        (_, _) if by_token => {
            "the pool refused by its own rules, so check its policy and when it is sealed"
        }
        (Class::OutOfMemory, Some(Memory::Device)) => {
            "use a smaller batch, context or model, or free the device's memory of other processes"
        }
        (Class::OutOfMemory, Some(Memory::Host)) => {
            "use a smaller batch or model, or raise the memory limit of the machine, container or job"
        }
        (Class::OutOfMemory, _) => {
            "use a smaller batch, context or model, or make more memory available"
        }
        (Class::DeviceLost, _) => {
            "restart the process, since its device context is gone; if this recurs, look for a faulty \
             kernel, and for resets in the system's log"
        }
        (Class::Unavailable, _) => {
            "check that the device, its driver and the libraries are installed and visible to the \
             process; `faultsweep devices` lists the GPUs that it can see"
        }
        (Class::Unsupported, _) => {
            "use another data type, back end or build that supports this; a retry cannot help"
        }
        (Class::InvalidArgument, _) => {
            "correct the value, shape or setting that the line names; a retry cannot help"
        }
        _ if classification.hint().is_some() => {
            "if a memory pool refused this request, have its message carry the token POOL_EXHAUSTED"
        }
        _ => {
            "the log shows no cause of a known class, so read the lines around this one; for a crash \
             or a kill, also read the system's log"
        }
    })
}

fn as_json(path: &Path, found: &Diagnosis) -> serde_json::Value {
    let (classification, line) = (&found.classification, found.line.as_ref());
    json!({
        "path": path.to_string_lossy(),
        "class": classification.class(),
        "status": classification.status(),
        "evidence": classification.evidence(),
        "hint": classification.hint(),
        "line_number": line.map(|line| line.number),
        "line": line.map(|line| console::strip_ansi_codes(&line.text)),
        "memory": found.memory,
        "requested_bytes": found.requested_bytes,
        "next": next_step(found),
    })
}

fn as_text(path: &Path, found: &Diagnosis) -> String {
    let classification = &found.classification;
    let mut text = format!(
        "{}: {} ({})",
        one_line(&path.to_string_lossy(), LONGEST_LINE),
        classification.class(),
        classification.status()
    );
    let mut row = |name: &str, value: &str| text += &format!("\n    {name:<9} {value}");
    let evidence = classification.evidence();
    if let Some(line) = &found.line {
        let words = evidence.map_or("", |evidence| &evidence.text);
        row(&format!("line {}", line.number), &shown(&line.text, words));
    }
    if let Some(evidence) = evidence {
        let words = one_line(&evidence.text, LONGEST_LINE);
        row("evidence", &format!("{words} ({})", evidence.level));
    }
    if let Some(hint) = classification.hint() {
        row(
            "hint",
            &format!("the failure says \"{hint}\", but has no token, code or known message"),
        );
    }
    if let Some(memory) = found.memory {
        row("memory", &format!("{memory} memory ran out"));
    }
    if let Some(bytes) = found.requested_bytes {
        row("requested", &HumanBytes(bytes).to_string());
    }
    if let Some(step) = next_step(found) {
        row("next", step);
    }
    text
}

/// `line`, fit for a terminal. If it is too long, this is the part that holds `evidence`.
fn shown(line: &str, evidence: &str) -> String {
    let line = printable(line);
    let end = line.find(evidence).map_or(0, |at| at + evidence.len());
    if end <= LONGEST_LINE {
        return one_line(&line, LONGEST_LINE);
    }
    let start = line.floor_char_boundary(end - LONGEST_LINE / 2);
    format!("…{}", one_line(&line[start..], LONGEST_LINE))
}
