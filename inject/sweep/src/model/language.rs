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

    /// The language of the code at `frame`. Without its file, the other names of its module tell.
    pub fn at<'a>(frame: &Frame, others: impl Iterator<Item = &'a Frame> + Clone) -> Self {
        let module = others.filter(|other| other.module == frame.module);
        let named = |wanted: fn(&str) -> bool| {
            module
                .clone()
                .filter_map(|frame| frame.symbol.as_deref())
                .any(wanted)
        };
        if frame.is_python() || frame.is_interpreter() {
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
