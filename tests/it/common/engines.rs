//! Real engines, from conda-forge. Tests that use them are `#[ignore]`d, and `scripts/test` runs
//! them where micromamba is installed.

use std::path::PathBuf;
use std::process::Command;

use super::Ran;
use super::fixtures::{cached, python_with, root};

/// The folder in which the conda-forge package `spec` is installed.
pub fn conda(spec: &str) -> PathBuf {
    let name = spec.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let folder = cached(&format!("conda-{name}"), |folder| {
        let mut micromamba = Command::new("micromamba");
        micromamba
            .args(["create", "--yes", "--quiet", "-c", "conda-forge", "-p"])
            .arg(folder.join("env"))
            .arg(spec);
        Ran::of(&mut micromamba).exits(0);
    });
    folder.join("env")
}

pub fn llama() -> PathBuf {
    conda("llama.cpp=9222")
}

/// The folder of ggml's source in this release of the crate that packages llama.cpp.
pub fn ggml_source(release: &str) -> PathBuf {
    let mut fetch = Command::new(root().join("integrations/ggml/fetch-headers"));
    Ran::of(fetch.arg(release))
        .exits(0)
        .stdout
        .trim_end()
        .into()
}

/// A model with random weights, made by `scripts/random_model.py` with these arguments.
pub fn model(name: &str, arguments: &[&str]) -> PathBuf {
    let folder = cached(&format!("model-{name}"), |folder| {
        let python = python_with("gguf", &["gguf", "numpy"]).join("bin/python");
        let script = root().join("scripts/random_model.py");
        Ran::of(
            Command::new(python)
                .arg(script)
                .arg(folder.join("model.gguf"))
                .args(arguments),
        )
        .exits(0);
    });
    folder.join("model.gguf")
}

pub fn tiny_model() -> PathBuf {
    model("tiny", &[])
}

fn completion() -> String {
    let (program, model) = (llama().join("bin/llama-completion"), tiny_model());
    format!(
        "{} -m {} -p hello --temp 0 -no-cnv --no-warmup -fit off -t 1",
        program.display(),
        model.display()
    )
}

/// llama.cpp making eight tokens.
pub fn short() -> String {
    completion() + " -n 8"
}

/// llama.cpp making so many tokens that it shifts its cache.
pub fn long() -> String {
    completion() + " -n 400 -c 256 --context-shift -ub 32 -ctk q8_0"
}
