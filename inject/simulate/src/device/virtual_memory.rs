//! Memory that is made, mapped and released in separate steps.

use super::memory::Block;
use super::{Kind, Memory, Place, new_handle};
use crate::abi::Handle;
use crate::errors::{INVALID_VALUE, OUT_OF_MEMORY, Result};
use crate::system;

pub const GRANULARITY: usize = 2 << 20;
/// Half of a process's addresses.
const MOST_RESERVED: usize = 1 << 46;

pub(super) struct PhysicalMemory {
    offset: u64,
    bytes: usize,
    place: Place,
    handles: usize,
    mappings: usize,
}

fn check_granular(bytes: usize) -> Result {
    if bytes != 0 && bytes.is_multiple_of(GRANULARITY) {
        Ok(())
    } else {
        Err(INVALID_VALUE)
    }
}

impl Memory {
    pub fn reserve(&mut self, bytes: usize, alignment: usize) -> Result<usize> {
        check_granular(bytes)?;
        let alignment = alignment.max(GRANULARITY);
        let padded = bytes.saturating_add(alignment);
        if padded > MOST_RESERVED {
            return Err(OUT_OF_MEMORY);
        }
        let mapping = self.backing.reserve(padded)?;
        let start = mapping.next_multiple_of(alignment);
        self.reservations.insert(start, (bytes, [mapping, padded]));
        Ok(start)
    }

    pub fn free_reservation(&mut self, start: usize, bytes: usize) -> Result {
        let reservation = self
            .reservations
            .get(&start)
            .filter(|(own, _)| *own == bytes);
        let &(_, [mapping, padded]) = reservation.ok_or(INVALID_VALUE)?;
        if self.blocks.range(start..start + bytes).next().is_some() {
            return Err(INVALID_VALUE);
        }
        self.reservations.remove(&start);
        // SAFETY: `reserve` made this mapping, and nothing is mapped in it.
        unsafe { system::munmap(mapping, padded) };
        Ok(())
    }

    pub fn create_physical(&mut self, bytes: usize, place: Place) -> Result<Handle> {
        check_granular(bytes)?;
        self.check_room(place, bytes)?;
        let (offset, handle) = (self.backing.grow(bytes)?, new_handle());
        self.charge(place, bytes);
        self.physical.insert(
            handle,
            PhysicalMemory {
                offset,
                bytes,
                place,
                handles: 1,
                mappings: 0,
            },
        );
        Ok(handle)
    }

    pub fn retain_physical(&mut self, address: usize) -> Result<Handle> {
        let Some(Kind::Mapped(handle)) = self.block_at(address).map(|block| block.kind) else {
            return Err(INVALID_VALUE);
        };
        self.physical.get_mut(&handle).ok_or(INVALID_VALUE)?.handles += 1;
        Ok(handle)
    }

    pub fn release_physical(&mut self, handle: Handle) -> Result {
        let physical = self.physical.get_mut(&handle).ok_or(INVALID_VALUE)?;
        physical.handles = physical.handles.checked_sub(1).ok_or(INVALID_VALUE)?;
        self.free_if_unused(handle);
        Ok(())
    }

    fn free_if_unused(&mut self, handle: Handle) {
        let is_unused = |physical: &PhysicalMemory| physical.handles + physical.mappings == 0;
        if self.physical.get(&handle).is_some_and(is_unused)
            && let Some(physical) = self.physical.remove(&handle)
        {
            self.refund(physical.place, physical.bytes);
            self.backing.discard(physical.offset, physical.bytes);
        }
    }

    pub fn map(&mut self, start: usize, bytes: usize, handle: Handle) -> Result {
        check_granular(bytes).and(check_granular(start))?;
        let end = start.checked_add(bytes).ok_or(INVALID_VALUE)?;
        let reservation = self.reservations.range(..=start).next_back();
        let is_reserved = reservation.is_some_and(|(first, (bytes, _))| end <= first + bytes);
        let is_free =
            self.block_at(start).is_none() && self.blocks.range(start..end).next().is_none();
        let physical = self
            .physical
            .get_mut(&handle)
            .filter(|physical| bytes <= physical.bytes);
        let physical = physical
            .filter(|_| is_reserved && is_free)
            .ok_or(INVALID_VALUE)?;
        let (offset, place) = (Some(physical.offset), physical.place);
        // SAFETY: the addresses are within a reservation.
        unsafe { self.backing.remap(start, bytes, offset)? };
        physical.mappings += 1;
        let kind = Kind::Mapped(handle);
        self.blocks.insert(
            start,
            Block {
                start,
                bytes,
                place,
                kind,
                context: 0,
                offset,
            },
        );
        Ok(())
    }

    /// Whether all of these bytes are mapped.
    pub fn check_mapped(&self, start: usize, bytes: usize) -> Result {
        let is_mapping = self
            .block_at(start)
            .is_some_and(|block| matches!(block.kind, Kind::Mapped(_)));
        if is_mapping && self.holds(start, bytes) {
            Ok(())
        } else {
            Err(INVALID_VALUE)
        }
    }

    /// One call can end many mappings, but no part of one.
    pub fn unmap(&mut self, start: usize, bytes: usize) -> Result {
        self.check_mapped(start, bytes)?;
        let blocks = Vec::from_iter(
            self.blocks
                .range(start..start + bytes)
                .map(|(_, block)| *block),
        );
        let is_whole = blocks.first().is_some_and(|first| first.start == start)
            && blocks
                .last()
                .is_some_and(|last| last.start + last.bytes == start + bytes);
        if !is_whole {
            return Err(INVALID_VALUE);
        }
        // SAFETY: each mapping is within a reservation.
        unsafe { self.backing.remap(start, bytes, None)? };
        for block in blocks {
            self.blocks.remove(&block.start);
            if let Kind::Mapped(handle) = block.kind {
                self.physical
                    .entry(handle)
                    .and_modify(|physical| physical.mappings -= 1);
                self.free_if_unused(handle);
            }
        }
        Ok(())
    }
}
