//! The sweep over a callback.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::time::Duration;

use ::faultsweep_sweep::{Hits, Mode, Outcome, Sweep};
use faultsweep_classifier::{Class, Status};

use crate::injection::arm_points;
use crate::report::faultsweep_report;
use faultsweep_capi_common::argument::{
    choice, free_handle, into_handle, known_flags, needed, output, text,
};
use faultsweep_capi_common::classify::{class_from_c, faultsweep_class};
use faultsweep_capi_common::error::{
    self, FAULTSWEEP_ERROR_FINDINGS, FAULTSWEEP_ERROR_UNTESTABLE, Failure, Result,
    faultsweep_error, guard,
};
use faultsweep_capi_common::status::faultsweep_status;

/// A sweep's options.
pub struct faultsweep_sweep {
    sweep: Sweep,
    faults: Vec<Class>,
    modes: Vec<Mode>,
}

/// Where a callback puts its result.
pub struct faultsweep_result(Vec<u8>);

/// Runs the back end once, and returns the status that its caller would get.
pub type faultsweep_callback = Option<
    unsafe extern "C-unwind" fn(
        data: *mut c_void,
        result: *mut faultsweep_result,
    ) -> faultsweep_status,
>;

/// A sweep's flag: call a second time in each trial, with the fault gone, to find poisoned state.
pub const FAULTSWEEP_SWEEP_RETRY: u32 = 1;
/// A sweep's flag: the callback may keep charges with no fault, as a cache does.
pub const FAULTSWEEP_SWEEP_ALLOW_RETAINED: u32 = 2;
/// A sweep's flag: compare no result. Success is then `unchecked`.
pub const FAULTSWEEP_SWEEP_STATUS_ONLY: u32 = 4;
/// A sweep's flag: do not pass if a point is declared that no run reached.
pub const FAULTSWEEP_SWEEP_REQUIRE_ALL_POINTS: u32 = 8;

type ApplyFlag = fn(Sweep) -> Sweep;

const FLAGS: &[(u32, ApplyFlag)] = &[
    (FAULTSWEEP_SWEEP_RETRY, Sweep::retry),
    (FAULTSWEEP_SWEEP_ALLOW_RETAINED, Sweep::allow_retained),
    (FAULTSWEEP_SWEEP_STATUS_ONLY, Sweep::status_only),
    (
        FAULTSWEEP_SWEEP_REQUIRE_ALL_POINTS,
        Sweep::require_all_points,
    ),
];

/// How long a fault lasts: a `FAULTSWEEP_MODE_*`.
pub type faultsweep_mode = i32;

/// One call fails.
pub const FAULTSWEEP_MODE_ONCE: faultsweep_mode = 1;
/// That site fails from that hit on.
pub const FAULTSWEEP_MODE_REPEAT: faultsweep_mode = 2;
/// Every charge, or every point, fails from that hit on.
pub const FAULTSWEEP_MODE_PERSISTENT: faultsweep_mode = 3;

const MODES: &[(faultsweep_mode, Mode)] = &[
    (FAULTSWEEP_MODE_ONCE, Mode::Once),
    (FAULTSWEEP_MODE_REPEAT, Mode::Repeat),
    (FAULTSWEEP_MODE_PERSISTENT, Mode::Persistent),
];

/// Which of a site's calls get a trial: a `FAULTSWEEP_HITS_*`.
pub type faultsweep_hits = i32;

/// The first.
pub const FAULTSWEEP_HITS_FIRST: faultsweep_hits = 1;
/// The last.
pub const FAULTSWEEP_HITS_LAST: faultsweep_hits = 2;
/// Each one.
pub const FAULTSWEEP_HITS_ALL: faultsweep_hits = 3;

const HITS: &[(faultsweep_hits, Hits)] = &[
    (FAULTSWEEP_HITS_FIRST, Hits::First),
    (FAULTSWEEP_HITS_LAST, Hits::Last),
    (FAULTSWEEP_HITS_ALL, Hits::All),
];

/// Makes a sweep of the first and last hit of every site, in every mode.
///
/// `flags` is 0, or `FAULTSWEEP_SWEEP_*` joined with `|`.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_sweep_new(
    flags: u32,
    sweep: Option<&mut MaybeUninit<*mut faultsweep_sweep>>,
) -> faultsweep_error {
    guard(|| {
        let out = output(sweep, "sweep", null_mut())?;
        known_flags(flags, FLAGS.iter().map(|(flag, _)| flag).sum())?;
        let chosen = FLAGS.iter().filter(|(flag, _)| flags & flag != 0);
        *out = into_handle(faultsweep_sweep {
            sweep: chosen.fold(Sweep::new(), |sweep, (_, set)| set(sweep)),
            faults: Vec::new(),
            modes: Vec::new(),
        });
        Ok(())
    })
}

/// Frees a sweep. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn faultsweep_sweep_free(sweep: *mut faultsweep_sweep) {
    // SAFETY: the crate's contract.
    unsafe { free_handle(sweep) }
}

/// Changes an option, or nothing if the value is bad.
fn set(
    sweep: Option<&mut faultsweep_sweep>,
    change: impl FnOnce(Sweep) -> Result<Sweep>,
) -> faultsweep_error {
    guard(|| {
        let sweep = &mut needed(sweep, "sweep")?.sweep;
        *sweep = change(sweep.clone())?;
        Ok(())
    })
}

/// Adds a class to try. With none added: out-of-memory, device-lost, unavailable and failed.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_sweep_add_fault(
    sweep: Option<&mut faultsweep_sweep>,
    fault: faultsweep_class,
) -> faultsweep_error {
    guard(|| match class_from_c(fault)? {
        Class::None => Err(Failure::invalid(
            "FAULTSWEEP_CLASS_NONE means that there is no fault, so it cannot be injected; choose another class",
        )),
        class => needed(sweep, "sweep").map(|sweep| sweep.faults.push(class)),
    })
}

/// Adds a mode to try. With none added: all.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_sweep_add_mode(
    sweep: Option<&mut faultsweep_sweep>,
    mode: faultsweep_mode,
) -> faultsweep_error {
    guard(|| {
        let mode = choice(MODES, mode, "FAULTSWEEP_MODE")?;
        needed(sweep, "sweep").map(|sweep| sweep.modes.push(mode))
    })
}

/// Adds a glob for the labels and point names to sweep. With none added: all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn faultsweep_sweep_add_only(
    sweep: Option<&mut faultsweep_sweep>,
    glob: *const c_char,
) -> faultsweep_error {
    // SAFETY: the crate's contract.
    set(
        sweep,
        |sweep| Ok(sweep.only(unsafe { text(glob, "glob") }?)),
    )
}

/// Tries these hits of each site, in place of the first and the last.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_sweep_set_hits(
    sweep: Option<&mut faultsweep_sweep>,
    hits: faultsweep_hits,
) -> faultsweep_error {
    set(sweep, |sweep| {
        Ok(sweep.hits(choice(HITS, hits, "FAULTSWEEP_HITS")?))
    })
}

/// Calls a run hung after this long, in place of a few times the baselines and at least 20 s.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_sweep_set_timeout(
    sweep: Option<&mut faultsweep_sweep>,
    seconds: f64,
) -> faultsweep_error {
    set(sweep, |sweep| match Duration::try_from_secs_f64(seconds) {
        Ok(limit) if !limit.is_zero() => Ok(sweep.timeout(limit)),
        _ => Err(Failure::invalid(format_args!(
            "the time limit must be a number of seconds above 0, not {seconds}"
        ))),
    })
}

/// Adds `size` bytes to the callback's result. Results must match byte for byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn faultsweep_result_append(
    result: Option<&mut faultsweep_result>,
    bytes: *const c_void,
    size: usize,
) -> faultsweep_error {
    guard(|| {
        let result = &mut needed(result, "result")?.0;
        // An empty `std::vector` has a null `data()`.
        if size > 0 {
            let bytes = needed((!bytes.is_null()).then_some(bytes), "bytes")?;
            let too_many = |_| {
                Failure::invalid(format_args!(
                    "cannot keep {size} more bytes of the result: there is not enough memory to copy them"
                ))
            };
            result.try_reserve(size).map_err(too_many)?;
            // SAFETY: by the crate's contract there are `size` bytes, and so many fit in a `Vec`.
            result.extend_from_slice(unsafe { std::slice::from_raw_parts(bytes.cast(), size) });
        }
        Ok(())
    })
}

struct CallbackOutcome {
    status: Status,
    result: Vec<u8>,
}

impl Outcome for CallbackOutcome {
    fn into_parts(self) -> (Status, Option<String>) {
        let text = match self.status {
            // In quotes, no bytes read as JSON, of which the sweep would ignore some keys.
            Status::Success if !self.result.is_empty() => {
                Some(format!("b\"{}\"", self.result.escape_ascii()))
            }
            Status::Success => None,
            _ => Some(match error::last() {
                last if last.is_empty() => "no charge was refused and no fault was injected before the callback returned this status".to_owned(),
                last => format!("after {last}"),
            }),
        };
        (self.status, text)
    }
}

/// The caller's `data`.
struct UserData(*mut c_void);

// SAFETY: only a fork uses it, on its one thread.
unsafe impl Sync for UserData {}

/// Fails every charge and point that `callback` reaches, one trial at a time.
///
/// Each call of it is made in a fork, so start threads and open devices inside it, and let no other
/// thread use this library meanwhile. `data` is passed on, and may be null.
///
/// Gives `FAULTSWEEP_OK` only if the sweep passed. After `FAULTSWEEP_ERROR_FINDINGS` the last error
/// is the summary. With either, `*report` is set, unless `report` is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn faultsweep_sweep_run(
    sweep: Option<&faultsweep_sweep>,
    callback: faultsweep_callback,
    data: *mut c_void,
    report: Option<&mut MaybeUninit<*mut faultsweep_report>>,
) -> faultsweep_error {
    guard(|| {
        let out = report.map(|out| out.write(null_mut()));
        let (options, callback) = (needed(sweep, "sweep")?, needed(callback, "callback")?);
        let sweep = options.sweep.clone().faults(options.faults.clone());
        let sweep = sweep.modes(options.modes.clone());
        let data = &UserData(data);
        let call = move || {
            arm_points();
            error::set_last("");
            let mut result = faultsweep_result(Vec::new());
            // SAFETY: the crate's contract.
            let number = unsafe { callback({ data }.0, &raw mut result) };
            // Taken for `Failed`, `llama_decode`'s -3 or an error code would pass. The trial
            // catches this, and is a finding.
            let status = Status::from_ggml(number).unwrap_or_else(|| {
                let text = format!("the callback returned {number}, which is no ggml_status; it must return a FAULTSWEEP_STATUS_* constant");
                std::panic::resume_unwind(Box::new(text))
            });
            let result = result.0;
            CallbackOutcome { status, result }
        };
        arm_points();
        // SAFETY: the caller is told that each run is a fork.
        let report = unsafe { sweep.report_forked(call) }
            .map_err(|error| Failure::new(FAULTSWEEP_ERROR_UNTESTABLE, error))?;
        let failure =
            (!sweep.accepts(&report)).then(|| Failure::new(FAULTSWEEP_ERROR_FINDINGS, &report));
        if let Some(out) = out {
            *out = into_handle(faultsweep_report::new(report));
        }
        failure.map_or(Ok(()), Err)
    })
}
