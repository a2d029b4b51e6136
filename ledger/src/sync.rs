//! The lock: ours, or loom's when the models run.

#[cfg(not(all(loom, test)))]
pub(crate) use real::{Mutex, MutexGuard};

#[cfg(not(all(loom, test)))]
mod real {
    use std::time::Duration;

    use spin::mutex::SpinMutex;
    pub(crate) use spin::mutex::SpinMutexGuard as MutexGuard;

    /// A lock that is released with a plain store, and that never allocates.
    ///
    /// A lock that wakes its waiters needs an atomic exchange to release, which would be half of what
    /// a charge costs. Here a waiter looks again instead. It soon sleeps between looks, so that a
    /// holder of lower priority gets to run.
    #[derive(Default)]
    pub(crate) struct Mutex<T>(SpinMutex<T>);

    impl<T> Mutex<T> {
        pub(crate) const fn new(value: T) -> Self {
            Self(SpinMutex::new(value))
        }

        #[inline]
        pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
            self.0.try_lock().unwrap_or_else(|| self.wait())
        }

        #[cold]
        fn wait(&self) -> MutexGuard<'_, T> {
            let mut round = 0_u32;
            loop {
                match round {
                    0..6 => (0..8 << round).for_each(|_| std::hint::spin_loop()),
                    6..10 => std::thread::yield_now(),
                    _ => std::thread::sleep(Duration::from_micros(50)),
                }
                if !self.0.is_locked()
                    && let Some(guard) = self.0.try_lock()
                {
                    return guard;
                }
                round = round.saturating_add(1);
            }
        }
    }
}

#[cfg(all(loom, test))]
pub(crate) use loom::sync::MutexGuard;

#[cfg(all(loom, test))]
#[derive(Default)]
pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

#[cfg(all(loom, test))]
impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().expect("a model thread panicked")
    }
}
