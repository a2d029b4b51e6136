//! The live charges, each under the number that C holds for it.

use std::sync::Mutex;

use faultsweep_interpose::lock;
use faultsweep_ledger::Charge;

/// A tally's number has its slot in the low bits, and above them how often that slot has been used.
const SLOT_BITS: u32 = 28;
const SLOTS: usize = 1 << SLOT_BITS;
/// So many tallies can be live before a charge allocates. Only the pages in use take memory.
const RESERVED: usize = 1 << 17;

struct Slot {
    /// That of its latest tally.
    number: u64,
    charge: Option<Charge>,
    next_free: Option<u32>,
}

pub(crate) struct TallyTable {
    slots: Vec<Slot>,
    first_free: Option<u32>,
}

pub(crate) static TALLIES: Mutex<TallyTable> = Mutex::new(TallyTable {
    slots: Vec::new(),
    first_free: None,
});

impl TallyTable {
    /// Gives the charge's number, or the charge back if there is no memory for one more slot.
    pub fn insert(&mut self, charge: Charge) -> Result<u64, Charge> {
        if self.first_free.is_none()
            && self.slots.len() < SLOTS
            && self.slots.try_reserve(1).is_ok()
        {
            self.first_free = Some(self.slots.len() as u32);
            self.slots.push(Slot {
                number: self.slots.len() as u64,
                charge: None,
                next_free: None,
            });
        }
        let Some(slot) = self.first_free.map(|free| &mut self.slots[free as usize]) else {
            return Err(charge);
        };
        self.first_free = slot.next_free;
        slot.number += 1 << SLOT_BITS;
        slot.charge = Some(charge);
        Ok(slot.number)
    }

    /// The bytes of the charge with this number, if it is live.
    pub fn bytes(&mut self, number: u64) -> Option<u64> {
        self.find(number)?.charge.as_ref().map(Charge::bytes)
    }

    fn find(&mut self, number: u64) -> Option<&mut Slot> {
        let slot = self.slots.get_mut(number as usize % SLOTS)?;
        (slot.number == number).then_some(slot)
    }

    pub fn remove(&mut self, number: u64) -> Option<Charge> {
        let first_free = self.first_free;
        let slot = self.find(number)?;
        let charge = slot.charge.take()?;
        // A slot whose numbers have run out is never used again.
        if slot.number.checked_add(1 << SLOT_BITS).is_some() {
            slot.next_free = first_free;
            self.first_free = Some((number as usize % SLOTS) as u32);
        }
        Some(charge)
    }
}

/// Makes room for tallies ahead of their charges. If that fails, each charge tries for itself.
pub(crate) fn reserve() {
    let slots = &mut lock(&TALLIES).slots;
    let _ = slots.try_reserve_exact(RESERVED.saturating_sub(slots.len()));
}
