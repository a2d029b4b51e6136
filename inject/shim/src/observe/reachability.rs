//! Tells a leak on an error path from a cache, by looking for the block's handle as the process exits.
//!
//! No baseline reaches such an allocation, so none shows whether it should have been freed. The search
//! starts from the program's variables, and takes any word that points into the heap for a pointer. It
//! can so take a lost block for a kept one, but not the reverse.

use std::collections::{HashMap, HashSet};
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use faultsweep_inject::observe::thread_id;
use faultsweep_inject::state::Reach;
use faultsweep_inject::{Held, SHIM_FILE, TrackedBlock, each_module, walk_stack};
use parking_lot::Mutex;

/// Libraries whose own lists of live blocks say nothing about the program.
const BOOKKEEPERS: [&str; 9] = [
    SHIM_FILE,
    "libc.so",
    "libvulkan",
    "libVkLayer",
    "libcuda.so",
    "libcudart",
    "libnvidia-",
    "libamdhip64",
    "libhsa-",
];
/// Runtimes that keep values in a form or a place that the search cannot follow.
const INTERPRETERS: [&str; 5] = ["libffi", "libpython", "libjvm", "libnode", "libcoreclr"];
const WORD: usize = size_of::<usize>();

struct WatchedBlock {
    block: Weak<TrackedBlock>,
    /// With its bits inverted, so that the search cannot find this copy.
    inverted_handle: u64,
    thread: u32,
    process: u32,
    /// Whether only compiled code was on the stack that allocated it.
    native: bool,
}

static TRACKED: Mutex<Vec<WatchedBlock>> = Mutex::new(Vec::new());

fn is_one_of(module: &std::ffi::CStr, names: &[&str]) -> bool {
    let file = module
        .to_bytes()
        .rsplit(|&byte| byte == b'/')
        .next()
        .unwrap_or_default();
    names.iter().any(|name| file.starts_with(name.as_bytes()))
}

/// Whether the stack unwinds to its end, and no interpreter is loaded.
pub(crate) fn can_search() -> bool {
    let (mut whole, mut interpreted) = (false, false);
    walk_stack(&mut |frame| {
        whole = frame.address == 0;
        !whole
    });
    each_module(&mut |module| interpreted |= is_one_of(module.name, &INTERPRETERS));
    let linked_in = faultsweep_interpose::loaded::global(c"Py_IsInitialized").is_some();
    whole && !interpreted && !linked_in
}

/// If `held` was allocated after a fault, notes that the program knows it as `handle`.
pub(crate) fn track(held: &mut Held, handle: u64) {
    let Some(block) = held.track() else {
        return;
    };
    let native = can_search();
    let mut tracked = TRACKED.lock();
    if tracked.capacity() == 0 {
        // SAFETY: the shim is never unloaded. Registered this late, the handler runs before the
        // destructors of the variables that exist by now.
        unsafe { super::on_exit(search_at_exit, std::ptr::null_mut()) };
    }
    if tracked.len() == tracked.capacity() {
        tracked.retain(|tracked| tracked.block.strong_count() > 0);
    }
    tracked.push(WatchedBlock {
        block,
        inverted_handle: !handle,
        thread: thread_id(),
        process: std::process::id(),
        native,
    });
}

extern "C" fn search_at_exit(code: c_int, _: *mut c_void) {
    // Memory that a failed program takes with it is no leak.
    let Some(tracked) = TRACKED.try_lock().filter(|_| code == 0) else {
        return;
    };
    let own = tracked
        .iter()
        .filter(|tracked| tracked.process == std::process::id());
    let live: Vec<(Arc<TrackedBlock>, &WatchedBlock)> = own
        .filter_map(|tracked| Some((tracked.block.upgrade()?, tracked)))
        .collect();
    let mut found: HashMap<_, _> = live
        .iter()
        .map(|(_, tracked)| (tracked.inverted_handle, false))
        .collect();
    let searched_all = !live.is_empty() && search(&mut found).is_some();
    for (block, tracked) in live {
        // Another thread may have the handle on its stack.
        let on_other_stack = tracked.thread != thread_id()
            && Path::new(&format!("/proc/self/task/{}", tracked.thread)).exists();
        block.note(match found[&tracked.inverted_handle] {
            true => Reach::Kept,
            false if searched_all && tracked.native && !on_other_stack => Reach::Lost,
            false => Reach::Unknown,
        });
    }
}

/// The writable mappings that belong to no file, in order, each with whether it is a stack.
fn anonymous_mappings() -> Option<Vec<(Range<usize>, bool)>> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let mapping = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let (start, end) = fields.first()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let name = fields.get(5).copied().unwrap_or("[");
        (fields.get(1)?.starts_with("rw") && name.starts_with('['))
            .then_some((range, name == "[stack]"))
    };
    Some(
        String::from_utf8_lossy(&maps)
            .lines()
            .filter_map(mapping)
            .collect(),
    )
}

/// The global and thread-local variables of the program, and those of the bookkeepers.
fn variables() -> [Vec<Range<usize>>; 2] {
    let mut variables = [Vec::new(), Vec::new()];
    each_module(&mut |module| {
        for segment in module.headers {
            let start = match segment.p_type {
                libc::PT_LOAD if segment.p_flags & libc::PF_W != 0 => {
                    (module.info.dlpi_addr + segment.p_vaddr) as usize
                }
                libc::PT_TLS if !module.info.dlpi_tls_data.is_null() => {
                    module.info.dlpi_tls_data.addr()
                }
                _ => continue,
            };
            variables[usize::from(is_one_of(module.name, &BOOKKEEPERS))]
                .push(start..start + segment.p_memsz as usize);
        }
    });
    variables
}

/// Where the frames of the functions that called `exit` begin. Below are only stale values.
fn stack_above_exit() -> Option<usize> {
    let (mut above, mut is_caller) = (None, false);
    walk_stack(&mut |frame| {
        above = is_caller.then_some(frame.stack);
        is_caller = frame.function == libc::exit as *const () as usize;
        above.is_none()
    });
    above
}

/// Marks the inverted handles that the program can still reach. `None` if the search was cut short.
fn search(found: &mut HashMap<u64, bool>) -> Option<()> {
    /// The search runs within the trial's time limit, and must never be what makes it `hung`.
    const LONGEST: Duration = Duration::from_secs(2);
    const MOST_BYTES: usize = 256 << 20;
    /// A larger block holds tensors, not handles.
    const LARGEST_BLOCK: usize = 4 << 20;
    /// What is searched after a pointer that is not the start of a block of glibc's.
    const WINDOW: usize = 1024;

    // Reading through the kernel is safe, even if another thread unmaps the memory meanwhile.
    let memory = File::open("/proc/self/mem").ok()?;
    let mappings = anonymous_mappings()?;
    let mapping_of = |address: usize| {
        let after = mappings.partition_point(|(range, _)| range.end <= address);
        mappings
            .get(after)
            .filter(|(range, _)| range.contains(&address))
    };
    let [mut pending, mut bookkeepers] = variables();
    bookkeepers.extend(crate::own_heap::chunks());
    // A search that starts at `address` must stop where the next bookkeeper's memory begins.
    let end_of_search = |address: usize, heap: &Range<usize>| {
        let later = bookkeepers.iter().filter(|range| address < range.end);
        later.map(|range| range.start).fold(heap.end, usize::min)
    };
    let (stack, deadline) = (stack_above_exit()?, Instant::now() + LONGEST);
    pending.push(stack..mapping_of(stack)?.0.end);

    let (mut visited, mut bytes, mut total, mut missing) =
        (HashSet::new(), Vec::new(), 0, found.len());
    while let Some(range) = pending.pop().filter(|_| missing > 0) {
        let start = range.start.next_multiple_of(WORD);
        bytes.resize(range.end.saturating_sub(start).min(MOST_BYTES), 0);
        let length = memory.read_at(&mut bytes, start as u64).unwrap_or(0);
        total += length;
        if total >= MOST_BYTES {
            return None;
        }
        for word in bytes[..length]
            .as_chunks()
            .0
            .iter()
            .map(|word| usize::from_ne_bytes(*word))
        {
            if let Some(seen) = found.get_mut(&!(word as u64)) {
                missing -= usize::from(!std::mem::replace(seen, true));
                continue;
            }
            let Some((heap, false)) = mapping_of(word) else {
                continue;
            };
            if visited.insert(word)
                && let end = end_of_search(word, heap)
                && word < end
            {
                // glibc keeps a block's size, with three flags, in the word before it.
                let mut header = [0; WORD];
                let _ = memory.read_at(&mut header, (word - WORD) as u64);
                let size = usize::from_ne_bytes(header) & !7;
                let is_block =
                    word % 16 == 0 && size % 16 == 0 && size >= 32 && size - 16 <= heap.end - word;
                let length = if is_block {
                    (size - WORD).min(LARGEST_BLOCK)
                } else {
                    WINDOW
                };
                pending.push(word..end.min(word + length));
                if Instant::now() > deadline {
                    return None;
                }
            }
        }
    }
    Some(())
}
