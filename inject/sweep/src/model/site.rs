//! Sites and stacks as a report holds them.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, LazyLock};

use faultsweep_inject::python::{self, Source};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, Serializer};

use super::text::one_line;

/// A function and the stack that calls it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Site {
    /// The same on every run of the same build.
    pub id: String,
    /// The function's API.
    pub api: String,
    /// A native function, or `charge` or `point`.
    pub function: String,
    /// A charge's label, a point's name or a buffer's type.
    pub label: Option<String>,
    /// The source file of a charge or point.
    pub file: Option<String>,
    /// The line in `file`.
    pub line: Option<u32>,
    /// Its calls in a run with no fault.
    pub hits: u64,
    /// The most bytes that one call asked for.
    pub bytes: Option<u64>,
    /// The devices that its calls were about.
    pub devices: BTreeSet<u32>,
    /// Whether it is called after start-up: once a server is ready, or a computation has begun.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub serving: bool,
    /// Whether every run with no fault reaches it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub steady: bool,
    /// Innermost first. Inlined calls are frames with one offset.
    pub frames: Vec<Frame>,
}

/// One caller.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Frame {
    /// The name of the executable or library, or `python` for a frame of Python.
    pub module: String,
    /// The return address within it, in hexadecimal.
    pub offset: String,
    /// The demangled name, if known.
    pub symbol: Option<String>,
    /// The source file, where there is debug information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in `file`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Whether it is a line of the user's Python, in a `try` block that has an `except`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_try: bool,
}

/// Frames, innermost first. Equal stacks share their memory, since thousands of trials can have one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Vec<Frame>")]
pub struct Stack(Arc<[Frame]>);

impl Stack {
    /// Whether no frame is known.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<Vec<Frame>> for Stack {
    fn from(frames: Vec<Frame>) -> Self {
        static SHARED: LazyLock<Mutex<HashSet<Arc<[Frame]>>>> = LazyLock::new(Mutex::default);
        let mut shared = SHARED.lock();
        let frames = shared
            .get(&frames[..])
            .cloned()
            .unwrap_or_else(|| frames.into());
        shared.insert(Arc::clone(&frames));
        Self(frames)
    }
}

impl std::ops::Deref for Stack {
    type Target = [Frame];

    fn deref(&self) -> &[Frame] {
        &self.0
    }
}

impl Serialize for Stack {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.0[..].serialize(to)
    }
}

/// A Rust function's name without its trait and its type arguments, which are often the longer part:
/// `<Map<K, V> as Read>::read::<u8>` becomes `Map::read`. Other names stay as they are.
fn without_types(symbol: &str) -> String {
    if !symbol.starts_with('<') && !symbol.contains("::<") {
        return symbol.to_owned();
    }
    let (mut name, mut depth, mut in_trait) =
        (String::new(), -i32::from(symbol.starts_with('<')), false);
    for (at, character) in symbol.char_indices() {
        match character {
            '<' => depth += 1,
            '>' if !symbol[..at].ends_with('-') => {
                (in_trait, depth) = (in_trait && depth > 0, (depth - 1).max(0))
            }
            _ if depth == 0 && symbol[at..].starts_with(" as ") => in_trait = true,
            _ if depth == 0 && !in_trait => name.push(character),
            _ => {}
        }
    }
    name.replace("::::", "::").trim_end_matches(':').to_owned()
}

impl Frame {
    /// For a frame of Python, whose code it is.
    pub(crate) fn python_source(&self) -> Option<Source> {
        let is_python = self.module == python::MODULE && self.offset == "0x0";
        Some(Source::of(
            self.file.as_ref().filter(|_| is_python)?.as_bytes(),
        ))
    }

    /// Whether it is a frame of Python.
    pub fn is_python(&self) -> bool {
        self.python_source().is_some()
    }

    /// Whether it is a line of Python that is in no library.
    pub(crate) fn is_users_python(&self) -> bool {
        self.python_source() == Some(Source::User)
    }

    /// Whether it is one of the Python interpreter's own native frames.
    pub(crate) fn is_interpreter(&self) -> bool {
        python::is_interpreter(self.module.as_bytes()) && !self.is_python()
    }

    /// What its function's name is unique in: its module, or in Python its file.
    pub(crate) fn unit(&self) -> &str {
        self.file
            .as_deref()
            .filter(|_| self.is_python())
            .unwrap_or(&self.module)
    }

    /// Its function, or in stripped code its module and offset. The top level of a Python file has the file's name.
    pub(crate) fn name(&self) -> String {
        match &self.symbol {
            Some(symbol) if symbol == "<module>" => {
                one_line(self.unit().rsplit('/').next().unwrap_or_default(), 120)
            }
            Some(symbol) if self.is_python() => one_line(symbol, 120),
            Some(symbol) => one_line(&without_types(symbol), 120),
            None => format!(
                "{}+{}",
                one_line(&self.module, 60),
                one_line(&self.offset, 20)
            ),
        }
    }

    /// Its name, and its file and line if they are known.
    pub fn describe(&self) -> String {
        match self.file.as_deref().zip(self.line) {
            Some((file, line)) => format!("{} at {}:{line}", self.name(), one_line(file, 200)),
            None if self.symbol.is_some() => {
                format!("{} in {}", self.name(), one_line(&self.module, 60))
            }
            None => self.name(),
        }
    }

    /// Its place within its function, in the order of the source where lines are known.
    pub(crate) fn position(&self) -> u64 {
        let offset = || u64::from_str_radix(self.offset.trim_start_matches("0x"), 16).unwrap_or(0);
        self.line.map_or_else(offset, u64::from)
    }

    /// Whether both are in one named function.
    pub(crate) fn is_in_function_of(&self, other: &Self) -> bool {
        self.symbol.is_some() && self.symbol == other.symbol && self.unit() == other.unit()
    }

    /// Whether the frame is the program's, and not a runtime's, a driver's or a binding's.
    pub fn is_own(&self) -> bool {
        const MODULES: &[&str] = &[
            "libgcc_s",
            "libpthread",
            "libc++",
            "libasan",
            "libtsan",
            "libubsan",
            "libvulkan_",
            "libcuda.so",
            "libnvidia-",
            "libamdhip64",
            "libhsa-",
            "java.base",
            "libc.so",
            "libstdc++.so",
            "libvulkan.so",
            "libVkLayer",
            "libffi",
            "_ctypes.",
            "_cffi_backend.",
            "libfaultsweep",
            "ld-linux",
        ];
        const SYMBOLS: &[&str] = &[
            "std::",
            "core::",
            "alloc::",
            "hashbrown::",
            "ash::",
            "vk::",
            "__",
            "_start",
            "faultsweep::Pool::",
            "faultsweep::Sweep::",
            "faultsweep_capi",
            "faultsweep_core::",
            "faultsweep_inject::",
            "faultsweep_sweep",
            "runtime.",
        ];
        const FILES: [&str; 5] = [
            "/rustc/",
            "/usr/include/",
            "/ash-0.",
            "/libsanitizer/",
            "node:",
        ];
        const TEST_RUNNERS: [&str; 3] = ["/_pytest/", "/pluggy/", "/faultsweep/"];
        if let Some(source) = self.python_source() {
            let is_test_runner = TEST_RUNNERS
                .iter()
                .any(|folder| self.unit().contains(folder));
            return source == Source::User || (source == Source::Package && !is_test_runner);
        }
        let symbol = self
            .symbol
            .as_deref()
            .unwrap_or_default()
            .trim_start_matches('<');
        !self.module.is_empty()
            && !self.is_interpreter()
            && !symbol.contains(" as alloc::")
            && !MODULES.iter().any(|module| self.module.starts_with(module))
            && !SYMBOLS.iter().any(|prefix| symbol.starts_with(prefix))
            && !FILES
                .iter()
                .any(|part| self.file.as_ref().is_some_and(|file| file.contains(part)))
    }
}

impl Site {
    /// The site's function as a rule names it: `vkQueueSubmit`, or `charge:host weight`.
    pub fn target(&self) -> String {
        match &self.label {
            Some(label) if self.api == "linked" => {
                format!("{}:{}", self.function, one_line(label, 80))
            }
            _ => self.function.clone(),
        }
    }

    /// The file and line that makes the call, if known. Under Python, it is the user's line that leads there.
    pub fn location(&self) -> Option<(&str, u32)> {
        let own = || self.frames.iter().filter(|frame| frame.is_own());
        let choices = [
            own().find(|frame| frame.is_users_python()),
            own().next(),
            own().find(|frame| frame.is_python()),
        ];
        let mut lines = choices.into_iter().flatten();
        let of_frames = || lines.find_map(|frame| frame.file.as_deref().zip(frame.line));
        self.file.as_deref().zip(self.line).or_else(of_frames)
    }

    /// The names of the program's own functions on the stack, innermost first.
    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        self.frames
            .iter()
            .filter(|frame| frame.is_own())
            .filter_map(|frame| frame.symbol.as_deref())
    }

    /// The program's function that makes the call. Stripped code is passed over, unless the next name
    /// is Python's, which would then seem to make the call itself.
    pub(crate) fn caller(&self) -> Option<&Frame> {
        let own = || self.frames.iter().filter(|frame| frame.is_own());
        let named = own().find(|frame| frame.symbol.is_some())?;
        if named.is_python() {
            own().next()
        } else {
            Some(named)
        }
    }

    /// Up to `most` of the innermost callers, as in `reserve < decode < main`.
    pub fn callers(&self, most: usize) -> String {
        let named = self
            .frames
            .iter()
            .filter(|frame| frame.is_own() && frame.symbol.is_some());
        let mut names: Vec<_> = self
            .caller()
            .into_iter()
            .chain(named)
            .map(|frame| one_line(&frame.name(), 60))
            .collect();
        names.dedup();
        names.truncate(most);
        if names.is_empty() {
            let frames = self.frames.iter().filter(|frame| frame.is_own()).take(most);
            names.extend(
                frames.map(|frame| format!("{}+{}", one_line(&frame.module, 60), frame.offset)),
            );
        }
        names.join(" < ")
    }

    /// The target, and its line or else its callers.
    pub fn headline(&self) -> String {
        let is_under_python = self
            .caller()
            .is_some_and(|caller| !caller.is_users_python())
            && self.frames.iter().any(Frame::is_python);
        match self.location() {
            Some((file, line)) if is_under_python => {
                format!(
                    "{} in {}, from {}:{line}",
                    self.target(),
                    self.callers(2),
                    one_line(file, 200)
                )
            }
            Some((file, line)) => format!("{} at {}:{line}", self.target(), one_line(file, 200)),
            None => format!("{} in {}", self.target(), self.callers(4)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::without_types;

    #[test]
    fn a_rust_name_is_shown_without_its_trait_and_its_types() {
        for (symbol, name) in [
            (
                "<json::Map<String, Vec<u8>> as de::Read<'_>>::read::<u8>",
                "json::Map::read",
            ),
            ("<model::Builder>::build", "model::Builder::build"),
            ("run::<fn() -> u8>::{closure#0}", "run::{closure#0}"),
            ("ggml::pool<float>::alloc", "ggml::pool<float>::alloc"),
        ] {
            assert_eq!(without_types(symbol), name);
        }
    }
}
