//! The ggml hooks, the status trail and the guard, on the simulated ggml of `tests/fixtures/tables`.
//! Real ggml is in `layout`, in `stock`, and in the llama.cpp and Ollama tests.

mod exports;
mod guard;
mod layout;
mod stock;
mod tables;
mod trail;

use crate::common::fixtures::{compile, source};

/// How a program gets its ggml.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Build {
    /// A shared library whose every call of an export can be hooked, as GCC's is.
    Shared,
    /// One whose calls of its own exports cannot, as when Clang inlines them.
    Inlined,
    /// A private copy, with only the plug-in's own shared, as Ollama has it.
    Private,
}

const BUILDS: [Build; 3] = [Build::Shared, Build::Inlined, Build::Private];

/// The command line of the engine. Every part is compiled with `flags`, and the plug-in also with
/// `plug_in_flags`.
fn engine_with(build: Build, flags: &[&str], plug_in_flags: &[&str]) -> String {
    let make = |file: &str, output, more: &[&str]| {
        let flags = [flags, more, &["-lstdc++", "-std=c++17"]].concat();
        compile(&format!("tables/{file}"), output, &flags)
    };
    let library =
        |file, output, more: &[&str]| make(file, output, &[&["-shared", "-fPIC"], more].concat());
    let binding: &[&str] = if build == Build::Inlined {
        &["-Wl,-Bsymbolic"]
    } else {
        &[]
    };
    let base = library("base.cpp", "libggml-base.so", binding);
    let plug_in = library(
        "device.cpp",
        "libggml-device.so",
        &[&[base.as_str()], plug_in_flags].concat(),
    );
    let parts = match build {
        Build::Private => {
            ["llama.cpp", "base.cpp"].map(|file| source("tables").join(file).display().to_string())
        }
        _ => [library("llama.cpp", "libllama.so", &[&base]), base],
    };
    format!(
        "{} {plug_in}",
        make("engine.cpp", "engine", &[&parts[0], &parts[1], "-ldl"])
    )
}

fn engine(build: Build) -> String {
    engine_with(build, &[], &[])
}

/// What the engine prints when both its requests succeed.
const RIGHT: &str = "result 42\nresult 42\n";
