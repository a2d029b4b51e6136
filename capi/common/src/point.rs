//! Fault points in C code.
//!
//! A point's flag lives in the caller's own static, so that passing it is one load and not two.
//! It is a copy of the injector's answer, made whenever this library changes the rules.

use std::ffi::c_char;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use faultsweep_classifier::Class;
pub use faultsweep_interpose::injector_abi::Site;
use faultsweep_interpose::lock;

use crate::argument::{lossy, needed};
use crate::classify::{
    FAULTSWEEP_CLASS_FAILED, FAULTSWEEP_CLASS_NONE, class_to_c, faultsweep_class,
};
use crate::error::{attempt, faultsweep_error, guard, set_last};

/// What `FAULTSWEEP_POINT` keeps in a static. Only that macro should touch it.
#[repr(C)]
pub struct faultsweep_point {
    /// Whether a rule may fire here.
    armed: AtomicBool,
    /// The line in `file`.
    line: u32,
    /// The name that rules use.
    name: *const c_char,
    /// The source file.
    file: *const c_char,
}

/// What decides whether points fail: the full library's own injector, or the shim's.
pub trait PointInjector: Sync {
    /// Whether the point's hits matter to the run.
    fn is_armed(&self, point: &Site) -> bool;

    /// The class with which the point fails, if it does.
    fn hit(&self, point: &Site) -> Option<Class>;
}

static INJECTOR: OnceLock<&dyn PointInjector> = OnceLock::new();

struct DeclaredPoint {
    /// In the caller's module, which retracts it before it is unloaded.
    flag: &'static AtomicBool,
    name: String,
    file: String,
    line: u32,
}

impl DeclaredPoint {
    fn site(&self) -> Site<'_> {
        Site {
            label: self.name.as_str().into(),
            file: self.file.as_str().into(),
            line: self.line,
        }
    }

    fn rearm(&self) {
        let is_armed = INJECTOR
            .get()
            .is_some_and(|injector| injector.is_armed(&self.site()));
        self.flag.store(is_armed, Relaxed);
    }
}

/// In the order of their flags' addresses.
static DECLARED: Mutex<Vec<Arc<DeclaredPoint>>> = Mutex::new(Vec::new());

/// Where `point` is in the list, or else where it belongs.
fn find(all: &[Arc<DeclaredPoint>], point: &faultsweep_point) -> Result<usize, usize> {
    all.binary_search_by_key(&point.armed.as_ptr(), |declared| declared.flag.as_ptr())
}

/// Asks `injector` about every point, now and as more are declared. The first injector stays.
pub fn arm(injector: &'static dyn PointInjector) {
    INJECTOR.get_or_init(|| injector);
    lock(&DECLARED).iter().for_each(|point| point.rearm());
}

pub(crate) fn has_injector() -> bool {
    INJECTOR.get().is_some()
}

/// For `FAULTSWEEP_POINT`: makes a point known. It must stay in place until it is retracted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn faultsweep_point_declare(
    point: Option<&'static faultsweep_point>,
) -> faultsweep_error {
    guard(|| {
        let theirs = needed(point, "point")?;
        let mut all = lock(&DECLARED);
        // Each C file of a module declares all the module's points.
        let Err(place) = find(&all, theirs) else {
            return Ok(());
        };
        // SAFETY: the crate's contract.
        let (name, file) = unsafe { (lossy(theirs.name, "name")?, lossy(theirs.file, "file")?) };
        let declared = DeclaredPoint {
            flag: &theirs.armed,
            name: name.into_owned(),
            file: file.into_owned(),
            line: theirs.line,
        };
        declared.rearm();
        all.insert(place, declared.into());
        Ok(())
    })
}

/// For `FAULTSWEEP_POINT`: disarms a point whose module is going away.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_point_retract(point: Option<&faultsweep_point>) -> faultsweep_error {
    guard(|| {
        let point = needed(point, "point")?;
        let mut all = lock(&DECLARED);
        find(&all, point).map(|place| all.remove(place)).ok();
        point.armed.store(false, Relaxed);
        Ok(())
    })
}

/// For `FAULTSWEEP_POINT`: asks the rules about an armed point.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_point_hit(point: Option<&faultsweep_point>) -> faultsweep_class {
    let hit = || {
        let (theirs, all) = (needed(point, "point")?, lock(&DECLARED));
        let point = find(&all, theirs).map(|place| Arc::clone(&all[place])).ok();
        // A rule can delay or hang, so the lock must be gone before the hit.
        drop(all);
        let fault = |point: Arc<DeclaredPoint>| Some((INJECTOR.get()?.hit(&point.site())?, point));
        let Some((class, point)) = point.and_then(fault) else {
            return Ok(FAULTSWEEP_CLASS_NONE);
        };
        set_last(&class.injected_at(&point.name));
        Ok(class_to_c(class))
    };
    attempt(hit).unwrap_or(FAULTSWEEP_CLASS_FAILED)
}
