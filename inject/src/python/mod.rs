//! What faultsweep knows of CPython: its frames, its exceptions, and which code is the user's.

mod exception;
pub mod forks;
mod frames;
mod traceback;

pub use exception::{Exception, Meaning, Origin, blames_something_else};
pub(crate) use frames::unreadable_version;
pub use frames::{Frames, LiveFrame, attach, frames, is_free_threaded};
pub use traceback::without_tracebacks;

use crate::Module;

/// The `module` of a Python frame in a report.
pub const MODULE: &str = "python";

/// Whether a native module with this file name is the interpreter, as `libpython3.12.so.1.0` is.
pub fn is_interpreter(file_name: &[u8]) -> bool {
    let name = file_name.strip_prefix(b"lib").unwrap_or(file_name);
    name.strip_prefix(b"python")
        .is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_digit))
}

/// Whose code a Python source file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The standard library's.
    Standard,
    /// An installed package's.
    Package,
    /// The user's.
    User,
}

impl Source {
    /// Whose code the file at `path` is.
    pub fn of(path: &[u8]) -> Self {
        let folders = || path.split(|&byte| byte == b'/').rev().skip(1);
        let is_standard_folder = |(folder, parent): (&[u8], &[u8])| {
            folder.starts_with(b"python3") && parent.starts_with(b"lib")
        };
        if folders().any(|folder| folder == b"site-packages" || folder == b"dist-packages") {
            Self::Package
        } else if path.starts_with(b"<frozen ")
            || folders().zip(folders().skip(1)).any(is_standard_folder)
        {
            Self::Standard
        } else {
            Self::User
        }
    }
}

/// Whether the calling thread is starting or stopping the interpreter, or importing anything but the
/// user's own code. It allocates nothing.
pub fn is_starting_or_importing() -> bool {
    let Some(frames) = frames() else {
        return false;
    };
    let mut has_frames = false;
    for frame in frames {
        has_frames = true;
        let decided = frame.with_names(|file, _| match file {
            _ if file.starts_with(b"<frozen importlib.") || file == b"<frozen zipimport>" => {
                Some(true)
            }
            // Libraries make code with names such as `<string>` while they are imported.
            _ if !file.starts_with(b"<") && Source::of(file) == Source::User => Some(false),
            _ => None,
        });
        if let Some(is_importing) = decided {
            return is_importing;
        }
    }
    let mut is_in_interpreter = false;
    if !has_frames {
        crate::walk_stack(&mut |frame| {
            let module = Module::at(frame.address.wrapping_sub(1));
            is_in_interpreter =
                module.is_some_and(|(module, _)| is_interpreter(module.file_name()));
            !is_in_interpreter && frame.address != 0
        });
    }
    is_in_interpreter
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_belongs_to_the_standard_library_a_package_or_the_user() {
        for (path, source) in [
            ("/usr/lib/python3.11/json/decoder.py", Source::Standard),
            ("/usr/lib64/python3.13t/threading.py", Source::Standard),
            ("<frozen runpy>", Source::Standard),
            (
                ".venv/lib/python3.12/site-packages/torch/nn/functional.py",
                Source::Package,
            ),
            (
                "/usr/lib/python3/dist-packages/numpy/__init__.py",
                Source::Package,
            ),
            ("/srv/python3-service/lib/model.py", Source::User),
            ("/srv/site-packages.py", Source::User),
            ("<string>", Source::User),
        ] {
            assert_eq!(Source::of(path.as_bytes()), source, "{path}");
        }
    }

    #[test]
    fn only_the_interpreters_own_files_are_the_interpreter() {
        for name in ["python", "python3.14t", "libpython3.10.so.1.0"] {
            assert!(is_interpreter(name.as_bytes()), "{name}");
        }
        for name in ["libtorch_python.so", "python_bindings.so", "libpythonic.so"] {
            assert!(!is_interpreter(name.as_bytes()), "{name}");
        }
    }
}
