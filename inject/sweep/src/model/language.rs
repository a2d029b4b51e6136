//! The language that a program is written in, so that advice can fit it.

use super::Frame;

/// A language for which there is advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    C,
    Cpp,
    Rust,
    Go,
    Java,
    JavaScript,
    Python,
}

impl Language {
    fn of_file(file: &str) -> Option<Self> {
        Some(match file.rsplit_once('.')?.1 {
            "c" => Self::C,
            "cpp" | "cc" | "cxx" | "hpp" | "cu" | "hip" => Self::Cpp,
            "rs" => Self::Rust,
            "go" => Self::Go,
            "java" | "kt" | "scala" => Self::Java,
            "js" | "mjs" | "cjs" | "ts" => Self::JavaScript,
            "py" => Self::Python,
            _ => return None,
        })
    }

    /// The language of the code at `frame`, which is one of `stack`.
    pub fn at(frame: &Frame, stack: &[Frame]) -> Self {
        let module = || stack.iter().filter(|other| other.module == frame.module);
        let named = |wanted: fn(&str) -> bool| {
            module()
                .filter_map(|frame| frame.symbol.as_deref())
                .any(wanted)
        };
        if frame.module.contains("python") {
            Self::Python
        } else if let Some(language) = frame.file.as_deref().and_then(Self::of_file) {
            language
        } else if named(|name| {
            ["std::rt::", "std::sys::", "core::"]
                .iter()
                .any(|rust| name.starts_with(rust))
        }) {
            Self::Rust
        } else if named(|name| name.starts_with("_cgo_")) {
            Self::Go
        } else if named(|name| name.contains("::")) {
            Self::Cpp
        } else {
            Self::C
        }
    }
}
