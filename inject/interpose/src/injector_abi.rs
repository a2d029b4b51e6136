//! The calls through which the shim lends its injector to a program that links only the core.
//!
//! The two may be of different releases. So this layout never changes: a later one gets a new symbol.

use std::ffi::CStr;
use std::marker::PhantomData;

/// The shim's function, of type [`Find`].
pub const SYMBOL: &CStr = c"faultsweep_shim_injector_v1";

/// Gives the injector of the run that this process is part of, if there is one.
pub type Find = extern "C" fn() -> Option<&'static Injector>;

/// A borrowed `str`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text<'a> {
    start: *const u8,
    length: usize,
    borrowed: PhantomData<&'a str>,
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self {
            start: text.as_ptr(),
            length: text.len(),
            borrowed: PhantomData,
        }
    }
}

impl<'a> Text<'a> {
    /// The text.
    pub fn get(self) -> &'a str {
        // SAFETY: on either side, a `Text` is made only from a `str` that outlives it.
        unsafe { str::from_utf8_unchecked(std::slice::from_raw_parts(self.start, self.length)) }
    }
}

/// A charge or a point.
#[repr(C)]
pub struct Site<'a> {
    /// The charge's label, or the point's name.
    pub label: Text<'a>,
    /// The source file.
    pub file: Text<'a>,
    /// The line in `file`.
    pub line: u32,
}

/// A charge that is about to be decided.
#[repr(C)]
pub struct Charge<'a> {
    /// Where it is made.
    pub site: Site<'a>,
    /// The bytes that it asks for.
    pub bytes: u64,
    /// What the root of its pool holds.
    pub root_used: u64,
    /// The most that the root has held.
    pub root_peak: u64,
}

/// The ledger's hook, and the two questions that a point asks.
#[repr(C)]
pub struct Injector {
    /// Says whether the pool may decide the charge, and if so gives it a tag.
    pub admit: extern "C" fn(charge: &Charge, tag: &mut u64) -> bool,
    /// Notes that a charge with this tag has gained or lost bytes.
    pub changed: extern "C" fn(tag: u64, delta: i64),
    /// Notes that the pool has refused the charge, in these words and with this token.
    pub refused: extern "C" fn(charge: &Charge, text: Text, token: Text),
    /// Says whether the point's hits matter to the run.
    pub is_armed: extern "C" fn(point: &Site) -> bool,
    /// Gives the name of the class with which the point fails, or empty text.
    pub hit: extern "C" fn(point: &Site) -> Text<'static>,
}
