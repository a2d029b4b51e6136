//! Programs in Python: their frames, their exceptions, `--import`, and the package.

mod exceptions;
mod forks;
mod frames;
pub mod package;

use serde_json::Value;

use crate::common::Workdir;
use crate::common::fixtures::source;
use crate::kinds::items;

/// A working directory that has a copy of these fixtures.
fn workdir_with(files: &[&str]) -> Workdir {
    let workdir = Workdir::new();
    for file in files {
        workdir.write(file, std::fs::read(source("python").join(file)).unwrap());
    }
    workdir
}

/// A frame as `FUNCTION FILE:LINE`.
fn place(frame: &Value) -> String {
    format!(
        "{} {}:{}",
        frame["symbol"].as_str().unwrap(),
        frame["file"].as_str().unwrap(),
        frame["line"]
    )
}

/// The places of the Python frames of a stack, innermost first.
fn python_frames(frames: &Value) -> Vec<String> {
    items(frames)
        .iter()
        .filter(|frame| frame["module"] == "python")
        .map(place)
        .collect()
}
