//! Charges, as numbers that C can copy.
//!
//! A pointer would make a second release a use after free. A number is never given out twice, so a
//! stale copy names nothing, and there is no handle to free.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use faultsweep_interpose::lock;
use faultsweep_ledger::Token;

use crate::argument::{c_str, needed, output, text};
use crate::error::{FAULTSWEEP_ERROR_POOL_EXHAUSTED, Failure, attempt, faultsweep_error, guard};
use crate::pool::faultsweep_pool;
use crate::tally_table::TALLIES;

/// Bytes held in a pool until they are released. It can be copied, and one that is all zeros holds
/// nothing.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct faultsweep_tally {
    /// For the library alone.
    opaque: u64,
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
    let bytes = || lock(&TALLIES).bytes(tally.opaque);
    attempt(|| Ok(bytes())).ok().flatten().unwrap_or(0)
}

/// Releases the bytes, and says how many. A later call, with any copy and from any thread, does
/// nothing and gives 0.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_tally_release(tally: faultsweep_tally) -> u64 {
    let release = || {
        let charge = lock(&TALLIES).remove(tally.opaque);
        Ok(charge.map_or(0, |charge| charge.bytes()))
    };
    attempt(release).unwrap_or(0)
}
