//! Large tables that are filled at their first use.

/// Gives a `&'static $kind` that starts as `$empty`, and that `$fill` has been given once.
///
/// With `$empty` all zeros, it takes neither the heap nor room in the library's file. A `OnceLock`
/// would build the table on the caller's stack, which may be small.
macro_rules! filled_in_place {
    ($kind:ty, $empty:expr, $fill:expr) => {{
        struct Storage(std::cell::UnsafeCell<$kind>);
        // SAFETY: it is written only under `FILLED`, and read only after that.
        unsafe impl Sync for Storage {}
        static STORAGE: Storage = Storage(std::cell::UnsafeCell::new($empty));
        static FILLED: std::sync::Once = std::sync::Once::new();
        let fill: fn(&mut $kind) = $fill;
        // SAFETY: one thread fills it while the others wait, and then it never changes.
        unsafe {
            FILLED.call_once(|| fill(&mut *STORAGE.0.get()));
            &*STORAGE.0.get()
        }
    }};
}
pub(crate) use filled_in_place;
