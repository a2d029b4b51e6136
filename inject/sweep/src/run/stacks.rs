//! Puts names, files and lines on recorded stacks.

use std::sync::LazyLock;

use faultsweep_classifier::decode;
use faultsweep_inject::catalog::linked::POINT;
use faultsweep_inject::state::{Handling, StackKind, ThreadStack};
use faultsweep_inject::{RawFrame, Snapshot, Symbolizer};
use parking_lot::Mutex;

use super::python_source::{is_in_try, short_path};
use crate::model::{Frame, Site};

/// One for all jobs, since it holds the debug information of every module that it has read.
static SYMBOLIZER: LazyLock<Mutex<Symbolizer>> = LazyLock::new(Mutex::default);

/// Innermost first. Inlined calls are frames with one offset.
pub(crate) fn frames_of(stack: &[RawFrame]) -> Vec<Frame> {
    resolve(stack, &mut SYMBOLIZER.lock())
}

fn resolve(stack: &[RawFrame], symbolizer: &mut Symbolizer) -> Vec<Frame> {
    let mut frames = Vec::new();
    for raw in stack {
        frames.extend(symbolizer.resolve(raw).iter().map(|symbol| {
            let mut frame = Frame {
                module: raw.module_name().to_string_lossy().into_owned(),
                offset: format!("{:#x}", raw.offset),
                symbol: symbol.name.clone(),
                file: symbol.file.clone(),
                line: symbol.line,
                in_try: false,
            };
            if let Some((file, line)) = symbol
                .file
                .as_deref()
                .zip(symbol.line)
                .filter(|_| frame.is_users_python())
            {
                frame.in_try =
                    std::fs::read(file).is_ok_and(|source| is_in_try(&decode(&source), line));
                frame.file = Some(short_path(file));
            }
            frame
        }));
    }
    frames
}

/// Each signal that has ended a process of a run that observes, with its stack.
pub fn crash_stacks(snapshot: &Snapshot) -> impl Iterator<Item = (i32, Vec<Frame>)> {
    let is_fatal = |stack: &&ThreadStack| {
        stack.kind == StackKind::Signal && stack.handling != Handling::Returned
    };
    snapshot
        .stacks
        .iter()
        .filter(is_fatal)
        .map(|stack| (stack.signal, frames_of(&stack.frames)))
}

/// The name of the function that holds `frame`, whatever is inlined into it.
pub(crate) fn outermost_symbol(frame: &RawFrame) -> Option<String> {
    SYMBOLIZER.lock().resolve(frame).last()?.name.clone()
}

/// A recorded site as a report shows it, with no counts.
pub fn describe_site(site: &faultsweep_inject::Site) -> Site {
    Site::describe(site, &mut SYMBOLIZER.lock())
}

impl Site {
    /// A recorded site as a report shows it, with no counts, and with names from `symbolizer`.
    pub fn describe(site: &faultsweep_inject::Site, symbolizer: &mut Symbolizer) -> Self {
        let mut frames = resolve(&site.frames, symbolizer);
        // In linked code the ledger and the injector are on the stack, inside the line that matters.
        let at_line = |frame: &Frame| {
            frame.line == Some(site.line)
                && frame
                    .file
                    .as_ref()
                    .is_some_and(|file| file.ends_with(&site.file))
        };
        let c_entry = |frame: &Frame| {
            let symbol = frame.symbol.as_deref();
            matches!(
                symbol,
                Some("faultsweep_charge_at" | "faultsweep_point_hit")
            )
        };
        let own = frames
            .iter()
            .position(at_line)
            .or_else(|| Some(frames.iter().position(c_entry)? + 1))
            .unwrap_or_else(|| frames.iter().take_while(is_ours).count());
        frames.drain(..own);
        // Debug information gives a Rust point the line of its macro.
        if let Some(frame) = frames
            .first_mut()
            .filter(|_| site.function == POINT && site.line > 0)
        {
            (frame.file, frame.line) = (Some(site.file.clone()), Some(site.line));
        }
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        Self {
            id: site.id().to_string(),
            api: site.function.api().to_string(),
            function: site.function.get().name.to_owned(),
            label: given(&site.label),
            file: given(&site.file),
            line: Some(site.line).filter(|&line| line > 0),
            frames,
            ..Self::default()
        }
    }
}

fn is_ours(frame: &&Frame) -> bool {
    let symbol = frame
        .symbol
        .as_deref()
        .unwrap_or_default()
        .trim_start_matches('<');
    // Line tables give an inlined function its bare name.
    let inlined_hit = symbol == "hit"
        && frame
            .file
            .as_ref()
            .is_some_and(|file| file.ends_with("linked/point.rs"));
    inlined_hit
        || ["faultsweep_inject::", "faultsweep_ledger::"]
            .iter()
            .any(|own| symbol.starts_with(own))
}
