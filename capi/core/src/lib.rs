//! `libfaultsweep-core`: the library that a back end ships.
//!
//! It exports [`faultsweep_capi_common`]'s functions and holds no injector. When the `faultsweep`
//! command runs the program, the shim supplies one.

use std::sync::OnceLock;

use faultsweep_capi_common::error::{Failure, faultsweep_error, guard};
use faultsweep_capi_common::point::{self, PointInjector};
use faultsweep_classifier::Class;
use faultsweep_interpose::injector_abi::{self, Charge, Find, Injector, Site};
use faultsweep_interpose::{as_function, loaded};
use faultsweep_ledger::Refusal;
use faultsweep_ledger::hook::{self, Hook, Request};

struct ShimInjector(&'static Injector);

fn charge_of<'a>(request: &Request<'a>) -> Charge<'a> {
    let root = request.pool.root();
    Charge {
        site: Site {
            label: request.label.into(),
            file: request.file.into(),
            line: request.line,
        },
        bytes: request.bytes,
        root_used: root.used(),
        root_peak: root.peak(),
    }
}

impl Hook for ShimInjector {
    fn admit(&self, request: &Request<'_>) -> Option<u64> {
        let mut tag = 0;
        (self.0.admit)(&charge_of(request), &mut tag).then_some(tag)
    }

    fn changed(&self, tag: u64, delta: i64) {
        (self.0.changed)(tag, delta);
    }

    fn refused(&self, refusal: &Refusal, request: &Request<'_>) {
        let (text, token) = (refusal.to_string(), refusal.token().as_str());
        (self.0.refused)(&charge_of(request), text.as_str().into(), token.into());
    }
}

impl PointInjector for ShimInjector {
    fn is_armed(&self, point: &Site) -> bool {
        (self.0.is_armed)(point)
    }

    fn hit(&self, point: &Site) -> Option<Class> {
        // A later release of the command may know more classes.
        let class = Some((self.0.hit)(point).get()).filter(|class| !class.is_empty())?;
        Some(class.parse().unwrap_or(Class::Failed))
    }
}

/// Faults that were asked for and never fire would make a test pass for nothing.
fn refuse_unserved_requests() -> Result<(), Failure> {
    let is_set = |variable| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
    if is_set("FAULTSWEEP_STATE") {
        Err(Failure::invalid(
            "this program runs under the faultsweep command, but the library through which the command \
             injects faults is not loaded; the program may be static or set-uid, or the command older than this library",
        ))
    } else if is_set("FAULTSWEEP_RULES") {
        Err(Failure::invalid(
            "FAULTSWEEP_RULES is set, but libfaultsweep-core has no injector; \
             start the program with `faultsweep run --`, or link libfaultsweep",
        ))
    } else {
        Ok(())
    }
}

/// Lets the `faultsweep` command fail this program's charges and points. See `faultsweep.h`.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_enable_injection() -> faultsweep_error {
    static SHIM_INJECTOR: OnceLock<ShimInjector> = OnceLock::new();
    guard(|| {
        // SAFETY: that is the type of the shim's function of this name.
        let find =
            loaded::global(injector_abi::SYMBOL).map(|find| unsafe { as_function::<Find>(find) });
        let Some(injector) = find.and_then(|find| find()) else {
            return refuse_unserved_requests();
        };
        let shim_injector = SHIM_INJECTOR.get_or_init(|| ShimInjector(injector));
        hook::install(shim_injector);
        point::arm(shim_injector);
        Ok(())
    })
}
