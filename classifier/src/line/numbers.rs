//! Codes that a statement gives by number, where it also shows their API.

use std::ops::Range;

use super::words::{Key, Statement, key, keys};
use crate::{Api, Class, Code, classify_code};

/// A code's number, its API, and the words that show both.
pub(super) struct Numbered {
    pub api: Api,
    pub value: i64,
    pub words: Range<usize>,
}

/// The starts of functions' names. A capital must follow.
#[rustfmt::skip]
const FUNCTIONS: &[(&[u8], Api)] = &[
    (b"vk", Api::Vulkan), (b"vma", Api::Vulkan), (b"cl", Api::OpenCl), (b"cu", Api::CudaDriver),
    (b"cuda", Api::CudaRuntime), (b"cublas", Api::Cublas), (b"cudnn", Api::Cudnn), (b"hip", Api::Hip),
    (b"ze", Api::LevelZero), (b"ur", Api::Sycl),
];

/// Words that name an API, if its code comes soon after.
#[rustfmt::skip]
const WORDS: &[(Key, Api)] = &[
    (key("vulkan"), Api::Vulkan), (key("vk"), Api::Vulkan), (key("vkresult"), Api::Vulkan),
    (key("opencl"), Api::OpenCl), (key("cl"), Api::OpenCl), (key("ocl"), Api::OpenCl),
    (key("ndrange"), Api::OpenCl), (key("cuda"), Api::CudaRuntime), (key("cudart"), Api::CudaRuntime),
    (key("cudaerror"), Api::CudaRuntime), (key("cudaerror_t"), Api::CudaRuntime),
    (key("curesult"), Api::CudaDriver), (key("cublas"), Api::Cublas), (key("cudnn"), Api::Cudnn),
    (key("hip"), Api::Hip), (key("hiperror_t"), Api::Hip), (key("hsa"), Api::Hsa),
    (key("mtlcommandbuffererrordomain"), Api::Metal), (key("ggml_status"), Api::Ggml),
    (key("llama_decode"), Api::LlamaDecode), (key("llama_encode"), Api::LlamaDecode),
];

/// Words after which a number is a code, and not a size or a line.
#[rustfmt::skip]
const INTRODUCES: &[Key] = keys![
    "failed", "failure", "error", "err", "code", "status", "result", "res", "ret", "rc", "returned", "returns",
    "return", "gave", "back", "yielded", "threw", "errcode", "errcode_ret", "errorcode", "error_code",
    "vkresult", "curesult", "cudaerror", "cudaerror_t", "hiperror_t", "ggml_status",
];

/// Words that may stand between an API's name and its code, beside those above.
#[rustfmt::skip]
const FILLERS: &[Key] = keys![
    "execution", "backend", "kernel", "launch", "ended", "with", "api", "call", "driver", "runtime", "library",
    "init", "value", "number", "is", "was",
];

const UNITS: &[Key] = keys![
    "bytes", "b", "kb", "mb", "gb", "kib", "mib", "gib", "ms", "s", "times", "of", "devices"
];

/// More words than a call's arguments have. Without a limit, a line of numbers takes square time.
const FURTHEST: usize = 40;

/// Reads the word at `at`, which starts with a digit, as a code.
pub(super) fn read(statement: Statement<'_, '_>, at: usize) -> Option<Numbered> {
    if let Some((api, value)) = vulkan_extension(statement, at)
        .or_else(|| windows_status(statement, at))
        .or_else(|| ascend(statement, at))
    {
        return Some(Numbered {
            api,
            value,
            words: at..at + 1,
        });
    }
    let lead =
        at.checked_sub(1 + usize::from(statement.follows(at, keys!["with", "is", "was"])))?;
    let negative = matches!(statement.gap_after(at - 1), [.., _, b'-']);
    let introduced = statement.is(lead, INTRODUCES)
        || statement.is(lead, keys!["errno", "winerror", "getlasterror"]);
    let sign = statement.gap_after(at - 1).trim_ascii();
    if !introduced && !negative && !matches!(sign, [.., b'>' | b'=' | b':']) {
        return None;
    }
    let gap = statement.gap_after(at);
    let is_amount = gap == b" " && statement.is(at + 1, UNITS)
        || matches!(gap, b"." | b"/" | b":" | b"-")
            && statement.words.get(at + 1).is_some_and(|w| w.is_numeric());
    let value = parse(statement.word(at)).filter(|_| !is_amount)?;
    let value = match value {
        _ if negative => -value,
        // A negative code that was printed as unsigned.
        0xffff_f000..=0xffff_ffff if introduced => value - (1 << 32),
        _ => value,
    };
    let negative = value < 0;
    if let Some(named_at) = out_of_kernel_memory(statement, at, value, introduced) {
        return Some(Numbered {
            api: Api::Errno,
            value: value.abs(),
            words: named_at..at + 1,
        });
    }
    let (api, named_at) = if introduced {
        system(statement, lead, value).or_else(|| nearby(statement, lead, negative))?
    } else {
        bare(statement, at, negative)?
    };
    // These APIs' failures are negative, and the positive numbers near them are something else.
    let signed = matches!(api, Api::Vulkan | Api::OpenCl | Api::Rknn);
    let words = named_at.min(lead)..named_at.max(at) + 1;
    (value != 0 && (negative || !signed)).then_some(Numbered { api, value, words })
}

/// The API of a number that no word introduces, as in `cuMemAlloc -> 2`, and the word that shows it.
fn bare(statement: Statement<'_, '_>, at: usize, negative: bool) -> Option<(Api, usize)> {
    /// Room for "failed" in another language.
    const BETWEEN: usize = 4;
    let call = |at: usize| match statement.is(at, keys!["llama_decode", "llama_encode"]) {
        true => Some((Api::LlamaDecode, at)),
        false => Some((function(statement.word(at))?, at)),
    };
    let sign = statement.gap_after(at - 1).trim_ascii();
    let ends = at + 1 == statement.words.len() || statement.gap_after(at).starts_with(b" (");
    if negative {
        // After "=", the number is an argument's or a field's.
        let reach = if ends && !sign.contains(&b'=') {
            BETWEEN
        } else {
            0
        };
        if let Some(found) = ((at - 1).saturating_sub(reach)..at).rev().find_map(call) {
            return Some(found);
        }
    }
    if !ends {
        return None;
    }
    let first = at.saturating_sub(FURTHEST);
    if sign.starts_with(b")") && sign.iter().any(|sign| matches!(sign, b'=' | b'>')) {
        let opens = |&at: &usize| statement.gap_after(at).starts_with(b"(");
        return (first..at).filter(opens).find_map(call);
    }
    match sign {
        b"->" | b"=>" => call(at - 1),
        // A profile counts calls in this form, so another word must say that it is an error.
        b":" if statement.has(keys!["error", "failed"]) => call(at - 1).or_else(|| {
            let named = (at.saturating_sub(2 * BETWEEN)..at).find(|&at| {
                statement.is(at + 1, keys!["error"]) && statement.is(at + 2, keys!["in"])
            })?;
            Some((named_api(statement, named)?, named))
        }),
        _ => None,
    }
}

/// Where a kernel's driver or an allocator gives `ENOMEM` as a number, the word that shows it.
fn out_of_kernel_memory(
    statement: Statement<'_, '_>,
    at: usize,
    value: i64,
    introduced: bool,
) -> Option<usize> {
    let sources = match value {
        -12 if introduced || statement.before(at).ends_with(b"(-") => keys![
            "amdgpu", "drm", "i915", "xe", "nouveau", "kfd", "ttm", "radv"
        ]
        .as_slice(),
        12 if introduced => keys!["mmap", "nvmapmemallocinternaltagged"],
        _ => return None,
    };
    (at.saturating_sub(FURTHEST)..at).rfind(|&at| statement.is(at, sources))
}

fn named_api(statement: Statement<'_, '_>, at: usize) -> Option<Api> {
    let entry = WORDS
        .iter()
        .find(|entry| entry.0 == statement.words[at].key)?;
    Some(entry.1)
}

fn parse(word: &[u8]) -> Option<i64> {
    let word = str::from_utf8(word).ok()?;
    match word.strip_prefix("0x").or_else(|| word.strip_prefix("0X")) {
        Some(hex) => i64::from_str_radix(hex.trim_end_matches(['L', 'u', 'U']), 16).ok(),
        None => word.parse().ok(),
    }
}

/// The codes that Vulkan's extensions added, from -1000000000 down, show their API by themselves.
fn vulkan_extension(statement: Statement<'_, '_>, at: usize) -> Option<(Api, i64)> {
    let word = statement.word(at);
    if word.len() != 10 || !word.starts_with(b"1000") || !statement.before(at).ends_with(b"-") {
        return None;
    }
    let code = Code::by_value(Api::Vulkan, -parse(word)?)?;
    Some((code.api, code.value))
}

/// Ascend's codes have six digits, and need only a word of that platform somewhere in their line.
fn ascend(statement: Statement<'_, '_>, at: usize) -> Option<(Api, i64)> {
    let word = Some(statement.word(at)).filter(|word| word.len() == 6)?;
    let code = Code::by_value(Api::Ascend, parse(word)?)?;
    let is_platform = |at: usize| {
        let word = statement.word(at);
        statement.is(at, keys!["npu", "ascend", "cann"])
            || word
                .get(..3)
                .is_some_and(|start| start.eq_ignore_ascii_case(b"acl"))
            || matches!(word, [b'r', b't', b'A'..=b'Z', ..])
    };
    let introduced =
        statement.follows(at, INTRODUCES) || statement.follows(at, keys!["is", "retcode"]);
    (introduced && (0..statement.words.len()).any(is_platform)).then_some((code.api, code.value))
}

/// An `HRESULT` or `NTSTATUS` is so unlike other numbers that it shows its API by itself.
fn windows_status(statement: Statement<'_, '_>, at: usize) -> Option<(Api, i64)> {
    let word = statement.word(at);
    let value = match word.len() {
        8 if word.starts_with(b"8") => i64::from_str_radix(str::from_utf8(word).ok()?, 16).ok()?,
        10 | 11 if statement.before(at).ends_with(b"-") => (1 << 32) - parse(word)?,
        10 | 11 => parse(word)?,
        // Widened to 64 bits, with its sign.
        18 => {
            i64::from_str_radix(str::from_utf8(word.strip_prefix(b"0xffffffff")?).ok()?, 16).ok()?
        }
        _ => return None,
    };
    // All in decimal digits, it could as well be a size.
    let plain = word.iter().all(u8::is_ascii_digit) && !statement.before(at).ends_with(b"-");
    // Sizes are even, and DirectML prints a code after its thread, as in `tid(59c) 80070057`.
    let unlike_a_size = word.len() == 10 && value % 2 == 1 && at + 1 == statement.words.len()
        || at > 0 && statement.follows(at - 1, keys!["tid"]);
    if plain
        && !unlike_a_size
        && !statement.follows(at, INTRODUCES)
        && !statement.follows(at, keys!["hr", "hresult"])
    {
        return None;
    }
    let api = match value >> 28 {
        0x8 => Api::DirectX,
        0xc => Api::Windows,
        _ => return None,
    };
    let known = Code::by_value(api, value).is_some() || classify_code(api, value) != Class::Failed;
    known.then_some((api, value))
}

fn system(statement: Statement<'_, '_>, lead: usize, value: i64) -> Option<(Api, usize)> {
    /// Rust writes "os error" everywhere. From here up, only Windows has codes that name a cause.
    const FIRST_WINDOWS_ONLY: i64 = 126;
    /// Go calls Windows' codes errno too, but no real errno is as high as this.
    const PAST_ERRNO: i64 = 1000;
    /// No other API has this number.
    const COMMITMENT_LIMIT: i64 = 1455;
    if statement.is(lead, keys!["winerror", "getlasterror"])
        || statement.is(lead, keys!["error"]) && value == COMMITMENT_LIMIT
        || statement.is(lead, keys!["errno"]) && value >= PAST_ERRNO
    {
        Some((Api::Windows, lead))
    } else if statement.is(lead, keys!["errno"]) {
        Some((Api::Errno, lead))
    } else if statement.follows(lead, keys!["os"]) {
        Some((
            if value < FIRST_WINDOWS_ONLY {
                Api::Errno
            } else {
                Api::Windows
            },
            lead - 1,
        ))
    } else {
        None
    }
}

fn function(name: &[u8]) -> Option<Api> {
    let starts = |entry: &&(&[u8], Api)| {
        name.strip_prefix(entry.0)
            .and_then(<[u8]>::first)
            .is_some_and(u8::is_ascii_uppercase)
    };
    match FUNCTIONS.iter().find(starts) {
        Some(entry) => Some(entry.1),
        None if name.starts_with(b"hsa_") => Some(Api::Hsa),
        None if name.starts_with(b"rknn_") => Some(Api::Rknn),
        None => name
            .windows(13)
            .any(|part| part == b"graph_compute")
            .then_some(Api::Ggml),
    }
}

/// The API of the code that `lead` introduces, and the word that shows it.
fn nearby(statement: Statement<'_, '_>, lead: usize, negative: bool) -> Option<(Api, usize)> {
    let words = statement.words;
    let first = lead.saturating_sub(FURTHEST);
    if statement.is(lead, keys!["status"]) && statement.follows(lead, keys!["compute"]) {
        return Some((Api::Ggml, lead - 1));
    }
    // Python gives the signal that ended a process as a negative exit code.
    if (lead.saturating_sub(3)..lead).any(|at| statement.is(at, keys!["exit", "exited"])) {
        return None;
    }
    for at in (first..=lead).rev() {
        if let Some(api) = named_api(statement, at).or_else(|| function(statement.word(at))) {
            return Some((api, at));
        }
        if statement.is(at, keys!["compute"]) && statement.follows(at, keys!["graph"]) {
            return Some((Api::Ggml, at - 1));
        }
        if !words[at].is(INTRODUCES) && !words[at].is(FILLERS) {
            break;
        }
    }
    if statement.is(lead, keys!["ret", "rc"]) {
        let decodes = |&at: &usize| {
            statement.is(at, keys!["llama_decode", "llama_encode", "n_batch"])
                || statement.is(at, keys!["decode", "encode"]) && statement.follows(at, keys!["to"])
        };
        if let Some(at) = (first..lead).rev().find(decodes) {
            return Some((Api::LlamaDecode, at));
        }
    }
    // A call's arguments may stand between it and its result.
    let call = |at: usize| Some((function(statement.word(at))?, at));
    if !negative {
        let is_argument = |&at: &usize| !words[at].is(INTRODUCES) && !words[at].is(FILLERS);
        let last_argument = (first..lead).rev().find(is_argument)?;
        let closes = statement.gap_after(last_argument).contains(&b')');
        let opens = |&at: &usize| statement.gap_after(at).starts_with(b"(");
        return (first..lead)
            .filter(|at| closes && opens(at))
            .find_map(call);
    }
    // No HTTP status is negative, so a call on either side owns this.
    let owns =
        |found: &(Api, usize)| matches!(found.0, Api::Vulkan | Api::OpenCl | Api::Ggml | Api::Rknn);
    (first..lead)
        .rev()
        .chain(lead + 1..words.len().min(lead + FURTHEST / 4))
        .filter_map(call)
        .find(owns)
}
