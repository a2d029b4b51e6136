//! What a process that makes hooked calls does about its own end.

use std::os::unix::fs::MetadataExt;
use std::sync::{Once, OnceLock};
use std::time::Duration;

/// Programs that log from a thread of their own lose their last lines when the machine is busy,
/// and a verdict would then depend on the load.
const DRAIN: Duration = Duration::from_millis(50);

/// Gives this process's other threads, if it has any, time to finish writing.
pub extern "C" fn let_other_threads_finish() {
    // A task folder has a link for each thread, besides `.` and its own name.
    if std::fs::metadata("/proc/self/task").map_or(true, |tasks| tasks.nlink() > 3) {
        std::thread::sleep(DRAIN);
    }
}

/// Has that done when this process exits normally.
pub(crate) fn drain_at_exit() {
    static REGISTER: Once = Once::new();
    // SAFETY: the function takes nothing and cannot unwind. `atexit` ties it to this module's lifetime.
    REGISTER.call_once(|| _ = unsafe { libc::atexit(let_other_threads_finish) });
}

/// Whether the shim is preloaded, and so will note a normal exit of this process.
pub(crate) fn is_watched() -> bool {
    static WATCHED: OnceLock<bool> = OnceLock::new();
    *WATCHED
        .get_or_init(|| crate::modules::global_symbol(c"faultsweep_shim_watches_exit").is_some())
}
