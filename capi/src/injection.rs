//! The injector that the full library holds.

use faultsweep_capi_common::error::{Failure, faultsweep_error, guard};
use faultsweep_capi_common::point::{self, PointInjector, Site};
use faultsweep_classifier::Class;
use faultsweep_inject::linked::{Point, enable_injection};

struct LinkedInjector;

fn registered(site: &Site) -> &'static Point {
    Point::register(site.label.get(), site.file.get(), site.line)
}

impl PointInjector for LinkedInjector {
    fn is_armed(&self, point: &Site) -> bool {
        let flag = registered(point).flag();
        flag.load(std::sync::atomic::Ordering::Relaxed)
    }

    fn hit(&self, point: &Site) -> Option<Class> {
        registered(point).hit()
    }
}

/// Makes the C points known to the injector, and arms those that its rules name.
pub(crate) fn arm_points() {
    point::arm(&LinkedInjector);
}

/// Lets the `faultsweep` command and `FAULTSWEEP_RULES` fail this program's charges and points.
///
/// Until this is called they have no effect. A bad rule gives `FAULTSWEEP_ERROR_INVALID`.
/// `faultsweep_sweep_run` does not need it.
///
/// The core library has no injector, and borrows the command's. If `FAULTSWEEP_RULES` is set without
/// the command, it gives `FAULTSWEEP_ERROR_INVALID`, and pools work as usual.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_enable_injection() -> faultsweep_error {
    guard(|| {
        enable_injection().map_err(Failure::invalid)?;
        arm_points();
        Ok(())
    })
}
