//! Blocks of memory, what they are charged to, and moving bytes between them.

use std::collections::BTreeMap;

use super::backing::Backing;
use super::virtual_memory::PhysicalMemory;
use crate::abi::Handle;
use crate::errors::{ALREADY_REGISTERED, INVALID_VALUE, OUT_OF_MEMORY, Result};
use crate::{notes, system};

/// No host can pin more than this, so a larger request is one that is meant to fail.
const MOST_HOST_BYTES: usize = 1 << 40;
/// Below this size, moving bytes is cheaper than asking whether they are zeros.
const SPARSE_FROM: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Host,
    Device(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Device memory, or pinned memory if its place is the host.
    Plain,
    Managed,
    /// The program's own memory.
    Registered,
    /// A mapping of this physical allocation, which is what is charged.
    Mapped(Handle),
    /// A module's variable, which is not charged.
    Variable,
}

#[derive(Clone, Copy)]
pub struct Block {
    pub start: usize,
    pub bytes: usize,
    pub place: Place,
    pub kind: Kind,
    /// The context whose end frees it, or 0.
    pub context: Handle,
    /// Where it is in the backing file.
    pub(super) offset: Option<u64>,
}

pub struct Memory {
    pub(super) backing: Backing,
    pub(super) blocks: BTreeMap<usize, Block>,
    pub(super) physical: BTreeMap<Handle, PhysicalMemory>,
    /// By the first address: the bytes, and the start and size of the larger mapping that aligns them.
    pub(super) reservations: BTreeMap<usize, (usize, [usize; 2])>,
    capacity: Vec<usize>,
    used: Vec<usize>,
    /// The most that can be free, given what rules have refused since an allocation last succeeded.
    most_free: usize,
}

impl Memory {
    pub(super) fn new(capacities: impl Iterator<Item = usize>) -> Result<Self> {
        let capacity = Vec::from_iter(capacities);
        Ok(Self {
            backing: Backing::new()?,
            blocks: BTreeMap::new(),
            physical: BTreeMap::new(),
            reservations: BTreeMap::new(),
            used: vec![0; capacity.len()],
            capacity,
            most_free: usize::MAX,
        })
    }

    pub fn used(&self, device: usize) -> usize {
        self.used[device]
    }

    /// What a query shows as free. A program that was refused memory must not hear that there was
    /// room, and PyTorch quotes the figure in its error.
    pub fn shown_free_bytes(&mut self, device: usize) -> usize {
        self.learn_of_refusals();
        self.free_bytes(device).min(self.most_free)
    }

    fn learn_of_refusals(&mut self) {
        if let Some(bytes) = notes::take_refused_bytes() {
            // It still reads as less than the request when both are rounded for a message.
            self.most_free = self.most_free.min(bytes - bytes.div_ceil(16));
        }
    }

    fn free_bytes(&self, device: usize) -> usize {
        self.capacity[device] - self.used[device]
    }

    pub(super) fn check_room(&self, place: Place, bytes: usize) -> Result {
        let room = match place {
            Place::Host => MOST_HOST_BYTES,
            Place::Device(device) => self.free_bytes(device),
        };
        match bytes {
            0 => Err(INVALID_VALUE),
            _ if bytes > room => Err(OUT_OF_MEMORY),
            _ => Ok(()),
        }
    }

    pub(super) fn charge(&mut self, place: Place, bytes: usize) {
        if let Place::Device(device) = place {
            self.used[device] += bytes;
            self.learn_of_refusals();
            self.most_free = usize::MAX;
        }
    }

    pub(super) fn refund(&mut self, place: Place, bytes: usize) {
        if let Place::Device(device) = place {
            self.used[device] -= bytes;
            self.learn_of_refusals();
            self.most_free = self.most_free.saturating_add(bytes);
        }
    }

    pub fn allocate(
        &mut self,
        bytes: usize,
        place: Place,
        kind: Kind,
        context: Handle,
    ) -> Result<usize> {
        let charged = if kind == Kind::Variable {
            Place::Host
        } else {
            place
        };
        self.check_room(charged, bytes)?;
        let offset = self.backing.grow(bytes)?;
        let start = self.backing.map(offset, bytes)?;
        self.charge(charged, bytes);
        self.blocks.insert(
            start,
            Block {
                start,
                bytes,
                place,
                kind,
                context,
                offset: Some(offset),
            },
        );
        Ok(start)
    }

    pub fn register(&mut self, start: usize, bytes: usize, context: Handle) -> Result {
        let end = start
            .checked_add(bytes)
            .filter(|_| start != 0 && bytes != 0)
            .ok_or(INVALID_VALUE)?;
        let last = self.blocks.range(..end).next_back();
        if last.is_some_and(|(_, block)| block.start + block.bytes > start) {
            return Err(ALREADY_REGISTERED);
        }
        let (place, kind) = (Place::Host, Kind::Registered);
        self.blocks.insert(
            start,
            Block {
                start,
                bytes,
                place,
                kind,
                context,
                offset: None,
            },
        );
        Ok(())
    }

    /// Frees the block that begins at `start`, if `is_right` says that this call frees such a block.
    pub fn free(&mut self, start: usize, is_right: impl Fn(&Block) -> bool) -> Result {
        let block = self
            .blocks
            .get(&start)
            .copied()
            .filter(is_right)
            .ok_or(INVALID_VALUE)?;
        self.blocks.remove(&start);
        self.refund(block.place, block.bytes);
        if let Some(offset) = block.offset {
            self.backing.discard(offset, block.bytes);
            // SAFETY: `allocate` made this mapping, and the program has given it up.
            unsafe { system::munmap(start, block.bytes) };
        }
        Ok(())
    }

    pub(super) fn free_all_of(&mut self, context: Handle) {
        for start in Vec::from_iter(self.blocks.keys().copied()) {
            let _ = self.free(start, |block| block.context == context);
        }
    }

    /// `None` for pageable memory.
    pub fn block_at(&self, address: usize) -> Option<Block> {
        let (_, block) = self.blocks.range(..=address).next_back()?;
        (address - block.start < block.bytes).then_some(*block)
    }

    /// Whether the bytes lie in one block, or in mappings with no gap between them.
    pub(super) fn holds(&self, mut start: usize, mut bytes: usize) -> bool {
        let mut is_first = true;
        while let Some(block) = self.block_at(start) {
            let (room, is_mapped) = (
                block.start + block.bytes - start,
                matches!(block.kind, Kind::Mapped(_)),
            );
            if bytes <= room || !is_mapped {
                return bytes <= room && (is_first || is_mapped);
            }
            (start, bytes, is_first) = (start + room, bytes - room, false);
        }
        false
    }

    /// The offset of `address` in the file, and how many of the next `bytes` follow it there.
    fn in_file(&self, address: usize, bytes: usize) -> Option<(u64, usize)> {
        let block = self.block_at(address)?;
        let within = address - block.start;
        Some((
            block.offset? + within as u64,
            bytes.min(block.bytes - within),
        ))
    }

    /// The bytes must be a block's, or memory that the program has given for the call to write.
    pub(super) unsafe fn zero(&self, mut to: usize, mut bytes: usize) {
        while bytes >= SPARSE_FROM
            && let Some((offset, run)) = self.in_file(to, bytes)
            && self.backing.clear(offset, run)
        {
            (to, bytes) = (to + run, bytes - run);
        }
        // SAFETY: as the caller promises.
        unsafe { (to as *mut u8).write_bytes(0, bytes) };
    }

    /// Each side must be a block's, or memory that the program has given for the copy.
    pub(super) unsafe fn copy(&self, mut to: usize, mut from: usize, mut bytes: usize) {
        let overlaps = to.abs_diff(from) < bytes;
        while bytes > 0 {
            let stored = self
                .in_file(from, bytes)
                .filter(|_| bytes >= SPARSE_FROM && !overlaps);
            let (is_written, run) = stored.map_or((true, bytes), |(offset, run)| {
                self.backing.run_at(offset, run)
            });
            // SAFETY: as the caller promises.
            unsafe {
                match is_written {
                    true => (to as *mut u8).copy_from(from as *const u8, run),
                    false => self.zero(to, run),
                }
            }
            (to, from, bytes) = (to + run, from + run, bytes - run);
        }
    }
}
