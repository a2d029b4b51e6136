//! Pools and their figures.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use faultsweep_ledger::{Phase, Pool};

use crate::argument::{choice, free_handle, into_handle, known_flags, needed, output, text};
use crate::error::{Failure, c_text, faultsweep_error, guard};

/// A named limit, and the bytes charged against it. Any thread may use it.
pub struct faultsweep_pool(pub(crate) Pool);

/// The limit of a pool that only counts.
pub const FAULTSWEEP_NO_LIMIT: u64 = u64::MAX;

/// A pool's flag: `GGML_POOL_LIMIT_MB`, or the variable named after the pool, may lower its limit.
pub const FAULTSWEEP_POOL_ENV: u32 = 1;
/// A pool's flag: its limit is a rule, not a shortage, and refuses with `POOL_POLICY_REFUSED`.
pub const FAULTSWEEP_POOL_POLICY: u32 = 2;

/// What a back end is doing: a `FAULTSWEEP_PHASE_*`.
pub type faultsweep_phase = i32;

/// Loading a model and reserving its buffers. A root pool starts here.
pub const FAULTSWEEP_PHASE_LOAD: faultsweep_phase = 1;
/// Running a graph.
pub const FAULTSWEEP_PHASE_COMPUTE: faultsweep_phase = 2;

const PHASES: &[(faultsweep_phase, Phase)] = &[
    (FAULTSWEEP_PHASE_LOAD, Phase::Load),
    (FAULTSWEEP_PHASE_COMPUTE, Phase::Compute),
];

/// One of a pool's numbers: a `FAULTSWEEP_FIGURE_*`.
pub type faultsweep_figure = i32;

/// Its own limit in bytes, or `FAULTSWEEP_NO_LIMIT`.
pub const FAULTSWEEP_FIGURE_LIMIT: faultsweep_figure = 1;
/// The bytes charged to it and the pools below it.
pub const FAULTSWEEP_FIGURE_USED: faultsweep_figure = 2;
/// The most that has been used.
pub const FAULTSWEEP_FIGURE_PEAK: faultsweep_figure = 3;
/// The least room in it or any pool above it.
pub const FAULTSWEEP_FIGURE_AVAILABLE: faultsweep_figure = 4;
/// How many charges to it and the pools below it were refused.
pub const FAULTSWEEP_FIGURE_REFUSALS: faultsweep_figure = 5;

type FigureReader = fn(&Pool) -> u64;

const FIGURES: &[(faultsweep_figure, FigureReader)] = &[
    (FAULTSWEEP_FIGURE_LIMIT, Pool::limit),
    (FAULTSWEEP_FIGURE_USED, Pool::used),
    (FAULTSWEEP_FIGURE_PEAK, Pool::peak),
    (FAULTSWEEP_FIGURE_AVAILABLE, Pool::available),
    (FAULTSWEEP_FIGURE_REFUSALS, Pool::refusals),
];

/// Makes a pool of `limit` bytes, whose charges count against `parent` too unless that is null.
///
/// `flags` is 0, or `FAULTSWEEP_POOL_*` joined with `|`. A limit variable that is not a size gives
/// `FAULTSWEEP_ERROR_INVALID`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn faultsweep_pool_new(
    name: *const c_char,
    limit: u64,
    parent: Option<&faultsweep_pool>,
    flags: u32,
    pool: Option<&mut MaybeUninit<*mut faultsweep_pool>>,
) -> faultsweep_error {
    guard(|| {
        let pool = output(pool, "pool", null_mut())?;
        known_flags(flags, FAULTSWEEP_POOL_ENV | FAULTSWEEP_POOL_POLICY)?;
        // SAFETY: the crate's contract.
        let mut builder = Pool::builder(unsafe { text(name, "name") }?).limit(limit);
        if let Some(parent) = parent {
            builder = builder.parent(&parent.0);
        }
        if flags & FAULTSWEEP_POOL_ENV != 0 {
            builder = builder.env();
        }
        if flags & FAULTSWEEP_POOL_POLICY != 0 {
            builder = builder.policy();
        }
        crate::tally_table::reserve();
        *pool = into_handle(faultsweep_pool(builder.build().map_err(Failure::invalid)?));
        Ok(())
    })
}

/// Frees the handle. The pool lasts while it has tallies or children. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn faultsweep_pool_free(pool: *mut faultsweep_pool) {
    // SAFETY: the crate's contract.
    unsafe { free_handle(pool) }
}

/// Refuses every later non-empty charge, here and below, with `POOL_SEALED`.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_pool_seal(pool: Option<&faultsweep_pool>) -> faultsweep_error {
    guard(|| needed(pool, "pool").map(|pool| pool.0.seal()))
}

/// Lifts this pool's own seal.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_pool_unseal(pool: Option<&faultsweep_pool>) -> faultsweep_error {
    guard(|| needed(pool, "pool").map(|pool| pool.0.unseal()))
}

/// Sets the phase that refusals name, here and below.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_pool_set_phase(
    pool: Option<&faultsweep_pool>,
    phase: faultsweep_phase,
) -> faultsweep_error {
    guard(|| {
        let phase = choice(PHASES, phase, "FAULTSWEEP_PHASE")?;
        needed(pool, "pool").map(|pool| pool.0.set_phase(phase))
    })
}

/// Reads one of the pool's figures.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_pool_figure(
    pool: Option<&faultsweep_pool>,
    figure: faultsweep_figure,
    value: Option<&mut MaybeUninit<u64>>,
) -> faultsweep_error {
    guard(|| {
        let value = output(value, "value", 0)?;
        *value = choice(FIGURES, figure, "FAULTSWEEP_FIGURE")?(&needed(pool, "pool")?.0);
        Ok(())
    })
}

/// Reads the live bytes of `label`, here and below.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn faultsweep_pool_label_bytes(
    pool: Option<&faultsweep_pool>,
    label: *const c_char,
    bytes: Option<&mut MaybeUninit<u64>>,
) -> faultsweep_error {
    guard(|| {
        let bytes = output(bytes, "bytes", 0)?;
        let pool = &needed(pool, "pool")?.0;
        // SAFETY: the crate's contract.
        let label = unsafe { text(label, "label") }?;
        *bytes = pool.used_by(label);
        Ok(())
    })
}

/// Lists what is still held, here and below, a line for each label. `*leaks` is null if nothing
/// is. Free it with `faultsweep_text_free`.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_pool_leaks(
    pool: Option<&faultsweep_pool>,
    leaks: Option<&mut MaybeUninit<*mut c_char>>,
) -> faultsweep_error {
    guard(|| {
        let leaks = output(leaks, "leaks", null_mut())?;
        let held = needed(pool, "pool")?.0.leaks();
        if !held.is_empty() {
            *leaks = c_text(&held.to_string()).into_raw();
        }
        Ok(())
    })
}
