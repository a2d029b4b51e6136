//! Fault points: places in linked code that a rule can make fail.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use faultsweep_classifier::Class;
use parking_lot::Mutex;

use crate::Action;
use crate::catalog::linked::POINT;

/// One fault point. Each has a flag of its own, so arming one costs the others nothing.
#[derive(Debug)]
pub struct Point {
    armed: AtomicBool,
    name: &'static str,
    file: &'static str,
    line: u32,
}

static DECLARED: Mutex<Vec<&'static Point>> = Mutex::new(Vec::new());

impl Point {
    /// A point for a `static`, which does nothing until it is [declared](Self::declare).
    pub const fn new(name: &'static str, file: &'static str, line: u32) -> Self {
        Self {
            armed: AtomicBool::new(false),
            name,
            file,
            line,
        }
    }

    /// Makes the point known to rules and sweeps.
    pub fn declare(&'static self) {
        DECLARED.lock().push(self);
        self.rearm();
    }

    /// Declares a point at run time, for code in other languages. The same three values give the
    /// same point.
    pub fn register(name: &str, file: &str, line: u32) -> &'static Self {
        let mut points = DECLARED.lock();
        if let Some(point) = points
            .iter()
            .find(|p| (p.name, p.file, p.line) == (name, file, line))
        {
            return point;
        }
        let point = Self::new(name.to_owned().leak(), file.to_owned().leak(), line);
        let point = Box::leak(Box::new(point));
        points.push(point);
        point.rearm();
        point
    }

    /// Every declared point, reached or not.
    pub fn all() -> Vec<&'static Self> {
        DECLARED.lock().clone()
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its file and line.
    pub fn location(&self) -> (&'static str, u32) {
        (self.file, self.line)
    }

    /// While this flag is false, [`hit`](Self::hit) does nothing.
    pub fn flag(&self) -> &AtomicBool {
        &self.armed
    }

    /// Passes the point, and gives the class of the fault if one fires.
    #[inline(always)]
    pub fn hit(&self) -> Option<Class> {
        if self.armed.load(Relaxed) {
            self.decide()
        } else {
            None
        }
    }

    #[cold]
    #[inline(never)]
    fn decide(&self) -> Option<Class> {
        let call = super::point_call(self.name, self.location());
        let in_run = || Some(super::joined()?.decide(&call).action);
        match super::scoped_action(&call).or_else(in_run)? {
            Action::Fail(native) => Some(native.class),
            _ => None,
        }
    }

    pub(super) fn rearm(&self) {
        self.armed.store(super::cares(POINT, self.name), Relaxed);
    }
}
