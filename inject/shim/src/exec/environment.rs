//! Puts the run's variables back into an environment that lacks them.
//!
//! This runs between `vfork` and `exec`, so it takes no lock and does not use the heap.

use std::ffi::{CStr, c_char};
use std::os::unix::ffi::OsStrExt;

use faultsweep_inject::state::{STATE_VARIABLE, TRIAL_VARIABLE, Variable};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

use crate::interpose::Errno;
use crate::run::PerRun;

/// C strings that end with a null pointer. Null stands for none.
pub(super) type Strings = *const *const c_char;

static NEEDED: PerRun<Vec<Variable>> = PerRun::new();

pub(super) fn start() {
    if let Some(state) = crate::run::state() {
        NEEDED.set(state.required_environment());
    }
}

/// The strings, which must outlive the result.
pub(super) unsafe fn each<'a>(strings: Strings) -> impl Iterator<Item = &'a CStr> {
    // SAFETY: the walk ends at the null pointer, and each pointer before it is a C string.
    (0..).map_while(move |at| unsafe {
        let string = strings.as_ref().map(|_| *strings.add(at))?;
        (!string.is_null()).then(|| CStr::from_ptr(string))
    })
}

fn value_in<'a>(entry: &'a CStr, name: &str) -> Option<&'a [u8]> {
    entry
        .to_bytes()
        .strip_prefix(name.as_bytes())?
        .strip_prefix(b"=")
}

/// Whether `value` has our part, in a place where it counts.
fn satisfies(value: &[u8], needed: &Variable) -> bool {
    let part = needed.part.as_bytes();
    match needed.goes_last {
        true => value.ends_with(part),
        false => value
            .windows(part.len().max(1))
            .any(|window| window == part),
    }
}

/// Calls `start` with `given`, or with a copy of it that has all of the run's variables.
pub(super) unsafe fn with_hooks<T>(given: Strings, start: impl FnOnce(Strings) -> T) -> T {
    // SAFETY: the caller gives an environment, which lasts through this call.
    let entries = || unsafe { each(given) };
    let value = |name: &str| entries().find_map(|entry| value_in(entry, name));
    let needed = NEEDED.get().map_or(&[][..], Vec::as_slice);
    let is_missing =
        |needed: &&Variable| !value(&needed.name).is_some_and(|value| satisfies(value, needed));
    let missing = || needed.iter().filter(is_missing);
    let of_another_run = value(TRIAL_VARIABLE).is_some()
        || missing().any(|needed| needed.name == STATE_VARIABLE && value(STATE_VARIABLE).is_some());
    if of_another_run || missing().next().is_none() {
        return start(given);
    }

    let pieces = |needed: &'static Variable| -> [&[u8]; 6] {
        let (ours, theirs) = (
            needed.part.as_bytes(),
            value(&needed.name).unwrap_or_default(),
        );
        let joint: &[u8] = if theirs.is_empty() { b"" } else { b":" };
        let (first, last) = if needed.goes_last {
            (theirs, ours)
        } else {
            (ours, theirs)
        };
        [needed.name.as_bytes(), b"=", first, joint, last, b"\0"]
    };
    let table_bytes = (entries().count() + needed.len() + 1) * size_of::<*const c_char>();
    let bytes = table_bytes + missing().flat_map(pieces).map(<[u8]>::len).sum::<usize>();
    // SAFETY: the map is zeroed, which ends the table, and has room for each pointer and piece that
    // was counted above.
    unsafe {
        // The C library's `mmap` could meet a host fault.
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let Ok(map) = mmap_anonymous(std::ptr::null_mut(), bytes, access, MapFlags::PRIVATE) else {
            return start(given);
        };
        let (mut slot, mut text) = (
            map.cast::<*const c_char>(),
            map.cast::<u8>().add(table_bytes),
        );
        let is_replaced = |entry| missing().any(|needed| value_in(entry, &needed.name).is_some());
        for entry in entries().filter(|entry| !is_replaced(entry)) {
            slot.write(entry.as_ptr());
            slot = slot.add(1);
        }
        for needed in missing() {
            slot.write(text.cast());
            slot = slot.add(1);
            for piece in pieces(needed) {
                text.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
                text = text.add(piece.len());
            }
        }
        let result = start(map.cast());
        let _errno = Errno::save();
        let _ = munmap(map, bytes);
        result
    }
}
