//! A site: a function and the stack that calls it, the same from run to run.

use std::ffi::OsStr;
use std::fmt;
use std::hash::Hasher;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

use fnv::FnvHasher;

use crate::FunctionId;

/// Names a site in twelve hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SiteId(pub(crate) u64);

const ID_DIGITS: usize = 12;

impl SiteId {
    pub(crate) const BITS: usize = 4 * ID_DIGITS;
}

impl fmt::Display for SiteId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:0ID_DIGITS$x}", self.0)
    }
}

impl FromStr for SiteId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let whole = text.len() == ID_DIGITS && text.bytes().all(|b| b.is_ascii_hexdigit());
        let id = u64::from_str_radix(text, 16).ok().filter(|_| whole);
        id.map(Self).ok_or_else(|| {
            format!("`{text}` is no site: `faultsweep --list` shows each one's {ID_DIGITS} digits")
        })
    }
}

/// A return address, apart from where its module happened to load.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct RawFrame {
    /// The executable or library. Empty for code made at run time.
    pub module: PathBuf,
    /// The address within the module.
    pub offset: u64,
}

impl RawFrame {
    /// The module without its folder, which is all of it that a site's id depends on.
    pub fn module_name(&self) -> &OsStr {
        self.module.file_name().unwrap_or_default()
    }
}

/// Everything that identifies a site.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// The function called.
    pub function: FunctionId,
    /// A charge's label, a point's name or a buffer's type. Empty elsewhere.
    pub label: String,
    /// The source file of a charge or point. Empty elsewhere.
    pub file: String,
    /// The line in `file`.
    pub line: u32,
    /// The callers, innermost first.
    pub frames: Vec<RawFrame>,
    /// Whether the unwinder stopped before the end of the stack. It is no part of the id.
    pub(crate) cut_stack: bool,
}

impl Site {
    /// The id of the whole stack.
    pub fn id(&self) -> SiteId {
        self.ids().last().unwrap_or(SiteId(0))
    }

    /// The id that the site has when its stack is cut after no frame, one frame, and so on.
    ///
    /// The frames of an executor depend on scheduling, so a plan cuts them off. A call belongs to
    /// a planned site when any of these ids is that site's.
    pub fn ids(&self) -> impl Iterator<Item = SiteId> {
        let mut hasher = FnvHasher::default();
        for text in [self.function.get().name, &self.label, &self.file] {
            hasher.write(text.as_bytes());
            hasher.write_u8(0);
        }
        hasher.write(&self.line.to_le_bytes());
        let id = |hasher: &FnvHasher| SiteId(mix(hasher.finish()) >> (64 - SiteId::BITS));
        std::iter::once(id(&hasher)).chain(self.frames.iter().map(move |frame| {
            hasher.write(frame.module_name().as_bytes());
            hasher.write(&frame.offset.to_le_bytes());
            id(&hasher)
        }))
    }

    /// Fields that each end in a zero byte, which no path can hold.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut field = |text: &[u8]| bytes.extend(text.iter().filter(|&&b| b != 0).chain(&[0]));
        let (api, line) = (self.function.api().into(), self.line.to_string());
        for text in [
            api,
            self.function.get().name,
            &self.label,
            &self.file,
            &line,
        ] {
            field(text.as_bytes());
        }
        for frame in &self.frames {
            field(frame.module.as_os_str().as_bytes());
            field(frame.offset.to_string().as_bytes());
        }
        bytes
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let fields: Vec<_> = bytes.strip_suffix(&[0])?.split(|&b| b == 0).collect();
        let ([api, function, label, file, line], frames) = fields.split_first_chunk()?;
        let text = |field| std::str::from_utf8(field).ok();
        let frames = frames.as_chunks().0.iter().map(|[module, offset]| {
            let module = OsStr::from_bytes(module).into();
            Some(RawFrame {
                module,
                offset: text(offset)?.parse().ok()?,
            })
        });
        Some(Self {
            function: FunctionId::find(text(api)?.parse().ok()?, text(function)?)?,
            label: text(label)?.to_owned(),
            file: text(file)?.to_owned(),
            line: text(line)?.parse().ok()?,
            frames: frames.collect::<Option<_>>()?,
            cut_stack: false,
        })
    }
}

/// Spreads the bits of `value` evenly (the finaliser of SplitMix64).
pub(crate) const fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
