//! Turns modules and offsets into names, files and lines.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol, SymbolKind};

use crate::RawFrame;

/// One function on the stack. A frame holds several where calls were inlined.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Symbol {
    /// The demangled name, without C++'s parameters and return type.
    pub name: Option<String>,
    /// The source file, where there is debug information.
    pub file: Option<String>,
    /// The line in `file`.
    pub line: Option<u32>,
}

/// Reads each module once, and each frame once.
#[derive(Default)]
pub struct Symbolizer {
    modules: HashMap<PathBuf, Option<Module>>,
    frames: HashMap<RawFrame, Vec<Symbol>>,
}

impl Symbolizer {
    /// The functions at `frame`, innermost first. There is always at least one.
    pub fn resolve(&mut self, frame: &RawFrame) -> &[Symbol] {
        self.frames.entry(frame.clone()).or_insert_with(|| {
            if let Some(place) = &frame.python {
                return vec![Symbol::clone(place)];
            }
            let module = self.modules.entry(frame.module.clone());
            let module = module.or_insert_with(|| Module::open(&frame.module));
            // A return address is just past its call, which may be another line or function.
            let call = frame.offset.saturating_sub(1);
            module
                .as_ref()
                .map_or_else(|| vec![Symbol::default()], |module| module.resolve(call))
        })
    }
}

struct Module {
    /// Sorted. The sizes matter: in a stripped library, the nearest name is often another function's.
    functions: Vec<(Range<u64>, String)>,
    debug: Option<addr2line::Loader>,
}

impl Module {
    fn open(path: &Path) -> Option<Self> {
        // SAFETY: the map is only read, and ends with this function. The file is a loaded module,
        // which nothing rewrites in place.
        let map = unsafe { memmap2::Mmap::map(&File::open(path).ok()?) }.ok()?;
        let file = object::File::parse(&*map).ok()?;
        let symbols = file.symbols().chain(file.dynamic_symbols());
        let mut functions: Vec<_> = symbols
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0)
            .filter_map(|symbol| {
                let end = symbol.address().checked_add(symbol.size())?;
                Some((symbol.address()..end, symbol.name().ok()?.to_owned()))
            })
            .collect();
        functions.sort_by_key(|(range, _)| range.start);
        let debug = file
            .has_debug_symbols()
            .then(|| addr2line::Loader::new(path).ok())
            .flatten();
        Some(Self { functions, debug })
    }

    fn resolve(&self, address: u64) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        if let Some(Ok(mut frames)) = self.debug.as_ref().map(|debug| debug.find_frames(address)) {
            while let Ok(Some(frame)) = frames.next() {
                let name = frame
                    .function
                    .as_ref()
                    .and_then(|function| function.raw_name().ok());
                let location = frame.location.as_ref();
                symbols.push(Symbol {
                    name: name.as_deref().map(demangle),
                    file: location.and_then(|at| at.file).map(str::to_owned),
                    line: location.and_then(|at| at.line),
                });
            }
        }
        // The symbol table has the outermost function's full path, which line tables lack.
        let mut outermost = symbols.pop().unwrap_or_default();
        let after = self
            .functions
            .partition_point(|(range, _)| range.start <= address);
        if let Some((_, name)) = self.functions[..after]
            .last()
            .filter(|(r, _)| r.end > address)
        {
            outermost.name = Some(demangle(name));
        }
        symbols.push(outermost);
        symbols
    }
}

fn demangle(name: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        let short = format!("{rust:#}");
        // A C++ variable or C++ name with no parameters also parses as Rust's older scheme.
        if name.starts_with("_R") || short != rust.to_string() {
            return short;
        }
    }
    // `.cold`, `.part.0` and the like are pieces of one function, and change between builds.
    let name = name.split('.').next().unwrap_or(name);
    let options = cpp_demangle::DemangleOptions::new()
        .no_params()
        .no_return_type();
    let symbol = name
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(name).ok())
        .flatten();
    let cpp = symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok());
    cpp.unwrap_or_else(|| name.to_owned())
}

/// The name of a C++ type, from the mangled one in its `type_info`.
pub(crate) fn demangle_type(mangled: &[u8]) -> String {
    // A star marks a type that is local to its file.
    let mangled = mangled.strip_prefix(b"*").unwrap_or(mangled);
    let symbol = cpp_demangle::Symbol::new(mangled).ok();
    let name = symbol.and_then(|symbol| symbol.demangle().ok());
    name.unwrap_or_else(|| String::from_utf8_lossy(mangled).into_owned())
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn names_read_as_in_the_source() {
        for (mangled, name) in [
            (
                "_ZN13llama_context6decodeERK11llama_batch",
                "llama_context::decode",
            ),
            (
                "_ZN13llama_context6decodeERK11llama_batch.cold",
                "llama_context::decode",
            ),
            ("_ZN4demo5stage17h0123456789abcdefE", "demo::stage"),
            ("ggml_gallocr_reserve_n.part.0", "ggml_gallocr_reserve_n"),
            ("f", "f"),
        ] {
            assert_eq!(demangle(mangled), name);
        }
    }
}
