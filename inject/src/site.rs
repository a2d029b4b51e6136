//! A site: a function and the stack that calls it, the same from run to run.

use std::ffi::OsStr;
use std::fmt;
use std::hash::Hasher;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

use arrayvec::ArrayVec;
use fnv::FnvHasher;

use crate::modules::{file_name, write_absolute};
use crate::{FunctionId, Symbol, python};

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
            format!("`{text}` is no site id: an id has {ID_DIGITS} hexadecimal digits, and `faultsweep --list -- COMMAND` shows them")
        })
    }
}

/// A return address, apart from where its module happened to load, or a line of Python.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct RawFrame {
    /// The executable or library. Empty for code made at run time, and for Python.
    pub module: PathBuf,
    /// The address within the module.
    pub offset: u64,
    /// For a Python frame, its function, file and line.
    pub python: Option<Box<Symbol>>,
}

impl RawFrame {
    /// The module without its folder, which is all of it that a site's id depends on.
    pub fn module_name(&self) -> &OsStr {
        match self.python {
            Some(_) => python::MODULE.as_ref(),
            None => self.module.file_name().unwrap_or_default(),
        }
    }

    /// A frame of Python.
    pub fn in_python(place: Symbol) -> Self {
        Self {
            python: Some(place.into()),
            ..Self::default()
        }
    }

    pub(crate) fn of(frame: FrameRef) -> Self {
        let text = |bytes| Some(String::from_utf8_lossy(bytes).into_owned());
        match frame {
            FrameRef::Native { path, offset } => Self {
                module: OsStr::from_bytes(path).into(),
                offset,
                python: None,
            },
            FrameRef::Python {
                file,
                function,
                line,
            } => Self::in_python(Symbol {
                name: text(function),
                file: text(file),
                line: Some(line),
            }),
        }
    }

    fn borrowed(&self) -> FrameRef<'_> {
        match self.python.as_deref() {
            Some(Symbol { name, file, line }) => FrameRef::Python {
                file: file.as_deref().unwrap_or_default().as_bytes(),
                function: name.as_deref().unwrap_or_default().as_bytes(),
                line: line.unwrap_or(0),
            },
            None => FrameRef::Native {
                path: self.module.as_os_str().as_bytes(),
                offset: self.offset,
            },
        }
    }
}

/// A frame of a live stack or of a recorded one.
#[derive(Clone, Copy)]
pub(crate) enum FrameRef<'a> {
    Native {
        path: &'a [u8],
        offset: u64,
    },
    Python {
        file: &'a [u8],
        function: &'a [u8],
        line: u32,
    },
}

/// Gives its argument each frame of a stack, innermost first.
pub(crate) type Frames<'a> = &'a dyn Fn(&mut dyn FnMut(FrameRef));

/// What identifies a site besides its stack.
#[derive(Clone, Copy)]
pub(crate) struct SiteHead<'a> {
    pub function: FunctionId,
    pub label: &'a str,
    pub file: &'a str,
    pub line: u32,
}

impl SiteHead<'_> {
    fn hasher(self) -> FnvHasher {
        let mut hasher = FnvHasher::default();
        for text in [self.function.get().name, self.label, self.file] {
            text.split('\0')
                .for_each(|piece| hasher.write(piece.as_bytes()));
            hasher.write_u8(0);
        }
        hasher.write(&self.line.to_le_bytes());
        hasher
    }
}

fn id_so_far(hasher: &FnvHasher) -> SiteId {
    SiteId(mix(hasher.finish()) >> (64 - SiteId::BITS))
}

/// Gives `visit` the id that the site has when its stack is cut after each frame, and returns the last.
///
/// `with_python` counts Python's frames in place of the interpreter's. Those would not tell two lines
/// apart, and they change for one line as the interpreter specialises it.
fn hash_frames(
    head: SiteHead,
    frames: Frames,
    with_python: bool,
    visit: &mut dyn FnMut(SiteId),
) -> SiteId {
    let mut hasher = head.hasher();
    frames(&mut |frame| {
        match frame {
            FrameRef::Native { path, offset }
                if !(with_python && python::is_interpreter(file_name(path))) =>
            {
                hasher.write(file_name(path));
                hasher.write(&offset.to_le_bytes());
            }
            FrameRef::Python {
                file,
                function,
                line,
            } if with_python => {
                hasher.write(file_name(file));
                hasher.write(function);
                hasher.write(&line.to_le_bytes());
            }
            _ => return,
        }
        visit(id_so_far(&hasher));
    });
    id_so_far(&hasher)
}

fn has_python(frames: Frames) -> bool {
    let mut has_python = false;
    frames(&mut |frame| has_python |= matches!(frame, FrameRef::Python { .. }));
    has_python
}

/// See [`Site::id`].
pub(crate) fn id(head: SiteHead, frames: Frames) -> SiteId {
    hash_frames(head, frames, has_python(frames), &mut |_| ())
}

/// See [`Site::ids`].
pub(crate) fn each_id(head: SiteHead, frames: Frames, visit: &mut dyn FnMut(SiteId)) {
    visit(id_so_far(&head.hasher()));
    if has_python(frames) {
        hash_frames(head, frames, true, visit);
    }
    hash_frames(head, frames, false, visit);
}

/// Gives `write` the pieces of a site's record: fields that each end in a zero byte. A native frame is
/// its path and its offset, and a Python frame is its file and `LINE:FUNCTION`.
pub(crate) fn encode(head: SiteHead, frames: Frames, write: &mut dyn FnMut(&[u8])) {
    let digits = |number: u64| {
        let mut digits = ArrayVec::<u8, 20>::new();
        let _ = write!(digits, "{number}");
        digits
    };
    let field = |pieces: &[&[u8]], write: &mut dyn FnMut(&[u8])| {
        pieces
            .iter()
            .flat_map(|piece| piece.split(|&byte| byte == 0))
            .for_each(&mut *write);
        write(&[0]);
    };
    for text in [
        head.function.api().into(),
        head.function.get().name,
        head.label,
        head.file,
    ] {
        field(&[text.as_bytes()], write);
    }
    field(&[&digits(head.line.into())], write);
    frames(&mut |frame| match frame {
        FrameRef::Native { path, offset } => {
            write_absolute(path, write);
            write(&[0]);
            field(&[&digits(offset)], write);
        }
        FrameRef::Python {
            file,
            function,
            line,
        } => {
            field(&[file], write);
            field(&[&digits(line.into()), b":", function], write);
        }
    });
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
}

impl Site {
    fn head(&self) -> SiteHead<'_> {
        SiteHead {
            function: self.function,
            label: &self.label,
            file: &self.file,
            line: self.line,
        }
    }

    fn each_frame(&self, visit: &mut dyn FnMut(FrameRef)) {
        self.frames.iter().map(RawFrame::borrowed).for_each(visit);
    }

    /// The id of the whole stack.
    pub fn id(&self) -> SiteId {
        id(self.head(), &|visit| self.each_frame(visit))
    }

    /// Every id that selects its calls.
    ///
    /// The frames of an executor depend on scheduling, so a plan cuts them off: each prefix of the
    /// stack has an id. So has each prefix of its native frames alone, which is how 0.1.0 named a site.
    pub fn ids(&self) -> impl Iterator<Item = SiteId> + use<> {
        let mut ids = Vec::new();
        each_id(self.head(), &|visit| self.each_frame(visit), &mut |id| {
            ids.push(id)
        });
        ids.into_iter()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let fields: Vec<_> = bytes.strip_suffix(&[0])?.split(|&b| b == 0).collect();
        let ([api, function, label, file, line], frames) = fields.split_first_chunk()?;
        let text = |field| std::str::from_utf8(field).ok();
        let frames = frames.as_chunks().0.iter().map(|[path, place]| {
            Some(RawFrame::of(match text(place)?.split_once(':') {
                Some((line, function)) => FrameRef::Python {
                    file: path,
                    function: function.as_bytes(),
                    line: line.parse().ok()?,
                },
                None => FrameRef::Native {
                    path,
                    offset: text(place)?.parse().ok()?,
                },
            }))
        });
        Some(Self {
            function: FunctionId::find(text(api)?.parse().ok()?, text(function)?)?,
            label: text(label)?.to_owned(),
            file: text(file)?.to_owned(),
            line: text(line)?.parse().ok()?,
            frames: frames.collect::<Option<_>>()?,
        })
    }
}

/// Spreads the bits of `value` evenly (the finaliser of SplitMix64).
pub(crate) const fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
