//! The shim's own memory in a run with host faults.
//!
//! It cannot come from `malloc`: the shim may be running inside that, and its own requests must never
//! be failed. This heap takes no lock, so it is also safe after a fork.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

/// Sizes are rounded up to a power of two in this range. Larger blocks are mappings of their own.
const SMALLEST: usize = 16;
const LARGEST: usize = 32 << 10;
const CHUNK: usize = 64 << 10;
const PAGE: usize = 4096;
/// An address takes this many bits. The rest of a list's head counts its changes, so that a thread
/// which was interrupted cannot take an old head for the current one.
const ADDRESS_BITS: u32 = 48;

/// For each size, the first free block. A free block begins with the address of the next.
static FREE: [AtomicUsize; LARGEST.ilog2() as usize + 1] = [const { AtomicUsize::new(0) }; _];

/// The addresses of the first chunks, and how many were mapped.
static CHUNKS: [AtomicUsize; 4096] = [const { AtomicUsize::new(0) }; _];
static CHUNK_COUNT: AtomicUsize = AtomicUsize::new(0);

static IS_IN_USE: LazyLock<bool> =
    LazyLock::new(|| faultsweep_interpose::loaded::global(c"faultsweep_host_is_loaded").is_some());

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

struct Allocator;

fn size_of_block(layout: Layout) -> usize {
    match layout.size().max(layout.align()).max(SMALLEST) {
        small @ ..=LARGEST => small.next_power_of_two(),
        large => large,
    }
}

fn map(bytes: usize) -> *mut u8 {
    // SAFETY: a new mapping touches no memory that is in use.
    let mapped = unsafe {
        mmap_anonymous(
            null_mut(),
            bytes,
            ProtFlags::READ | ProtFlags::WRITE,
            MapFlags::PRIVATE,
        )
    };
    mapped.map_or(null_mut(), <*mut _>::cast)
}

fn address_in(head: usize) -> usize {
    head % (1 << ADDRESS_BITS)
}

fn next_head(head: usize, address: usize) -> usize {
    (head - address_in(head)).wrapping_add(1 << ADDRESS_BITS) | address_in(address)
}

/// The word with which the block at `address` begins, which must be in a chunk.
unsafe fn link(address: usize) -> &'static AtomicUsize {
    // SAFETY: chunks are never unmapped, and their blocks are aligned.
    unsafe { AtomicUsize::from_ptr(std::ptr::with_exposed_provenance_mut(address)) }
}

/// `block` must be of this `size`, and no longer in use.
unsafe fn give_back(block: *mut u8, size: usize) {
    let address = block.expose_provenance();
    let _ = FREE[size.ilog2() as usize].fetch_update(AcqRel, Acquire, |head| {
        // SAFETY: the block is ours until the head is changed.
        unsafe { link(address) }.store(address_in(head), Relaxed);
        Some(next_head(head, address))
    });
}

fn take(size: usize) -> *mut u8 {
    let taken = FREE[size.ilog2() as usize].fetch_update(AcqRel, Acquire, |head| {
        let first = Some(address_in(head)).filter(|&first| first != 0)?;
        // SAFETY: it is in a chunk. If another thread has taken it, the head has changed, and what is
        // read here is thrown away.
        Some(next_head(head, unsafe { link(first) }.load(Relaxed)))
    });
    if let Ok(head) = taken {
        return std::ptr::with_exposed_provenance_mut(address_in(head));
    }
    let chunk = map(CHUNK);
    if let Some(place) = CHUNKS.get(CHUNK_COUNT.fetch_add(1, Relaxed)) {
        place.store(chunk.addr(), Relaxed);
    }
    for offset in (size..CHUNK).step_by(size).filter(|_| !chunk.is_null()) {
        // SAFETY: the block is within the new chunk.
        unsafe { give_back(chunk.add(offset), size) };
    }
    chunk
}

/// Where this heap's small blocks are. They hold the address of every block of the program's.
pub(crate) fn chunks() -> impl Iterator<Item = Range<usize>> {
    let starts = CHUNKS.iter().take(CHUNK_COUNT.load(Relaxed));
    starts
        .map(|start| start.load(Relaxed))
        .map(|start| start..start + CHUNK)
}

// SAFETY: a block is given out once until it is freed. It is aligned to its size, or to a page.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match size_of_block(layout) {
            // SAFETY: the caller's promise is the same.
            _ if !*IS_IN_USE => unsafe { System.alloc(layout) },
            _ if layout.align() > PAGE => null_mut(),
            small @ ..=LARGEST => take(small),
            large => map(large),
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `alloc` with this layout, and so in the same way.
        unsafe {
            match size_of_block(layout) {
                _ if !*IS_IN_USE => System.dealloc(block, layout),
                small @ ..=LARGEST => give_back(block, small),
                large => _ = munmap(block.cast(), large),
            }
        }
    }
}
