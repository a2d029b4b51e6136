//! Charges, as numbers that C can copy.
//!
//! A pointer would make a second release a use after free. A number is never given out twice, so a
//! stale copy names nothing, and there is no handle to free.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::Mutex;

use faultsweep_interpose::lock;
use faultsweep_ledger::{Charge, Token};

use crate::argument::{c_str, needed, output, text};
use crate::error::{FAULTSWEEP_ERROR_POOL_EXHAUSTED, Failure, attempt, faultsweep_error, guard};
use crate::pool::faultsweep_pool;

/// Bytes held in a pool until they are released. It can be copied, and one that is all zeros holds
/// nothing.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct faultsweep_tally {
    /// For the library alone.
    opaque: u64,
}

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

struct Tallies {
    slots: Vec<Slot>,
    first_free: Option<u32>,
}

static TALLIES: Mutex<Tallies> = Mutex::new(Tallies {
    slots: Vec::new(),
    first_free: None,
});

impl Tallies {
    /// Gives the charge's number, or the charge back if there is no memory for one more slot.
    fn insert(&mut self, charge: Charge) -> Result<u64, Charge> {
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

    fn find(&mut self, tally: faultsweep_tally) -> Option<&mut Slot> {
        let slot = self.slots.get_mut(tally.opaque as usize % SLOTS)?;
        (slot.number == tally.opaque).then_some(slot)
    }

    fn remove(&mut self, tally: faultsweep_tally) -> Option<Charge> {
        let first_free = self.first_free;
        let slot = self.find(tally)?;
        let charge = slot.charge.take()?;
        // A slot whose numbers have run out is never used again.
        if slot.number.checked_add(1 << SLOT_BITS).is_some() {
            slot.next_free = first_free;
            self.first_free = Some((tally.opaque as usize % SLOTS) as u32);
        }
        Some(charge)
    }
}

/// Makes room for tallies ahead of their charges. If that fails, each charge tries for itself.
pub(crate) fn reserve() {
    let slots = &mut lock(&TALLIES).slots;
    let _ = slots.try_reserve_exact(RESERVED.saturating_sub(slots.len()));
}

/// Charges `bytes` to the pool and each one above it. `FAULTSWEEP_CHARGE` fills in `file` and `line`.
///
/// A refusal charges nothing, leaves `*tally` empty, and gives a `FAULTSWEEP_ERROR_POOL_*`.
/// Neither needs memory from the host: a new label that finds none is cut short.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn faultsweep_charge_at(
    pool: Option<&faultsweep_pool>,
    bytes: u64,
    label: *const c_char,
    file: *const c_char,
    line: u32,
    tally: Option<&mut MaybeUninit<faultsweep_tally>>,
) -> faultsweep_error {
    guard(|| {
        let tally = output(tally, "tally", faultsweep_tally { opaque: 0 })?;
        let pool = &needed(pool, "pool")?.0;
        // SAFETY: the crate's contract.
        let (label, file) = unsafe { (text(label, "label")?, c_str(file, "file")?) };
        // Only an injector reads the file's name, and mending one that is not UTF-8 allocates.
        let file = if crate::point::has_injector() {
            file.to_string_lossy()
        } else {
            "".into()
        };
        let charge = pool.charge_at(bytes, label, &file, line)?;
        let number = lock(&TALLIES).insert(charge);
        tally.opaque = number.map_err(|_released| {
            let token = Token::PoolExhausted;
            let text =
                format_args!("refused: the host has no memory to keep one more charge ({token})");
            Failure::new(FAULTSWEEP_ERROR_POOL_EXHAUSTED, text)
        })?;
        Ok(())
    })
}

/// The bytes that the tally holds, which is 0 after its release.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_tally_bytes(tally: faultsweep_tally) -> u64 {
    let bytes = || {
        lock(&TALLIES)
            .find(tally)?
            .charge
            .as_ref()
            .map(Charge::bytes)
    };
    attempt(|| Ok(bytes())).ok().flatten().unwrap_or(0)
}

/// Releases the bytes, and says how many. A later call, with any copy and from any thread, does
/// nothing and gives 0.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_tally_release(tally: faultsweep_tally) -> u64 {
    let release = || {
        let charge = lock(&TALLIES).remove(tally);
        Ok(charge.map_or(0, |charge| charge.bytes()))
    };
    attempt(release).unwrap_or(0)
}
