//! Keeps `fork` from copying a lock while another thread holds it.
//!
//! The child has only the thread that forked, so such a lock would never be released there, and the
//! child's next hooked call would hang. A fork therefore waits until no other thread is in a
//! [`NoFork`] section, and no section begins until the fork is done.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

/// The threads that are in a section.
static IN_SECTION: AtomicUsize = AtomicUsize::new(0);
/// The threads that are forking.
static FORKING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// How many sections this thread is in. A fork counts as one, since its handlers may call hooks.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Waits for `condition`, and says whether it came before a time limit.
///
/// Either side may hold a lock of the program's or the driver's that the other needs. Without the
/// limit, that would be a deadlock of our making.
#[cold]
fn wait_until(condition: impl Fn() -> bool) -> bool {
    const LIMIT: Duration = Duration::from_secs(5);
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > LIMIT {
            return false;
        }
        std::thread::sleep(Duration::from_micros(50));
    }
    true
}

/// Counts this thread as in a section, unless another is forking.
#[inline]
fn try_enter() -> bool {
    IN_SECTION.fetch_add(1, SeqCst);
    let may_enter = FORKING.load(SeqCst) == 0;
    if !may_enter {
        IN_SECTION.fetch_sub(1, SeqCst);
    }
    may_enter
}

/// What a forking thread itself adds to [`IN_SECTION`].
fn forks_in_section() -> usize {
    (DEPTH.get() > 1).into()
}

extern "C" fn before_fork() {
    DEPTH.set(DEPTH.get() + 1);
    FORKING.fetch_add(1, SeqCst);
    wait_until(|| IN_SECTION.load(SeqCst) <= forks_in_section());
}

extern "C" fn in_parent() {
    FORKING.fetch_sub(1, SeqCst);
    DEPTH.set(DEPTH.get() - 1);
}

extern "C" fn in_child() {
    IN_SECTION.store(forks_in_section(), SeqCst);
    FORKING.store(0, SeqCst);
    DEPTH.set(DEPTH.get() - 1);
}

/// A section in which this thread may hold a lock. Other threads' forks wait until it is dropped.
pub struct NoFork {
    /// This thread's [`DEPTH`], which is costly to find in a shared library.
    depth: *const Cell<usize>,
}

impl NoFork {
    /// Begins a section. It must be short, and may be inside another.
    #[inline]
    pub fn begin() -> Self {
        static HANDLED: AtomicBool = AtomicBool::new(false);
        let (depth, is_outermost) =
            DEPTH.with(|depth| (&raw const *depth, depth.replace(depth.get() + 1) == 0));
        if is_outermost {
            if !HANDLED.load(Relaxed) && !HANDLED.swap(true, Relaxed) {
                // SAFETY: the handlers only count and sleep, and are removed if this library is unloaded.
                unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
            }
            if !try_enter() && !wait_until(|| FORKING.load(SeqCst) == 0 && try_enter()) {
                IN_SECTION.fetch_add(1, SeqCst);
            }
        }
        Self { depth }
    }
}

impl Drop for NoFork {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: a section cannot leave its thread, and `DEPTH` lasts as long as the thread does.
        let depth = unsafe { &*self.depth };
        if depth.replace(depth.get() - 1) == 1 {
            IN_SECTION.fetch_sub(1, SeqCst);
        }
    }
}

/// A lock that no other thread holds when the process forks. An exception does not poison it.
#[derive(Default)]
pub struct Mutex<T>(std::sync::Mutex<T>);

/// Holds a [`Mutex`] until it is dropped.
pub struct MutexGuard<'a, T> {
    // Fields are dropped in order, so the lock is released before the section ends.
    guard: std::sync::MutexGuard<'a, T>,
    _section: NoFork,
}

impl<T> Mutex<T> {
    /// An unlocked one.
    pub const fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    /// Waits for the lock.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let _section = NoFork::begin();
        let guard = crate::lock(&self.0);
        MutexGuard { guard, _section }
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}
