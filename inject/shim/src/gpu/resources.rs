//! The memory, streams and pools that the program holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use faultsweep_inject::Place;

use super::Handle;
use crate::device::Charge;

/// The context whose end frees an allocation.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub context: Handle,
    pub device: Option<u32>,
}

pub(super) struct Block {
    pub place: Place,
    /// None for a pool's memory, which outlives every context.
    pub owner: Option<Owner>,
    /// Whether it is a device's memory that the host can read with no copy.
    pub managed: bool,
    pub charge: Charge,
    /// The padding of a pitched allocation.
    pub padding: Option<Charge>,
}

impl Block {
    pub fn is_visible(&self) -> bool {
        self.managed || self.place == Place::Host
    }

    pub fn bytes(&self) -> usize {
        (self.charge.bytes() + self.padding.as_ref().map_or(0, Charge::bytes)) as usize
    }
}

/// Memory from `cuMemCreate`. Each handle and each mapping keeps it alive.
pub(super) struct PhysicalMemory {
    pub place: Place,
    pub _charge: Charge,
}

pub(super) struct Mapping {
    pub bytes: usize,
    pub physical: Arc<PhysicalMemory>,
}

pub(super) struct Resources {
    /// By address.
    pub blocks: BTreeMap<Handle, Block>,
    /// By address.
    pub mappings: BTreeMap<Handle, Mapping>,
    /// A handle has an entry for each time that it must be released.
    pub handles: BTreeMap<Handle, Vec<Arc<PhysicalMemory>>>,
    pub pools: BTreeMap<Handle, Place>,
    /// The device of each.
    pub streams: BTreeMap<Handle, u32>,
    /// Those that are no device's primary context.
    pub contexts: BTreeSet<Handle>,
}

impl Resources {
    pub const fn new() -> Self {
        Self {
            blocks: BTreeMap::new(),
            mappings: BTreeMap::new(),
            handles: BTreeMap::new(),
            pools: BTreeMap::new(),
            streams: BTreeMap::new(),
            contexts: BTreeSet::new(),
        }
    }

    /// The block that holds all of these bytes.
    pub fn block_at(&self, address: Handle, bytes: usize) -> Option<&Block> {
        let (start, block) = self.blocks.range(..=address).next_back()?;
        ((address - start).checked_add(bytes)? <= block.bytes()).then_some(block)
    }

    pub fn mapping_at(&self, address: Handle) -> Option<&Mapping> {
        let (start, mapping) = self.mappings.range(..=address).next_back()?;
        (address - start < mapping.bytes).then_some(mapping)
    }

    /// Takes out one of the entries of `handle`.
    pub fn take_handle(&mut self, handle: Handle) -> Option<Arc<PhysicalMemory>> {
        let entries = self.handles.get_mut(&handle)?;
        let physical = entries.pop();
        if entries.is_empty() {
            self.handles.remove(&handle);
        }
        physical
    }

    /// Whose memory is at `address`, if the driver gave it out.
    pub fn place_at(&self, address: Handle) -> Option<Place> {
        let mapped = || Some(self.mapping_at(address)?.physical.place);
        let block = self.block_at(address, 1);
        block.map(|block| block.place).or_else(mapped)
    }

    /// Gives back what the driver has freed with a context. It still counts as leaked.
    pub fn abandon(&mut self, ended: impl Fn(Owner, &BTreeSet<Handle>) -> bool) {
        let gone = |_: &Handle, block: &mut Block| {
            block
                .owner
                .is_some_and(|owner| ended(owner, &self.contexts))
        };
        for (_, block) in self.blocks.extract_if(.., gone) {
            block.charge.abandon();
            block.padding.into_iter().for_each(Charge::abandon);
        }
    }
}
