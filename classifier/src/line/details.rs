//! What a line says of a lack of memory: whose memory it was, and how much was asked for.

use super::amounts::{DEMAND, SUPPLY, bytes};
use super::words::{self, Key, Statement, Words, key_of, keys};
use crate::Memory;
use crate::input::{CleanText, Cleaner};

fn with_statement<T>(line: &str, read: impl FnOnce(Statement<'_, '_>) -> T) -> T {
    let (mut text, mut words): (CleanText, _) = Default::default();
    Cleaner::default().push(line.as_bytes(), &mut text);
    read(Statement::split(&text, &mut words))
}

/// How many bytes a line says were asked for.
pub(crate) fn requested_bytes(line: &str) -> Option<u64> {
    /// How many words may stand between a request and its amount.
    const REACH: usize = 8;
    #[rustfmt::skip]
    const REQUESTS: &[Key] = keys![
        "allocate", "allocating", "allocation", "alloc", "malloc", "calloc", "realloc", "reserve", "reserving",
        "request", "requesting", "require", "mmap",
    ];
    #[rustfmt::skip]
    const NO_REQUEST: &[Key] = keys![
        "allocated", "reserved", "used", "use", "total", "capacity", "limit", "max", "maximum", "only", "than",
        "but", "exceeds", "exceed",
    ];
    with_statement(line, |statement| {
        let asks = |at| statement.is(at, DEMAND) || statement.is(at, REQUESTS);
        let tells_of_supply = |at| statement.is(at, SUPPLY) || statement.is(at, NO_REQUEST);
        let directly_before =
            |at: usize, keys| statement.gap_after(at) == b" " && statement.is(at + 1, keys);
        let is_request = |at: usize| {
            let lead = (at.saturating_sub(REACH)..at).rev().find(|&at| {
                asks(at) || tells_of_supply(at) || statement.gap_after(at).starts_with(b". ")
            });
            directly_before(at, DEMAND)
                || directly_before(at, keys!["could", "cannot"])
                || lead.is_some_and(asks) && !directly_before(at, SUPPLY)
        };
        // "size 4096" and "needed 4096" count bytes, unless a unit follows.
        let bare = |at: usize| {
            let is_whole = !statement.gap_after(at).starts_with(b".")
                || at + 1 == statement.words.len()
                || statement.gap_after(at).starts_with(b". ");
            let has_unit = at + 1 < statement.words.len() && bytes(statement, at + 1).is_some();
            let counts_bytes = statement.follows(at, keys!["size", "needed", "requested"])
                && !statement.follows(at - 1, keys!["batch", "context"]);
            let number = str::from_utf8(statement.word(at)).ok()?.parse().ok();
            number.filter(|_| counts_bytes && is_whole && !has_unit)
        };
        (0..statement.words.len()).find_map(|at| {
            bytes(statement, at)
                .or_else(|| bare(at))
                .filter(|_| is_request(at))
        })
    })
}

/// Whose memory a line speaks of, by the word that stands nearest to its `evidence`.
pub(crate) fn memory_kind(line: &str, evidence: &str) -> Option<Memory> {
    /// A word that only implies a kind of memory counts as if it stood this many bytes further away.
    const IMPLIED: usize = 32;
    /// The first row that holds a part of a word decides, so that `cudaMallocHost` means the host.
    #[rustfmt::skip]
    const KINDS: [(Memory, usize, &[Key]); 4] = [
        (Memory::Host, 0, keys!["host", "cpu", "system", "ram", "pinned", "cgroup", "paging", "memoryerror", "bad_alloc"]),
        (Memory::Device, 0, keys!["device", "gpu", "vram", "hbm", "video"]),
        (Memory::Device, IMPLIED, keys![
            "cuda", "cu", "cublas", "cudnn", "hip", "rocm", "vulkan", "metal", "iogpu", "mps", "sycl", "xpu", "npu",
            "tpu", "amdgpu",
        ]),
        (Memory::Host, IMPLIED, keys![
            "mmap", "errno", "enomem", "os", "winerror", "bad", "java", "javascript", "numpy", "kill", "killed", "killer",
            "killing", "lowmemorykiller", "evicted", "rss",
        ]),
    ];
    with_statement(line, |statement| {
        let start = memchr::memmem::find(statement.text, evidence.as_bytes()).unwrap_or(0);
        let (end, mut parts) = (start + evidence.len(), Words::new());
        let kinds = (0..statement.words.len()).filter_map(|at| {
            // A device's number may stick to its name, as in `CUDA0`.
            let (word, name) = (statement.words[at], statement.word(at));
            let name = &name[..=name.iter().rposition(u8::is_ascii_alphabetic)?];
            words::parts(name, &mut parts);
            let holds =
                |keys: &[Key]| keys.contains(&key_of(name)) || parts.iter().any(|it| it.is(keys));
            let &(kind, penalty, _) = KINDS.iter().find(|row| holds(row.2))?;
            let distance = start
                .saturating_sub(word.end)
                .max(word.start.saturating_sub(end));
            (!statement.is_in_path(at)).then_some((distance + penalty, kind))
        });
        let nearest = kinds.min_by_key(|&(distance, kind)| (distance, kind == Memory::Device));
        // Rust's runtime says this, and no more.
        let is_runtime = evidence.starts_with("memory allocation of");
        nearest
            .map(|it| it.1)
            .or(is_runtime.then_some(Memory::Host))
    })
}
