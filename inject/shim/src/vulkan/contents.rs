//! Copies of the memory that the host can read. Results are whatever a submit changes in it.
//!
//! The program's threads and the device may use that memory at any time. So it is only ever seen
//! as atomic words, which others may change, and never as a slice of bytes.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk;
use faultsweep_inject::Corruption;

use super::allocations::{Allocations, HostAccess, Mapping};

const WORD: usize = size_of::<AtomicU32>();

/// The memory of one device that is searched for results.
#[derive(Clone, Copy)]
pub(super) struct HostMemory<'a> {
    pub device: &'a ash::Device,
    pub allocations: &'a Allocations,
}

/// The whole words of a mapping, and the number of the first within its allocation.
///
/// # Safety
///
/// The range must stay mapped while the words are used.
unsafe fn words_of<'a>(mapping: Mapping) -> (usize, &'a [AtomicU32]) {
    let skipped = mapping.address.next_multiple_of(WORD) - mapping.address;
    let count = (mapping.size as usize).saturating_sub(skipped) / WORD;
    let start = (mapping.address + skipped) as *const AtomicU32;
    // SAFETY: the words are aligned and within the range, and atomics may change while borrowed.
    let words = unsafe { std::slice::from_raw_parts(start, count) };
    ((mapping.offset as usize + skipped) / WORD, words)
}

impl HostMemory<'_> {
    /// Visits the words of each allocation, with its serial and the number of the first word.
    fn visit(self, mut visit: impl FnMut(u64, usize, &[AtomicU32])) {
        for (&memory, allocation) in self.allocations.lock().iter() {
            let mut visit = |mapping| {
                // SAFETY: the range is mapped, and stays so while the lock is held.
                let (first, words) = unsafe { words_of(mapping) };
                visit(allocation.serial, first, words);
            };
            match (allocation.access, allocation.mapping) {
                (HostAccess::None, _) => {}
                (_, Some(mapping)) => visit(mapping),
                // SAFETY: the memory is live, visible and unmapped, and the lock keeps it so.
                (_, None) => unsafe {
                    let flags = vk::MemoryMapFlags::empty();
                    if let Ok(address) = self.device.map_memory(memory, 0, vk::WHOLE_SIZE, flags) {
                        visit(Mapping {
                            address: address as usize,
                            offset: 0,
                            size: allocation.charge.bytes(),
                        });
                        self.device.unmap_memory(memory);
                    }
                },
            }
        }
    }
}

/// The words of each allocation at one moment, by its serial, with the number of the first.
pub(super) struct Contents(BTreeMap<u64, (usize, Vec<u32>)>);

/// A word that is no longer as it was.
struct Change<'a> {
    /// The serial of its allocation, and its number there.
    place: (u64, usize),
    word: &'a AtomicU32,
    old: u32,
    new: u32,
}

impl Contents {
    /// Copies allocations of up to `largest` bytes each.
    pub fn of(memory: HostMemory, largest: usize) -> Self {
        let mut copies = BTreeMap::new();
        memory.visit(|serial, first, words| {
            if size_of_val(words) <= largest {
                let copy = words.iter().map(|word| word.load(Relaxed)).collect();
                copies.insert(serial, (first, copy));
            }
        });
        Self(copies)
    }

    fn visit_changes(&self, memory: HostMemory, mut visit: impl FnMut(Change)) {
        memory.visit(|serial, first, words| {
            let Some((old_first, old)) = self.0.get(&serial) else {
                return;
            };
            // The program may have mapped another range since.
            let start = first.max(*old_first);
            let words = words.iter().skip(start - first);
            let pairs = words.zip(old.iter().skip(start - old_first));
            for (number, (word, &old)) in (start..).zip(pairs) {
                let (place, new) = ((serial, number), word.load(Relaxed));
                if new != old {
                    visit(Change {
                        place,
                        word,
                        old,
                        new,
                    });
                }
            }
        });
    }

    /// Undoes every change.
    pub fn restore(&self, memory: HostMemory) {
        self.visit_changes(memory, |change| change.word.store(change.old, Relaxed));
    }

    /// Corrupts what has changed, and says whether that made any difference.
    pub fn corrupt_changes(&self, memory: HostMemory, corruption: Corruption, seed: u64) -> bool {
        let (mut result, mut previous) = (Vec::new(), Vec::new());
        // For each allocation, where its words start in `result`, and their numbers.
        let mut places = BTreeMap::<u64, (usize, Vec<usize>)>::new();
        self.visit_changes(memory, |change| {
            let (serial, number) = change.place;
            let own = places.entry(serial).or_insert((result.len(), Vec::new()));
            own.1.push(number);
            result.extend(change.new.to_ne_bytes());
            previous.extend(change.old.to_ne_bytes());
        });
        let changed = corruption.apply(&mut result, &previous, seed);
        // Each word goes back to the place that it came from, whatever else has changed meanwhile.
        memory.visit(|serial, first, words| {
            let Some((start, numbers)) = places.get(&serial) else {
                return;
            };
            for (number, &value) in numbers.iter().zip(result[*start..].as_chunks().0) {
                if let Some(word) = number.checked_sub(first).and_then(|at| words.get(at)) {
                    word.store(u32::from_ne_bytes(value), Relaxed);
                }
            }
        });
        changed
    }
}
