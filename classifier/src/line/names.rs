//! Codes that a statement gives by name.

use super::pattern;
use super::survey::{Grade, Meaning};
use super::words::{self, Key, Statement, Word, Words, keys};
use crate::Class::{self, *};
use crate::buckets::Buckets;
use crate::code::table::{self, CODE_COUNT, CODE_NAMES};

/// Names outside the numbered tables, which their parts do not explain.
#[rustfmt::skip]
pub(super) const UNNUMBERED: &[(&str, Class)] = &[
    ("RESOURCE_EXHAUSTED", OutOfMemory),
    ("AllocFailed", OutOfMemory),
    ("MemoryError", OutOfMemory),
    ("_ArrayMemoryError", OutOfMemory),
    ("bad_alloc", OutOfMemory),
    ("St9bad_alloc", OutOfMemory),
    ("rocblas_status_memory_error", OutOfMemory),
    ("dnnl_out_of_memory", OutOfMemory),
    ("kIOGPUCommandBufferCallbackErrorHang", DeviceLost),
    ("kIOGPUCommandBufferCallbackErrorTimeout", DeviceLost),
    ("kIOGPUCommandBufferCallbackErrorPageFault", DeviceLost),
    ("kIOGPUCommandBufferCallbackErrorInnocentVictim", DeviceLost),
    ("kIOGPUCommandBufferCallbackErrorSubmissionsIgnored", DeviceLost),
    ("kIOGPUCommandBufferCallbackErrorImpactingInteractivity", DeviceLost),
    ("kIOGPUCommandBufferCallbackErrorAccessRevoked", DeviceLost),
    ("NV_ERR_GPU_IN_FULLCHIP_RESET", DeviceLost),
    ("NV_ERR_RESET_REQUIRED", DeviceLost),
    ("DEVICE_UNAVAILABLE", Unavailable),
    ("NVML_ERROR_LIB_RM_VERSION_MISMATCH", Unavailable),
    ("UnsatisfiedLinkError", Unavailable),
    ("LibraryLoadFailure", Unavailable),
    ("NotCompiledWithCudaSupport", Unavailable),
    ("NotCompiledWithMetalSupport", Unavailable),
    ("InitializationFailed", Unavailable),
    ("NOT_IMPLEMENTED", Unsupported),
    ("INVALID_ARGUMENT", InvalidArgument),
    ("IllegalArgumentException", InvalidArgument),
    ("OPERATION_FAILED", Failed),
    ("INVALID_PROTOBUF", Failed),
];

/// Statuses of Abseil and IREE that are plain words, and so are codes only in capitals.
const CAPITALS: &[(&[u8], Class)] = &[
    (b"UNIMPLEMENTED", Unsupported),
    (b"UNAVAILABLE", Unavailable),
    (b"OUT_OF_RANGE", InvalidArgument),
];

#[rustfmt::skip]
const GENERIC_STATUSES: &[Key] = keys![
    "invalid_argument", "invalidargument", "invalid_graph", "out_of_range", "not_implemented", "unimplemented",
    "unavailable", "unavailableerror",
];

/// The start of another spelling, and the start of the name in our tables. Both are folded.
const SPELLINGS: &[(&str, &str)] = &[
    ("", ""),
    // ash's ERROR_DEVICE_LOST, and vulkan.hpp's ErrorDeviceLost and eErrorDeviceLost.
    ("error", "vkerror"),
    ("eerror", "vkerror"),
    // SYCL's older plug-in interface took OpenCL's codes.
    ("pierror", "cl"),
    ("kioaccel", "kiogpu"),
];

const LONGEST: usize = 80;
const BUCKETS: usize = 512;

/// A name in small letters and without underscores, which all its spellings share.
struct FoldedName {
    bytes: [u8; LONGEST],
    length: usize,
}

impl FoldedName {
    const fn new(name: &[u8]) -> Self {
        let (mut bytes, mut length, mut at) = ([0; LONGEST], 0, 0);
        while at < name.len() && at < LONGEST {
            bytes[length] = name[at] | 0x20;
            length += (name[at] != b'_') as usize;
            at += 1;
        }
        Self { bytes, length }
    }

    const fn get(&self) -> &[u8] {
        self.bytes.split_at(self.length).0
    }
}

/// Goes on with `hash` over `bytes`.
const fn hash_on(mut hash: usize, mut bytes: &[u8]) -> usize {
    while let [byte, rest @ ..] = bytes {
        hash = hash.wrapping_mul(33) ^ *byte as usize;
        bytes = rest;
    }
    hash
}

/// The codes of every API, followed by the unnumbered names.
static NAMES: Buckets<BUCKETS, { CODE_COUNT + UNNUMBERED.len() }> = {
    let (mut hashes, mut index) = ([0; _], 0);
    while index < CODE_COUNT + UNNUMBERED.len() {
        let name = match index.checked_sub(CODE_COUNT) {
            Some(index) => UNNUMBERED[index].0,
            Option::None => CODE_NAMES[index],
        };
        hashes[index] = hash_on(0, FoldedName::new(name.as_bytes()).get()) as u16;
        index += 1;
    }
    Buckets::new(&hashes)
};

fn name_at(index: usize) -> (&'static str, Class) {
    index
        .checked_sub(CODE_COUNT)
        .map_or_else(|| table::name_and_class(index), |index| UNNUMBERED[index])
}

fn look_up(start: &str, rest: &[u8]) -> Option<Class> {
    let start = start.as_bytes();
    let is_it =
        |name: &str| FoldedName::new(name.as_bytes()).get().strip_prefix(start) == Some(rest);
    NAMES
        .get(hash_on(hash_on(0, start), rest))
        .map(name_at)
        .find(|entry| is_it(entry.0))
        .map(|entry| entry.1)
}

/// What a name says.
pub(super) enum Name {
    Code(Class),
    /// A status or an exception's type that programs use for many causes, before its message.
    Generic(Class),
    /// The name of an exception that shows no cause.
    Exception,
}

/// Reads a word as the name of a code or an exception. `parts` is scratch space.
pub(super) fn read(statement: Statement<'_, '_>, at: usize, parts: &mut Words) -> Option<Name> {
    let name = read_name(statement, at, parts)?;
    let gap = statement.gap_after(at).trim_ascii();
    let heads_a_message = matches!(gap, [b':' | b';', ..] | [b']' | b')', b':', ..]);
    let is_type =
        statement.word(at).ends_with(b"Error") || statement.word(at).ends_with(b"Exception");
    Some(match name {
        Name::Code(class) if heads_a_message && statement.is(at, GENERIC_STATUSES) => {
            Name::Generic(class)
        }
        Name::Code(class @ (InvalidArgument | Unsupported)) if is_type => Name::Generic(class),
        _ => name,
    })
}

fn read_name(statement: Statement<'_, '_>, at: usize, parts: &mut Words) -> Option<Name> {
    let name = statement.word(at);
    let is_name = name[1..]
        .iter()
        .any(|&byte| byte == b'_' || byte.is_ascii_uppercase());
    if !is_name
        || crate::scan::search::find(name, 0..name.len()).is_none()
        || statement.is_in_path(at)
    {
        return Option::None;
    }
    // C++ libraries throw these for any cause, and their message says which.
    if statement.follows(at, keys!["std"])
        && statement.is(at, keys!["invalid_argument", "out_of_range"])
    {
        return Some(Name::Exception);
    }
    if let Some(&(_, class)) = CAPITALS.iter().find(|entry| entry.0 == name) {
        return Some(Name::Code(class));
    }
    let folded = FoldedName::new(name);
    let folded = folded.get();
    let spelled =
        |&(other, ours): &(&str, &str)| look_up(ours, folded.strip_prefix(other.as_bytes())?);
    let thrown = || {
        let stem = folded
            .strip_suffix(b"error")
            .filter(|_| statement.follows(at, keys!["vk"]))?;
        look_up("vkerror", stem)
    };
    // PyOpenCL and some wrappers drop the prefix.
    let bare = || {
        let shouted = name.contains(&b'_') && !name.iter().any(u8::is_ascii_lowercase);
        ["cl", "vkerror"]
            .into_iter()
            .filter(|_| shouted)
            .find_map(|start| look_up(start, folded))
    };
    if let Some(class) = SPELLINGS
        .iter()
        .find_map(spelled)
        .or_else(thrown)
        .or_else(bare)
    {
        return (class != None).then_some(Name::Code(class));
    }
    words::parts(name, parts);
    by_parts(
        name,
        parts,
        statement.words[..at]
            .iter()
            .take(16)
            .any(|word| word.is(keys!["err", "error", "panicked", "failed"])),
    )
}

/// Reads a name that is in no table, such as `CUFFT_STATUS_NOT_SUPPORTED` or `GpuOutOfMemoryError`,
/// as a phrase. Only the shapes that codes have count, or every `handle_out_of_memory` would.
/// `returned` tells that the statement has called it an error.
fn by_parts(name: &[u8], parts: &[Word], returned: bool) -> Option<Name> {
    let verbs = keys![
        "on", "is", "get", "set", "has", "check", "handle", "throw", "raise", "report", "log",
        "print", "test", "ignore", "catch"
    ];
    if parts.len() < 2
        || parts
            .iter()
            .any(|part| part.is(verbs) && (part.start == 0 || part.is(keys!["on", "get"])))
    {
        return Option::None;
    }
    let is_type = name[0].is_ascii_uppercase() && !name.contains(&b'_');
    let (last, stem) = parts.split_last()?;
    let thrown = is_type && last.is(keys!["error", "exception"]);
    let stem = if thrown { stem } else { parts };
    let marker = stem
        .iter()
        .rposition(|part| part.is(keys!["error", "err", "status", "result", "e"]));
    let shouted = !name.iter().any(u8::is_ascii_lowercase);
    let starts = match marker {
        _ if thrown => 0..stem.len(),
        Some(marker) if shouted => marker + 1..stem.len(),
        Some(marker) => marker + 1..marker + 2,
        // A Rust variant may start with its subject, as in TileCountTooLarge.
        Option::None if is_type && returned => 0..stem.len(),
        // A library's prefix, as in CUFFT_ALLOC_FAILED and synOutOfDeviceMemory.
        Option::None if shouted || returned && !name.contains(&b'_') => 0..2,
        Option::None => 0..1,
    };
    if let Some(class) = marker.and_then(|marker| shorthand(&stem[marker + 1..])) {
        return Some(Name::Code(class));
    }
    let phrases = pattern::Matcher::new(stem);
    let mut class = Option::None;
    for start in starts {
        let is_code = is_type || marker.is_some() || shouted && start == 0;
        phrases.at(start, |meaning, length| {
            let Meaning::Cause(found, grade) = meaning else {
                return;
            };
            let whole = start + length == stem.len();
            // A variant or a code may go on to say what is invalid or unsupported.
            let open = matches!(found, Unsupported | InvalidArgument) && is_code;
            let sure = match grade {
                Grade::Topic => {
                    thrown && found == OutOfMemory || is_type && returned && whole && length > 1
                }
                Grade::Vague => is_code,
                _ => true,
            };
            if (whole || open) && sure {
                class = class.or(Some(found));
            }
        });
    }
    class.map(Name::Code).or(thrown.then_some(Name::Exception))
}

/// What the end of a code says, in words that would say nothing in prose.
fn shorthand(parts: &[Word]) -> Option<Class> {
    const ENDINGS: &[(&[Key], Class)] = &[
        (keys!["no", "mem"], OutOfMemory),
        (keys!["no", "memory"], OutOfMemory),
        (keys!["nomem"], OutOfMemory),
        (keys!["mem", "alloc"], OutOfMemory),
        (keys!["memory", "allocation"], OutOfMemory),
        (keys!["allocator", "failure"], OutOfMemory),
        (keys!["arch", "mismatch"], Unsupported),
        (keys!["bad", "parm"], InvalidArgument),
    ];
    let is_it = |ending: &[Key]| {
        let last = &parts[parts.len().saturating_sub(ending.len())..];
        last.iter().map(|part| &part.key).eq(ending)
    };
    ENDINGS
        .iter()
        .find(|entry| is_it(entry.0))
        .map(|entry| entry.1)
}
