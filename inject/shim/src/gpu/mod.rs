//! What the CUDA and HIP hooks share. The two APIs differ in names far more than in behaviour.
//!
//! Each has a [`Driver`] and a table, whose rows call the methods of [`Gpu`].

mod capture;
mod copies;
mod faults;
mod helpers;
mod management;
mod memory;
mod resources;
mod rows;
mod simulation;
mod table;
mod undo;
mod virtual_memory;
mod work;

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::thread::LocalKey;

use faultsweep_classifier::Class;
use faultsweep_inject::{Api, Call, Corruption, Effect, FunctionId, Injector, Rule, Watch};
use faultsweep_interpose::fork::Mutex;

use crate::device::{DeviceFaults, Limit};
use crate::interpose::ReentryGuard;

pub(crate) use helpers::DriverFunctions;
pub(crate) use management::{Identity, Library, Memory};
pub(crate) use memory::{Location, Source};
pub(crate) use rows::{Destination, Rows, Target, batch};
pub(crate) use table::{report_problem, trampolines};
pub(crate) use work::CallKind;

/// A `CUresult` or a `hipError_t`. They agree on these values.
pub(crate) type Status = c_int;
pub(crate) const SUCCESS: Status = 0;
const OUT_OF_MEMORY: Status = 2;
pub(crate) const NO_DEVICE: Status = 100;
const NOT_READY: Status = 600;

/// A pointer or handle that we pass on, or use as a key, and never follow.
pub(crate) type Handle = usize;

/// One API's state in this process.
pub(crate) struct Driver {
    api: Api,
    pub helpers: DriverFunctions,
    inside: &'static LocalKey<Cell<bool>>,
    /// `None` if the run leaves this API alone.
    run: OnceLock<Option<(&'static Injector, TrackingNeeds)>>,
    resources: Mutex<resources::Resources>,
    previous: Mutex<copies::PreviousResults>,
    undo: Mutex<undo::UndoLog>,
    /// Whether there has been pinned or managed memory.
    had_visible_memory: AtomicBool,
    /// Whether a call has succeeded that needs a device.
    started: AtomicBool,
    captures: capture::Captures,
    identities: management::Identities,
    /// After a loss, both drivers fail the calls of the whole process, on whichever device.
    faults: DeviceFaults,
}

/// The costly work that this run calls for.
struct TrackingNeeds {
    /// Following memory and streams.
    resources: bool,
    /// Keeping what a loss must put back.
    undo: bool,
    /// Keeping each result for a `stale` rule.
    previous: bool,
}

impl TrackingNeeds {
    #[cold]
    fn of(injector: &Injector, api: Api) -> Self {
        let own = |rule: &&Rule| FunctionId::in_api(api).any(|id| rule.target.covers(id));
        let faults = || injector.rules().filter(own).map(|rule| rule.fault);
        // Only an error that ends with its call, on any device, is decided without looking at the resources.
        let simple = |rule: &Rule| {
            let class = rule.fault.class();
            rule.device.is_none() && class.is_some_and(|class| class != Class::DeviceLost)
        };
        let setup = injector.setup();
        Self {
            resources: setup.watch >= Watch::Memory
                || setup.no_realloc
                || setup.events.is_some()
                || !injector.rules().filter(own).all(simple)
                || Limit::of(injector, api, 0).is_some(),
            undo: faults().any(|fault| fault.class() == Some(Class::DeviceLost)),
            previous: faults().any(|fault| fault.effect == Effect::Corrupt(Corruption::Stale)),
        }
    }
}

impl Driver {
    /// `inside` must be this driver's alone, as one API can be built on the other.
    pub const fn new(
        api: Api,
        inside: &'static LocalKey<Cell<bool>>,
        helpers: DriverFunctions,
    ) -> Self {
        Self {
            api,
            helpers,
            inside,
            run: OnceLock::new(),
            resources: Mutex::new(resources::Resources::new()),
            previous: Mutex::new(copies::PreviousResults::new()),
            undo: Mutex::new(undo::UndoLog::new()),
            had_visible_memory: AtomicBool::new(false),
            started: AtomicBool::new(false),
            captures: capture::Captures::new(),
            identities: management::Identities::new(),
            faults: DeviceFaults::new(),
        }
    }

    /// Joining asks the loader, so it is done with no lock held: a thread that makes a hooked call
    /// from a library's constructor has the loader's lock already, and would wait for ours.
    #[cold]
    fn join_run(&self) -> &Option<(&'static Injector, TrackingNeeds)> {
        let injector = crate::run::injector().filter(|injector| injector.serves(self.api));
        let run = injector.map(|injector| (injector, TrackingNeeds::of(injector, self.api)));
        self.run.get_or_init(|| run)
    }

    /// `None` if the run leaves this API alone, or this call is made by another hooked one.
    #[inline]
    pub fn enter(&'static self) -> Option<Gpu> {
        let run = self.run.get().unwrap_or_else(|| self.join_run());
        let (injector, needs) = run.as_ref()?;
        Some(Gpu {
            _inside: ReentryGuard::enter(self.inside)?,
            needs,
            driver: self,
            injector,
            invented: Cell::new(false),
        })
    }
}

/// One hooked call of the program's, while it lasts.
pub(crate) struct Gpu {
    driver: &'static Driver,
    injector: &'static Injector,
    needs: &'static TrackingNeeds,
    /// Whether the call's error is ours.
    invented: Cell<bool>,
    _inside: ReentryGuard,
}

impl Gpu {
    /// Ends the call with `status`.
    #[inline]
    pub fn leave(self, status: Status) -> Status {
        if status != SUCCESS {
            (self.driver.helpers.failed)(status, self.invented.get());
        }
        status
    }

    /// An error that the driver did not give.
    fn invent(&self, status: Status) -> Status {
        self.invented.set(true);
        status
    }

    /// The device of `stream`, or else the current one.
    fn device_of(&self, stream: Handle) -> Option<u32> {
        let known = || self.driver.resources.lock().streams.get(&stream).copied();
        (stream != 0)
            .then(known)
            .flatten()
            .or_else(|| self.driver.helpers.device())
    }

    /// Whether a call of `function` can go straight to the driver.
    #[inline]
    fn is_clear(&self, function: FunctionId) -> bool {
        !(self.injector.watches(function)
            || self.driver.faults.any()
            || self.may_undo()
            || self.injector.setup().serialize)
    }

    #[inline]
    fn call(&self, function: FunctionId, stream: Handle) -> Call<'static> {
        let mut call = Call::new(function);
        if self.injector.watches(function) {
            call.device = self.device_of(stream);
        }
        call
    }
}
